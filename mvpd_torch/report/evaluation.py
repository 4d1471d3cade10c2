"""`report.html` and its figures."""

from collections.abc import Mapping
from typing import Any

from mvpd_torch.metrics import Scored
from mvpd_torch.report import figures
from mvpd_torch.report.pages import render
from mvpd_torch.report.text import SYSTEMS


def evaluation_files(results: Mapping[str, Any], systems: Mapping[str, Scored]) -> dict[str, bytes | str]:
    """Contents by path within the run folder."""
    synthetic = results["synthetic"]
    others = results["comparisons"] | results["confounds"]
    aucs = {"This model": results["intervals"]["auc"]} | {SYSTEMS[key]: row["auc"] for key, row in others.items()}
    curves = {SYSTEMS[key]: systems[key] for key in ("age_and_sex", "paper_recipe") if key in systems}
    drawn = {
        "comparison": figures.forest(aucs, [SYSTEMS[key] for key in results["confounds"]], synthetic),
        "confusion_matrix": figures.confusion(
            results["counts"], results["positive_class"], results["negative_class"], synthetic
        ),
        "roc": figures.roc({"This model": systems["model"]} | curves, synthetic),
        "precision_recall": figures.precision_recall(systems["model"], synthetic),
        "calibration": figures.calibration(results["calibration"]["curve"], synthetic),
    }
    svgs = {name: figures.as_svg(figure) for name, figure in drawn.items()}
    page = render("evaluation.html", r=results, figures=svgs)
    return {"report.html": page, **{f"figures/{name}.svg": svg for name, svg in svgs.items()}}
