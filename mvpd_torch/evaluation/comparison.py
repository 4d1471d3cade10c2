"""The model beside other systems, with paired intervals."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from mvpd_torch.dataset.dataset import ages_and_sexes
from mvpd_torch.dataset.visits import Visit
from mvpd_torch.intervals import Bootstrap, Estimate
from mvpd_torch.tasks import Scored


@dataclass(frozen=True)
class Comparison:
    estimates: dict[str, Estimate]  # the system's own metrics
    model_minus_this: dict[str, Estimate] = field(default_factory=dict)
    seconds: float | None = None

    @property
    def auc(self) -> Estimate:
        return self.estimates["auc"]

    def to_json(self) -> dict[str, Any]:
        return self.estimates | {name: value for name, value in vars(self).items() if value and name != "estimates"}


def compare(
    model: Scored,
    others: Mapping[str, Scored],
    seconds: Mapping[str, float],
    visits: Sequence[Visit],
    bootstrap: Bootstrap,
) -> tuple[dict[str, Estimate], dict[str, Comparison]]:
    """The model's estimates, and a comparison for each other system. `visits` has one for each answer."""
    persons = np.array([visit.person for visit in visits])

    def draws(scored: Scored) -> dict[str, np.ndarray]:
        balanced = bootstrap.draw(lambda weights: scored.rates(weights)["balanced_accuracy"])
        return {"auc": bootstrap.draw(scored.auc), "balanced_accuracy": balanced}

    # Shuffled labels weigh their visits as the true ones do, so all systems can share the draws.
    ours, theirs, found = draws(model), {name: draws(scored) for name, scored in others.items()}, {}
    for name, scored in others.items():
        estimates = scored.estimates(persons, theirs[name]["auc"])
        if name == "shuffled_labels":
            found[name] = Comparison({"auc": estimates["auc"]})
        elif name == "age_sex_and_voice":
            gain = Estimate.of_draws(theirs[name]["auc"] - theirs["age_and_sex"]["auc"])
            found[name] = Comparison({"auc": estimates["auc"], "gain": gain})
        else:
            leads = {metric: Estimate.of_draws(ours[metric] - theirs[name][metric]) for metric in ours}
            found[name] = Comparison(estimates, leads, seconds.get(name))
    ages, sexes = ages_and_sexes(visits).T
    if np.isfinite(ages + sexes).any():
        found["matched"] = Comparison(
            {"auc": Estimate.of_draws(bootstrap.draw(partial(model.matched_auc, ages, sexes)))}
        )
    return model.estimates(persons, ours["auc"]), found
