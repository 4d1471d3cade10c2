"""From checked takes to the features that a recipe asks for."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from xxhash import xxh3_64_intdigest

from mvpd_torch.audio import Audio, find_voice
from mvpd_torch.config import SPEECH, FeatureConfig
from mvpd_torch.dataset.encoder_weights import load_encoder
from mvpd_torch.errors import MvpdError, RefusedError
from mvpd_torch.nn.augmentation import SPEECH_SECONDS, VOWEL_SECONDS, Augmentation
from mvpd_torch.nn.features import Features
from mvpd_torch.nn.features.whisper import WhisperFeatures

CPU_TILE_SECONDS = 20  # larger tiles fall out of the processor's cache
CUDA_TILE_SECONDS = 1000  # bounds memory
EDITED_SECONDS = 4  # of a take, for the test edits, since real codecs are slow


@dataclass(frozen=True)
class Recipe:
    """One named set of features for one kind of recording."""

    name: str
    kind: str
    features: FeatureConfig
    copies: int = 0  # edited at random, for training
    seed: int = 0  # with a take's content, it decides the copies
    test_edits: bool = False  # an excerpt as it is and under each of `EDITS`, in place of the take and its copies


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


def pick_device(accelerator: str) -> torch.device:
    """CUDA or the CPU; never MPS, which has no float64."""
    if accelerator == "cuda" and not torch.cuda.is_available():
        raise MvpdError("trainer.accelerator=cuda, but torch finds no CUDA device; use auto or cpu")
    return torch.device("cuda" if accelerator != "cpu" and torch.cuda.is_available() else "cpu")


class Extractor(nn.Module):
    """Carries out a recipe on the device that it is moved to."""

    def __init__(self, recipe: Recipe) -> None:
        super().__init__()
        self.recipe, self.rate = recipe, recipe.features.sample_rate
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
    def forward(self, takes: Sequence[np.ndarray], names: Sequence[str]) -> np.ndarray:
        """Takes (time,) at the recipe's rate, with a name that identifies each -> (takes, versions, in_features).

        A version that the gate refuses is NaN.
        """
        seeds = [xxh3_64_intdigest(name.encode(), self.recipe.seed) >> 1 for name in names]
        if self.recipe.test_edits:
            return np.stack([self._with_copies(edited, ())[:, 0] for edited in map(self._edited, takes, seeds)])
        return self._with_copies(takes, seeds)

    def _with_copies(self, takes: Sequence[np.ndarray], seeds: Sequence[int]) -> np.ndarray:
        """(takes, 1 + copies, in_features), with NaN for an empty take."""
        rows = np.full((len(takes), 1 + self.recipe.copies, len(self.features.names)), np.nan, np.float32)
        for tile, batch, lengths in self._tiles(takes):
            versions = [self.features(batch, lengths)]
            if self.augmentation:
                copies, lengths = self.augmentation(batch, lengths, [seeds[index] for index in tile])
                versions += [self.features(copy, lengths) for copy in copies.unbind(1)]
            rows[tile] = torch.stack(versions, 1).cpu().numpy()
        return rows

    def _edited(self, take: np.ndarray, seed: int) -> list[np.ndarray]:
        """The middle of the take as it is and under each edit, each as the gate then passes it, or else empty."""
        from mvpd_torch.audio.edits import EDITS  # SciPy's filters are slow to import

        excerpt = take[max(len(take) - EDITED_SECONDS * self.rate, 0) // 2 :][: EDITED_SECONDS * self.rate]
        random, passed = np.random.default_rng(seed), []
        for samples in (excerpt, *(edit.apply(excerpt, self.rate, random) for edit in EDITS.values())):
            try:
                passed.append(max(find_voice(Audio(samples[None], self.rate), kind=self.recipe.kind).takes, key=len))
            except RefusedError:
                passed.append(samples[:0])
        return passed

    def _tiles(self, takes: Sequence[np.ndarray]) -> Iterator[tuple[list[int], Tensor, Tensor]]:
        """Indices of takes of like length, with their padded samples (tile, time) and lengths (tile,) on the device."""
        device = self.device
        budget = self.rate * (CPU_TILE_SECONDS if device.type == "cpu" else CUDA_TILE_SECONDS)
        waiting = sorted((index for index, take in enumerate(takes) if len(take)), key=lambda index: -len(takes[index]))
        while waiting:
            count = max(budget // len(takes[waiting[0]]), 1)
            tile, waiting = waiting[:count], waiting[count:]
            batch = nn.utils.rnn.pad_sequence([torch.from_numpy(takes[index]) for index in tile], batch_first=True)
            lengths = torch.tensor([len(takes[index]) for index in tile])
            if device.type == "cuda":
                batch, lengths = (part.pin_memory().to(device, non_blocking=True) for part in (batch, lengths))
            yield tile, batch, lengths
