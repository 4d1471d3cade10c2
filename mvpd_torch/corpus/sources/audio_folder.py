"""Finding the file that a manifest's cell names."""

import os
import unicodedata
from collections import defaultdict
from pathlib import Path

from mvpd_torch.errors import MvpdError
from mvpd_torch.files import candidate_files


class Locator:
    """Paths start at the manifest's folder. In an `audio` folder, a bare name is also found at any depth."""

    def __init__(self, folder: Path, audio: Path | None) -> None:
        if audio and not audio.is_dir():
            raise MvpdError(f"--audio {audio}: there is no such folder")
        self._folder, self._audio = folder, audio
        self._by_name: dict[str, list[str]] = defaultdict(list)
        for file in candidate_files(audio.absolute()) if audio else ():
            for name in {_folded(file.name), _folded(file.stem)}:
                self._by_name[name].append(str(file))

    def __call__(self, cell: str) -> str:
        """The absolute path, whether or not the file exists. It raises ValueError if several files fit."""
        beside = _within(self._folder, cell)
        if not self._audio:
            return beside
        inside = _within(self._audio, cell)
        places = filter(os.path.isfile, (beside, inside, *self._by_name.get(_folded(cell), ())))
        first, *others = {os.path.realpath(place): place for place in places}.values() or [inside]
        if others:
            raise ValueError(f"it could be {first} or {others[0]}; write more of its path")
        return first


def _within(folder: Path, given: str) -> str:
    """Windows writes backslashes, and macOS may store accents decomposed."""
    spellings = (given, *(unicodedata.normalize(form, given.replace("\\", "/")) for form in ("NFC", "NFD")))
    files = [str(folder.absolute() / os.path.expanduser(spelling)) for spelling in spellings]  # noqa: PTH111
    return next(filter(os.path.isfile, files), files[1])


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
