"""The job that withdraws a person. Their rows go last, so one that was cut short can simply be run again."""

import secrets
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from mvpd_torch.clinic.folder import Folder
from mvpd_torch.clinic.jobs import Say
from mvpd_torch.clinic.storage import store
from mvpd_torch.dataset.cache import purge
from mvpd_torch.errors import TooFewRemainError
from mvpd_torch.files import csv_text
from mvpd_torch.runs.ledger import Ledger, read_ledger
from mvpd_torch.runs.run_folder import locked

RECEIPTS = "withdrawals.csv"


@dataclass(frozen=True)
class Receipt:
    number: str
    time: str
    speaker: str  # on the page alone; the folder's record of it names nobody
    visits: int
    rows: int
    files: int
    refitted: list[Path]  # runs that were fitted anew without them
    deleted: list[Path]  # runs and reports that could not stay without them
    files_left: list[Path]  # theirs, but outside the folder or listed for someone else too
    linked: list[str]  # other IDs that may be the same person


def withdraw(folder: Folder, key: str, runs: Sequence[Path], say: Say) -> Receipt:
    from mvpd_torch.workflows.forget import forget

    person, refitted, deleted, linked = folder.listing().person(key), [], [], set()
    held_by_runs: set[Path] = set()
    for run in runs:
        with locked(run):
            ledger = read_ledger(run)[0]
        readable = person.takes and ledger.config.data.mapping == (folder.mapping and str(folder.mapping))
        named = any(entry.recording.speaker_key == person.latest.speaker_key for entry in ledger.entries)
        # A run that has read this folder may hold their audio under another ID, which only `forget` can tell.
        if not (named or (readable and _has_read(ledger, folder) and person.name not in ledger.withdrawals)):
            continue
        say("Fitting the model anew without them")
        try:
            erasure = forget(run, person.name, folder.manifest if readable else None)
        except TooFewRemainError:
            if run != folder.run:
                raise
            with locked(run):
                shutil.rmtree(run, ignore_errors=True)
            deleted.append(run)
        else:
            refitted.append(run)
            linked |= set(erasure.linked_speakers)
            held_by_runs |= set(map(Path, erasure.audio))

    say("Deleting their recordings and rows")
    if person.takes:
        deleted += filter(Path.exists, [folder.evaluation])  # its tables list everyone
        for evaluation in filter(Path.exists, (folder.evaluation, folder.next_evaluation)):
            shutil.rmtree(evaluation)
    person = (listing := folder.listing()).person(key)
    erased, left = folder.audio_to_erase(listing, key)
    purge((), erased + left)
    folder.erase(key)
    left = sorted(filter(Path.exists, {*left, *held_by_runs}))
    number, time = secrets.token_hex(4).upper(), f"{datetime.now():%Y-%m-%d %H:%M}"
    counts = len(person.visits), len(person.takes), len(erased)
    _note(folder.path / RECEIPTS, [number, time, *counts, len(refitted)])
    return Receipt(number, time, person.name, *counts, refitted, deleted, left, sorted(linked))


def _has_read(ledger: Ledger, folder: Folder) -> bool:
    return any(Path(entry.recording.location).is_relative_to(folder.path) for entry in ledger.entries)


def _note(file: Path, row: Sequence[object]) -> None:
    header, line = csv_text(["receipt", "time", "visits", "rows", "files", "models"], [row]).splitlines(keepends=True)
    store(file, (file.read_bytes() if file.exists() else header.encode()) + line.encode())
