import argparse
from typing import Any

from mvpd_torch.cli.console import headline
from mvpd_torch.cli.jobs import launch
from mvpd_torch.report.text import SYSTEMS, number, percent, span, table
from mvpd_torch.workflows.sweep import Job


def run(arguments: argparse.Namespace) -> int:
    return launch(arguments, _describe, _describe_sweep)


def _describe(results: dict[str, Any]) -> str:
    others = results["comparisons"] | results["confounds"]
    rows = ([SYSTEMS[key], number(row["auc"]["value"]), span(row["auc"])] for key, row in others.items())
    comparison = table(["On the same folds", "AUC", "95% interval"], rows)
    return "\n\n".join(filter(None, [headline(results), comparison, "\n".join(results["findings"])]))


def _describe_sweep(swept: list[str], jobs: list[Job]) -> str:
    """In the form of the paper's table."""
    swept = [key for key in swept if key != "task"]
    header = ["Job", "Task (positive first)", *swept, "Accuracy", "Sensitivity", "Specificity", "AUC", "Training AUC"]
    rows = (
        [
            job["job"],
            f"{job['positive_class']} vs {job['negative_class']}" + " (SYNTHETIC)" * job["synthetic"],
            *map(job["overrides"].get, swept),
            *(percent(job[name]) for name in ("accuracy", "sensitivity", "specificity")),
            *(number(job["auc"]), number(job["training_score"])),
        ]
        for job in jobs
    )
    findings = [f"Job {job['job']}: {finding}" for job in jobs for finding in job["findings"]]
    return "\n".join([table(header, rows), "", *findings]).strip()
