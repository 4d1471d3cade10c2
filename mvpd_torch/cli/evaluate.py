import argparse

from mvpd_torch.cli.console import metrics_table
from mvpd_torch.cli.jobs import launch
from mvpd_torch.cli.sweep_tables import evaluation_table
from mvpd_torch.evaluation.results import EvaluationResults
from mvpd_torch.report.text import NAMES, SYSTEMS, number, percent, signed, span, table
from mvpd_torch.workflows.evaluate import evaluate


def run(arguments: argparse.Namespace) -> int:
    return launch(arguments, evaluate, _describe, evaluation_table)


def _describe(results: EvaluationResults) -> str:
    metric, others = NAMES[results.headline], results.comparisons | results.confounds
    systems = [[SYSTEMS[key], number(row.score.value), span(row.score)] for key, row in others.items()]
    kinds = [
        [name, kind.speakers, number(kind.alone[results.headline].value), signed(kind.gain.value), span(kind.gain)]
        for name, kind in results.by_kind.items()
    ]
    paragraphs = [
        metrics_table(results),
        f"`predict` would refuse {results.predict_would_refuse} of the {results.tested.visits} tested visits.",
        table(["On the same folds", metric, "95% interval"], systems),
        table(["Kind", "Speakers", f"{metric} alone", "Gain from adding it", "95% interval"], kinds) if kinds else "",
        _robustness(results) if results.robustness else "",
        "\n".join(results.findings),
    ]
    return "\n\n".join(filter(None, paragraphs))


def _robustness(results: EvaluationResults) -> str:
    rows = (
        [name.replace("_", " "), percent(r.flipped.value, 1), *map(signed, r.changes.values()), percent(r.refused, 1)]
        for name, r in results.robustness.items()
    )
    metrics = [NAMES[key] for key in next(iter(results.robustness.values())).changes]
    return table(["Simulated condition", "Answers changed", *metrics, "Refused"], rows)
