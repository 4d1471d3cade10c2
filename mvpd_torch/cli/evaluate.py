import argparse

from mvpd_torch.cli.console import metrics_table
from mvpd_torch.cli.jobs import launch
from mvpd_torch.cli.sweep_tables import evaluation_table
from mvpd_torch.evaluation.results import EvaluationResults
from mvpd_torch.report.text import SYSTEMS, number, percent, signed, span, table
from mvpd_torch.workflows.evaluate import evaluate


def run(arguments: argparse.Namespace) -> int:
    return launch(arguments, evaluate, _describe, evaluation_table)


def _describe(results: EvaluationResults) -> str:
    others = results.comparisons | results.confounds
    rows = ([SYSTEMS[key], number(row.auc.value), span(row.auc)] for key, row in others.items())
    comparison = table(["On the same folds", "AUC", "95% interval"], rows)
    refused = f"`predict` would refuse {results.predict_would_refuse} of the {results.tested.visits} tested visits."
    return "\n\n".join(
        filter(
            None,
            [
                metrics_table(results),
                refused,
                comparison,
                _kinds(results),
                _robustness(results),
                "\n".join(results.findings),
            ],
        )
    )


def _kinds(results: EvaluationResults) -> str:
    rows = [
        [name, k.speakers, number(k.auc.value), signed(k.gain.value), span(k.gain)]
        for name, k in results.by_kind.items()
    ]
    return table(["Kind", "Speakers", "AUC alone", "Gain from adding it", "95% interval"], rows) if rows else ""


def _robustness(results: EvaluationResults) -> str:
    rows = [
        [
            name.replace("_", " "),
            percent(r.flipped.value, 1),
            signed(r.sensitivity_change),
            signed(r.specificity_change),
            percent(r.refused, 1),
        ]
        for name, r in results.robustness.items()
    ]
    return (
        table(["Under another recorder", "Labels flipped", "Sensitivity", "Specificity", "Refused"], rows)
        if rows
        else ""
    )
