"""A take's copies follow from its seed alone, and hold the edits that their scene names."""

import numpy as np
import pytest
import torch
from scipy import signal
from torch.nn.utils.rnn import pad_sequence

from mvpd_torch.errors import MvpdError
from mvpd_torch.nn import augmentation
from mvpd_torch.nn.augmentation import Augmentation, Scene
from tests.test_features import RATE, voice

IMPULSE = torch.eye(1, RATE)[0]  # its spectrum has a bin for each Hz


def copies_of(take, seed=0, copies=5, rate=RATE):
    return Augmentation(rate, copies).to(take.device)(take[None], torch.tensor([len(take)]), [seed])[0][0]


def decibels(samples, reference):
    return 10 * np.log10(np.sum(samples**2) / np.sum(reference**2))


@pytest.fixture
def edited(monkeypatch, device):
    """One copy, with no edit but those that are given."""

    def edit(take, **settings):
        plain = {"eq_decibels": 0, "cut_hertz": 1e-3}
        scene = Scene(**{name: (value, value) for name, value in (plain | settings).items()})
        monkeypatch.setattr(augmentation, "SCENES", [scene])
        return copies_of(take.to(device), copies=1)[0].cpu().numpy()

    return edit


def test_batch_mates_padding_and_device_change_nothing(device):
    takes, seeds = [voice(2.2), voice(0.2, 90), 1e-4 * voice(0.777, 260)], [2**63 - 1, 0, 5]
    batch = pad_sequence([*takes, torch.full((9000,), torch.nan)], True, torch.nan).to(device)
    together, lengths = Augmentation(RATE, 5).to(device)(batch, torch.tensor([*map(len, takes), 9000]), [*seeds, 1])
    assert lengths.tolist() == [24000, 3200, 12432, 9000]
    for take, seed, copies, length in zip(takes, seeds, together.cpu(), lengths.tolist(), strict=False):
        torch.testing.assert_close(copies[:, :length], copies_of(take, seed), atol=1e-3 * take.std(), rtol=0)
        assert not copies[:, length:].any()


def test_seeds_and_copies_all_differ():
    copies = torch.cat([copies_of(voice(0.3), seed, copies=6) for seed in (0, 1, 5)])
    assert torch.pdist(copies).min() > 1


def test_it_has_no_state_and_leaves_the_global_generator_alone():
    state = torch.get_rng_state()
    copies_of(voice(0.2))
    assert torch.equal(state, torch.get_rng_state())
    assert not Augmentation(RATE, 4).state_dict()


@pytest.mark.parametrize("rate", [8000, 8001, 11025, 50000])
def test_finite_at_any_rate(device, rate):
    take = voice(0.18, rate=rate).to(device)
    assert copies_of(take, rate=rate).isfinite().all()
    assert not copies_of(0 * take, rate=rate).any()


@pytest.mark.parametrize(("start", "first"), [(0, 0), (0.5, 4000), (1, 8000)])
def test_a_long_take_gives_an_excerpt(edited, start, first):
    take = voice(2)
    excerpt = take[first : first + 24000].numpy()
    assert decibels(edited(take, start=start) - excerpt, excerpt) < -35


@pytest.mark.parametrize("order", [2, 4, 8])
def test_the_low_cut_is_close_to_a_butterworth_filter(edited, order):
    hertz = np.array([60, 100, 200, 1000])
    expected = signal.freqs(*signal.butter(order, 100, "highpass", analog=True), hertz)[1]
    found = np.fft.rfft(edited(IMPULSE.roll(RATE // 2), cut_hertz=100, cut_order=order))[hertz]
    np.testing.assert_allclose(np.abs(found), np.abs(expected), atol=0.01)
    np.testing.assert_allclose(np.angle(found / expected), 0, atol=0.07 * order)


def test_the_eq_stays_within_its_limit(edited):
    gains = 20 * np.log10(np.abs(np.fft.rfft(edited(IMPULSE.roll(RATE // 2), eq_decibels=5))[20:]))
    assert 3 < np.abs(gains).max() < 5.05


def test_the_room_has_its_level_and_decay(edited):
    echoes = edited(IMPULSE, echo_level=12, echo_seconds=0.4) - IMPULSE.numpy()
    assert decibels(echoes, IMPULSE.numpy()) == pytest.approx(-12, abs=0.2)
    assert decibels(echoes[1600:2400], echoes[800:1600]) == pytest.approx(-60 * 0.05 / 0.4, abs=1)


@pytest.mark.parametrize("slope", [0, 1])
def test_noise_has_its_level_and_colour(edited, slope):
    take = voice(0.7)
    noise = edited(take, noise_level=20, noise_slope=slope) - take.numpy()
    hertz, power = signal.welch(noise, RATE)
    assert decibels(noise, take.numpy()) == pytest.approx(-20, abs=0.7)
    assert np.polyfit(np.log(hertz[2:-1]), np.log(power[2:-1]), 1)[0] == pytest.approx(-slope, abs=0.1)


def test_hum_has_its_level_and_pitch(edited):
    take = voice()
    hum = edited(take, hum_level=20, hum_hertz=60) - take.numpy()
    assert decibels(hum, take.numpy()) == pytest.approx(-20, abs=0.2)
    assert np.abs(np.fft.rfft(hum)).argmax() == 60


def test_the_codec_turns_power_above_its_corner_into_noise(edited):
    take = voice()
    copy = edited(take, codec_loss=0.3, codec_hertz=1000, codec_flutter=0)
    hertz, coherence = signal.coherence(copy, take.numpy(), RATE, nperseg=128)
    assert coherence[(hertz > 100) & (hertz < 400)].min() > 0.99
    assert coherence[(hertz > 1500) & (hertz < 3300)].mean() == pytest.approx(0.7, abs=0.07)


def test_no_copies_is_explained():
    with pytest.raises(MvpdError, match="copies=0"):
        Augmentation(RATE, 0)
