"""The systems that the model is compared with. Each learns on `train` and answers for `test`."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from sklearn.linear_model import RidgeCV
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.naive_bayes import GaussianNB
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from mvpd_torch.config import PAPER_MODEL
from mvpd_torch.dataset.examples import Examples
from mvpd_torch.evaluation.confounds import filled_tables, rival
from mvpd_torch.evaluation.folds import repeated_folds
from mvpd_torch.tasks import Number, Scored, Task
from mvpd_torch.training.fit import Fit

SVM_VISITS = 2000  # its cost grows with the square of the rows, so it learns this many at most, and tunes on half
SVM_COSTS, SVM_GAMMAS = (1, 4, 16), (1, 1 / 4, 1 / 16)  # gamma is in units of one over the number of features


def paper_recipe(train: Examples, test: Examples, seed: int) -> Scored:
    """With no ridge, a small corpus cannot carry the usual 100 units; it gets one for every two speakers."""
    train = train[train.having(*train.takes)]
    hidden = min(int(PAPER_MODEL.hidden), len(set(train.persons)) // 2)
    return Fit.start(train, replace(PAPER_MODEL, hidden=hidden), seed).finish().score(test)


def svm(train: Examples, test: Examples, seed: int) -> Scored:
    """An RBF machine, with the C and gamma that give the best score in a cross-validation within `train`."""
    visits_each = len(train) / (train.person_numbers.max() + 1)
    train = train.sample(round(SVM_VISITS / visits_each), seed)
    tuning = train.sample(round(SVM_VISITS / visits_each / 2), seed)
    folds, trials = repeated_folds(tuning, min(3, *tuning.speakers().values()), 1, seed), {}
    distances, sides = _distances(tuning, tuning), [(tuning[f.train], tuning[f.test]) for f in folds]
    for gamma in SVM_GAMMAS:
        kernel = np.exp(-gamma * distances)
        blocks = [(kernel[np.ix_(f.train, f.train)], kernel[np.ix_(f.test, f.train)]) for f in folds]
        for cost in SVM_COSTS:
            answers = Scored.joined([_machine(*s, *b, cost) for s, b in zip(sides, blocks, strict=True)])
            trials[gamma, cost] = float(answers.score(answers.weights))
    gamma, cost = max(trials, key=trials.__getitem__)
    kernel, across = (np.exp(-gamma * _distances(train, side)) for side in (train, test))
    return _machine(train, test, kernel, across, cost)


def decision_tree(train: Examples, test: Examples, seed: int) -> Scored:
    (known, asked), numeric = filled_tables(train, test), isinstance(train.task, Number)
    tree = (DecisionTreeRegressor if numeric else DecisionTreeClassifier)(min_samples_leaf=5, random_state=seed)
    tree.fit(known, train.targets, sample_weight=train.balanced_weights)
    return rival(tree.predict(asked) if numeric else _contrasts(tree.predict_proba(asked)), test)


def naive_bayes(train: Examples, test: Examples, seed: int) -> Scored:
    known, asked = filled_tables(train, test)
    bayes = GaussianNB().fit(known, train.targets, sample_weight=train.balanced_weights)
    return rival(_contrasts(bayes.predict_log_proba(asked)), test)


def linear_regression(train: Examples, test: Examples, seed: int) -> Scored:
    """With the ridge that gives the least leave-one-out error."""
    known, asked = _standardised(train, test)
    return rival(RidgeCV(np.logspace(-1, 5, 13)).fit(known, train.targets, train.weights).predict(asked), test)


def comparators_of(task: Task) -> list[Callable[[Examples, Examples, int], Scored]]:
    return [paper_recipe, svm, decision_tree, linear_regression if isinstance(task, Number) else naive_bayes]


def _distances(train: Examples, other: Examples) -> np.ndarray:
    """(other, train): the mean squared difference of their standardised features."""
    known, asked = _standardised(train, other)
    return euclidean_distances(asked, known, squared=True) / known.shape[1]


def _machine(train: Examples, test: Examples, kernel: np.ndarray, across: np.ndarray, cost: float) -> Scored:
    """`kernel` is (train, train), and `across` is (test, train)."""
    weights = train.weights / np.bincount(train.classes, train.weights)[train.classes]
    problem = kernel, train.targets, weights * train.weights.sum() / weights.sum()
    if isinstance(train.task, Number):
        unit = train.targets.std() or 1
        machine = SVR(C=cost * unit, epsilon=0.1 * unit, kernel="precomputed")
        return rival(machine.fit(*problem).predict(across), test)
    return rival(SVC(C=cost, kernel="precomputed").fit(*problem).decision_function(across), test)


def _standardised(train: Examples, test: Examples) -> tuple[np.ndarray, np.ndarray]:
    known, asked = filled_tables(train, test)
    scaler = StandardScaler().fit(known, sample_weight=train.weights)
    return scaler.transform(known), scaler.transform(asked)


def _contrasts(by_class: np.ndarray) -> np.ndarray:
    """(visits, classes), with two classes as their difference."""
    return np.diff(by_class) if by_class.shape[1] == 2 else by_class
