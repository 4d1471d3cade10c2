"""Whether takes are of one voice, judged by the broad shape of their spectra, and a little by their pitch."""

from collections.abc import Sequence

import numpy as np
from scipy import fft

from mvpd_torch.audio.gate.period import clear_pitch
from mvpd_torch.audio.gate.spectrum import BIN_HZ, LOWEST_BIN, VOICE_BINS, power_spectra

BANDS = 20
HIGHEST_HZ = 3300  # the centre of the last band, which a recording at 8 kHz still holds
REACH_HZ = 400  # of a band to either side: enough to hide the harmonics, so that pitch hardly counts
FLOOR = 0.25  # of the mean band: the valleys below it show the room and the codec
# How much cepstral coefficients 1 to 10 differ between takes of one person: SVD's normal, low and high /a/, and the two
# ends of long vowels. `python -m benchmarks.voices constants` prints these and the limit.
SPREADS = np.array([0.368, 0.275, 0.223, 0.155, 0.138, 0.104, 0.091, 0.081, 0.071, 0.062])
LIMIT = 1.45  # 95% of SVD's pairs of /a/ from one sitting and at about one pitch lie nearer than this
USUAL_SEMITONES = 2  # a person's comfortable pitch varies by this much, and a sick voice may also jump an octave
PER_SEMITONE = 0.3  # beyond that; it finds 4 more pairs of people in 100, and divides 1 more in 100 of returning ones
HIGHEST_SHOWN_HZ = 500  # a demonstration has a clear pitch below this

_HERTZ = BIN_HZ * np.arange(LOWEST_BIN, VOICE_BINS)
_CENTRES = 700 * np.expm1(np.linspace(0, np.log1p(HIGHEST_HZ / 700), BANDS))  # evenly spaced in mels
_TRIANGLES = np.maximum(1 - np.abs(_HERTZ[:, None] - _CENTRES) / REACH_HZ, 0).astype(np.float32)  # (bins, BANDS)


def voiceprint(take: np.ndarray, rate: int) -> np.ndarray:
    """The shape of the spectrum of `take` (time,), whatever its gain and rate, and then its pitch; (11,).

    The take must last at least 80 ms, as all that pass the gate do.
    """
    spectra = power_spectra(take, rate)[:, LOWEST_BIN:VOICE_BINS]
    # Loudness, the cube root of power, keeps one strong harmonic from deciding a band.
    bands = np.cbrt(spectra).mean(axis=0) @ _TRIANGLES
    cepstrum = fft.dct(np.log(bands / bands.mean() + FLOOR), norm="ortho")
    shape = cepstrum[1 : len(SPREADS) + 1] / SPREADS
    return np.append(shape, clear_pitch(take, rate) or np.nan).astype(np.float32)


def pitch_in(voiceprint: np.ndarray) -> float:
    """In Hz, or NaN if the take has no clear period."""
    return float(voiceprint[-1])


def voice_groups(voiceprints: Sequence[np.ndarray]) -> list[int]:
    """A number for the voice of each take, counted from 0 in order of appearance. The takes must be of one kind.

    The two nearest groups are joined until all lie more than LIMIT apart. A group stands for its mean, which
    steadies as it grows, so that false alarms do not pile up with the number of takes.
    """
    points = np.array(voiceprints)
    if not any(pitch_in(point) < HIGHEST_SHOWN_HZ for point in points):  # a failing voice, and nobody who shows how
        return [0] * len(points)
    groups = np.arange(len(points))
    while len(names := np.unique(groups)) > 1:
        means = np.array([_centre(points[groups == name]) for name in names])
        distances = voice_distance(means[:, None], means)
        np.fill_diagonal(distances, np.inf)
        if distances.min() > LIMIT:
            break
        earlier, later = np.unravel_index(distances.argmin(), distances.shape)
        groups[groups == names[later]] = names[earlier]
    return np.searchsorted(names, groups).tolist()


def voice_distance(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Between voiceprints, (..., 11) -> (...). A pitch that is not clear counts for nothing."""
    shape = np.sqrt(np.square(first[..., :-1] - second[..., :-1]).mean(axis=-1))
    semitones = np.nan_to_num(np.abs(12 * np.log2(first[..., -1] / second[..., -1])))
    unusual = np.minimum(semitones, np.abs(semitones - 12)) - USUAL_SEMITONES
    return np.hypot(shape, PER_SEMITONE * np.maximum(unusual, 0))


def _centre(voiceprints: np.ndarray) -> np.ndarray:
    """(takes, 11) -> (11,). The pitch is one of theirs, since the mean of two that lie an octave apart is nobody's."""
    pitches = np.sort(voiceprints[:, -1])  # NaN comes last
    return np.append(voiceprints[:, :-1].mean(axis=0), pitches[np.isfinite(pitches).sum() // 2])
