"""Changes to a run folder, all or nothing and one command at a time.

New files are written to `.staging`. Renaming that to `.commit` is the moment of change; the files then move
into place. Whoever opens the run next discards a leftover `.staging` and finishes a leftover `.commit`.
"""

import json
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from mvpd_torch.errors import MvpdError

_STAGING, _COMMIT, _LOCK, _REMOVALS = ".staging", ".commit", ".lock", ".removals"
_SIGNS_OF_A_RUN = (
    *("model.safetensors", "state.safetensors", "metrics.json", "predictions.csv", "excluded.csv", "config.yaml"),
    *("report.html", "sweep.csv", "sweep.svg", "multirun.yaml", "tensorboard", "figures", _COMMIT),
)


def require_no_run(folder: Path) -> None:
    if folder.exists() and not folder.is_dir():
        raise MvpdError(f"--out {folder} is a file; name a new folder")
    if found := [name for name in _SIGNS_OF_A_RUN if (folder / name).exists()]:
        raise MvpdError(f"--out {folder} already holds a run ({found[0]}); name another folder")


@contextmanager
def locked(folder: Path, wait: float = 0) -> Iterator[None]:
    """Hold the run, whole. The system frees the lock if the process dies."""
    from filelock import FileLock, Timeout

    try:
        held = FileLock(folder / _LOCK, timeout=wait, mode=0o600).acquire()
    except Timeout:
        raise MvpdError(f"another command is working on {folder}; try again when it ends") from None
    with held:
        _settle(folder)
        yield


@contextmanager
def staged(folder: Path, remove: Iterable[Path] = ()) -> Iterator[Path]:
    """Under `locked`: a folder whose files enter the run, as `remove` leaves it, if the block ends well."""
    staging = folder / _STAGING
    try:
        staging.mkdir(mode=0o700)
        yield staging
        (staging / _REMOVALS).write_text(json.dumps([path.relative_to(folder).as_posix() for path in remove]))
        for path in [*staging.rglob("*"), staging]:
            path.chmod(0o700 if path.is_dir() else 0o600)
            _sync(path)
        staging.rename(folder / _COMMIT)
        _sync(folder)
    finally:
        _settle(folder)


@contextmanager
def new_run(folder: Path) -> Iterator[Path]:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with locked(folder):
        require_no_run(folder)
        with staged(folder) as staging:
            yield staging


def discard_if_empty(folder: Path) -> None:
    """Remove what a command that failed has left."""
    with suppress(OSError, MvpdError):
        if {path.name for path in folder.iterdir()} == {_LOCK}:
            with locked(folder):
                (folder / _LOCK).unlink()
        folder.rmdir()


def finish_pending_change(folder: Path) -> None:
    """For readers, who otherwise need no lock and no right to write."""
    if (folder / _COMMIT).exists():
        with locked(folder, wait=30):
            pass


def _settle(folder: Path) -> None:
    shutil.rmtree(folder / _STAGING, ignore_errors=True)
    commit = folder / _COMMIT
    if not commit.exists():
        return
    if (commit / _REMOVALS).exists():
        for name in json.loads((commit / _REMOVALS).read_text()):
            (folder / name).unlink(missing_ok=True)
        (commit / _REMOVALS).unlink()
    _move_into(commit, folder)
    _sync(folder)


def _move_into(source: Path, target: Path) -> None:
    for path in sorted(source.iterdir()):
        if path.is_dir() and (target / path.name).is_dir():
            _move_into(path, target / path.name)
        else:
            path.replace(target / path.name)
    source.rmdir()


def _sync(path: Path) -> None:
    if os.name == "posix":
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
