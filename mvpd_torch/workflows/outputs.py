"""The files that `train`, `update`, `forget` and `evaluate` leave in a run folder."""

import secrets
from collections.abc import Sequence
from dataclasses import asdict, replace
from datetime import datetime
from pathlib import Path

import yaml

from mvpd_torch.config import Config
from mvpd_torch.dataset.dataset import Dataset
from mvpd_torch.dataset.visits import Visit
from mvpd_torch.evaluation.card import training_results
from mvpd_torch.evaluation.results import Results, TrainingResults
from mvpd_torch.files import csv_text, json_text, write_atomically
from mvpd_torch.report.dashboard import Dashboard
from mvpd_torch.runs.card import ModelCard
from mvpd_torch.runs.ledger import Ledger, write_ledger
from mvpd_torch.runs.model_file import MODEL, write_model
from mvpd_torch.tasks import Scored
from mvpd_torch.training.fit import Fit


def new_folder_name(command: str) -> Path:
    return Path("outputs", f"{datetime.now():%Y-%m-%d_%H-%M-%S}_{command}_{secrets.token_hex(2)}")


def write_results(
    folder: Path,
    results: Results,
    config: Config,
    datasets: Sequence[Dataset],
    tested: Sequence[Visit],
    scored: Scored,
    **columns: list,
) -> None:
    """`tested`, `scored` and the further `columns` have a row for each held-out answer."""
    table = {"path": [v.paths for v in tested], "speaker": [v.details.speaker for v in tested]}
    table |= datasets[0].task.columns(scored) | columns | {"visit": [visit.name for visit in tested]}
    left_out = ([r.name, r.speaker, r.diagnosis, str(why)] for dataset in datasets for r, why in dataset.excluded)
    files = {
        "metrics.json": json_text(results),
        "predictions.csv": csv_text(list(table), zip(*table.values(), strict=True)),
        "excluded.csv": csv_text(["path", "speaker", "diagnosis", "reason"], left_out),
        "config.yaml": yaml.safe_dump(asdict(config), allow_unicode=True, sort_keys=False),
    }
    for name, content in files.items():
        write_atomically(folder / name, content)


def conclude_run(
    folder: Path | None,
    ledger: Ledger,
    dataset: Dataset,
    fit: Fit,
    card: ModelCard,
    seconds: float,
    dashboard: Dashboard,
) -> TrainingResults:
    """Test a finished fit and, given a folder, write its run. The ledger takes its entries from the dataset."""
    results = training_results(fit, dataset, ledger.config, card, seconds)
    if folder:
        tested = fit.score(dataset.test_examples)
        dashboard.results(results, ledger.config, tested, ledger.step)
        model = fit.finished_model(dataset.train)
        write_model(folder / MODEL, model, card)
        ledger = replace(ledger, entries=dataset.marked_entries(), signatures=fit.examples.signatures())
        write_ledger(folder, ledger, model)
        write_results(folder, results, ledger.config, [dataset], dataset.test, tested)
    return results
