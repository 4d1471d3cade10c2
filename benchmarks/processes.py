"""Whole processes, timed from outside, on synthetic corpora."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mvpd_torch.corpus.sources.synthetic import vowel, write_wav
from mvpd_torch.files import cache_folder, csv_text

MVPD = (sys.executable, "-m", "mvpd_torch")
RATE = 44100


class Cost(NamedTuple):
    seconds: float
    gigabytes: float  # the peak resident memory of the largest process

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.gigabytes:.1f} GB"


def cost(*command: object, cache: Path | None = None) -> Cost:
    """Without `cache`, the feature cache is cold. A `predict` that refuses some recordings has not failed."""
    with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryFile() as output:
        environment = os.environ | {"MVPD_CACHE_DIR": str(cache or scratch)}
        start = time.perf_counter()
        process = subprocess.Popen(list(map(str, command)), stdout=output, stderr=output, env=environment, cwd=scratch)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        output.seek(0)
        ending = output.read()[-2000:].decode(errors="replace")
        if status and not ("predict" in command and "Research use only" in ending):
            raise SystemExit(ending)
    return Cost(seconds, usage.ru_maxrss / 1e6)


def corpus(name: str, durations: Sequence[float], seed: int) -> Path:
    """The manifest of a corpus at 44.1 kHz, kept in the cache folder."""
    manifest = cache_folder().absolute() / "benchmarks" / name / "manifest.csv"
    if not manifest.exists():
        manifest.parent.mkdir(parents=True, exist_ok=True)
        jobs = [(manifest.parent / f"{n}.wav", seconds, seed, n) for n, seconds in enumerate(durations)]
        with ProcessPoolExecutor() as pool:
            rows = list(pool.map(_speaker, jobs, chunksize=50))
        manifest.write_text(csv_text(["path", "speaker", "diagnosis", "age", "sex"], rows))
    return manifest


def _speaker(job: tuple[Path, float, int, int]) -> list[object]:
    file, seconds, seed, number = job
    random, sick = np.random.default_rng([seed, number]), number % 3 == 0
    write_wav(file, vowel(random, random.uniform(95, 250), 1.5 * sick + random.normal(), seconds, RATE), RATE)
    return [file.name, f"{seed}-{number}", "benign" if sick else "normal", random.integers(18, 80), "fm"[number % 2]]
