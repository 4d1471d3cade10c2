import argparse
import sys
from collections import UserString
from collections.abc import Mapping
from dataclasses import fields

from mvpd_torch.cli.arguments import data_settings
from mvpd_torch.cli.console import show
from mvpd_torch.config import DataConfig
from mvpd_torch.dataset.extractor import pick_device
from mvpd_torch.errors import MvpdError
from mvpd_torch.files import csv_text, json_text
from mvpd_torch.inference.detector import Detector, load
from mvpd_torch.inference.statements import SYNTHETIC
from mvpd_torch.progress import log
from mvpd_torch.report.controls import estimate
from mvpd_torch.report.text import table
from mvpd_torch.tasks import Number, TwoClasses
from mvpd_torch.workflows.predict import VisitRow, name_of, predict, visits_of_corpus, visits_of_files

FILE_COLUMNS = ("path", "status", "label", "probability", "reason")
VISIT_COLUMNS = tuple(field.name for field in fields(VisitRow))


def run(arguments: argparse.Namespace) -> int:
    _check(arguments)
    detector = load(arguments.model, arguments.encoder).to(pick_device(arguments.device))
    if arguments.data is not None:
        visits = visits_of_corpus(detector, DataConfig(**data_settings(arguments)))
    else:
        visits = visits_of_files(detector, arguments.audio, arguments.together, arguments.age, arguments.sex)
    predictions = predict(detector, visits, arguments.channel, arguments.report)

    rows = []
    columns = _columns(arguments, isinstance(detector.card.task, Number))
    for visit, found in zip(visits, predictions, strict=True):
        row = vars(VisitRow.of(name_of(visit), visit.person.speaker, found)) | {"path": name_of(visit)}
        row |= dict(zip(("low", "high"), found.interval or (None, None), strict=True))
        if arguments.format == "table" and found.value is not None:
            row |= dict(zip(("value", "likely"), estimate(found), strict=True))
        rows.append({name: row.get(name) for name in columns})
    if detector.card.synthetic:
        log.info("This is a %s.", SYNTHETIC)
    if arguments.format == "json":
        sys.stdout.write(json_text(rows))
    elif arguments.format == "csv":
        show(csv_text(columns, (_cells(row, 12) for row in rows)).rstrip("\n"))
    else:
        show(table(columns, (_cells(row, 3) for row in rows)), f"{_explanation(detector)} Research use only.")
    if arguments.report:
        log.info("Wrote %d page(s) to %s", len(visits), arguments.report)
    return int(any(found.refusal for found in predictions))


def _check(arguments: argparse.Namespace) -> None:
    if bool(arguments.audio) == (arguments.data is not None):
        raise MvpdError("predict needs either recordings or --data MANIFEST, and not both")
    if arguments.audio and (arguments.mapping or arguments.audio_folder):
        raise MvpdError("--mapping and --audio describe a manifest, so they go with --data")
    if not arguments.audio and (arguments.together or arguments.sex or arguments.age is not None):
        raise MvpdError("--together, --age and --sex go with recordings; with --data, the manifest gives them")


def _columns(arguments: argparse.Namespace, numeric: bool) -> tuple[str, ...]:
    """A number's columns come after those that programs know. A table for people has no empty ones."""
    usual = VISIT_COLUMNS if arguments.together or arguments.data is not None else FILE_COLUMNS
    if not numeric:
        return usual
    if arguments.format == "table":
        return (*usual[: usual.index("label")], "value", "likely", "reason")
    return usual if "value" in usual else (*usual, "value", "low", "high")


def _explanation(detector: Detector) -> str:
    task = detector.card.task
    if isinstance(task, Number):
        return f"The value is the estimated {task.name}; the true one lies in the likely range for 9 visits in 10."
    if isinstance(task, TwoClasses):
        unless = ", unless a row gives its own" if detector.model.head.follows else ""
        return f"The probability is of {detector.card.positive}, and the threshold is {detector.threshold:.3f}{unless}."
    return "The probability is that of the label."


def _cells(row: Mapping[str, object], digits: int) -> list[object]:
    """A number is no `str`, or a CSV file would take its minus for the start of a formula."""
    return [
        "" if c is None else UserString(f"{c:.{digits}f}") if isinstance(c, float) else str(c) for c in row.values()
    ]
