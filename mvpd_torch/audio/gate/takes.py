"""Which of a recording's held sounds are takes of what was asked for."""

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

HOLD_IT = "record the vowel again, held steadily for about three seconds"
LOWER_THE_LEVEL = "lower the input level or move the microphone further from the mouth"
_EXAMPLES = {Vowel.A: "father", Vowel.I: "see", Vowel.U: "moon"}


def choose_takes(timeline: Timeline, sounds: list[Sound], vowel: Vowel | None, lenient: bool) -> list[Sound]:
    """The first takes of `vowel`, or of anything if that is None, among `sounds`, which are in order of time."""
    faint = FAINT * main_sound(sounds).rms
    sounds = [sound for sound in sounds if sound.rms > faint or sound.harmonicity > VOICED]
    clean = [sound for sound in sounds if lenient or not was_heavily_clipped(sound)]
    if not clean or not _stands_beside(main_sound(clean), main_sound(sounds)):
        raise overloaded()
    try:
        matches = _of_vowel(clean, vowel) if vowel else clean
    except RefusedError:
        if len(clean) < len(sounds):  # the right vowel may be among the clipped ones
            raise overloaded() from None
        raise
    main = main_sound(matches)
    return _joined(timeline, [sound for sound in matches if _stands_beside(sound, main)])[:MAX_TAKES]


def main_sound(sounds: list[Sound]) -> Sound:
    """The one that stands out by its length and level."""
    return max(sounds, key=lambda sound: sound.seconds * sound.rms)


def overloaded() -> RefusedError:
    return RefusedError(
        Refusal.CLIPPED, f"the voice overloaded the recorder and is distorted; {LOWER_THE_LEVEL}, and record again"
    )


def _of_vowel(sounds: list[Sound], wanted: Vowel) -> list[Sound]:
    """The sounds that are clearly the `wanted` vowel or, failing those, the ones that may be."""
    faults = {sound: why_not_a_vowel(sound) for sound in sounds}
    vowels = {sound: clear_vowel(sound) for sound in sounds if not faults[sound]}
    if not vowels:
        fault = faults[main_sound(sounds)]
        raise RefusedError(Refusal.NO_VOICE, f"the recording holds {fault}; check the file, or {HOLD_IT}")
    for preferred in [wanted, None] if wanted is Vowel.A else [wanted, None, Vowel.I, Vowel.U]:
        if matches := [sound for sound, vowel in vowels.items() if vowel is preferred]:
            return matches
    heard = vowels[main_sound(list(vowels))]
    raise RefusedError(
        Refusal.OTHER_VOWEL, f'the vowel sounds like /{heard}/; record /{wanted}/ as in "{_EXAMPLES[wanted]}"'
    )


def _stands_beside(sound: Sound, main: Sound) -> bool:
    """Whether `sound` is a take too, and no blip, syllable or breath beside the `main` one."""
    return sound.seconds >= min(SHORTEST * main.seconds, FULL_SECONDS) and sound.rms >= SOFTEST * main.rms


def _joined(timeline: Timeline, sounds: list[Sound]) -> list[Sound]:
    """Sounds that touch are one phonation whose quality changed midway."""
    takes = sounds[:1]
    for sound in sounds[1:]:
        if sound.span.start - takes[-1].span.stop < TOUCHING_SECONDS * timeline.rate:
            takes[-1] = Sound.of(timeline.samples, timeline.rate, slice(takes[-1].span.start, sound.span.stop))
        else:
            takes.append(sound)
    return takes
