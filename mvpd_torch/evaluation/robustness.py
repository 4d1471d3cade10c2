"""How far another microphone, room or codec moves the model's answers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mvpd_torch.audio.edits import EDITS, Edit
from mvpd_torch.dataset.examples import Examples
from mvpd_torch.intervals import Estimate, proportion
from mvpd_torch.nn.model import Model
from mvpd_torch.tasks import Scored
from mvpd_torch.training.fit import score

UNEDITED = "unedited"
USUAL_LIMIT, LIMITS = 0.06, {"loud_noise": 0.1}  # the share of labels that an edit may flip


@dataclass(frozen=True)
class Robustness:
    """What one edit does to held-out visits."""

    description: str
    flipped: Estimate  # the share of answers that change, among the visits that are still scored
    changes: dict[str, float]  # by metric
    refused: float  # the share of visits that `predict` would now refuse
    speakers: int  # whose recordings were edited
    scored_speakers: int  # of those, who still got an answer

    def to_json(self) -> dict[str, Any]:
        plain = {name: value for name, value in vars(self).items() if name != "changes"}
        return plain | {f"{name}_change": change for name, change in self.changes.items()}


def answers_under_edits(model: Model, edited: Examples) -> dict[str, Scored]:
    """Under `UNEDITED` and under each edit. A visit that is refused, or is not in the sample, gets the weight 0."""
    answers = {}
    for version, edit in enumerate([UNEDITED, *EDITS]):
        examples = familiar(
            model, replace(edited, takes={name: t.version(version) for name, t in edited.takes.items()})
        )
        answers[edit] = replace(score(model, examples), weights=examples.weights * examples.having(*examples.takes))
    return answers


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
    answers: Mapping[str, Scored], persons: np.ndarray, edits: Mapping[str, Edit] = EDITS
) -> dict[str, Robustness]:
    """From `answers_under_edits`, with the person of each answer. Visits with no answer even unedited play no part."""
    table, clean = {}, answers[UNEDITED]
    tested = clean.weights > 0
    for name, edit in edits.items() if tested.any() else ():
        both = tested & (answers[name].weights > 0)
        before, after = clean[both].metrics(), answers[name][both].metrics()
        table[name] = Robustness(
            edit.description,
            proportion(clean.differs(answers[name])[both], clean.weights[both], persons[both]),
            {metric: after[metric] - before[metric] for metric in clean.WATCHED},
            float(np.average(~both, weights=clean.weights)),
            len(set(persons[tested])),
            len(set(persons[both])),
        )
    return table


def fragile(table: dict[str, Robustness]) -> Sequence[Robustness]:
    """The edits that are shown to flip more labels than they may."""
    return [row for name, row in table.items() if row.flipped.low > LIMITS.get(name, USUAL_LIMIT)]
