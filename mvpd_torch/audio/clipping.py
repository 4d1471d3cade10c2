"""Whether the peaks of a sound were cut off."""

import numpy as np

from mvpd_torch.audio.spectrum import VOICE_BINS

SAMPLED = 4000  # this many values show how all are distributed
# For each height at which the tops may lie, the limits of a band just inside it and of a band around it.
_BANDS = np.linspace(0.7, 1, 11)[:, None] + [-0.175, -0.075, -0.05, 0.05]


def flat_share(samples: np.ndarray) -> float:
    """The share of `samples` (time,) that stay at an extreme. Merely touching full scale is no clipping."""
    extreme = (samples == samples.max()) | (samples == samples.min())
    return np.count_nonzero(extreme[1:] & extreme[:-1]) / len(samples)


def was_heavily_clipped(samples: np.ndarray, spectra: np.ndarray) -> bool:
    """Whether `samples` (time,), with `spectra` (frames, bins), lost much of their peaks before resampling or coding.

    The tops are no longer flat then, but the values still crowd at a ceiling and a floor, or the wave is nearly square.
    A sine comes close to both, so the limits allow for how much of the sound is one harmonic.
    """
    values = np.sort(samples[:: len(samples) // SAMPLED + 1])
    purity = _purity(spectra)
    return _crowding(values) > 0.015 + 0.03 * purity or _kurtosis(values) < 1.9 - 0.55 * purity


def _purity(spectra: np.ndarray) -> float:
    """The share of a frame's power that its strongest harmonic holds."""
    sums = np.cumsum(spectra[:, :VOICE_BINS], axis=1)
    return float(((sums[:, 7:] - sums[:, :-7]).max(axis=1) / sums[:, -1]).mean())


def _crowding(values: np.ndarray) -> float:
    """By what share of the sorted `values` (n,) those near both extremes outnumber those just inside."""
    low, high = values[len(values) // 50], values[-len(values) // 50]
    below = np.searchsorted(values, (high + low) / 2 + (high - low) / 2 * np.stack([_BANDS, -_BANDS]))
    inside, _, around = abs(np.diff(below)).T
    return float((around - inside).min(axis=1).max() / len(values))


def _kurtosis(values: np.ndarray) -> float:
    """This is 1 for a square wave, 1.5 for a sine and about 3 for a voice."""
    squares = np.square(values - values.mean())
    return float(len(values) * (squares @ squares) / squares.sum() ** 2)
