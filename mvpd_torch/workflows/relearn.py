"""Learning from a ledger's stored features, for `update` and `forget`."""

import time
from dataclasses import replace
from pathlib import Path

import torch

from mvpd_torch.dataset.dataset import Dataset
from mvpd_torch.evaluation.card import model_card, training_results
from mvpd_torch.evaluation.results import TrainingResults
from mvpd_torch.report.dashboard import TENSORBOARD, open_dashboard
from mvpd_torch.runs.ledger import Ledger
from mvpd_torch.training.fit import Fit
from mvpd_torch.training.stream import Chunks, Monitor
from mvpd_torch.workflows.outputs import write_run

FEWEST_TO_STAY = 3  # speakers, for one of several classes that a run already has


def fresh_fit(ledger: Ledger, dataset: Dataset, device: torch.device | str = "cpu") -> Fit:
    """With every choice made anew, as `train` would."""
    return Fit.start(dataset.train_examples, ledger.config.model, ledger.config.seed, device)


def finish_run(folder: Path | None, ledger: Ledger, dataset: Dataset, fit: Fit) -> TrainingResults:
    """Learn the waiting visits in chunks, test, and write the run. Without a folder, nothing is written anywhere."""
    config, offset = ledger.config, ledger.step - int(fit.learned.sum())  # the curves go on where they ended
    chunks = Chunks(fit.waiting, config.data.chunk_size, config.seed, fit.first_chunk)
    monitor, start = Monitor(fit, dataset.test_examples, len(chunks)), time.perf_counter()
    curves = []
    for visits in chunks:
        monitor.learn(visits)
        curves += monitor.reports() if monitor.is_due else []
    curves += monitor.reports()
    seconds, card = time.perf_counter() - start, model_card(fit, dataset, config.seed)
    step = offset + len(fit.examples)
    results = training_results(fit, dataset, config, card, seconds)
    if folder:
        with open_dashboard(folder, ledger.dashboard, dataset.synthetic, {}) as dashboard:
            for report, learned in curves:
                dashboard.scalars(report, offset + learned)
            dashboard.results(results, config, fit.score(dataset.test_examples), step)
        write_run(folder, replace(ledger, step=step), dataset, fit, card, results)
    return results


def dashboard_logs(folder: Path) -> list[Path]:
    """They show two training voices, so they go when anyone is erased."""
    return sorted(path for path in (folder / TENSORBOARD).rglob("*tfevents*") if path.is_file())
