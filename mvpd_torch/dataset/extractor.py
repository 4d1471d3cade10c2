"""From checked takes to the features that a recipe asks for."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from xxhash import xxh3_64_intdigest

from mvpd_torch.config import SPEECH, SPEECH_FAMILIES, FeatureConfig
from mvpd_torch.dataset.encoder_weights import EncoderWeights, load_encoder
from mvpd_torch.errors import MvpdError
from mvpd_torch.nn.augmentation import SPEECH_SECONDS, VOWEL_SECONDS, Augmentation
from mvpd_torch.nn.features import Features
from mvpd_torch.nn.features.sketch import MOMENTS, WIDTH
from mvpd_torch.nn.features.whisper import ENCODER_FAMILIES, EncoderFamily, WhisperFeatures
from mvpd_torch.nn.transfer import send

CPU_TILE_SAMPLES = 320_000  # larger tiles fall out of the processor's cache
CUDA_TILE_SAMPLES = 8_000_000  # 500 s at the usual rate, which bounds memory
SKETCH = "sketch of the speech"  # its name among a reading's features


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

    @property
    def by_encoder(self) -> bool:
        return bool(self.features.encoder) and not self.features.families

    @property
    def sketch_columns(self) -> int:
        """How many columns follow the features in an `Extractor`'s rows."""
        has_sketch = self.by_encoder and _encoder_family(self.features).sketched and not self.test_edits
        return MOMENTS * WIDTH if has_sketch else 0

    @property
    def outputs(self) -> list[str]:
        """The names under which a reading holds what the recipe gives."""
        return [self.name, SKETCH] if self.sketch_columns else [self.name]

    def parts(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        """An `Extractor`'s rows (takes, versions, columns) as features, and as sketches (takes, columns) of bytes."""
        if not self.sketch_columns:
            return {self.name: rows}
        features, sketches = np.split(rows, [-self.sketch_columns], axis=2)
        return {self.name: features.copy(), SKETCH: sketches[:, 0].astype(np.int8)}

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
    """A recipe for each branch of a model, under the branch's name. Speech may have two."""
    seed = seed if copies else 0
    plain = replace(features, speech_families=[], encoder=None, encoder_digest=None)
    families = features.speech_families or ([] if features.encoder else list(SPEECH_FAMILIES))
    encoded = replace(features, families=[], speech_families=[])
    spoken = replace(plain, families=families) if families else encoded
    recipes = [Recipe(kind, kind, spoken if kind == SPEECH else plain, copies, seed) for kind in kinds]
    if families and features.encoder and SPEECH in kinds:
        recipes.append(Recipe(f"{SPEECH}, by the encoder", SPEECH, encoded, copies, seed))
    return recipes


def with_encoder_recorded(features: FeatureConfig, kinds: Sequence[str]) -> FeatureConfig:
    """With the digest of the encoder's weights, if these kinds need one, and its folder as an absolute path."""
    if not features.encoder:
        return features
    folder = Path(features.encoder).expanduser()
    features = replace(features, encoder=str(folder.absolute())) if folder.is_dir() else features
    return replace(features, encoder_digest=_encoder_weights(features).digest) if SPEECH in kinds else features


def _encoder_family(features: FeatureConfig) -> EncoderFamily:
    if features.encoder_family not in ENCODER_FAMILIES:
        raise MvpdError(f"features.encoder_family={features.encoder_family}: choose {' or '.join(ENCODER_FAMILIES)}")
    return ENCODER_FAMILIES[features.encoder_family]


def _encoder_weights(features: FeatureConfig) -> EncoderWeights:
    return load_encoder(features.encoder or "", features.encoder_digest, _encoder_family(features).layers)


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
        if recipe.by_encoder:
            weights = _encoder_weights(recipe.features).tensors
            self.features = WhisperFeatures(weights, self.rate, _encoder_family(recipe.features))
        else:
            self.features = Features(recipe.features)
        seconds = SPEECH_SECONDS if recipe.kind == SPEECH else VOWEL_SECONDS
        self.augmentation = Augmentation(self.rate, recipe.copies, seconds) if recipe.copies else None

    @property
    def device(self) -> torch.device:
        return next(self.buffers()).device

    @torch.inference_mode()
    def forward(self, signals: Sequence[np.ndarray], names: Sequence[str]) -> np.ndarray:
        """Signals (time,) at the recipe's rate, with a name that identifies each -> (signals, 1 + copies, columns).

        An empty signal gives NaN. The host waits for the device once, at the end.
        """
        columns = len(self.features.names) + self.recipe.sketch_columns
        rows = np.full((len(signals), 1 + self.recipe.copies, columns), np.nan, np.float32)
        if tiles := list(self._tiles([len(signal) for signal in signals])):
            results = [self._versions([signals[i] for i in tile], [names[i] for i in tile]) for tile in tiles]
            rows[np.concatenate(tiles)] = torch.cat(results).float().cpu().numpy()
        return rows

    def _versions(self, signals: list[np.ndarray], names: list[str]) -> Tensor:
        """(tile, 1 + copies, columns). The lengths stay on the host, where checking them costs no wait."""
        batch = send(nn.utils.rnn.pad_sequence(list(map(torch.from_numpy, signals)), batch_first=True), self.device)
        lengths = torch.tensor([len(signal) for signal in signals])
        sketch = self.recipe.sketch_columns
        originals = (self.features(batch, lengths, with_sketch=True) if sketch else self.features(batch, lengths))[
            :, None
        ]
        if not self.augmentation:
            return originals
        copies, lengths = self.augmentation(batch, lengths, [self.recipe.seed_for(name) for name in names])
        edited = self.features(copies.flatten(0, 1), lengths.repeat_interleave(self.recipe.copies))
        return torch.cat([originals, nn.functional.pad(edited, (0, sketch)).unflatten(0, (len(signals), -1))], 1)

    def _tiles(self, lengths: Sequence[int]) -> Iterator[list[int]]:
        """Indices of signals of like length. Neither a group, padded, nor its copies exceed a tile's size."""
        budget = CPU_TILE_SAMPLES if self.device.type == "cpu" else CUDA_TILE_SAMPLES
        waiting = sorted((index for index, length in enumerate(lengths) if length), key=lambda index: -lengths[index])
        copied = self.recipe.copies * self.augmentation.excerpt if self.augmentation else 0  # however short a take is
        while waiting:
            count = max(budget // max(lengths[waiting[0]], copied), 1)
            yield waiting[:count]
            waiting = waiting[count:]
