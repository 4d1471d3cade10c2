"""What a few spectra of a span tell: whether it is a voice, how wide it is, and its outline."""

from functools import lru_cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, ndimage

FRAMES = 16
BIN_HZ = 12.5  # frames of 80 ms give the same bins at every sample rate
VOICE_BINS = 288  # up to 3.6 kHz, which every accepted recording covers
LOWEST_BIN = 4  # 50 Hz
HARMONIC = 16  # noise of any colour gives a cepstral peak of 10 to 14, a typical voice about 60
HUM_HZ = 70  # mains hum, at 50 or 60 Hz, is loudest below this
HUM_SHARE = 0.1  # and has less than this of its power above 400 Hz
_ABOVE_HUM = slice(round(400 / BIN_HZ), None)
LOWEST_CREAK_HZ = 35  # traffic and wind rumble below this
DROWNED = 20  # the cepstral peak of a voice beneath hum; creak has less above its own pitch
COMMON_RATES = (8_000, 11_025, 16_000, 22_050)  # above these, real voices have cliffs of their own
CLIFF, SLOPING_CLIFF = 41, 48  # dB
_SMOOTHING = np.hanning(25)


def power_spectra(samples: np.ndarray, rate: int) -> np.ndarray:
    """(time,) -> (FRAMES, bins), evenly spread over the span."""
    size = round(rate / BIN_HZ)
    starts = np.linspace(0, len(samples) - size, FRAMES).astype(int)
    frames = sliding_window_view(samples, size)[starts]
    frames *= hann(size)
    spectra = fft.rfft(frames)
    return spectra.real**2 + spectra.imag**2 + 1e-12


