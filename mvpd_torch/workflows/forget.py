"""`forget`: make a run what it would be had one person never been in it."""

from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from mvpd_torch.audio import file_digest
from mvpd_torch.cohort import Cohort
from mvpd_torch.corpus.recording import speaker_key
from mvpd_torch.errors import MvpdError, RefusedError
from mvpd_torch.report.dashboard import TENSORBOARD
from mvpd_torch.storage.cache import purge
from mvpd_torch.storage.ledger import Ledger, read_ledger, require_run
from mvpd_torch.storage.run_folder import locked, staged
from mvpd_torch.workflows.relearn import refit


@dataclass(frozen=True)
class Erasure:
    counts: dict[str, int]  # of what was erased
    audio: list[str]  # their recordings, which are not touched
    linked_speakers: list[str]  # other IDs that may be the same person
    foreign_files: list[Path]  # in the run folder, but not written by mvpd_torch


def forget(folder: Path, speaker: str) -> Erasure:
    require_run(folder)
    with locked(folder):
        ledger, _ = read_ledger(folder)
        speaker = _identify(ledger, speaker, folder)
        everyone = ledger.train + ledger.test
        is_theirs = np.array([recording.speaker == speaker for recording in everyone.recordings])
        digests = {facts.digest for facts in everyone[is_theirs].facts}
        listed = [exclusion for exclusion in ledger.excluded if exclusion.speaker == speaker]
        digests |= {exclusion.digest for exclusion in listed if exclusion.digest}
        audio = [r.file for r in everyone[is_theirs].recordings] + [e.file for e in listed if e.file]

        def without(cohort: Cohort) -> Cohort:
            """By content, so that their audio goes even where it is listed under another ID."""
            return cohort[np.array([facts.digest not in digests for facts in cohort.facts], dtype=bool)]

        mark = ledger.withdrawals.mark
        gone = ledger.withdrawals.audio_by_speaker | {mark(speaker_key(speaker)): sorted(map(mark, digests))}
        remaining = replace(
            ledger,
            train=without(ledger.train),
            test=without(ledger.test),
            excluded=[exclusion for exclusion in ledger.excluded if exclusion.speaker != speaker],
            withdrawals=replace(ledger.withdrawals, audio_by_speaker=gone),
            step=0,
        )
        if min(remaining.train.speakers().values()) < 2:
            raise MvpdError(f"without {speaker}, too few speakers remain for a model: delete {folder} instead")

        # The cache goes first: if this command is cut short, the run still knows whom to erase.
        cached = purge(digests, _file_digests(audio))
        present = [path for path in folder.rglob("*") if path.is_file() and path.name != ".lock"]
        outdated = [path for path in present if path.is_relative_to(folder / TENSORBOARD) and "tfevents" in path.name]
        with staged(folder, remove=outdated) as staging:
            refit(staging, remaining)
            written = {folder / path.relative_to(staging) for path in staging.rglob("*")}

    counts = {
        "training recordings": len(ledger.train) - len(remaining.train),
        "test recordings": len(ledger.test) - len(remaining.test),
        "entries in the list of exclusions": len(listed),
        "cache entries": cached,
        "TensorBoard logs": len(outdated),
    }
    linked = everyone[np.isin(everyone.rows.groups, everyone.rows.groups[is_theirs])]
    others = sorted({recording.speaker for recording in without(linked).recordings})
    return Erasure(counts, audio, others, sorted(set(present) - written - set(outdated)))


def _identify(ledger: Ledger, given: str, folder: Path) -> str:
    """The ID as the run spells it."""
    speakers = {r.speaker for r in (ledger.train + ledger.test).recordings}
    speakers |= {exclusion.speaker for exclusion in ledger.excluded if exclusion.speaker}
    alike = [given] if given in speakers else sorted(s for s in speakers if speaker_key(s) == speaker_key(given))
    if len(alike) > 1:
        raise MvpdError(f"--speaker {given} could be any of {', '.join(alike)}; give the ID exactly")
    if not alike:
        already = ledger.withdrawals.mark(speaker_key(given)) in ledger.withdrawals.audio_by_speaker
        cause = "has already been erased from" if already else "is not in"
        raise MvpdError(f"the speaker {given} {cause} {folder}; nothing was changed")
    return alike[0]


def _file_digests(files: list[str]) -> set[str]:
    digests = set()
    for file in files:
        with suppress(RefusedError):
            digests.add(file_digest(Path(file)))
    return digests
