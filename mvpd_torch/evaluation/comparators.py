"""The systems that the model is compared with. Each learns on `train` and scores `test`: above 0 is positive."""

from dataclasses import replace

import numpy as np
from sklearn.naive_bayes import GaussianNB
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from mvpd_torch.cohort import Rows
from mvpd_torch.config import PAPER_MODEL
from mvpd_torch.training.fitting import fit, score

SVM_ROWS = 2000  # its cost grows with the square of the rows, so beyond this it learns a stratified sample


def paper_recipe(train: Rows, test: Rows, seed: int) -> np.ndarray:
    """With no ridge, a small corpus cannot carry the usual 100 units; it gets one for every two speakers."""
    hidden = min(int(PAPER_MODEL.hidden), len(set(train.groups)) // 2)
    classifier = fit(train, replace(PAPER_MODEL, hidden=hidden), seed).classifier
    return score(classifier, test).scores - float(classifier.threshold)


def svm(train: Rows, test: Rows, seed: int) -> np.ndarray:
    if len(train) > SVM_ROWS:
        by_class = np.lexsort([np.random.default_rng(seed).random(len(train)), train.labels])
        train = train[by_class[np.linspace(0, len(train) - 1, SVM_ROWS).astype(int)]]
    scaler = StandardScaler().fit(train.features, sample_weight=train.weights)
    machine = SVC().fit(scaler.transform(train.features), train.labels, sample_weight=train.balanced_weights)
    return machine.decision_function(scaler.transform(test.features))


def decision_tree(train: Rows, test: Rows, seed: int) -> np.ndarray:
    tree = DecisionTreeClassifier(min_samples_leaf=5, random_state=seed)
    tree.fit(train.features, train.labels, sample_weight=train.balanced_weights)
    return tree.predict_proba(test.features)[:, 1] - 0.5


def naive_bayes(train: Rows, test: Rows, seed: int) -> np.ndarray:
    bayes = GaussianNB().fit(train.features, train.labels, sample_weight=train.balanced_weights)
    return np.diff(bayes.predict_joint_log_proba(test.features))[:, 0]
