"""What is asked of a file, and what is known of it on the way to its features."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from mvpd_torch.audio import Audio, Source
from mvpd_torch.audio.segment import Segment
from mvpd_torch.corpus.recording import Recording
from mvpd_torch.dataset.cache import CacheKey
from mvpd_torch.dataset.entry import Reading
from mvpd_torch.dataset.extractor import Recipe


class Request(NamedTuple):
    """One kind of sound, to be found in one file or in a segment of it."""

    source: Source | Audio
    kind: str
    segment: Segment | None = None
    sampled: bool = False  # whether it is in the sample that also gets the test edits
    lenient: bool = False  # whether heavy clipping and noise are let through, as in an external test
    private: bool = False  # whether it is read only to tell who is who, so that it gets no features and is not cached

    @classmethod
    def of(cls, recording: Recording) -> "Request":
        return cls(recording.location, recording.kind, recording.segment)


@dataclass(frozen=True, eq=False)
class Clip:
    """A request with its reading so far. Each step of the reader returns new clips."""

    request: Request
    reading: Reading = field(default_factory=Reading)  # blank until the gate has seen it
    cache_key: CacheKey | None = None
    takes: Sequence[np.ndarray] = ()  # each (time,), from the gate until the features are computed
    rate: int = 0  # of `takes`
    audio: Audio | None = None  # all that the gate was given, if the reader is to keep it

    @property
    def is_gated(self) -> bool:
        return bool(self.reading.refusal or self.reading.properties)

    def lacks(self, recipes: Sequence[Recipe]) -> list[Recipe]:
        """Those of the recipes that apply to this clip, and whose features it does not have yet."""
        request, reading = self.request, self.reading
        return [
            recipe
            for recipe in recipes
            if recipe.kind == request.kind and not request.private and not reading.refusal_at(recipe.rate)
            if recipe.name not in reading.features and (request.sampled or not recipe.test_edits)
        ]
