"""The gate for running speech, and the synthetic speech that must pass it."""

import numpy as np
import pytest
import soxr

from benchmarks.gate import MILD, hum
from mvpd_torch.audio import read_voice
from mvpd_torch.config import SPEECH
from mvpd_torch.corpus.sources.synthetic_speech import speech
from mvpd_torch.errors import RefusedError
from tests.test_gate import RATE, cough, gate, held, listed, near, noise, pause, refusal, seconds, voice


def babble(seed=0, severity=0.0, length=2.0, rate=RATE):
    """Synthetic speech of unit RMS."""
    random = np.random.default_rng(seed)
    samples = speech(random, random.uniform(90, 260), severity, length, rate)
    return samples / samples.std()


def spans(samples, **options):
    return np.array(gate(samples, kind=SPEECH, **options).properties.spans)


def broken(samples):
    """With a silence of 0.1 s in every 0.35 s."""
    return samples * (seconds(len(samples) / RATE) % 0.35 < 0.25)


SAID, VOWEL, NOISE = babble(1), voice(7, 1.5), noise(2 * RATE)
ALONE = spans(SAID)


@pytest.mark.parametrize("severity", [-2, 0, 2, 4, 6])
@pytest.mark.parametrize("length", [0.9, 2])
def test_synthetic_speech_is_speech_and_no_vowel(severity, length):
    for seed in range(10):
        samples = babble(seed, severity, length)
        assert spans(samples) == near((0, length), by=0.25)
        assert refusal(samples) in ("no held vowel", "no voice")


def test_synthetic_speech_is_seeded_and_fills_its_length():
    first, second = (speech(np.random.default_rng(3), 150, 1, 1.3, 44100) for _ in range(2))
    assert np.array_equal(first, second) and len(first) == int(1.3 * 44100) and 0.3 <= abs(first).max() <= 0.8


def test_severity_makes_synthetic_speech_less_periodic():
    def periodicity(severity):
        frames = speech(np.random.default_rng(0), 150, severity, 2).reshape(-1, 640)
        correlation = np.fft.irfft(abs(np.fft.rfft(frames, 1280)) ** 2)
        return np.median(correlation[:, 80:140].max(axis=1) / correlation[:, 0])

    assert periodicity(0) > periodicity(4) > periodicity(7)


