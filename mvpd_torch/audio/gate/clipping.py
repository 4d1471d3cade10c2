"""Whether the peaks of a sound were cut off, or wrapped around."""

import numpy as np

from mvpd_torch.audio.gate.sound import Sound
from mvpd_torch.audio.gate.spectrum import VOICE_BINS

SLIGHT, HEAVY = 0.002, 0.1  # shares of the samples that lie flat at an extreme
WRAPS_A_SECOND = 1  # each is a click, and at this rate they hold as much power as the noise of a healthy voice
FEWEST_WRAPS = 2
# A few thousand moments, spread by the golden ratio so that they keep step with no pitch, show all the wave's values.
_MOMENTS = np.sort(np.arange(4000) * (5**0.5 - 1) / 2 % 1)


def was_slightly_clipped(sound: Sound) -> bool:
    return sound.flat_share > SLIGHT or sound.wraps > 0


def was_heavily_clipped(sound: Sound) -> bool:
    """Whether `sound` lost much of its peaks, even if resampling or lossy coding has since bent the flat tops.

    Its values then still crowd at a ceiling and a floor, or its wave is nearly square. A sine comes close to both, so
    the limits allow for how much of the sound is one harmonic.
    """
    values = _sorted_values(sound.samples)
    purity = _purity(sound.spectra)
    # Resampling leaves a fine ripple. Coding leaves a coarse one, which proves clipping only if both sides show it.
    fine, coarse = _crowding(values, 0.015), _crowding(values, 0.05)
    return bool(
        sound.flat_share > HEAVY
        or was_wrapped(sound)
        or fine.max(axis=0).sum() - sound.flat_share > 0.06 + 0.08 * purity**3
        or (coarse.min(axis=1).max() > 0.018 + 0.11 * purity**3 and not _repeats_exactly(sound.spectra))
        or _kurtosis(values) < 1.9 - 0.55 * purity
    )


def was_wrapped(sound: Sound) -> bool:
    """Whether overload often threw the peaks of `sound` to the other end of the scale.

    A recorder that cuts peaks off does not wrap them, though it makes the wave leap from one extreme to the other.
    """
    return sound.wraps >= max(WRAPS_A_SECOND * sound.seconds, FEWEST_WRAPS) and sound.flat_share <= SLIGHT


def _sorted_values(samples: np.ndarray) -> np.ndarray:
    """(time,) -> (n,). They are read between the samples, of which a perfectly steady tone repeats only a few."""
    moments = _MOMENTS * (len(samples) - 1)
    before = moments.astype(int)
    return np.sort(samples[before] + (moments - before) * (samples[before + 1] - samples[before]))


def _purity(spectra: np.ndarray) -> float:
    """The share of the power in `spectra` (frames, bins) that each frame's strongest harmonic holds."""
    sums = np.cumsum(spectra[:, :VOICE_BINS], axis=1)
    return float(((sums[:, 7:] - sums[:, :-7]).max(axis=1) / sums[:, -1]).mean())


def _repeats_exactly(spectra: np.ndarray) -> bool:
    """Whether `spectra` (frames, bins) are as even as a generator's, all of whose cycles peak at the same height."""
    bands = spectra[:, : VOICE_BINS // 2].reshape(len(spectra), 3, -1).sum(axis=2)
    return bool(10 * np.log10(bands).std(axis=0).mean() < 0.4)


def _crowding(values: np.ndarray, ripple: float) -> np.ndarray:
    """By what share of the sorted `values` (n,) those within `ripple` of a height outnumber those just inside it.

    The result is (heights, 2), for heights near the top and near the bottom. `ripple` is a share of the amplitude.
    """
    low, high = values[len(values) // 50], values[-len(values) // 50]
    limits = 1 + ripple * (np.arange(-4, 0.1, 0.5)[:, None] + [-3.5, -1.5, -1, 1])
    below = np.searchsorted(values, (high + low) / 2 + (high - low) / 2 * np.stack([limits, -limits]))
    inside, _, around = abs(np.diff(below)).T
    return (around - inside) / len(values)


def _kurtosis(values: np.ndarray) -> float:
    """This is 1 for a square wave, 1.5 for a sine and about 3 for a voice."""
    squares = np.square(values - values.mean())
    return float(len(values) * (squares @ squares) / squares.sum() ** 2)
