"""`train`: split by speaker, learn chunk by chunk under Lightning, test, and write the run."""

from contextlib import suppress
from dataclasses import replace
from os import PathLike
from pathlib import Path

import numpy as np
import torch

from mvpd_torch.audio import decode, find_voice
from mvpd_torch.audio.segment import cut
from mvpd_torch.config import Config
from mvpd_torch.dataset.dataset import Dataset
from mvpd_torch.dataset.loading import load_dataset
from mvpd_torch.errors import RefusedError
from mvpd_torch.evaluation.card import model_card
from mvpd_torch.evaluation.results import TrainingResults
from mvpd_torch.nn.features import MFCC
from mvpd_torch.report.dashboard import dashboard_name, open_dashboard
from mvpd_torch.runs.ledger import Ledger
from mvpd_torch.runs.run_folder import new_run, require_no_run
from mvpd_torch.workflows.outputs import conclude_run, new_folder_name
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
    whole = remembered(shared.datasets, data_key(settings), lambda: load_dataset(settings))
    split = whole, repr(settings.split), settings.seed
    dataset, examples = remembered(shared.splits, split, lambda: _split(whole, settings))
    name = dashboard_name(settings) if shared.in_sweep else ""
    settings = replace(settings, features=dataset.features, data=replace(settings.data, text=dataset.text))

    from mvpd_torch.loop.trainer import fit_under_lightning  # slow to import, so it waits until the data is sound

    with new_run(folder) as staging, open_dashboard(staging, name, dataset.synthetic, shared.images) as dashboard:
        fit, seconds = fit_under_lightning(dataset, settings, dashboard.scalars, shared.choices)
        # The chunk size changes no model, so jobs that differ only in that share a card.
        card = remembered(shared.cards, (dataset, repr(settings.model)), lambda: model_card(fit, dataset, settings))
        dashboard.examples(examples, hop_ms=10)
        ledger = Ledger(settings, dataset.synthetic, dashboard=name, step=len(dataset.train))
        return conclude_run(staging, ledger, dataset, fit, card, seconds, dashboard)


def _split(whole: Dataset, config: Config) -> tuple[Dataset, dict[str, np.ndarray]]:
    """The dataset with its test speakers, and the MFCCs (coefficients, frames) of a training voice of some classes."""
    dataset = whole.split(config.split, config.seed)
    dataset.task.balance(dataset.train_examples.targets, dataset.train_examples.weights)  # a split may empty a class
    rate = whole.features.sample_rate
    mfcc = MFCC(rate, n_fft=rate // 20, win_length=rate // 40, hop_length=rate // 100)
    examples = {}
    for target, name in dataset.task.shown_classes[:EXAMPLES]:
        row = next(v.entries[0].recording for v in dataset.train if dataset.task.class_of(v.details) == target)
        with suppress(RefusedError):  # the file may have moved since it was read
            voice = find_voice(cut(decode(row.location), row.segment), config.data.channel, row.kind)
            examples[name] = mfcc(torch.from_numpy(voice.at(rate)[0])).numpy()
    return dataset, examples
