"""Keeping the thread pools of BLAS libraries out of torch's way.

A pool's threads spin for a while after their work. Whatever needs those cores next, be it torch or another worker
process, then stalls for milliseconds, which is far more than threads save on a small matrix.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

Lowered = list[tuple[Any, int]]  # each pool, with the count that it had


class BlasPools:
    """Those that are loaded when this is made. `numpy=False` leaves out the one that only NumPy uses."""

    def __init__(self, numpy: bool = True) -> None:
        loaded = import_module("threadpoolctl").ThreadpoolController().select(user_api="blas").lib_controllers
        self._pools = [pool for pool in loaded if numpy or Path(pool.filepath).parent.name != "numpy.libs"]

    def lower(self, threads: int) -> Lowered:
        """Only what it lowers is later restored, so callers on several threads never leave a pool lowered."""
        lowered = []
        for pool in self._pools:
            if (count := pool.get_num_threads() or 0) > threads:
                lowered.append((pool, count))
                pool.set_num_threads(threads)
        return lowered

    @staticmethod
    def restore(lowered: Lowered) -> None:
        for pool, count in lowered:
            pool.set_num_threads(count)


@contextmanager
def numpy_on_one_thread() -> Iterator[None]:
    lowered = _every_pool().lower(1)
    try:
        yield
    finally:
        BlasPools.restore(lowered)


_every_pool = cache(BlasPools)
