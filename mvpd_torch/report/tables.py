"""The tables of `report.html` as CSV files, with plain numbers for a paper or for further work."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

from mvpd_torch.evaluation.comparison import Comparison
from mvpd_torch.evaluation.results import EvaluationResults
from mvpd_torch.files import csv_text
from mvpd_torch.intervals import Estimate

Row = dict[str, Any]


def csv_tables(results: EvaluationResults) -> dict[str, str]:
    """By name. An estimate takes three columns, and an undefined or withheld figure is an empty cell."""
    tables = {name: [_cells(row) for row in rows] for name, rows in _tables(results).items()}
    return {name: _text(rows, results.synthetic) for name, rows in tables.items() if rows}


def _tables(results: EvaluationResults) -> dict[str, list[Row]]:
    importance = results.importance
    return {
        "flow": list(_flow(results)),
        "participants": list(_participants(results)),
        "results": list(_figures(results)),
        "kinds": [{"kind": name} | kind.to_json() for name, kind in results.by_kind.items()],
        "comparisons": _systems(results.comparisons),
        "confounds": _systems(results.confounds),
        "importance": [
            {"features": name, "level": level, "fall": fall}
            for level, falls in {"family": importance.families, "measure": importance.measures}.items()
            for name, fall in falls.items()
        ],
        "learning_curve": list(map(vars, results.learning_curve)),
        "robustness": [{"edit": name} | row.to_json() for name, row in results.robustness.items()],
        "subgroups": [
            {"trait": trait, "group": row.group, "speakers": row.speakers, "score_speakers": row.score_speakers}
            | row.intervals
            for trait, rows in results.subgroups.items()
            for row in rows
        ],
        "diagnoses": [
            {"diagnosis": row.diagnosis, "speakers": row.speakers, row.measure: row.interval}
            | ({"auc": row.auc} if row.auc else {})
            for row in results.by_diagnosis
        ],
        "calibration_curve": list(map(vars, results.calibration.curve if results.calibration else [])),
        "decision_curve": list(map(vars, results.decision_curve)),
    }


def _flow(results: EvaluationResults) -> Iterator[Row]:
    for corpus, flow in results.flow.items():
        steps = {"listed": flow.listed, **{f"left out: {step.reason}": step for step in flow.left_out}}
        for step, count in (steps | {"analysed": flow.analysed}).items():
            yield {"corpus": corpus, "step": step, "recordings": count.recordings, "speakers": count.speakers}


def _participants(results: EvaluationResults) -> Iterator[Row]:
    for corpus, classes in results.participants.items():
        for name, found in classes.items():
            quartiles = dict(zip(("lower", "median", "upper"), found.age_quartiles or [math.nan] * 3, strict=True))
            yield {"corpus": corpus, "class": name} | vars(found) | {"age_quartiles": quartiles}


def _figures(results: EvaluationResults) -> Iterator[Row]:
    figures = results.intervals | {f"{name}_at_one_threshold": e for name, e in results.at_one_threshold.items()}
    if values := results.predictive_values:
        figures |= {"positive_predictive_value": values.positive, "negative_predictive_value": values.negative}
    if results.calibration:
        figures |= {f"calibration_{name}": estimate for name, estimate in results.calibration.intervals.items()}
    return ({"figure": name} | vars(estimate) for name, estimate in figures.items())


def _systems(systems: Mapping[str, Comparison]) -> list[Row]:
    return [{"system": name} | found.to_json() for name, found in systems.items()]


def _cells(row: Mapping[str, Any], prefix: str = "") -> Row:
    cells: Row = {}
    for name, value in row.items():
        if isinstance(value, Estimate):
            cells |= _cells({name: value.value, f"{name}_low": value.low, f"{name}_high": value.high}, prefix)
        elif isinstance(value, Mapping):
            cells |= _cells(value, f"{prefix}{name}_")
        else:
            cells[prefix + name] = None if isinstance(value, float) and math.isnan(value) else value
    return cells


def _text(rows: list[Row], synthetic: bool) -> str:
    columns = list(dict.fromkeys(name for row in rows for name in row))
    return csv_text([*columns, "synthetic"], ([*map(row.get, columns), synthetic] for row in rows))
