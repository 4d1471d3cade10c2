"""From one kind of feature vector to the network's outputs."""

import math
from collections.abc import Callable
from typing import Self

import torch
from torch import Tensor, nn

from mvpd_torch.nn.elm import ELM, keep_float64
from mvpd_torch.nn.familiarity import Familiarity
from mvpd_torch.nn.oselm import OSELM

TILE_ROWS = 2048


def input_gain(in_features: int) -> float:
    """The factor on standardised inputs that gives each hidden unit a drive of variance 1."""
    return math.sqrt(3 / in_features)


def class_targets(classes: Tensor, count: int) -> Tensor:
    """(rows,) class indices -> (rows, count): 1 for the row's class and -1 for the others."""
    return nn.functional.one_hot(classes, count).double() * 2 - 1


class Scorer(nn.Module):
    """A scaler and a network, with the record of what their training features looked like."""

    mean: Tensor  # (in_features,)
    spread: Tensor  # (in_features,)
    clip: Tensor  # in standard deviations
    gain: Tensor
    class_weights: Tensor  # (classes,): the factor on the weight of each class's rows
    centre: Tensor  # taken off the targets, because the network has no intercept

    def __init__(self, network: ELM) -> None:
        super().__init__()
        self.network = network
        self.familiarity = Familiarity(network.in_features)
        inputs, outputs = [network.in_features], [network.out_features]
        for name, shape in {"mean": inputs, "spread": inputs, "clip": [], "gain": [], "class_weights": outputs}.items():
            self.register_buffer(name, network.beta.new_ones(shape))
        self.register_buffer("centre", network.beta.new_zeros(()))

    @property
    def oselm(self) -> OSELM:
        if not isinstance(self.network, OSELM):
            raise TypeError("a model file cannot learn; `update` continues from the run folder")
        return self.network

    def forward(self, features: Tensor) -> Tensor:
        """(rows, in_features) -> (rows, outputs)."""
        return torch.cat([self.network(self.inputs(tile)) for tile in features.split(TILE_ROWS)])

    def inputs(self, features: Tensor) -> Tensor:
        """What the network is given: (rows, in_features), standardised, clipped and scaled."""
        standardised = (features.to(self.mean) - self.mean) / self.spread
        return standardised.clamp(-self.clip, self.clip) * self.gain

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        return super()._apply(keep_float64(fn), recurse)
