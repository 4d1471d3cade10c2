"""The first step of reading: from a file to its takes, or to a refusal."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from mvpd_torch.audio import Audio, Voice, decode, file_digest, find_voice
from mvpd_torch.audio.duplicates.fingerprint import fingerprint
from mvpd_torch.audio.gate.one_voice import voiceprint
from mvpd_torch.audio.segment import cut
from mvpd_torch.config import SPEECH, USUAL_RATE
from mvpd_torch.dataset.cache import Cache, CacheKey
from mvpd_torch.dataset.clips import Clip, Request
from mvpd_torch.dataset.entry import Reading
from mvpd_torch.errors import RefusedError
from mvpd_torch.reasons import SPOILED, Reason, Refusal

CHANGED = Reason(Refusal.UNREADABLE, "the file changed while it was being read; run the command again")


@dataclass(frozen=True)
class Gate:
    """The quality gate behind the cache. Its methods take the clips of one file."""

    channel: int | None
    cache: Cache | None
    keep_audio: bool
    wide: bool  # whether takes keep the file's own rate; otherwise they wait at the usual one, which is smaller

    def verdicts(self, clips: Sequence[Clip]) -> list[Clip]:
        """The clips with the gate's verdict. They have takes only if the file had to be decoded."""
        if all(clip.is_gated for clip in clips):
            return list(clips)
        try:
            recalled = self._recalled(clips)
        except RefusedError as error:
            return [Clip(clip.request, Reading(error.reason)) for clip in clips]
        return recalled if all(clip.is_gated for clip in recalled) else self.decoded(recalled)

    def decoded(self, clips: Sequence[Clip]) -> list[Clip]:
        """The clips with their takes, from one decoding of the file."""
        source = clips[0].request.source
        try:
            audio = source if isinstance(source, Audio) else decode(source)
        except RefusedError as error:
            return [Clip(clip.request, Reading(error.reason)) for clip in clips]
        return [self._kept(clip, self._checked(clip.request, audio)) for clip in clips]

    def _recalled(self, clips: Sequence[Clip]) -> list[Clip]:
        source = clips[0].request.source
        if not self.cache or isinstance(source, Audio):
            return list(clips)
        digest, recalled = file_digest(source), []
        for request in (clip.request for clip in clips):
            key = None if request.private else CacheKey.of(digest, request.kind, request.segment, request.lenient)
            recalled.append(Clip(request, (key and self.cache.verdict(key)) or Reading(), key))
        return recalled

    def _kept(self, earlier: Clip, fresh: Clip) -> Clip:
        if earlier.is_gated and earlier.reading.digest != fresh.reading.digest:
            return Clip(earlier.request, Reading(CHANGED))
        if self.cache and earlier.cache_key:
            self.cache.keep_verdict(earlier.cache_key, fresh.reading)
        return replace(fresh, reading=(earlier if earlier.is_gated else fresh).reading, cache_key=earlier.cache_key)

    def _checked(self, request: Request, whole: Audio) -> Clip:
        try:
            audio = cut(whole, request.segment)
        except RefusedError as error:
            return Clip(request, Reading(error.reason))
        kept = audio if self.keep_audio else None
        try:
            voice, waived = self._find(request, audio)
        except RefusedError as error:
            digest = audio.digest(min(self.channel or 1, len(audio.samples)) - 1)
            return Clip(request, Reading(error.reason, digest), audio=kept)
        properties = voice.properties
        rate = min(properties.rate, USUAL_RATE)
        takes = voice.at(rate)
        fingerprints = [fingerprint(take, rate) for take in takes]
        voiceprints = [voiceprint(take, rate) for take in takes if request.kind != SPEECH]
        reading = Reading(None, properties.digest, properties, fingerprints, voiceprints=voiceprints, waived=waived)
        if self.wide:
            return Clip(request, reading, takes=voice.takes, rate=properties.rate, audio=kept)
        return Clip(request, reading, takes=takes, rate=rate, audio=kept)

    def _find(self, request: Request, audio: Audio) -> tuple[Voice, bool]:
        """The voice, and whether only leniency let it through."""
        try:
            return find_voice(audio, self.channel, request.kind), False
        except RefusedError as error:
            if request.lenient and error.reason.kind in SPOILED:
                return find_voice(audio, self.channel, request.kind, lenient=True), True
            raise
