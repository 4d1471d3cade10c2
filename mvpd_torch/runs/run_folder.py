"""Changes to a run folder, all or nothing and one command at a time.

New files are written to `.staging`. Renaming that to `.commit` is the moment of change; the files then move
into place. Whoever opens the run next discards a leftover `.staging` and finishes a leftover `.commit`.
A file that another program holds open waits in `.commit` without holding up the others.
"""

import json
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from mvpd_torch.errors import MvpdError

_STAGING, _COMMIT, _LOCK, _REMOVALS = ".staging", ".commit", ".lock", ".removals"
_SIGNS_OF_A_RUN = (
    *("model.safetensors", "state.safetensors", "metrics.json", "predictions.csv", "excluded.csv", "config.yaml"),
    *("report.html", "sweep.csv", "sweep.svg", "multirun.yaml", "tensorboard", "figures", "tables", _COMMIT),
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
        _require_closed(_settle(folder), "an earlier change is not finished")
        yield


@contextmanager
def staged(folder: Path, remove: Sequence[Path] = ()) -> Iterator[Path]:
    """Under `locked`: a folder whose files enter the run, as `remove` leaves it, if the block ends well."""
    staging = folder / _STAGING
    try:
        staging.mkdir(mode=0o700)
        yield staging
        replaced = (folder / path.relative_to(staging) for path in staging.rglob("*") if path.is_file())
        _require_closed([path for path in (*replaced, *remove) if _is_held_open(path)], "nothing was changed")
        (staging / _REMOVALS).write_text(json.dumps([path.relative_to(folder).as_posix() for path in remove]))
        for path in [*staging.rglob("*"), staging]:
            path.chmod(0o700 if path.is_dir() else 0o600)
            _sync(path)
        staging.rename(folder / _COMMIT)
        _sync(folder)
    finally:
        waiting = _settle(folder)
    _require_closed(waiting, "the change is made, but that file still has its old content")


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


def newest(file: Path) -> Path:
    """Where a run's file is now. It serves readers, who need no right to write and wait for no other program."""
    commit = file.parent / _COMMIT
    if commit.exists():
        with suppress(OSError, MvpdError), locked(file.parent, wait=30):
            pass
    return commit / file.name if (commit / file.name).exists() else file


def _settle(folder: Path) -> list[Path]:
    """Returns the files that could not be replaced or removed."""
    shutil.rmtree(folder / _STAGING, ignore_errors=True)
    commit, waiting = folder / _COMMIT, []
    if not commit.exists():
        return []
    if (commit / _REMOVALS).exists():
        for name in json.loads((commit / _REMOVALS).read_text()):
            try:
                (folder / name).unlink(missing_ok=True)
            except OSError:
                waiting.append(folder / name)
        if not waiting:
            (commit / _REMOVALS).unlink()
    waiting += _move_into(commit, folder)
    _sync(folder)
    return waiting


def _move_into(source: Path, target: Path) -> list[Path]:
    waiting = []
    for path in sorted(set(source.iterdir()) - {source / _REMOVALS}):
        if path.is_dir() and (target / path.name).is_dir():
            waiting += _move_into(path, target / path.name)
        else:
            try:
                path.replace(target / path.name)
            except OSError:
                waiting.append(target / path.name)
    if not any(source.iterdir()):
        source.rmdir()
    return waiting


def _is_held_open(file: Path) -> bool:
    """Windows refuses to rename a file that Excel has open, even to its own name."""
    try:
        file.replace(file)
    except OSError as error:
        return not isinstance(error, FileNotFoundError)
    return False


def _require_closed(files: list[Path], outcome: str) -> None:
    if files:
        raise MvpdError(
            f"{files[0]} cannot be replaced, so {outcome}; close the program that has it open, such as Excel, "
            "and run the command again"
        )


def _sync(path: Path) -> None:
    if os.name == "posix":
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
