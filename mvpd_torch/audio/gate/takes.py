"""Which of a recording's held sounds are takes of what was asked for."""

from itertools import pairwise

from mvpd_torch.audio.gate.advice import FOR_A_WEAK_VOICE, HOLD_IT, LOWER_THE_LEVEL
from mvpd_torch.audio.gate.breaths import is_breath, is_breath_beside
from mvpd_torch.audio.gate.clipping import was_heavily_clipped
from mvpd_torch.audio.gate.sound import Sound
from mvpd_torch.audio.gate.timeline import Timeline
from mvpd_torch.audio.gate.vowels import Vowel, clear_vowel, why_not_a_vowel
from mvpd_torch.errors import RefusedError
from mvpd_torch.reasons import Refusal

MAX_TAKES = 10
FULL_SECONDS = 1
SHORTEST = 0.3  # a take below FULL_SECONDS must last this share of the main one
SOFTEST = 10 ** (-15 / 20)  # of the main take's RMS
FAINT = 10 ** (-15 / 20)  # a sound this far below another one is a breath, however like /a/ it is,
VOICED = 25  # unless it has this harmonicity
TOUCHING_SECONDS = 0.08

_EXAMPLES = {Vowel.A: "father", Vowel.I: "see", Vowel.U: "moon"}


def choose_takes(timeline: Timeline, sounds: list[Sound], vowel: Vowel | None, lenient: bool) -> list[Sound]:
    """The first takes of `vowel`, or of anything if that is None, among `sounds`, which are in order of time."""
    faint = FAINT * main_sound(sounds).rms
    sounds = [sound for sound in sounds if sound.rms > faint or sound.harmonicity > VOICED]
    clean = [sound for sound in sounds if lenient or not was_heavily_clipped(sound)]
    if not clean or not _stands_beside(main_sound(clean), main_sound(sounds)):
        raise overloaded()
    try:
        matches = _of_vowel(timeline, clean, vowel) if vowel else clean
    except RefusedError:
        if len(clean) < len(sounds):  # the right vowel may be among the clipped ones
            raise overloaded() from None
        raise
    matches = _voiced_phonations(timeline, matches)
    main = main_sound(matches)
    takes = _phonations(timeline, [sound for sound in matches if _stands_beside(sound, main)])
    return [_joined(timeline, parts) for parts in takes[:MAX_TAKES]]


def main_sound(sounds: list[Sound]) -> Sound:
    """The one that stands out by its length and level."""
    return max(sounds, key=lambda sound: sound.seconds * sound.rms)


def overloaded() -> RefusedError:
    return RefusedError(
        Refusal.CLIPPED, f"the voice overloaded the recorder and is distorted; {LOWER_THE_LEVEL}, and record again"
    )


def _of_vowel(timeline: Timeline, sounds: list[Sound], wanted: Vowel) -> list[Sound]:
    """The sounds that are clearly the `wanted` vowel or, failing those, the ones that may be."""
    faults = {sound: _fault(timeline, sound, wanted) for sound in sounds}
    vowels = {sound: clear_vowel(sound) for sound in sounds if not faults[sound]}
    if not vowels:
        fault = faults[main_sound(sounds)]
        raise RefusedError(
            Refusal.NO_VOICE, f"it sounds like {fault}; check the file, or {HOLD_IT}. {FOR_A_WEAK_VOICE}"
        )
    for preferred in [wanted, None] if wanted is Vowel.A else [wanted, None, Vowel.I, Vowel.U]:
        if matches := [sound for sound, vowel in vowels.items() if vowel is preferred]:
            return matches
    heard = vowels[main_sound(list(vowels))]
    raise RefusedError(
        Refusal.OTHER_VOWEL, f'the vowel sounds like /{heard}/; record /{wanted}/ as in "{_EXAMPLES[wanted]}"'
    )


def _fault(timeline: Timeline, sound: Sound, wanted: Vowel) -> str | None:
    if wanted is Vowel.A and is_breath(timeline, sound):
        return "a breath or hiss without the resonances of /a/"
    return why_not_a_vowel(sound)


def _stands_beside(sound: Sound, main: Sound) -> bool:
    """Whether `sound` is a take too, and no blip, syllable or breath beside the `main` one."""
    return sound.seconds >= min(SHORTEST * main.seconds, FULL_SECONDS) and sound.rms >= SOFTEST * main.rms


def _voiced_phonations(timeline: Timeline, sounds: list[Sound]) -> list[Sound]:
    """Without the sounds that stand apart and have no pitch, if another has a clear one. Those are breaths."""
    voice = max(sounds, key=lambda sound: sound.harmonicity)
    phonations = _phonations(timeline, sounds)
    return [
        sound for parts in phonations if not all(is_breath_beside(part, voice) for part in parts) for sound in parts
    ]


def _phonations(timeline: Timeline, sounds: list[Sound]) -> list[list[Sound]]:
    """Sounds that touch are parts of one phonation, whose quality changed midway."""
    phonations = [sounds[:1]]
    for earlier, sound in pairwise(sounds):
        if sound.span.start - earlier.span.stop >= TOUCHING_SECONDS * timeline.rate:
            phonations.append([])
        phonations[-1].append(sound)
    return phonations


def _joined(timeline: Timeline, parts: list[Sound]) -> Sound:
    if len(parts) == 1:
        return parts[0]
    return Sound.of(timeline.samples, timeline.rate, slice(parts[0].span.start, parts[-1].span.stop))
