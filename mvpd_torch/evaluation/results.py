"""What `train` and `evaluate` return, and write as `metrics.json`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from mvpd_torch.dataset.dataset import Dataset
from mvpd_torch.dataset.visits import Visit
from mvpd_torch.evaluation.calibration import Calibration, PredictiveValues
from mvpd_torch.evaluation.comparison import Comparison
from mvpd_torch.evaluation.kinds import KindFigures
from mvpd_torch.evaluation.participants import Flow, Participants
from mvpd_torch.evaluation.robustness import Robustness
from mvpd_torch.evaluation.subgroups import DiagnosisRow, Subgroup
from mvpd_torch.intervals import Estimate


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
    positive_class: str
    negative_class: str
    synthetic: bool
    kinds: list[str]
    intervals: dict[str, Estimate]  # every metric, with its 95% interval
    counts: dict[str, float]  # the confusion matrix, in visits
    tested: Size
    findings: list[str]
    training_score: float  # the AUC on the training side, with each speaker left out in turn
    threshold: float
    band_hz: float
    learning_seconds: float

    @property
    def metrics(self) -> dict[str, float]:
        return {name: estimate.value for name, estimate in self.intervals.items()}

    @property
    def auc(self) -> float:
        return self.intervals["auc"].value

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
    age_and_sex_auc: float | None  # on the test speakers, with no audio
    hidden: int  # of the first branch
    ridge: float
    chunk_size: int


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
    wanted_sensitivity: float | None
    comparisons: dict[str, Comparison]
    confounds: dict[str, Comparison]
    by_kind: dict[str, KindFigures]  # empty if the model has a single branch
    robustness: dict[str, Robustness]  # by edit
    predict_would_refuse: int  # of the tested visits, which are all scored here
    calibration: Calibration
    predictive_values: PredictiveValues
    subgroups: dict[str, list[Subgroup]]
    by_diagnosis: list[DiagnosisRow]
    participants: dict[str, dict[str, Participants]]  # by corpus, then by class
    flow: dict[str, Flow]  # by corpus
    provenance: Provenance
    speaker_ids_in_both: int  # of a training and an external corpus


def about(dataset: Dataset) -> dict[str, Any]:
    """The fields of `Results` that follow from the dataset alone."""
    task = dataset.task
    return {
        "task": task.name,
        "positive_class": task.classes[1],
        "negative_class": task.classes[0],
        "kinds": dataset.admission.kinds,
        "band_hz": dataset.features.band,
    }
