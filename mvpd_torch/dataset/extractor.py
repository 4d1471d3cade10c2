"""From checked takes to the features that a recipe asks for."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from xxhash import xxh3_64_intdigest

from mvpd_torch.config import SPEECH, FeatureConfig
from mvpd_torch.dataset.encoder_weights import load_encoder
from mvpd_torch.errors import MvpdError
from mvpd_torch.nn.augmentation import SPEECH_SECONDS, VOWEL_SECONDS, Augmentation
from mvpd_torch.nn.features import Features
from mvpd_torch.nn.features.whisper import WhisperFeatures
from mvpd_torch.nn.transfer import send

CPU_TILE_SAMPLES = 320_000  # larger tiles fall out of the processor's cache
CUDA_TILE_SAMPLES = 8_000_000  # 500 s at the usual rate, which bounds memory


@dataclass(frozen=True)
class Recipe:
    """One named set of features for one kind of recording."""

    name: str
    kind: str
    features: FeatureConfig
    copies: int = 0  # edited at random, for training
    seed: int = 0  # with a take's content, it decides the copies
    test_edits: bool = False  # an excerpt as it is and under each of `EDITS`, in place of the take and its copies

    @property
    def rate(self) -> int:
        return self.features.sample_rate

    def seed_for(self, name: str) -> int:
        """For the edits of the take that `name` identifies."""
        return xxh3_64_intdigest(name.encode(), self.seed) >> 1

    def signals(self, take: np.ndarray, name: str) -> list[np.ndarray]:
        """What an `Extractor` is given for a take (time,) at `rate`. This part needs the CPU, and no torch."""
        if not self.test_edits:
            return [take]
        from mvpd_torch.audio.edits import edited_versions  # SciPy's filters are slow to import

        return edited_versions(take, self.rate, self.kind, self.seed_for(name))


def model_recipes(features: FeatureConfig, kinds: Sequence[str], copies: int = 0, seed: int = 0) -> list[Recipe]:
    """A recipe for each branch of a model, under the branch's name."""
    seed, plain = seed if copies else 0, replace(features, speech_families=[], encoder=None, encoder_digest=None)
    spoken = replace(plain, families=features.speech_families)
    recipes = [Recipe(kind, kind, spoken if kind == SPEECH else plain, copies, seed) for kind in kinds]
    if features.encoder and SPEECH in kinds:
        encoded = replace(features, families=[], speech_families=[])
        recipes.append(Recipe(f"{SPEECH}, by the encoder", SPEECH, encoded, copies, seed))
    return recipes


def with_encoder_recorded(features: FeatureConfig) -> FeatureConfig:
    """With the digest of the encoder's weights, if it has one, and its folder as an absolute path."""
    if not features.encoder:
        return features
    folder = Path(features.encoder).expanduser()
    name = str(folder.absolute()) if folder.is_dir() else features.encoder
    return replace(features, encoder=name, encoder_digest=load_encoder(name, features.encoder_digest).digest)


def pick_device(accelerator: str, setting: str = "trainer.accelerator=") -> torch.device:
    """CUDA or the CPU; never MPS, which has no float64. A message names the choice as `setting` does."""
    if accelerator == "cuda" and not torch.cuda.is_available():
        raise MvpdError(f"{setting}cuda, but torch finds no CUDA device; use auto or cpu")
    return torch.device("cuda" if accelerator != "cpu" and torch.cuda.is_available() else "cpu")


class Extractor(nn.Module):
    """Carries out a recipe on the device that it is moved to."""

    def __init__(self, recipe: Recipe) -> None:
        super().__init__()
        self.recipe, self.rate = recipe, recipe.rate
        self.features: Features | WhisperFeatures
        if encoder := recipe.features.encoder:
            self.features = WhisperFeatures(load_encoder(encoder, recipe.features.encoder_digest).tensors, self.rate)
        else:
            self.features = Features(recipe.features)
        seconds = SPEECH_SECONDS if recipe.kind == SPEECH else VOWEL_SECONDS
        self.augmentation = Augmentation(self.rate, recipe.copies, seconds) if recipe.copies else None

    @property
    def device(self) -> torch.device:
        return next(self.buffers()).device

    @torch.inference_mode()
    def forward(self, signals: Sequence[np.ndarray], names: Sequence[str]) -> np.ndarray:
        """Signals (time,) at the recipe's rate, with a name that identifies each -> (signals, 1 + copies, in_features).

        An empty signal gives NaN. The host waits for the device once, at the end.
        """
        rows = np.full((len(signals), 1 + self.recipe.copies, len(self.features.names)), np.nan, np.float32)
        if tiles := list(self._tiles([len(signal) for signal in signals])):
            results = [self._versions([signals[i] for i in tile], [names[i] for i in tile]) for tile in tiles]
            rows[np.concatenate(tiles)] = torch.cat(results).float().cpu().numpy()
        return rows

    def _versions(self, signals: list[np.ndarray], names: list[str]) -> Tensor:
        """(tile, 1 + copies, in_features). The lengths stay on the host, where checking them costs no wait."""
        batch = send(nn.utils.rnn.pad_sequence(list(map(torch.from_numpy, signals)), batch_first=True), self.device)
        lengths = torch.tensor([len(signal) for signal in signals])
        originals = self.features(batch, lengths)[:, None]
        if not self.augmentation:
            return originals
        copies, lengths = self.augmentation(batch, lengths, [self.recipe.seed_for(name) for name in names])
        edited = self.features(copies.flatten(0, 1), lengths.repeat_interleave(self.recipe.copies))
        return torch.cat([originals, edited.unflatten(0, (len(signals), -1))], 1)

    def _tiles(self, lengths: Sequence[int]) -> Iterator[list[int]]:
        """Indices of signals of like length. Neither a group, padded, nor its copies exceed a tile's size."""
        budget = CPU_TILE_SAMPLES if self.device.type == "cpu" else CUDA_TILE_SAMPLES
        waiting = sorted((index for index, length in enumerate(lengths) if length), key=lambda index: -lengths[index])
        copied = self.recipe.copies * self.augmentation.excerpt if self.augmentation else 0  # however short a take is
        while waiting:
            count = max(budget // max(lengths[waiting[0]], copied), 1)
            yield waiting[:count]
            waiting = waiting[count:]
