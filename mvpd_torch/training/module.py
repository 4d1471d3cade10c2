"""The LightningModule. It has no optimizer: each step is one closed-form update."""

import warnings
from dataclasses import asdict
from typing import Any

import numpy as np
import torch
from lightning.pytorch import LightningModule
from torch import Tensor

from mvpd_torch.config import ModelConfig
from mvpd_torch.errors import MvpdError
from mvpd_torch.inference import Detector
from mvpd_torch.metrics import Scored
from mvpd_torch.nn.classifier import Classifier
from mvpd_torch.nn.oselm import OSELM
from mvpd_torch.training.card import model_card
from mvpd_torch.training.data import ChunkDataModule, VoiceDataModule
from mvpd_torch.training.fitting import Fit, prepare
from mvpd_torch.training.stream import Chunk, Learner, initial_rows

warnings.filterwarnings("ignore", "`LightningModule.configure_optimizers` returned `None`")


class OSELMModule(LightningModule):
    """Learns each row of a `ChunkDataModule` exactly once, however many epochs or resumes there are.

    Takes the fields of `ModelConfig` as keywords, such as `OSELMModule(hidden=500, ridge="auto")`.
    """

    classifier: Classifier

    def __init__(self, seed: int = 0, **model: Any) -> None:
        super().__init__()
        self.automatic_optimization = False
        # NumPy scalars among the hyperparameters would make the checkpoint unsafe to load.
        self.config = ModelConfig(**{k: v.item() if isinstance(v, np.generic) else v for k, v in model.items()})
        self.save_hyperparameters({"seed": int(seed), **asdict(self.config)}, logger=False)
        self._learned = np.zeros(0, dtype=bool)  # for each training row
        self._source: str | None = None  # identifies the rows and their chunking
        self._fit: Fit | None = None

    @property
    def fit(self) -> Fit:
        """The finished classifier, with its left-out scores."""
        if self._fit is None or not self._learned.all():
            raise MvpdError("the fit is not finished: run, or resume, trainer.fit(module, datamodule) to its end")
        return self._fit

    def detector(self, data: VoiceDataModule) -> Detector:
        """The finished model from waveforms to probabilities, which can `save` itself."""
        card = model_card(self.fit, data.train_cohort, data.test_cohort, data.study.features, data.study.synthetic)
        return Detector(self.classifier, card)

    def forward(self, features: Tensor) -> Tensor:
        """(rows, in_features) -> the positive class's probability, (rows,)."""
        return self.classifier(features)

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
        if stage != "fit":
            return
        data = self._data
        source = f"{data.train_rows.digest} {data.chunk_size} {data.seed} {dict(self.hparams)}"
        self._require_same(source)
        fit = prepare(data.train_rows, self.config, self.hparams["seed"], trainer.strategy.root_device)
        if self._source is None:
            self.classifier, self._learned = fit.classifier, np.zeros(len(data.train_rows), dtype=bool)
        self._source, self._fit = source, Fit(self.classifier, fit.left_out)
        data.first_rows = initial_rows(self.classifier)

    def on_train_start(self) -> None:
        self._learner = Learner(self.classifier, self._data.test_rows, int(self.trainer.num_training_batches))

    def training_step(self, chunk: Chunk, batch_index: int) -> None:
        if not self._learned[chunk.indices].any():
            report = self._learner.learn(chunk)
            self._learned[chunk.indices] = True
            for logger in self.loggers:
                logger.log_metrics(report, step=int(self._learned.sum()))
        # Lightning counts the steps of its placeholder optimizer; max_steps and checkpoints depend on them.
        self.optimizers().step()  # type: ignore[union-attr]

    def on_train_epoch_end(self) -> None:
        if self._learned.all():
            self.trainer.should_stop = True

    def test_step(self, chunk: Chunk, batch_index: int) -> None:
        labels, probabilities, weights = (t.cpu().numpy() for t in (chunk.labels, self(chunk.features), chunk.weights))
        figures = Scored(labels, probabilities, probabilities >= float(self.classifier.threshold), weights).figures()
        self.log_dict({f"test/{name}": value for name, value in figures.items()}, batch_size=len(labels))

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        learned = torch.from_numpy(self._learned.copy())
        checkpoint["oselm"] = {"learned": learned, "source": self._source, "ridge": self.classifier.oselm.ridge}

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        saved = checkpoint["oselm"]
        self._require_same(saved["source"])
        if self._source is None:
            in_features, hidden = checkpoint["state_dict"]["classifier.network.weight"].shape
            self.classifier = Classifier(
                OSELM(in_features, hidden, 2, saved["ridge"], activation=self.config.activation)
            )
        self._source, self._learned = saved["source"], saved["learned"].cpu().numpy().copy()

    @property
    def _data(self) -> ChunkDataModule:
        data = getattr(self.trainer, "datamodule", None)
        if not isinstance(data, ChunkDataModule):
            raise MvpdError("call trainer.fit(module, datamodule=...) with a VoiceDataModule or ChunkDataModule")
        return data

    def _require_same(self, source: str) -> None:
        if self._source not in (None, source):
            raise MvpdError("this fit began with other rows or settings: use the same ones, or a new OSELMModule")
