"""Whether a sound is speech, from how its spectrum moves, and from its pitch or the way its sounds begin.

Nothing here depends on a language. A voice without any pitch passes too, if it moves clearly enough.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.ndimage import uniform_filter1d

from mvpd_torch.audio.gate import timbre
from mvpd_torch.audio.gate.span import BLOCK_SECONDS, sustained_level
from mvpd_torch.audio.gate.timeline import Timeline
from mvpd_torch.audio.gate.voicing import Frames, at_any_pitch

# Levels and their changes are in dB.
# These three are relative to the loudest sustained part.
STRONG = -12
SOUNDING = -20
QUIET = -35
SHORTEST_SECONDS = 0.3  # of sound, without the pauses
LEAST_MOVEMENT = 2.8  # a held vowel gives about 1, and speech about 5
LEAST_PACE = 2  # a held vowel gives about 0.7, and speech about 4
LEAST_CONTRAST = 4.5  # a held vowel gives about 2, a cough 6, and speech 10
SHORTEST_WHISPER = 0.7  # seconds of sound; a sneeze can move as much as speech does, but it is shorter
WHISPER_CONTRAST = (5, 7), (8.6, LEAST_CONTRAST)  # seconds of sound, and the contrast needed without a pitch
# Two abruptnesses, and the contrast that shows a sound with each to be no coughing. Speech has an abruptness of about
# 1.15 and coughs 2.5, and a row of unlike coughs reaches a contrast of 9.
COUGH_CONTRAST = (1.25, 1.75), (LEAST_CONTRAST, 10)
COUGH_VOICING = 0.4  # coughs stay below this periodicity
UNVOICED, VOICED = 0.36, 0.52  # a cough has a periodicity of about 0.3, and speech about 0.7
HIGH_PITCH, HIGHEST_PITCH = 330, 550  # Hz; between them lie babies and animals, but also children and falsetto
DEEP = 3  # speech has this depth even at such a pitch, and a cry does not
# The least rise of speech for each of three melodies. A sentence has a rise of about 75 and a melody of 0.1, and the
# end of a held vowel 30 and 0.02.
ONE_NOTE = (0, 0.03, 0.15), (80, 50, 20)
FADING_MOVEMENT = 4.7  # a vowel that fades moves less than this, and monotonous speech more


@dataclass(frozen=True)
class Articulation:
    seconds: float  # of sound
    movement: float  # the mean distance of the spectrum's shape from its average
    pace: float  # the median distance between shapes that lie 80 ms apart
    contrast: float  # the SD of the balance around 1.6 kHz, which the second formant crosses as the tongue moves
    depth: float  # how far what lies below 500 Hz outweighs the rest in the darkest fifth of the sound
    periodicity: float  # from 0 to 1
    pitch: float  # in Hz
    melody: float  # the median distance of the pitch from that, in octaves
    rise: float  # by how many dB the level climbs in a second of sound, as it does into each syllable
    abruptness: float  # 1 if the level rises as it falls, and more if it bursts out and then fades

    @classmethod
    def of(cls, timeline: Timeline, blocks: np.ndarray) -> Self:
        """Measure the `blocks` (n,) of `timeline`, in which some sound must last for 0.1 s."""
        frames = Frames.of(timeline, blocks)
        band = frames.band
        power = band(90, 3600)
        level = 10 * np.log10(power / sustained_level(power))
        sounding = level > SOUNDING
        floor = timbre.FLOOR * power
        levels = timeline.levels[blocks[sounding]]
        balance = 10 * np.log10((band(1600, 3600) + floor) / (band(900, 1600) + floor))
        darkness = 10 * np.log10(band(90, 500) / band(500, 3600))
        periodicity, pitch, melody = _intonation(frames, level > STRONG)
        slopes = _slopes(level)
        return cls(
            seconds=len(levels) * BLOCK_SECONDS,
            movement=timbre.movement(levels),
            pace=timbre.pace(levels),
            contrast=float(balance[sounding].std()),
            depth=float(np.quantile(darkness[sounding], 0.8)),
            periodicity=periodicity,
            pitch=pitch,
            melody=melody,
            rise=float(slopes.clip(0).sum() / (len(levels) * BLOCK_SECONDS)),
            abruptness=_abruptness(level, slopes),
        )

    @property
    def moves(self) -> bool:
        """Whether the sound changes as it does when a mouth goes from one vowel to another."""
        changes = self.movement > LEAST_MOVEMENT and self.pace > LEAST_PACE and self.contrast > LEAST_CONTRAST
        return changes and self.seconds >= SHORTEST_SECONDS

    @property
    def is_one_note(self) -> bool:
        """Whether the sound lacks both syllables and intonation, as a vowel does whose timbre shifts as it fades."""
        return bool(self.movement < FADING_MOVEMENT and self.rise < np.interp(self.melody, *ONE_NOTE))

    @property
    def why_not_speech(self) -> str | None:
        if not self.moves:
            return "something that hardly changes, such as a held vowel or a noise"
        if self.periodicity > UNVOICED and self.pitch > (HIGHEST_PITCH if self.depth > DEEP else HIGH_PITCH):
            return "a cry or call that is too high for a speaking voice"
        if self._is_coughing:
            return "bursts of noise, such as coughs or words too faint to make out"
        is_brief = self.periodicity < UNVOICED and self.seconds < SHORTEST_WHISPER
        return "breathing or noise, without clear words" if is_brief or self.contrast < self._needed_contrast else None

    @property
    def _voicing(self) -> float:
        return float(at_any_pitch(self.periodicity, self.pitch))

    @property
    def _is_coughing(self) -> bool:
        return self._voicing < COUGH_VOICING and bool(self.contrast < np.interp(self.abruptness, *COUGH_CONTRAST))

    @property
    def _needed_contrast(self) -> float:
        """With less pitch to show that it is a voice, a sound must move more, above all if it is short."""
        whisper = np.interp(self.seconds, *WHISPER_CONTRAST)
        return float(np.interp(self._voicing, [UNVOICED, VOICED], [whisper, LEAST_CONTRAST]))


def _intonation(frames: Frames, strong: np.ndarray) -> tuple[float, float, float]:
    """The median periodicity of the `strong` (frames,) frames, and the pitch and melody of their more periodic half."""
    heights, pitches = frames._replace(spectra=frames.spectra[strong]).voicing()
    periodicity = float(np.median(heights))
    octaves = np.log2(pitches[heights >= periodicity])
    middle = np.median(octaves)
    return periodicity, float(2**middle), float(np.median(abs(octaves - middle)))


def _abruptness(level: np.ndarray, slopes: np.ndarray) -> float:
    """How much more steeply the `level` (blocks,) rises than it falls, times how much longer `slopes` (n,) fall."""
    level = np.pad(np.maximum(level, QUIET), 2, constant_values=QUIET)
    steps = level[2:] - level[:-2]
    steeper = np.linalg.norm(np.maximum(steps, 0)) / np.linalg.norm(np.minimum(steps, 0))
    longer = np.sum(slopes < 0) / np.sum(slopes >= 0).clip(1)
    return float(steeper * longer)


def _slopes(level: np.ndarray) -> np.ndarray:
    """The steps in dB of the smoothed `level` (blocks,) where it sounds, down to the silence after it; (n,)."""
    smooth = np.append(np.maximum(uniform_filter1d(level, 3), QUIET), QUIET)
    return np.diff(smooth)[np.maximum(smooth[:-1], smooth[1:]) > SOUNDING]
