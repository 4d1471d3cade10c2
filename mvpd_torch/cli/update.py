import argparse

from mvpd_torch.cli.console import show
from mvpd_torch.progress import listing
from mvpd_torch.report.text import NAMES, counted, number, table
from mvpd_torch.workflows.update import Update, update

LISTED = 30


def run(arguments: argparse.Namespace) -> int:
    options = ("refit", "anyway", "dry_run", "readmit", "mapping", "channel", "encoder", "device")
    result = update(
        arguments.run,
        arguments.data,
        audio=arguments.audio_folder,
        **{name: getattr(arguments, name) for name in options},
    )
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
        _shortfall(result, arguments.anyway) if result.shortfall else "",
        _before_and_after(result),
        "\n".join(result.after.findings) if result.after else "",
        closing,
    )
    return 0


def _why_refitted(result: Update) -> str:
    if erased := result.changes.consent_withdrawn:
        return f"{erased} recording(s) no longer have consent, so the model is fitted anew and keeps nothing of them."
    whose = "a test speaker" if result.changes.moved_to_test else "someone who withdrew"
    return f"A recording in the run turned out to belong to {whose}, so the model is fitted anew without it."


def _shortfall(result: Update, anyway: bool) -> str:
    outcome = "Results now quote figures that are measured on them." if anyway else "Only --anyway would learn them."
    return f"Note that {result.shortfall} {outcome}"


def _new_visits(result: Update) -> str:
    new, scored = result.changes.new, result.new_scored
    if not new:
        return ""
    metrics = ", ".join(f"{NAMES[key]} {number(scored.metrics()[key])}" for key in (scored.HEADLINE, *scored.WATCHED))
    columns = {
        name: c for name, c in result.earlier_task.columns(scored).items() if not name.startswith("probability_")
    }
    right = f"{(scored.predicted == scored.truth).sum()} of {len(new)} right; " if "label" in columns else ""
    rows = (
        [visit.details.speaker, visit.name, *(cell if isinstance(cell, str) else number(cell) for cell in cells)]
        for visit, *cells in zip(new, *columns.values(), strict=True)
    )
    listed = "" if len(new) > LISTED else f"\n{table(['speaker', 'visit', *columns], rows)}"
    return f"Scored before learning: {right}{metrics}{listed}"


def _before_and_after(result: Update) -> str:
    if result.after is None or not result.after.tested.visits:
        return ""
    rows = ([NAMES[key], number(result.before.get(key)), number(now)] for key, now in result.after.metrics.items())
    return f"On the same test speakers: {counted(result.after.tested.speakers)}\n{table(['', 'Before', 'After'], rows)}"
