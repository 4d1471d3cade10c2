"""The LightningModule. It has no optimizer: each step is one closed-form update."""

import warnings
from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import torch
from lightning.pytorch import LightningModule
from torch import Tensor

from mvpd_torch.config import ModelConfig
from mvpd_torch.errors import MvpdError
from mvpd_torch.evaluation.card import model_card
from mvpd_torch.inference.detector import Detector
from mvpd_torch.loop.data import VisitDataModule, VoiceDataModule
from mvpd_torch.nn.model import Model
from mvpd_torch.nn.oselm import OSELM
from mvpd_torch.nn.scorer import Scorer
from mvpd_torch.runs.ledger import PrivateDetails
from mvpd_torch.tasks import task_from_json
from mvpd_torch.training.fit import Choices, Fit, score
from mvpd_torch.training.stream import Monitor

warnings.filterwarnings("ignore", "`LightningModule.configure_optimizers` returned `None`")


class OSELMModule(LightningModule):
    """Learns each visit of a `VoiceDataModule`, or row of a `ChunkDataModule`, exactly once.

    That holds however many epochs or resumes there are. It takes the fields of `ModelConfig` as keywords, such as
    `OSELMModule(hidden=500, ridge="auto")`, and `seed` sets the random layer.
    """

    model: Model
    earlier_choices: Choices | None = None  # a sweep sets this, so that its jobs can share their searches

    def __init__(self, seed: int = 0, **model: Any) -> None:
        super().__init__()
        self.automatic_optimization = False
        # NumPy scalars among the hyperparameters would make the checkpoint unsafe to load.
        self.config = ModelConfig(**{k: v.item() if isinstance(v, np.generic) else v for k, v in model.items()})
        self.save_hyperparameters({"seed": int(seed), **asdict(self.config)}, logger=False)
        self._learned = np.zeros(0, dtype=bool)  # for each training visit
        self._source: str | None = None  # identifies the visits and their chunking
        self._fit: Fit | None = None

    @property
    def fit(self) -> Fit:
        """The finished fit, with its model and left-out scores."""
        if self._fit is None or not self._learned.all():
            raise MvpdError("the fit is not finished: run, or resume, trainer.fit(module, datamodule) to its end")
        return self._fit

    def detector(self, data: VoiceDataModule) -> Detector:
        """The finished model from waveforms to probabilities, which can `save` itself."""
        self._attach(data, self.device)
        card = model_card(self.fit, data.dataset, replace(data.config, model=self.config))
        return Detector(
            self.fit.finished_model(data.dataset.train), card, PrivateDetails(encoder=data.dataset.features.encoder)
        )

    def forward(self, features: Tensor) -> Tensor:
        """The first branch's features (rows, in_features) -> the answers, as the task's head gives them."""
        return self.model({next(iter(self.model.branches)): (features, torch.arange(len(features)))}, len(features))

    def configure_optimizers(self) -> None:
        return None

    def setup(self, stage: str) -> None:
        trainer = self.trainer
        if trainer.world_size > 1:
            raise MvpdError("on several devices each would learn only its share of the rows: use Trainer(devices=1)")
        if trainer.strategy.root_device.type == "mps":
            raise MvpdError('the update needs float64, which MPS lacks: use Trainer(accelerator="cpu")')
        if trainer.precision in ("16-true", "bf16-true"):
            raise MvpdError(f"precision={trainer.precision} would round the features: use the default precision")
        if stage == "fit":
            self._attach(self._data, trainer.strategy.root_device)

    def on_train_start(self) -> None:
        assert self._fit
        self._monitor = Monitor(
            self._fit, self._data.test_examples, int(self.trainer.num_training_batches), self._log_report
        )

    def training_step(self, visits: np.ndarray, batch_index: int) -> None:
        if not self._learned[visits].any():
            self._monitor.learn(visits)
        # Lightning counts the steps of its placeholder optimizer; max_steps and checkpoints depend on them.
        self.optimizers().step()  # type: ignore[union-attr]

    def on_train_epoch_end(self) -> None:
        self._monitor.flush()
        if self._learned.all():
            self.trainer.should_stop = True

    def test_step(self, visits: np.ndarray, batch_index: int) -> None:
        assert self._data.test_examples
        test = self._data.test_examples[visits]
        metrics = score(self.model, test).metrics()
        self.log_dict({f"test/{name}": value for name, value in metrics.items()}, batch_size=len(test))

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["oselm"] = {
            "learned": torch.from_numpy(self._learned.copy()),
            "source": self._source,
            "task": self._task,
            "ridges": {name: scorer.oselm.ridge for name, scorer in self.model.branches.items()},
        }

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        saved = checkpoint["oselm"]
        if checkpoint["hyper_parameters"].keys() != self.hparams.keys():
            raise MvpdError("this checkpoint is from an earlier version and cannot be resumed; fit the module again")
        self._require_same(saved["source"])
        learned = saved["learned"].cpu().numpy()
        if self._source is None:
            task, scorers = task_from_json(saved["task"]), {}
            for index, (name, ridge) in enumerate(saved["ridges"].items()):
                in_features, hidden = checkpoint["state_dict"][f"model.scorers.{index}.network.weight"].shape
                network = OSELM(in_features, hidden, task.outputs, ridge, activation=self.config.activation)
                scorers[name] = Scorer(network)
            self.model, self._learned = Model(scorers, task.head(len(scorers))), learned.copy()
        self._source, self._task, self._learned[:] = saved["source"], saved["task"], learned

    def _log_report(self, report: Mapping[str, float], step: int) -> None:
        for logger in self.loggers:
            logger.log_metrics(dict(report), step=step)

    def _attach(self, data: VisitDataModule, device: torch.device) -> None:
        """Make the choices for this data, and keep what a checkpoint or an earlier epoch has learned of it."""
        source = f"{data.train_examples.digest} {data.chunk_size} {data.seed} {dict(self.hparams)}"
        self._require_same(source)
        if self._fit is None:
            fit = Fit.start(data.train_examples, self.config, self.hparams["seed"], device, self.earlier_choices)
            self._first_chunk = fit.first_chunk
            if self._source is not None:
                fit.model.load_state_dict(self.model.state_dict())
                fit.learned[:] = self._learned
            self._fit, self._source, self._task = fit, source, data.train_examples.task.to_json()
            self.model, self._learned = fit.model, fit.learned
        data.first_chunk = self._first_chunk

    @property
    def _data(self) -> VisitDataModule:
        data = getattr(self.trainer, "datamodule", None)
        if not isinstance(data, VisitDataModule):
            raise MvpdError("call trainer.fit(module, datamodule=...) with a VoiceDataModule or ChunkDataModule")
        return data

    def _require_same(self, source: str) -> None:
        if self._source not in (None, source):
            raise MvpdError("this fit began with other rows or settings: use the same ones, or a new OSELMModule")
