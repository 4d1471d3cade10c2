"""A system's answers beside the truth, and what every kind of task measures on them.

Wherever a method takes `weights`, they are (visits,), or (draws, visits) to compute a whole bootstrap at once. An
undefined figure is NaN, never 0.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from mvpd_torch.intervals import Estimate


@dataclass(frozen=True)
class Scored(ABC):
    """Every field runs over the visits."""

    HEADLINE: ClassVar[str] = "auc"  # the metric that `score` gives; higher is better
    HEADLINE_IN_WORDS: ClassVar[str] = "AUC"
    CHANCE: ClassVar[float] = 0.5
    TELLING: ClassVar[float] = 0.6  # a score from here up is too good to be ignored
    SECOND: ClassVar[str] = "balanced_accuracy"  # the metric that `second` gives
    WATCHED: ClassVar[tuple[str, ...]] = ("balanced_accuracy",)  # beside the headline, in short tables

    truth: np.ndarray  # class indices, or numbers
    scores: np.ndarray  # a head's answers, or another system's scores
    predicted: np.ndarray
    weights: np.ndarray
    folds: np.ndarray  # which model gave the answer; an AUC compares only the answers of one model
    at_one_threshold: np.ndarray  # what `predicted` would be if nobody's age and sex were known

    @classmethod
    def of(cls, truth: np.ndarray, scores: np.ndarray, predicted: np.ndarray, weights: np.ndarray) -> Self:
        """The answers of a single model."""
        return cls(truth, scores, predicted, weights, np.zeros(len(truth), int), predicted)

    @staticmethod
    def joined(folds: Sequence["Scored"]) -> "Scored":
        """The answers of several models, one after the other."""
        numbered = [replace(fold, folds=np.full(len(fold), number)) for number, fold in enumerate(folds)]
        return type(folds[0])(*map(np.concatenate, zip(*(vars(fold).values() for fold in numbered), strict=True)))

    def pooled(self) -> Self:
        """As if one model had given all the answers."""
        return replace(self, folds=np.zeros(len(self), int))

    def with_one_threshold(self) -> Self:
        return replace(self, predicted=self.at_one_threshold)

    def in_folds_of(self, other: "Scored") -> Self:
        return replace(self, folds=other.folds)

    def __len__(self) -> int:
        return len(self.truth)

    def __getitem__(self, index: np.ndarray | slice) -> Self:
        return type(self)(*(values[index] for values in vars(self).values()))

    def differs(self, other: Self) -> np.ndarray:
        """(visits,): whether the other's answer for the same visit is another one."""
        return self.predicted != other.predicted

    def contributions(self, people: np.ndarray | None = None) -> np.ndarray:
        """(visits,): each answer's weight in the score or, given ages and sexes (visits, 2), in the matched score."""
        return self.weights if people is None else self.weights * np.isfinite(people.sum(axis=1))

    @classmethod
    @abstractmethod
    def of_scores(cls, truth: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> Self:
        """For a system without a head, whose scores (visits, columns) have the form of `evidence`."""

    @abstractmethod
    def evidence(self) -> np.ndarray:
        """A head's answers as (visits, columns), on a scale that suits a further regression."""

    @abstractmethod
    def score(self, weights: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def second(self, weights: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def matched_score(self, ages: np.ndarray, sexes: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """The score with the help of age and sex taken away. NaN marks an unknown age or sex."""

    @abstractmethod
    def matched_estimate(self, people: np.ndarray, persons: np.ndarray) -> Estimate:
        """The matched score, with an interval for the people who contribute to it."""

    @abstractmethod
    def metrics(self) -> dict[str, float]: ...

    @abstractmethod
    def estimates(self, persons: np.ndarray, score_draws: np.ndarray | None = None) -> dict[str, Estimate]:
        """Every metric with its 95% interval, in which a person counts once however many answers they have.

        The headline's interval is widened to a bootstrap's, if its draws are given.
        """
