"""Both estimators' defaults against the peers', on scikit-learn's toy data with no scaling, in 5 × 5 folds."""

import contextlib
import io
import warnings
from functools import partial

import numpy as np
from sklearn import datasets
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.model_selection import RepeatedKFold, RepeatedStratifiedKFold, cross_val_score

from mvpd_torch import OSELMClassifier, OSELMRegressor

DATA = {
    "Iris": datasets.load_iris(return_X_y=True),
    "Wine": datasets.load_wine(return_X_y=True),
    "Breast cancer": datasets.load_breast_cancer(return_X_y=True),
    "Digits": datasets.load_digits(return_X_y=True),
    "Two moons": datasets.make_moons(400, noise=0.2, random_state=0),
    "Diabetes": datasets.load_diabetes(return_X_y=True),
    "Diabetes, in its own units": datasets.load_diabetes(return_X_y=True, scaled=False),
    "Friedman 1": datasets.make_friedman1(1000, noise=1, random_state=0),
    "Friedman 3": datasets.make_friedman3(1000, noise=0.1, random_state=0),
}


class Hpelm(BaseEstimator):
    """hpelm has no default layer, so it gets the better of 20 and 200 sigmoid units on each data set."""

    def __init__(self, units: int) -> None:
        self.units = units

    def learn(self, x: np.ndarray, targets: np.ndarray) -> "Hpelm":
        import hpelm

        np.random.seed(0)
        self.model_ = hpelm.ELM(x.shape[1], targets.shape[1])
        self.model_.add_neurons(self.units, "sigm")
        with contextlib.redirect_stdout(io.StringIO()):
            self.model_.train(x, targets, "r")
        return self


class HpelmClassifier(ClassifierMixin, Hpelm):
    def fit(self, x: np.ndarray, y: np.ndarray) -> Hpelm:
        return self.learn(x, np.eye(y.max() + 1)[y])

    def predict(self, x: np.ndarray) -> np.ndarray:
        return self.model_.predict(x).argmax(1)


class HpelmRegressor(RegressorMixin, Hpelm):
    def fit(self, x: np.ndarray, y: np.ndarray) -> Hpelm:
        return self.learn(x, y[:, None])

    def predict(self, x: np.ndarray) -> np.ndarray:
        return self.model_.predict(x)[:, 0]


def main() -> None:
    import pyoselm
    from pyrcn.extreme_learning_machine import ELMClassifier, ELMRegressor

    warnings.simplefilter("ignore")
    classifiers = [OSELMClassifier()], map(HpelmClassifier, (20, 200)), [pyoselm.OSELMClassifier(random_state=0)]
    regressors = [OSELMRegressor()], map(HpelmRegressor, (20, 200)), [pyoselm.OSELMRegressor(random_state=0)]
    classifiers, regressors = [*map(list, classifiers), [ELMClassifier()]], [*map(list, regressors), [ELMRegressor()]]
    print("| Data | Score | Ours | hpelm | pyoselm | PyRCN |\n|---|---|---|---|---|---|")
    for name, (x, y) in DATA.items():
        classes = y.dtype.kind == "i"
        folds = (RepeatedStratifiedKFold if classes else RepeatedKFold)(n_splits=5, n_repeats=5, random_state=1)
        scores = partial(cross_val_score, X=x, y=y, cv=list(folds.split(x, y)), error_score="raise")
        best = (max(scores(model).mean() for model in models) for models in (classifiers if classes else regressors))
        cells = " | ".join(f"{score:.3f}" if score > 0 else "below 0" for score in best)
        print(f"| {name} | {'Accuracy' if classes else 'R²'} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
