"""The gate's verdicts and the features on disk, by file content. An entry holds no name or path.

Each kind of entry has a folder for its settings and for the code that makes it, so no change can serve a stale one.
"""

import hashlib
import os
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import av
import numpy as np
import soxr
import torch

from mvpd_torch.audio import AudioProperties, file_digest
from mvpd_torch.dataset.entry import Reading
from mvpd_torch.dataset.extractor import Recipe
from mvpd_torch.errors import MvpdError, RefusedError
from mvpd_torch.files import cache_folder
from mvpd_torch.reasons import Reason
from mvpd_torch.tensor_file import Arrays, Contents, read_tensors, tensor_bytes

PACKAGE = Path(__file__).parents[1]
_GATE_CODE = ("config.py", "reasons.py", "audio/**/*.py", "dataset/cache.py", "dataset/clips.py")
_FEATURE_CODE = ("nn/features/*.py", "nn/augmentation.py", "dataset/extractor.py")


class Cache:
    def __init__(self, channel: int | None, writable: bool = True) -> None:
        self._gate_key = _key([channel, av.__version__, np.__version__, soxr.__version__, *_code(_GATE_CODE)])
        self._feature_key = _key([self._gate_key, torch.__version__, *_code(_FEATURE_CODE)])
        self._root, self.writable = cache_folder(), writable
        self._folders: dict[tuple[str, ...], Path] = {}

    def verdict(self, file_digest: str, gate: str) -> Reading | None:
        """A reading without features. None if the entry is absent or damaged."""
        if not (entry := _read(self._verdict_file(file_digest, gate))):
            return None
        arrays, info = entry.arrays, entry.info
        if info["refusal"]:
            return Reading(Reason(**info["refusal"]), info["digest"])
        fingerprints = [arrays[str(take)] for take in range(len(arrays))]
        return Reading(
            None, info["digest"], AudioProperties.from_json(info["properties"]), fingerprints, waived=info["waived"]
        )

    def features(self, file_digest: str, gate: str, recipe: Recipe) -> np.ndarray | None:
        entry = _read(self._features_file(file_digest, gate, recipe))
        return entry.arrays["features"] if entry else None

    def keep_verdict(self, file_digest: str, gate: str, reading: Reading) -> None:
        """A file that could not be decoded leaves nothing."""
        if reading.digest and not (file := self._verdict_file(file_digest, gate)).exists():
            info = {
                "digest": reading.digest,  # by which `purge` finds every entry of a recording
                "waived": reading.waived,
                "refusal": reading.refusal and vars(reading.refusal),
                "properties": reading.properties and reading.properties.to_json(),
            }
            self._write(file, {str(take): part for take, part in enumerate(reading.fingerprints)}, info)

    def keep_features(self, file_digest: str, gate: str, reading: Reading, recipe: Recipe) -> None:
        if recipe.name in reading.features:
            arrays = {"features": reading.features[recipe.name]}
            self._write(self._features_file(file_digest, gate, recipe), arrays, {"digest": reading.digest})

    def _write(self, file: Path, arrays: Arrays, info: dict[str, Any]) -> None:
        """In place, which takes a third of an atomic write's time. The checksum exposes a torn entry."""
        if not self.writable:
            return
        with suppress(OSError):  # a full or read-only cache costs time, nothing else
            if not file.parent.exists():
                for folder in (self._root, file.parent.parent, file.parent):
                    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            file.unlink(missing_ok=True)  # another process may have it mapped, and would crash if it shrank
            with open(file, "xb", opener=partial(os.open, mode=0o600)) as entry:
                entry.write(tensor_bytes("cache", arrays, info))

    def _verdict_file(self, file_digest: str, gate: str) -> Path:
        return self._folder("gate", self._gate_key, gate) / file_digest

    def _features_file(self, file_digest: str, gate: str, recipe: Recipe) -> Path:
        settings = repr([replace(recipe, name=""), recipe.features.band])
        return self._folder("features", self._feature_key, gate, settings) / file_digest

    def _folder(self, *parts: str) -> Path:
        if parts not in self._folders:
            self._folders[parts] = self._root / parts[0] / _key(parts)
        return self._folders[parts]


def purge(audio_digests: Collection[str], files: Iterable[str | Path] = ()) -> int:
    """Delete the entries of these recordings under all settings, and any that cannot be read. Returns how many."""
    entries = [entry for folder in ("gate", "features") for entry in (cache_folder() / folder).glob("*/*")]
    doomed = set()  # names; a file's other channels share its name
    for file in files:
        with suppress(RefusedError):
            doomed.add(file_digest(file))
    for entry in entries:
        content = _read(entry)
        if not content or content.info["digest"] in audio_digests:
            doomed.add(entry.name)
    erased = [entry for entry in entries if entry.name in doomed]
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
