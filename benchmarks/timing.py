"""Clocks shared by the benchmarks."""

import statistics
import time
from collections.abc import Callable, Mapping

import torch

CPU = torch.device("cpu")
Work = Callable[[], object]


def mean_time(work: Work, device: torch.device = CPU, seconds: float = 1) -> float:
    """The mean of three or more consecutive calls over at least `seconds`, after one to warm up."""
    return statistics.mean(_calls(work, device, seconds, 4)[1:])


def race(ours: Work, peers: Mapping[str, Work], device: torch.device = CPU) -> tuple[float, str, float]:
    """Our time, and the fastest peer with its time. Every side must have been called once, to warm it up.

    Sides take turns, so that a busy moment favours none, and each time is the median of its turns' means. A peer
    that takes twice as long as another drops out after its first turn.
    """

    def turn(work: Work) -> float:
        times = _calls(work, device, 0.08, 1)
        return statistics.mean(times[1:] or times)  # the first call also wakes the threads

    turns = {name: [turn(work)] for name, work in peers.items()}
    turns = {name: times for name, times in turns.items() if times[0] < 2 * min(turns.values())[0]}
    own = [turn(ours)]
    for _ in range(2):
        for name, times in turns.items():
            times.append(turn(peers[name]))
        own.append(turn(ours))
    fastest = min(turns, key=lambda name: statistics.median(turns[name]))
    return statistics.median(own), fastest, statistics.median(turns[fastest])


def _calls(work: Work, device: torch.device, seconds: float, least: int) -> list[float]:
    time.sleep(0.1)  # lets the other library's threads stop spinning
    times: list[float] = []
    end = time.perf_counter() + seconds
    while len(times) < least or time.perf_counter() < end:
        start = time.perf_counter()
        work()
        if device.type == "cuda":
            torch.cuda.synchronize(device)
        times.append(time.perf_counter() - start)
    return times
