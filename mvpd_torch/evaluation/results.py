"""What `train` and `evaluate` return, and write as `metrics.json`."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mvpd_torch.dataset.dataset import Dataset
from mvpd_torch.dataset.visits import Visit
from mvpd_torch.evaluation.calibration import Calibration, NetBenefit, PredictiveValues
from mvpd_torch.evaluation.comparison import Comparison
from mvpd_torch.evaluation.importance import Importance
from mvpd_torch.evaluation.kinds import KindFigures
from mvpd_torch.evaluation.learning_curve import CurvePoint
from mvpd_torch.evaluation.participants import Flow, Participants
from mvpd_torch.evaluation.robustness import Robustness
from mvpd_torch.evaluation.subgroups import DiagnosisRow, Subgroup
from mvpd_torch.intervals import Estimate
from mvpd_torch.tasks import Scored, TwoClasses


@dataclass(frozen=True)
class Size:
    speakers: dict[str, int]  # by class
    visits: int
    recordings: int

    @classmethod
    def of(cls, visits: Sequence[Visit], dataset: Dataset) -> "Size":
        return cls(dataset.speakers(visits), len(visits), sum(len(visit.entries) for visit in visits))


@dataclass(frozen=True)
class Results:
    """Figures on held-out speakers. Ratios are fractions, and NaN where they are undefined."""

    task: str
    task_type: str  # "two classes", "several classes" or "number"
    title: str
    headline: str  # the main metric: "auc" or "pearson_r"
    positive_class: str | None  # with two classes
    negative_class: str | None
    synthetic: bool
    kinds: list[str]
    intervals: dict[str, Estimate]  # every metric, with its 95% interval
    at_one_threshold: dict[str, Estimate]  # those of the decisions, without age and sex; empty if these move nothing
    counts: dict[str, Any]  # the confusion matrix, in visits
    tested: Size
    findings: list[str]
    training_score: float  # the headline on the training side, with each speaker left out in turn
    threshold: float  # for someone of unknown age and sex; NaN unless there are two classes
    band_hz: float
    learning_seconds: float

    @property
    def metrics(self) -> dict[str, float]:
        return {name: estimate.value for name, estimate in self.intervals.items()}

    @property
    def auc(self) -> float:
        return self.metrics.get("auc", math.nan)

    @property
    def score(self) -> Estimate:
        return self.intervals[self.headline]

    def to_json(self) -> dict[str, Any]:
        return (
            self.metrics | vars(self.tested) | {name: value for name, value in vars(self).items() if name != "tested"}
        )


@dataclass(frozen=True)
class TrainingSide(Size):
    left_out: dict[str, float]  # the metrics with each speaker left out in turn


@dataclass(frozen=True)
class TrainingResults(Results):
    training: TrainingSide
    age_and_sex_score: float | None  # on the test speakers, with no audio
    hidden: int  # of the first branch
    ridge: float
    chunk_size: int

    def to_json(self) -> dict[str, Any]:
        named = {"age_and_sex_score": f"age_and_sex_{self.headline}"}
        return {named.get(key, key): value for key, value in super().to_json().items()}


@dataclass(frozen=True)
class Design:
    description: str
    folds: int
    repeats: int


@dataclass(frozen=True)
class Provenance:
    date: str
    versions: dict[str, str]
    data_hash: str
    config: dict[str, Any]


@dataclass(frozen=True)
class EvaluationResults(Results):
    design: Design
    score_speakers: dict[str, int]  # by class: those of the tested speakers on whom the headline rests
    wanted_sensitivity: float | None
    comparisons: dict[str, Comparison]
    confounds: dict[str, Comparison]
    by_kind: dict[str, KindFigures]  # empty if the model has a single branch
    robustness: dict[str, Robustness]  # by edit
    predict_would_refuse: int  # of the tested visits, which are all scored here
    calibration: Calibration | None  # of the positive class, or with several of the label
    predictive_values: PredictiveValues | None
    decision_curve: list[NetBenefit]  # with two classes
    importance: Importance
    learning_curve: list[CurvePoint]
    subgroups: dict[str, list[Subgroup]]
    by_diagnosis: list[DiagnosisRow]
    participants: dict[str, dict[str, Participants]]  # by corpus, then by class
    flow: dict[str, Flow]  # by corpus
    provenance: Provenance
    speaker_ids_in_both: int  # of a training and an external corpus


def about(dataset: Dataset) -> dict[str, Any]:
    """The fields of `Results` that follow from the dataset alone."""
    task = dataset.task
    negative, positive = task.classes if isinstance(task, TwoClasses) else (None, None)
    return {
        "task": task.name,
        "task_type": task.TYPE,
        "title": task.title,
        "headline": task.SCORED.HEADLINE,
        "positive_class": positive,
        "negative_class": negative,
        "kinds": dataset.admission.kinds,
        "band_hz": dataset.features.band,
    }


def at_one_threshold(scored: Scored, persons: np.ndarray) -> dict[str, Estimate]:
    """The metrics that follow from the decisions, had nobody's age and sex been known."""
    return {name: e for name, e in scored.with_one_threshold().estimates(persons).items() if name != scored.HEADLINE}