@pytest.mark.parametrize(
    ("reason", "samples"),
    [
        ("empty", np.zeros(0)),
        ("silent", 0 * NOISE),
        ("silent", np.sign(NOISE) / 32768),
        ("non-finite", np.r_[SAID, np.nan]),
        ("too short", SAID[:3]),
        ("too short", SAID[: RATE // 3]),
        ("too short", np.pad(SAID[: RATE // 4], RATE)),
        ("too short", np.pad([1.0], RATE)),
        ("no speech", NOISE),
        ("no speech", NOISE.cumsum()),
        ("no speech", broken(NOISE)),
        ("no speech", hum(2 * RATE)),
        ("no speech", np.tile(np.r_[cough(), pause(0.2)], 4)),
        ("no speech", speech(np.random.default_rng(0), 700, 0, 2)),
        ("no speech", VOWEL),
        ("no speech", voice(1, 9)),
        ("no speech", broken(voice(2, 6))),
        ("no speech", np.tile(np.r_[VOWEL[: RATE // 3], pause(0.2)], 5)),
        ("no speech", np.r_[held("a"), pause(0.4), held("i"), held("u")]),
        ("no speech", np.r_[VOWEL, pause(0.5), SAID / 50]),
        ("clipped", (4 * SAID).clip(-3, 3)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_no_speech_is_refused_with_a_remedy(reason, samples):
    assert refusal(samples, kind=SPEECH) == reason


def test_one_take_reaches_from_the_first_sound_to_the_last():
    samples = np.r_[pause(1), SAID, pause(1.5), SAID, pause(2)]
    samples[RATE // 2] = 5  # a click
    found = gate(samples + noise(len(samples)) / 300 + 3, kind=SPEECH)
    [take], [(start, stop)] = found.takes, found.properties.spans
    assert (start, stop) == pytest.approx(ALONE[0] + (1, 4.5), abs=0.02)
    assert len(take) == round((stop - start) * RATE)
    assert (take.mean(), take.std()) == pytest.approx((0, 1), abs=1e-3)


def test_only_the_first_minute_is_taken():
    said, held_vowel = np.tile(babble(length=4, rate=8000), 10), voice(rate=8000)
    found = gate(np.r_[said, held_vowel, said, held_vowel, said], 8000, kind=SPEECH)
    assert [len(take) for take in found.takes] == [60 * 8000]
    assert np.array(found.properties.spans) == near((0, 40), (42, 62), by=0.3)


@pytest.mark.parametrize("gap", [0, 0.3])
@pytest.mark.parametrize("gain", [0.3, 4])
def test_an_uncut_file_gives_both_kinds(gap, gain):
    for parts, starts in [([SAID, VOWEL], [0]), ([VOWEL, SAID], [2 + gap]), ([SAID, VOWEL, SAID], [0, 4 + 2 * gap])]:
        samples = np.concatenate([np.r_[gain * part if part is VOWEL else part, pause(gap)] for part in parts])
        found = gate(samples, kind=SPEECH)
        assert np.array(found.properties.spans) == near(*(ALONE[0] + start for start in starts), by=0.1)
        assert [len(take) for take in found.takes] == [round(np.diff(found.properties.spans).sum() * RATE)]
        assert np.diff(gate(samples).properties.spans) == near([2], by=0.15)


def test_other_vowels_and_the_breaths_between_them_are_left_out():
    breath = noise(RATE // 2) * np.hanning(RATE // 2) / 4
    samples = np.r_[VOWEL, pause(0.2), breath, pause(0.3), held("i"), pause(0.5), SAID]
    assert spans(samples) == near(*ALONE + 5)


@pytest.mark.parametrize("edit", MILD)
def test_mild_edits_keep_speech_accepted(edit):
    for seed, severity in enumerate([0, 5]):
        assert spans(MILD[edit](babble(seed, severity) / 10)) == near((0, 2), by=0.2)


def test_a_loud_room_is_refused():
    def at(ratio):
        samples = np.r_[SAID, pause(1.2), SAID]
        return samples + noise(len(samples)) / 10 ** (ratio / 20)

    assert refusal(at(18), kind=SPEECH) == "noisy"
    assert spans(at(30)) == near((0, 5.2), by=0.1)


def test_gain_and_rate_change_nothing():
    for same in (SAID * 1e-6, SAID * 900):
        assert spans(same) == near(*ALONE, by=0.001)
    for rate in (8000, 11025, 22050, 44100, 96000):
        assert spans(soxr.resample(SAID, RATE, rate), rate=rate) == near(*ALONE)


def test_channels_are_compared_where_someone_speaks():
    samples = np.r_[SAID, pause(2), SAID]
    hiss = np.random.default_rng(1).normal(0, 0.01, (2, len(samples)))
    assert gate(np.stack([samples, 0.8 * np.roll(samples, 13)]) + hiss, kind=SPEECH).channel == 1
    assert gate([3 * NOISE, SAID], kind=SPEECH).channel == 2
    assert refusal([SAID, babble(2)], kind=SPEECH) == "channels differ"


def refused_share(files):
    def is_refused(file):
        try:
            read_voice(file, kind=SPEECH)
        except RefusedError:
            return True
        return False

    return np.mean([is_refused(file) for file in files])


def test_real_speech_is_accepted(real_data):
    sickest = [row["path"] for row in listed(real_data, "pvqd.csv", kind=SPEECH) if float(row["severity"]) >= 60]
    assert refused_share(sickest) == 0
    assert refused_share(sorted(real_data.glob("svd/more/*-phrase.flac"))[::4]) <= 0.01
    assert refused_share(row["path"] for row in listed(real_data, "sounds.csv", sound=SPEECH)) <= 0.1


def test_real_sounds_that_are_no_speech_are_refused(real_data):
    for sound in ("cough", "other", "i", "u"):
        assert refused_share(row["path"] for row in listed(real_data, "sounds.csv", sound=sound)) >= 0.95
    assert refused_share(row["path"] for row in listed(real_data, "pvqd.csv", kind="a")) >= 0.99


def test_the_sentences_of_a_real_session_are_found_without_its_vowel(real_data):
    for row in listed(real_data, "pvqd-sessions.csv"):
        pieces = np.array(read_voice(row["path"], kind=SPEECH).properties.spans)

        def covered(start, stop, pieces=pieces):
            return np.diff(pieces.clip(float(start), float(stop))).sum() / (float(stop) - float(start))

        assert covered(row["a_start"], row["a_end"]) < 0.05
        assert np.mean([covered(*said.split("-")) for said in row["speech"].split()]) > 0.9
