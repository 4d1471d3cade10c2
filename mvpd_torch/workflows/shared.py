"""What the jobs of one sweep have in common."""

from collections.abc import Callable, Hashable, MutableMapping
from dataclasses import dataclass, field, replace
from typing import Any, Self, TypeVar

from cachetools import LRUCache

from mvpd_torch.config import Config
from mvpd_torch.training.fit import Choices

Value = TypeVar("Value")


@dataclass
class Shared:
    """Give the same object to several calls of `train` or `evaluate`, and they repeat no work that they share.

    It assumes that the corpus does not change meanwhile.
    """

    datasets: MutableMapping[Hashable, Any] = field(default_factory=lambda: LRUCache(1))
    splits: MutableMapping[Hashable, Any] = field(default_factory=lambda: LRUCache(1))
    choices: Choices = field(default_factory=lambda: LRUCache(16))
    cards: MutableMapping[Hashable, Any] = field(default_factory=lambda: LRUCache(16))
    images: MutableMapping[Hashable, bytes] = field(default_factory=lambda: LRUCache(64))
    in_sweep: bool = False  # the run folders are then only numbered, so TensorBoard's runs are named by their settings

    def __reduce__(self) -> tuple[type[Self], tuple[()], dict[str, bool]]:
        """A job in another process starts with nothing, and reads the features from the cache on disk."""
        return type(self), (), {"in_sweep": self.in_sweep}


def remembered(memory: MutableMapping[Hashable, Value], key: Hashable, compute: Callable[[], Value]) -> Value:
    if key not in memory:
        memory[key] = compute()
    return memory[key]


def data_key(config: Config) -> str:
    """The same for all settings that lead to the same dataset."""
    copies = config.augmentation.copies and (config.augmentation.copies, config.seed)
    evaluation, task = config.evaluation, (config.task, config.task_type, config.positive)
    tested = evaluation.external, evaluation.leave_out, evaluation.edited_speakers, config.split.test_from
    return repr((replace(config.data, chunk_size=1), task, config.features, copies, tested))
