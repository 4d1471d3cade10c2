"""Where in a recording the sustained sound lies."""

from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

BLOCK_SECONDS = 0.02
LONGEST_BREAK = 12  # blocks; a voice may break for this long within one span
DEPTH = 10 ** (-15 / 10)  # a span holds what lies within 15 dB of its loudest sustained part
ATTEMPTS = 4


def sustained_spans(samples: np.ndarray, rate: int) -> Iterator[slice]:
    """Stretches of `samples` (time,) that may be the vowel, likeliest first.

    Every level is relative to the sound itself, so gain, offset and the silence around it change nothing.
    """
    size = round(BLOCK_SECONDS * rate)
    blocks = samples[: len(samples) // size * size].reshape(-1, size)
    if not len(blocks):
        return
    blocks = centred(blocks)
    power = np.einsum("bt,bt->b", blocks, blocks)
    for _ in range(ATTEMPTS):
        level = _running_median(power, 5)  # ignores clicks
        loud = np.flatnonzero(level > DEPTH * _running_median(power, 11).max())
        if not len(loud):
            return
        run = max(np.split(loud, np.flatnonzero(np.diff(loud) > LONGEST_BREAK) + 1), key=len)
        first, last = max(run[0] - 1, 0), run[-1] + 2
        yield _tighten(samples, first * size, last * size)
        power[first:last] = 0


def centred(samples: np.ndarray) -> np.ndarray:
    """Less the mean over the last axis. `einsum` sums float32 several times faster than `mean`."""
    return samples - np.einsum("...t->...", samples)[..., None] / np.float32(samples.shape[-1])


def _running_median(values: np.ndarray, width: int) -> np.ndarray:
    margin = np.zeros(width // 2, values.dtype)
    return np.sort(sliding_window_view(np.concatenate([margin, values, margin]), width))[:, width // 2]


def _tighten(samples: np.ndarray, start: int, stop: int) -> slice:
    """Move both ends to the outermost strong peaks, so that they do not depend on the block grid."""
    part = centred(samples[start:stop])
    power = np.square(part, out=part)
    strong = power >= np.einsum("t->", power) / len(power)
    return slice(start + int(strong.argmax()), start + len(strong) - int(strong[::-1].argmax()))
