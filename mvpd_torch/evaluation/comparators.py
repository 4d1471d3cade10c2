"""The systems that the model is compared with. Each learns on `train` and answers for `test`."""

from collections.abc import Callable
from dataclasses import replace
from itertools import product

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
from mvpd_torch.tasks import MIN_SPEAKERS, Number, Scored, Task
from mvpd_torch.training.fit import Fit

SVM_ROWS = 2000  # its cost grows with the square of the rows, so beyond this it learns a stratified sample
SVM_COSTS, SVM_GAMMAS = (1, 4, 16), (1, 1 / 4, 1 / 16)  # gamma is in units of one over the number of features


def paper_recipe(train: Examples, test: Examples, seed: int) -> Scored:
    """With no ridge, a small corpus cannot carry the usual 100 units; it gets one for every two speakers."""
    train = train[train.having(*train.takes)]
    hidden = min(int(PAPER_MODEL.hidden), len(set(train.persons)) // 2)
    return Fit.start(train, replace(PAPER_MODEL, hidden=hidden), seed).finish().score(test)


def svm(train: Examples, test: Examples, seed: int) -> Scored:
    """An RBF machine, with the C and gamma that give the best score in a cross-validation within `train`."""
    if len(train) > SVM_ROWS:
        by_class = np.lexsort([np.random.default_rng(seed).random(len(train)), train.targets])
        spread_out = by_class[np.linspace(0, len(train) - 1, SVM_ROWS).astype(int)]
        rare = np.flatnonzero(np.bincount(train.classes)[train.classes] < len(train) / SVM_ROWS * MIN_SPEAKERS)
        train = train[np.union1d(spread_out, rare)]
    known, asked = _standardised(train, test)
    distances = euclidean_distances(np.concatenate([known, asked]), known, squared=True) / known.shape[1]
    weights, folds = train.balanced_weights, repeated_folds(train, min(3, *train.speakers().values()), 1, seed)

    def scores(kernel: np.ndarray, cost: float, learned: np.ndarray, answered: np.ndarray) -> np.ndarray:
        fitted = kernel[np.ix_(learned, learned)], train.targets[learned], weights[learned]
        if isinstance(train.task, Number):
            unit = train.targets.std()
            machine = SVR(C=cost * unit, epsilon=0.1 * unit, kernel="precomputed")
            return machine.fit(*fitted).predict(kernel[np.ix_(answered, learned)])
        return SVC(C=cost, kernel="precomputed").fit(*fitted).decision_function(kernel[np.ix_(answered, learned)])

    def inner_score(gamma: float, cost: float) -> float:
        answers = Scored.joined([rival(scores(kernels[gamma], cost, f.train, f.test), train[f.test]) for f in folds])
        return float(answers.score(answers.weights))

    kernels = {gamma: np.exp(-gamma * distances) for gamma in SVM_GAMMAS}
    gamma, cost = max(product(SVM_GAMMAS, SVM_COSTS), key=lambda pair: inner_score(*pair))
    return rival(scores(kernels[gamma], cost, *np.split(np.arange(len(distances)), [len(known)])), test)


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


def _standardised(train: Examples, test: Examples) -> tuple[np.ndarray, np.ndarray]:
    known, asked = filled_tables(train, test)
    scaler = StandardScaler().fit(known, sample_weight=train.weights)
    return scaler.transform(known), scaler.transform(asked)


def _contrasts(by_class: np.ndarray) -> np.ndarray:
    """(visits, classes), with two classes as their difference."""
    return np.diff(by_class) if by_class.shape[1] == 2 else by_class
