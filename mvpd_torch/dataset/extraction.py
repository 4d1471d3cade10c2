"""The second step of reading: from takes to features."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mvpd_torch.audio.gate.voice import resample
from mvpd_torch.dataset.cache import Cache
from mvpd_torch.dataset.clips import Clip
from mvpd_torch.dataset.entry import Reading
from mvpd_torch.dataset.extractor import Extractor, Recipe
from mvpd_torch.reasons import Reason, Refusal

NOT_FINITE = Reason(Refusal.NON_FINITE, "its features are not numbers; record it again")


class Prepared(NamedTuple):
    """A clip, and what its extractors are to be given. It holds no tensor, so any process can make it."""

    clip: Clip
    signals: dict[str, list[list[np.ndarray]]]  # by recipe: the versions of each take, each (time,)

    @property
    def samples(self) -> int:
        return sum(len(signal) for takes in self.signals.values() for versions in takes for signal in versions)


def with_cached_features(clip: Clip, recipes: Sequence[Recipe], cache: Cache | None) -> Clip:
    if not (cache and (key := clip.cache_key)):
        return clip
    for recipe in clip.lacks(recipes):
        clip = _with_features(clip, cache.features(key, recipe))
    return clip


def prepared(clip: Clip, recipes: Sequence[Recipe]) -> Prepared:
    """The clip's takes become the signals of each recipe that it lacks."""
    recipes = clip.lacks(recipes)
    takes = {rate: [resample(take, clip.rate, rate) for take in clip.takes] for rate in {r.rate for r in recipes}}
    signals = {recipe.name: list(map(recipe.signals, takes[recipe.rate], _take_names(clip))) for recipe in recipes}
    return Prepared(replace(clip, takes=()), signals)


def extracted(batch: Sequence[Prepared], extractors: Sequence[Extractor], cache: Cache | None) -> list[Clip]:
    """The clips with their features, from one call of each extractor for all of them."""
    clips = [item.clip for item in batch]
    for extractor in extractors:
        recipe = extractor.recipe
        waiting = [index for index, item in enumerate(batch) if recipe.name in item.signals]
        for index, features in zip(waiting, _features([batch[index] for index in waiting], extractor), strict=True):
            clip = clips[index]
            if not (recipe.test_edits or np.isfinite(features).all()):
                clips[index] = replace(clip, reading=Reading(NOT_FINITE, clip.reading.digest))
            elif not clip.reading.refusal:
                clips[index] = _with_features(clip, recipe.parts(features))
                if cache and clip.cache_key:
                    cache.keep_features(clip.cache_key, clips[index].reading, recipe)
    return clips


def _features(batch: Sequence[Prepared], extractor: Extractor) -> list[np.ndarray]:
    """(takes, versions, in_features) for each clip."""
    if not batch:
        return []
    takes = [versions for item in batch for versions in item.signals[extractor.recipe.name]]
    names = [name for item in batch for name in _take_names(item.clip)]
    signals = [signal for versions in takes for signal in versions]
    rows = extractor(signals, [name for name, versions in zip(names, takes, strict=True) for _ in versions])
    ends = np.cumsum([len(item.signals[extractor.recipe.name]) for item in batch])
    return np.split(rows.reshape(len(takes), -1, rows.shape[2]), ends[:-1])


def _take_names(clip: Clip) -> list[str]:
    """One for each take, from the audio's content. They decide its random edits."""
    return [f"{clip.reading.digest} {take}" for take in range(len(clip.reading.fingerprints))]


def _with_features(clip: Clip, features: dict[str, np.ndarray]) -> Clip:
    return replace(clip, reading=replace(clip.reading, features=clip.reading.features | features))
