"""The latest rows of an `update` and their recordings, which are read without a trace in the cache."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Self

import torch

from mvpd_torch.config import SPEECH, DataConfig
from mvpd_torch.corpus.recording import Corpus
from mvpd_torch.dataset.cache import Cache
from mvpd_torch.dataset.clips import Clip
from mvpd_torch.dataset.entry import Entry, Origin
from mvpd_torch.dataset.extractor import Recipe, model_recipes, with_encoder_recorded
from mvpd_torch.dataset.loading import build, entries_of, kinds_of, read_for_trained_task, requests_for
from mvpd_torch.dataset.reader import Reader
from mvpd_torch.errors import NoEncoderError
from mvpd_torch.reasons import Omission, Reason
from mvpd_torch.runs.ledger import Ledger
from mvpd_torch.tasks import Task

UNHEARD = Reason(Omission.UNUSED_KIND, "the model uses no speech, and there is no encoder here to hear it for later")


@dataclass(frozen=True)
class Intake:
    source: DataConfig
    corpus: Corpus
    clips: list[Clip]
    recipes: list[Recipe]
    encoder_digest: str | None  # known from the first speech on

    @classmethod
    def read(
        cls,
        ledger: Ledger,
        task: Task,
        source: DataConfig,
        encoder: str | None,
        device: torch.device,
        needs_speech: bool,
    ) -> Self:
        config = ledger.config
        corpus = read_for_trained_task(source, task)
        features = config.features.with_encoder_at(encoder)
        try:
            features = with_encoder_recorded(features, kinds_of(corpus.recordings))
        except NoEncoderError:
            if needs_speech:
                raise
            rows = [replace(r, ruled_out=r.ruled_out or UNHEARD) if r.kind == SPEECH else r for r in corpus.recordings]
            corpus = replace(corpus, recordings=rows)
        recipes = model_recipes(features, kinds_of(corpus.recordings), config.augmentation.copies, config.seed)
        reader = Reader(source.channel, Cache(source.channel, writable=False))
        clips = reader.read(requests_for(corpus.recordings), build(recipes, device))
        return cls(source, corpus, clips, recipes, features.encoder_digest)

    @property
    def entries(self) -> list[Entry]:
        entries = entries_of(self.corpus.recordings, (clip.reading for clip in self.clips))
        return [replace(entry, origin=Origin.UPDATE) for entry in entries]

    def keep_in_cache(self, digests: Collection[str]) -> None:
        cache = Cache(self.source.channel)
        for clip in self.clips:
            if clip.cache_key and clip.reading.digest in digests:
                cache.keep_verdict(clip.cache_key, clip.reading)
                for recipe in self.recipes:
                    cache.keep_features(clip.cache_key, clip.reading, recipe)
