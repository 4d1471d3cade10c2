"""How the spectrum of a recording changes over time: a held sound keeps its shape, and speech does not."""

from functools import lru_cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from mvpd_torch.audio.gate.span import block_size, centred
from mvpd_torch.audio.gate.spectrum import hann

COARSE_RATE = 8000
BANDS = 10
# The bands are broad and start above the fundamental, so that they follow the mouth and hardly the larynx.
LOWEST_HZ, HIGHEST_HZ = 450, 3400
FLOOR = 1e-4  # a band more than 40 dB below the whole sound shows the room
LEVEL_WEIGHT = 0.5  # a sick voice keeps its shape better than its level


def coarsened(samples: np.ndarray, rate: int) -> np.ndarray:
    """(time,) -> (time // step,) at about 8 kHz and with zero mean, where `step` is `coarse_step(rate)`."""
    step = coarse_step(rate)
    # Summing neighbours is a crude way down, but the cheapest, and changes show all the same.
    return centred(samples[: len(samples) // step * step].reshape(-1, step) @ np.ones(step, np.float32))


def coarse_step(rate: int) -> int:
    return rate // COARSE_RATE


def frames(coarse: np.ndarray, rate: int, blocks: np.ndarray) -> tuple[np.ndarray, float]:
    """Windowed frames of 40 ms around the `blocks` (n,), (n, width), and their lower rate.

    `coarse` (time,) is `coarsened` from samples at `rate`.
    """
    size = block_size(rate)
    step = coarse_step(rate)
    width = fft.next_fast_len(2 * size // step, real=True)
    starts = np.clip((blocks * size + size // 2) // step - width // 2, 0, len(coarse) - width)
    windowed = sliding_window_view(coarse, width)[starts]
    windowed *= hann(width)
    return windowed, rate / step


def band_levels(samples: np.ndarray, rate: int, coarse: np.ndarray | None = None) -> np.ndarray:
    """The level in dB of each band around each whole block, (time,) -> (blocks, BANDS).

    `coarse` is the `coarsened` samples, if they are at hand.
    """
    coarse = coarsened(samples, rate) if coarse is None else coarse
    windowed, lower = frames(coarse, rate, np.arange(len(samples) // block_size(rate)))
    power = np.square(fft.rfft(windowed).view(np.float32)) @ bank(windowed.shape[1], lower)
    power = np.concatenate([power[:1], power, power[-1:]])
    power = power[:-2] + 2 * power[1:-1] + power[2:] + 1e-15
    return 10 * np.log10(power + FLOOR * power.sum(axis=1, keepdims=True), dtype=np.float64)


def spread(levels: np.ndarray, width: int) -> np.ndarray:
    """How far the bands stray, in dB, within each `width` blocks, (blocks, BANDS) -> (blocks - width + 1,)."""
    levels = levels - (1 - LEVEL_WEIGHT) * levels.mean(axis=1, keepdims=True)
    variance = _running_mean(np.square(levels), width) - np.square(_running_mean(levels, width))
    return np.sqrt(np.maximum(variance.mean(axis=1), 0))


def distance(levels: np.ndarray, model: np.ndarray) -> np.ndarray:
    """How far in dB the shape of each of `levels` (blocks, BANDS) lies from that of `model` (any, BANDS); (blocks,)."""
    return (levels - model.mean(axis=0)).std(axis=1)


def movement(levels: np.ndarray) -> float:
    """The mean distance in dB of the shapes `levels` (blocks, BANDS) from their average."""
    return float(distance(levels, levels).mean())


def pace(levels: np.ndarray) -> float:
    """The median distance in dB between those of the shapes `levels` (blocks, BANDS) that lie 80 ms apart."""
    return float(np.median((levels[4:] - levels[:-4]).std(axis=1)))


def _running_mean(values: np.ndarray, width: int) -> np.ndarray:
    sums = np.cumsum(np.concatenate([np.zeros_like(values[:1]), values]), axis=0)
    return (sums[width:] - sums[:-width]) / width


@lru_cache(8)
def bank(width: int, rate: float) -> np.ndarray:
    """Overlapping mel bands (2 * bins, BANDS) for the real and imaginary part of each bin."""
    mels = np.log1p(fft.rfftfreq(width, 1 / rate) / 700)
    centres, gap = np.linspace(np.log1p(LOWEST_HZ / 700), np.log1p(HIGHEST_HZ / 700), BANDS, retstep=True)
    bands = np.maximum(1 - abs(mels[:, None] - centres) / (1.5 * gap), 0)
    return bands.repeat(2, axis=0).astype(np.float32)
