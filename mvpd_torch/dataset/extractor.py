"""From checked takes to the features that a recipe asks for."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import nn

from mvpd_torch.config import FeatureConfig
from mvpd_torch.errors import MvpdError
from mvpd_torch.nn.features import Features

CPU_TILE_SECONDS = 20  # larger tiles fall out of the processor's cache
CUDA_TILE_SECONDS = 1000  # bounds memory


@dataclass(frozen=True)
class Recipe:
    """One named set of features for one kind of recording."""

    name: str
    kind: str
    features: FeatureConfig


def model_recipes(features: FeatureConfig, kinds: Sequence[str]) -> list[Recipe]:
    """A recipe for each branch of a model, under the branch's name."""
    return [Recipe(kind, kind, features) for kind in kinds]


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
        self.features = Features(recipe.features)

    @property
    def device(self) -> torch.device:
        return next(self.buffers()).device

    @torch.inference_mode()
    def forward(self, takes: Sequence[np.ndarray], names: Sequence[str]) -> np.ndarray:
        """Takes (time,) at the recipe's rate, with a name that identifies each -> (takes, versions, in_features)."""
        return self._in_tiles(takes)[:, None]

    def _in_tiles(self, takes: Sequence[np.ndarray]) -> np.ndarray:
        """(takes, in_features). Takes of like length share a padded tile."""
        device, rows = self.device, np.empty((len(takes), len(self.features.names)), np.float32)
        budget = self.rate * (CPU_TILE_SECONDS if device.type == "cpu" else CUDA_TILE_SECONDS)
        waiting = sorted(range(len(takes)), key=lambda index: -len(takes[index]))
        while waiting:
            count = max(budget // len(takes[waiting[0]]), 1)
            tile, waiting = waiting[:count], waiting[count:]
            batch = nn.utils.rnn.pad_sequence([torch.from_numpy(takes[index]) for index in tile], batch_first=True)
            lengths = torch.tensor([len(takes[index]) for index in tile])
            if device.type == "cuda":
                batch, lengths = (part.pin_memory().to(device, non_blocking=True) for part in (batch, lengths))
            rows[tile] = self.features(batch, lengths).cpu().numpy()
        return rows
