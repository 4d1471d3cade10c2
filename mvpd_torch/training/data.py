"""Lightning DataModules that stream chunks."""

from dataclasses import replace
from os import PathLike
from typing import Any

import numpy as np
from lightning.pytorch import LightningDataModule

from mvpd_torch.cohort import Rows
from mvpd_torch.config import Config
from mvpd_torch.errors import MvpdError
from mvpd_torch.extraction import pick_device
from mvpd_torch.study import Study, load_study
from mvpd_torch.training.stream import Chunks


class ChunkDataModule(LightningDataModule):
    """Streams rows of your own: features (rows, in_features), binary labels (rows,) and speakers (rows,)."""

    train_rows: Rows
    test_rows: Rows | None = None
    first_rows = 0  # set by the module, when its first chunk has to be larger

    def __init__(self, features: Any, labels: Any, speakers: Any = None, chunk_size: int = 32, seed: int = 0) -> None:
        super().__init__()
        features, labels = np.array(features), np.array(labels)
        speakers = np.arange(len(labels)) if speakers is None else np.array(speakers)
        if features.ndim != 2 or not labels.shape == speakers.shape == features.shape[:1]:
            raise MvpdError("features must be (rows, in_features), and labels and speakers (rows,)")
        if not np.isin(labels, (0, 1)).all() or not np.isfinite(features).all() or chunk_size < 1:
            raise MvpdError("labels must be 0 or 1, features finite, and chunk_size at least 1")
        self.train_rows = Rows(features, labels.astype(bool), speakers)
        self.chunk_size, self.seed = chunk_size, seed

    def train_dataloader(self) -> Chunks:
        return Chunks(self.train_rows.tensors(), self.chunk_size, self.seed, self.first_rows)


class VoiceDataModule(ChunkDataModule):
    """Reads a corpus as `train` does, and splits it by speaker. Without `data`, the synthetic demo corpus.

    `data` is a folder, a manifest, or a `Study` that is already loaded.
    """

    def __init__(self, data: str | PathLike[str] | Study | None = None, config: Config | None = None) -> None:
        config = config or Config()
        if not isinstance(data, Study):
            settings = config.data if data is None else replace(config.data, root=str(data))
            data = load_study(settings, config.task, config.features, pick_device(config.trainer.accelerator))
        self.study = data
        self.train_cohort, self.test_cohort = data.split(config.split.test_fraction, config.seed)
        rows = self.train_cohort.rows
        super().__init__(rows.features, rows.labels, rows.groups, config.data.chunk_size, config.seed)
        self.test_rows = self.test_cohort.rows

    def test_dataloader(self) -> Chunks:
        if not self.test_cohort:
            raise MvpdError("there are no test speakers: split.test_fraction is 0")
        return Chunks(self.test_cohort.rows.tensors(), len(self.test_cohort), self.seed)
