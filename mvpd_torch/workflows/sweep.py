"""A multirun's summary: `sweep.csv` and `sweep.svg`."""

import json
from collections import defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from mvpd_torch.files import csv_text, json_text, write_atomically
from mvpd_torch.report.text import NAMES

JOB = "job.json"
_COLUMNS = (
    "training_score",
    *NAMES,
    "positive_class",
    "hidden",
    "ridge",
    "chunk_size",
    "learning_seconds",
    "synthetic",
)
# Scores from different tasks or corpora do not compete.
_PROBLEM = (
    "task",
    "data",
    "data.source",
    "data.root",
    "data.screen_controls",
    "data.labels",
    "data.mapping",
    "data.kinds",
)


@dataclass(frozen=True)
class Job:
    name: str  # of its folder
    overrides: dict[str, str]
    error: str | None
    metrics: dict[str, Any] = field(default_factory=dict)  # its `metrics.json`
    rank: int | None = None


def record_job(folder: Path, overrides: dict[str, str], error: str | None) -> None:
    """Jobs may run on other machines, so each leaves its outcome in its own folder."""
    write_atomically(folder / JOB, json_text({"overrides": overrides, "error": error}))


def summarise(folder: Path) -> tuple[list[str], list[Job]]:
    """The swept keys, and the jobs ranked by their training-side score. No test score plays a part."""
    jobs = []
    for record in sorted(folder.glob(f"*/{JOB}"), key=lambda path: path.parent.name.zfill(9)):
        job = Job(record.parent.name, **json.loads(record.read_text("utf-8")))
        jobs.append(
            job if job.error else replace(job, metrics=json.loads(record.with_name("metrics.json").read_bytes()))
        )
    keys = dict.fromkeys(key for job in jobs for key in job.overrides)
    swept = [key for key in keys if len({job.overrides.get(key) for job in jobs}) > 1]

    contests = defaultdict(list)
    for job in (job for job in jobs if not job.error):
        contests[tuple(job.overrides.get(key) for key in _PROBLEM)].append(job)
    ranked = []
    for contest in contests.values():
        contest.sort(key=lambda job: -round(job.metrics["training_score"], 9))
        ranked += [replace(job, rank=rank) for rank, job in enumerate(contest, start=1)]
    jobs = ranked + [job for job in jobs if job.error]

    rows = ([j.rank, j.name, *map(j.overrides.get, swept), *map(j.metrics.get, _COLUMNS), j.error] for j in jobs)
    write_atomically(folder / "sweep.csv", csv_text(["rank", "job", *swept, *_COLUMNS, "error"], rows))
    if trained := [job.metrics for job in ranked if "hidden" in job.metrics]:
        from mvpd_torch.report import figures

        figure = figures.sweep(trained, synthetic=any(metrics["synthetic"] for metrics in trained))
        write_atomically(folder / "sweep.svg", figures.as_svg(figure))
    return swept, jobs
