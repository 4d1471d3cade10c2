import argparse
import sys
from collections import UserString
from collections.abc import Mapping
from dataclasses import fields

from mvpd_torch.cli.arguments import data_settings
from mvpd_torch.cli.console import show
from mvpd_torch.config import DataConfig
from mvpd_torch.corpus.recording import Recording
from mvpd_torch.dataset.extractor import pick_device
from mvpd_torch.errors import MvpdError
from mvpd_torch.files import csv_text, json_text
from mvpd_torch.inference.detector import Detector, load
from mvpd_torch.inference.prediction import SYNTHETIC
from mvpd_torch.progress import log
from mvpd_torch.report.text import table
from mvpd_torch.tasks import Number, TwoClasses
from mvpd_torch.workflows.predict import VisitRow, about_corpus, about_files, predict

FILE_COLUMNS = ("path", "status", "label", "probability", "reason")
VISIT_COLUMNS = tuple(field.name for field in fields(VisitRow))


def run(arguments: argparse.Namespace) -> int:
    _check(arguments)
    detector = load(arguments.model, arguments.encoder).to(pick_device(arguments.device))
    if arguments.data is not None:
        questions = about_corpus(detector, DataConfig(**data_settings(arguments)))
    else:
        person = Recording("", "", "", age=arguments.age, sex=arguments.sex)
        questions = about_files(detector, arguments.audio, arguments.together, person)
    predictions = predict(detector, questions, arguments.channel, arguments.report)

    card, rows = detector.card, []
    columns = _columns(arguments, isinstance(card.task, Number))
    for question, found in zip(questions, predictions, strict=True):
        row = vars(VisitRow.of(question.name, question.details.speaker, found)) | {"path": question.name}
        row |= dict(zip(("low", "high"), found.interval or (None, None), strict=True))
        rows.append({name: row[name] for name in columns})
    if card.synthetic:
        log.info("This is a %s.", SYNTHETIC)
    if not card.beats_chance:
        log.info("This model is not shown to be better than chance, so its results say nothing about a patient.")
    if arguments.format == "json":
        sys.stdout.write(json_text(rows))
    elif arguments.format == "csv":
        show(csv_text(columns, (_cells(row, 12) for row in rows)).rstrip("\n"))
    else:
        show(table(columns, (_cells(row, 3) for row in rows)), f"{_explanation(detector)} Research use only.")
    if arguments.report:
        log.info("Wrote %d page(s) to %s", len(questions), arguments.report)
    return int(any(found.refusal for found in predictions))


def _check(arguments: argparse.Namespace) -> None:
    if bool(arguments.audio) == (arguments.data is not None):
        raise MvpdError("predict needs either recordings or --data MANIFEST, and not both")
    if arguments.audio and (arguments.mapping or arguments.audio_folder):
        raise MvpdError("--mapping and --audio describe a manifest, so they go with --data")
    if not arguments.audio and (arguments.together or arguments.sex or arguments.age is not None):
        raise MvpdError("--together, --age and --sex go with recordings; with --data, the manifest gives them")
    if arguments.age is not None and not 0 <= arguments.age <= 120:
        raise MvpdError(f"--age {arguments.age:g} is not valid: give the years, from 0 to 120")


def _columns(arguments: argparse.Namespace, numeric: bool) -> tuple[str, ...]:
    """A number's columns come after those that programs know. A table for people has no empty ones."""
    usual = VISIT_COLUMNS if arguments.together or arguments.data is not None else FILE_COLUMNS
    if not numeric:
        return usual
    if arguments.format == "table":
        return (*usual[: usual.index("label")], "value", "low", "high", "reason")
    return usual if "value" in usual else (*usual, "value", "low", "high")


def _explanation(detector: Detector) -> str:
    task = detector.card.task
    if isinstance(task, Number):
        return f"The value is the estimated {task.name}; the true one lies from low to high for 9 visits in 10."
    if isinstance(task, TwoClasses):
        return f"The probability is of {detector.card.positive}, and the threshold is {detector.threshold:.3f}."
    return "The probability is that of the label."


def _cells(row: Mapping[str, object], digits: int) -> list[object]:
    """A number is no `str`, or a CSV file would take its minus for the start of a formula."""
    return [
        "" if c is None else UserString(f"{c:.{digits}f}") if isinstance(c, float) else str(c) for c in row.values()
    ]
