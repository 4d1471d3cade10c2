import argparse

from mvpd_torch.cli.arguments import data_settings
from mvpd_torch.cli.console import show
from mvpd_torch.errors import MvpdError
from mvpd_torch.progress import listing
from mvpd_torch.report.text import NAMES, counted, number, table
from mvpd_torch.workflows.update import Update, update

LISTED = 30


def run(arguments: argparse.Namespace) -> int:
    if arguments.data is None and not arguments.refit:
        raise MvpdError("update needs --data PATH, --refit or both")
    options = {"refit": arguments.refit, "dry_run": arguments.dry_run, "readmit": arguments.readmit}
    result = update(arguments.run, data_settings(arguments), **options)
    intake = result.intake
    corrections = [f"{old.path}: {old.diagnosis} is now {now}" for old, now in intake.corrections]
    done = f"{len(intake.new)} new recording(s) and {len(corrections)} correction(s)"
    if result.after is None:
        closing = "Nothing new to learn; the run is unchanged."
    else:
        closing = f"Dry run of {done}; the run is unchanged." if arguments.dry_run else f"Learned {done}."
    show(
        "SYNTHETIC voices: these figures say nothing about real people." * intake.ledger.synthetic,
        f"Skipped: {counted(intake.skipped)}" if intake.skipped else "",
        f"Corrected:{listing(corrections, len(corrections))}" if corrections else "",
        _new_recordings(result),
        _before_and_after(result),
        closing,
    )
    return 0


def _new_recordings(result: Update) -> str:
    new, scored = result.intake.new, result.new_scored
    if not new:
        return ""
    figures = scored.figures()
    summary = f"Scored before learning: {(scored.predicted == scored.labels).sum()} of {len(new)} right; " + ", ".join(
        f"{NAMES[key]} {number(figures[key])}" for key in ("auc", "sensitivity", "specificity")
    )
    answers = zip(new.recordings, scored.predicted, scored.scores, strict=True)
    rows = ([r.path, new.task.class_of(r.diagnosis), new.task.label(said), number(p)] for r, said, p in answers)
    return summary + f"\n{table(['path', 'truth', 'label', 'probability'], rows)}" * (len(new) <= LISTED)


def _before_and_after(result: Update) -> str:
    test = result.intake.ledger.test
    if result.after is None or not test:
        return ""
    rows = ([name, number(result.before[key]), number(result.after[key])] for key, name in NAMES.items())
    return f"Frozen test speakers: {counted(test.speakers())}\n{table(['', 'Before', 'After'], rows)}"
