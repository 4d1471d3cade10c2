"""The voice measures that people read, as against the features that a model is given."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mvpd_torch.audio.gate.one_voice import pitch_in
from mvpd_torch.audio.gate.period import same_pitch
from mvpd_torch.config import FeatureConfig
from mvpd_torch.dataset.entry import Reading
from mvpd_torch.dataset.extractor import Recipe, model_recipes
from mvpd_torch.nn.features import MEASURES

NAME = "voice measures"
TRACKED_HZ = 60, 700  # the pitches that the features can follow


def measure_recipe(features: FeatureConfig, kind: str) -> Recipe:
    """For a held sound, over the band of a model with these `features`."""
    (recipe,) = model_recipes(replace(features, families=["measures"]), [kind])
    return replace(recipe, name=NAME)


def measure_rows(reading: Reading) -> list[np.ndarray]:
    """For each take that was measured, (measures,) as the features give them, and NaN where they would mislead."""
    if NAME not in reading.features:
        return []
    return list(map(_credible, reading.features[NAME][:, 0], map(pitch_in, reading.voiceprints)))


def mean_measures(rows: Sequence[np.ndarray]) -> dict[str, float]:
    """By short name, in their units. A measure that no take has is left out."""
    columns = zip(MEASURES.items(), np.reshape(rows, (-1, len(MEASURES))).T, strict=True)
    return {
        name.removeprefix("measures."): measure.display(float(np.nanmean(values)))
        for (name, measure), values in columns
        if np.isfinite(values).any()
    }


def _credible(row: np.ndarray, pitch: float) -> np.ndarray:
    """The features' tracker names a period for any sound. `pitch` is a second opinion in Hz, or NaN for none."""
    f0, cpp, hnr, _, _ = row
    if math.isnan(pitch):
        return np.array([np.nan, cpp, hnr, np.nan, np.nan])
    if same_pitch(pitch, math.exp(f0)):
        return row
    if TRACKED_HZ[0] <= pitch <= TRACKED_HZ[1]:
        return np.array([np.nan, cpp, np.nan, np.nan, np.nan])
    return np.array([math.log(pitch), np.nan, np.nan, np.nan, np.nan])
