"""Where a recording holds one sound steady, among pauses, speech and whatever else.

A held sound has a core over which its timbre rests. From there it reaches to the next pause or the next other sound on
either side. Within those bounds the level alone sets its ends, so it gets the span that it would get on its own.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from mvpd_torch.audio.gate import timbre
from mvpd_torch.audio.gate.span import DEPTH, runs, stretches, sustained_level
from mvpd_torch.audio.gate.timeline import Timeline

# Lengths count blocks of 20 ms, and differences of timbre are in dB.
CORE_BLOCKS = 20  # speech rarely rests on one sound for this long
STEADY = 2.5  # a core stays within this spread throughout
VERY_STEADY = 1.8  # and within this one somewhere
SHAKY = 2  # a vowel without a core moves less than this, and a word moves more
ALIKE = 3  # a block within this distance of a core continues it
UNLIKE = 5  # a passing sound at this distance is no part of it
OTHER_VOWEL = 7  # a steady sound must lie further off, because a sick voice may change its quality midway
OTHER_SOUND_BLOCKS = 12  # fewer unlike blocks are an onset, a release or a crack in the voice
PAUSE_BLOCKS = 6  # a gap of 0.15 s always holds this many, and a break of 0.1 s never does
PAUSE_DEPTH = 10 ** (-20 / 10)
BACKGROUND = 10 ** (-30 / 10)  # a core this far below the loudest sound is the room
AUDIBLE = 10 ** (-25 / 10)  # of the loudest sustained part: anything softer neither starts nor ends speech
REACH = 500  # the ends of a sound are sought this far from its core
SYLLABLE_BLOCKS = 23  # a drawn-out syllable lasts up to this long, so a shorter sound counts only if it is alone
DRAWL_BLOCKS = 30  # one that lies between other words and runs into them may last up to this long
ALONE = 0.75  # the share of all loud blocks that such a sound must hold
BURSTS = 6  # ticks and barks lift the mean power to over this many times the median


class Held(NamedTuple):
    span: slice  # the samples of a held sound
    bounds: slice  # the blocks around it, up to the next pause or other sound


def searches(timeline: Timeline) -> Iterator[list[slice]]:
    """The spans of the held sounds in order of time, and then other lists to try if none of those is a voice."""
    sounds = _held(timeline, BACKGROUND * sustained_level(timeline.power))
    yield [sound.span for sound in sounds]
    yield _lone_spans(timeline)
    if sounds:  # a loud steady noise may have made the voice look like background
        yield [sound.span for sound in _held(timeline, 0)]


def held_blocks(timeline: Timeline) -> np.ndarray:
    """Which blocks belong to a held sound that is louder than a pause, with its onset and release; (blocks,)."""
    flags, audible = np.zeros(len(timeline.power), bool), AUDIBLE * sustained_level(timeline.power)
    for sound in _held(timeline, audible):
        flags[sound.bounds] = True
    # A vowel that is too shaky to have a core still keeps its shape from one pause to the next.
    for run in stretches(np.flatnonzero((timeline.power > audible) & ~flags), PAUSE_BLOCKS):
        if len(run) > SYLLABLE_BLOCKS and timbre.movement(timeline.levels[run]) < SHAKY:
            flags[max(run[0] - 2, 0) : run[-1] + 3] = True
    return flags


def _held(timeline: Timeline, background: float) -> list[Held]:
    """Each held sound with more power than `background`, in order of time."""
    cores = [core for core in _cores(timeline) if timeline.power[core].mean() > background]
    free, limits = np.ones(len(timeline.power), bool), np.full(len(timeline.power), UNLIKE)
    for core in cores:
        limits[core] = OTHER_VOWEL
    sounds = []
    for core in cores:
        middle, half = (core.start + core.stop) // 2, (core.stop - core.start) // 2
        if not free[middle]:
            continue
        before = np.arange(middle, max(core.start - REACH, 0) - 1, -1)
        after = np.arange(middle, min(core.stop + REACH, len(free)))
        back, forth = (_extent(timeline, path[: _first(~free[path])], half, limits) for path in (before, after))
        bounds = slice(middle - back + 1, middle + forth)
        span = timeline.span(bounds)
        blocks = timeline.blocks(span)
        shared = min(blocks.stop, core.stop) - max(blocks.start, core.start)
        if (
            shared >= CORE_BLOCKS // 2
            and not _is_syllable(timeline.power, blocks)
            and not _comes_in_bursts(timeline.power[blocks])
        ):
            free[bounds] = False
            sounds.append(Held(span, bounds))
    return sorted(sounds, key=lambda sound: sound.span.start)


def _lone_spans(timeline: Timeline) -> list[slice]:
    """The timeline's one sound, if it keeps its shape. This saves a voice that is too short or shaky to have a core."""
    span = timeline.span()
    blocks = timeline.blocks(span)
    loud = timeline.power > DEPTH * sustained_level(timeline.power)
    levels = timeline.levels[blocks][loud[blocks]]
    if len(levels) <= ALONE * loud.sum() or _comes_in_bursts(timeline.power[blocks]):
        return []
    return [span] if timbre.movement(levels) < STEADY else []


