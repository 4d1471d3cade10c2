"""What a worker does with a batch of files: decode, pass the gate, and compute features, through the cache."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from mvpd_torch.audio import Audio, Source, Voice, decode, file_digest, find_voice
from mvpd_torch.audio.fingerprint import fingerprint
from mvpd_torch.audio.voice import resample
from mvpd_torch.config import USUAL_RATE
from mvpd_torch.dataset.cache import Cache
from mvpd_torch.dataset.entry import Reading
from mvpd_torch.dataset.extractor import Extractor, Recipe
from mvpd_torch.errors import RefusedError
from mvpd_torch.reasons import SPOILED, Reason, Refusal


@dataclass
class Clip:
    """One kind of sound in one file, on its way to a finished reading."""

    source: Source | Audio
    kind: str
    sampled: bool = False  # whether it is in the sample that also gets the test edits
    lenient: bool = False  # whether heavy clipping and noise are let through, as in an external test
    reading: Reading | None = None
    file_digest: str = ""
    takes: list[np.ndarray] = field(default_factory=list)  # each (time,), held until the features are computed
    rate: int = 0  # of `takes`
    audio: Audio | None = None  # the whole file, if the reader is to keep it
    computed: tuple[Recipe, ...] = ()  # the recipes whose features did not come from the cache
    channel: int = 1  # where the voice was found

    @property
    def gate(self) -> str:
        """Names all that decides the gate's verdict besides the file."""
        return f"{self.kind}, lenient" if self.lenient else self.kind

    def at(self, rate: int) -> list[np.ndarray]:
        return [resample(take, self.rate, rate) for take in self.takes]

    def lacks(self, extractors: Sequence[Extractor]) -> list[Extractor]:
        """Those of the extractors that apply to this clip, and whose features it does not have yet."""
        reading = self.reading
        return [
            extractor
            for extractor in extractors
            if reading and extractor.recipe.kind == self.kind and not reading.refusal_at(extractor.rate)
            if extractor.recipe.name not in reading.features and (self.sampled or not extractor.recipe.test_edits)
        ]

    def add(self, extractor: Extractor, features: np.ndarray) -> None:
        assert self.reading
        self.reading = replace(self.reading, features=self.reading.features | {extractor.recipe.name: features})


@dataclass
class Worker:
    extractors: Sequence[Extractor]
    channel: int | None
    cache: Cache | None
    keep_audio: bool = False

    def open(self, clips: Sequence[Clip], verdicts_only: bool) -> None:
        """Give the clips of one file their readings, and takes if they lack features. It decodes once at most."""
        try:
            self._look_up(clips, verdicts_only)
            unfinished = [
                c for c in clips if not c.reading or (not (verdicts_only or c.takes) and c.lacks(self.extractors))
            ]
            if unfinished:
                source = clips[0].source
                audio = source if isinstance(source, Audio) else decode(source)
                for clip in unfinished:
                    self._check(clip, audio)
        except RefusedError as error:
            for clip in clips:
                clip.reading = Reading(error.reason)

    def extract(self, clips: Sequence[Clip]) -> None:
        """Compute the features that the clips lack, and let go of their takes."""
        for extractor in self.extractors:
            waiting = [clip for clip in clips if clip.takes and clip.lacks([extractor])]
            if not waiting:
                continue
            takes = [take for clip in waiting for take in clip.at(extractor.rate)]
            names = [f"{c.reading.digest} {take}" for c in waiting if c.reading for take in range(len(c.takes))]
            ends = np.cumsum([len(clip.takes) for clip in waiting])
            for clip, features in zip(waiting, np.split(extractor(takes, names), ends[:-1]), strict=True):
                clip.add(extractor, features)
                assert clip.reading
                if not (extractor.recipe.test_edits or np.isfinite(features).all()):
                    refusal = Reason(Refusal.NON_FINITE, "its features are not numbers; record it again")
                    clip.reading = Reading(refusal, clip.reading.digest)
                    continue
                clip.computed += (extractor.recipe,)
                if self.cache:
                    self.cache.keep(clip.file_digest, clip.gate, clip.reading, [extractor.recipe])
        for clip in clips:
            clip.takes = []

    def _look_up(self, clips: Sequence[Clip], verdicts_only: bool) -> None:
        source = clips[0].source
        if not self.cache or isinstance(source, Audio):
            return
        digest = clips[0].file_digest or file_digest(source)
        for clip in clips:
            clip.file_digest, clip.reading = digest, clip.reading or self.cache.verdict(digest, clip.gate)
            for extractor in [] if verdicts_only else clip.lacks(self.extractors):
                if (features := self.cache.features(digest, clip.gate, extractor.recipe)) is not None:
                    clip.add(extractor, features)

    def _check(self, clip: Clip, audio: Audio) -> None:
        clip.audio = audio if self.keep_audio else None
        try:
            voice, waived = self._find(clip, audio)
        except RefusedError as error:
            reading = Reading(error.reason, audio.digest(min(self.channel or 1, len(audio.samples)) - 1))
        else:
            properties = voice.properties
            # Takes wait at the usual rate, which is smaller than most files', unless a recipe needs more.
            wide = any(extractor.rate > USUAL_RATE for extractor in self.extractors)
            clip.rate = properties.rate if wide else min(properties.rate, USUAL_RATE)
            clip.takes, clip.channel = voice.at(clip.rate), voice.channel
            reading = Reading(
                None, properties.digest, properties, [fingerprint(t, clip.rate) for t in clip.takes], waived=waived
            )
        if clip.reading and clip.reading.digest != reading.digest:
            raise RefusedError(Refusal.UNREADABLE, "the file changed while it was being read; run the command again")
        clip.reading = clip.reading or reading
        if self.cache:
            self.cache.keep(clip.file_digest, clip.gate, reading)

    def _find(self, clip: Clip, audio: Audio) -> tuple[Voice, bool]:
        """The voice, and whether only leniency let it through."""
        try:
            return find_voice(audio, self.channel, clip.kind), False
        except RefusedError as error:
            if clip.lenient and error.reason.kind in SPOILED:
                return find_voice(audio, self.channel, clip.kind, lenient=True), True
            raise
