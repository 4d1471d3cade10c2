"""Where a recorder lost samples, and filled the gap with zeros or with the last value.

A mouth rings on when the voice stops: its resonances fade by about 3 dB a millisecond. Only a recorder goes from a loud
sound to a standstill at once. A pause is reached by way of a soft sound, so digital silence there is no dropout.
"""

import numpy as np

from mvpd_torch.audio.gate.advice import CHANGE_THE_RECORDER
from mvpd_torch.audio.gate.sound import Sound
from mvpd_torch.audio.gate.span import runs
from mvpd_torch.audio.gate.timbre import coarse_step
from mvpd_torch.audio.gate.timeline import Timeline
from mvpd_torch.errors import RefusedError
from mvpd_torch.reasons import Refusal

CELL = 8  # samples at about 8 kHz, so a millisecond
# A cell's motion is the power of the wave's changes in it. Motion and power are relative to the mean of the sound.
STILL = 10 ** (-35 / 10)  # resampling leaves less motion than this in a gap
MOVING = 10 ** (-12 / 10)  # a resonance needs over 7 ms to fade from here to STILL
RESUMED = 10 ** (-20 / 10)  # the sound goes on after a gap, though perhaps with a softer part of a word
EDGE_CELLS = 3  # a gap is entered and left within this many, also after resampling
LOUD = 10 ** (-6 / 10)  # a noise gate closes, and a coarse recorder stands still, only in sound of less power
CYCLE_CELLS = 12  # that power is measured over about a cycle of a low voice
LONGEST_CELLS = 150  # a longer silence is a pause between takes or words
CREST_CELLS = 3  # a smooth or clipped wave rests at its crest for this many at most,
DEAD = 10 ** (-50 / 10)  # so a gap as short as that must have less motion than this,
CREST = 0.9  # and must lie within this share of the extremes
CLEAN_SECONDS = 0.5  # a shorter stretch of a vowel would count as short
SPEECH_SECONDS = 3  # speech is averaged over many frames, and bears one gap in this time


def find_dropouts(timeline: Timeline, span: slice) -> np.ndarray:
    """The samples at which each gap within `span` starts and stops, (gaps, 2)."""
    step = coarse_step(timeline.rate)
    first = span.start // step
    wave = timeline.coarse[first : span.stop // step]
    # A change over two samples is blind to the ringing at half the rate, which resampling leaves in a gap.
    motion = _cell_power(wave[2:] - wave[:-2])
    gaps = runs(motion < STILL)
    if not len(gaps):
        return gaps
    motion_before, motion_after = _beside(motion, gaps, EDGE_CELLS).max(axis=2)
    power_before = _beside(_cell_power(wave), gaps, CYCLE_CELLS)[0].mean(axis=1)
    is_sudden = (motion_before > MOVING) & (power_before > LOUD) & (motion_after > RESUMED)
    gaps = gaps[is_sudden & _is_gap(wave, motion, gaps)]
    return ((gaps + np.array([-EDGE_CELLS, EDGE_CELLS])) * CELL + first) * step


def _cell_power(wave: np.ndarray) -> np.ndarray:
    """Relative to the mean, (time,) -> (cells,)."""
    cells = wave[: len(wave) // CELL * CELL].reshape(-1, CELL)
    power = np.einsum("ct,ct->c", cells, cells)
    return power / (power.mean() + 1e-30)


def _is_gap(wave: np.ndarray, motion: np.ndarray, rests: np.ndarray) -> np.ndarray:
    """Which `rests` (n, 2) in the `motion` (cells,) of `wave` (time,) are neither a pause nor a crest; (n,)."""
    starts, stops = rests.T
    heights = wave[starts * CELL]
    is_dead = np.minimum.reduceat(motion, starts) < DEAD
    is_inside = (CREST * wave.min() < heights) & (heights < CREST * wave.max())
    return np.where(stops - starts > CREST_CELLS, stops - starts <= LONGEST_CELLS, is_dead & is_inside)


def _beside(values: np.ndarray, gaps: np.ndarray, count: int) -> np.ndarray:
    """The `count` of `values` (cells,) before and after each of `gaps` (gaps, 2); (2, gaps, count)."""
    firsts = gaps.T + np.array([[0], [count]])
    return np.pad(values, count)[firsts[..., None] + np.arange(count)]


def clean_takes(timeline: Timeline, takes: list[Sound], lenient: bool) -> list[Sound]:
    """The longest stretch without dropouts of each held sound, or a RefusedError if none lasts, unless `lenient`."""
    clean = [stretch for take in takes if (stretch := _clean_stretch(timeline, take))]
    if not clean and not lenient:
        raise dropped_out()
    return clean or takes


def _clean_stretch(timeline: Timeline, take: Sound) -> Sound | None:
    """The stretch is searched again, because gaps in a soft part show only once the loud part is gone."""
    span = take.span
    while len(gaps := find_dropouts(timeline, span)):
        stretches = np.r_[span.start, gaps.ravel(), span.stop].reshape(-1, 2)
        span = slice(*stretches[np.diff(stretches).argmax()].tolist())
        if span.stop - span.start < CLEAN_SECONDS * timeline.rate:
            return None
    return take if span == take.span else Sound.of(timeline.samples, timeline.rate, span)


def check_speech(timeline: Timeline, pieces: list[Sound], lenient: bool) -> bool:
    """Whether the `pieces` of speech have dropouts, or a RefusedError if they have many, unless `lenient`."""
    if not lenient and has_many_dropouts(timeline, pieces):
        raise dropped_out()
    return any(len(find_dropouts(timeline, piece.span)) for piece in pieces)


def has_many_dropouts(timeline: Timeline, sounds: list[Sound]) -> bool:
    count = sum(len(find_dropouts(timeline, sound.span)) for sound in sounds)
    return count > max(sum(sound.seconds for sound in sounds) / SPEECH_SECONDS, 1)


def dropped_out() -> RefusedError:
    return RefusedError(
        Refusal.DROPOUTS, f"the recorder lost parts of the sound and left gaps; {CHANGE_THE_RECORDER}, and record again"
    )
