"""`update`: learn new recordings and corrected diagnoses, without the old audio."""

import tempfile
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from torch import Tensor

from mvpd_torch.cohort import Cohort
from mvpd_torch.evaluation.results import Results
from mvpd_torch.metrics import Scored
from mvpd_torch.nn.classifier import Classifier
from mvpd_torch.report.dashboard import open_dashboard
from mvpd_torch.storage.ledger import Ledger, read_ledger, require_run
from mvpd_torch.storage.run_folder import locked, staged
from mvpd_torch.training.fitting import recalibrate, score
from mvpd_torch.workflows import relearn
from mvpd_torch.workflows.intake import Intake, readmitted, take_in
from mvpd_torch.workflows.outputs import write_run


@dataclass(frozen=True)
class Update:
    intake: Intake
    new_scored: Scored  # by the model before it learned them
    before: dict[str, float]  # on the test speakers
    after: Results | None  # None if there was nothing to change


def update(
    folder: Path, data: dict[str, Any], *, refit: bool = False, dry_run: bool = False, readmit: list[str] | None = None
) -> Update:
    """`data` overrides the run's data settings. Without a `root` in it, nothing new is read."""
    require_run(folder)
    with locked(folder):
        old, classifier = read_ledger(folder)
        old = replace(old, withdrawals=readmitted(old.withdrawals, readmit or []))
        if "root" in data:
            intake = take_in(old, replace(old.config.data, source="auto", **data), dry_run)
        else:
            intake = Intake(old, old.train[np.arange(0)], [], {})
        new_scored = score(classifier, intake.new.rows)
        before = score(classifier, intake.ledger.test.rows).figures()
        if not (intake.new or intake.corrections or refit or readmit):
            return Update(intake, new_scored, before, None)
        with tempfile.TemporaryDirectory() if dry_run else staged(folder) as place:
            if refit:
                after = relearn.refit(Path(place), intake.ledger)
            else:
                after = _learn_difference(Path(place), classifier, old.train, intake.ledger)
        return Update(intake, new_scored, before, after)


def _learn_difference(folder: Path, classifier: Classifier, learned: Cohort, ledger: Ledger) -> Results:
    """A row is unlearned and learned again if its label changed, or its weight: a speaker's rows share one."""
    ledger.train.rows.class_weights()  # raises if corrections have emptied a class
    with open_dashboard(folder, ledger.synthetic) as dashboard:
        ledger, seconds = relearn.stream(classifier, _only_in(ledger.train, learned), ledger, dashboard)
        classifier.oselm.remove(*classifier.chunk(*_only_in(learned, ledger.train)))
        fit = recalibrate(classifier, ledger.train.rows, ledger.config.model)
        return write_run(folder, ledger, fit, dashboard, seconds)


def _only_in(cohort: Cohort, other: Cohort) -> tuple[Tensor, Tensor, Tensor]:
    """Features, labels and weights of the rows that `other` lacks, or has with another label or weight."""

    def identities(of: Cohort) -> list[tuple[str, bool, float]]:
        return list(zip((facts.digest for facts in of.facts), of.rows.labels, of.rows.weights, strict=True))

    unmatched, missing = Counter(identities(other)), []
    for identity in identities(cohort):
        unmatched[identity] -= 1
        missing.append(unmatched[identity] < 0)
    features, labels, weights = (column[np.array(missing)] for column in cohort.rows.tensors())
    return features, labels, weights
