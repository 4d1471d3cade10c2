import argparse
from typing import Any

from mvpd_torch.cli.console import headline
from mvpd_torch.cli.jobs import launch
from mvpd_torch.evaluation.findings import RIVAL_MARGIN
from mvpd_torch.report.text import counted, number, table
from mvpd_torch.workflows.sweep import Job


def run(arguments: argparse.Namespace) -> int:
    return launch(arguments, _describe, _describe_sweep)


def _describe(results: dict[str, Any]) -> str:
    lines = [
        f"Learned from {counted(results['training']['speakers'])} speakers, with {results['hidden']} units, "
        f"ridge {results['ridge']:.3g} and threshold {results['threshold']:.3f}",
        f"Training-side AUC, each speaker left out in turn: {number(results['training_score'])}",
    ]
    if (rival := results["age_and_sex_auc"]) is not None:
        rivals = rival >= max(results["auc"] - RIVAL_MARGIN, 0.6)
        warning = ". That rivals the model; `evaluate` shows what the voice adds" if rivals else ""
        lines.append(f"Age and sex alone, with no audio: test AUC {number(rival)}{warning}")
    return f"{headline(results)}\n\n" + "\n".join(lines)


def _describe_sweep(swept: list[str], jobs: list[Job]) -> str:
    header = ["Rank", "Job", *swept, "Training AUC", "Test AUC", "Seconds"]
    rows = (
        [
            *(job["rank"], job["job"], *map(job["overrides"].get, swept)),
            *(number(job["training_score"]), number(job["auc"]), number(job["learning_seconds"], 2)),
        ]
        for job in jobs
    )
    synthetic = " (SYNTHETIC voices)" * any(job["synthetic"] for job in jobs)
    return f"Ranked by training-side AUC; choosing by test AUC would inflate it{synthetic}\n{table(header, rows)}"
