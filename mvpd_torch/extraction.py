"""Where files meet tensors: decode in parallel, pass the gate, and compute features in tiles."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset

from mvpd_torch.audio import AudioProperties, Voice, file_digest, read_voice
from mvpd_torch.errors import MvpdError, RefusedError
from mvpd_torch.nn.features import Features
from mvpd_torch.progress import progress_bar
from mvpd_torch.storage.cache import FeatureCache

FILES_PER_TASK = 32
CPU_TILE_SECONDS = 20  # larger tiles fall out of the processor's cache
CUDA_TILE_SECONDS = 1000  # bounds memory


@dataclass
class Examined:
    """One recording's outcome: a refusal, or facts. It has features unless it is narrower than their band."""

    refusal: str | None = None
    facts: AudioProperties | None = None
    features: np.ndarray | None = None
    waveform: np.ndarray | None = None  # held only until its features are computed
    cache_key: str | None = None  # set while the cache lacks it

    @classmethod
    def of(cls, voice: Voice, extractor: Features | None) -> "Examined":
        rate = extractor.config.sample_rate if extractor else None
        return cls(
            facts=voice.properties,
            waveform=voice.at(rate)[0] if rate and rate <= voice.properties.source_rate else None,
        )

    def why_unusable(self, sample_rate: int) -> str:
        """For an outcome without features."""
        if self.facts is None:
            return str(self.refusal)
        return (
            f"too narrow: its sound fills a rate of {self.facts.source_rate} Hz, and the model needs {sample_rate} Hz"
        )


def pick_device(accelerator: str) -> torch.device:
    """CUDA or the CPU; never MPS, which has no float64."""
    if accelerator == "cuda" and not torch.cuda.is_available():
        raise MvpdError("trainer.accelerator=cuda, but torch finds no CUDA device; use auto or cpu")
    return torch.device("cuda" if accelerator != "cpu" and torch.cuda.is_available() else "cpu")


def examine(
    files: Sequence[Path],
    extractor: Features | None,
    channel: int | None = None,
    cache: FeatureCache | None = None,
    meanwhile: Callable[[], object] = lambda: None,
) -> list[Examined]:
    """An outcome for every file, with features on the extractor's device. One bad file never stops the rest.

    `meanwhile` is called once the workers are busy, for slow work such as an import.
    """
    # Freeing one large block makes glibc reuse memory for all smaller ones, instead of paging it in anew.
    np.empty(30_000_000, np.uint8)
    tasks = _Tasks(files, extractor, channel, cache)
    workers = min(torch.get_num_threads(), len(tasks) // 2)
    # Finished features are small, so workers may run far ahead; waveforms bound for CUDA are not.
    options: dict[str, Any] = {"num_workers": workers, "prefetch_factor": 2 if tasks.on_cuda else 64}
    outcomes: list[Examined] = []
    with progress_bar("Reading recordings", len(files)) as bar, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "This DataLoader will create")
        # Its own generator keeps the loader off the global random state.
        loader = DataLoader(
            tasks, None, collate_fn=_as_is, generator=torch.Generator(), **options if workers > 1 else {}
        )
        batches = iter(loader)
        meanwhile()
        for batch in batches:
            outcomes += tasks.finish(batch)
            bar.update(len(batch))
    return outcomes


def add_features(outcomes: Sequence[Examined], extractor: Features) -> None:
    """Replace each waiting waveform with its features. Recordings of like length share a padded tile."""
    device = _device(extractor)
    budget = extractor.config.sample_rate * (CPU_TILE_SECONDS if device.type == "cpu" else CUDA_TILE_SECONDS)
    waiting = [(torch.from_numpy(item.waveform), item) for item in outcomes if item.waveform is not None]
    waiting.sort(key=lambda pair: -len(pair[0]))
    while waiting:
        count = max(budget // len(waiting[0][0]), 1)
        (waveforms, items), waiting = zip(*waiting[:count], strict=True), waiting[count:]
        batch = torch.nn.utils.rnn.pad_sequence(list(waveforms), batch_first=True)
        lengths = torch.tensor([len(waveform) for waveform in waveforms])
        if device.type == "cuda":
            batch, lengths = (part.pin_memory().to(device, non_blocking=True) for part in (batch, lengths))
        with torch.inference_mode():
            rows = extractor(batch, lengths).cpu().numpy()
        for item, row in zip(items, rows, strict=True):
            item.waveform, item.features = None, row
            if not np.isfinite(row).all():
                item.refusal, item.facts, item.features = ("non-finite: its features are not numbers", None, None)


class _Tasks(Dataset):
    """Batches of files for worker processes. On CPU they compute the features too; on CUDA the parent does."""

    def __init__(
        self, files: Sequence[Path], extractor: Features | None, channel: int | None, cache: FeatureCache | None
    ) -> None:
        self.files, self.extractor, self.channel, self.cache = files, extractor, channel, cache
        self.on_cuda = extractor is not None and _device(extractor).type == "cuda"

    def __len__(self) -> int:
        return -(-len(self.files) // FILES_PER_TASK)

    def __getitem__(self, index: int) -> list[Examined]:
        batch = [self._open(file) for file in self.files[index * FILES_PER_TASK : (index + 1) * FILES_PER_TASK]]
        return batch if self.on_cuda else self.finish(batch)

    def finish(self, batch: list[Examined]) -> list[Examined]:
        if self.extractor:
            add_features(batch, self.extractor)
        for item in batch:
            if self.cache and item.cache_key and item.facts:
                self.cache.put(item.cache_key, item.facts, item.features)
            item.cache_key = None
        return batch

    def _open(self, file: Path) -> Examined:
        try:
            key = file_digest(file) if self.cache else None
            if self.cache and key and (entry := self.cache.get(key)):
                return Examined(None, *entry)
            item = Examined.of(read_voice(file, self.channel), self.extractor)
        except RefusedError as refusal:
            return Examined(str(refusal))
        item.cache_key = key
        return item


def _device(extractor: Features) -> torch.device:
    return next(extractor.buffers()).device


def _as_is(batch: list[Examined]) -> list[Examined]:
    return batch
