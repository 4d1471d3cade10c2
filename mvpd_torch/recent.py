"""Results that the jobs of a sweep share."""

from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

Value = TypeVar("Value")


class Recent(Generic[Value]):
    """Like `lru_cache`, for work whose arguments cannot be hashed: the caller gives the key."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._values: dict[Hashable, Value] = {}

    def get(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        if key not in self._values:
            if len(self._values) >= self._size:
                self.clear()
            self._values[key] = compute()
        return self._values[key]

    def clear(self) -> None:
        self._values.clear()
