import itertools

import numpy as np
import pytest
import soxr

from benchmarks import voices
from benchmarks.gate import MILD
from benchmarks.voices import RATE, synthetic, whispered
from mvpd_torch.audio import Audio, find_voice
from mvpd_torch.audio.gate.one_voice import LIMIT, SPREADS, voice_distance, voice_groups, voiceprint
from mvpd_torch.corpus.sources.synthetic import vowel

MAN = vowel(np.random.default_rng(1), 90, 3, 3)
WOMAN = vowel(np.random.default_rng(2), 215, 0, 3)


def groups(*takes):
    return voice_groups([voiceprint(take, RATE) for take in takes])


def unpitched(shapes):
    return np.concatenate([shapes, np.full((*shapes.shape[:-1], 1), np.nan)], axis=-1)


def at(*distances):
    """Voiceprints on a line, at these multiples of the limit."""
    return [np.append(np.full(len(SPREADS), LIMIT * distance), 200) for distance in distances]


@pytest.mark.parametrize("seconds", [0.25, 30])
def test_a_voiceprint_is_a_short_vector_and_leaves_the_take_alone(seconds):
    take = synthetic(150, seconds=seconds)
    before = take.copy()
    found = voiceprint(take, RATE)
    assert (found.shape, found.dtype) == ((11,), np.float32)
    assert np.isfinite(found).all()
    assert np.array_equal(take, before)


@pytest.mark.parametrize("gain", [0.01, -1, 1000])
def test_gain_does_not_count(gain):
    np.testing.assert_allclose(voiceprint(gain * MAN, RATE), voiceprint(MAN, RATE), atol=1e-3)


@pytest.mark.parametrize("rate", [8000, 11_025, 12_000])
def test_the_rate_does_not_count(rate):
    lower = voiceprint(soxr.resample(WOMAN, RATE, rate), rate)
    assert voice_distance(lower, voiceprint(WOMAN, RATE)) < LIMIT / 50


@pytest.mark.parametrize("edit", MILD)
def test_an_edited_repeat_is_the_same_voice(edit):
    first, second = np.split(WOMAN, 2)
    assert groups(first, MILD[edit](second)) == [0, 0]


def test_a_demonstration_is_told_from_the_patient_in_one_file():
    pause = np.zeros(RATE // 2)
    parts = [WOMAN[:RATE], *np.split(MAN, 3)]
    samples = np.concatenate([piece for part in parts for piece in (0.1 * part / part.std(), pause)])
    takes = find_voice(Audio(samples[None].astype(np.float32), RATE)).at(RATE)
    assert groups(*takes) == [0, 1, 1, 1]


@pytest.mark.parametrize("severity", [0, 3, 6])
def test_pieces_of_one_voice_stay_together(severity):
    for seed, count in enumerate((2, 3, 10, 30)):
        random = np.random.default_rng(seed)
        samples = vowel(random, random.uniform(80, 260), severity, 0.5 * count)
        assert groups(*np.split(samples, count)) == [0] * count


@pytest.mark.parametrize("pitch", [55, 90, 120])
def test_a_jump_of_an_octave_is_the_same_voice(pitch):
    assert groups(synthetic(pitch), synthetic(2 * pitch)) == [0, 0]


def test_a_voice_that_turns_rough_or_diplophonic_is_the_same_voice():
    steady = synthetic(200)
    alternating = steady * (1 + 0.5 * np.sin(2 * np.pi * 100 * np.arange(len(steady)) / RATE))
    assert groups(steady, alternating) == [0, 0]
    assert groups(steady, synthetic(190, jitter=0.03, noise=0.1)) == [0, 0]


@pytest.mark.parametrize(
    ("distances", "expected"),
    [
        ((), []),
        ((0,), [0]),
        ((0, 0, 0), [0, 0, 0]),
        ((0, 0.99), [0, 0]),
        ((0, 1.01), [0, 1]),
        ((5, 0, 5, 9, 0), [0, 1, 0, 2, 1]),
        ((0, 0.5, 1.1), [0, 0, 0]),  # one far pair is no second voice
        ((0, 0.7, 1.5, 2.2), [0, 0, 1, 1]),  # and near neighbours do not chain two voices together
    ],
)
def test_groups_are_numbered_in_order_of_appearance(distances, expected):
    assert voice_groups(at(*distances)) == expected


@pytest.mark.parametrize(("pitch", "expected"), [(200, 0), (220, 0), (100, 0), (400, 0), (np.nan, 0), (140, 1)])
def test_pitch_tips_the_balance_unless_it_is_unclear_or_an_octave_away(pitch, expected):
    first, second = at(0, 0.9)
    assert voice_groups([first, np.append(second[:-1], pitch)]) == [0, expected]


def test_the_order_of_the_takes_does_not_change_who_belongs_together():
    random = np.random.default_rng(0)
    for _ in range(20):
        points, order = unpitched(random.normal(0, 1.3, (8, len(SPREADS)))), random.permutation(8)
        found = np.array(voice_groups(list(points)))[order]
        shuffled = np.array(voice_groups(list(points[order])))
        assert np.array_equal(found[:, None] == found, shuffled[:, None] == shuffled)


def test_false_alarms_do_not_pile_up():
    random = np.random.default_rng(0)
    spread = LIMIT / 1.9  # puts about 5% of pairs beyond the limit
    for count in (2, 3, 10, 30):
        visits = unpitched(random.normal(0, spread, (100, count, len(SPREADS))))
        assert np.mean([any(voice_groups(list(takes))) for takes in visits]) <= 0.08


def test_a_voice_that_fails_in_two_ways_is_not_divided():
    takes = whispered(synthetic(120)), synthetic(900)
    prints = [voiceprint(take, RATE) for take in takes]
    assert voice_distance(*prints) > LIMIT and voice_groups(prints) == [0, 0]


def test_real_repeats_stay_together_and_real_strangers_do_not(real_data):
    assert np.mean([voices.divided(pair) for pair in voices.near_pairs()]) <= 0.06
    strangers = itertools.chain(*(voices.strangers("a_n", corpus) for corpus in ("SVD", "VOICED", "PVQD")))
    assert np.mean([voices.divided(pair) for pair in strangers]) >= 0.8
