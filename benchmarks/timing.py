"""Clocks shared by the benchmarks."""

import time
from collections.abc import Callable

import torch

CPU = torch.device("cpu")


def mean_time(work: Callable[[], object], device: torch.device = CPU, seconds: float = 1) -> float:
    """The mean of three or more consecutive calls over at least `seconds`, after one to warm up."""
    time.sleep(0.3)  # lets the other library's threads stop spinning
    times: list[float] = []
    end = time.perf_counter() + seconds
    while len(times) < 4 or time.perf_counter() < end:
        start = time.perf_counter()
        work()
        if device.type == "cuda":
            torch.cuda.synchronize(device)
        times.append(time.perf_counter() - start)
    return sum(times[1:]) / len(times[1:])
