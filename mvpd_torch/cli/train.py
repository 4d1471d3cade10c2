import argparse

from mvpd_torch.cli.console import metrics_table
from mvpd_torch.cli.jobs import launch
from mvpd_torch.cli.sweep_tables import training_table
from mvpd_torch.evaluation.results import TrainingResults
from mvpd_torch.report.text import NAMES, counted, number
from mvpd_torch.workflows.train import train


def run(arguments: argparse.Namespace) -> int:
    return launch(arguments, train, _describe, training_table)


def _describe(results: TrainingResults) -> str:
    metric, threshold = NAMES[results.headline], f", threshold {results.threshold:.3f}"
    lines = [
        f"Learned from {counted(results.training.speakers)} speakers, with {results.hidden} units, "
        f"ridge {results.ridge:.3g}{threshold if results.positive_class else ''}",
        f"Training-side {metric} (leave-one-speaker-out cross-validation): {number(results.training_score)}",
    ]
    if results.age_and_sex_score is not None:
        lines.append(f"Age and sex alone, with no audio: test {metric} {number(results.age_and_sex_score)}")
    return "\n\n".join(filter(None, [metrics_table(results), "\n".join(lines), "\n".join(results.findings)]))
