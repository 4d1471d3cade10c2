"""How far another microphone, room or codec moves the model's answers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from mvpd_torch.audio.edits import EDITS, Edit
from mvpd_torch.dataset.examples import Examples
from mvpd_torch.intervals import Estimate, proportion
from mvpd_torch.nn.model import Model
from mvpd_torch.training.fit import score

USUAL_LIMIT, LIMITS = 0.06, {"loud_noise": 0.1}  # the share of labels that an edit may flip


@dataclass(frozen=True)
class Robustness:
    """What one edit does to held-out visits."""

    description: str
    flipped: Estimate  # the share of labels that change, among the visits that are still scored
    sensitivity_change: float
    specificity_change: float
    refused: float  # the share of visits that `predict` would now refuse
    speakers: int


def decisions_under_edits(model: Model, edited: Examples) -> np.ndarray:
    """(visits, 1 + edits): the class chosen without an edit and then under each, and -1 for a refusal."""
    columns = []
    for version in range(1 + len(EDITS)):
        examples = familiar(
            model, replace(edited, takes={name: t.version(version) for name, t in edited.takes.items()})
        )
        columns.append(np.where(examples.having(*examples.takes), score(model, examples).predicted, -1))
    return np.column_stack(columns)


def familiar(model: Model, examples: Examples) -> Examples:
    """Without the takes that `predict` would refuse as unlike anything that the model learned."""
    kept = {
        name: takes[~model.branches[name].familiarity.refuses(takes.originals()[0]).cpu().numpy()]
        if len(takes.owners)
        else takes
        for name, takes in examples.takes.items()
    }
    return replace(examples, takes=kept)


def robustness(
    decisions: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    persons: np.ndarray,
    edits: Mapping[str, Edit] = EDITS,
) -> dict[str, Robustness]:
    """From `decisions_under_edits` and three arrays (visits,). Visits with no answer even unedited play no part."""
    table, tested = {}, decisions[:, 0] >= 0
    for column, (name, edit) in enumerate(edits.items(), start=1) if tested.any() else ():
        both, change = tested & (decisions[:, column] >= 0), decisions[:, column] - decisions[:, 0]
        sick, well = both & (targets == 1), both & (targets == 0)
        table[name] = Robustness(
            edit.description,
            proportion(change[both] != 0, weights[both], persons[both]),
            _mean(change[sick], weights[sick]),
            _mean(-change[well], weights[well]),
            _mean(~both[tested], weights[tested]),
            len(set(persons[tested])),
        )
    return table


def fragile(table: dict[str, Robustness]) -> Sequence[Robustness]:
    """The edits that are shown to flip more labels than they may."""
    return [row for name, row in table.items() if row.flipped.low > LIMITS.get(name, USUAL_LIMIT)]


def _mean(values: np.ndarray, weights: np.ndarray) -> float:
    return float(np.average(values, weights=weights)) if len(values) else np.nan
