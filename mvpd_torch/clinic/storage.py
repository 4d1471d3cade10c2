"""Files that survive a power cut, and values that follow the files they were read from."""

import os
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Generic, TypeVar

from mvpd_torch.files import replacing

Value = TypeVar("Value")
Stamp = tuple[int, int, int] | None


def store(path: Path, content: bytes, check: Callable[[Path], object] = Path.stat) -> None:
    """Replace the file in one step, once its new content is on the disk and has passed `check`."""
    with replacing(path) as temporary:
        with temporary.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        check(temporary)


def stamp(path: Path) -> Stamp:
    """Changes whenever the file does. None if there is no such file."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_mtime_ns, status.st_size


class Current(Generic[Value]):
    """Call it for the result of `read`, which runs again whenever anyone has changed one of the files."""

    def __init__(self, files: Sequence[Path], read: Callable[[], Value]) -> None:
        self._files, self._read, self._lock = files, read, threading.Lock()
        self._known: tuple[list[Stamp], Value] | None = None

    def __call__(self) -> Value:
        with self._lock:
            stamps = list(map(stamp, self._files))
            if self._known is None or self._known[0] != stamps:
                self._known = stamps, self._read()
            return self._known[1]
