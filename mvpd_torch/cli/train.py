import argparse

from mvpd_torch.cli.console import metrics_table
from mvpd_torch.cli.jobs import launch
from mvpd_torch.evaluation.results import TrainingResults
from mvpd_torch.report.text import counted, marked, number, table
from mvpd_torch.workflows.sweep import Job
from mvpd_torch.workflows.train import train


def run(arguments: argparse.Namespace) -> int:
    return launch(arguments, train, _describe, _describe_sweep)


def _describe(results: TrainingResults) -> str:
    lines = [
        f"Learned from {counted(results.training.speakers)} speakers, with {results.hidden} units, "
        f"ridge {results.ridge:.3g} and threshold {results.threshold:.3f}",
        f"Training-side AUC, each speaker left out in turn: {number(results.training_score)}",
    ]
    if results.age_and_sex_auc is not None:
        lines.append(f"Age and sex alone, with no audio: test AUC {number(results.age_and_sex_auc)}")
    return "\n\n".join(filter(None, [metrics_table(results), "\n".join(lines), "\n".join(results.findings)]))


def _describe_sweep(swept: list[str], jobs: list[Job]) -> str:
    header = ["Rank", "Job", *swept, "Training AUC", "Test AUC", "Seconds"]
    rows = (
        [
            *(job.rank, job.name, *map(job.overrides.get, swept)),
            *(
                number(job.metrics["training_score"]),
                number(job.metrics["auc"]),
                number(job.metrics["learning_seconds"], 2),
            ),
        ]
        for job in jobs
    )
    title = "Ranked by training-side AUC; choosing by test AUC would inflate it"
    return f"{marked(title, any(job.metrics['synthetic'] for job in jobs))}\n{table(header, rows)}"
