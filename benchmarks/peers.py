"""Other OSELMs, given our random layer so that their results can be compared with ours."""

import numpy as np
import torch

from mvpd_torch import OSELM


class Hpelm:
    def __init__(self, like: OSELM) -> None:
        import hpelm

        self.model = hpelm.ELM(like.in_features, like.out_features, norm=like.ridge)
        # Its sigmoid is 1 / (1 + exp(x)).
        self.model.add_neurons(like.hidden, "sigm", -like.weight.cpu().numpy(), -like.bias.cpu().numpy())

    def partial_fit(self, x: np.ndarray, targets: np.ndarray) -> None:
        self.model.nnet.add_batch(x, targets)
        self.model.nnet.solve()

    def fit(self, x: np.ndarray, targets: np.ndarray) -> None:
        self.model.train(x, targets, "r")

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return self.model.predict(x)


class Pyoselm:
    """Its Woodbury form. It has no ridge, so it is started from the state that one gives."""

    def __init__(self, like: OSELM) -> None:
        from pyoselm import OSELMRegressor
        from scipy.special import expit

        weight, bias = like.weight.cpu().numpy(), like.bias.cpu().numpy()

        class Layer:  # spares it redrawing its weights for every chunk, too
            def fit_transform(self, x: np.ndarray) -> np.ndarray:
                return expit(x @ weight + bias)

        self.model = OSELMRegressor(like.hidden, use_woodbury=True)
        self.model._create_random_layer = Layer
        self.model.P, self.model.beta = np.eye(like.hidden) / like.ridge, np.zeros(like.beta.shape)
        self.partial_fit, self.predict = self.model.partial_fit, self.model.predict

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return self.predict(x)


class Pyrcn:
    def __init__(self, like: OSELM) -> None:
        from pyrcn.base.blocks import PredefinedWeightsInputToNode
        from pyrcn.extreme_learning_machine import ELMRegressor
        from pyrcn.linear_model import IncrementalRegression

        layer = PredefinedWeightsInputToNode(
            like.weight.cpu().numpy(),
            predefined_bias_weights=like.bias.cpu().numpy()[:, None],
            input_activation="logistic",
            bias_scaling=1.0,
        )
        readout = IncrementalRegression(alpha=like.ridge, fit_intercept=False)
        self.model = ELMRegressor(input_to_node=layer, regressor=readout)
        self.partial_fit = self.model.partial_fit

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return self.model.predict(x)


class Textbook:
    """The paper's formulas, typed into torch. It runs on any device."""

    def __init__(self, like: OSELM) -> None:
        self.weight, self.bias, self.P, self.beta = like.weight, like.bias, like.P.clone(), like.beta.clone()

    def partial_fit(self, x: torch.Tensor, targets: torch.Tensor) -> None:
        H, P = torch.sigmoid(x @ self.weight + self.bias), self.P
        inner = torch.eye(len(H), dtype=H.dtype, device=H.device) + H @ P @ H.T
        self.P = P - P @ H.T @ torch.linalg.inv(inner) @ (H @ P)
        self.beta = self.beta + self.P @ (H.T @ (targets - H @ self.beta))

    def __call__(self, x: torch.Tensor) -> torch.Tensor:
        return torch.sigmoid(x @ self.weight + self.bias) @ self.beta
