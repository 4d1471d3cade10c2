"""From held-out answers to the numbers of `metrics.json`."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch

from mvpd_torch.cohort import Cohort
from mvpd_torch.config import Config
from mvpd_torch.evaluation import confounds
from mvpd_torch.metrics import Bootstrap, Scored, estimate, matched_auc, ratio
from mvpd_torch.nn.logistic import fit_logistic

COMPARATORS = ("paper_recipe", "svm", "decision_tree", "naive_bayes")
CONFOUNDS = ("age_and_sex", "circumstances", "device")

Results = dict[str, Any]


def headline(cohort: Cohort, scored: Scored, draws: dict[str, np.ndarray] | None, synthetic: bool) -> Results:
    """The top level of every `metrics.json`. `draws` is the bootstrap of the summary, if there are rows."""
    task = cohort.task
    return {
        "task": task.name,
        "positive_class": task.positive,
        "negative_class": task.negative,
        "synthetic": synthetic,
        **scored.figures(),
        "intervals": _estimates(draws or {}),
        "counts": scored.counts(),
        "speakers": cohort.speakers(),
        "recordings": len(cohort),
    }


def age_and_sex_auc(train: Cohort, test: Cohort) -> float | None:
    """On one split."""
    known, asked = confounds.age_and_sex_terms(train), confounds.age_and_sex_terms(test)
    if known is None or asked is None:
        return None
    scores = confounds.logistic_scores(replace(train.rows, features=known), asked)
    return Scored(test.rows.labels, scores, scores >= 0, test.rows.weights).figures()["auc"]


def compare(
    systems: dict[str, Scored], seconds: dict[str, float], tested: Cohort, bootstrap: Bootstrap
) -> tuple[dict[str, np.ndarray], Results]:
    """The model's draws, and the `comparisons` and `confounds` sections. `tested` has a row for each answer."""
    model = systems["model"]
    # Shuffled labels weigh their rows as the true ones do, so all systems can share the draws.
    draws = {name: bootstrap.draw(scored.summary) for name, scored in systems.items()}

    def against_model(name: str) -> Results:
        gaps = {metric: draws["model"][metric] - draws[name][metric] for metric in ("auc", "balanced_accuracy")}
        return _estimates(draws[name]) | {"model_minus_this": _estimates(gaps), "seconds": seconds[name]}

    found: Results = {name: against_model(name) for name in CONFOUNDS if name in systems}
    found["shuffled_labels"] = {"auc": estimate(draws["shuffled_labels"]["auc"])}
    if "age_and_sex" in systems:
        both = draws["age_sex_and_voice"]["auc"]
        found["age_sex_and_voice"] = _estimates({"auc": both, "gain": both - draws["age_and_sex"]["auc"]})
    ages, sexes = tested.age_and_sex.T
    if np.isfinite(ages + sexes).any():
        found["matched"] = _estimates(bootstrap.draw(lambda w: {"auc": matched_auc(model, ages, sexes, w)}))
    comparisons = {name: against_model(name) for name in COMPARATORS if name in systems}
    return draws["model"], {"comparisons": comparisons, "confounds": found}


def calibration(scored: Scored, speakers: int) -> Results:
    """Slope 1 and intercept 0 are ideal. The curve's bins hold equal numbers of rows."""
    columns = (scored.log_odds()[:, None], scored.labels, scored.weights)
    slope, intercept = fit_logistic(*map(torch.from_numpy, columns))
    bins = np.array_split(np.argsort(scored.scores), min(max(speakers // 25, 2), 10))
    curve = [
        {
            "predicted": float(np.average(scored.scores[rows], weights=scored.weights[rows])),
            "observed": float(np.average(scored.labels[rows], weights=scored.weights[rows])),
        }
        for rows in bins
    ]
    return {"brier": scored.brier(), "slope": float(slope), "intercept": float(intercept), "curve": curve}


def predictive_values(scored: Scored, draws: dict[str, np.ndarray], config: Config) -> Results:
    prevalence = config.evaluation.prevalence or float(np.average(scored.labels, weights=scored.weights))
    found, cleared = prevalence * draws["sensitivity"], (1 - prevalence) * draws["specificity"]
    values = {
        "positive": ratio(found, found + (1 - prevalence) - cleared),
        "negative": ratio(cleared, cleared + prevalence - found),
    }
    return {"prevalence": prevalence, "given": config.evaluation.prevalence is not None} | _estimates(values)


def _estimates(draws: dict[str, np.ndarray]) -> Results:
    return {name: estimate(values) for name, values in draws.items()}
