"""A question with two answers: targets, calibration and threshold."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from mvpd_torch.config import ModelConfig
from mvpd_torch.nn.heads import Head, TwoClassHead
from mvpd_torch.nn.logistic import fit_logistic, weighted_moments
from mvpd_torch.nn.scorer import class_targets
from mvpd_torch.tasks.task import MIN_SPEAKERS, Task
from mvpd_torch.tasks.two_class_metrics import Scored

LEAST_SLOPE = 0.02  # per standard deviation of the score: a useless model gets flat odds, never reversed ones


@dataclass(frozen=True)
class TwoClasses(Task):
    """`classes` is the negative class, then the positive one."""

    TYPE = "two classes"

    def encode(self, targets: Tensor) -> Tensor:
        return class_targets(1 - targets, 2)

    def head(self, branches: int) -> TwoClassHead:
        return TwoClassHead(branches)

    def calibrated_head(self, left_out: Tensor, targets: Tensor, weights: Tensor, config: ModelConfig) -> TwoClassHead:
        """Platt scaling for each combination of branches, and the threshold.

        Every combination is calibrated at the prevalence among all visits, so having a kind of recording, or
        lacking it, says nothing about the class.
        """
        head, labels = self.head(left_out.shape[1]).to(left_out.device), targets.bool()
        scores, prevalence = head.scores(left_out), weights[labels].sum() / weights.sum()
        for combination in range(1, len(head.slopes)):
            branches = [branch for branch in range(scores.shape[1]) if combination >> branch & 1]
            complete = ~scores[:, branches].isnan().any(1)
            found = torch.bincount(targets[complete], weights[complete], minlength=2)
            if len(branches) > 1 and found.min() < MIN_SPEAKERS:  # too few visits have them all: average their odds
                alone = [2**branch for branch in branches]
                head.slopes[combination] = head.slopes[alone].mean(0)
                head.intercepts[combination] = head.intercepts[alone].mean()
                continue
            reweighted = weights * (torch.stack([1 - prevalence, prevalence]) * found.sum() / found)[targets]
            fitted = _rising_logistic(scores[complete][:, branches], labels[complete], reweighted[complete])
            head.slopes[combination, branches], head.intercepts[combination] = fitted

        head.intercepts[0] = prevalence.logit()  # for a visit with nothing to go by

        if config.sensitivity is not None:
            descending, order = head(left_out)[labels].sort(descending=True)
            reached = weights[labels][order].cumsum(0) / weights[labels].sum() >= config.sensitivity - 1e-9
            head.threshold = descending[reached][0]
        else:
            # The prevalence is best for balanced accuracy. Without balancing, the larger output wins, as in the paper.
            head.threshold = prevalence if config.balanced else head.intercepts[-1].sigmoid()
        return head

    def scored(self, head: Head, answers: Tensor, targets: np.ndarray, weights: np.ndarray) -> Scored:
        return Scored.of(targets, answers.cpu().numpy(), head.decide(answers).cpu().numpy(), weights)


def _rising_logistic(scores: Tensor, labels: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
    """Slopes (branches,), none of them negative, and the intercept, for scores (visits, branches)."""
    slopes, useful = scores.new_zeros(scores.shape[1]), list(range(scores.shape[1]))
    while useful:
        fitted, intercept = fit_logistic(scores[:, useful], labels, weights)
        strengths = fitted * weighted_moments(scores[:, useful], weights)[1]
        if strengths.min() >= LEAST_SLOPE:
            slopes[useful] = fitted
            return slopes, intercept
        del useful[int(strengths.argmin())]
    centres, spreads = weighted_moments(scores, weights)
    slopes = LEAST_SLOPE / spreads
    return slopes, (weights[labels].sum() / weights.sum()).logit() - slopes @ centres
