import argparse
import sys
from collections.abc import Mapping

from mvpd_torch.cli.console import show
from mvpd_torch.config import DataConfig
from mvpd_torch.corpus.recording import Recording
from mvpd_torch.errors import MvpdError
from mvpd_torch.files import csv_text, json_text
from mvpd_torch.inference.detector import load
from mvpd_torch.inference.prediction import SYNTHETIC
from mvpd_torch.progress import log
from mvpd_torch.report.text import table
from mvpd_torch.workflows.predict import about_corpus, about_files, predict

FILE_COLUMNS = ("path", "status", "label", "probability", "reason")
VISIT_COLUMNS = ("visit", "speaker", "status", "label", "probability", "value", "reason")


def run(arguments: argparse.Namespace) -> int:
    _check(arguments)
    detector = load(arguments.model, arguments.encoder)
    if arguments.data is not None:
        questions = about_corpus(detector, DataConfig(root=arguments.data, mapping=arguments.mapping))
    else:
        person = Recording("", "", "", age=arguments.age, sex=arguments.sex)
        questions = about_files(detector, arguments.audio, arguments.together, person)
    predictions = predict(detector, questions, arguments.channel, arguments.report)

    columns = VISIT_COLUMNS if arguments.together or arguments.data is not None else FILE_COLUMNS
    rows = []
    for question, found in zip(questions, predictions, strict=True):
        row = {"path": question.name, "visit": question.name, "speaker": question.details.speaker or None}
        answer = {"status": found.status, "label": found.label, "probability": found.probability}
        rows.append({name: (row | answer | {"reason": "; ".join(found.reasons)}).get(name) for name in columns})
    card = detector.card
    if card.synthetic:
        log.info("This is a %s.", SYNTHETIC)
    if not card.beats_chance:
        log.info("This model is not shown to be better than chance, so its labels say nothing about a patient.")
    if arguments.format == "json":
        sys.stdout.write(json_text(rows))
    elif arguments.format == "csv":
        show(csv_text(columns, (_cells(row, 12) for row in rows)).rstrip("\n"))
    else:
        note = (
            f"The probability is of {card.positive}, and the threshold is {detector.threshold:.3f}. Research use only."
        )
        show(table(columns, (_cells(row, 3) for row in rows)), note)
    if arguments.report:
        log.info("Wrote %d page(s) to %s", len(questions), arguments.report)
    return int(any(found.refusal for found in predictions))


def _check(arguments: argparse.Namespace) -> None:
    if bool(arguments.audio) == (arguments.data is not None):
        raise MvpdError("predict needs either recordings or --data MANIFEST, and not both")
    if arguments.audio and arguments.mapping:
        raise MvpdError("--mapping translates a manifest, so it goes with --data")
    if not arguments.audio and (arguments.together or arguments.sex or arguments.age is not None):
        raise MvpdError("--together, --age and --sex go with recordings; with --data, the manifest gives them")
    if arguments.age is not None and not 0 <= arguments.age <= 120:
        raise MvpdError(f"--age {arguments.age:g} is not valid: give the years, from 0 to 120")


def _cells(row: Mapping[str, object], digits: int) -> list[str]:
    return [
        "" if cell is None else f"{cell:.{digits}f}" if isinstance(cell, float) else str(cell) for cell in row.values()
    ]
