"""`train`: split by speaker, learn chunk by chunk under Lightning, test, and write the run."""

import logging
import time
import warnings
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from lightning.pytorch import Callback, Trainer
from lightning.pytorch.loggers.logger import DummyLogger

from mvpd_torch.audio import read_voice
from mvpd_torch.cohort import Cohort
from mvpd_torch.config import Config
from mvpd_torch.errors import RefusedError
from mvpd_torch.evaluation.results import Results
from mvpd_torch.extraction import pick_device
from mvpd_torch.nn.features import MFCC
from mvpd_torch.progress import progress_bar
from mvpd_torch.report.dashboard import Dashboard, open_dashboard
from mvpd_torch.storage.ledger import Ledger
from mvpd_torch.storage.run_folder import new_run
from mvpd_torch.study import Study
from mvpd_torch.training.data import VoiceDataModule
from mvpd_torch.training.module import OSELMModule
from mvpd_torch.workflows.outputs import write_run


def train(study: Study, config: Config, out: Path) -> Results:
    config = replace(config, features=study.features)
    data, module = VoiceDataModule(study, config), OSELMModule(config.seed, **asdict(config.model))
    with new_run(out) as staging, open_dashboard(staging, study.synthetic) as dashboard:
        progress = _Progress()
        for name in ("lightning.pytorch", "lightning.fabric"):  # adverts and notes on devices
            logging.getLogger(name).setLevel(logging.ERROR)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="lightning")
            Trainer(
                accelerator=pick_device(config.trainer.accelerator).type,
                devices=1,
                max_epochs=1,
                logger=_DashboardLogger(dashboard),
                callbacks=[progress],
                enable_checkpointing=False,
                enable_model_summary=False,
                enable_progress_bar=False,
            ).fit(module, data)
        with suppress(RefusedError):  # the audio may have moved since its features were computed
            dashboard.examples(_example_mfccs(data.train_cohort, config), hop_ms=10)
        rows = len(data.train_cohort)
        ledger = Ledger(config, data.train_cohort, data.test_cohort, study.excluded, study.synthetic, step=rows)
        return write_run(staging, ledger, module.fit, dashboard, progress.seconds)


def _example_mfccs(cohort: Cohort, config: Config) -> dict[str, np.ndarray]:
    """The first training voice of each class."""
    examples = {}
    for positive in (True, False):
        index = int(np.argmax(cohort.rows.labels == positive))
        source = cohort.recordings[index].file, cohort.facts[index].digest, config.data.channel
        examples[cohort.task.label(positive)] = _mfcc(*source, config.features.sample_rate)
    return examples


@lru_cache(2)
def _mfcc(file: str, digest: str, channel: int | None, rate: int) -> np.ndarray:
    """With `MFCC`'s own framing, 25 ms every 10 ms. `digest` keeps a changed file out of the cache."""
    mfcc = MFCC(rate, n_fft=rate // 20, win_length=rate // 40, hop_length=rate // 100)
    return mfcc(torch.from_numpy(read_voice(Path(file), channel).at(rate)[0])).numpy()


class _DashboardLogger(DummyLogger):
    def __init__(self, dashboard: Dashboard) -> None:
        super().__init__()
        self._dashboard = dashboard

    def log_metrics(self, metrics: Mapping[str, float], step: int | None = None) -> None:
        self._dashboard.scalars(metrics, step or 0)


class _Progress(Callback):
    """A bar on standard error, where Lightning's own would write to standard output, and a clock."""

    def on_train_start(self, trainer: Trainer, *_: Any) -> None:
        self._bar, self._start = (
            progress_bar("Learning chunks", int(trainer.num_training_batches)),
            time.perf_counter(),
        )

    def on_train_batch_end(self, *_: Any) -> None:
        self._bar.update()

    def on_train_end(self, *_: Any) -> None:
        self._bar.close()
        self.seconds = time.perf_counter() - self._start
