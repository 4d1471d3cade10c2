"""What a model is asked. A task is data, stored in the model; it knows nothing of audio."""

from typing import Any

from mvpd_torch.tasks.number import Number
from mvpd_torch.tasks.number_metrics import ScoredNumbers
from mvpd_torch.tasks.paper import PAPER_TASKS
from mvpd_torch.tasks.scored import Scored
from mvpd_torch.tasks.several_class_metrics import ScoredSeveralClasses
from mvpd_torch.tasks.several_classes import SeveralClasses
from mvpd_torch.tasks.task import MIN_SPEAKERS, Task
from mvpd_torch.tasks.two_class_metrics import ScoredTwoClasses
from mvpd_torch.tasks.two_classes import TwoClasses

__all__ = [
    "MIN_SPEAKERS",
    "PAPER_TASKS",
    "Number",
    "Scored",
    "ScoredNumbers",
    "ScoredSeveralClasses",
    "ScoredTwoClasses",
    "SeveralClasses",
    "Task",
    "TwoClasses",
    "task_from_json",
]


def task_from_json(values: dict[str, Any]) -> Task:
    """The inverse of `Task.to_json`."""
    kinds: dict[str, Any] = {kind.TYPE: kind for kind in (TwoClasses, SeveralClasses, Number)}
    return kinds[values["type"]](**{key: value for key, value in values.items() if key != "type"})