def harmonicity(spectra: np.ndarray) -> float:
    """How clearly `spectra` (frames, bins) show the harmonics of one pitch: about 12 for noise and 60 for a voice."""
    ripple = _ripple(spectra)
    # A breathy voice keeps only its low harmonics, so those get a look of their own.
    return max(_cepstral_peak(ripple), _cepstral_peak(ripple[:, : VOICE_BINS // 3]))


def pitch(spectra: np.ndarray) -> float:
    """The spacing in Hz of the harmonics in `spectra` (frames, bins), from 75 Hz to 1.2 kHz; arbitrary for noise."""
    ripple = _ripple(spectra)
    power = np.abs(fft.rfft(ripple - ripple.mean(axis=1, keepdims=True), 2 * VOICE_BINS)) ** 2
    correlation = fft.irfft(power.sum(axis=0))[:96]
    first = max(int((np.diff(correlation) > 0).argmax()), 6)  # beyond the width of one harmonic
    return (first + int(correlation[first:].argmax())) * BIN_HZ


def why_not_a_voice(spectra: np.ndarray, harmonicity: float) -> str | None:
    """A voice has harmonics or, when dysphonia has destroyed those, still the resonances of a vowel."""
    average = _voice_band(spectra).mean(axis=0)
    if is_as_low_as_hum(average) and not _is_creak(spectra, average):
        return "hum or rumble"
    return None if harmonicity > HARMONIC or _has_formants(average) else "noise or a tone"


def is_as_low_as_hum(average: np.ndarray) -> bool:
    """Whether nearly all of the spectrum `average` (bins,) lies as low as mains hum does."""
    average = average[:VOICE_BINS]
    return bool(average.argmax() * BIN_HZ < HUM_HZ and average[_ABOVE_HUM].sum() < HUM_SHARE * average.sum())


def source_rate(average: np.ndarray, rate: int) -> int:
    """The rate that the spectrum `average` (bins,) fills: below `rate` if the sound once passed through a lower one.

    That leaves a cliff at the lower rate's limit, with nothing but rounding noise above it.
    """
    levels = _decibels(average)
    for lower in (lower for lower in COMMON_RATES if lower <= 0.8 * rate):
        limit = lower / 2 / BIN_HZ
        edge, above = levels[int(0.85 * limit) : int(0.93 * limit)].mean(), levels[int(1.12 * limit) :]
        if edge - above.min() <= CLIFF:
            continue
        ranked = np.sort(above)
        drop = edge - ranked[int(0.98 * len(above))]
        # The slope after a last formant can fall by 40 dB too, but it keeps falling.
        ends_flat = above[: int(0.13 * limit)].mean() < ranked[len(above) // 2] + 3
        if drop > (CLIFF if ends_flat else SLOPING_CLIFF):
            return lower
    return rate


def outline(samples: np.ndarray, spectra: np.ndarray) -> np.ndarray:
    """The span's level over time and over frequency in dB, (32,): alike for copies of one recording."""
    parts = samples[: len(samples) // 16 * 16].reshape(16, -1)
    contour = np.einsum("pt,pt->p", parts, parts) + 1e-9
    bands = spectra[:, :VOICE_BINS].reshape(FRAMES, 16, -1).sum(axis=(0, 2))
    return _decibels(np.concatenate([contour / contour.sum(), bands / bands.sum() + 1e-4]))


@lru_cache(8)
def hann(size: int) -> np.ndarray:
    return np.hanning(size).astype(np.float32)


def _voice_band(spectra: np.ndarray) -> np.ndarray:
    return spectra[:, :VOICE_BINS] + 1e-7 * spectra.max()


def _ripple(spectra: np.ndarray) -> np.ndarray:
    """What harmonics add to the envelope of `spectra` (frames, bins), in dB; (frames, VOICE_BINS)."""
    spectra = _voice_band(spectra)
    average = spectra.mean(axis=0)
    peak = int(average.argmax())
    # A running median follows the slopes and edges of any filter, but not harmonics.
    envelope = ndimage.median_filter(average, 41, mode="nearest")
    ripple = _decibels(spectra / envelope)
    ripple[:, :LOWEST_BIN] = ripple[:, max(peak - 4, 0) : peak + 5] = ripple.mean()  # one tone proves nothing
    return ripple


def _cepstral_peak(ripple: np.ndarray, lowest: int = 50) -> float:
    """The median over frames of the strongest comb in `ripple` (frames, bins), from the `lowest` pitch to 1 kHz."""
    cepstra = fft.irfft(ripple - ripple.mean(axis=1, keepdims=True), 2 * VOICE_BINS)
    longest = int(2 * VOICE_BINS * BIN_HZ / lowest)
    middle = np.sort(cepstra[:, 7 : longest + 1].max(axis=1))[FRAMES // 2 - 1 : FRAMES // 2 + 1]
    return float(middle.sum()) / 2 * VOICE_BINS / ripple.shape[1] ** 0.5


def _is_creak(spectra: np.ndarray, average: np.ndarray) -> bool:
    """Whether a sound as low as hum has formants, and they belong to no higher voice that the hum drowns."""
    if average.argmax() * BIN_HZ < LOWEST_CREAK_HZ or not _has_formants(average):
        return False
    return _cepstral_peak(_ripple(spectra), HUM_HZ) < DROWNED


def _has_formants(average: np.ndarray) -> bool:
    return _resonances(average) >= 2 or _has_hump(average)


def _resonances(average: np.ndarray) -> int:
    """How many times the smoothed spectrum rises and then falls by 6 dB."""
    levels = _decibels(np.convolve(average[8:], _SMOOTHING, "valid"))
    count, direction, extreme = 0, -1, levels[0]
    for level in levels.tolist():
        if direction * (level - extreme) > 0:
            extreme = level
        elif abs(level - extreme) > 6:
            count, direction, extreme = count + (direction > 0), -direction, level
    return count


def _has_hump(average: np.ndarray) -> bool:
    """Whether the spectrum rises to 0.6 to 1.5 kHz and then falls steeply, as where both formants of /a/ merge."""
    levels = _decibels(np.convolve(average, _SMOOTHING, "same"))
    below, hump, above = levels[24:48].min(), levels[48:120].max(), levels[136:208].min()
    return bool(hump > below + 4 and hump > above + 18)


def _decibels(power: np.ndarray) -> np.ndarray:
    return 10 * np.log10(power)
