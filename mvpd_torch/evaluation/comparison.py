"""The model beside other systems, with paired intervals."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from mvpd_torch.dataset.examples import Examples
from mvpd_torch.intervals import Bootstrap, Estimate
from mvpd_torch.tasks import Scored

RIVAL_MARGIN = 0.03  # a confound this close to the model's score rivals it


@dataclass(frozen=True)
class Comparison:
    estimates: dict[str, Estimate]  # the system's own metrics
    model_minus_this: dict[str, Estimate] = field(default_factory=dict)
    seconds: float | None = None
    speakers: int | None = None  # on whom its score rests, if they are not those of the model's

    @property
    def score(self) -> Estimate:
        """The task's headline metric, which comes first."""
        return next(iter(self.estimates.values()))

    @property
    def lead(self) -> Estimate:
        """The model's score less this one's."""
        return next(iter(self.model_minus_this.values()))

    @property
    def rivals_the_model(self) -> bool:
        return self.lead.low <= 0 or self.lead.value < RIVAL_MARGIN

    def to_json(self) -> dict[str, Any]:
        return self.estimates | {
            name: value for name, value in vars(self).items() if value not in (None, {}) and name != "estimates"
        }


def compare(
    model: Scored, others: Mapping[str, Scored], seconds: Mapping[str, float], answered: Examples, bootstrap: Bootstrap
) -> tuple[dict[str, Estimate], dict[str, Comparison]]:
    """The model's estimates, and a comparison for each other system. `answered` has a visit for each answer."""
    persons, headline = answered.persons, model.HEADLINE

    def draws(scored: Scored) -> dict[str, np.ndarray]:
        return {headline: bootstrap.draw(scored.score), scored.SECOND: bootstrap.draw(scored.second)}

    # Shuffled labels weigh their visits as the true ones do, so all systems can share the draws.
    ours = draws(model.with_one_threshold())  # as the other systems have
    theirs = {name: draws(scored) for name, scored in others.items()}
    found = {}
    for name, scored in others.items():
        estimates = scored.estimates(persons, theirs[name][headline])
        if name == "shuffled_labels":
            found[name] = Comparison({headline: estimates[headline]})
        elif name == "age_sex_and_voice":
            gain = Estimate.of_draws(theirs[name][headline] - theirs["age_and_sex"][headline])
            found[name] = Comparison({headline: estimates[headline], "gain": gain})
        else:
            leads = {metric: Estimate.of_draws(ours[metric] - theirs[name][metric]) for metric in ours}
            found[name] = Comparison(estimates, leads, seconds.get(name))
    people = answered.ages_and_sexes
    if people is not None and np.isfinite(people.sum(axis=1)).any() and answered.task.column not in ("age", "sex"):
        matched = model.matched_estimate(people, persons).widened(
            bootstrap.draw(partial(model.matched_score, *people.T))
        )
        found["matched"] = Comparison({headline: matched}, speakers=len(set(persons[model.contributions(people) > 0])))
    return model.estimates(persons, ours[headline]), found
