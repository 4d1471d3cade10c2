"""Where in a recording a sustained sound lies, judged by its level alone."""

import numpy as np
from scipy.ndimage import median_filter

BLOCK_SECONDS = 0.02
LONGEST_BREAK = 12  # blocks; a voice may break for this long within one span
DEPTH = 10 ** (-15 / 10)  # a span holds what lies within 15 dB of its loudest sustained part
_CHUNK = 4096


def block_size(rate: int) -> int:
    return round(BLOCK_SECONDS * rate)


def block_power(samples: np.ndarray, rate: int) -> np.ndarray:
    """The variance of each whole block of `samples`, (time,) -> (blocks,)."""
    size = block_size(rate)
    blocks = centred(samples[: len(samples) // size * size].reshape(-1, size))
    return np.einsum("bt,bt->b", blocks, blocks) / size


def sustained_level(power: np.ndarray) -> float:
    """The highest power that the blocks (blocks,) keep up for about 0.1 s."""
    return float(median_filter(power, 11, mode="constant").max())


def sustained_span(samples: np.ndarray, power: np.ndarray, rate: int, within: slice) -> slice:
    """The samples of the longest loud stretch among the blocks `within`; empty if no sound lasts.

    `power` (blocks,) is the `block_power` of `samples` (time,). Every level is relative to the sound itself, so gain,
    offset and the silence around it change nothing.
    """
    level = median_filter(power[within], 5, mode="constant")  # ignores clicks
    loud = within.start + np.flatnonzero(level > DEPTH * sustained_level(power[within]))
    if not len(loud):
        return slice(0, 0)
    run = max(stretches(loud, LONGEST_BREAK), key=len)
    first, last = max(run[0] - 1, within.start), run[-1] + 2
    if within.stop < len(power):  # only the file's end is followed by part of a block
        last = min(last, within.stop)
    return _tighten(samples, int(first) * block_size(rate), int(last) * block_size(rate))


def outermost_peaks(samples: np.ndarray, span: slice, mean: float, power: float) -> slice:
    """The part of `span` from the first to the last of `samples` (time,) that has this `power` around `mean`."""
    part = samples[span]
    return slice(span.start + _first_peak(part, mean, power), span.stop - _first_peak(part[::-1], mean, power))


def runs(flags: np.ndarray) -> np.ndarray:
    """The start and stop of each run of true values, (n,) -> (runs, 2)."""
    padded = np.concatenate([[False], flags, [False]])
    return np.flatnonzero(padded[1:] != padded[:-1]).reshape(-1, 2)


def stretches(blocks: np.ndarray, longest_step: int) -> list[np.ndarray]:
    """Split the rising indices `blocks` (n,) wherever they leap by more than `longest_step`."""
    return np.split(blocks, np.flatnonzero(np.diff(blocks) > longest_step) + 1)


def centred(samples: np.ndarray) -> np.ndarray:
    """Less the mean over the last axis. `einsum` sums float32 several times faster than `mean`."""
    return samples - np.einsum("...t->...", samples)[..., None] / np.float32(samples.shape[-1])


def _tighten(samples: np.ndarray, start: int, stop: int) -> slice:
    """Move both ends to the outermost strong peaks, so that they do not depend on the block grid."""
    part = samples[start:stop]
    mean = np.einsum("t->", part) / len(part)
    variance = np.einsum("t,t", part, part) / len(part) - mean**2
    if variance < mean**2:  # an offset this large leaves too few digits for the quick way
        variance = part.var()
    return outermost_peaks(samples, slice(start, start + len(part)), mean, variance)


def _first_peak(samples: np.ndarray, mean: float, power: float) -> int:
    """The index of the first peak in `samples` (time,), or 0. It comes early, so most of them are never read."""
    for start in range(0, len(samples), _CHUNK):
        is_peak = np.square(samples[start : start + _CHUNK] - mean) >= power
        if is_peak.any():
            return start + int(is_peak.argmax())
    return 0
