"""The one quality gate: every recording passes it before it is learned or scored."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mvpd_torch.audio.decoding.files import Audio, Source, check_limits, decode
from mvpd_torch.audio.gate import spectrum, timbre
from mvpd_torch.audio.gate.advice import (
    CHANGE_THE_RECORDER,
    CHECK_THE_MICROPHONE,
    FOR_A_WEAK_VOICE,
    HOLD_IT,
    LOWER_THE_LEVEL,
    SAY_IT,
)
from mvpd_torch.audio.gate.breaths import parted_at_breaths
from mvpd_torch.audio.gate.channels import live_channels, same_sound
from mvpd_torch.audio.gate.clipping import was_slightly_clipped, was_wrapped
from mvpd_torch.audio.gate.dropouts import check_speech, clean_takes, dropped_out, has_many_dropouts
from mvpd_torch.audio.gate.held import STEADY, searches
from mvpd_torch.audio.gate.noise import LOWEST_SNR, too_noisy
from mvpd_torch.audio.gate.sound import Sound
from mvpd_torch.audio.gate.speech import FADING_BLOCKS, find_speech, one_take, utterances
from mvpd_torch.audio.gate.takes import choose_takes, main_sound, overloaded
from mvpd_torch.audio.gate.timeline import Timeline
from mvpd_torch.audio.gate.voice import AudioProperties, Voice
from mvpd_torch.audio.gate.vowels import Vowel, vowel_of_kind
from mvpd_torch.config import SPEECH
from mvpd_torch.errors import RefusedError
from mvpd_torch.reasons import Caution, Reason, Refusal

MIN_SECONDS = 0.25
SHORT_SECONDS = 0.5
SILENT = 2e-4  # peak to peak: a few steps of 16-bit audio

Search = Callable[[np.ndarray, int], tuple[Timeline, list[Sound]]]


class _Found(NamedTuple):
    takes: list[Sound]
    spans: list[slice]  # of each take, or of each piece of speech
    had_dropouts: bool
    low_snr: float | None  # in dB, if the room is too loud


def read_voice(source: Source, channel: int | None = None, kind: str = "a") -> Voice:
    """Decode a file and pass it to `find_voice`."""
    return find_voice(decode(source), channel, kind)


def find_voice(audio: Audio, channel: int | None = None, kind: str = "a", lenient: bool = False) -> Voice:
    """The takes of `kind` in `audio`, in order of time, or a RefusedError that gives the cause and the remedy.

    `channel` counts from 1, and mono audio ignores it. A `kind` of "speech" gives one take: the running speech with its
    pauses and without any held vowels. A `kind` of "a", "i" or "u", alone or followed by an underscore and more, asks
    for that vowel. Any other kind accepts any held voice. `lenient` lets heavy clipping, dropouts and noise through.
    """
    count, length = audio.samples.shape
    if not count or not length:
        raise RefusedError(Refusal.EMPTY, "the recording has no samples; record it again")
    check_limits(count, length, audio.rate)
    index, timeline, sounds = _microphone(audio, channel, _spoken_sounds if kind == SPEECH else _held_sounds)
    if kind == SPEECH:
        found = _speech(timeline, sounds, lenient)
    else:
        found = _vowel(timeline, sounds, vowel_of_kind(kind), lenient)
    if found.low_snr is not None and not lenient:
        raise RefusedError(
            Refusal.NOISY,
            f"the voice is only {int(found.low_snr)} dB above the background noise, and it needs {LOWEST_SNR} dB; "
            "record in a quieter room or move the microphone closer to the mouth. A weak or whispered voice needs both",
        )
    return Voice([take.samples for take in found.takes], _describe(audio, index, timeline, found), index + 1)


def _speech(timeline: Timeline, pieces: list[Sound], lenient: bool) -> _Found:
    take = one_take(timeline, pieces, lenient)
    return _Found(
        takes=[take],
        spans=[piece.span for piece in pieces],
        had_dropouts=check_speech(timeline, pieces, lenient),
        low_snr=too_noisy(timeline, utterances(timeline, pieces), FADING_BLOCKS),
    )


def _vowel(timeline: Timeline, sounds: list[Sound], vowel: Vowel | None, lenient: bool) -> _Found:
    whole = choose_takes(timeline, sounds, vowel, lenient)
    takes = clean_takes(timeline, whole, lenient)
    return _Found(
        takes=takes,
        spans=[take.span for take in takes],
        had_dropouts=takes != whole,
        low_snr=too_noisy(timeline, [take.span for take in whole]),
    )


def _microphone(audio: Audio, channel: int | None, search: Search) -> tuple[int, Timeline, list[Sound]]:
    """The index of the channel that holds the voice, that channel, and the sounds that `search` finds in it."""
    count = len(audio.samples)
    if channel is not None and count > 1:
        if not 1 <= channel <= count:
            raise RefusedError(
                Refusal.NO_SUCH_CHANNEL, f"the recording has no channel {channel}; name one from 1 to {count}"
            )
        return channel - 1, *search(audio.samples[channel - 1], audio.rate)
    if count == 1:
        return 0, *search(audio.samples[0], audio.rate)

    _swing(audio.samples)
    found = []
    refusals = []
    for index in live_channels(audio.samples):
        try:
            found.append((index, *search(audio.samples[index], audio.rate)))
        except RefusedError as refusal:
            refusals.append(refusal)
    if not found:
        raise refusals[0]
    _, timeline, sounds = found[0]
    span = timeline.span(timeline.blocks(main_sound(sounds).span))  # in a pause, each channel has only its own hiss
    first, *others = (audio.samples[index, span] for index, *_ in found)
    if not all(same_sound(first, other, audio.rate) for other in others):
        raise RefusedError(
            Refusal.CHANNELS_DIFFER,
            "the channels hold different signals, such as a microphone and an EGG; name the microphone with --channel",
        )
    return found[0]


def _timeline(samples: np.ndarray, rate: int, remedy: str) -> Timeline:
    """The channel `samples` (time,), measured. `remedy` is the advice for one that is too short."""
    swing = _swing(samples)
    if swing < 1e-20:
        raise RefusedError(Refusal.SILENT, f"the signal never changes; {CHECK_THE_MICROPHONE}")
    if len(samples) < MIN_SECONDS * rate:
        raise _too_short(remedy)
    return Timeline.of(samples, rate, swing)


def _spoken_sounds(samples: np.ndarray, rate: int) -> tuple[Timeline, list[Sound]]:
    """The channel `samples` (time,) and the pieces of speech in it."""
    timeline = _timeline(samples, rate, SAY_IT)
    try:
        return timeline, find_speech(timeline)
    except RefusedError:
        _refuse_silence(timeline)
        raise


def _held_sounds(samples: np.ndarray, rate: int) -> tuple[Timeline, list[Sound]]:
    """The channel `samples` (time,) and those of its held sounds that may be a voice."""
    timeline = _timeline(samples, rate, HOLD_IT)
    for spans in searches(timeline):
        parts = [part for span in _lasting(timeline, spans) for part in parted_at_breaths(timeline, span)]
        if voices := [sound for sound in _measure(timeline, parts) if not sound.why_not_a_voice]:
            return timeline, voices

    _refuse_silence(timeline)
    loudest = _measure(timeline, [timeline.span()])
    raise _no_held_sound(timeline, loudest[0]) if loudest else _too_short(HOLD_IT)


def _no_held_sound(timeline: Timeline, loudest: Sound) -> RefusedError:
    """Why the `loudest` sound is no held voice. A faulty recorder makes even a steady voice keep changing."""
    fault = loudest.why_not_a_voice
    if fault and timbre.movement(timeline.levels[timeline.blocks(loudest.span)]) < STEADY:
        return RefusedError(Refusal.NO_VOICE, f"it sounds like {fault}; {CHECK_THE_MICROPHONE}. {FOR_A_WEAK_VOICE}")
    if was_wrapped(loudest):
        return overloaded()
    if has_many_dropouts(timeline, [loudest]):
        return dropped_out()
    return RefusedError(Refusal.NO_HELD_VOWEL, f"the sound keeps changing, as speech or a cough does; {HOLD_IT}")


def _refuse_silence(timeline: Timeline) -> None:
    """Call this when no voice was found, because a clear voice passes at any gain."""
    if timeline.swing < SILENT:
        raise RefusedError(Refusal.SILENT, f"nothing rises above the noise floor; {CHECK_THE_MICROPHONE}") from None


def _too_short(remedy: str) -> RefusedError:
    return RefusedError(Refusal.TOO_SHORT, f"no sound lasts {MIN_SECONDS} s; {remedy}")


def _measure(timeline: Timeline, spans: list[slice]) -> list[Sound]:
    """The sounds in those `spans` that are long enough."""
    return [Sound.of(timeline.samples, timeline.rate, span) for span in _lasting(timeline, spans)]


def _lasting(timeline: Timeline, spans: list[slice]) -> list[slice]:
    return [span for span in spans if span.stop - span.start >= MIN_SECONDS * timeline.rate]


def _describe(audio: Audio, index: int, timeline: Timeline, found: _Found) -> AudioProperties:
    takes = found.takes
    rate = audio.rate
    seconds = sum(take.seconds for take in takes)
    rms = np.sqrt(sum(take.seconds * take.rms**2 for take in takes) / seconds)
    clipped = any(map(was_slightly_clipped, takes))
    short = seconds < SHORT_SECONDS
    cautions = {
        Reason(Caution.CLIPPED, f"the loudest peaks are cut off; next time, {LOWER_THE_LEVEL}"): clipped,
        Reason(Caution.DROPOUTS, f"the recorder left gaps; next time, {CHANGE_THE_RECORDER}"): found.had_dropouts,
        Reason(Caution.SHORT, f"the voice lasts only {seconds:.2f} s; next time, hold it longer if possible"): short,
        Reason(Caution.TRUNCATED, "the file ends before its stated length; copy it again"): audio.truncated,
    }
    return AudioProperties(
        digest=audio.digest(index),
        outline=spectrum.outline(takes[0].samples, takes[0].spectra).astype(float).round(3).tolist(),
        rate=rate,
        source_rate=spectrum.source_rate(main_sound(takes).average, rate),
        seconds=audio.samples.shape[1] / rate,
        spans=[(span.start / rate, span.stop / rate) for span in found.spans],
        level=float(20 * np.log10(rms * timeline.swing)),
        codec=audio.codec,
        lossy=audio.lossy,
        cautions=[caution for caution, applies in cautions.items() if applies],
    )


def _swing(samples: np.ndarray) -> float:
    """Peak to peak, which also shows whether every sample is finite."""
    swing = float(samples.max()) - float(samples.min())
    if not np.isfinite(swing):
        raise RefusedError(Refusal.NON_FINITE, "the samples include NaN or infinity; export the recording again")
    return swing
