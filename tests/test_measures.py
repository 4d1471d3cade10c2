"""The clinical measures on synthetic vowels whose values are known."""

import numpy as np
import pytest
import torch

from mvpd_torch.config import FeatureConfig
from mvpd_torch.nn.features import MEASURES, Features

FORMANTS = [(700, 130, 1.0), (1200, 150, 0.5), (2600, 200, 0.1)]  # centre and width in Hz, and amplitude


def vowel(periods, amplitudes=1.0, rate=16000):
    """Formants that ring after pulses at exact times, off the sample grid."""
    onsets = np.cumsum(periods)
    time = np.arange(int(onsets[-1] * rate)) / rate
    signal = np.zeros_like(time)
    for onset, amplitude in zip(onsets, np.broadcast_to(amplitudes, onsets.shape), strict=True):
        span = slice(*np.searchsorted(time, [onset, onset + 0.03]))
        age = time[span] - onset
        ring = sum(a * np.exp(-np.pi * width * age) * np.sin(2 * np.pi * f * age) for f, width, a in FORMANTS)
        signal[span] += amplitude * ring * -np.expm1(-((age / 5e-4) ** 2))  # a soft attack does not alias
    return signal[rate // 20 :]


def steady(f0, seconds=1):
    return np.full(round(f0 * seconds), 1 / f0)


def with_noise(signal, hnr):
    """White noise that lies `hnr` dB below the signal within the analysed 90% of the spectrum."""
    noise = np.random.default_rng(0).normal(size=len(signal))
    return signal + noise * signal.std() * 10 ** (-hnr / 20) / np.sqrt(0.9)


def measure(signal, device, rate=16000):
    features = Features(FeatureConfig(families=["measures"], sample_rate=rate)).to(device)
    values = features(torch.from_numpy(signal).to(device))[0].tolist()
    named = zip(features.names, values, strict=True)
    return {name.removeprefix("measures."): MEASURES[name].display(value) for name, value in named}


def local_perturbation(values):
    return 100 * np.abs(np.diff(values)).mean() / values.mean()


@pytest.mark.parametrize("rate", [8000, 11025, 16000, 44100])
@pytest.mark.parametrize("f0", [65, 110, 233, 350, 620])
def test_a_steady_vowel_has_its_pitch_and_no_perturbation(device, f0, rate):
    found = measure(vowel(steady(f0), rate=rate), device, rate)
    assert found["f0"] == pytest.approx(f0, rel=0.002)
    assert found["hnr"] > 30
    assert found["jitter"] < 0.1
    assert found["shimmer"] < 0.5


@pytest.mark.parametrize("f0", [110, 220])
@pytest.mark.parametrize("hnr", [0, 10, 20, 30])
def test_hnr(device, f0, hnr):
    found = measure(with_noise(vowel(steady(f0)), hnr), device)
    assert found["hnr"] == pytest.approx(hnr, abs=1)
    assert found["f0"] == pytest.approx(f0, rel=0.01)


@pytest.mark.parametrize("f0", [110, 220])
@pytest.mark.parametrize("spread", [0.003, 0.01, 0.02])
def test_jitter(device, f0, spread):
    periods = steady(f0, 3) * np.random.default_rng(0).normal(1, spread, 3 * f0)
    assert measure(vowel(periods), device)["jitter"] == pytest.approx(local_perturbation(periods), rel=0.15)


@pytest.mark.parametrize("f0", [110, 220])
@pytest.mark.parametrize("spread", [0.02, 0.05, 0.1])
def test_shimmer(device, f0, spread):
    amplitudes = np.random.default_rng(0).normal(1, spread, 3 * f0)
    found = measure(vowel(steady(f0, 3), amplitudes), device)
    assert found["shimmer"] == pytest.approx(local_perturbation(amplitudes), rel=0.15)
    assert found["jitter"] < 0.25


def test_cpp_falls_as_noise_rises(device):
    cpp = [measure(with_noise(vowel(steady(150)), hnr), device)["cpp"] for hnr in (30, 20, 10, 0, -30)]
    assert (np.diff(cpp) < -1).all()


def test_displays_increase():
    assert all(measure.display(-1) < measure.display(0) < measure.display(1) for measure in MEASURES.values())
