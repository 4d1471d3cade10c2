"""The files that `train`, `update`, `forget` and `evaluate` leave in a run folder."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import yaml

from mvpd_torch.cohort import Cohort
from mvpd_torch.config import Config
from mvpd_torch.corpus.recording import Exclusion
from mvpd_torch.evaluation.results import Results, age_and_sex_auc, headline
from mvpd_torch.files import csv_text, json_text, write_atomically
from mvpd_torch.metrics import Bootstrap, Scored
from mvpd_torch.report.dashboard import Dashboard
from mvpd_torch.storage.ledger import Ledger, write_ledger
from mvpd_torch.storage.model_file import MODEL, write_model
from mvpd_torch.training.card import model_card
from mvpd_torch.training.fitting import Fit, score


def write_results(
    folder: Path,
    results: Results,
    config: Config,
    tested: Cohort,
    scored: Scored,
    excluded: list[Exclusion],
    **columns: Sequence[float],
) -> None:
    """`tested`, `scored` and the further `columns` have a row for each held-out answer."""
    task = tested.task
    answers = zip(tested.recordings, scored.predicted, scored.scores.tolist(), *columns.values(), strict=True)
    rows = ([r.path, r.speaker, task.class_of(r.diagnosis), task.label(said), *rest] for r, said, *rest in answers)
    left_out = ([e.path, e.speaker, e.diagnosis, e.reason] for e in excluded)
    files = {
        "metrics.json": json_text(results),
        "predictions.csv": csv_text(["path", "speaker", "truth", "label", "probability", *columns], rows),
        "excluded.csv": csv_text(["path", "speaker", "diagnosis", "reason"], left_out),
        "config.yaml": yaml.safe_dump(asdict(config), allow_unicode=True, sort_keys=False),
    }
    for name, content in files.items():
        write_atomically(folder / name, content)


def write_run(folder: Path, ledger: Ledger, fit: Fit, dashboard: Dashboard, learning_seconds: float) -> Results:
    """Test a finished fit, and write all of its run."""
    config, train, test, classifier = ledger.config, ledger.train, ledger.test, fit.classifier
    scored = score(classifier, test.rows)
    draws = None
    if test:
        draws = Bootstrap(test.rows.groups, scored.weights, config.evaluation.resamples, config.seed).draw(
            scored.summary
        )
    left_out = fit.left_out.figures()
    results = headline(test, scored, draws, ledger.synthetic) | {
        "age_and_sex_auc": age_and_sex_auc(train, test),
        "training_score": left_out["auc"],
        "training": {"speakers": train.speakers(), "recordings": len(train), "left_out": left_out},
        "threshold": float(classifier.threshold),
        "hidden": classifier.oselm.hidden,
        "ridge": classifier.oselm.ridge,
        "chunk_size": config.data.chunk_size,
        "band_hz": config.features.band,
        "learning_seconds": learning_seconds,
    }
    write_model(folder / MODEL, classifier, model_card(fit, train, test, config.features, ledger.synthetic))
    write_ledger(folder, ledger, classifier)
    write_results(folder, results, config, test, scored, ledger.excluded)
    chosen = {"model.hidden": results["hidden"], "model.ridge": results["ridge"]}
    dashboard.results(results, config.flat() | chosen, scored, ledger.step)
    return results
