"""A model that the page scores with, as it is now: a command or a job may change its run at any time."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import torch

from mvpd_torch.clinic.storage import Current
from mvpd_torch.config import Config
from mvpd_torch.corpus.recording import Recording, id_key
from mvpd_torch.dataset.entry import Entry, Reading
from mvpd_torch.dataset.visits import completed
from mvpd_torch.errors import MvpdError
from mvpd_torch.inference.detector import Detector, load
from mvpd_torch.runs.ledger import STATE, read_ledger
from mvpd_torch.runs.model_file import MODEL
from mvpd_torch.runs.run_folder import locked, newest
from mvpd_torch.runs.withdrawals import Withdrawals


@dataclass(frozen=True)
class Memory:
    """What a run's private ledger says about people, without their features."""

    entries: list[Entry]  # each row completed from the others of its visit
    withdrawals: Withdrawals
    config: Config

    @cached_property
    def by_file(self) -> dict[Hashable, Entry]:
        return {(entry.recording.place, entry.recording.kind): entry for entry in self.entries}

    def rows_of(self, speaker: str) -> list[Recording]:
        key = id_key(speaker)
        return [entry.recording for entry in self.entries if entry.recording.speaker_key == key]


class ServedModel:
    """`path` is a run folder or a model file. It need not exist yet."""

    def __init__(self, path: Path, device: torch.device, encoder: str | None = None) -> None:
        path = path.expanduser().absolute()
        self.file = path if path.is_file() else path / MODEL
        files = [self.file, self.file.with_name(STATE)]
        self.detector: Current[Detector] = Current(files, lambda: load(self.file, encoder).to(device))
        self.memory: Current[Memory | None] = Current(files, self._read_memory)

    @property
    def exists(self) -> bool:
        return newest(self.file).exists()

    @property
    def run(self) -> Path | None:
        """Its run folder. A model file that has left its run can score, but can neither learn nor forget."""
        return self.file.parent if self.file.name == MODEL and newest(self.file.with_name(STATE)).exists() else None

    def _read_memory(self) -> Memory | None:
        if not (run := self.run):
            return None
        try:
            ledger = read_ledger(run)[0]
        except MvpdError:  # perhaps its two files were read on either side of a change
            with locked(run, wait=30):
                ledger = read_ledger(run)[0]
        rows = completed([entry.recording for entry in ledger.entries])
        entries = [
            Entry(row, Reading(entry.reading.refusal, entry.reading.digest), entry.side, entry.in_use)
            for row, entry in zip(rows, ledger.entries, strict=True)
        ]
        return Memory(entries, ledger.withdrawals, ledger.config)
