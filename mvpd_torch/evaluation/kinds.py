"""What each kind of recording gives alone, and what it adds to the others."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mvpd_torch.dataset.examples import Examples
from mvpd_torch.dataset.extractor import Recipe
from mvpd_torch.intervals import Bootstrap, Estimate
from mvpd_torch.nn.model import Model
from mvpd_torch.tasks import Scored
from mvpd_torch.training.fit import score


@dataclass(frozen=True)
class KindFigures:
    speakers: int  # who have this kind
    score_speakers: int  # of those, on whom its score alone rests
    alone: dict[str, Estimate]  # the headline metric and the second, from it alone
    gain: Estimate  # in the headline from adding it, paired, among the visits that have it and something else
    gain_speakers: int

    def to_json(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "alone"} | self.alone


def parts_of(branches: Sequence[Recipe]) -> dict[str, list[str]]:
    """The branches of each kind, and an encoder's by itself too. A model with one branch has no parts to compare."""
    parts = {kind: [r.name for r in branches if r.kind == kind] for kind in dict.fromkeys(r.kind for r in branches)}
    return parts | {r.name: [r.name] for r in branches if r.name != r.kind} if len(branches) > 1 else {}


def using_only(model: Model, test: Examples, branches: Collection[str]) -> Scored:
    """The answers from these branches. A visit that has none of them gets the weight 0."""
    part = replace(test, takes={name: takes for name, takes in test.takes.items() if name in branches})
    return replace(score(model, part), weights=test.weights_among(part.having(*part.takes)))


def kind_figures(
    model: Scored, alone: Scored, without: Scored, persons: np.ndarray, bootstrap: Bootstrap
) -> KindFigures:
    """From the answers of all kinds, of one alone, and of all but that one."""
    present = alone.weights > 0
    both = present & (without.weights > 0)
    estimates = alone[present].estimates(persons[present], bootstrap.draw(lambda w: alone.score(w * present)))
    gain = bootstrap.draw(lambda weights: model.score(weights * both) - without.score(weights * both))
    shown = {name: estimates[name] for name in (model.HEADLINE, model.SECOND)}
    scored, paired = (len(set(persons[rows][model[rows].contributions() > 0])) for rows in (present, both))
    return KindFigures(len(set(persons[present])), scored, shown, Estimate.of_draws(gain), paired)
