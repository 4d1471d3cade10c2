"""What a model says about itself. It holds aggregates only, because the model file is shared."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from mvpd_torch.config import FeatureConfig
from mvpd_torch.tasks import Task, task_from_json

PERCENTILES = range(5, 100, 5)


@dataclass(frozen=True)
class Performance:
    """Figures on speakers whom the model had not learned. None stands for a count that is too small to share."""

    source: str  # who they were
    speakers: Mapping[str, int | None]  # by class
    metrics: dict[str, float]


@dataclass(frozen=True)
class ModelCard:
    task: Task
    kinds: list[str]
    features: FeatureConfig
    activation: str
    synthetic: bool
    lossy: bool  # whether it learned enough lossy recordings of every class to know them
    speakers: dict[str, int]  # in training, by class
    performance: Performance
    subgroups: dict[str, list[Performance]]  # by sex and by age
    beats_chance: bool  # and, where age and sex alone do as well, beats it among people alike in those
    speech_seconds: float | None  # the usual length of the speech that it learned
    findings: list[str]  # about confounds
    # For each of "f", "m" and "all" that had enough controls: each voice measure at PERCENTILES.
    control_quantiles: dict[str, dict[str, list[float]]]
    version: str

    @property
    def positive(self) -> str:
        """Of a task with two classes."""
        return self.task.classes[-1]

    @property
    def negative(self) -> str:
        return self.task.classes[0]

    @classmethod
    def from_json(cls, values: dict[str, Any]) -> Self:
        values = values | {
            "task": task_from_json(values["task"]),
            "features": FeatureConfig(**values["features"]),
            "performance": Performance(**values["performance"]),
            "subgroups": {name: [Performance(**row) for row in rows] for name, rows in values["subgroups"].items()},
        }
        return cls(**values)
