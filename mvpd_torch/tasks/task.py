"""What every kind of task provides."""

from abc import ABC, abstractmethod
from dataclasses import asdict, dataclass
from typing import Any, ClassVar

import numpy as np
from torch import Tensor

from mvpd_torch.config import ModelConfig
from mvpd_torch.corpus.recording import Recording
from mvpd_torch.errors import MvpdError
from mvpd_torch.nn.heads import Head
from mvpd_torch.tasks.two_class_metrics import Scored

MIN_SPEAKERS = 5  # in each class


@dataclass(frozen=True)
class Task(ABC):
    """A question about one column of the manifest. A visit's target is the index of its class."""

    TYPE: ClassVar[str]

    name: str
    column: str
    classes: list[str]
    values: list[list[str]]  # for each class, the values of the column that belong to it

    def value(self, recording: Recording) -> str | None:
        """What the row says in the task's column, or None if that is not yet known."""
        return getattr(recording, self.column)

    def target(self, recording: Recording) -> int | None:
        """None if the value is not yet known, or lies outside the task."""
        return next((index for index, values in enumerate(self.values) if self.value(recording) in values), None)

    def speakers(self, targets: np.ndarray, persons: np.ndarray) -> dict[str, int]:
        """How many people each class has, the last class first. Both arrays are (visits,)."""
        return {name: len(set(persons[targets == index])) for index, name in reversed(list(enumerate(self.classes)))}

    def require(self, speakers: dict[str, int]) -> None:
        if min(speakers.values()) < MIN_SPEAKERS:
            raise MvpdError(
                f"task={self.name} needs at least {MIN_SPEAKERS} speakers in each class, and the data has "
                f"{' and '.join(f'{count} {name}' for name, count in speakers.items())}; "
                "`inspect` shows which tasks it supports"
            )

    def balance(self, targets: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """(classes,): the factors on `weights` that make every class count equally."""
        speakers = np.bincount(targets, weights, minlength=len(self.classes))
        if speakers.min() < 1.5:
            raise MvpdError(f"training needs two speakers or more in each class, and one has {speakers.min():.0f}")
        return speakers.mean() / speakers

    def to_json(self) -> dict[str, Any]:
        return {"type": self.TYPE} | asdict(self)

    @abstractmethod
    def encode(self, targets: Tensor) -> Tensor:
        """What the network learns to give: (rows,) -> (rows, classes)."""

    @abstractmethod
    def head(self, branches: int) -> Head:
        """A head that is yet to be calibrated or loaded."""

    @abstractmethod
    def calibrated_head(self, left_out: Tensor, targets: Tensor, weights: Tensor, config: ModelConfig) -> Head:
        """From each training visit's left-out outputs (visits, branches, classes), target and weight (visits,)."""

    @abstractmethod
    def scored(self, head: Head, answers: Tensor, targets: np.ndarray, weights: np.ndarray) -> Scored:
        """The head's answers (visits,) with its decisions, beside the truth. The result gives the task's metrics."""
