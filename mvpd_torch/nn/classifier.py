"""From a feature vector to a calibrated probability."""

import math
from collections.abc import Callable
from typing import Self

import torch
from torch import Tensor, nn

from mvpd_torch.nn.elm import ELM, keep_float64
from mvpd_torch.nn.oselm import OSELM


def input_gain(in_features: int) -> float:
    """The factor on standardised inputs that gives each hidden unit a drive of variance 1."""
    return math.sqrt(3 / in_features)


def class_targets(classes: Tensor, count: int) -> Tensor:
    """(rows,) class indices -> (rows, count): 1 for the row's class and -1 for the others."""
    return nn.functional.one_hot(classes, count).double() * 2 - 1


class Classifier(nn.Module):
    """Scaler, network and calibration. As in the paper, output 0 is the positive class and output 1 the other.

    `features` is (rows, in_features) and `labels` is (rows,), true for the positive class.
    """

    mean: Tensor  # (in_features,)
    spread: Tensor  # (in_features,)
    clip: Tensor  # in standard deviations
    gain: Tensor
    class_weights: Tensor  # (2,): negative, positive
    slope: Tensor
    intercept: Tensor
    threshold: Tensor  # on the probability
    novelty_limit: Tensor

    def __init__(self, network: ELM) -> None:
        super().__init__()
        self.network = network
        shapes = {"mean": [network.in_features], "spread": [network.in_features], "class_weights": [2]}
        for name in (*shapes, "clip", "gain", "slope", "intercept", "threshold", "novelty_limit"):
            self.register_buffer(name, network.beta.new_ones(shapes.get(name, [])))

    @property
    def oselm(self) -> OSELM:
        if not isinstance(self.network, OSELM):
            raise TypeError("a model file cannot learn; `update` continues from the run folder")
        return self.network

    def forward(self, features: Tensor) -> Tensor:
        """The positive class's probability, (rows,)."""
        return self.calibrated(self.score(self.network(self.inputs(features))))

    def inputs(self, features: Tensor) -> Tensor:
        return self._standardised(features).clamp(-self.clip, self.clip) * self.gain

    @staticmethod
    def score(outputs: Tensor) -> Tensor:
        """(..., 2) -> (...,): above 0 where the positive class's output is the larger."""
        return (outputs[..., 0] - outputs[..., 1]) / 2

    def calibrated(self, scores: Tensor) -> Tensor:
        return torch.sigmoid(self.slope * scores + self.intercept)

    def novelty(self, features: Tensor) -> Tensor:
        """The RMS distance from the training mean in standard deviations, (rows,)."""
        return self._standardised(features).square().mean(dim=-1).sqrt()

    def chunk(self, features: Tensor, labels: Tensor, weights: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """What the network learns from these rows: inputs, targets and class-weighted weights."""
        classes = labels.to(self.mean.device).long()
        weights = weights.to(self.mean) * self.class_weights[classes]
        return self.inputs(features), class_targets(1 - classes, 2), weights

    def _standardised(self, features: Tensor) -> Tensor:
        return (features.to(self.mean) - self.mean) / self.spread

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        return super()._apply(keep_float64(fn), recurse)
