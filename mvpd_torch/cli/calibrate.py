import argparse

from mvpd_torch.cli.console import show
from mvpd_torch.evaluation.findings import no_verdict_finding
from mvpd_torch.report.text import NAMES, counted, marked, number, span, table
from mvpd_torch.workflows.calibrate import calibrate


def run(arguments: argparse.Namespace) -> int:
    options = {name: getattr(arguments, name) for name in ("mapping", "channel", "text", "encoder", "device")}
    result = calibrate(arguments.model, arguments.data, arguments.out, audio=arguments.audio_folder, **options)
    card = result.card
    title = marked(f"{card.task.title}, on {counted(card.performance.speakers)} local speakers", card.synthetic)
    rows = (
        [NAMES[key], number(result.before[key].value), number(after.value), span(after)]
        for key, after in result.after.items()
    )
    show(
        f"{title}\n{table(['', 'As it came', 'Calibrated', '95% interval'], rows)}",
        "The calibrated figures come from speakers whom the calibration had not seen. Sheets now quote them.",
        "\n".join(([no_verdict_finding(card.withheld)] if card.withheld else []) + card.findings),
        f"Wrote {arguments.out}, which uses these kinds of recording: {', '.join(card.kinds)}",
    )
    return 0
