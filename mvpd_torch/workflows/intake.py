"""Sorting a corpus against a ledger: what is new, corrected, known, held out or withdrawn."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from mvpd_torch.cohort import Cohort, speaker_groups
from mvpd_torch.config import DataConfig
from mvpd_torch.corpus.recording import Corpus, Exclusion, Recording, speaker_key
from mvpd_torch.corpus.sources import read_corpus
from mvpd_torch.errors import MvpdError
from mvpd_torch.storage.cache import purge
from mvpd_torch.storage.ledger import Ledger, Withdrawals
from mvpd_torch.study import CPU, OUTSIDE_TASK, admit, announce, drop_repeats, examine_recordings


@dataclass(frozen=True)
class Intake:
    ledger: Ledger  # with the new recordings and the corrections
    new: Cohort
    corrections: list[tuple[Recording, str]]  # each as it was, with its new diagnosis
    skipped: dict[str, int]


def take_in(ledger: Ledger, data: DataConfig, dry_run: bool) -> Intake:
    corpus = read_corpus(data)
    incoming, refused, withdrawn = _examine(corpus, ledger, data, dry_run)
    if not incoming and not withdrawn:
        raise MvpdError(f"no recording in {data.root} can be used; {refused[0].path}: {refused[0].reason}")
    known = ledger.train + ledger.test
    # Grouped before repeats are dropped, since a repeat may be what links a new ID to a test speaker.
    groups = speaker_groups(known.recordings + incoming.recordings, known.facts + incoming.facts)
    of_test_speakers = incoming[np.isin(groups[len(known) :], groups[len(ledger.train) : len(known)])]
    never_learned = {facts.digest for facts in of_test_speakers.facts}
    incoming, repeated = drop_repeats(incoming)

    digests = {facts.digest for facts in known.facts}
    is_new, skipped, set_aside = np.zeros(len(incoming), dtype=bool), Counter({"withdrawn": withdrawn}), []
    for index, (recording, facts) in enumerate(zip(incoming.recordings, incoming.facts, strict=True)):
        if facts.digest in digests:
            skipped["already in the run"] += 1
        elif not known.task.covers(recording.diagnosis):
            set_aside.append(Exclusion.of(recording, OUTSIDE_TASK, facts.digest))
        elif facts.digest in never_learned:
            set_aside.append(Exclusion.of(recording, "of a test speaker: never learned", facts.digest))
        else:
            is_new[index] = True
    new, unusable = incoming[is_new], [e for e in corpus.excluded if not e.speaker] + refused + repeated
    announce(new, unusable, unusable)
    skipped.update(exclusion.kind for exclusion in set_aside)

    latest = dict(zip((facts.digest for facts in incoming.facts), incoming.recordings, strict=True))
    train, train_corrections = _corrected(ledger.train, latest)
    test, test_corrections = _corrected(ledger.test, latest)
    corrections = train_corrections + test_corrections
    skipped["already in the run"] -= len(corrections)
    for recording, facts in zip(known.recordings, known.facts, strict=True):
        if not known.task.covers(latest.get(facts.digest, recording).diagnosis):
            set_aside.append(Exclusion.of(latest[facts.digest], OUTSIDE_TASK, facts.digest))
    excluded = {e.file or e.path: e for e in ledger.excluded + refused + repeated + set_aside}
    for recording in new.recordings:
        excluded.pop(recording.file, None)
    synthetic = ledger.synthetic or (corpus.synthetic and bool(new))
    ledger = replace(ledger, train=train + new, test=test, excluded=list(excluded.values()), synthetic=synthetic)
    return Intake(ledger, new, corrections, dict(+skipped))


def readmitted(withdrawals: Withdrawals, speakers: list[str]) -> Withdrawals:
    marks = {withdrawals.mark(speaker_key(speaker)): speaker for speaker in speakers}
    if unknown := [speaker for mark, speaker in marks.items() if mark not in withdrawals.audio_by_speaker]:
        raise MvpdError(f"--readmit {unknown[0]}: nobody of that ID has withdrawn from this run")
    remaining = {mark: audio for mark, audio in withdrawals.audio_by_speaker.items() if mark not in marks}
    return replace(withdrawals, audio_by_speaker=remaining)


def _examine(corpus: Corpus, ledger: Ledger, data: DataConfig, dry_run: bool) -> tuple[Cohort, list[Exclusion], int]:
    """The usable recordings, the refused ones, and how many belong to people who withdrew."""
    mark, gone = ledger.withdrawals.mark, ledger.withdrawals.audio_by_speaker
    recordings = [r for r in corpus.recordings if mark(speaker_key(r.speaker)) not in gone]
    outcomes = examine_recordings(recordings, ledger.config.features, data.channel, CPU, keep=not dry_run)
    # They may return under another ID, which only their audio gives away.
    audio = {item for items in gone.values() for item in items}
    pairs = list(zip(recordings, outcomes, strict=True))
    aliases = {r.speaker for r, item in pairs if item.facts and mark(item.facts.digest) in audio}
    if aliases and not dry_run:
        purge({item.facts.digest for r, item in pairs if item.facts and r.speaker in aliases})
    kept = [(r, item) for r, item in pairs if r.speaker not in aliases]
    incoming, refused = admit(ledger.train.task, [r for r, _ in kept], [i for _, i in kept], ledger.config.features)
    return incoming, refused, len(corpus.recordings) - len(kept)


def _corrected(cohort: Cohort, latest: dict[str, Recording]) -> tuple[Cohort, list[tuple[Recording, str]]]:
    """With the latest diagnoses, and without the recordings that these move outside the task."""
    recordings, corrections = [], []
    for recording, facts in zip(cohort.recordings, cohort.facts, strict=True):
        now = latest.get(facts.digest, recording)
        if now.diagnosis != recording.diagnosis:
            corrections.append((recording, now.diagnosis))
            recording = replace(now, speaker=recording.speaker)
        recordings.append(recording)
    covered = np.array([cohort.task.covers(recording.diagnosis) for recording in recordings], dtype=bool)
    return replace(cohort, recordings=recordings)[covered], corrections
