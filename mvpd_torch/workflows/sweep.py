"""A sweep's folder: a record of each job, and the summary in `sweep.csv` and `sweep.svg`."""

import json
import math
from collections import defaultdict
from dataclasses import astuple, dataclass, replace
from itertools import chain, count
from pathlib import Path
from typing import Self

from mvpd_torch.files import csv_text, json_text, write_atomically
from mvpd_torch.intervals import Estimate
from mvpd_torch.report.text import counted
from mvpd_torch.runs.run_folder import newest

JOB = "job.json"
UNFINISHED = "it did not finish; run it with --resume"
# Jobs that differ in any of these answer different questions, so their scores do not compete.
PROBLEM_KEYS = (
    *("task", "positive", "task_type", "evaluation.external", "evaluation.leave_out", "split.test_from"),
    *("data", "data.source", "data.root", "data.screen_controls", "data.labels", "data.mapping", "data.kinds"),
)
_DETAILS = ("positive_class", "hidden", "ridge", "chunk_size")


@dataclass(frozen=True)
class Figures:
    """What a summary shows of one job's `metrics.json`."""

    title: str  # of its task
    headline: str  # the key of its main metric, which `training_score` measures too
    training_score: float
    intervals: dict[str, Estimate]
    speakers: dict[str, int]  # tested, by class
    visits: int
    counts: dict[str, float]  # the confusion matrix of two classes
    seconds: float
    synthetic: bool
    findings: list[str]
    details: dict[str, str | float | None]

    @classmethod
    def read(cls, folder: Path) -> Self | None:
        """None unless the job has finished."""
        file = newest(folder / "metrics.json")
        if not file.exists():
            return None
        found = json.loads(file.read_bytes())
        intervals = {
            name: Estimate(**{part: value for part, value in estimate.items() if value is not None})
            for name, estimate in found["intervals"].items()
        }
        return cls(
            title=found["title"],
            headline=found["headline"],
            training_score=math.nan if found["training_score"] is None else found["training_score"],
            intervals=intervals,
            speakers=found["speakers"],
            visits=found["visits"],
            counts=found["counts"] if found["positive_class"] else {},
            seconds=found["learning_seconds"],
            synthetic=found["synthetic"],
            findings=found["findings"],
            details={name: found.get(name) for name in _DETAILS},
        )


@dataclass(frozen=True)
class Job:
    name: str  # of its folder
    overrides: dict[str, str]
    error: str | None = None
    figures: Figures | None = None  # if it has no error
    rank: int | None = None  # among the jobs of its problem

    @property
    def problem(self) -> tuple[str | None, ...]:
        return tuple(map(self.overrides.get, PROBLEM_KEYS))


def record_job(folder: Path, overrides: dict[str, str], error: str | None = None) -> None:
    """When a job begins, and again if it fails. Jobs may run on other machines, so each has its own file."""
    write_atomically(folder / JOB, json_text({"overrides": overrides, "error": error}))


def earlier_score(sweep: Path, overrides: dict[str, str]) -> float | None:
    """The training-side score of a finished job with these settings, if the sweep has one."""
    for job in _recorded(sweep):
        if _same(job.overrides, overrides) and (figures := Figures.read(sweep / job.name)):
            return figures.training_score
    return None


def folder_for(sweep: Path, name: str, overrides: dict[str, str]) -> Path:
    """Where a job is to run. A resumed search may give a job the number that another had, or another number."""
    jobs = _recorded(sweep)
    failed = (job.name for job in jobs if job.error and _same(job.overrides, overrides))
    taken = {job.name for job in jobs if not _same(job.overrides, overrides)}
    names = chain(failed, [name], (f"{name}-{number}" for number in count(2)))
    return sweep / next(name for name in names if name not in taken)


def summarise(sweep: Path) -> tuple[list[str], list[Job]]:
    """Write the summary. Returns the swept keys, and the jobs ranked by training-side score, never by a test's."""
    jobs = [replace(job, figures=Figures.read(sweep / job.name)) for job in _recorded(sweep)]
    swept = _swept(jobs)
    contests = defaultdict(list)
    for job in (job for job in jobs if job.figures):
        contests[job.problem].append(job)
    ranked = [
        replace(job, rank=rank, error=None)
        for contest in contests.values()
        for rank, job in enumerate(sorted(contest, key=_shortfall), start=1)
    ]
    jobs = ranked + [replace(job, error=job.error or UNFINISHED) for job in jobs if not job.figures]
    rows = [_row(job, swept) for job in jobs]
    columns = [*dict.fromkeys(column for row in rows for column in row)]
    cells = ([*map(row.get, columns), job.error] for row, job in zip(rows, jobs, strict=True))
    write_atomically(sweep / "sweep.csv", csv_text([*columns, "error"], cells))
    if ranked:
        write_atomically(sweep / "sweep.svg", _figure(swept, ranked))
    return swept, jobs


def _recorded(sweep: Path) -> list[Job]:
    records = sorted(sweep.glob(f"*/{JOB}"), key=lambda path: path.parent.name.zfill(9))
    return [Job(record.parent.name, **json.loads(record.read_bytes())) for record in records]


def _same(first: dict[str, str], second: dict[str, str]) -> bool:
    """A sweep may be resumed with another launcher, which changes no result."""
    return all(first.get(key) == second.get(key) for key in first | second if key != "launcher")


def _swept(jobs: list[Job]) -> list[str]:
    keys = dict.fromkeys(key for job in jobs for key in job.overrides if key != "launcher")
    return [key for key in keys if len({job.overrides.get(key) for job in jobs}) > 1]


def _shortfall(job: Job) -> float:
    """Sorts the best job first, and one whose score is undefined last."""
    assert job.figures
    score = job.figures.training_score
    return math.inf if math.isnan(score) else -round(score, 9)


def _row(job: Job, swept: list[str]) -> dict[str, object]:
    row: dict[str, object] = {"rank": job.rank, "job": job.name} | {key: job.overrides.get(key) for key in swept}
    if figures := job.figures:
        row |= {"training_score": figures.training_score}
        for name, estimate in figures.intervals.items():
            row |= zip((name, f"{name}_low", f"{name}_high"), astuple(estimate), strict=True)
        row |= {"title": figures.title, "speakers": sum(figures.speakers.values()), "visits": figures.visits}
        row |= {"speakers_by_class": counted(figures.speakers), **figures.counts, **figures.details}
        row |= {"learning_seconds": figures.seconds, "synthetic": figures.synthetic}
    return {name: None if isinstance(cell, float) and math.isnan(cell) else cell for name, cell in row.items()}


def _figure(swept: list[str], jobs: list[Job]) -> bytes:
    from mvpd_torch.report.sweep_figure import Point, sweep_svg  # matplotlib is slow to import

    points = [
        Point(
            {key: job.overrides.get(key, "") for key in swept} or {"job": job.name},
            found.headline,
            found.training_score,
            found.intervals.get(found.headline, Estimate()),
            found.seconds,
        )
        for job in sorted(jobs, key=lambda job: job.name.zfill(9))
        if (found := job.figures)
    ]
    return sweep_svg(points, PROBLEM_KEYS, synthetic=any(job.figures and job.figures.synthetic for job in jobs))
