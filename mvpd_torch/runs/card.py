"""What a model says about itself. It holds aggregates only, because the model file is shared."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

from mvpd_torch.config import FeatureConfig
from mvpd_torch.corpus.recording import Recording
from mvpd_torch.reasons import Reason
from mvpd_torch.tasks import Task, task_from_json

PERCENTILES = range(5, 100, 5)


@dataclass(frozen=True)
class Performance:
    """Figures on speakers whom the model had not learned. None stands for a count that is too small to share."""

    source: str  # who they were
    speakers: Mapping[str, int | None]  # by class
    metrics: dict[str, float]


@dataclass(frozen=True)
class Figures:
    overall: Performance
    subgroups: dict[str, list[Performance]]  # by sex and by age

    @classmethod
    def from_json(cls, values: dict[str, Any]) -> Self:
        subgroups = {trait: [Performance(**row) for row in rows] for trait, rows in values["subgroups"].items()}
        return cls(Performance(**values["overall"]), subgroups)


@dataclass(frozen=True)
class ModelCard:
    task: Task
    kinds: list[str]
    features: FeatureConfig
    activation: str
    synthetic: bool
    lossy: bool  # whether it learned enough lossy recordings of every class to know them
    speakers: dict[str, int]  # in training, by class
    stages_of_life: list[str]  # of the people whom it may judge
    figures: Figures
    figures_at_one_threshold: Figures | None  # if its decisions follow age or sex: for people of whom these are unknown
    withheld: Reason | None  # why it gives nobody a verdict
    speech_seconds: float | None  # the usual length of the speech that it learned
    text: str | None  # the words of that speech, if it was told them
    calibrated: bool  # whether `calibrate` wrote it, so that all but the networks is of a clinic's own visits
    findings: list[str]  # about confounds
    # For each of "f", "m" and "all" that had enough adult controls: each voice measure at PERCENTILES.
    control_quantiles: dict[str, dict[str, list[float]]]
    version: str

    @property
    def performance(self) -> Performance:
        return self.figures.overall

    def figures_for(self, people: Sequence[Recording], follows: Sequence[str]) -> Figures:
        """Those that hold for most of them. `follows` names what the decision allows for, the weightier trait first."""
        told = sum(getattr(person, follows[0]) is not None for person in people) if follows else 0
        return self.figures if 2 * told > len(people) else self.figures_at_one_threshold or self.figures

    @property
    def beats_chance(self) -> bool:
        """Whether its evidence allows verdicts."""
        return not self.withheld

    @property
    def positive(self) -> str:
        """Of a task with two classes."""
        return self.task.classes[-1]

    @property
    def negative(self) -> str:
        return self.task.classes[0]

    @classmethod
    def from_json(cls, values: dict[str, Any]) -> Self:
        plain, withheld = values["figures_at_one_threshold"], values["withheld"]
        values = values | {
            "task": task_from_json(values["task"]),
            "features": FeatureConfig(**values["features"]),
            "figures": Figures.from_json(values["figures"]),
            "figures_at_one_threshold": plain and Figures.from_json(plain),
            "withheld": withheld and Reason(**withheld),
        }
        return cls(**values)
