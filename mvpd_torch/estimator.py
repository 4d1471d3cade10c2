"""The OSELM as a scikit-learn classifier and regressor."""

import math
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.multiclass import check_classification_targets, unique_labels
from sklearn.utils.validation import check_is_fitted, validate_data

from mvpd_torch.errors import MvpdError
from mvpd_torch.nn.oselm import OSELM
from mvpd_torch.nn.scorer import input_gain

PREDICTED_AT_ONCE = 512  # rows; their activations stay in the processor's cache
SETTLED_ROWS = 2000  # a stream's scaling is final after this many
GROWTH = 1.02  # until then it is renewed whenever the rows have grown by this factor, which bounds the cost


class _Rows(NamedTuple):
    x: np.ndarray  # (rows, in_features)
    targets: np.ndarray  # (rows, outputs)
    weights: np.ndarray  # (rows,)


class _Estimator(BaseEstimator):
    """What the classifier and the regressor share. The network is given `(X - mean_) * factor_`."""

    model_: OSELM
    mean_: np.ndarray
    factor_: np.ndarray
    offset_: np.ndarray  # added to the network's outputs

    def __init__(
        self,
        hidden: int = 300,
        ridge: float = 1.0,
        *,
        activation: str = "tanh",
        standardize: bool = True,
        input_scale: float | str = "auto",
        forgetting: float = 1.0,
        random_state: Any = 0,
        device: str = "cpu",
    ) -> None:
        self.hidden = hidden
        self.ridge = ridge
        self.activation = activation
        self.standardize = standardize
        self.input_scale = input_scale
        self.forgetting = forgetting
        self.random_state = random_state
        self.device = device

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def _start(self, rows: _Rows, streaming: bool) -> None:
        if not rows.weights.any():
            raise MvpdError("sample_weight must hold at least one weight above zero")
        seed = check_random_state(self.random_state).randint(2**31)
        options: dict[str, Any] = {"activation": self.activation, "forgetting": self.forgetting}
        model = OSELM(rows.x.shape[1], self.hidden, rows.targets.shape[1], self.ridge, seed, **options)
        self._relearn(model.to(self.device), rows)
        self._keep(rows if streaming and self.standardize else None)

    def _continue(self, rows: _Rows) -> None:
        """The first chunk may be one row or one class, so the scaling is not final until many rows have come."""
        early = self._early and _Rows(*map(np.concatenate, zip(self._early, rows, strict=True)))
        if early and len(early.x) >= GROWTH * self._scaled_on:
            self._relearn(self.model_, early)
        else:
            self.model_.partial_fit(*_prepared(rows, self.mean_, self.factor_, self.offset_))
        self._keep(early)

    def _keep(self, early: _Rows | None) -> None:
        self._early = _Rows(*map(np.copy, early)) if early and len(early.x) < SETTLED_ROWS else None

    def _relearn(self, model: OSELM, rows: _Rows) -> None:
        """Take the scaling from these rows, and learn them from the start."""
        columns, shares = rows.x.shape[1], rows.weights / rows.weights.sum()
        # With few columns a useful function has to bend more, and there are rows enough to afford that.
        scale = max(0.25, 2 / columns) if self.input_scale == "auto" else self.input_scale
        if isinstance(scale, str) or not 0 < scale < math.inf:
            raise MvpdError(f"input_scale must be 'auto' or a positive number, not {scale!r}")
        mean, spread, offset = np.zeros(columns), np.ones(columns), np.zeros(rows.targets.shape[1])
        if self.standardize:
            # einsum uses no BLAS, whose threads would wake and then hold up torch's.
            mean, offset = np.einsum("r,rc", shares, rows.x), np.einsum("r,rc", shares, rows.targets)
            centred = rows.x - mean
            spread = np.sqrt(np.einsum("r,rc,rc->c", shares, centred, centred))
            spread[spread <= 1e-12 * np.abs(mean)] = 1  # constant so far, but it may vary in later chunks
        factor = scale * input_gain(columns) / spread
        model.fit(*_prepared(rows, mean, factor, offset))
        self.model_, self.mean_, self.factor_, self.offset_, self._scaled_on = model, mean, factor, offset, len(rows.x)

    def _outputs(self, X: Any) -> np.ndarray:
        """(rows, outputs)."""
        if not self._needs_no_checks(X):
            check_is_fitted(self)
            X = validate_data(self, X, reset=False, dtype=np.float64)
        device, starts = self.model_.beta.device, range(0, len(X), PREDICTED_AT_ONCE)
        parts = ((X[start : start + PREDICTED_AT_ONCE] - self.mean_) * self.factor_ for start in starts)
        outputs = [self.model_(torch.from_numpy(part).to(device)) for part in parts]
        return torch.cat(outputs).cpu().numpy() + self.offset_

    def _needs_no_checks(self, X: Any, *y: Any) -> bool:
        """Whether these are plain arrays that `validate_data` would pass. For one row it takes most of the time."""
        if type(X) is not np.ndarray or not self.__sklearn_is_fitted__() or hasattr(self, "feature_names_in_"):
            return False
        if X.dtype != np.float64 or X.shape[1:] != self.mean_.shape or not (len(X) and np.isfinite(X).all()):
            return False
        return all(type(v) is np.ndarray and v.shape == (len(X),) and v.dtype.kind in "biufU" for v in y)


