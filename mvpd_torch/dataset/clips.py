"""What a worker does with a batch of files: decode, pass the gate, and compute features, through the cache."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from mvpd_torch.audio import Audio, Source, Voice, decode, file_digest, find_voice
from mvpd_torch.audio.duplicates.fingerprint import fingerprint
from mvpd_torch.audio.gate.voice import resample
from mvpd_torch.config import USUAL_RATE
from mvpd_torch.dataset.cache import Cache
from mvpd_torch.dataset.entry import Reading
from mvpd_torch.dataset.extractor import Extractor, Recipe
from mvpd_torch.errors import RefusedError
from mvpd_torch.reasons import SPOILED, Reason, Refusal
from mvpd_torch.threads import numpy_on_one_thread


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
    signals: dict[str, list[list[np.ndarray]]] = field(default_factory=dict)  # by recipe: those of each take
    audio: Audio | None = None  # the whole file, if the reader is to keep it
    computed: tuple[Recipe, ...] = ()  # the recipes whose features did not come from the cache
    channel: int = 1  # where the voice was found

    @property
    def gate(self) -> str:
        """Names all that decides the gate's verdict besides the file."""
        return f"{self.kind}, lenient" if self.lenient else self.kind

    @property
    def names(self) -> list[str]:
        """One for each take, from the audio's content. They decide its random edits."""
        assert self.reading
        return [f"{self.reading.digest} {take}" for take in range(len(self.reading.fingerprints))]

    def at(self, rate: int) -> list[np.ndarray]:
        return [resample(take, self.rate, rate) for take in self.takes]

    def lacks(self, recipes: Sequence[Recipe]) -> list[Recipe]:
        """Those of the recipes that apply to this clip, and whose features it does not have yet."""
        reading = self.reading
        return [
            recipe
            for recipe in recipes
            if reading and recipe.kind == self.kind and not reading.refusal_at(recipe.rate)
            if recipe.name not in reading.features and (self.sampled or not recipe.test_edits)
        ]

    def add(self, recipe: Recipe, features: np.ndarray) -> None:
        assert self.reading
        self.reading = replace(self.reading, features=self.reading.features | {recipe.name: features})


@dataclass
class Worker:
    """All that comes before the features. It holds no tensor, so any process can be given it."""

    recipes: Sequence[Recipe]
    channel: int | None
    cache: Cache | None
    keep_audio: bool = False

    @numpy_on_one_thread()
    def open(self, clips: Sequence[Clip], verdicts_only: bool) -> None:
        """Give the clips of one file their readings, and takes if they lack features. It decodes once at most."""
        try:
            self._look_up(clips, verdicts_only)
            unfinished = [
                c for c in clips if not c.reading or (not (verdicts_only or c.takes) and c.lacks(self.recipes))
            ]
            if unfinished:
                source = clips[0].source
                audio = source if isinstance(source, Audio) else decode(source)
                for clip in unfinished:
                    self._check(clip, audio)
        except RefusedError as error:
            for clip in clips:
                clip.reading = Reading(error.reason)

    @numpy_on_one_thread()
    def prepare(self, clip: Clip) -> None:
        """Turn the clip's takes into the signals of each recipe that it lacks."""
        recipes = clip.lacks(self.recipes) if clip.takes else []
        takes = {rate: clip.at(rate) for rate in {recipe.rate for recipe in recipes}}
        clip.signals = {r.name: list(map(r.signals, takes[r.rate], clip.names)) for r in recipes}
        clip.takes = []

    def _look_up(self, clips: Sequence[Clip], verdicts_only: bool) -> None:
        source = clips[0].source
        if not self.cache or isinstance(source, Audio):
            return
        digest = clips[0].file_digest or file_digest(source)
        for clip in clips:
            clip.file_digest, clip.reading = digest, clip.reading or self.cache.verdict(digest, clip.gate)
            for recipe in [] if verdicts_only else clip.lacks(self.recipes):
                if (features := self.cache.features(digest, clip.gate, recipe)) is not None:
                    clip.add(recipe, features)

    def _check(self, clip: Clip, audio: Audio) -> None:
        clip.audio = audio if self.keep_audio else None
        try:
            voice, waived = self._find(clip, audio)
        except RefusedError as error:
            reading = Reading(error.reason, audio.digest(min(self.channel or 1, len(audio.samples)) - 1))
        else:
            properties = voice.properties
            # Takes wait at the usual rate, which is smaller than most files', unless a recipe needs more.
            wide = any(recipe.rate > USUAL_RATE for recipe in self.recipes)
            clip.rate = properties.rate if wide else min(properties.rate, USUAL_RATE)
            clip.takes, clip.channel = voice.at(clip.rate), voice.channel
            reading = Reading(
                None, properties.digest, properties, [fingerprint(t, clip.rate) for t in clip.takes], waived=waived
            )
        if clip.reading and clip.reading.digest != reading.digest:
            raise RefusedError(Refusal.UNREADABLE, "the file changed while it was being read; run the command again")
        clip.reading = clip.reading or reading
        if self.cache:
            self.cache.keep_verdict(clip.file_digest, clip.gate, reading)

    def _find(self, clip: Clip, audio: Audio) -> tuple[Voice, bool]:
        """The voice, and whether only leniency let it through."""
        try:
            return find_voice(audio, self.channel, clip.kind), False
        except RefusedError as error:
            if clip.lenient and error.reason.kind in SPOILED:
                return find_voice(audio, self.channel, clip.kind, lenient=True), True
            raise


def extract(clips: Sequence[Clip], extractors: Sequence[Extractor], cache: Cache | None) -> None:
    """Turn the signals of prepared clips into features, with one call of each extractor for all of them."""
    for extractor in extractors:
        recipe = extractor.recipe
        waiting = [clip for clip in clips if recipe.name in clip.signals and clip.lacks([recipe])]
        if not waiting:
            continue
        takes = [take for clip in waiting for take in zip(clip.signals[recipe.name], clip.names, strict=True)]
        rows = extractor([s for signals, _ in takes for s in signals], [n for signals, n in takes for _ in signals])
        rows = rows.reshape(len(takes), -1, rows.shape[2])  # a take's several signals are its versions
        ends = np.cumsum([len(clip.names) for clip in waiting])
        for clip, features in zip(waiting, np.split(rows, ends[:-1]), strict=True):
            clip.add(recipe, features)
            assert clip.reading
            if not (recipe.test_edits or np.isfinite(features).all()):
                refusal = Reason(Refusal.NON_FINITE, "its features are not numbers; record it again")
                clip.reading = Reading(refusal, clip.reading.digest)
                continue
            clip.computed += (recipe,)
            if cache:
                cache.keep_features(clip.file_digest, clip.gate, clip.reading, recipe)
    for clip in clips:
        clip.signals = {}
