"""The gate's verdicts and the features on disk, by file content. An entry holds no name or path.

Each kind of entry has a folder for its settings and for the code that makes it, so no change can serve a stale one.
"""

import hashlib
import os
import threading
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
import soxr
import torch
from cachetools import LRUCache

from mvpd_torch.audio import AudioProperties, file_digest
from mvpd_torch.audio.segment import Segment
from mvpd_torch.dataset.entry import Reading
from mvpd_torch.dataset.extractor import Recipe
from mvpd_torch.errors import MvpdError, RefusedError
from mvpd_torch.files import cache_folder
from mvpd_torch.reasons import Reason
from mvpd_torch.tensor_file import Arrays, Contents, read_tensors, tensor_bytes

PACKAGE = Path(__file__).parents[1]
_GATE_CODE = ("config.py", "reasons.py", "audio/**/*.py", "dataset/cache.py", "dataset/gating.py")
_FEATURE_CODE = ("nn/features/*.py", "nn/augmentation.py", "dataset/extract*.py")
ENTRIES_IN_MEMORY = 10_000  # those of about a thousand visits


class CacheKey(NamedTuple):
    gate: str  # all that decides the gate's verdict besides the audio
    name: str  # the file's digest, and after a space its segment if it has one

    @classmethod
    def of(cls, file_digest: str, kind: str, segment: Segment | None, lenient: bool) -> "CacheKey":
        return cls(
            f"{kind}, lenient" if lenient else kind, f"{file_digest} {_key(segment)}" if segment else file_digest
        )


class Cache:
    def __init__(self, channel: int | None, writable: bool = True) -> None:
        self._gate_key = _key([channel, av.__version__, np.__version__, soxr.__version__, *_code(_GATE_CODE)])
        self._feature_key = _key([self._gate_key, torch.__version__, *_code(_FEATURE_CODE)])
        self._root = cache_folder()
        self._writable = writable
        self._folders: dict[tuple[str, ...], Path] = {}

    def verdict(self, key: CacheKey) -> Reading | None:
        """A reading without features. None if the entry is absent or damaged."""
        if not (entry := self._load(self._verdict_file(key))):
            return None
        arrays, info = entry.arrays, entry.info
        if info["refusal"]:
            return Reading(Reason(**info["refusal"]), info["digest"])
        return Reading(
            digest=info["digest"],
            properties=AudioProperties.from_json(info["properties"]),
            fingerprints=[arrays[str(take)] for take in range(len(arrays) - 1)],
            voiceprints=list(arrays["voiceprints"]),
            waived=info["waived"],
        )

    def features(self, key: CacheKey, recipe: Recipe) -> Arrays:
        """By the names of the recipe's outputs. Empty if the entry is absent or damaged."""
        entry = self._load(self._features_file(key, recipe))
        return {name: entry.arrays[str(place)] for place, name in enumerate(recipe.outputs)} if entry else {}

    def keep_verdict(self, key: CacheKey, reading: Reading) -> None:
        """A file that could not be decoded leaves nothing."""
        if reading.digest:
            info = {
                "digest": reading.digest,  # by which `purge` finds every entry of a recording
                "waived": reading.waived,
                "refusal": reading.refusal and vars(reading.refusal),
                "properties": reading.properties and reading.properties.to_json(),
            }
            arrays = {str(take): part for take, part in enumerate(reading.fingerprints)}
            arrays["voiceprints"] = np.array(reading.voiceprints, np.float32)
            self._store(self._verdict_file(key), Contents(arrays, info))

    def keep_features(self, key: CacheKey, reading: Reading, recipe: Recipe) -> None:
        if recipe.name in reading.features:
            arrays = {str(place): reading.features[name] for place, name in enumerate(recipe.outputs)}
            self._store(self._features_file(key, recipe), Contents(arrays, {"digest": reading.digest}))

    def _load(self, file: Path) -> Contents | None:
        return _read(file)

    def _store(self, file: Path, entry: Contents) -> None:
        """In place, which takes a third of an atomic write's time. The checksum exposes a torn entry."""
        if not self._writable:
            return
        with suppress(OSError):  # the entry is there already, or the cache is full, which costs only time
            if not file.parent.exists():
                for folder in (self._root, file.parent.parent, file.parent):
                    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with open(file, "xb", opener=partial(os.open, mode=0o600)) as opened:
                opened.write(tensor_bytes("cache", entry.arrays, entry.info))

    def _verdict_file(self, key: CacheKey) -> Path:
        return self._folder("gate", self._gate_key, key.gate) / key.name

    def _features_file(self, key: CacheKey, recipe: Recipe) -> Path:
        settings = repr([replace(recipe, name=""), recipe.features.band])
        return self._folder("features", self._feature_key, key.gate, settings) / key.name

    def _folder(self, *parts: str) -> Path:
        if parts not in self._folders:
            self._folders[parts] = self._root / parts[0] / _key(parts)
        return self._folders[parts]


class MemoryCache(Cache):
    """For a server, which leaves nothing on the disk of people whom no model has learned. Threads may share it."""

    def __init__(self, channel: int | None) -> None:
        super().__init__(channel)
        self._entries: LRUCache[Path, Contents] = LRUCache(ENTRIES_IN_MEMORY)
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[type, tuple[None]]:
        """A worker process that is spawned starts with nothing."""
        return MemoryCache, (None,)

    def _load(self, file: Path) -> Contents | None:
        with self._lock:
            return self._entries.get(file)

    def _store(self, file: Path, entry: Contents) -> None:
        with self._lock:
            self._entries[file] = entry


def purge(audio_digests: Collection[str], files: Iterable[str | Path] = ()) -> int:
    """Delete the entries of these recordings under all settings, and any that cannot be read. Returns how many."""
    entries = [entry for folder in ("gate", "features") for entry in (cache_folder() / folder).glob("*/*")]
    doomed = set()  # the digests of files, which their other channels and segments share
    for file in files:
        with suppress(RefusedError):
            doomed.add(file_digest(file))
    for entry in entries:
        content = _read(entry)
        if not content or content.info["digest"] in audio_digests:
            doomed.add(entry.name.partition(" ")[0])
    erased = [entry for entry in entries if entry.name.partition(" ")[0] in doomed]
    for entry in erased:
        entry.unlink(missing_ok=True)
    return len(erased)


def _read(file: Path) -> Contents | None:
    with suppress(OSError):
        try:
            return read_tensors(file, "cache") if file.exists() else None
        except MvpdError:
            file.unlink(missing_ok=True)  # so that a damaged entry is written anew
    return None


def _code(patterns: Iterable[str]) -> list[bytes]:
    return [file.read_bytes() for pattern in patterns for file in sorted(PACKAGE.glob(pattern))]


def _key(parts: Sequence[object]) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]
