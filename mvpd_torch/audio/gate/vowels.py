"""Whether a spectrum shows a vowel, and which, from the energy where the first two formants lie.

Each limit lies well outside what real /a/ gives, so only clear cases get a name or a fault. Levels are in dB.
"""

from enum import StrEnum

import numpy as np

from mvpd_torch.audio.gate.sound import Sound
from mvpd_torch.audio.gate.spectrum import BIN_HZ, VOICE_BINS, pitch

_FORMANT_BINS = np.arange(40, 256, 4)  # 0.5 to 3.2 kHz
_OCTAVES = np.log2(_FORMANT_BINS) - np.log2(_FORMANT_BINS).mean()
_SMOOTHING = np.hanning(65)  # wide enough to hide the harmonics of a high voice


class Vowel(StrEnum):
    A = "a"
    I = "i"  # noqa: E741
    U = "u"


def vowel_of_kind(kind: str) -> Vowel | None:
    """The vowel that a kind such as "a" or "a_high" asks for, or None if any held sound will do."""
    return next((vowel for vowel in Vowel if kind.partition("_")[0] == vowel), None)


def clear_vowel(sound: Sound) -> Vowel | None:
    """The vowel that `sound` is, or None if it lies between the three."""
    average = sound.average
    if _is_front(average):
        # Many say the letter a as /e/, whose first formant is higher than that of /i/ and whose second is lower.
        spaced = _ratio(average, (100, 380), (380, 700)) + _ratio(average, (2000, 3600), (1500, 2000))
        return Vowel.I if spaced > 20 else None
    # The second test leaves out the fundamental, which towers over the formants of a breathy /a/ as well.
    if _middle(average) < -28 and _ratio(average, (1000, 1600), (280, 900)) < -22:
        return None if _has_second_formant_of_a(average) else Vowel.U
    return Vowel.A if _middle(average) > -24 else None


def formant_lead(sound: Sound) -> float:
    """By how much the band of the first two formants of /a/ outweighs everything above it."""
    return _ratio(sound.average, (600, 1600), (1600, 7200))


def why_not_a_vowel(sound: Sound) -> str | None:
    """What `sound` is, if no speaker's mouth can have made it."""
    average = sound.average
    if _ratio(average, (100, 550), (550, 3600)) < -23 and sound.harmonicity > 20 and pitch(sound.spectra) > 450:
        return "a cry or whistle that is too high for a speaking voice"
    # Formants make the envelope stray from a straight line, and the relief says how far.
    envelope = 10 * np.log10(np.convolve(average[:VOICE_BINS], _SMOOTHING, "same")[_FORMANT_BINS])
    slope = envelope @ _OCTAVES / (_OCTAVES @ _OCTAVES)
    relief = (envelope - slope * _OCTAVES).std()
    is_clean = sound.harmonicity > 50
    if relief < 2:
        # A generated test tone has no formants either, but it is cleaner than a machine and brighter than an EGG.
        is_test_tone = is_clean and slope > -9
        return None if is_test_tone else "a buzz without the resonances of a mouth, as from a machine or an EGG"
    # Only a front vowel, or a generated one, is nearly as strong above the second formant of /a/ as below it.
    if not is_clean and not _is_front(average) and _ratio(average, (600, 1700), (1900, 2800)) < 6:
        return "a hiss or screech without the resonances of a vowel"
    return None


def _middle(average: np.ndarray) -> float:
    """The second formant of /a/ fills 1 to 1.6 kHz. That of /u/ lies below, and those of /e/ and /i/ above."""
    return _ratio(average, (1000, 1600), (100, 900))


def _has_second_formant_of_a(average: np.ndarray) -> bool:
    """However steep the source is, that formant leaves a shoulder above 1 kHz or a sharp fall beyond it."""
    return _ratio(average, (1000, 1600), (600, 900)) > -10 or _ratio(average, (1000, 1400), (1500, 2000)) > 20


def _is_front(average: np.ndarray) -> bool:
    return _middle(average) < -15 and _ratio(average, (2000, 3600), (900, 1600)) > 0


def _ratio(average: np.ndarray, band: tuple[int, int], other: tuple[int, int]) -> float:
    """The level of one band over that of another, each given by its limits in Hz."""
    first, second = (average[round(low / BIN_HZ) : round(high / BIN_HZ)].sum() for low, high in (band, other))
    return float(10 * np.log10(first / second))