def _cores(timeline: Timeline) -> list[slice]:
    """The runs of blocks over which the timbre rests, strongest first."""
    spread = timbre.spread(timeline.levels, CORE_BLOCKS)
    cores = [
        slice(start, stop + CORE_BLOCKS - 1)
        for start, stop in runs(spread < STEADY).tolist()
        if spread[start:stop].min() < VERY_STEADY
    ]
    return sorted(cores, key=lambda core: -timeline.power[core].sum())


def _extent(timeline: Timeline, path: np.ndarray, steady: int, limits: np.ndarray) -> int:
    """How many of the blocks `path` (n,) belong to the sound in whose core the first `steady` of them lie.

    `limits` (blocks,) is the distance from which each block of the timeline counts as another sound.
    """
    if len(path) <= steady + 1:  # the core reaches the end, as it does in a trimmed recording
        return len(path)
    quiet = timeline.power[path] < PAUSE_DEPTH * timeline.power[path[:steady]].mean()
    pauses = [start for start, stop in runs(quiet).tolist() if stop - start >= PAUSE_BLOCKS]
    if pauses:
        path = path[: pauses[0] + PAUSE_BLOCKS // 2]
    distance = timbre.distance(timeline.levels[path], timeline.levels[path[:steady][-2 * CORE_BLOCKS :]])
    distance[: max(steady - CORE_BLOCKS, 0)] = 0
    # The edge lies where like blocks have outweighed unlike ones the most.
    edge = int(np.cumsum(np.maximum(ALIKE - distance, -ALIKE)).argmax()) + 1
    unlike = (distance > limits[path]) & ~quiet[: len(path)]
    return edge if np.count_nonzero(unlike[edge:]) >= OTHER_SOUND_BLOCKS else len(path)


def _is_syllable(power: np.ndarray, blocks: slice) -> bool:
    """Whether `blocks` are too few for a held sound, given the `power` (blocks,) of what lies around them."""
    count = blocks.stop - blocks.start
    if not SYLLABLE_BLOCKS < count <= DRAWL_BLOCKS:
        return count <= SYLLABLE_BLOCKS
    loud = power > PAUSE_DEPTH * power[blocks].mean()
    sides = loud[: blocks.start][::-1], loud[blocks.stop :]
    return all(side.sum() >= CORE_BLOCKS for side in sides) and any(side[: 2 * PAUSE_BLOCKS].all() for side in sides)


def _comes_in_bursts(power: np.ndarray) -> bool:
    """Whether blocks with this `power` (n,) hold bursts over a steady background."""
    return bool(power.mean() > BURSTS * np.sort(power)[len(power) // 2])


def _first(flags: np.ndarray) -> int:
    """The index of the first true value of `flags` (n,), or n."""
    return int(np.append(flags, True).argmax())
