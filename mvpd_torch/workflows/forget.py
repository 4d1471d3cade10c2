"""`forget`: make a run what it would be had one person never been in it."""

from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path

from mvpd_torch.config import DataConfig
from mvpd_torch.corpus.opening import read_corpus
from mvpd_torch.corpus.recording import Recording, id_key
from mvpd_torch.dataset.cache import Cache, purge
from mvpd_torch.dataset.entry import Entry, Side
from mvpd_torch.dataset.identity import identify
from mvpd_torch.dataset.loading import read_entries
from mvpd_torch.dataset.matching import with_stored_readings
from mvpd_torch.dataset.reader import Reader
from mvpd_torch.errors import MvpdError
from mvpd_torch.progress import log
from mvpd_torch.runs.ledger import Ledger, read_ledger, require_run, write_ledger
from mvpd_torch.runs.model_file import MODEL, write_model
from mvpd_torch.runs.run_folder import locked, staged
from mvpd_torch.workflows.relearn import FEWEST_TO_STAY, dashboard_logs, finish_run, fresh_fit, require_enough_remain


@dataclass(frozen=True)
class Erasure:
    counts: dict[str, int]  # of what was erased
    audio: list[str]  # their recordings, which are not touched
    linked_speakers: list[str]  # other IDs that may be the same person
    foreign_files: list[Path]  # in the run folder, but not written by mvpd_torch


def forget(run: str | PathLike[str], speaker: str, data: str | PathLike[str] | None = None) -> Erasure:
    """Do what `mvpd forget` does.

    Args:
        run: a run folder of `train`.
        speaker: the ID of the person who withdraws. Case, spacing and leading zeros do not matter.
        data: a manifest or folder that lists them, if it is not one that the run was trained or last updated with.

    Returns:
        What was erased, and what is out of reach.
    """
    folder, key = Path(run).expanduser(), id_key(speaker)
    if not key:
        raise MvpdError("--speaker needs the ID of the person who withdraws")
    require_run(folder)
    with locked(folder):
        ledger, model, card = read_ledger(folder)
        ledger, listed = _their_latest_rows(ledger, key, data)
        everyone = ledger.entries + with_stored_readings(ledger.entries, listed)
        identity = identify(everyone)
        named = [index for index, entry in enumerate(everyone) if entry.recording.speaker_key == key]
        if speaker in ledger.withdrawals and not any(index < len(ledger.entries) for index in named):
            raise MvpdError(f"the speaker {speaker} has already been erased from {folder}; nothing was changed")
        if not named:
            with staged(folder) as staging:
                write_model(staging / MODEL, model, card)
                write_ledger(staging, replace(ledger, withdrawals=ledger.withdrawals.adding(speaker, [])), model)
            raise MvpdError(
                f"the speaker {speaker} is not in {folder} or its manifest, so nothing was erased; check the ID, or "
                "name a manifest that lists it with --data. From now on `update` skips this ID, until --readmit"
            )

        # By content too, so that their audio goes even where it is listed under another ID, cropped or not.
        families, persons = ({column[index] for index in named} for column in (identity.families, identity.persons))
        theirs = [entry for entry, family in zip(everyone, identity.families, strict=True) if family in families]
        digests = {entry.reading.digest for entry in theirs} - {""}
        erased = set(theirs)
        remaining = [entry for entry in ledger.entries if entry not in erased]
        after = replace(ledger, entries=remaining, withdrawals=ledger.withdrawals.adding(speaker, digests), step=0)
        dataset = after.dataset(card.task, None, model.text).with_revised_task(ledger.config, FEWEST_TO_STAY)
        require_enough_remain(dataset, folder)

        # The cache goes first: if this command is cut short, the run still knows whom to erase.
        audio = list(dict.fromkeys(entry.recording.location for entry in theirs if entry.recording.location))
        cached, logs = purge(digests, audio), dashboard_logs(folder)
        present = {path for path in folder.rglob("*") if path.is_file() and path.name != ".lock"}
        with staged(folder, remove=logs) as staging:
            finish_run(staging, after, dataset, fresh_fit(after, dataset))
            written = {folder / path.relative_to(staging) for path in staging.rglob("*")}

    stored = [entry for entry in ledger.entries if entry in erased]
    counts = {
        "training recordings": sum(entry.in_use and entry.side == Side.TRAIN for entry in stored),
        "test recordings": sum(entry.in_use and entry.side == Side.TEST for entry in stored),
        "recordings that were not in use": sum(not entry.in_use for entry in stored),
        "cache entries": cached,
        "TensorBoard logs": len(logs),
    }
    linked = {
        e.recording.speaker for e, p in zip(everyone, identity.persons, strict=True) if p in persons and e not in erased
    }
    return Erasure(counts, audio, sorted(linked), sorted(present - written - set(logs)))


def _their_latest_rows(ledger: Ledger, key: str, data: str | PathLike[str] | None) -> tuple[Ledger, list[Entry]]:
    """They may be listed but not yet learned, or learned under an ID that has since been mended.

    The ledger is returned without its note of the last update's manifest, if that listed nobody else.
    """

    def rows_in(source: DataConfig) -> list[Recording]:
        return read_corpus(source, "ignored").recordings

    found = [(source, rows_in(source)) for source in ([ledger.config.data_elsewhere(data)] if data else [])]
    for source in filter(None, (ledger.config.data, ledger.latest_data)):
        try:
            if source.root and all(source.root != other.root for other, _ in found):
                found.append((source, rows_in(source)))
        except MvpdError:
            log.info("%s can no longer be read, so only the run itself is searched for this person", source.root)
    entries = []
    for source, rows in found:
        own = [row for row in rows if row.speaker_key == key]
        entries += read_entries(own, Reader(source.channel, Cache(source.channel, writable=False)))
    latest = ledger.latest_data
    others = (
        row for source, rows in found if latest and source.root == latest.root for row in rows if row.speaker_key != key
    )
    return (ledger if any(others) else replace(ledger, latest_data=None)), entries
