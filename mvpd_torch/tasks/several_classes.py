"""A question with three answers or more: targets, softmax calibration and the decision."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from torch import Tensor, nn

from mvpd_torch.config import ModelConfig
from mvpd_torch.nn.heads import Head, SeveralClassHead
from mvpd_torch.tasks.scored import Scored
from mvpd_torch.tasks.several_class_metrics import ScoredSeveralClasses
from mvpd_torch.tasks.task import CLOSE_LOG_ODDS, Answer, Task, calibrate_classes


@dataclass(frozen=True)
class SeveralClasses(Task):
    TYPE, SCORED = "several classes", ScoredSeveralClasses

    @property
    def title(self) -> str:
        return f"{self.name} in {len(self.classes)} classes"

    def encode(self, targets: Tensor) -> Tensor:
        return 2 * (nn.functional.one_hot(targets, self.outputs).double() - 1 / self.outputs)

    def head(self, branches: int) -> SeveralClassHead:
        return SeveralClassHead(branches, self.outputs)

    def answers(self, head: Head, answers: Tensor, people: Tensor) -> list[Answer]:
        assert isinstance(head, SeveralClassHead)
        best, next_best = head.advantages(answers, people).topk(2).values.log().T
        columns = head.decide(answers, people), answers, best - next_best < CLOSE_LOG_ODDS
        return [
            Answer(self.classes[index], row[index], dict(zip(self.classes, row, strict=True)), close_call=is_close)
            for index, row, is_close in zip(*(column.tolist() for column in columns), strict=True)
        ]

    def columns(self, scored: Scored) -> dict[str, list]:
        assert isinstance(scored, ScoredSeveralClasses)
        truth, label = ([self.classes[index] for index in x.tolist()] for x in (scored.truth, scored.predicted))
        each = {f"probability_{name}": scored.scores[:, index].tolist() for index, name in self.shown_classes}
        return {"truth": truth, "label": label, "probability": scored.of_the_label().scores.tolist()} | each

    def counts(self, scored: Scored, repeats: int = 1) -> dict[str, Any]:
        """By the true class, and then by the label."""
        cells = np.bincount(scored.truth * self.outputs + scored.predicted, minlength=self.outputs**2)
        rows: list = (cells / repeats if repeats > 1 else cells).reshape(self.outputs, -1).tolist()
        return {name: dict(zip(self.classes, row, strict=True)) for name, row in zip(self.classes, rows, strict=True)}

    def _baseline(self, targets: Tensor, weights: Tensor, shares: Tensor) -> Tensor:
        return shares.log()

    def _regress(self, scores: Tensor, targets: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
        return calibrate_classes(scores, targets, weights)

    def _set_decision(
        self, head: SeveralClassHead, left_out: Tensor, targets: Tensor, weights: Tensor, config: ModelConfig
    ) -> None:
        """Dividing by the classes' shares is best for balanced accuracy. Without balancing, the likeliest wins."""
        head.priors = (head.intercepts[0] * config.balanced).softmax(0)
