"""The OSELM as a scikit-learn classifier."""

from typing import Any, Self

import numpy as np
import torch
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets, unique_labels
from sklearn.utils.validation import check_is_fitted, validate_data

from mvpd_torch.errors import MvpdError
from mvpd_torch.nn.oselm import OSELM
from mvpd_torch.nn.scorer import class_targets, input_gain

PREDICTED_AT_ONCE = 2048


class OSELMClassifier(ClassifierMixin, BaseEstimator):
    """Expects standardised inputs, as after a `StandardScaler`. The fitted `OSELM` is `model_`.

    `predict_proba` is the softmax of the outputs; wrap it in `CalibratedClassifierCV` for calibrated values.

    >>> OSELMClassifier().partial_fit([[0.0], [1.0]], ["a", "b"], classes=["a", "b", "c"]).predict([[1.0]])[0]
    np.str_('b')
    """

    classes_: np.ndarray
    model_: OSELM

    def __init__(
        self,
        hidden: int = 200,
        ridge: float = 1.0,
        *,
        activation: str = "tanh",
        forgetting: float = 1.0,
        random_state: Any = 0,
        device: str = "cpu",
    ) -> None:
        self.hidden = hidden
        self.ridge = ridge
        self.activation = activation
        self.forgetting = forgetting
        self.random_state = random_state
        self.device = device

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        if sample_weight is not None and not np.asarray(sample_weight).any():
            raise MvpdError("sample_weight must hold at least one weight above zero")
        return self._learn(X, y, None, sample_weight, afresh=True)

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Learn one chunk. The first call needs `classes`: every label that will ever come."""
        afresh = not self.__sklearn_is_fitted__()
        if afresh and classes is None:
            raise MvpdError("classes must be passed on the first call to partial_fit")
        if not afresh and classes is not None and not np.array_equal(np.unique(classes), self.classes_):
            raise MvpdError(f"classes={classes} differs from the first call's {self.classes_}")
        return self._learn(X, y, classes, sample_weight, afresh)

    def decision_function(self, X: Any) -> np.ndarray:
        outputs = self._outputs(X).numpy()
        return outputs[:, 1] - outputs[:, 0] if len(self.classes_) == 2 else outputs

    def predict_proba(self, X: Any) -> np.ndarray:
        return self._outputs(X).softmax(dim=1).numpy()

    def predict(self, X: Any) -> np.ndarray:
        best = self._outputs(X).numpy().argmax(axis=1)
        return self.classes_[best]

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def _learn(self, X: Any, y: Any, classes: Any, sample_weight: Any, afresh: bool) -> Self:
        X, y = validate_data(self, X, y, reset=afresh, dtype=np.float64)
        if afresh:
            check_classification_targets(y)
            known = unique_labels(y if classes is None else classes)
            seed = check_random_state(self.random_state).randint(2**31)
            options: dict[str, Any] = {"activation": self.activation, "forgetting": self.forgetting}
            model = OSELM(X.shape[1], self.hidden, len(known), self.ridge, seed, **options).to(self.device)
        else:
            known, model = self.classes_, self.model_
        if undeclared := set(y.tolist()) - set(known.tolist()):
            raise MvpdError(f"y holds {list(undeclared)[:10]}, which the classes {known.tolist()} do not include")
        targets = class_targets(torch.from_numpy(np.searchsorted(known, y)), len(known))
        weights = None if sample_weight is None else np.asarray(sample_weight, dtype=np.float64).copy()
        model.partial_fit(self._inputs(X), targets, weights)  # type: ignore[arg-type]
        self.classes_, self.model_ = known, model
        return self

    def _outputs(self, X: Any) -> torch.Tensor:
        check_is_fitted(self)
        inputs = self._inputs(validate_data(self, X, reset=False, dtype=np.float64))
        device = self.model_.beta.device
        return torch.cat([self.model_(part.to(device)) for part in inputs.split(PREDICTED_AT_ONCE)]).cpu()

    @staticmethod
    def _inputs(X: np.ndarray) -> torch.Tensor:
        return torch.from_numpy(X * input_gain(X.shape[1]))
