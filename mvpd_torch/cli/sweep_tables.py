"""The closing tables of sweeps. They are given the finished jobs."""

from mvpd_torch.intervals import Estimate
from mvpd_torch.report.text import NAMES, counted, marked, number, span, table
from mvpd_torch.workflows.sweep import PROBLEM_KEYS, Figures, Job


def training_table(swept: list[str], jobs: list[Job]) -> str:
    """A row for each job, in a table for each main metric."""
    tables = []
    for headline in dict.fromkeys(figures.headline for _, figures in _with_figures(jobs)):
        name, found = NAMES[headline], [pair for pair in _with_figures(jobs) if pair[1].headline == headline]
        header = ["Rank", "Job", *swept, f"Training {name}", f"Test {name} (95% interval)", "Seconds"]
        rows = (
            [
                *(job.rank, job.name, *map(job.overrides.get, swept), number(figures.training_score)),
                *(_with_interval(figures.intervals.get(headline, Estimate())), number(figures.seconds, 2)),
            ]
            for job, figures in found
        )
        within = " and ".join(key for key in swept if key in PROBLEM_KEYS)
        title = f"Ranked by training-side {name} within each {within}" if within else f"Ranked by training-side {name}"
        title = f"{title}; choosing by test {name} would inflate it"
        tables.append(f"{marked(title, any(figures.synthetic for _, figures in found))}\n{table(header, rows)}")
    return "\n\n".join(tables)


def evaluation_table(swept: list[str], jobs: list[Job]) -> str:
    """The ranking, if any jobs compete, and then each problem's first job in full, as in the paper's table."""
    best = _with_figures([job for job in jobs if job.rank == 1])
    columns = [_in_full(job, figures, swept) for job, figures in best]
    names = dict.fromkeys(name for column in columns for name in column)
    rows = ([name, *(column.get(name, "") for column in columns)] for name in names)
    title = marked("Held-out figures, with 95% intervals", any(figures.synthetic for _, figures in best))
    parts = [training_table(swept, jobs)] if len(best) < len(jobs) else []
    parts.append(f"{title}\n{table(['', *(figures.title for _, figures in best)], rows)}")
    findings = (f"Job {job.name}: {finding}" for job, figures in _with_figures(jobs) for finding in figures.findings)
    return "\n\n".join([*parts, "\n".join(findings)]).strip()


def _in_full(job: Job, figures: Figures, swept: list[str]) -> dict[str, str]:
    return {
        "Job": job.name,
        **{key: job.overrides.get(key, "") for key in swept},
        "Speakers": counted(figures.speakers),
        "Visits": str(figures.visits),
        **{name.replace("_", " ").capitalize(): f"{round(count, 1):g}" for name, count in figures.counts.items()},
        **{NAMES[name]: _with_interval(estimate) for name, estimate in figures.intervals.items()},
    }


def _with_figures(jobs: list[Job]) -> list[tuple[Job, Figures]]:
    return [(job, job.figures) for job in jobs if job.figures]


def _with_interval(estimate: Estimate) -> str:
    value = number(estimate.value)
    return value if value == "undefined" else f"{value} ({span(estimate)})"
