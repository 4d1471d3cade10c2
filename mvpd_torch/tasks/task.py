"""What every kind of task provides."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import one_hot

from mvpd_torch.config import ModelConfig
from mvpd_torch.corpus.recording import Recording
from mvpd_torch.corpus.tables.cells import is_blank, value_key
from mvpd_torch.errors import MvpdError
from mvpd_torch.nn.heads import ClassHead, Head
from mvpd_torch.nn.logistic import PRIOR_PRECISION, fit_softmax, weighted_moments
from mvpd_torch.tasks.age_and_sex import Trend, age_limits, trends
from mvpd_torch.tasks.scored import Scored

MIN_SPEAKERS = 5  # in each class
FEWEST_TO_FIT = 2  # speakers in each class, so that one can be left out
LEAST_SLOPE = 0.02  # per standard deviation of the score: a useless model gets flat answers, never reversed ones
CLOSE_LOG_ODDS = 0.4  # the voice then favours the chosen class over the next by less than 3 to 2
# Among few people, scores part the classes by luck. Up to `ENOUGH_SPEAKERS`, the calibration is therefore drawn towards
# flat probabilities, by about as much as gave the best log loss on other speakers of SVD.
ENOUGH_SPEAKERS = 100
SCEPTICISM = 1.5


@dataclass(frozen=True)
class Answer:
    """What a model says of one visit. `Prediction` describes the fields."""

    label: str | None = None
    probability: float | None = None
    probabilities: dict[str, float] = field(default_factory=dict)
    value: float | None = None
    interval: tuple[float, float] | None = None
    close_call: bool = False
    threshold: float | None = None
    beyond: str = ""


@dataclass(frozen=True)
class Task(ABC):
    """A question about one column of the manifest. A visit's target is the index of its class, or a number."""

    TYPE: ClassVar[str]
    SCORED: ClassVar[type[Scored]]
    STEADINESS: ClassVar[float] = 3.0  # the default `model.steadiness`: near a threshold, a small shift flips a label

    name: str
    column: str
    classes: list[str]  # a number has the single class of everyone
    values: list[list[str]]  # for each class, the values that belong to it. An empty list takes all others

    @property
    def title(self) -> str:
        return self.name

    @property
    def outputs(self) -> int:
        return len(self.classes)

    @property
    def shown_classes(self) -> list[tuple[int, str]]:
        """The index and name of each class, in the order of tables."""
        return list(enumerate(self.classes))

    def value(self, recording: Recording) -> str | None:
        """What the row says in the task's column, or None if that is not yet known."""
        cell = recording.cell(self.column)
        return None if cell is None or (is_unknown(cell) and value_key(cell) not in self._classes_by_value) else cell

    def class_of(self, recording: Recording) -> int | None:
        """None if the value is not yet known, or lies outside the task."""
        value, rest = self.value(recording), self.values.index([]) if [] in self.values else None
        return None if value is None else self._classes_by_value.get(value_key(value), rest)

    def targets(self, recordings: Sequence[Recording]) -> np.ndarray:
        return np.array([self.class_of(recording) for recording in recordings], dtype=int)

    def class_indices(self, targets: np.ndarray) -> np.ndarray:
        return targets.astype(int)

    def strata(self, targets: np.ndarray, persons: np.ndarray) -> np.ndarray:
        """(visits,): the groups of which every split and fold should get a like share."""
        return targets

    def speakers(self, targets: np.ndarray, persons: np.ndarray) -> dict[str, int]:
        """How many people each class has. Both arrays are (visits,)."""
        indices = self.class_indices(targets)
        return {name: len(set(persons[indices == index])) for index, name in self.shown_classes}

    def require(self, speakers: dict[str, int], only_tested: bool = False) -> None:
        """A corpus that is only tested may lack some of several classes."""
        if min(sorted(speakers.values())[-2 if only_tested else 0 :]) < MIN_SPEAKERS:
            raise MvpdError(
                f"task={self.name} needs at least {MIN_SPEAKERS} speakers in each class, and the data has "
                f"{' and '.join(f'{count} {name}' for name, count in speakers.items())}; "
                "`inspect` shows which tasks it supports"
            )

    def check(self, recordings: Sequence[Recording]) -> None:  # noqa: B027
        """Raise if the column holds something that the task cannot read."""

    def balance(self, targets: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """(classes,): the factors on `weights` that make every class count equally."""
        speakers = np.bincount(self.class_indices(targets), weights, minlength=len(self.classes))
        if round(speakers.min()) < FEWEST_TO_FIT:
            raise MvpdError(
                "training needs two speakers or more in each class, and "
                f"{self.classes[speakers.argmin()]} has {speakers.min():.0f}"
            )
        return speakers.mean() / speakers

    def centre(self, targets: np.ndarray, weights: np.ndarray) -> float:
        """What to take off the encoded targets, so that they average about 0."""
        return 0.0

    def calibrated_head(
        self,
        left_out: Tensor,
        targets: Tensor,
        weights: Tensor,
        config: ModelConfig,
        people: np.ndarray | None = None,
        proportions: Tensor | None = None,
    ) -> Head:
        """From each visit's left-out outputs (visits, branches, outputs), target, weight, and age and sex (visits, 2).

        Every combination of branches is calibrated at the classes' shares among all visits, so having a kind of
        recording, or lacking it, says nothing about the class. With `proportions` (branches,), the slopes keep those.
        """
        head = self.head(left_out.shape[1]).to(left_out.device)
        members = torch.from_numpy(np.eye(len(self.classes))[self.class_indices(targets.cpu().numpy())]).to(weights)
        scores, shares = head.scores(left_out), weights @ members / weights.sum()
        head.intercepts[0] = baseline = self._baseline(targets, weights, shares)  # for a visit with nothing to go by
        for combination in range(1, len(head.slopes)):
            branches = branches_of(combination)
            complete = ~scores[:, branches, 0].isnan().any(1)
            found = (weights * complete) @ members
            if len(branches) > 1 and found.min() < MIN_SPEAKERS:  # too few visits have them all: average their answers
                alone = [2**branch for branch in branches]
                head.slopes[combination] = head.slopes[alone].mean(0)
                head.intercepts[combination] = head.intercepts[alone].mean(0)
                continue
            reweighted = weights * (members @ (shares * found.sum() / found))
            mix = torch.eye(len(branches)).to(scores) if proportions is None else proportions[None, branches]
            mixed = mix @ scores[complete][:, branches]  # (visits, slopes to fit, scores)
            slopes, intercept = self._rising(mixed, targets[complete], reweighted[complete], baseline)
            head.slopes[combination, branches], head.intercepts[combination] = slopes @ mix, intercept
        self._set_decision(head, left_out, targets, weights, config)
        if isinstance(head, ClassHead) and people is not None and config.follow_age_sex:
            self._set_shifts(head, left_out, targets.cpu().numpy(), weights.cpu().numpy(), people, config)
        return head

    def scored(
        self, head: Head, outputs: Tensor, targets: np.ndarray, weights: np.ndarray, people: np.ndarray | None = None
    ) -> Scored:
        """The head's answers to `outputs`, with its decisions, beside the truth. They give the task's metrics."""
        answers = head(outputs)
        plain = self.SCORED.of(targets, answers.cpu().numpy(), head.decide(answers).cpu().numpy(), weights)
        if people is None:
            return plain
        own = head.decide(answers, head.situations(outputs, torch.from_numpy(people))).cpu().numpy()
        return replace(plain, predicted=own.astype(plain.predicted.dtype))

    def to_json(self) -> dict[str, Any]:
        return {"type": self.TYPE} | asdict(self)

    @abstractmethod
    def encode(self, targets: Tensor) -> Tensor:
        """What the network learns to give: (rows,) -> (rows, outputs)."""

    @abstractmethod
    def head(self, branches: int) -> Head:
        """A head that is yet to be calibrated or loaded."""

    @abstractmethod
    def answers(self, head: Head, answers: Tensor, people: Tensor) -> list[Answer]:
        """The head's answers in the user's terms. `people` (visits, 3) holds the head's `situations`."""

    @abstractmethod
    def columns(self, scored: Scored) -> dict[str, list]:
        """The truth and the answers in the user's terms, as the columns of a table."""

    @abstractmethod
    def counts(self, scored: Scored, repeats: int = 1) -> dict[str, Any]:
        """The confusion matrix, in visits."""

    @abstractmethod
    def _baseline(self, targets: Tensor, weights: Tensor, shares: Tensor) -> Tensor:
        """The head's intercept where there are no scores."""

    @abstractmethod
    def _regress(self, scores: Tensor, targets: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
        """Slopes (branches,) and the intercept, for scores (visits, branches, scores)."""

    @abstractmethod
    def _set_decision(self, head: Any, left_out: Tensor, targets: Tensor, weights: Tensor, config: ModelConfig) -> None:
        """Set what the head holds beyond its slopes and intercepts."""

    def _set_shifts(
        self,
        head: ClassHead,
        left_out: Tensor,
        targets: np.ndarray,
        weights: np.ndarray,
        people: np.ndarray,
        config: ModelConfig,
    ) -> None:
        people = np.where([self.column == "age", self.column == "sex"], np.nan, people)  # unless that is the question
        limits = age_limits(people[:, 0])
        people[:, 0] = people[:, 0].clip(limits[0], limits[1])
        head.age_limits.copy_(torch.tensor(limits))
        for combination in range(1, len(head.shifts)):
            outputs, branches = torch.full_like(left_out, torch.nan), branches_of(combination)
            outputs[:, branches] = left_out[:, branches]
            complete = (head.combinations(outputs) == combination).cpu().numpy()
            scored = self.scored(head, outputs, targets, weights)
            for trend in trends(scored.evidence(), targets, np.where(complete[:, None], people, np.nan), weights):
                head.shifts[combination, trend.known] = torch.from_numpy(trend.terms)
                head.shifts[combination, trend.known, 0] += self._further_shift(
                    head, trend, scored[trend.visits], config
                )

    def _further_shift(self, head: Any, trend: Trend, scored: Scored, config: ModelConfig) -> float:
        """What to add to the constant of a trend, if the decision aims at a sensitivity."""
        return 0

    def _least_strength(self, targets: Tensor) -> float:
        return LEAST_SLOPE

    def _rising(self, scores: Tensor, targets: Tensor, weights: Tensor, baseline: Tensor) -> tuple[Tensor, Tensor]:
        """As `_regress`, with no slope below 0."""
        centres, spreads = (moment.view(scores.shape[1:]) for moment in weighted_moments(scores.flatten(1), weights))
        spreads, least = spreads.mean(1), self._least_strength(targets)
        slopes, useful = torch.zeros_like(spreads), list(range(len(spreads)))
        while useful:
            fitted, intercept = self._regress(scores[:, useful], targets, weights)
            if (strengths := fitted * spreads[useful]).min() >= least:
                slopes[useful] = fitted
                return slopes, intercept
            del useful[int(strengths.argmin())]
        return least / spreads, baseline - ((least / spreads) @ centres).view_as(baseline)

    @cached_property
    def _classes_by_value(self) -> dict[str, int]:
        return {value_key(value): index for index, values in enumerate(self.values) for value in values}


def is_unknown(cell: str) -> bool:
    """Words such as "unknown". "None" is no such word, since it is a grade on many scales."""
    return is_blank(cell) and cell.casefold() != "none"


def branches_of(combination: int) -> list[int]:
    return [branch for branch in range(combination.bit_length()) if combination >> branch & 1]


def calibrate_classes(scores: Tensor, targets: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
    """As `fit_softmax`, with flatter probabilities for few people.

    Those are fitted as if the classes were equally common, or the decision would drift towards the larger one.
    """
    if (speakers := float(weights.sum())) >= ENOUGH_SPEAKERS:
        return fit_softmax(scores, targets, weights)
    shares = weights @ one_hot(targets, scores.shape[2]).to(weights) / speakers
    prior = PRIOR_PRECISION + SCEPTICISM * (ENOUGH_SPEAKERS / speakers - 1)
    slopes, intercepts = fit_softmax(scores, targets, weights / (len(shares) * shares[targets]), prior=prior)
    return slopes, intercepts + (shares / shares[0]).log()
