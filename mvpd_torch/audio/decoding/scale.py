"""The one scale of all samples."""

import numpy as np


def to_float(samples: np.ndarray) -> np.ndarray:
    """Integer PCM or floats of any width, as float32 with full scale at ±1."""
    with np.errstate(over="ignore"):
        floats = samples.astype(np.float32, copy=False)
    if samples.dtype.kind in "iu":
        floats *= 2.0 ** (1 - 8 * samples.itemsize)
    if samples.dtype.kind == "u":
        floats -= 1
    return floats
