"""What is a breath. It has no pitch, but neither has the voice of the sickest patients, so that alone never decides."""

import numpy as np

from mvpd_torch.audio.gate import timbre
from mvpd_torch.audio.gate.held import ALIKE, AUDIBLE, PAUSE_DEPTH
from mvpd_torch.audio.gate.sound import Sound
from mvpd_torch.audio.gate.span import runs, sustained_level
from mvpd_torch.audio.gate.timeline import Timeline
from mvpd_torch.audio.gate.voicing import UNVOICED_SHARE, voiced_share
from mvpd_torch.audio.gate.vowels import formant_lead

# Lengths count blocks of 20 ms.
BREATH_BLOCKS = 13  # a quick breath lasts this long, and a consonant does not
CLICK_BLOCKS = 5  # the lips part with a sound no longer than this
WORDS_BLOCKS = 35  # the shortest sentence
CLEAR_PITCH = 32  # the harmonicity of a breath reaches 29, through the fixed ripple that a room or a phone adds
WHISPERED_A = 2  # dB; the formant lead of an aphonic /a/ is about 15 and rarely below 5, and a breath's below 1
VOICED_SHARE = 0.5  # speech with a pitch has more than this share of periodic blocks
BREATH_PACE = 3.7  # dB; a breath has a pace of about 2, and a whispered or creaky syllable about 5
BODY = 10 ** (-10 / 10)  # a sound is judged where it is within this of its loudest part
DIP = 10 ** (-33 / 10)  # of the speech: the level falls below this between a breath and a word,
ABOVE_ROOM = 4  # or to within this many times the power of the room


def is_breath(timeline: Timeline, sound: Sound) -> bool:
    """Whether a held `sound` has neither a pitch nor the spectrum of a whispered /a/.

    The noise of a whisper arises at the vocal folds and rings in both formants. A breath hisses at the nose and teeth.
    """
    if sound.harmonicity > CLEAR_PITCH or formant_lead(sound) > WHISPERED_A:
        return False
    return voiced_share(timeline, _body(timeline, timeline.blocks(sound.span))) <= UNVOICED_SHARE


def is_breath_beside(sound: Sound, voice: Sound) -> bool:
    """Whether `sound` has no pitch, though the same person's `voice` has a clear one."""
    return voice.harmonicity > CLEAR_PITCH and sound.harmonicity < min(CLEAR_PITCH, voice.harmonicity / 2)


def parted_at_breaths(timeline: Timeline, span: slice) -> list[slice]:
    """The samples `span` of a held sound, less any breath that follows or precedes it too closely to be found apart."""
    blocks = timeline.blocks(span)
    power = timeline.power[blocks]
    parts = _stretches(power > PAUSE_DEPTH * power.mean(), blocks.start, BREATH_BLOCKS)
    if len(parts) < 2:
        return [span]
    sounds = [Sound.of(timeline.samples, timeline.rate, timeline.samples_of(part)) for part in parts]
    voice = max(sounds, key=lambda sound: sound.harmonicity)
    shape = timeline.levels[timeline.blocks(voice.span)]
    kept = np.ones(len(power), bool)
    for part, sound in zip(parts, sounds, strict=True):
        # A voice that loses its pitch after a break keeps its vowel.
        if is_breath_beside(sound, voice) and np.median(timbre.distance(timeline.levels[part], shape)) > ALIKE:
            kept[part.start - blocks.start : part.stop - blocks.start] = False
    return [span] if kept.all() else [timeline.span(part) for part in _stretches(kept, blocks.start, BREATH_BLOCKS)]


def between_breaths(timeline: Timeline, blocks: slice) -> slice:
    """The `blocks` of a stretch of speech, less the breaths that come before its first word or after its last."""
    power = timeline.power[blocks]
    level = sustained_level(power)
    dip = min(max(DIP * level, ABOVE_ROOM * power.min()), AUDIBLE * level)
    sounds = _stretches(power > dip, blocks.start, CLICK_BLOCKS + 1)
    sounds = [sound for sound in sounds if timeline.power[sound].max() > AUDIBLE * level]
    start = blocks.start
    stop = blocks.stop
    while sounds and _is_breathing(timeline, sounds[0]):
        start = sounds.pop(0).stop
    while sounds and _is_breathing(timeline, sounds[-1]):
        stop = sounds.pop().start
    words = slice(start, stop)
    # A slow whisper may keep its shape as well, so only a voice with a pitch tells its words from its breaths.
    is_cut = words != blocks and bool(sounds) and stop - start >= WORDS_BLOCKS
    return words if is_cut and voiced_share(timeline, _body(timeline, words)) > VOICED_SHARE else blocks


def _stretches(flags: np.ndarray, first: int, shortest: int) -> list[slice]:
    """The runs of at least `shortest` true `flags` (n,), as blocks counted from `first`."""
    return [slice(start, stop) for start, stop in (first + runs(flags)).tolist() if stop - start >= shortest]


def _is_breathing(timeline: Timeline, blocks: slice) -> bool:
    """Whether `blocks` hold a sound without a pitch that lasts and keeps its shape, as no part of a word does."""
    if blocks.stop - blocks.start < BREATH_BLOCKS:
        return False
    body = _body(timeline, blocks)
    if len(body) <= CLICK_BLOCKS or timbre.pace(timeline.levels[body]) > BREATH_PACE:
        return False
    return voiced_share(timeline, body) <= UNVOICED_SHARE


def _body(timeline: Timeline, blocks: slice) -> np.ndarray:
    """The indices of the loud ones among `blocks`, (n,)."""
    power = timeline.power[blocks]
    return blocks.start + np.flatnonzero(power > BODY * sustained_level(power))
