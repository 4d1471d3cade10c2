"""The figures that fit each kind of task."""

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np
from matplotlib.figure import Figure

from mvpd_torch.evaluation.results import Results
from mvpd_torch.report import figures
from mvpd_torch.tasks import Scored, ScoredSeveralClasses, ScoredTwoClasses


def task_figures(
    results: Results, scored: Scored, rivals: Mapping[str, Scored] | None = None
) -> dict[str, Callable[[], Figure]]:
    """A function that draws each. With two classes, `rivals` join the ROC curve."""
    synthetic, classes = results.synthetic, list(results.tested.speakers)
    if isinstance(scored, ScoredTwoClasses):
        cells = np.reshape(list(results.counts.values()), (2, 2))
        curves = {name: s for name, s in (rivals or {}).items() if isinstance(s, ScoredTwoClasses)}
        return {
            "confusion_matrix": partial(figures.confusion, cells, classes, synthetic),
            "roc": partial(figures.roc, {"This model": scored} | curves, synthetic),
            "precision_recall": partial(figures.precision_recall, scored, synthetic),
        }
    if isinstance(scored, ScoredSeveralClasses):
        cells = np.array([list(row.values()) for row in results.counts.values()])
        curves = {name: one for name, one in zip(classes, scored.against_the_rest(), strict=True) if one.truth.any()}
        return {
            "confusion_matrix": partial(figures.confusion, cells, classes, synthetic),
            "roc": partial(figures.roc, dict(list(curves.items())[: len(figures.COLOURS)]), synthetic),
        }
    once = scored[: results.tested.visits]  # the first round of folds
    return {
        "agreement": partial(figures.agreement, once, results.task, synthetic),
        "errors": partial(figures.errors, once, synthetic),
    }
