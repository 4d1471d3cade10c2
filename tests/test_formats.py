"""What users have stored must keep its meaning. `format_1.json` and `format_2.json` are never regenerated."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch

from mvpd_torch import Features
from mvpd_torch.audio import Audio, find_voice
from mvpd_torch.config import FeatureConfig
from mvpd_torch.dataset.extractor import Extractor, Recipe
from mvpd_torch.nn.features import FAMILIES

FORMAT_1, FORMAT_2 = (json.loads(Path(__file__).with_name(f"format_{n}.json").read_text()) for n in (1, 2))


def reference_voice():
    """Harmonics with vibrato over a dense comb of weak tones, in closed form."""
    time, k = np.arange(44100) / 44100, np.arange(1, 400)[:, None]
    phase = 2 * np.pi * 143 * time + 0.8 * np.sin(2 * np.pi * 5.3 * time)
    harmonics = (np.sin(k[:60] * phase + 0.3 * k[:60] ** 2) / k[:60] ** 1.2).sum(0) * (1 + 0.1 * np.sin(40 * time))
    samples = harmonics + 0.003 * np.sin(2 * np.pi * 19.7 * k * time + k**3).sum(0)
    return find_voice(Audio((samples[None] * 4096).round().astype(np.float32) / 32768, 44100))


def reference_syllables(rate):
    """Gliding harmonics that swell and fade four times a second, with a formant that moves: 2 s in closed form."""
    time, k = np.arange(2 * rate) / rate, np.arange(1, 200)[:, None]
    phase = 2 * np.pi * 131 * time + 14 * np.sin(2 * np.pi * 1.3 * time)
    formant = 1 + 4 * np.exp(-(((k[:24] - 9 - 5 * np.sin(2 * np.pi * 2.1 * time)) / 2) ** 2))
    harmonics = (formant * np.sin(k[:24] * phase + 0.3 * k[:24] ** 2) / k[:24] ** 1.2).sum(0)
    hiss = 0.003 * np.sin(2 * np.pi * 19.7 * k * time + k**3).sum(0)
    return (harmonics * (0.1 + np.sin(2 * np.pi * 2 * time) ** 2) + hiss).astype(np.float32)


def values(families, rate, samples):
    return Features(FeatureConfig(families=families, sample_rate=rate))(torch.from_numpy(samples))[0]


@pytest.fixture(scope="module")
def voice():
    return reference_voice()


@pytest.mark.parametrize("rate", [8000, 16000])
@pytest.mark.parametrize("pinned", [FORMAT_1, FORMAT_2["vowel"]], ids=["format 1", "format 2"])
def test_features_keep_their_values(pinned, rate, voice):
    np.testing.assert_allclose(values(pinned["families"], rate, voice.at(rate)[0]), pinned[str(rate)], atol=0.01)


@pytest.mark.parametrize("rate", [8000, 16000])
def test_speech_features_keep_their_values(rate):
    pinned = FORMAT_2["speech"]
    found = values(pinned["families"], rate, reference_syllables(rate))
    np.testing.assert_allclose(found, pinned[str(rate)], atol=0.002)


def test_every_family_is_pinned():
    assert {*FORMAT_1["families"], *FORMAT_2["vowel"]["families"], *FORMAT_2["speech"]["families"]} == set(FAMILIES)


def test_edited_copies_keep_their_features(voice):
    """A ledger holds these features, and `update` adds more. Five copies go through every scene."""
    pinned = FORMAT_2["copies"]
    extractor = Extractor(Recipe("a", "a", FeatureConfig(families=pinned["families"]), copies=5, seed=3))
    found = extractor([np.tile(voice.at(16000)[0], 2)], ["reference"])[0, 1:]
    np.testing.assert_allclose(found, pinned["16000"], atol=0.01)


def test_recordings_keep_their_hash(voice):
    assert voice.properties.digest == FORMAT_1["digest"]
