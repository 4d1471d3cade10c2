"""How periodic each 40 ms of a sound is, and at what pitch."""

from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np
from scipy import fft

from mvpd_torch.audio.gate import timbre
from mvpd_torch.audio.gate.timeline import Timeline

LAG_RATE = 8000
SHORTEST_LAG = 6  # 1.3 kHz
LONGEST_LAG = 125  # 64 Hz
PERIODIC = 0.43  # a block of noise has a periodicity of about 0.2, and one of a voice about 0.65
HIGHEST_PITCH = 450  # Hz; a nose whistles above this
UNVOICED_SHARE = 0.3  # noise has at most this share of periodic blocks, by chance
PER_OCTAVE = 0.17  # a higher voice measures this much more periodic, because a frame holds more of its cycles


class Frames(NamedTuple):
    """The power spectra around some blocks of a timeline."""

    spectra: np.ndarray  # (frames, bins)
    size: int  # of the transform
    rate: float

    @classmethod
    def of(cls, timeline: Timeline, blocks: np.ndarray) -> Self:
        """Measure the `blocks` (frames,)."""
        windowed, rate = timbre.frames(timeline.coarse, timeline.rate, blocks)
        size = 3 * windowed.shape[1] // 2  # leaves room for the longest lag
        return cls(np.square(abs(fft.rfft(windowed, size))) + 1e-20, size, rate)

    def band(self, low: int, high: int) -> np.ndarray:
        """The power between two frequencies in Hz, (frames,)."""
        return self.spectra[:, _bins(self.size, self.rate, low, high)].sum(axis=1)

    def voicing(self) -> tuple[np.ndarray, np.ndarray]:
        """The periodicity from 0 to 1, (frames,), and the pitch in Hz, (frames,)."""
        bins, cosines = _lags(self.size, self.rate)
        # The root evens out the harmonics, so that one ringing resonance does not pass for a pitch.
        correlation = np.sqrt(self.spectra[:, bins]) @ cosines
        inner = correlation[:, 1:-1]
        is_peak = (inner > correlation[:, :-2]) & (inner > correlation[:, 2:])
        peaks = (inner * is_peak / correlation[:, :1])[:, SHORTEST_LAG - 1 :]
        heights = peaks.max(axis=1)
        lags = SHORTEST_LAG + (peaks >= 0.9 * heights[:, None]).argmax(axis=1)
        return heights, LAG_RATE / lags


def voiced_share(timeline: Timeline, blocks: np.ndarray) -> float:
    """The share of the `blocks` (n,) that have the pitch of a voice."""
    periodicity, pitch = Frames.of(timeline, blocks).voicing()
    return float(np.mean((at_any_pitch(periodicity, pitch) > PERIODIC) & (pitch < HIGHEST_PITCH)))


def at_any_pitch(periodicity: np.ndarray | float, pitch: np.ndarray | float) -> np.ndarray:
    """The `periodicity` that a voice would measure at 150 Hz instead of its `pitch`."""
    return periodicity - PER_OCTAVE * np.log2(np.clip(pitch / 150, 0.7, 2))


def _bins(size: int, rate: float, low: int, high: int) -> slice:
    return slice(*np.searchsorted(fft.rfftfreq(size, 1 / rate), [low, high]))


@lru_cache(8)
def _lags(size: int, rate: float) -> tuple[slice, np.ndarray]:
    """The bins from 70 Hz to 1.5 kHz, and what turns them into a correlation at each lag, (bins, lags)."""
    bins = _bins(size, rate, 70, 1500)
    hertz = fft.rfftfreq(size, 1 / rate)[bins]
    delays = np.arange(LONGEST_LAG + 2) / LAG_RATE
    overlap = np.exp(-((delays / 0.0187) ** 2))  # undoes most of what the window takes from a long lag
    return bins, (np.cos(2 * np.pi * hertz[:, None] * delays) / overlap).astype(np.float32)
