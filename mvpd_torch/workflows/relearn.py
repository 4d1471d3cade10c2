"""Learning from a ledger's stored features, for `update` and `forget`."""

import time
from dataclasses import replace
from pathlib import Path

import torch

from mvpd_torch.dataset.dataset import Dataset
from mvpd_torch.errors import TooFewRemainError
from mvpd_torch.evaluation.card import model_card
from mvpd_torch.evaluation.results import TrainingResults
from mvpd_torch.report.dashboard import TENSORBOARD, open_dashboard
from mvpd_torch.runs.ledger import Ledger
from mvpd_torch.tasks.task import FEWEST_TO_FIT
from mvpd_torch.training.fit import Fit
from mvpd_torch.training.stream import Chunks, Monitor
from mvpd_torch.workflows.outputs import conclude_run

FEWEST_TO_STAY = 3  # speakers, for one of several classes that a run already has


def fresh_fit(ledger: Ledger, dataset: Dataset, device: torch.device | str = "cpu") -> Fit:
    """With every choice made anew, as `train` would."""
    return Fit.start(dataset.train_examples, ledger.config.model, ledger.config.seed, device)


def require_enough_remain(dataset: Dataset, folder: Path) -> None:
    """`dataset` is the run's without someone who is to be erased."""
    if min(dataset.speakers(dataset.train).values()) < FEWEST_TO_FIT:
        raise TooFewRemainError(f"too few speakers would remain for a model, so delete {folder} instead")


def finish_run(folder: Path | None, ledger: Ledger, dataset: Dataset, fit: Fit) -> TrainingResults:
    """Learn the waiting visits in chunks, test, and write the run. Without a folder, nothing is written anywhere.

    It steps through the chunks as `train` does, but without Lightning, whose import takes longer than most updates.
    """
    config = ledger.config
    offset = ledger.step - int(fit.learned.sum())  # the curves go on where they ended
    chunks = Chunks(fit.waiting, config.data.chunk_size, config.seed, fit.first_chunk)
    with open_dashboard(folder, ledger.dashboard, dataset.synthetic, {}) as dashboard:
        monitor = Monitor(fit, dataset.test_examples, len(chunks), lambda row, at: dashboard.scalars(row, offset + at))
        start = time.perf_counter()
        for visits in chunks:
            monitor.learn(visits)
        seconds = time.perf_counter() - start
        ledger = replace(ledger, step=offset + len(fit.examples))
        return conclude_run(folder, ledger, dataset, fit, model_card(fit, dataset, config), seconds, dashboard)


def dashboard_logs(folder: Path) -> list[Path]:
    """They show two training voices, so they go when anyone is erased."""
    return sorted(path for path in (folder / TENSORBOARD).rglob("*tfevents*") if path.is_file())
