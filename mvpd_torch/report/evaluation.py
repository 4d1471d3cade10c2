"""`report.html` and its figures."""

from collections.abc import Mapping

from mvpd_torch.evaluation.results import EvaluationResults
from mvpd_torch.report import figures
from mvpd_torch.report.pages import render
from mvpd_torch.report.text import SYSTEMS
from mvpd_torch.tasks import Scored


def evaluation_files(results: EvaluationResults, model: Scored, others: Mapping[str, Scored]) -> dict[str, bytes | str]:
    """Contents by path within the run folder."""
    synthetic, compared = results.synthetic, results.comparisons | results.confounds
    aucs = {"This model": results.intervals["auc"]} | {SYSTEMS[key]: row.auc for key, row in compared.items()}
    curves = {"This model": model} | {SYSTEMS[k]: others[k] for k in ("age_and_sex", "paper_recipe") if k in others}
    drawn = {
        "comparison": figures.forest(aucs, [SYSTEMS[key] for key in results.confounds], synthetic),
        "confusion_matrix": figures.confusion(
            results.counts, results.positive_class, results.negative_class, synthetic
        ),
        "roc": figures.roc(curves, synthetic),
        "precision_recall": figures.precision_recall(model, synthetic),
        "calibration": figures.calibration(results.calibration.curve, synthetic),
    }
    svgs = {name: figures.as_svg(figure) for name, figure in drawn.items()}
    page = render("evaluation.html", r=results, figures=svgs)
    return {"report.html": page, **{f"figures/{name}.svg": svg for name, svg in svgs.items()}}
