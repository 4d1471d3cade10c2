import argparse

from mvpd_torch.cli.console import show
from mvpd_torch.progress import listing
from mvpd_torch.report.text import NAMES, counted, number, table
from mvpd_torch.workflows.update import Update, update

LISTED = 30


def run(arguments: argparse.Namespace) -> int:
    options = {
        name: getattr(arguments, name) for name in ("refit", "dry_run", "readmit", "mapping", "channel", "encoder")
    }
    result = update(arguments.run, arguments.data, **options)
    changes = result.changes
    corrections = list(map(str, changes.corrections))
    done = f"{len(changes.new)} new visit(s) and {len(corrections)} correction(s)"
    if result.after is None:
        closing = "Nothing new to learn; the run is unchanged."
    elif arguments.dry_run:
        closing = f"Dry run of {done}; the run is unchanged."
    else:
        closing = (
            f"Learned {done}."
            if changes.new or corrections or result.refitted
            else "Nothing new to learn; the rows are kept."
        )
    show(
        "SYNTHETIC voices: these figures say nothing about real people." if result.dataset.synthetic else "",
        f"Skipped: {counted(changes.skipped)}" if changes.skipped else "",
        f"Corrected:{listing(corrections, len(corrections))}" if corrections else "",
        _why_refitted(result) if result.refitted and not arguments.refit else "",
        _new_visits(result),
        _before_and_after(result),
        "\n".join(result.after.findings) if result.after else "",
        closing,
    )
    return 0


def _why_refitted(result: Update) -> str:
    whose = "a test speaker" if result.changes.moved_to_test else "someone who withdrew"
    return f"A recording in the run turned out to belong to {whose}, so the model is fitted anew without it."


def _new_visits(result: Update) -> str:
    new, scored, classes = result.changes.new, result.new_scored, result.dataset.task.classes
    if not new:
        return ""
    metrics = ", ".join(
        f"{NAMES[key]} {number(scored.metrics()[key])}" for key in ("auc", "sensitivity", "specificity")
    )
    summary = f"Scored before learning: {(scored.predicted == scored.labels).sum()} of {len(new)} right; {metrics}"
    answers = zip(new, scored.labels.tolist(), scored.predicted.tolist(), scored.scores, strict=True)
    rows = ([v.details.speaker, v.name, classes[truth], classes[said], number(p)] for v, truth, said, p in answers)
    return (
        summary
        if len(new) > LISTED
        else f"{summary}\n{table(['speaker', 'visit', 'truth', 'label', 'probability'], rows)}"
    )


def _before_and_after(result: Update) -> str:
    if result.after is None or not result.after.tested.visits:
        return ""
    rows = ([name, number(result.before[key]), number(result.after.metrics[key])] for key, name in NAMES.items())
    return f"Frozen test speakers: {counted(result.after.tested.speakers)}\n{table(['', 'Before', 'After'], rows)}"
