"""Where a recording holds running speech, among silence and held vowels."""

import numpy as np
from scipy.ndimage import median_filter

from mvpd_torch.audio.gate.advice import FOR_A_WEAK_VOICE, SAY_IT
from mvpd_torch.audio.gate.articulation import Articulation
from mvpd_torch.audio.gate.breaths import between_breaths
from mvpd_torch.audio.gate.clipping import was_heavily_clipped
from mvpd_torch.audio.gate.held import AUDIBLE, held_blocks
from mvpd_torch.audio.gate.sound import Sound
from mvpd_torch.audio.gate.span import BLOCK_SECONDS, DEPTH, outermost_peaks, runs, stretches, sustained_level
from mvpd_torch.audio.gate.takes import main_sound, overloaded
from mvpd_torch.audio.gate.timeline import Timeline
from mvpd_torch.errors import RefusedError
from mvpd_torch.reasons import Refusal

LONGEST_SECONDS = 60
SHORTEST_BLOCKS = 20
LONG_PAUSE_BLOCKS = 40
FADING_BLOCKS = 15  # a sentence often ends on a soft, even syllable, which is not the room
HELD_SHARE = 2 / 3  # a vowel is steady for at least this share of the time that it then takes to fade
PAUSE_SHARE = 0.1  # at least this share of a recording of speech shows the room
COVERED = 10 ** (-30 / 10)  # a room within this of the loudest syllable hides the consonants
SOFTEST = 10 ** (-20 / 10)  # a piece this far below the loudest one is a breath, or someone further off


def find_speech(timeline: Timeline) -> list[Sound]:
    """Each piece of speech that the held sounds leave, or a RefusedError if there is none."""
    held = held_blocks(timeline)
    # The outermost breaths go first: a part of one may count as held, and the rest would then be too short to tell.
    free = np.zeros_like(held)
    free[between_breaths(timeline, slice(0, len(held)))] = True
    gaps = [slice(start, stop) for start, stop in runs(free & ~held).tolist() if stop - start >= SHORTEST_BLOCKS]
    spans = _lasting(timeline, [_audible_span(timeline, between_breaths(timeline, gap)) for gap in gaps])
    if held.any():
        spans = _without_leftovers(timeline, spans)
        if not spans:
            raise _no_speech("one steady sound, such as a held vowel, a breath or a noise")
    if not spans:
        raise RefusedError(Refusal.TOO_SHORT, f"no sound lasts as long as a few words; {SAY_IT}")
    spans = _first_seconds(timeline, spans)
    pieces = [Sound.of(timeline.samples, timeline.rate, span, LONGEST_SECONDS) for span in spans]
    if fault := _why_not_speech(timeline, Articulation.of(timeline, _indices(timeline, *spans)), held):
        # Heavy clipping flattens the movements of speech too, and then that is the cause to name.
        raise overloaded() if was_heavily_clipped(main_sound(pieces)) else _no_speech(fault)
    return pieces


def one_take(timeline: Timeline, pieces: list[Sound], lenient: bool) -> Sound:
    """The `pieces` joined, or a RefusedError if they are distorted, unless `lenient`."""
    take = pieces[0]
    if len(pieces) > 1:
        samples = np.concatenate([timeline.samples[piece.span] for piece in pieces])
        take = Sound.of(samples, timeline.rate, slice(0, len(samples)), LONGEST_SECONDS)
    if not lenient and was_heavily_clipped(take):
        raise overloaded()
    return take


def utterances(timeline: Timeline, pieces: list[Sound]) -> list[slice]:
    """The samples of `pieces` without their long pauses. Only those show the room: a short lull may be a consonant."""
    spans = []
    for blocks in (timeline.blocks(piece.span) for piece in pieces):
        power = timeline.power[blocks]
        loud = blocks.start + np.flatnonzero(power > DEPTH * sustained_level(power))
        for run in stretches(loud, LONG_PAUSE_BLOCKS):
            spans.append(timeline.samples_of(slice(run[0], run[-1] + 1)))
    return spans


def _why_not_speech(timeline: Timeline, articulation: Articulation, held: np.ndarray) -> str | None:
    """What the sound with this `articulation` is instead, given which blocks beside it are `held` (blocks,)."""
    is_outlasted = held.sum() * BLOCK_SECONDS > HELD_SHARE * articulation.seconds
    if articulation.is_one_note and is_outlasted:
        return "a held vowel that fades, or a voice that the background noise covers"
    fault = articulation.why_not_speech
    is_covered = np.quantile(timeline.power, PAUSE_SHARE) > COVERED * sustained_level(timeline.power)
    return "something faint that the background noise covers" if fault and articulation.moves and is_covered else fault


def _no_speech(heard: str) -> RefusedError:
    return RefusedError(Refusal.NO_SPEECH, f"it sounds like {heard}; {SAY_IT}. {FOR_A_WEAK_VOICE}")


def _audible_span(timeline: Timeline, within: slice) -> slice:
    """The samples from the first to the last sound among the blocks `within`; empty if no sound lasts."""
    power = timeline.power[within]
    threshold = AUDIBLE * sustained_level(power)
    audible = within.start + np.flatnonzero(median_filter(power, 5, mode="constant") > threshold)  # ignores clicks
    if not threshold or not len(audible):
        return slice(0, 0)
    span = timeline.samples_of(slice(max(audible[0] - 1, within.start), min(audible[-1] + 2, within.stop)))
    # The outermost peaks set the ends, so that they do not depend on the block grid.
    return outermost_peaks(timeline.samples, span, timeline.samples[span].mean(), 4 * threshold)


def _without_leftovers(timeline: Timeline, spans: list[slice]) -> list[slice]:
    """Drop the breaths, the room and the scraps of vowel that lie between held sounds."""
    spans = [span for span in spans if Articulation.of(timeline, _indices(timeline, span)).moves]
    levels = [sustained_level(timeline.power[timeline.blocks(span)]) for span in spans]
    softest = max(SOFTEST * max(levels, default=0), AUDIBLE * sustained_level(timeline.power))
    return [span for span, level in zip(spans, levels, strict=True) if level > softest]


def _first_seconds(timeline: Timeline, spans: list[slice]) -> list[slice]:
    """As much of `spans` as fits into LONGEST_SECONDS."""
    kept = []
    left = LONGEST_SECONDS * timeline.rate
    for span in spans:
        kept.append(slice(span.start, span.start + min(span.stop - span.start, max(left, 0))))
        left -= span.stop - span.start
    return _lasting(timeline, kept)


def _lasting(timeline: Timeline, spans: list[slice]) -> list[slice]:
    return [span for span in spans if len(_indices(timeline, span)) >= SHORTEST_BLOCKS]


def _indices(timeline: Timeline, *spans: slice) -> np.ndarray:
    """The blocks that the samples `spans` cover, (n,)."""
    return np.concatenate([np.arange(len(timeline.power))[timeline.blocks(span)] for span in spans])
