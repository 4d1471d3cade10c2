"""What a model is asked. A task is data, stored in the model; it knows nothing of audio."""

from typing import Any

from mvpd_torch.tasks.paper import PAPER_TASKS
from mvpd_torch.tasks.task import MIN_SPEAKERS, Task
from mvpd_torch.tasks.two_class_metrics import Scored
from mvpd_torch.tasks.two_classes import TwoClasses

__all__ = ["MIN_SPEAKERS", "PAPER_TASKS", "Scored", "Task", "TwoClasses", "task_from_json"]


def task_from_json(values: dict[str, Any]) -> Task:
    """The inverse of `Task.to_json`."""
    kinds = {kind.TYPE: kind for kind in (TwoClasses,)}
    return kinds[values["type"]](**{key: value for key, value in values.items() if key != "type"})
