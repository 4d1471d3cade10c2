"""The held-out answers of the model, its comparators and the confounds, all on the same folds."""

import time
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from mvpd_torch.config import Config
from mvpd_torch.dataset.examples import Examples
from mvpd_torch.dataset.extractor import pick_device
from mvpd_torch.errors import SingularError
from mvpd_torch.evaluation import comparators
from mvpd_torch.evaluation.confounds import System, confounds, logistic, shuffled_targets
from mvpd_torch.evaluation.kinds import alone_and_without, parts_of
from mvpd_torch.evaluation.robustness import decisions_under_edits, familiar
from mvpd_torch.evaluation.study import Study
from mvpd_torch.progress import log, progress_bar
from mvpd_torch.tasks import Scored
from mvpd_torch.training.fit import Fit

COMPARATORS = ("paper_recipe", "svm", "decision_tree", "naive_bayes")


@dataclass(frozen=True)
class HeldOut:
    """Every `Scored` runs over the test visits of all folds, in order."""

    model: Scored
    others: dict[str, Scored]
    seconds: dict[str, float]  # by system
    by_kind: dict[str, tuple[Scored, Scored]]  # from `alone_and_without`
    thresholds: list[float]  # the model's, in each fold
    training_score: float  # the mean left-out AUC inside the training folds
    unfamiliar: np.ndarray  # (answers,): whether `predict` would refuse the visit as unlike what the model learned
    under_edits: np.ndarray  # (answers, 1 + edits), from `decisions_under_edits`


def cross_validate(study: Study, config: Config) -> HeldOut:
    examples, paper, folds = study.examples(), study.paper_examples(), study.folds
    seed, device = config.seed, pick_device(config.trainer.accelerator)
    parts: dict[str, list[Scored]] = defaultdict(list)
    seconds: dict[str, float] = defaultdict(float)
    edited, thresholds, training_scores, unfamiliar, under_edits = study.edited_examples(), [], [], [], []

    kinds, by_kind = parts_of(study.dataset.branches), defaultdict(list)

    table = examples.with_table(examples.table())
    rivals: dict[str, tuple[Examples, System]] = {
        name: (features, partial(getattr(comparators, name), seed=seed))
        for name, features in zip(COMPARATORS, (paper, table, table, table), strict=True)
        if features
    } | confounds(study.visits, examples)
    originals = replace(examples, takes={name: takes.version(0) for name, takes in examples.takes.items()})
    for fold in progress_bar("Folds", len(folds), folds):
        start = time.perf_counter()
        fit = Fit.start(examples[fold.train], config.model, seed, device).finish()
        parts["model"].append(fit.score(examples[fold.test]))
        seconds["model"] += time.perf_counter() - start
        thresholds.append(float(fit.model.head.threshold))
        training_scores.append(fit.left_out.metrics()["auc"])
        for name, branches in kinds.items():
            by_kind[name].append(alone_and_without(fit.model, originals[fold.test], branches))
        unfamiliar.append(~familiar(fit.model, originals[fold.test]).having(*examples.takes))
        under_edits.append(decisions_under_edits(fit.model, edited[fold.test]))

        if (
            "age_and_sex" in rivals
        ):  # the voice enters by its left-out score, so this too learns the training fold alone
            voice = np.zeros(len(examples))
            voice[fold.train], voice[fold.test] = fit.left_out.log_odds(), parts["model"][-1].log_odds()
            both = np.column_stack([rivals["age_and_sex"][0].table(), voice])
            rivals["age_sex_and_voice"] = examples.with_table(both), logistic
        for name, (features, system) in list(rivals.items()):
            start = time.perf_counter()
            try:
                parts[name].append(system(features[fold.train], features[fold.test]))
            except SingularError as error:
                log.info("%s is left out of the comparison: %s", name, error)
                del rivals[name]
            seconds[name] += time.perf_counter() - start

        # Shuffling within each side keeps the folds stratified.
        sides = originals[fold.train], originals[fold.test]
        train, test = (replace(s, targets=shuffled_targets(s, [seed, fold.repeat, fold.number])) for s in sides)
        parts["shuffled_labels"].append(Fit.start(train, config.model, seed, device).finish().score(test))

    systems = {name: Scored.joined(scored) for name, scored in parts.items() if len(scored) == len(folds)}
    joined = {name: (Scored.joined([a for a, _ in p]), Scored.joined([b for _, b in p])) for name, p in by_kind.items()}
    by_answer = np.concatenate(unfamiliar), np.concatenate(under_edits)
    return HeldOut(
        systems.pop("model"), systems, dict(seconds), joined, thresholds, float(np.mean(training_scores)), *by_answer
    )
