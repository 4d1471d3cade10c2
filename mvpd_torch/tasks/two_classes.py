"""A question with two answers: targets, Platt scaling and the threshold."""

from dataclasses import dataclass
from typing import Any

from torch import Tensor

from mvpd_torch.config import ModelConfig
from mvpd_torch.nn.heads import Head, TwoClassHead
from mvpd_torch.nn.logistic import fit_logistic
from mvpd_torch.nn.scorer import class_targets
from mvpd_torch.tasks.scored import Scored
from mvpd_torch.tasks.task import CLOSE_LOG_ODDS, Answer, Task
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

    def answers(self, head: Head, answers: Tensor) -> list[Answer]:
        assert isinstance(head, TwoClassHead)
        close = (answers.logit(1e-12) - head.threshold.logit(1e-12)).abs() < CLOSE_LOG_ODDS
        return [
            Answer(self.classes[decision], p, {self.classes[1]: p, self.classes[0]: 1 - p}, close_call=is_close)
            for decision, p, is_close in zip(*(x.tolist() for x in (head.decide(answers), answers, close)), strict=True)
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
        return fit_logistic(scores[..., 0], targets, weights)

    def _set_decision(
        self, head: TwoClassHead, left_out: Tensor, targets: Tensor, weights: Tensor, config: ModelConfig
    ) -> None:
        if config.sensitivity is not None:
            positive = targets.bool()
            descending, order = head(left_out)[positive].sort(descending=True)
            found = weights[positive][order].cpu().cumsum(0)  # on CUDA, that sum has no deterministic form
            head.threshold = descending[int((found / found[-1] < config.sensitivity - 1e-9).sum())]
        else:
            # The prevalence is best for balanced accuracy. Without balancing, the larger output wins, as in the paper.
            head.threshold = head.intercepts[0 if config.balanced else -1].sigmoid()
