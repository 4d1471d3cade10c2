"""Numbers and tables for people to read."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:  # `--help` imports this file, and must not wait for NumPy
    from mvpd_torch.intervals import Estimate

NAMES = {
    "auc": "AUC",
    "balanced_accuracy": "Balanced accuracy",
    "accuracy": "Accuracy",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "precision": "Precision",
    "f_measure": "F-measure",
    "g_mean": "G-mean",
    "pearson_r": "Pearson r",
    "rmse": "RMSE",
    "mae": "Mean absolute error",
    "bias": "Mean error",
    "coverage": "Coverage of the 90% intervals",
}
SYSTEMS = {
    "paper_recipe": "The paper's recipe",
    "svm": "SVM",
    "decision_tree": "Decision tree",
    "naive_bayes": "Naive Bayes",
    "linear_regression": "Linear regression",
    "age_and_sex": "Age and sex alone",
    "circumstances": "Date, duration and level alone",
    "device": "Device alone",
    "format": "Codec, sample rate and bandwidth alone",
    "kinds": "The kinds of recording in a visit alone",
    "shuffled_labels": "The model on shuffled labels",
    "matched": "The model, matched for age and sex",
    "age_sex_and_voice": "Age, sex and the model together",
}
_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def number(value: float | None, digits: int = 3) -> str:
    return "undefined" if value is None or math.isnan(value) else f"{value:z.{digits}f}"


def percent(value: float | None, digits: int = 0) -> str:
    return "undefined" if value is None or math.isnan(value) else f"{value:.{digits}%}"


def signed(change: float) -> str:
    return "undefined" if math.isnan(change) else f"{change:+z.3f}"


def span(estimate: "Estimate", digits: int = 3) -> str:
    """An estimate's interval."""
    low, high = number(estimate.low, digits), number(estimate.high, digits)
    return low if low == "undefined" else f"{low} to {high}"


def counted(counts: Mapping[str, int | None]) -> str:
    return str(counts["all"]) if list(counts) == ["all"] else ", ".join(f"{n} {name}" for name, n in counts.items())


def marked(title: str, synthetic: bool) -> str:
    return f"{title} (SYNTHETIC voices)" if synthetic else title


def printable(text: str) -> str:
    """Text that cannot steer a terminal."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    cells = [[printable(str(cell)).replace("\n", "\\n") for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)
