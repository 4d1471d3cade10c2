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

    def situations(self, outputs: Tensor, ages_and_sexes: Tensor) -> Tensor:
        """All besides its answer that a visit's decision may follow: its age, sex and combination, (visits, 3)."""
        return torch.cat([ages_and_sexes.to(outputs), self.combinations(outputs)[:, None]], 1)

    def joined(self, outputs: Tensor) -> Tensor:
        """(visits, branches, outputs) -> (visits, scores)."""
        combinations = self.combinations(outputs)
        weighted = self.slopes[combinations][..., None] * self.scores(outputs).nan_to_num()
        return weighted.sum(1) + self.intercepts.view(len(self.slopes), -1)[combinations]

    def decide(self, answers: Tensor, people: Tensor | None = None) -> Tensor:
        """The class index or the number for each answer, (visits,). This is the only decision rule.

        `people` (visits, 3) holds the `situations`. The sex is 1 for female or 0 for male, and NaN means unknown.
        """
        raise NotImplementedError

    @property
    def follows(self) -> list[str]:
        """Which of "age" and "sex" move the decision."""
        return []


class ClassHead(Head):
    """Its decision allows for the shift of the scores that is usual at a person's age and sex."""

    # By combination, since one that hears less also hears less of the age, and by what is known (1 age, 2 sex, 3 both).
    shifts: Tensor  # (combinations, 4, 3, scores): a constant, the shift for a year, and that for a woman
    age_limits: Tensor  # (2,): younger and older people are taken as of these ages

    def __init__(self, branches: int, scores: int, **shapes: list[int]) -> None:
        super().__init__(branches, shifts=[2**branches, 4, 3, scores], age_limits=[2], **shapes)

    @property
    def follows(self) -> list[str]:
        moves = self.shifts[:, -1, 1:].abs().sum((0, 2)).tolist()
        return [trait for trait, move in zip(("age", "sex"), moves, strict=True) if move]

    def shift(self, people: Tensor) -> Tensor:
        """(visits, 3) -> (visits, scores), in log odds."""
        ages, sexes, combinations = people.to(self.shifts).T
        known = ages.isfinite() + 2 * sexes.isfinite()
        terms = torch.stack([torch.ones_like(ages), ages.clamp(*self.age_limits), sexes], 1).nan_to_num()
        return (terms[..., None] * self.shifts[combinations.long(), known]).sum(1)


class TwoClassHead(ClassHead):
    """The positive class's probability, (visits,). As in the paper, output 0 is that class and output 1 the other."""

    threshold: Tensor  # on the probability, for someone of unknown age and sex

    def __init__(self, branches: int) -> None:
        super().__init__(branches, 1, threshold=[])

    @staticmethod
    def scores(outputs: Tensor) -> Tensor:
        return (outputs[..., :1] - outputs[..., 1:]) / 2

    def forward(self, outputs: Tensor) -> Tensor:
        return self.joined(outputs)[:, 0].sigmoid()

    def thresholds(self, people: Tensor) -> Tensor:
        """(visits, 3) -> (visits,)."""
        shift = self.shift(people)[:, 0]
        return self.threshold.where(shift == 0, (self.threshold.logit() + shift).sigmoid())

    def decide(self, answers: Tensor, people: Tensor | None = None) -> Tensor:
        return (answers >= (self.threshold if people is None else self.thresholds(people))).long()


class SeveralClassHead(ClassHead):
    """Each class's probability, (visits, classes). The class whose probability most exceeds its `priors` wins."""

    priors: Tensor  # (classes,)

    def __init__(self, branches: int, classes: int) -> None:
        super().__init__(branches, classes, intercepts=[2**branches, classes], priors=[classes])

    def forward(self, outputs: Tensor) -> Tensor:
        return self.joined(outputs).softmax(1)

    def advantages(self, answers: Tensor, people: Tensor | None) -> Tensor:
        """(visits, classes): how many times more probable each class is than is usual for such a person."""
        return answers / (self.priors if people is None else self.priors * self.shift(people).exp())

    def decide(self, answers: Tensor, people: Tensor | None = None) -> Tensor:
        return self.advantages(answers, people).argmax(1)


class NumberHead(Head):
    """The estimate, and the low and high end of its prediction interval: (visits, 3).

    A model knows nothing beyond the values that it learned. The estimate therefore stops at their `limits`, and an
    interval that reaches one is open there, with an infinite end. Only a limit of 0 is taken as the end of the scale.
    """

    reaches: Tensor  # (combinations,): half the interval's width
    limits: Tensor  # (2,): round numbers that enclose the training values

    def __init__(self, branches: int) -> None:
        super().__init__(branches, reaches=[2**branches], limits=[2])

    def forward(self, outputs: Tensor) -> Tensor:
        values = self.joined(outputs)[:, 0].clamp(self.limits[0], self.limits[1])
        reaches = self.reaches[self.combinations(outputs)]
        beyond = torch.where(self.limits == 0, self.limits, self.limits.new_tensor([-torch.inf, torch.inf]))
        lows = (values - reaches).where(values - reaches > self.limits[0], beyond[0])
        highs = (values + reaches).where(values + reaches < self.limits[1], beyond[1])
        return torch.stack([values, lows, highs], 1)

    def decide(self, answers: Tensor, people: Tensor | None = None) -> Tensor:
        return answers[:, 0]
