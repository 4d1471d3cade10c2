import numpy as np
import pytest
import soxr

from benchmarks import voices
from benchmarks.gate import hum
from benchmarks.voices import FORMANTS, RATE, synthetic, through_the_mouth
from mvpd_torch import extract_features
from mvpd_torch.audio.gate.period import clear_pitch, same_pitch


def whisper(seed, vowel="a", seconds=1.0):
    return through_the_mouth(np.random.default_rng(seed).normal(size=int(seconds * RATE)), vowel)


@pytest.mark.parametrize("vowel", FORMANTS)
def test_known_pitches_are_found(vowel):
    for seed, pitch in enumerate(np.geomspace(36, 1080, 16)):
        assert clear_pitch(synthetic(pitch, vowel, seconds=0.6, seed=seed), RATE) == pytest.approx(pitch, rel=0.01)


@pytest.mark.parametrize("pitch", [70, 110, 220, 330])
def test_a_hoarse_voice_keeps_its_pitch(pitch):
    assert clear_pitch(synthetic(pitch, jitter=0.015, noise=0.3), RATE) == pytest.approx(pitch, rel=0.02)


@pytest.mark.parametrize("rate", [8000, 11_025, 12_000, RATE])
@pytest.mark.parametrize("pitch", [40, 200, 1000])
def test_the_shortest_take_will_do_at_any_rate_and_gain(pitch, rate):
    take = soxr.resample(synthetic(pitch, seconds=0.25), RATE, rate)
    before = take.copy()
    found = clear_pitch(take, rate)
    assert type(found) is float
    assert found == pytest.approx(pitch, rel=0.01)
    assert clear_pitch(take / 1000, rate) == pytest.approx(found, rel=1e-4)
    assert np.array_equal(take, before)


def test_a_tremor_is_still_one_pitch():
    times = np.arange(RATE) / RATE
    wavering = times + 0.08 * np.sin(2 * np.pi * 5 * times) / (2 * np.pi * 5)
    assert clear_pitch(np.interp(wavering, times, synthetic(180, seconds=1)), RATE) == pytest.approx(180, rel=0.03)


@pytest.mark.parametrize("vowel", FORMANTS)
def test_a_whisper_has_no_pitch(vowel):
    for seed, seconds in enumerate(np.geomspace(0.25, 5, 12)):
        take = whisper(seed, vowel, seconds)
        assert clear_pitch(take, RATE) is None
        assert clear_pitch(take + hum(len(take)) / 10, RATE) is None


def test_silence_and_noise_have_no_pitch():
    noise = np.random.default_rng(0).normal(size=RATE)
    for samples in (np.zeros(RATE), noise, noise.cumsum()):
        assert clear_pitch(samples.astype(np.float32), RATE) is None


def test_most_of_the_take_must_have_the_period():
    def voiced_for(seconds):
        return np.concatenate([synthetic(150, seconds=seconds), whisper(0, seconds=2 - seconds)])

    assert clear_pitch(voiced_for(1.4), RATE) == pytest.approx(150, rel=0.01)
    assert clear_pitch(voiced_for(0.6), RATE) is None
    assert clear_pitch(np.concatenate([synthetic(pitch) for pitch in (100, 150, 230)]), RATE) is None


@pytest.mark.parametrize(("pitch", "shown"), [(45, False), (55, False), (65, True), (220, True), (800, False)])
def test_the_tracker_is_confirmed_only_within_its_range(pitch, shown):
    take = synthetic(pitch)
    tracked = np.exp(extract_features(take / 10, RATE, kind="held").features["measures_f0"])
    assert same_pitch(clear_pitch(take, RATE), tracked) is shown


@pytest.mark.parametrize(("ratio", "same"), [(1, True), (1.05, True), (1.07, False), (1.5, False), (2, False)])
def test_pitches_agree_within_a_semitone(ratio, same):
    for pitch in (50, 700):
        assert same_pitch(pitch, ratio * pitch) is same
        assert same_pitch(ratio * pitch, pitch) is same


def test_real_healthy_vowels_keep_their_pitch(real_data):
    assert np.mean([voices.is_shown(take) for take in voices.tracked() if take.person.group == "healthy"]) >= 0.99
