"""What users have stored must keep its meaning. `format_1.json` is never regenerated."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch

from mvpd_torch import Features
from mvpd_torch.audio import Audio, find_voice
from mvpd_torch.config import FeatureConfig

PINNED = Path(__file__).with_name("format_1.json")


def reference_voice():
    """Harmonics with vibrato over a dense comb of weak tones, in closed form."""
    time, k = np.arange(44100) / 44100, np.arange(1, 400)[:, None]
    phase = 2 * np.pi * 143 * time + 0.8 * np.sin(2 * np.pi * 5.3 * time)
    harmonics = (np.sin(k[:60] * phase + 0.3 * k[:60] ** 2) / k[:60] ** 1.2).sum(0) * (1 + 0.1 * np.sin(40 * time))
    samples = harmonics + 0.003 * np.sin(2 * np.pi * 19.7 * k * time + k**3).sum(0)
    return find_voice(Audio((samples[None] * 4096).round().astype(np.float32) / 32768, 44100))


@pytest.mark.parametrize("rate", [8000, 16000])
def test_features_keep_their_values(rate):
    pinned = json.loads(PINNED.read_text())
    features = Features(FeatureConfig(families=pinned["families"], sample_rate=rate))
    values = features(torch.from_numpy(reference_voice().at(rate)[0]))[0]
    np.testing.assert_allclose(values, pinned[str(rate)], atol=0.01)


def test_recordings_keep_their_hash():
    assert reference_voice().properties.digest == json.loads(PINNED.read_text())["digest"]
