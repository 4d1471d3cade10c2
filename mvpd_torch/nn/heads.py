"""From the networks' outputs for a visit to its answer."""

import torch
from torch import Tensor, nn


class Head(nn.Module):
    """Maps outputs (visits, branches, outputs), NaN where a visit lacks a branch's kind, to answers (visits, ...).

    Each combination of branches that a visit may have has its own calibration.
    """

    slopes: Tensor  # (combinations, branches); bit b of a combination's index is set if it has branch b
    intercepts: Tensor  # (combinations,), or with several classes (combinations, classes)

    def __init__(self, branches: int, **shapes: list[int]) -> None:
        super().__init__()
        for name, shape in ({"slopes": [2**branches, branches], "intercepts": [2**branches]} | shapes).items():
            self.register_buffer(name, torch.zeros(shape, dtype=torch.float64))

    @property
    def decision_threshold(self) -> float:
        """NaN unless there are two classes."""
        return float(getattr(self, "threshold", torch.nan))

    @staticmethod
    def scores(outputs: Tensor) -> Tensor:
        """What the slopes multiply: (..., outputs) -> (..., scores)."""
        return outputs

    @staticmethod
    def combinations(outputs: Tensor) -> Tensor:
        """(visits, branches, outputs) -> (visits,)."""
        return (~outputs[..., 0].isnan() * 2 ** torch.arange(outputs.shape[1], device=outputs.device)).sum(1)

    def joined(self, outputs: Tensor) -> Tensor:
        """(visits, branches, outputs) -> (visits, scores)."""
        combinations = self.combinations(outputs)
        weighted = self.slopes[combinations][..., None] * self.scores(outputs).nan_to_num()
        return weighted.sum(1) + self.intercepts.view(len(self.slopes), -1)[combinations]

    def decide(self, answers: Tensor) -> Tensor:
        """The class index or the number for each answer, (visits,). This is the only decision rule."""
        raise NotImplementedError


class TwoClassHead(Head):
    """The positive class's probability, (visits,). As in the paper, output 0 is that class and output 1 the other."""

    threshold: Tensor  # on the probability

    def __init__(self, branches: int) -> None:
        super().__init__(branches, threshold=[])

    @staticmethod
    def scores(outputs: Tensor) -> Tensor:
        return (outputs[..., :1] - outputs[..., 1:]) / 2

    def forward(self, outputs: Tensor) -> Tensor:
        return self.joined(outputs)[:, 0].sigmoid()

    def decide(self, answers: Tensor) -> Tensor:
        return (answers >= self.threshold).long()


class SeveralClassHead(Head):
    """Each class's probability, (visits, classes). The class whose probability most exceeds its `priors` wins."""

    priors: Tensor  # (classes,)

    def __init__(self, branches: int, classes: int) -> None:
        super().__init__(branches, intercepts=[2**branches, classes], priors=[classes])

    def forward(self, outputs: Tensor) -> Tensor:
        return self.joined(outputs).softmax(1)

    def decide(self, answers: Tensor) -> Tensor:
        return (answers / self.priors).argmax(1)


class NumberHead(Head):
    """The estimate, and the low and high end of its prediction interval: (visits, 3)."""

    reaches: Tensor  # (combinations,): half the interval's width
    limits: Tensor  # (2,): the ends of the scale

    def __init__(self, branches: int) -> None:
        super().__init__(branches, reaches=[2**branches], limits=[2])

    def forward(self, outputs: Tensor) -> Tensor:
        values = self.joined(outputs)[:, 0].clamp(self.limits[0], self.limits[1])
        reaches = self.reaches[self.combinations(outputs)]
        return torch.stack([values, values - reaches, values + reaches], 1).clamp(self.limits[0], self.limits[1])

    def decide(self, answers: Tensor) -> Tensor:
        return answers[:, 0]
