"""What each kind of recording gives alone, and what it adds to the others."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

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
    auc: Estimate  # from it alone
    balanced_accuracy: Estimate
    gain: Estimate  # in AUC from adding it, paired, among the visits that have it and something else


def parts_of(branches: Sequence[Recipe]) -> dict[str, list[str]]:
    """The branches of each kind, and an encoder's by itself too. A model with one branch has no parts to compare."""
    parts = {kind: [r.name for r in branches if r.kind == kind] for kind in dict.fromkeys(r.kind for r in branches)}
    return parts | {r.name: [r.name] for r in branches if r.name != r.kind} if len(branches) > 1 else {}


def alone_and_without(model: Model, test: Examples, branches: list[str]) -> tuple[Scored, Scored]:
    """The answers from these branches, and from the others. A visit that has none of them gets the weight 0."""

    def using(inside: bool) -> Scored:
        part = replace(test, takes={name: takes for name, takes in test.takes.items() if (name in branches) == inside})
        return replace(score(model, part), weights=test.weights_among(part.having(*part.takes)))

    return using(True), using(False)


def kind_figures(
    model: Scored, parts: Mapping[str, tuple[Scored, Scored]], persons: np.ndarray, bootstrap: Bootstrap
) -> dict[str, KindFigures]:
    """`parts` holds the results of `alone_and_without` over all folds."""

    def figures(alone: Scored, without: Scored) -> KindFigures:
        present = alone.weights > 0
        both = present & (without.weights > 0)
        estimates = alone[present].estimates(persons[present], bootstrap.draw(lambda w: alone.auc(w * present)))
        gain = bootstrap.draw(lambda weights: model.auc(weights * both) - without.auc(weights * both))
        return KindFigures(
            len(set(persons[present])), estimates["auc"], estimates["balanced_accuracy"], Estimate.of_draws(gain)
        )

    return {name: figures(*answers) for name, answers in parts.items()}
