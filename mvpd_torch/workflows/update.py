"""`update`: bring a run in line with the latest rows, without the old audio."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path

from mvpd_torch.config import SPEECH
from mvpd_torch.corpus.recording import id_key
from mvpd_torch.dataset.cache import purge
from mvpd_torch.dataset.consent import declines, lacks_consent
from mvpd_torch.dataset.dataset import Dataset
from mvpd_torch.dataset.extractor import pick_device
from mvpd_torch.dataset.revision import Revision, revise
from mvpd_torch.errors import MvpdError, WorseThanPromisedError
from mvpd_torch.evaluation.results import TrainingResults
from mvpd_torch.runs.ledger import Ledger, read_ledger, require_run
from mvpd_torch.runs.run_folder import locked, staged
from mvpd_torch.tasks import Scored, Task
from mvpd_torch.training.fit import Fit, score
from mvpd_torch.workflows.changes import Changes, changes
from mvpd_torch.workflows.elsewhere import REMEDIES, Promise, with_origins
from mvpd_torch.workflows.intake import Intake
from mvpd_torch.workflows.relearn import FEWEST_TO_STAY, dashboard_logs, finish_run, fresh_fit, require_enough_remain

CONSENT_WAITS = ". Whoever has withdrawn consent is still in the model until then; `mvpd forget` removes them at once"


@dataclass(frozen=True)
class Update:
    """What `update` changed, and the figures before and after."""

    dataset: Dataset  # the run's, after the update
    changes: Changes
    new_scored: Scored  # `changes.new`, by the model before it learned them
    earlier_task: Task  # which a refit may give other classes
    before: dict[str, float]  # the metrics on the test speakers
    after: TrainingResults | None  # None if there was nothing to change
    refitted: bool
    shortfall: str | None = None  # how the new visits did clearly worse than the model's figures, if they did


def update(
    run: str | PathLike[str],
    data: str | PathLike[str] | None = None,
    *,
    refit: bool = False,
    anyway: bool = False,
    dry_run: bool = False,
    readmit: Sequence[str] = (),
    mapping: str | PathLike[str] | None = None,
    channel: int | None = None,
    audio: str | PathLike[str] | None = None,
    encoder: str | None = None,
    device: str = "auto",
) -> Update:
    """Do what `mvpd update` does.

    Args:
        run: a run folder of `train`.
        data: a manifest or a folder with new or corrected rows.
        refit: train afresh from the stored features, which also renews the scaler, class weights and ridge.
        anyway: learn visits on which the model does clearly worse than its figures say. Otherwise that is an error.
        dry_run: return the result, and write nothing.
        readmit: the IDs of people who withdrew or declined, and have consented again.
        mapping: a YAML file that translates the manifest's words. By default, the one that the run was trained with.
        channel: the microphone's channel, counted from 1. By default, the run's.
        audio: a folder that holds the manifest's files. By default, the run's.
        encoder: the folder or Hugging Face name of the run's Whisper, if that has moved.
        device: "cpu", "cuda", or "auto" for CUDA if there is one.

    Returns:
        What changed, and the figures before and after.
    """
    if data is None and not refit:
        raise MvpdError("update needs --data PATH, --refit or both")
    folder = Path(run).expanduser()
    require_run(folder)
    with locked(folder):
        old, model, card = read_ledger(folder)
        model.to(pick_device(device, "--device "))
        ledger = _readmitting(old, [readmit] if isinstance(readmit, str) else readmit)
        revision = Revision.unchanged(ledger.entries)
        intake = None
        if data is not None:
            source = old.config.data_elsewhere(data, mapping, channel, audio)
            intake = Intake.read(ledger, card.task, source, encoder, model.device, refit or SPEECH in card.kinds)
            ledger, revision = _take_in(ledger, intake)
        revision, withdrawn = _without_the_withdrawn(revision, ledger)
        ledger = replace(ledger, entries=revision.entries)
        card.task.check([entry.recording for entry in ledger.entries])
        dataset = ledger.dataset(card.task, None if refit else card.kinds, model.text)
        found = changes(revision, dataset, withdrawn)
        dataset.announce({entry.recording.location for entry in revision.listed_entries()})

        new_scored, before = score(model, dataset.examples(found.new)), score(model, dataset.test_examples).metrics()
        # The scaler and the ridge have seen whoever has left the training side, so they are chosen anew.
        erased = bool(revision.erased or found.consent_withdrawn)
        refit = refit or erased or found.moved_to_test
        if not (refit or readmit or found.any):
            return Update(dataset, found, new_scored, card.task, before, None, refit)
        promise = Promise(model, card)
        new_is_worse = promise.broken_by_new_visits(dataset)
        ledger = replace(ledger, step=0) if erased else ledger
        dataset = dataset.with_revised_task(ledger.config, FEWEST_TO_STAY) if refit else dataset
        if erased:
            require_enough_remain(dataset, folder)
        fit = (
            fresh_fit(ledger, dataset, model.device)
            if refit
            else Fit.resume(model, old.signatures, dataset.train_examples, old.config.model)
        )
        all_are_worse = None if new_is_worse or not found.new else promise.broken_by_all_updates(dataset, fit)
        if (shortfall := new_is_worse or all_are_worse) and not (anyway or dry_run):
            raise WorseThanPromisedError(shortfall, REMEDIES + (CONSENT_WAITS if erased else ""))
        dataset = with_origins(dataset, bool(new_is_worse), bool(all_are_worse))
        result = Update(dataset, found, new_scored, card.task, before, None, refit, shortfall)
        if dry_run:
            return replace(result, after=finish_run(None, ledger, dataset, fit))

        # The cache holds only what the ledger knows, so that `forget` can find all of it.
        digests = {entry.reading.digest for entry in dataset.entries}
        if dropped := {entry.reading.digest for entry in old.entries} - digests - {""}:
            purge(dropped)
        with staged(folder, remove=dashboard_logs(folder) if erased else []) as staging:
            after = finish_run(staging, ledger, dataset, fit)
        if intake:
            intake.keep_in_cache(digests)
        return replace(result, after=after)


def _readmitting(ledger: Ledger, speakers: Sequence[str]) -> Ledger:
    """Without the memory that these people withdrew, or that a row of theirs denied consent."""
    declined = {entry.recording.speaker_key for entry in ledger.entries if lacks_consent(entry.recording)}
    withdrawn = [speaker for speaker in speakers if speaker in ledger.withdrawals or id_key(speaker) not in declined]
    returning = declined.intersection(map(id_key, speakers))
    entries = [e for e in ledger.entries if not (lacks_consent(e.recording) and e.recording.speaker_key in returning)]
    return replace(ledger, entries=entries, withdrawals=ledger.withdrawals.readmitting(withdrawn))


def _take_in(ledger: Ledger, intake: Intake) -> tuple[Ledger, Revision]:
    source, corpus = intake.source, intake.corpus
    revision = revise(ledger.entries, intake.entries, corpus.columns)
    listed, rate = revision.listed_entries(), ledger.config.features.sample_rate
    refusals = [entry.recording.ruled_out or entry.reading.refusal_at(rate) for entry in listed]
    removes = any(ledger.withdrawals.cover(listed)) or any(map(declines, corpus.recordings)) or revision.replaces_any()
    if all(refusals) and not removes:
        raise MvpdError(f"no recording in {source.root} can be used; {listed[0].recording.path}: {refusals[0]}")
    known = {entry.reading.digest for entry in ledger.entries}
    synthetic = corpus.synthetic and any(entry.reading.digest not in known for entry in listed)
    features = replace(ledger.config.features, encoder_digest=intake.encoder_digest)
    config = replace(ledger.config, features=features)
    return replace(ledger, config=config, latest_data=source, synthetic=ledger.synthetic or synthetic), revision


def _without_the_withdrawn(revision: Revision, ledger: Ledger) -> tuple[Revision, int]:
    """And how many of the latest rows are theirs. They may return under another ID, which their audio gives away."""
    theirs = ledger.withdrawals.cover(revision.entries)
    aliases = {entry.recording.speaker_key for entry, gone in zip(revision.entries, theirs, strict=True) if gone}
    rows = zip(revision.entries, revision.earlier, theirs, strict=True)
    dropped = [gone or (not earlier and entry.recording.speaker_key in aliases) for entry, earlier, gone in rows]
    return revision.without(dropped), sum(dropped)
