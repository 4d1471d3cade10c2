"""The quiet Trainer that `train` uses."""

import logging
import time
import warnings
from collections.abc import Mapping
from dataclasses import asdict
from tempfile import TemporaryDirectory
from typing import Any

from lightning.pytorch import Callback, Trainer
from lightning.pytorch.loggers.logger import DummyLogger
from lightning.pytorch.plugins.environments import LightningEnvironment

from mvpd_torch.config import Config
from mvpd_torch.dataset.dataset import Dataset
from mvpd_torch.dataset.extractor import pick_device
from mvpd_torch.loop.data import VoiceDataModule
from mvpd_torch.loop.module import OSELMModule
from mvpd_torch.progress import progress_bar
from mvpd_torch.training.fit import Choices, Fit
from mvpd_torch.training.stream import LogScalars


def fit_under_lightning(dataset: Dataset, config: Config, log: LogScalars, choices: Choices) -> tuple[Fit, float]:
    """The finished fit, and the seconds that its chunks took."""
    module, progress = OSELMModule(config.seed, **asdict(config.model)), _Progress()
    module.earlier_choices = choices
    for name in ("lightning.pytorch", "lightning.fabric"):  # adverts and notes on devices
        logging.getLogger(name).setLevel(logging.ERROR)
    with warnings.catch_warnings(), TemporaryDirectory() as empty:
        warnings.filterwarnings("ignore", module="lightning")
        Trainer(
            accelerator=pick_device(config.trainer.accelerator).type,
            devices=1,
            max_epochs=1,
            logger=_Logger(log),
            callbacks=[progress],
            plugins=[LightningEnvironment()],  # one process, whatever a cluster's variables say
            default_root_dir=empty,  # under Slurm, Lightning would resume from any checkpoint that it finds there
            enable_checkpointing=False,
            enable_model_summary=False,
            enable_progress_bar=False,
        ).fit(module, VoiceDataModule(dataset, config))
    return module.fit, progress.seconds


class _Logger(DummyLogger):
    def __init__(self, log: LogScalars) -> None:
        super().__init__()
        self._log = log

    def log_metrics(self, metrics: Mapping[str, float], step: int | None = None) -> None:
        self._log(metrics, step or 0)


class _Progress(Callback):
    """A bar on standard error, where Lightning's own would write to standard output, and a clock."""

    def on_train_start(self, trainer: Trainer, *_: Any) -> None:
        self._bar = progress_bar("Learning chunks", int(trainer.num_training_batches))
        self._start = time.perf_counter()

    def on_train_batch_end(self, *_: Any) -> None:
        self._bar.update()

    def on_train_end(self, *_: Any) -> None:
        self._bar.close()
        self.seconds = time.perf_counter() - self._start
