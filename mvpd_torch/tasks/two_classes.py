"""A question with two answers: targets, Platt scaling and the threshold."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from torch import Tensor
from torch.nn.functional import pad

from mvpd_torch.config import ModelConfig
from mvpd_torch.nn.heads import Head, TwoClassHead
from mvpd_torch.nn.scorer import class_targets
from mvpd_torch.tasks.age_and_sex import Trend
from mvpd_torch.tasks.scored import Scored
from mvpd_torch.tasks.task import CLOSE_LOG_ODDS, Answer, Task, calibrate_classes
from mvpd_torch.tasks.two_class_metrics import ScoredTwoClasses


@dataclass(frozen=True)
class TwoClasses(Task):
    """`classes` is the negative class, then the positive one."""

    TYPE, SCORED = "two classes", ScoredTwoClasses

    @property
    def title(self) -> str:
        subject = "" if self.column == "diagnosis" else f"{self.name}: "
        return f"{subject}{self.classes[1]} against {self.classes[0]}"

    @property
    def shown_classes(self) -> list[tuple[int, str]]:
        return super().shown_classes[::-1]

    def encode(self, targets: Tensor) -> Tensor:
        return class_targets(1 - targets, 2)

    def head(self, branches: int) -> TwoClassHead:
        return TwoClassHead(branches)

    def answers(self, head: Head, answers: Tensor, people: Tensor) -> list[Answer]:
        assert isinstance(head, TwoClassHead)
        negative, positive = self.classes
        thresholds = head.thresholds(people)
        close = (answers.logit(1e-12) - thresholds.logit(1e-12)).abs() < CLOSE_LOG_ODDS
        columns = head.decide(answers, people), answers, close, thresholds
        return [
            Answer(self.classes[decision], p, {positive: p, negative: 1 - p}, close_call=is_close, threshold=threshold)
            for decision, p, is_close, threshold in zip(*(column.tolist() for column in columns), strict=True)
        ]

    def columns(self, scored: Scored) -> dict[str, list]:
        truth, label = ([self.classes[index] for index in x.tolist()] for x in (scored.truth, scored.predicted))
        return {"truth": truth, "label": label, "probability": scored.scores.tolist()}

    def counts(self, scored: Scored, repeats: int = 1) -> dict[str, Any]:
        assert isinstance(scored, ScoredTwoClasses)
        return {name: count / repeats if repeats > 1 else count for name, count in scored.counts().items()}

    def _baseline(self, targets: Tensor, weights: Tensor, shares: Tensor) -> Tensor:
        return shares[1].logit()

    def _regress(self, scores: Tensor, targets: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
        slopes, intercepts = calibrate_classes(pad(scores, (1, 0)), targets, weights)  # the negative class scores 0
        return slopes, intercepts[1]

    def _set_decision(
        self, head: TwoClassHead, left_out: Tensor, targets: Tensor, weights: Tensor, config: ModelConfig
    ) -> None:
        if config.sensitivity is not None:
            positive = targets.bool()
            columns = (column[positive].cpu().numpy() for column in (head(left_out), weights))
            head.threshold.fill_(_reached_by(config.sensitivity, *columns))
        else:
            # The prevalence is best for balanced accuracy. Without balancing, the larger output wins, as in the paper.
            head.threshold = head.intercepts[0 if config.balanced else -1].sigmoid()

    def _further_shift(self, head: TwoClassHead, trend: Trend, scored: Scored, config: ModelConfig) -> float:
        if config.sensitivity is None:
            return 0
        margins = (scored.evidence() - trend.shifts)[scored.truth, 0] - float(head.threshold.logit(1e-9))
        rounding = 1e-9  # so that the visit which sets the threshold reaches it
        return _reached_by(config.sensitivity, margins, scored.weights[scored.truth]) - rounding


def _reached_by(share: float, scores: np.ndarray, weights: np.ndarray) -> float:
    """The highest of the `scores` (visits,) that this share of them reaches."""
    return -float(np.quantile(-scores, share - 1e-9, weights=weights, method="inverted_cdf"))
