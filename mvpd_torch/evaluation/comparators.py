"""The systems that the model is compared with. Each learns on `train` and answers for `test`."""

from dataclasses import replace
from itertools import product

import numpy as np
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.naive_bayes import GaussianNB
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from mvpd_torch.config import PAPER_MODEL
from mvpd_torch.dataset.examples import Examples
from mvpd_torch.evaluation.confounds import filled_tables, signed
from mvpd_torch.evaluation.folds import repeated_folds
from mvpd_torch.tasks import Scored
from mvpd_torch.training.fit import Fit

SVM_ROWS = 2000  # its cost grows with the square of the rows, so beyond this it learns a stratified sample
SVM_COSTS, SVM_GAMMAS = (1, 4, 16), (1, 1 / 4, 1 / 16)  # gamma is in units of one over the number of features


def paper_recipe(train: Examples, test: Examples, seed: int) -> Scored:
    """With no ridge, a small corpus cannot carry the usual 100 units; it gets one for every two speakers."""
    train = train[train.having(*train.takes)]
    hidden = min(int(PAPER_MODEL.hidden), len(set(train.persons)) // 2)
    return Fit.start(train, replace(PAPER_MODEL, hidden=hidden), seed).finish().score(test)


def svm(train: Examples, test: Examples, seed: int) -> Scored:
    """An RBF machine, with the C and gamma that give the best AUC in a cross-validation within `train`."""
    if len(train) > SVM_ROWS:
        by_class = np.lexsort([np.random.default_rng(seed).random(len(train)), train.targets])
        train = train[by_class[np.linspace(0, len(train) - 1, SVM_ROWS).astype(int)]]
    known, asked = filled_tables(train, test)
    scaler = StandardScaler().fit(known, sample_weight=train.weights)
    points = scaler.transform(np.concatenate([known, asked]))
    distances = euclidean_distances(points, points[: len(known)], squared=True) / known.shape[1]
    weights, folds = train.balanced_weights, repeated_folds(train, min(3, *train.speakers().values()), 1, seed)

    def scores(kernel: np.ndarray, cost: float, learned: np.ndarray, answered: np.ndarray) -> np.ndarray:
        machine = SVC(C=cost, kernel="precomputed")
        machine.fit(kernel[np.ix_(learned, learned)], train.targets[learned], sample_weight=weights[learned])
        return machine.decision_function(kernel[np.ix_(answered, learned)])

    def inner_auc(gamma: float, cost: float) -> float:
        answers = [signed(scores(kernels[gamma], cost, fold.train, fold.test), train[fold.test]) for fold in folds]
        return Scored.joined(answers).metrics()["auc"]

    kernels = {gamma: np.exp(-gamma * distances) for gamma in SVM_GAMMAS}
    gamma, cost = max(product(SVM_GAMMAS, SVM_COSTS), key=lambda pair: inner_auc(*pair))
    return signed(scores(kernels[gamma], cost, *np.split(np.arange(len(points)), [len(known)])), test)


def decision_tree(train: Examples, test: Examples, seed: int) -> Scored:
    known, asked = filled_tables(train, test)
    tree = DecisionTreeClassifier(min_samples_leaf=5, random_state=seed)
    tree.fit(known, train.targets, sample_weight=train.balanced_weights)
    return signed(tree.predict_proba(asked)[:, 1] - 0.5, test)


def naive_bayes(train: Examples, test: Examples, seed: int) -> Scored:
    known, asked = filled_tables(train, test)
    bayes = GaussianNB().fit(known, train.targets, sample_weight=train.balanced_weights)
    return signed(np.diff(bayes.predict_joint_log_proba(asked))[:, 0], test)
