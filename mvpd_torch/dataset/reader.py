"""Taking many recordings through the two steps of reading, in parallel, with each file decoded once."""

import math
import multiprocessing
import os
import warnings
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset

from mvpd_torch.audio import Audio, Source
from mvpd_torch.config import USUAL_RATE
from mvpd_torch.dataset.cache import Cache
from mvpd_torch.dataset.clips import Clip, Request
from mvpd_torch.dataset.extraction import Prepared, extracted, prepared, with_cached_features
from mvpd_torch.dataset.extractor import Extractor, Recipe
from mvpd_torch.dataset.gating import Gate
from mvpd_torch.progress import progress_bar
from mvpd_torch.threads import numpy_on_one_thread

FILES_PER_BATCH = 32
HELD_BYTES = 2**28  # of takes that wait in memory between the two steps: 70 minutes of voice
DEVICE_BATCH_SAMPLES = 2**25  # as many are gathered for a GPU, so that its tiles are full and of like lengths


@dataclass(frozen=True)
class Reader:
    """Gives a clip for each request, in order. One bad file never stops the rest.

    Args:
        channel: the microphone's channel, counted from 1. Without it, the gate chooses.
        cache: where verdicts and features are looked up and kept.
        keep_audio: whether a clip that had to be decoded keeps all of its samples.
        quiet: whether to show no progress bar.
    """

    channel: int | None = None
    cache: Cache | None = None
    keep_audio: bool = False
    quiet: bool = False

    def read(self, requests: Sequence[Request], extractors: Sequence[Extractor] = ()) -> list[Clip]:
        """Both steps. Each clip gets the features of every extractor for its kind."""
        return self.extract(list(map(Clip, requests)), extractors)

    def gate(self, requests: Sequence[Request], likely: Sequence[Extractor], hold_all: bool = False) -> list[Clip]:
        """The first step, for a caller who needs the verdicts before it can name the extractors.

        The takes wait in the clips. If they would exceed `HELD_BYTES`, they get the `likely` features at once instead,
        unless the caller wants to `hold_all`.
        """
        return self._run("Checking recordings", list(map(Clip, requests)), likely, math.inf if hold_all else HELD_BYTES)

    def extract(self, clips: Sequence[Clip], extractors: Sequence[Extractor]) -> list[Clip]:
        """The second step."""
        return self._run("Reading recordings", clips, extractors, None)

    def _run(
        self, title: str, clips: Sequence[Clip], extractors: Sequence[Extractor], held: float | None
    ) -> list[Clip]:
        # Freeing one large block makes glibc reuse memory for all smaller ones, instead of paging it in anew.
        np.empty(30_000_000, np.uint8)
        recipes = [extractor.recipe for extractor in extractors]
        files = _unfinished_files(clips, recipes)
        gate = Gate(self.channel, self.cache, self.keep_audio, any(recipe.rate > USUAL_RATE for recipe in recipes))
        # A worker process can use no GPU, so it then only prepares the signals, and this process computes.
        on_cpu = all(extractor.device.type == "cpu" for extractor in extractors)
        by_file = [[clips[index] for index in file] for file in files]
        batches = _Batches(by_file, gate, recipes, extractors if on_cpu else None, held)

        finished: list[Clip] = []
        waiting: list[Prepared] = []
        with progress_bar(title, len(files), hidden=self.quiet) as bar:
            for batch, results in zip(batches.files, batches.load(), strict=True):
                waiting += results
                if on_cpu or batch is batches.files[-1] or sum(w.samples for w in waiting) >= DEVICE_BATCH_SAMPLES:
                    finished += extracted(waiting, extractors, self.cache)
                    waiting = []
                bar.update(len(batch))
        by_place = dict(zip((index for file in files for index in file), finished, strict=True))
        return [by_place.get(index, clip) for index, clip in enumerate(clips)]


def _file_key(source: Source | Audio) -> Hashable:
    """The same for all requests of one file."""
    return id(source) if isinstance(source, Audio | bytes) else os.fspath(source)


def _unfinished_files(clips: Sequence[Clip], recipes: Sequence[Recipe]) -> list[list[int]]:
    """For each file, the indices of its clips that lack a verdict or features."""
    files = defaultdict(list)
    for index, clip in enumerate(clips):
        if not clip.is_gated or clip.lacks(recipes):
            files[_file_key(clip.request.source)].append(index)
    return list(files.values())


class _Batches(Dataset):
    """Work for the worker processes. Without `extractors`, they return signals in place of features.

    With `held`, a batch stops after the gate if its takes fit into its share of that many bytes.
    """

    def __init__(
        self,
        files: list[list[Clip]],
        gate: Gate,
        recipes: Sequence[Recipe],
        extractors: Sequence[Extractor] | None,
        held: float | None,
    ) -> None:
        self.files = [files[start : start + FILES_PER_BATCH] for start in range(0, len(files), FILES_PER_BATCH)]
        self._gate = gate
        self._recipes = recipes
        self._extractors = extractors
        self._held = held

    def __len__(self) -> int:
        return len(self.files)

    def __getitem__(self, index: int) -> list[Prepared]:
        with numpy_on_one_thread():
            files = list(map(self._gate.verdicts, self.files[index]))
            size = sum(take.nbytes for clips in files for clip in clips for take in clip.takes)
            if self._held is not None and size * len(self) <= self._held:
                return [Prepared(clip, {}) for clips in files for clip in clips]
            batch = [item for clips in files for item in self._prepare(clips)]
        if self._extractors is None:
            return batch
        return [Prepared(clip, {}) for clip in extracted(batch, self._extractors, self._gate.cache)]

    def load(self) -> Iterator[list[Prepared]]:
        """Each batch in order, from worker processes if there are enough batches to pay for them."""
        workers = min(torch.get_num_threads(), len(self) // 2)
        if workers < 2:
            return map(self.__getitem__, range(len(self)))
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "This DataLoader will create")
            loader = DataLoader(
                self,
                batch_size=None,
                num_workers=workers,
                collate_fn=_as_is,
                generator=torch.Generator(),  # keeps the loader off the global random state
                prefetch_factor=2 if self._extractors is None else 64,  # signals are large, and features small
                # Under Python 3.14's default on Linux, each worker would import torch and run the user's script again.
                multiprocessing_context="fork" if multiprocessing.get_start_method() == "forkserver" else None,
            )
            return iter(loader)

    def _prepare(self, clips: list[Clip]) -> list[Prepared]:
        clips = [with_cached_features(clip, self._recipes, self._gate.cache) for clip in clips]
        if any(clip.lacks(self._recipes) and not clip.takes for clip in clips):
            clips = self._gate.decoded(clips)
        return [prepared(clip, self._recipes) for clip in clips]


def _as_is(batch: Any) -> Any:
    return batch
