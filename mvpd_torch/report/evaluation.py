"""`report.html` with its figures and tables."""

from mvpd_torch.evaluation.cross_validation import HeldOut
from mvpd_torch.evaluation.learning_curve import advice
from mvpd_torch.evaluation.results import EvaluationResults
from mvpd_torch.report import figures
from mvpd_torch.report.pages import render
from mvpd_torch.report.tables import csv_tables
from mvpd_torch.report.task_figures import task_figures
from mvpd_torch.report.text import NAMES, SYSTEMS


def evaluation_files(results: EvaluationResults, held_out: HeldOut) -> dict[str, bytes | str]:
    """Contents by path within the run folder."""
    model, others, synthetic = held_out.model, held_out.comparators | held_out.confounds, results.synthetic
    rivals = {SYSTEMS[key]: others[key] for key in ("age_and_sex", "paper_recipe") if key in others}
    metric, families = NAMES[results.headline], results.importance.families
    scores = {SYSTEMS[key]: row.score for key, row in (results.comparisons | results.confounds).items()}
    colours = [0, *[2] * len(results.comparisons), *[1] * len(results.confounds)]
    drawn = {name: draw() for name, draw in task_figures(results, model, rivals).items()} | {
        "comparison": figures.forest({"This model": results.score} | scores, colours, metric, model.CHANCE, synthetic),
        "importance": figures.forest(families, [0] * len(families), f"Fall in {metric} when shuffled", 0, synthetic),
        "learning_curve": figures.learning_curve(results.learning_curve, metric, synthetic),
    }
    if results.calibration:
        drawn["calibration"] = figures.calibration(results.calibration.curve, synthetic)
    if results.decision_curve:
        drawn["decision_curve"] = figures.decision_curve(results.decision_curve, synthetic)
    svgs = {name: figures.as_svg(figure) for name, figure in drawn.items()}
    page = render("evaluation.html", r=results, figures=svgs, second=model.SECOND, watched=model.WATCHED, advice=advice)
    return {
        "report.html": page,
        **{f"figures/{name}.svg": svg for name, svg in svgs.items()},
        **{f"tables/{name}.csv": table for name, table in csv_tables(results).items()},
    }
