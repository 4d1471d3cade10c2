"""From the networks' outputs for a visit to its answer."""

import torch
from torch import Tensor, nn


class Head(nn.Module):
    """Maps outputs (visits, branches, outputs), NaN where a visit lacks a branch's kind, to answers (visits,)."""

    threshold: Tensor

    def decide(self, answers: Tensor) -> Tensor:
        """The class index for each answer, (visits,)."""
        raise NotImplementedError


class TwoClassHead(Head):
    """The positive class's probability. Each combination of branches that a visit may have has its own calibration.

    As in the paper, output 0 is the positive class and output 1 the other.
    """

    slopes: Tensor  # (combinations, branches); bit b of a combination's index is set if it has branch b
    intercepts: Tensor  # (combinations,)
    threshold: Tensor  # on the probability

    def __init__(self, branches: int) -> None:
        super().__init__()
        for name, shape in {"slopes": [2**branches, branches], "intercepts": [2**branches], "threshold": []}.items():
            self.register_buffer(name, torch.zeros(shape, dtype=torch.float64))

    @staticmethod
    def scores(outputs: Tensor) -> Tensor:
        """(..., 2) -> (...,): above 0 where the positive class's output is the larger."""
        return (outputs[..., 0] - outputs[..., 1]) / 2

    def forward(self, outputs: Tensor) -> Tensor:
        scores = self.scores(outputs)
        combination = (~scores.isnan() * 2 ** torch.arange(scores.shape[1], device=scores.device)).sum(1)
        return torch.sigmoid((self.slopes[combination] * scores.nan_to_num()).sum(1) + self.intercepts[combination])

    def decide(self, answers: Tensor) -> Tensor:
        """1 from the threshold up. This is the only decision rule."""
        return (answers >= self.threshold).long()
