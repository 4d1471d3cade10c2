"""Noticing that what `update` is given comes from another clinic, where the model's figures do not hold."""

from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from mvpd_torch.dataset.dataset import Dataset
from mvpd_torch.dataset.entry import Origin
from mvpd_torch.dataset.visits import Visit
from mvpd_torch.evaluation.shortfall import shortfalls
from mvpd_torch.nn.model import Model
from mvpd_torch.runs.card import ModelCard
from mvpd_torch.tasks import Scored
from mvpd_torch.training.fit import Fit, score

REMEDIES = (
    "Nothing was learned. Check their diagnoses first. If they come from another clinic, microphone or text, use "
    "`mvpd calibrate` to fit the model to them, or `mvpd train` for a model of their own. With --anyway they are "
    "learned, and the model's figures are then measured on them"
)


@dataclass(frozen=True)
class Promise:
    """A model and its figures, as they were before an update. Each check gives a sentence if they are broken."""

    model: Model
    card: ModelCard

    def broken_by_new_visits(self, dataset: Dataset) -> str | None:
        """Call it before the model learns them."""
        if found := self._on_new_visits(dataset):
            return f"the model does clearly worse on the new visits than its own figures say: {found}."
        if not self.model.text or _has_moved(dataset):
            return None
        if found := self._on_new_visits(replace(dataset, rules=replace(dataset.rules, text=None))):
            return f"the new visits have speech of another text, with which the model does clearly worse: {found}."
        return None

    def broken_by_all_updates(self, dataset: Dataset, fit: Fit) -> str | None:
        """Visits that come a few at a time are too few to show anything by themselves."""
        added = np.array([visit.origin == Origin.UPDATE for visit in dataset.train])
        visits = list(compress(dataset.train, added))
        if not _has_moved(dataset) and (found := self._shortfalls(fit.left_out[added], visits, dataset)):
            return f"the model does clearly worse on the visits added since its training than its figures say: {found}."
        return None

    def _on_new_visits(self, dataset: Dataset) -> str:
        visits = [visit for visit in dataset.train if not any(entry.in_use for entry in visit.entries)]
        return self._shortfalls(score(self.model, dataset.examples(visits)), visits, dataset)

    def _shortfalls(self, scored: Scored, visits: list[Visit], dataset: Dataset) -> str:
        if self.card.withheld or not visits:  # a model without verdicts promises nothing
            return ""
        promised = self.card.figures_for([visit.details for visit in visits], self.model.head.follows).overall
        return "; ".join(shortfalls(scored, np.array([visit.person for visit in visits]), promised, dataset.task))


def with_origins(dataset: Dataset, new_is_worse: bool, all_are_worse: bool) -> Dataset:
    """With the visits marked for which the old figures no longer hold. Whatever follows such visits is marked too."""
    moved = new_is_worse or _has_moved(dataset)
    if not (moved or all_are_worse):
        return dataset
    entries = [
        replace(entry, origin=Origin.ELSEWHERE)
        if entry.origin == Origin.UPDATE and (all_are_worse or not entry.in_use)
        else entry
        for entry in dataset.entries
    ]
    return replace(dataset, entries=entries)


def _has_moved(dataset: Dataset) -> bool:
    return any(entry.origin == Origin.ELSEWHERE and entry.in_use for entry in dataset.entries)
