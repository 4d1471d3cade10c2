"""Lightning DataModules that stream chunks of visits."""

from os import PathLike
from typing import Any

import numpy as np
from lightning.pytorch import LightningDataModule

from mvpd_torch.config import Config
from mvpd_torch.dataset.dataset import Dataset
from mvpd_torch.dataset.examples import Examples
from mvpd_torch.dataset.loading import load_dataset
from mvpd_torch.errors import MvpdError
from mvpd_torch.tasks import TwoClasses
from mvpd_torch.training.stream import Chunks

_OWN_TASK = TwoClasses("own", "label", ["negative", "positive"], [["0"], ["1"]])


class VisitDataModule(LightningDataModule):
    """A batch is the indices of its visits; the module's fit holds their features."""

    def __init__(self, train: Examples, test: Examples | None, chunk_size: int, seed: int) -> None:
        super().__init__()
        self.train_examples, self.test_examples = train, test
        self.chunk_size, self.seed = chunk_size, seed
        self.first_chunk = 0  # set by the module, when its first chunk has to be larger

    def train_dataloader(self) -> Chunks:
        return Chunks(np.arange(len(self.train_examples)), self.chunk_size, self.seed, self.first_chunk)


class ChunkDataModule(VisitDataModule):
    """Streams rows of your own.

    Args:
        features: (rows, in_features).
        labels: (rows,), 1 for the positive class and 0 for the other.
        speakers: (rows,), the same for all rows of one person. By default every row is another person.
        chunk_size: rows in each update.
        seed: sets their order.
    """

    def __init__(self, features: Any, labels: Any, speakers: Any = None, chunk_size: int = 32, seed: int = 0) -> None:
        features, labels = np.array(features), np.array(labels)
        speakers = np.arange(len(labels)) if speakers is None else np.array(speakers)
        if features.ndim != 2 or not labels.shape == speakers.shape == features.shape[:1]:
            raise MvpdError("features must be (rows, in_features), and labels and speakers (rows,)")
        if not np.isin(labels, (0, 1)).all() or not np.isfinite(features).all() or chunk_size < 1:
            raise MvpdError("labels must be 0 or 1, features finite, and chunk_size at least 1")
        super().__init__(
            Examples(_OWN_TASK, {}, labels.astype(int), speakers).with_table(features), None, chunk_size, seed
        )


class VoiceDataModule(VisitDataModule):
    """Reads a corpus as `train` does, and splits it by speaker.

    Args:
        data: a folder or a manifest, or a `Dataset` that is already split. By default, the synthetic demo corpus.
        config: the settings of `train`. Its `model` settings are not used here: give those to `OSELMModule`.
    """

    def __init__(self, data: str | PathLike[str] | Dataset | None = None, config: Config | None = None) -> None:
        self.config = config = config or Config()
        if not isinstance(data, Dataset):
            data = load_dataset(config.with_data(data)).split(config.split, config.seed)
        self.dataset = data
        super().__init__(data.train_examples, data.test_examples, config.data.chunk_size, config.seed)

    def test_dataloader(self) -> Chunks:
        if not (visits := len(self.dataset.test)):
            raise MvpdError("there are no test speakers: split.test_fraction is 0")
        return Chunks(np.arange(visits), visits, self.seed)
