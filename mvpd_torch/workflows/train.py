"""`train`: split by speaker, learn chunk by chunk under Lightning, test, and write the run."""

from dataclasses import replace
from os import PathLike
from pathlib import Path

import numpy as np
import torch

from mvpd_torch.config import Config
from mvpd_torch.dataset.cache import Cache
from mvpd_torch.dataset.dataset import Dataset
from mvpd_torch.dataset.loading import load_dataset
from mvpd_torch.dataset.reader import Reader, Request
from mvpd_torch.evaluation.card import model_card, training_results
from mvpd_torch.evaluation.results import TrainingResults
from mvpd_torch.nn.features import MFCC
from mvpd_torch.report.dashboard import dashboard_name, open_dashboard
from mvpd_torch.runs.ledger import Ledger
from mvpd_torch.runs.run_folder import new_run, require_no_run
from mvpd_torch.workflows.outputs import new_folder_name, write_run
from mvpd_torch.workflows.shared import Shared, data_key, remembered

EXAMPLES = 3


def train(
    data: str | PathLike[str] | None = None,
    out: str | PathLike[str] | None = None,
    config: Config | None = None,
    *,
    shared: Shared | None = None,
) -> TrainingResults:
    """Do what `mvpd train` does.

    Args:
        data: a manifest or a folder. By default `config.data.root`, or else the synthetic demo corpus.
        out: the run folder to write, which must not hold a run yet. By default a new one under `outputs`.
        config: the settings, by default `Config()`.
        shared: lets several calls reuse each other's work.

    Returns:
        The figures that `metrics.json` holds.
    """
    settings, shared = (config or Config()).with_data(data), shared or Shared()
    folder = Path(out).expanduser() if out else new_folder_name("train")
    require_no_run(folder)
    whole, reader = remembered(shared.datasets, data_key(settings), lambda: _load(settings))
    split = whole, repr(settings.split), settings.seed
    dataset, examples = remembered(shared.splits, split, lambda: _split(whole, settings, reader))
    name = dashboard_name(settings) if shared.in_sweep else ""
    settings = replace(settings, features=dataset.features)

    from mvpd_torch.loop.trainer import fit_under_lightning  # slow to import, so it waits until the data is sound

    with new_run(folder) as staging, open_dashboard(staging, name, dataset.synthetic, shared.images) as dashboard:
        fit, seconds = fit_under_lightning(dataset, settings, dashboard.scalars, shared.choices)
        # The chunk size changes no model, so jobs that differ only in that share a card.
        card = remembered(
            shared.cards, (dataset, repr(settings.model)), lambda: model_card(fit, dataset, settings.seed)
        )
        results, step = training_results(fit, dataset, settings, card, seconds), len(dataset.train)
        dashboard.examples(examples, hop_ms=10)
        dashboard.results(results, settings, fit.score(dataset.test_examples), step)
        write_run(staging, Ledger(settings, dataset.synthetic, dashboard=name, step=step), dataset, fit, card, results)
    return results


def _load(config: Config) -> tuple[Dataset, Reader]:
    reader = Reader(config.data.channel, Cache(config.data.channel))
    return load_dataset(config, reader), reader


def _split(whole: Dataset, config: Config, reader: Reader) -> tuple[Dataset, dict[str, np.ndarray]]:
    """The dataset with its test speakers, and the MFCCs (coefficients, frames) of a training voice of some classes."""
    dataset, rate, examples = whole.split(config.split, config.seed), whole.features.sample_rate, {}
    mfcc = MFCC(rate, n_fft=rate // 20, win_length=rate // 40, hop_length=rate // 100)
    dataset.task.balance(dataset.train_examples.targets, dataset.train_examples.weights)  # a split may empty a class
    for target, name in dataset.task.shown_classes[:EXAMPLES]:
        rows = (visit.entries[0].recording for visit in dataset.train if dataset.task.class_of(visit.details) == target)
        # It has no takes if the audio has moved since its features were cached.
        for take in reader.with_takes([Request(row.location, row.kind) for row in rows]).at(rate)[:1]:
            examples[name] = mfcc(torch.from_numpy(take)).numpy()
    return dataset, examples
