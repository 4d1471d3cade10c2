"""A cached property that `torch.compile` can trace. That of `functools` takes a lock on Python 3.11."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

Value = TypeVar("Value")


class memoised(Generic[Value]):
    """Computed on first use, and kept in the object's `memo` dictionary."""

    def __init__(self, compute: Callable[[Any], Value]) -> None:
        self.compute, self.name = compute, compute.__name__

    def __get__(self, instance: Any, owner: type | None = None) -> Value:
        if instance is None:
            return self  # type: ignore[return-value]
        if self.name not in instance.memo:
            instance.memo[self.name] = self.compute(instance)
        return instance.memo[self.name]
