"""Whether a sound is speech, from how its spectrum moves, and from its pitch or the way its sounds begin.

Nothing here depends on a language. A voice without any pitch passes too, if it moves clearly enough.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import numpy as np
from scipy import fft

from mvpd_torch.audio.gate import timbre
from mvpd_torch.audio.gate.span import BLOCK_SECONDS, sustained_level
from mvpd_torch.audio.gate.timeline import Timeline

# Levels and their changes are in dB.
SOUNDING, STRONG, QUIET = -20, -12, -35  # relative to the loudest sustained part
SHORTEST_SECONDS = 0.3  # of sound, without the pauses
LEAST_MOVEMENT = 2.8  # a held vowel gives about 1, and speech about 5
LEAST_PACE = 2  # a held vowel gives about 0.7, and speech about 4
LEAST_CONTRAST = 4.5  # a held vowel gives about 2, a cough 6, and speech 10
SHORTEST_WHISPER = 0.7  # seconds of sound; a sneeze can move as much as speech does, but it is shorter
WHISPER_CONTRAST = (5, 7), (8.6, 6.5)  # seconds of sound, and the contrast needed without a pitch
SUDDEN, SUDDEN_CONTRAST = 1.35, 5  # each unit of abruptness beyond the first number needs the second in contrast
UNVOICED, VOICED = 0.36, 0.52  # a cough has a periodicity of about 0.3, and speech about 0.7
PER_OCTAVE = 0.17  # above 150 Hz a voice measures this much more periodic, because a frame holds more of its cycles
HIGH_PITCH, HIGHEST_PITCH = 330, 550  # Hz; between them lie babies and animals, but also children and falsetto
DEEP = 3  # speech has this depth even at such a pitch, and a cry does not
LAG_RATE = 8000
SHORTEST_LAG, LONGEST_LAG = 6, 125  # 1.3 kHz and 64 Hz


@dataclass(frozen=True)
class Articulation:
    seconds: float  # of sound
    movement: float  # the mean distance of the spectrum's shape from its average
    pace: float  # the median distance between shapes that lie 80 ms apart
    contrast: float  # the SD of the balance around 1.6 kHz, which the second formant crosses as the tongue moves
    depth: float  # how far what lies below 500 Hz outweighs the rest in the darkest fifth of the sound
    periodicity: float  # from 0 to 1
    pitch: float  # in Hz
    abruptness: float  # how many times more steeply the level rises than it falls

    @classmethod
    def of(cls, timeline: Timeline, blocks: np.ndarray) -> Self:
        """Measure the `blocks` (n,) of `timeline`, in which some sound must last for 0.1 s."""
        frames, rate = timbre.frames(timeline.samples, timeline.rate, blocks)
        size = 3 * frames.shape[1] // 2  # leaves room for the longest lag
        spectra = np.square(abs(fft.rfft(frames, size))) + 1e-20
        hertz = fft.rfftfreq(size, 1 / rate)

        def band(low: int, high: int) -> np.ndarray:
            return spectra[:, slice(*np.searchsorted(hertz, [low, high]))].sum(axis=1)

        power = band(90, 3600)
        level = 10 * np.log10(power / sustained_level(power))
        sounding, floor = level > SOUNDING, timbre.FLOOR * power
        levels = timeline.levels[blocks[sounding]]
        balance = 10 * np.log10((band(1600, 3600) + floor) / (band(900, 1600) + floor))
        darkness = 10 * np.log10(band(90, 500) / band(500, 3600))
        periodicity, pitch = _voicing(spectra[level > STRONG], size, rate)
        steps = (levels[4:] - levels[:-4]).std(axis=1)
        return cls(
            seconds=len(levels) * BLOCK_SECONDS,
            movement=timbre.movement(levels),
            pace=float(np.median(steps)),
            contrast=float(balance[sounding].std()),
            depth=float(np.quantile(darkness[sounding], 0.8)),
            periodicity=periodicity,
            pitch=pitch,
            abruptness=_abruptness(level),
        )

    @property
    def moves(self) -> bool:
        """Whether the sound changes as it does when a mouth goes from one vowel to another."""
        changes = self.movement > LEAST_MOVEMENT and self.pace > LEAST_PACE and self.contrast > LEAST_CONTRAST
        return changes and self.seconds >= SHORTEST_SECONDS

    @property
    def why_not_speech(self) -> str | None:
        if not self.moves:
            return "a sound that hardly changes, such as a held vowel or a noise"
        if self.periodicity > UNVOICED and self.pitch > (HIGHEST_PITCH if self.depth > DEEP else HIGH_PITCH):
            return "a cry or call that is too high for a speaking voice"
        is_burst = self.periodicity < UNVOICED and self.seconds < SHORTEST_WHISPER
        return "bursts of noise, such as coughs" if is_burst or self.contrast < self._needed_contrast else None

    @property
    def _needed_contrast(self) -> float:
        """With less pitch to show that it is a voice, a sound must move more, above all if it is short or sudden."""
        unvoiced = np.interp(self.seconds, *WHISPER_CONTRAST) + SUDDEN_CONTRAST * max(self.abruptness - SUDDEN, 0)
        voicing = self.periodicity - PER_OCTAVE * np.log2(np.clip(self.pitch / 150, 0.7, 2))
        return float(np.interp(voicing, [UNVOICED, VOICED], [unvoiced, LEAST_CONTRAST]))


def _voicing(spectra: np.ndarray, size: int, rate: float) -> tuple[float, float]:
    """The median periodicity of power `spectra` (frames, bins), and the median pitch of their more periodic half."""
    bins, cosines = _lags(size, rate)
    # The root evens out the harmonics, so that one ringing resonance does not pass for a pitch.
    correlation = np.sqrt(spectra[:, bins]) @ cosines
    inner = correlation[:, 1:-1]
    is_peak = (inner > correlation[:, :-2]) & (inner > correlation[:, 2:])
    peaks = (inner * is_peak / correlation[:, :1])[:, SHORTEST_LAG - 1 :]
    heights = peaks.max(axis=1)
    lags = SHORTEST_LAG + (peaks >= 0.9 * heights[:, None]).argmax(axis=1)
    periodicity = float(np.median(heights))
    return periodicity, float(LAG_RATE / np.median(lags[heights >= periodicity]))


@lru_cache(8)
def _lags(size: int, rate: float) -> tuple[slice, np.ndarray]:
    """The bins from 70 Hz to 1.5 kHz, and what turns them into a correlation at each lag, (bins, lags)."""
    hertz = fft.rfftfreq(size, 1 / rate)
    bins = slice(*np.searchsorted(hertz, [70, 1500]))
    delays = np.arange(LONGEST_LAG + 2) / LAG_RATE
    overlap = np.exp(-((delays / 0.0187) ** 2))  # undoes most of what the window takes from a long lag
    return bins, (np.cos(2 * np.pi * hertz[bins, None] * delays) / overlap).astype(np.float32)


def _abruptness(level: np.ndarray) -> float:
    """A cough bursts out and fades, whereas the `level` (blocks,) of speech rises about as fast as it falls."""
    level = np.pad(np.maximum(level, QUIET), 2, constant_values=QUIET)
    steps = level[2:] - level[:-2]
    return float(np.linalg.norm(np.maximum(steps, 0)) / np.linalg.norm(np.minimum(steps, 0)))
