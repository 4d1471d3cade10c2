"""What the families for running speech respond to. test_features.py checks the guarantees that all families keep."""

import numpy as np
import pytest
import torch

from mvpd_torch.config import FeatureConfig
from mvpd_torch.nn.features import Features
from tests.test_features import RATE, named, voice

SPEECH_FAMILIES = ["intonation", "contrast", "pulsing", "texture", "tempo"]


def syllables(count=6, seconds=0.25, glide=0.0, breath=0.02):
    """Vowels that swell and fade while log F0 moves by `glide`."""
    progress = np.linspace(0, 1, round(seconds * RATE))
    angle = np.cumsum(2 * np.pi * 140 / RATE * np.exp(glide * (progress - 0.5)))
    vowel = sum(np.cos(k * angle + 0.3 * k**2) / k for k in range(1, 22))
    noise = breath * np.random.default_rng(0).normal(size=len(angle))
    return torch.tensor(np.tile((vowel + noise) * np.interp(progress, [0, 0.5, 1], [0, 1, 0]), count)).float()


@pytest.mark.parametrize("family", SPEECH_FAMILIES)
def test_length_and_pauses_count_for_less_than_the_voice(family):
    features = Features(FeatureConfig(families=[family]))
    sentence, pause = syllables(16, glide=0.2), torch.zeros(RATE)
    usual = features(sentence)
    other_voice = (features(syllables(16, seconds=0.4, glide=-0.1, breath=0.5)) - usual).norm()
    assert (features(sentence.repeat(5)) - usual).norm() < 0.1 * other_voice
    assert (features(torch.cat([sentence, pause, sentence])) - usual).norm() < 0.2 * other_voice


def test_intonation_follows_the_direction_and_size_of_a_glide():
    falling, level, rising = (named("intonation", syllables(glide=glide)) for glide in (-0.2, 0, 0.2))
    assert falling["rising40ms"] < -0.4 and rising["rising40ms"] > 0.4
    assert level["step40ms"] < 0.05 < 0.3 < rising["step40ms"]


def test_breath_lowers_the_contrast():
    clear, breathy = (named("contrast", syllables(breath=breath)) for breath in (0.02, 0.5))
    assert breathy["h8_mean"] < clear["h8_mean"] - 1


@pytest.mark.parametrize("rate", [40, 80, 160])
def test_pulsing_finds_the_rate_of_an_envelope_between_pauses(rate):
    time = torch.arange(2 * RATE) / RATE
    sound = (1 + 0.5 * torch.sin(2 * torch.pi * rate * time)) * torch.sin(6300 * time) * (time % 1 < 0.7)
    band = {name: value for name, value in named("pulsing", sound).items() if name.startswith("band4_")}
    assert max(band, key=band.get) == f"band4_{rate}hz"


def test_tempo_finds_the_length_of_a_syllable():
    slow, fast = (named("tempo", syllables(12, seconds)) for seconds in (0.3, 0.15))
    assert slow["c0_after150ms"] < 0 < 0.9 < fast["c0_after150ms"]
    assert slow["c0_after300ms"] > 0.9


def test_texture_hears_breath_more_than_the_microphone():
    features = Features(FeatureConfig(families=["texture"]))
    signal = voice(breath=0.1)
    duller = signal + 0.3 * signal.roll(1)
    usual = features(signal)
    assert (features(duller) - usual).norm() < 0.3 * (features(voice(breath=0.5)) - usual).norm()
