"""Folds, and the held-out answers of the model, its comparators and the confounds on the same folds."""

import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import torch

from mvpd_torch.cohort import Cohort, Rows
from mvpd_torch.config import Config
from mvpd_torch.corpus.splits import fold_numbers
from mvpd_torch.errors import MvpdError, SingularError
from mvpd_torch.evaluation import comparators, confounds
from mvpd_torch.metrics import Scored
from mvpd_torch.progress import log, progress_bar
from mvpd_torch.training.fitting import fit, score


@dataclass(frozen=True)
class Fold:
    repeat: int
    number: int
    train: np.ndarray  # row indices
    test: np.ndarray


@dataclass(frozen=True)
class HeldOut:
    """Every array runs over the test rows of all folds, in order."""

    folds: list[Fold]
    systems: dict[str, Scored]  # "model" gives probabilities; the others, scores that are positive above 0
    seconds: dict[str, float]
    thresholds: list[float]  # the model's, in each fold
    training_score: float  # the mean left-out AUC inside the training folds

    @property
    def rows(self) -> np.ndarray:
        return np.concatenate([fold.test for fold in self.folds])


def repeated_folds(rows: Rows, folds: int, repeats: int, seed: int) -> list[Fold]:
    """Stratified, with each speaker in one fold."""
    fewest = min(len(set(rows.groups[rows.labels == label])) for label in (False, True))
    if fewest < folds:
        raise MvpdError(f"evaluation.folds={folds} needs as many speakers in each class, and one has {fewest}")
    numbers = [fold_numbers(rows.groups, rows.labels, folds, seed, repeat) for repeat in range(repeats)]
    return [
        Fold(repeat, number, np.flatnonzero(numbers[repeat] != number), np.flatnonzero(numbers[repeat] == number))
        for repeat in range(repeats)
        for number in range(folds)
    ]


def cross_validate(
    cohort: Cohort, paper_features: np.ndarray, folds: list[Fold], config: Config, device: torch.device
) -> HeldOut:
    rows, seed = cohort.rows, config.seed
    parts: dict[str, list[Scored]] = defaultdict(list)
    seconds: dict[str, float] = defaultdict(float)
    thresholds, training_scores = [], []

    def model(train: Rows, test: Rows) -> Scored:
        return score(fit(train, config.model, seed, device).classifier, test)

    def logistic(train: Rows, test: Rows) -> np.ndarray:
        return confounds.logistic_scores(train, test.features)

    def forest(train: Rows, test: Rows) -> np.ndarray:
        return confounds.forest_scores(train, test.features, seed)

    people = confounds.age_and_sex_terms(cohort)
    rivals: dict[str, tuple[np.ndarray | None, Callable[[Rows, Rows], np.ndarray]]] = {
        "paper_recipe": (paper_features, partial(comparators.paper_recipe, seed=seed)),
        "svm": (rows.features, partial(comparators.svm, seed=seed)),
        "decision_tree": (rows.features, partial(comparators.decision_tree, seed=seed)),
        "naive_bayes": (rows.features, partial(comparators.naive_bayes, seed=seed)),
        "age_and_sex": (people, logistic),
        "circumstances": (confounds.circumstances(cohort), forest),
        "device": (confounds.devices(cohort), forest),
    }
    for fold in progress_bar("Folds", len(folds), folds):
        start = time.perf_counter()
        fitted = fit(rows[fold.train], config.model, seed, device)
        parts["model"].append(score(fitted.classifier, rows[fold.test]))
        seconds["model"] += time.perf_counter() - start
        thresholds.append(float(fitted.classifier.threshold))
        training_scores.append(fitted.left_out.figures()["auc"])

        if people is not None:  # the voice enters by its left-out score, so this too learns on the training fold alone
            voice = np.zeros(len(rows))
            voice[fold.train], voice[fold.test] = fitted.left_out.log_odds(), parts["model"][-1].log_odds()
            rivals["age_sex_and_voice"] = np.column_stack([people, voice]), logistic
        for name, (features, system) in rivals.items():
            if features is not None:
                start, own = time.perf_counter(), replace(rows, features=features)
                train, test = own[fold.train], own[fold.test]
                try:
                    scores = system(train, test)
                except SingularError as error:
                    log.info("%s is left out of the comparison: %s", name, error)
                    rivals[name] = None, system
                    continue
                parts[name].append(Scored(test.labels, scores, scores >= 0, test.weights))
                seconds[name] += time.perf_counter() - start

        sides = rows[fold.train], rows[fold.test]
        # Shuffling within each side keeps the folds stratified.
        shuffled = (replace(s, labels=confounds.shuffled_labels(s, [seed, fold.repeat, fold.number])) for s in sides)
        parts["shuffled_labels"].append(model(*shuffled))

    systems = {name: _joined(scored) for name, scored in parts.items() if len(scored) == len(folds)}
    return HeldOut(folds, systems, dict(seconds), thresholds, float(np.mean(training_scores)))


def _joined(parts: Sequence[Scored]) -> Scored:
    return Scored(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))
