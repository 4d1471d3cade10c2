"""The guarantees that every feature family keeps, and what each responds to."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.nn.utils.rnn import pad_sequence

from mvpd_torch.config import PAPER_FEATURES, FeatureConfig
from mvpd_torch.errors import MvpdError
from mvpd_torch.nn.features import FAMILIES, MEASURES, MFCC, Features
from mvpd_torch.nn.features.harmonic import Aperiodicity

RATE = 16000
EVERY_FAMILY = FeatureConfig(families=list(FAMILIES))


def voice(seconds=1.0, f0=140.0, rate=RATE, vibrato=0.01, breath=0.02, phases=lambda k: 0.3 * k**2):
    """Harmonics up to 3.5 kHz with a 5 Hz vibrato, in white noise."""
    time = np.arange(round(seconds * rate)) / rate
    angle = 2 * np.pi * f0 * time + vibrato * f0 / 5 * np.sin(2 * np.pi * 5 * time)
    signal = sum(np.cos(k * angle + phases(k)) / k for k in range(1, int(3500 / f0)))
    return torch.tensor(signal + breath * np.random.default_rng(0).normal(size=len(time))).float()


def named(family, signal):
    features = Features(FeatureConfig(families=[family]))
    names = [name.removeprefix(f"{family}.") for name in features.names]
    return dict(zip(names, features(signal)[0].tolist(), strict=True))


def assert_same(actual, expected, tolerance=5e-3):
    torch.testing.assert_close(actual, expected, atol=tolerance, rtol=0)


@pytest.fixture
def features(device):
    return Features(EVERY_FAMILY).to(device)


def test_batch_mates_and_padding_change_nothing(features, device):
    voices = [voice(1.3).to(device), voice(0.2, 90).to(device), 1e-4 * voice(0.777, 260).to(device)]
    batch = pad_sequence([*voices, torch.full((9000,), torch.nan, device=device)], True, torch.nan)
    together = features(batch, torch.tensor([*map(len, voices), 9000]))
    assert_same(together[:3], torch.cat([features(one) for one in voices]))
    assert together[3].isnan().all()


@pytest.mark.parametrize(("gain", "offset"), [(1e-6, 0), (3e4, 0), (-1, 0), (0.1, 0.5)])
def test_gain_polarity_and_offset_change_nothing(features, device, gain, offset):
    signal = voice().to(device)
    assert_same(features(gain * signal + offset), features(signal))


def test_quiet_16_bit_storage_changes_little(features, device):
    signal = voice().to(device)
    assert_same(features((signal * 1000).round().short()), features(signal), 0.05)


def test_sound_above_the_band_changes_little(features, device):
    signal = voice().to(device)
    whistle = 0.05 * torch.sin(2 * torch.pi * 7900 / RATE * torch.arange(RATE, device=device).double())
    assert_same(features(signal + whistle), features(signal), 0.05)


def test_duration_does_not_enter():
    features = Features(FeatureConfig())
    assert_same(features(voice(0.2).repeat(20)), features(voice(0.2).repeat(150)), 0.1)


@pytest.mark.parametrize("rate", [8000, 8001, 11025, 22050, 50000])
def test_finite_at_any_rate_for_any_sound(device, rate):
    signal = voice(0.2, rate=rate)
    time = torch.arange(len(signal)) / rate
    tones = [torch.sin(2 * torch.pi * frequency * time) for frequency in (20, 60, 700, 3900)]
    hiss = voice(0.2, rate=rate, breath=100)
    batch = torch.stack([signal, 0 * signal, signal * (time < 0.05), (time == 0).float(), hiss, *tones])
    features = Features(replace(EVERY_FAMILY, sample_rate=rate)).to(device)
    result = features(batch.to(device))
    assert result.shape == (len(batch), len(set(features.names)))
    assert result.dtype == torch.float32
    assert result.isfinite().all()


def test_the_configuration_alone_rebuilds_it():
    state = torch.get_rng_state()
    assert not Features(EVERY_FAMILY).state_dict()
    assert torch.equal(state, torch.get_rng_state())


def test_the_default_has_the_clinical_measures():
    assert set(MEASURES) <= set(Features(FeatureConfig()).names)


def test_the_paper_config_is_the_mean_of_13_mfccs():
    config = PAPER_FEATURES
    signal = voice(3)
    assert_same(Features(config)(signal)[0, 1:], MFCC(f_max=config.band)(signal).mean(1)[1:], 0.05)


@pytest.mark.parametrize("rate", [20, 40, 80, 160])
def test_modulation_finds_the_rate_of_an_envelope(rate):
    time = torch.arange(RATE) / RATE
    found = named("modulation", (1 + 0.5 * torch.sin(2 * torch.pi * rate * time)) * torch.sin(6300 * time))
    band = {name: value for name, value in found.items() if name.startswith("band4_")}
    assert max(band, key=band.get) == f"band4_{rate}hz"


def test_timing_tells_a_rising_sweep_from_a_falling_one():
    rising = voice(f0=100, phases=lambda k: -0.08 * k**2)
    forwards, backwards = (named("timing", signal)["band3_band5"] for signal in (rising, rising.flip(0)))
    assert forwards < -0.1
    assert backwards == pytest.approx(-forwards, abs=0.02)


def test_noise_follows_the_noise_power():
    quiet, loud = (named("noise", voice(vibrato=0, breath=breath))["below_h8"] for breath in (0.05, 0.1))
    assert loud - quiet == pytest.approx(np.log(4), abs=0.05)


def test_harmonics_fall_as_the_source_does():
    found = named("harmonics", voice(f0=150, vibrato=0))
    for k in range(2, 11):
        assert found[f"h{k}"] - found["h1"] == pytest.approx(np.log(1 / k**2), abs=0.05)


def test_aperiodicity_is_the_share_of_noise():
    time = np.arange(RATE) / RATE
    pulses = sum(np.cos(2 * np.pi * 200 * k * time) for k in range(1, 40))
    noise = np.random.default_rng(0).normal(0, pulses.std(), RATE)
    for share in (0, 0.2, 0.5):
        found = named("aperiodicity", torch.tensor(np.sqrt(1 - share) * pulses + np.sqrt(share) * noise))
        assert np.exp(found["band9"]) - Aperiodicity.FLOOR == pytest.approx(share, abs=0.06)


def test_drift_follows_a_glide_and_a_fade():
    time = torch.arange(RATE).double() / RATE
    angle = 2 * torch.pi * 200 * (0.04 * time).exp() / 0.04  # F0 rises by 4% a second
    found = named("drift", (-time).exp() * sum(torch.cos(k * angle) / k for k in range(1, 10)))
    assert np.exp(found["f0_slope60ms"]) == pytest.approx(0.04 * 0.06 / 0.03, rel=0.05)
    assert np.exp(found["level_slope60ms"]) == pytest.approx(2 * 0.06, rel=0.05)
    assert found["level_trend"] == pytest.approx(np.arcsinh(-2 * 0.04 / 0.01), abs=0.05)
    assert (found["f0_rising"], found["level_rising"]) == pytest.approx((1, -1), abs=0.01)


def test_phase_recovers_known_phases():
    found = named("phase", voice(phases=lambda k: 0.3 * k**2))
    for k in range(1, 7):  # each step is 0.3 * ((k + 1)² - k² - 1), and the first is added to all
        value = complex(found[f"h{k + 1}_cos"], found[f"h{k + 1}_sin"])
        assert value == pytest.approx(np.exp(0.6j * (k + 1)), abs=0.03)


def test_stability_follows_the_depth_of_a_vibrato():
    slight, deep = (named("stability", voice(vibrato=depth))["f0_slope20ms"] for depth in (0.005, 0.01))
    assert deep - slight == pytest.approx(np.log(4), abs=0.1)


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("families", []),
        ("families", ["formants"]),
        ("families", ["phase", "phase"]),
        ("sample_rate", 4000),
        ("n_mfcc", 0),
        ("n_mfcc", 41),
        ("n_mels", 300),
        ("window_ms", float("nan")),
        ("hop_ms", 0),
    ],
)
def test_a_bad_setting_is_named(key, value):
    with pytest.raises(MvpdError, match=f"features.{key}="):
        Features(FeatureConfig(**{key: value}))


@pytest.mark.parametrize(
    ("shape", "lengths", "message"),
    [
        ((2, 1000), None, "too short"),
        ((2, 8000), [8000, 100], "too short"),
        ((2, 8000), [8000, 8001], "lengths"),
        ((2, 8000), [8000], "lengths"),
        ((2, 8000), [1.0, 0.5], "lengths"),
        ((2, 1, 8000), None, "shape"),
    ],
)
def test_bad_input_is_explained(shape, lengths, message):
    with pytest.raises(MvpdError, match=message):
        Features(FeatureConfig())(torch.zeros(shape), lengths and torch.tensor(lengths))


@pytest.mark.parametrize(("given", "own"), [(44100, 16000), (48000, 16000), (16000, 8000), (50000, 11025)])
def test_it_resamples_as_files_are_resampled(given, own, device):
    resample = pytest.importorskip("mvpd_torch.audio.gate.voice").resample
    features = Features(FeatureConfig(sample_rate=own)).to(device)
    voices = [voice(seconds, rate=given, breath=0.2) for seconds in (0.7, 0.4321)]
    batch = pad_sequence(voices, True, torch.nan).to(device)
    expected = [features(torch.from_numpy(resample((v - v.mean()).numpy(), given, own)).to(device)) for v in voices]
    assert_same(features(batch, torch.tensor([*map(len, voices)]), given), torch.cat(expected))


@pytest.mark.parametrize("rate", [8000, 0, 16000.5, 10**6, float("nan")])
def test_a_rate_that_cannot_give_the_band_is_refused(rate):
    with pytest.raises(MvpdError, match="sample_rate="):
        Features(FeatureConfig())(voice(), sample_rate=rate)


def test_gradients_reach_the_waveform():
    signal = voice(0.3).requires_grad_()
    Features(FeatureConfig())(signal).sum().backward()
    assert signal.grad.isfinite().all() and signal.grad.any()
