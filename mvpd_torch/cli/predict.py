import argparse
import sys
from pathlib import Path

from mvpd_torch.cli.console import show
from mvpd_torch.files import candidate_files, csv_text, json_text
from mvpd_torch.inference import SYNTHETIC, Prediction, load
from mvpd_torch.progress import log, progress_bar
from mvpd_torch.report.text import table

COLUMNS = ("path", "status", "label", "probability", "reason")


def run(arguments: argparse.Namespace) -> int:
    detector = load(arguments.model)
    card = detector.card
    paths: list[str] = []
    for given in arguments.audio:
        paths += list(map(str, candidate_files(Path(given)))) or [given]
    predictions = detector.predict(paths, arguments.channel)
    for index, path in enumerate(paths):
        if Path(path).is_dir():
            predictions[index] = Prediction("refused", reasons=["empty: the folder holds no recordings"])

    rows = [
        [path, p.status, p.label, p.probability, "; ".join(p.reasons)]
        for path, p in zip(paths, predictions, strict=True)
    ]
    if card.synthetic:
        log.info("This is a %s.", SYNTHETIC)
    if arguments.format == "json":
        sys.stdout.write(json_text([dict(zip(COLUMNS, row, strict=True)) for row in rows]))
    elif arguments.format == "csv":
        text = csv_text(COLUMNS, ([*row[:3], row[3] if row[3] is None else f"{row[3]:.12f}", row[4]] for row in rows))
        show(text.rstrip("\n"))
    else:
        cells = ([*row[:2], row[2] or "", "" if row[3] is None else f"{row[3]:.3f}", row[4]] for row in rows)
        note = (
            f"The probability is of {card.positive}, and the threshold is {detector.threshold:.3f}. Research use only."
        )
        show(table(COLUMNS, cells), note)

    if arguments.report:
        from mvpd_torch.workflows.recording_pages import write_page

        for path, prediction in progress_bar("Writing pages", len(paths), zip(paths, predictions, strict=True)):
            write_page(arguments.report, Path(path), prediction, detector, arguments.channel)
        log.info("Wrote %d page(s) to %s", len(paths), arguments.report)
    return int(any(prediction.status == "refused" for prediction in predictions))
