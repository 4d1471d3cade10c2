"""The closing tables of sweeps."""

from mvpd_torch.report.text import marked, number, percent, table
from mvpd_torch.workflows.sweep import Job


def training_table(swept: list[str], jobs: list[Job]) -> str:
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


def evaluation_table(swept: list[str], jobs: list[Job]) -> str:
    """In the form of the paper's table."""
    swept = [key for key in swept if key != "task"]
    header = ["Job", "Task (positive first)", *swept, "Accuracy", "Sensitivity", "Specificity", "AUC", "Training AUC"]
    rows = (
        [
            job.name,
            marked("{positive_class} vs {negative_class}".format_map(job.metrics), job.metrics["synthetic"]),
            *map(job.overrides.get, swept),
            *(percent(job.metrics[name]) for name in ("accuracy", "sensitivity", "specificity")),
            *(number(job.metrics["auc"]), number(job.metrics["training_score"])),
        ]
        for job in jobs
    )
    findings = [f"Job {job.name}: {finding}" for job in jobs for finding in job.metrics["findings"]]
    return "\n".join([table(header, rows), "", *findings]).strip()
