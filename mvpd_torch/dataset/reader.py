"""Reading many recordings in parallel, and each of them once."""

import multiprocessing
import os
import warnings
from collections.abc import Collection, Hashable, Iterator, Sequence
from copy import copy
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset, get_worker_info

from mvpd_torch.audio import Audio, Source
from mvpd_torch.dataset.cache import Cache
from mvpd_torch.dataset.clips import Clip, Worker, extract
from mvpd_torch.dataset.entry import Reading
from mvpd_torch.dataset.extractor import Extractor
from mvpd_torch.progress import progress_bar

FILES_PER_BATCH = 32
HELD_BYTES = 2**27  # of takes that wait in memory for the band to be settled: 35 minutes of voice
DEVICE_BATCH_SAMPLES = 2**25  # as many are gathered for a GPU, so that its tiles are full and of like lengths


class Request(NamedTuple):
    source: Source | Audio
    kind: str
    sampled: bool = False  # see `Clip` for these two
    lenient: bool = False


class Reader:
    """Remembers what it has read, so that one command decodes no file twice. One bad file never stops the rest.

    Args:
        channel: the microphone's channel, counted from 1. Without it, the gate chooses.
        cache: where verdicts and features are looked up, and kept if it is writable.
        keep_audio: whether each clip keeps its whole file's samples.
        quiet: whether to show no progress bar.
    """

    def __init__(
        self, channel: int | None = None, cache: Cache | None = None, keep_audio: bool = False, quiet: bool = False
    ) -> None:
        self._channel, self._cache, self._keep_audio, self._quiet = channel, cache, keep_audio, quiet
        self._files: dict[Hashable, dict[str, Clip]] = {}

    def survey(self, requests: Sequence[Request], likely: Sequence[Extractor]) -> list[Reading]:
        """The gate's verdicts, for a caller who needs them to settle the sample rate before `read`.

        The takes wait in memory. Beyond `HELD_BYTES` they get the `likely` features at once instead.
        """
        return self._run("Checking recordings", requests, likely, verdicts_only=True)

    def read(self, requests: Sequence[Request], extractors: Sequence[Extractor] = ()) -> list[Reading]:
        """A reading for each request, with the features of every extractor for its kind."""
        return self._run("Reading recordings", requests, extractors, verdicts_only=False)

    def clip(self, request: Request) -> Clip:
        source = request.source
        key = id(source) if isinstance(source, Audio | bytes) else os.fspath(source)
        clip = self._files.setdefault(key, {}).setdefault(
            request.kind, Clip(source, request.kind, lenient=request.lenient)
        )
        clip.sampled |= request.sampled
        return clip

    def with_takes(self, requests: Sequence[Request]) -> Clip:
        """The first of these whose takes are still in memory, or else the first, decoded."""
        clips = [self.clip(request) for request in requests]
        if not any(clip.takes for clip in clips):
            fresh = Clip(clips[0].source, clips[0].kind)
            Worker([], self._channel, None).open([fresh], verdicts_only=True)
            clips[0].takes, clips[0].rate = fresh.takes, fresh.rate
        return max(clips, key=lambda clip: bool(clip.takes))

    def drop_features(self) -> None:
        """For when the likely sample rate turned out wrong."""
        for clip in self._clips():
            clip.reading = clip.reading and replace(clip.reading, features={})

    def keep_in_cache(self, digests: Collection[str]) -> None:
        """Write what a read-only cache had to be spared, for the recordings with these digests."""
        cache = Cache(self._channel)
        for clip in self._clips():
            if clip.reading and clip.reading.digest in digests:
                cache.keep_verdict(clip.file_digest, clip.gate, clip.reading)
                for recipe in clip.computed:
                    cache.keep_features(clip.file_digest, clip.gate, clip.reading, recipe)

    def _clips(self) -> list[Clip]:
        return [clip for clips in self._files.values() for clip in clips.values()]

    def _run(
        self, title: str, requests: Sequence[Request], extractors: Sequence[Extractor], verdicts_only: bool
    ) -> list[Reading]:
        # Freeing one large block makes glibc reuse memory for all smaller ones, instead of paging it in anew.
        np.empty(30_000_000, np.uint8)
        asked = [self.clip(request) for request in requests]
        files = [list(clips.values()) for clips in self._files.values()]
        recipes = [extractor.recipe for extractor in extractors]
        files = [clips for clips in files if any(not clip.reading or clip.lacks(recipes) for clip in clips)]
        # A worker process can use no GPU, so it then only prepares the signals, and this process computes.
        in_workers = all(extractor.device.type == "cpu" for extractor in extractors)
        worker = Worker(recipes, self._channel, self._cache, self._keep_audio)
        batches = _Batches(files, worker, extractors if in_workers else None, verdicts_only)
        with progress_bar(title, len(files), hidden=self._quiet) as bar:
            waiting, samples = [], 0
            for index, results in enumerate(batches.load()):
                for clip, result in zip(batches.clips(index), results, strict=True):
                    vars(clip).update(vars(result) | {"source": clip.source, "takes": clip.takes or result.takes})
                    waiting.append(clip)
                    samples += sum(len(s) for takes in clip.signals.values() for signals in takes for s in signals)
                if samples >= DEVICE_BATCH_SAMPLES or index == len(batches) - 1:
                    extract(waiting, extractors, self._cache)
                    waiting, samples = [], 0
                bar.update(len(batches.files[index]))
        return [clip.reading or Reading() for clip in asked]


class _Batches(Dataset):
    """Work for the worker processes. Without `extractors`, they return signals in place of features."""

    def __init__(
        self, files: list[list[Clip]], worker: Worker, extractors: Sequence[Extractor] | None, verdicts_only: bool
    ) -> None:
        self.files = [files[start : start + FILES_PER_BATCH] for start in range(0, len(files), FILES_PER_BATCH)]
        self._worker, self._extractors, self._verdicts_only = worker, extractors, verdicts_only
        self._held = 0  # bytes, in this process

    def __len__(self) -> int:
        return len(self.files)

    def clips(self, index: int) -> list[Clip]:
        return [clip for clips in self.files[index] for clip in clips]

    def load(self) -> Iterator[list[Clip]]:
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

    def __getitem__(self, index: int) -> list[Clip]:
        """Copies of the batch's clips, taken as far as this process can."""
        results = []
        for clips in self.files[index]:
            copies = list(map(copy, clips))
            self._worker.open(copies, self._verdicts_only)
            results += copies
        self._held += sum(take.nbytes for clip in results for take in clip.takes)
        processes = info.num_workers if (info := get_worker_info()) else 1
        if self._verdicts_only and self._held * processes <= HELD_BYTES:
            return results
        for clip in results:
            self._worker.prepare(clip)
        if self._extractors is not None:
            extract(results, self._extractors, self._worker.cache)
        return results


def _as_is(batch: Any) -> Any:
    return batch
