"""Each test edit does what its description says."""

import numpy as np
import pytest
from scipy import signal

from mvpd_torch.audio.edits import EDITS
from tests.helpers import voice

RATE = 16000
IMPULSE = np.eye(1, RATE, dtype=np.float32)[0]  # its spectrum has a bin for each Hz


def edited(name, samples, rate=RATE, seed=0):
    return EDITS[name].apply(samples, rate, np.random.default_rng(seed))


def decibels(samples, reference):
    return 10 * np.log10(np.sum(samples**2) / np.sum(reference**2))


def response(name, seed=0):
    return 20 * np.log10(np.abs(np.fft.rfft(edited(name, IMPULSE, seed=seed))) + 1e-12)


@pytest.mark.parametrize("rate", [8000, 11025, 48000])
@pytest.mark.parametrize("name", EDITS)
def test_an_edit_follows_its_seed_and_keeps_length_type_and_input(name, rate):
    samples = voice(seconds=0.2, rate=rate).astype(np.float32)
    samples.flags.writeable = False
    result = edited(name, samples, rate)
    assert (result.shape, result.dtype) == (samples.shape, np.float32)
    assert -45 < decibels(result - samples, samples) < 7
    np.testing.assert_array_equal(edited(name, samples, rate), result)


@pytest.mark.parametrize("name", EDITS)
def test_silence_stays_silent(name):
    np.testing.assert_allclose(edited(name, np.zeros(3000, np.float32)), 0, atol=1e-6)


@pytest.mark.parametrize(("name", "corner", "order"), [("low_cut", 50, 2), ("steep_low_cut", 130, 8)])
def test_a_low_cut_has_a_butterworth_response(name, corner, order):
    hertz = np.array([corner // 2, corner, 1000])
    np.testing.assert_allclose(response(name)[hertz], -10 * np.log10(1 + (corner / hertz) ** (2 * order)), atol=0.05)


@pytest.mark.parametrize(("name", "below"), [("hum", 30), ("hiss", 30), ("noise", 30), ("loud_noise", 20)])
def test_a_background_has_its_level(name, below):
    samples = 0.01 * voice().astype(np.float32)
    assert decibels(edited(name, samples) - samples, samples) == pytest.approx(-below, abs=0.1)


@pytest.mark.parametrize(("name", "slope"), [("hiss", 0), ("noise", -1)])
def test_noise_has_its_colour(name, slope):
    samples = voice().astype(np.float32)
    hertz, power = signal.welch(edited(name, samples) - samples, RATE)
    assert np.polyfit(np.log(hertz[2:-1]), np.log(power[2:-1]), 1)[0] == pytest.approx(slope, abs=0.1)


def test_hum_is_at_either_mains_frequency():
    hums = [edited("hum", IMPULSE, seed=seed) - IMPULSE for seed in range(8)]
    assert {np.abs(np.fft.rfft(hum)).argmax() for hum in hums} == {50, 60}


def test_the_room_has_its_level_and_decay():
    echoes = edited("room", IMPULSE) - IMPULSE
    assert decibels(echoes, IMPULSE) == pytest.approx(-12, abs=0.1)
    assert decibels(echoes[1600:2400], echoes[800:1600]) == pytest.approx(-60 * 0.05 / 0.4, abs=1.5)


def test_the_eq_moves_each_octave_by_about_3_db():
    gains = np.array([response("eq", seed)[[125, 250, 500, 1000, 2000, 4000]] for seed in range(10)])
    assert np.abs(gains).mean() == pytest.approx(3, abs=0.3)
    assert gains.min() < -3 < 3 < gains.max()


@pytest.mark.parametrize("name", ["aac", "opus"])
def test_a_codec_keeps_the_timing_and_level_of_a_loud_take(name):
    samples = voice(seconds=0.5).astype(np.float32)
    samples *= 5 / samples.std()
    result = edited(name, samples)
    assert signal.correlate(result, samples).argmax() == len(samples) - 1
    assert decibels(result, samples) == pytest.approx(0, abs=1)
