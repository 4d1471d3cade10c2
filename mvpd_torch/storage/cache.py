"""Features on disk, by file content and settings. An entry holds no name or path, and is written atomically."""

import hashlib
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

import numpy as np

from mvpd_torch.audio import AudioProperties
from mvpd_torch.errors import MvpdError
from mvpd_torch.files import cache_folder
from mvpd_torch.storage.tensor_file import read_tensors, write_tensors


class FeatureCache:
    def __init__(self, settings: str, writable: bool = True) -> None:
        # The code that computes an entry is part of its key, so no upgrade can serve stale features.
        package = Path(__file__).parents[1]
        sources = sorted([*package.glob("audio/*.py"), *package.glob("nn/features/*.py")])
        key = hashlib.sha256(b"".join([settings.encode(), *map(Path.read_bytes, sources)])).hexdigest()
        self._folder = _root() / key[:16]
        self._writable = writable

    def get(self, file_digest: str) -> tuple[AudioProperties, np.ndarray | None] | None:
        """None if the entry is absent or damaged."""
        try:
            arrays, facts = read_tensors(self._folder / file_digest, "cache")
        except (MvpdError, OSError):
            return None
        return AudioProperties.from_json(facts), arrays.get("features")

    def put(self, file_digest: str, facts: AudioProperties, features: np.ndarray | None) -> None:
        if self._writable:
            arrays = {} if features is None else {"features": features}
            with suppress(OSError):  # a full or read-only cache costs time, nothing else
                write_tensors(self._folder / file_digest, "cache", arrays, facts.to_json())


def purge(audio_digests: Collection[str], file_digests: Collection[str] = ()) -> int:
    """Delete the entries of these recordings under all settings, and any that cannot be read. Returns how many."""
    erased = 0
    for entry in _root().glob("*/*"):
        try:
            doomed = entry.name in file_digests or read_tensors(entry, "cache")[1]["digest"] in audio_digests
        except (MvpdError, FileNotFoundError):
            doomed = True
        if doomed:
            entry.unlink(missing_ok=True)
            erased += 1
    return erased


def _root() -> Path:
    return cache_folder() / "features"