class OSELMClassifier(ClassifierMixin, _Estimator):
    """Any number of classes, from raw or standardised columns. The fitted `OSELM` is `model_`.

    `predict_proba` is the softmax of the outputs; wrap it in `CalibratedClassifierCV` for calibrated values.

    Args:
        hidden: the number of random units.
        ridge: the penalty on the output weights. More is smoother.
        activation: `tanh`, `sigmoid`, `relu` or `sine`.
        standardize: whether to give each column a mean of 0 and a standard deviation of 1, and to centre the
            targets. `partial_fit` keeps a stream's first 2,000 rows until it has settled that scaling on them.
        input_scale: the typical size of a unit's input; smaller is more nearly linear. `auto` is 2 divided by
            the number of columns, and at least 0.25.
        forgetting: each new row multiplies the weight of all earlier rows by this.
        random_state: decides the random units.
        device: where the network lives, as torch names it.

    >>> OSELMClassifier().partial_fit([[0.0], [1.0]], ["a", "b"], classes=["a", "b", "c"]).predict([[1.0]])[0]
    np.str_('b')
    """

    classes_: np.ndarray

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn X (rows, columns) and its labels (rows,) from the start."""
        return self._begin(X, y, None, sample_weight)

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Learn one chunk. The first call needs `classes`: every label that will ever come."""
        if not self.__sklearn_is_fitted__():
            if classes is None:
                raise MvpdError("classes must be passed on the first call to partial_fit")
            return self._begin(X, y, classes, sample_weight)
        if classes is not None and not np.array_equal(np.unique(classes), self.classes_):
            raise MvpdError(f"classes={classes} differs from the first call's {self.classes_}")
        if not self._needs_no_checks(X, y):
            X, y = validate_data(self, X, y, reset=False, dtype=np.float64)
        self._continue(_rows(X, _class_targets(y, self.classes_), sample_weight))
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        """(rows, classes), or with two classes (rows,), where above 0 means the second."""
        outputs = self._outputs(X)
        return outputs[:, 1] - outputs[:, 0] if len(self.classes_) == 2 else outputs

    def predict_proba(self, X: Any) -> np.ndarray:
        """The probability of each class, (rows, classes), in the order of `classes_`. It is not calibrated."""
        return torch.from_numpy(self._outputs(X)).softmax(dim=1).numpy()

    def predict(self, X: Any) -> np.ndarray:
        """The label of each row."""
        best = self._outputs(X).argmax(axis=1)
        return self.classes_[best]

    def _begin(self, X: Any, y: Any, classes: Any, sample_weight: Any) -> Self:
        X, y = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(y)
        known = unique_labels(y if classes is None else classes)
        self._start(_rows(X, _class_targets(y, known), sample_weight), streaming=classes is not None)
        self.classes_ = known
        return self


class OSELMRegressor(RegressorMixin, _Estimator):
    """One number a row, or several, from raw or standardised columns. It takes the arguments of `OSELMClassifier`.

    >>> x = np.linspace(0, 100, 200)[:, None]
    >>> OSELMRegressor().fit(x, 3 * x[:, 0] + 1000).predict([[50]]).round(-1)
    array([1150.])
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn X (rows, columns) and y (rows,) or (rows, outputs) from the start."""
        return self._learn(X, y, sample_weight, afresh=True, streaming=False)

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Add the chunk X (rows, columns) and its targets y to what has been learned."""
        return self._learn(X, y, sample_weight, afresh=not self.__sklearn_is_fitted__(), streaming=True)

    def predict(self, X: Any) -> np.ndarray:
        """(rows,) or (rows, outputs), as `y` was."""
        return self._outputs(X).reshape(-1, *self._target_shape)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _learn(self, X: Any, y: Any, sample_weight: Any, afresh: bool, streaming: bool) -> Self:
        if afresh or not self._needs_no_checks(X, y):
            X, y = validate_data(self, X, y, reset=afresh, dtype=np.float64, multi_output=True, y_numeric=True)
        rows = _rows(X, np.asarray(y, dtype=np.float64).reshape(len(X), -1), sample_weight)
        if afresh:
            self._start(rows, streaming)
            self._target_shape = y.shape[1:]
        elif rows.targets.shape[1] != len(self.offset_):
            raise MvpdError(f"y has {rows.targets.shape[1]} column(s), and the first chunk's had {len(self.offset_)}")
        else:
            self._continue(rows)
        return self


def _rows(x: np.ndarray, targets: np.ndarray, sample_weight: Any) -> _Rows:
    if sample_weight is None:
        return _Rows(x, targets, np.ones(len(x)))
    weights = np.asarray(sample_weight, dtype=np.float64)
    if weights.shape != (len(x),) or not ((weights >= 0) & (weights < math.inf)).all():
        raise MvpdError(f"sample_weight needs the shape ({len(x)},), and finite values of 0 or more")
    return _Rows(x, targets, weights)


def _class_targets(y: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """(rows, classes): 1 for the row's class and -1 for the others."""
    if undeclared := set(y.tolist()) - set(classes.tolist()):
        raise MvpdError(f"y holds {list(undeclared)[:10]}, which the classes {classes.tolist()} do not include")
    return np.where(y[:, None] == classes, 1.0, -1.0)


def _prepared(
    rows: _Rows, mean: np.ndarray, factor: np.ndarray, offset: np.ndarray
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor | None]:
    """The arguments of the network's `fit`."""
    x = rows.x - mean
    x *= factor
    weights = None if (rows.weights == 1).all() else torch.from_numpy(rows.weights.copy())
    return torch.from_numpy(x), torch.from_numpy(rows.targets - offset), weights
