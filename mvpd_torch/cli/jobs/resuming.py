"""The command that began a sweep, kept in its folder so that `--resume` can finish it."""

import argparse
import hashlib
import json
from dataclasses import dataclass, replace
from pathlib import Path

from mvpd_torch import __version__
from mvpd_torch.cli.jobs.settings import Flags, flags_of
from mvpd_torch.errors import MvpdError
from mvpd_torch.files import candidate_files, json_text, write_atomically
from mvpd_torch.runs.run_folder import require_no_run

COMMAND = "sweep.json"


@dataclass(frozen=True)
class Command:
    name: str
    overrides: list[str]  # as they were typed
    flags: Flags
    multirun: bool
    directory: str  # where relative paths begin

    def save(self, folder: Path) -> None:
        write_atomically(folder / COMMAND, json_text({"command": self, "inputs": self.inputs(folder)}))

    def inputs(self, folder: Path) -> dict[str, str]:
        """What must stay as it is, if later jobs are to be compared with earlier ones."""
        digests = {str(path): _digest(path, folder) for path in self._paths().values()}
        return {"the version of mvpd": __version__} | digests

    def question(self) -> tuple[set[str], dict[str, str | int | Path]]:
        """The same for commands that differ only in their launcher."""
        return {text for text in self.overrides if not _is_launcher(text)}, {**self.flags, **self._paths()}

    def _paths(self) -> dict[str, Path]:
        texts = {key: value for key, value in self.flags.items() if isinstance(value, str) and value}
        return {key: Path(self.directory, Path(text).expanduser()).resolve() for key, text in texts.items()}


def command_to_run(arguments: argparse.Namespace, out: Path) -> Command:
    """The one that was typed, or with `--resume` the one that began the sweep in `out`."""
    typed = Command(arguments.command, arguments.overrides, flags_of(arguments), arguments.multirun, str(Path.cwd()))
    if arguments.resume and not arguments.out:
        raise MvpdError("--resume needs --out, to name the folder of the sweep")
    if not (out / COMMAND).exists():
        if arguments.resume and not any(typed.question()):
            raise MvpdError(f"--out {out} holds no sweep to resume")
        require_no_run(out)
        return typed
    if not arguments.resume:
        raise MvpdError(f"--out {out} already holds a run (a sweep); name another folder, or add --resume to finish it")
    try:
        saved = json.loads((out / COMMAND).read_bytes())
        begun, inputs = Command(**saved["command"]), dict(saved["inputs"])
    except (ValueError, TypeError, KeyError):
        raise MvpdError(f"{out / COMMAND} is damaged; run the sweep again in another folder") from None
    pairs = zip(typed.question(), begun.question(), strict=True)
    if typed.name != begun.name or any(now and now != then for now, then in pairs):
        raise MvpdError(
            f"the sweep in {out} began with other data or settings ({begun.name} {' '.join(begun.overrides)}); "
            f"finish it with `mvpd {begun.name} --resume --out {out}`, or name another folder"
        )
    if changed := [name for name, now in begun.inputs(out).items() if now != inputs.get(name)]:
        raise MvpdError(
            f"{changed[0]} has changed since the sweep in {out} began, so new jobs could not be compared with the "
            "finished ones; run the sweep again in another folder"
        )
    launcher = list(filter(_is_launcher, typed.overrides))
    overrides = [text for text in begun.overrides if not (launcher and _is_launcher(text))] + launcher
    return replace(begun, overrides=overrides, directory=begun.directory if Path(begun.directory).is_dir() else ".")


def _is_launcher(override: str) -> bool:
    return override.lstrip("+").startswith(("launcher=", "hydra/launcher=", "hydra.launcher."))


def _digest(path: Path, sweep: Path) -> str:
    """Of a file's content, or of the names and sizes of a folder's recordings."""
    if path.is_file():
        return hashlib.sha256(path.read_bytes()).hexdigest()
    own = sweep.resolve()
    files = [file for file in candidate_files(path) if file.is_file() and own not in file.parents]
    return hashlib.sha256(ascii([(file.name, file.stat().st_size) for file in files]).encode()).hexdigest()
