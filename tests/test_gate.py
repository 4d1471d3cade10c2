"""The quality gate: what it finds, what it refuses, and what it must never turn away."""

import csv
import subprocess
import sys

import numpy as np
import pytest
import soxr
from scipy import signal

from benchmarks.gate import coded, equalised, hum, in_a_room, low_cut, through
from mvpd_torch.audio import Audio, decode, find_voice, read_voice
from mvpd_torch.corpus.sources.synthetic import vowel, write_wav
from mvpd_torch.errors import RefusedError

RATE = 16000
FORMANTS = {"a": (730, 1150, 2550), "e": (480, 1950, 2600), "i": (270, 2400, 3100), "u": (300, 700, 2400)}


def seconds(count):
    return np.arange(round(count * RATE)) / RATE


def noise(length, seed=0):
    return np.random.default_rng(seed).normal(size=length)


def voice(seed=0, severity=0.0, length=2.0, rate=RATE):
    """A synthetic /a/ of unit RMS."""
    random = np.random.default_rng(seed)
    samples = vowel(random, random.uniform(100, 240), severity, length, rate)
    return samples / samples.std()


def held(name, length=1.5, pitch=130, size=1.0):
    """A plain source-filter vowel of unit RMS. `size` scales its formants, as a child's shorter throat does."""
    time = seconds(length)
    samples = signal.sawtooth(2 * np.pi * pitch * time + np.sin(30 * time)) + noise(len(time)) / 100
    return resonated(samples, np.multiply(size, FORMANTS[name]))


def resonated(samples, formants):
    for formant in formants:
        pole = np.exp((2j * formant - 90) * np.pi / RATE)
        samples = signal.lfilter([1], np.poly([pole, pole.conj()]).real, samples)
    return samples / samples.std()


def sentence(syllables="iuaeuieaui"):
    return np.concatenate([held(name, 0.18) * signal.windows.tukey(len(seconds(0.18)), 0.4) for name in syllables])


def cough():
    return signal.lfilter([1], [1, -1.4, 0.8], noise(len(seconds(0.4)))) * np.exp(-12 * seconds(0.4))


def pause(length):
    return 0 * seconds(length)


def gate(samples, rate=RATE, **options):
    return find_voice(Audio(np.atleast_2d(samples).astype(np.float32), rate), **options)


def spans(samples, **options):
    return np.array(gate(samples, **options).properties.spans)


def near(*expected, by=0.05):
    return pytest.approx(np.array(expected), abs=by)


def refusal(samples, **options):
    with pytest.raises(RefusedError) as caught:
        gate(samples, **options)
    cause, remedy = caught.value.reason.detail.split("; ")
    assert cause and remedy
    return caught.value.reason.kind


def cautions(samples):
    return [caution.kind for caution in gate(samples).properties.cautions]


VOICE, NOISE, TIME = voice(7, 1.5), noise(2 * RATE), seconds(2)


@pytest.mark.parametrize(
    ("reason", "samples"),
    [
        ("empty", np.zeros(0)),
        ("silent", 0 * NOISE),
        ("silent", 0 * NOISE + 0.3),
        ("silent", np.sign(NOISE) / 32768),
        ("non-finite", np.r_[VOICE, np.nan]),
        ("too short", VOICE[: RATE // 10]),
        ("too short", VOICE[:3]),
        ("too short", np.pad(VOICE[: RATE // 10], RATE)),
        ("too short", np.pad([1.0], RATE)),
        ("no voice", NOISE / 10),
        ("no voice", np.fft.irfft(np.fft.rfft(NOISE) / np.arange(1, RATE + 2) ** 0.5)),
        ("no voice", NOISE.cumsum() / 1000),
        ("no voice", signal.sosfilt(signal.butter(6, [300, 3400], "band", fs=RATE, output="sos"), NOISE)),
        ("no voice", np.sin(2 * np.pi * 220 * TIME) + NOISE / 100),
        ("no voice", hum(2 * RATE)),
        ("no voice", signal.lfilter([1], [1, -0.9], signal.sawtooth(2 * np.pi * 130 * TIME + np.sin(30 * TIME)))),
        ("no voice", signal.sawtooth(2 * np.pi * 170 * TIME) + NOISE / 2),
        ("no voice", held("a", pitch=700)),
        ("no held vowel", sentence()),
        ("no held vowel", sentence("aiua")),
        ("another vowel", np.r_[held("i"), pause(0.3), voice(0, 8, 1) / 15]),
        ("another vowel", held("i")),
        ("another vowel", held("u")),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_wrong_sound_is_refused_with_a_remedy(reason, samples):
    assert refusal(samples) == reason


@pytest.mark.parametrize("severity", [-2, 3, 6, 7, 8, 9])
def test_dysphonia_of_any_severity_is_one_whole_take(severity):
    for seed in range(25):
        assert spans(voice(seed, severity, 1)) == near((0, 1))


@pytest.mark.parametrize(("pitch", "size"), [(85, 0.9), (130, 1), (220, 1.17), (300, 1.35), (420, 1.35)])
def test_men_women_and_children(pitch, size):
    assert spans(held("a", 1, pitch, size)) == near((0, 1))


def test_a_plain_harmonic_tone_passes():
    assert spans(np.arange(RATE) % 40 / 40) == near((0, 1))
    assert spans(sum(np.sin(2 * np.pi * 143 * k * TIME) / k for k in range(1, 40)) + NOISE / 1000) == near((0, 2))


@pytest.mark.parametrize("pitch", [110, 130, 165, 210])
def test_generated_vowels_with_a_steep_or_perfectly_even_source_pass(pitch):
    turns = pitch * TIME + np.sin(30 * TIME) / 30
    flow = np.maximum(np.sin(2 * np.pi * turns), 0) ** 2
    assert spans(resonated(flow - flow.mean(), FORMANTS["a"]) + NOISE / 1000) == near((0, 2))
    hertz = pitch * np.arange(1, 4000 // pitch)[:, None]
    gains = (0.05 + sum(1 / (1 + ((hertz - formant) / 100) ** 2) for formant in FORMANTS["a"])) * pitch / hertz
    assert spans((gains * np.sin(2 * np.pi * hertz * TIME)).sum(axis=0) + NOISE / 1000) == near((0, 2))


def test_a_drawn_out_syllable_is_no_take():
    assert refusal(np.r_[sentence("iuaeui"), held("a", 0.54), sentence("iuaeui")]) == "no held vowel"
    assert spans(np.r_[sentence(), pause(0.3), held("a", 0.54), pause(0.3), sentence()]) == near((2.1, 2.64))


@pytest.mark.parametrize("gap", [0, 0.1, 0.5])
@pytest.mark.parametrize("gain", [0.3, 8])
def test_only_the_vowel_between_sentences_is_analysed(gap, gain):
    speech = gain * sentence()
    assert spans(np.r_[speech, pause(gap), VOICE, pause(gap), speech]) == near((1.8 + gap, 3.8 + gap), by=0.07)


def test_the_span_is_the_vowel_not_a_louder_noise():
    assert spans(np.r_[100 * NOISE[: RATE // 2], pause(1), VOICE, pause(1)]) == near((1.5, 3.5))
    assert spans(np.r_[20 * cough(), pause(0.3), VOICE]) == near((0.7, 2.7))


@pytest.mark.parametrize("floor", [0, 0.02])
def test_takes_close_together_are_those_found_alone(floor):
    takes = [voice(1, length=1), voice(2, 3, 2) / 2, voice(3, length=1.5)]
    samples = np.r_[takes[0], pause(0.15), takes[1], pause(0.15), takes[2]]
    found = gate(samples + floor * noise(len(samples)))
    assert np.array(found.properties.spans) == near((0, 1), (1.15, 3.15), (3.3, 4.8), by=0.02)
    assert found.properties.outline == pytest.approx(gate(takes[0]).properties.outline, abs=0.5 + 100 * floor)
    for take in found.takes:
        assert (take.mean(), take.std()) == pytest.approx((0, 1), abs=1e-3)


def test_a_voice_that_breaks_or_changes_stays_one_take():
    broken = voice(1, 5, 3)
    for start in (0.7, 1.5, 2.3):
        broken[round(start * RATE) : round((start + 0.1) * RATE)] = 0
    assert spans(resonated(broken, [900])) == near((0, 3))
    assert spans(np.r_[voice(1, -1, 1), voice(1, 9, 1) / 2, voice(1, -1, 1)]) == near((0, 3))
    hissing = VOICE + signal.sosfilt(signal.butter(2, 2000, "high", fs=RATE, output="sos"), NOISE) / 3
    assert spans(np.r_[VOICE, hissing]) == near((0, 4))


@pytest.mark.parametrize("extra", [VOICE[: RATE // 4], VOICE[: RATE // 2], VOICE / 15, held("e")])
def test_a_blip_a_murmur_or_an_unclear_vowel_is_no_take(extra):
    assert spans(np.r_[VOICE, pause(0.4), extra]) == near((0, 2))


def test_takes_are_capped_in_number_and_length():
    assert len(gate(np.tile(np.r_[voice(length=0.8), pause(0.2)], 14)).takes) == 10
    assert [len(take) for take in gate(voice(length=45, rate=8000), 8000).takes] == [30 * 8000]


@pytest.mark.parametrize("gap", [0, 0.3])
def test_the_kind_chooses_among_the_vowels(gap):
    samples = np.r_[held("i"), pause(gap), held("a"), pause(0.3), held("u")]
    i, a, u = (0, 1.5), (1.5 + gap, 3 + gap), (3.3 + gap, 4.8 + gap)
    expected = {"a": [a], "a_high": [a], "i": [i], "i_low": [i], "u": [u], "m": [i, a, u], "ah": [i, a, u]}
    for kind, takes in expected.items():
        if gap or len(takes) == 1:
            assert spans(samples, kind=kind) == near(*takes)


def test_only_a_clear_vowel_is_refused(tmp_path):
    assert refusal(VOICE, kind="i") == refusal(VOICE, kind="u_low") == "another vowel"
    assert spans(held("e")) == near((0, 1.5))
    write_wav(tmp_path / "i.wav", held("i") / 10)
    assert len(read_voice(tmp_path / "i.wav", kind="i").takes) == 1


@pytest.mark.parametrize(
    "edit", [low_cut(130, 8), equalised, in_a_room, through(8000), coded("aac", 32_000), coded("libopus", 16_000)]
)
def test_mild_edits_change_neither_the_span_nor_the_vowel(edit):
    assert spans(edit(np.pad(VOICE, RATE // 2) / 10)) == near((0.5, 2.5), by=0.1)
    assert refusal(edit(held("i", pitch=220) / 10)) == "another vowel"


@pytest.mark.parametrize("edit", [np.asarray, through(11_025), coded("aac", 48_000), coded("libopus", 32_000)])
def test_heavy_clipping_is_refused_though_the_tops_are_no_longer_flat(edit):
    assert refusal(edit((VOICE / abs(VOICE).max() * 6).clip(-1, 1) * 0.3)) == "clipped"


def test_a_clipped_take_is_left_out():
    assert spans(np.r_[(4 * VOICE).clip(-3, 3), pause(0.5), VOICE]) == near((2.5, 4.5))
    assert refusal(np.r_[(4 * VOICE).clip(-3, 3), pause(0.5), held("i")]) == "clipped"


def test_cautions():
    assert cautions(VOICE / abs(VOICE).max()) == []
    assert cautions((VOICE / abs(VOICE).max() * 1.5).clip(-1, 1)) == ["clipped"]
    assert cautions(VOICE[: int(0.4 * RATE)]) == cautions(np.pad(VOICE[: int(0.3 * RATE)], RATE)) == ["short"]


@pytest.mark.parametrize("tone", [noise, hum])
@pytest.mark.parametrize("margins", [(RATE // 2, 0), (0, RATE // 2)])
def test_a_loud_room_is_refused(tone, margins):
    def at(ratio):
        padded = np.pad(VOICE, margins)
        return np.pad(padded + tone(len(padded)) / 10 ** (ratio / 20), RATE // 4)

    assert refusal(at(20)) == refusal(at(10)) == "noisy"
    assert np.diff(spans(at(30))) == near([2])


def test_what_is_no_room_tone_refuses_nothing():
    breath = noise(RATE // 2) * np.hanning(RATE // 2) / 4
    echo = noise(RATE) * np.logspace(-1, -4, RATE)
    quiet_room = noise(4 * RATE, 1) / 1000
    for samples in (
        VOICE + NOISE / 10,
        np.r_[pause(0.5), breath, pause(0.2), VOICE],
        np.r_[VOICE, echo],
        np.r_[VOICE, VOICE / 9],
        np.r_[held("i") / 9, pause(0.3), VOICE],
        np.r_[pause(0.5), NOISE[:RATE] / 8, pause(0.5), VOICE] + quiet_room,
    ):
        assert np.diff(spans(samples)) == near([2])


def test_an_egg_channel_is_never_mixed_in():
    pitch = np.random.default_rng(7).uniform(100, 240)
    stereo = [signal.lfilter([0.2], [1, -0.94], signal.sawtooth(2 * np.pi * pitch * TIME)), VOICE]
    assert refusal(stereo) == "channels differ"
    assert refusal(stereo, channel=3) == "no such channel"
    assert gate(stereo, channel=2).properties == gate(VOICE).properties


def test_two_microphones_with_their_own_hiss_are_one_voice():
    hiss = np.random.default_rng(1).normal(0, 0.2, (2, len(VOICE)))
    assert gate(np.stack([VOICE, 0.8 * np.roll(VOICE, 13)]) + hiss).channel == 1
    assert gate([0 * VOICE, VOICE]).channel == gate([3 * NOISE, VOICE]).channel == 2


def test_gain_offset_and_rate_change_nothing():
    padded = np.pad(VOICE, RATE)
    for same in (padded * 1e-6, padded * 900, padded + 5):
        assert spans(same) == near(*spans(padded), by=0.001)
    for rate in (8000, 11025, 22050, 44100, 192000):
        assert spans(soxr.resample(padded, RATE, rate), rate=rate) == near((1, 3), by=0.01)


def test_upsampling_does_not_hide_a_narrow_band():
    assert gate(soxr.resample(voice(rate=8000), 8000, 48000), 48000).properties.source_rate == 8000
    assert {gate(voice(seed, length=1)).properties.source_rate for seed in range(50)} == {RATE}


def test_the_gate_loads_no_slow_module():
    code = "import sys, mvpd_torch.audio; assert not {'scipy.signal', 'torch'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def listed(folder, table, **wanted):
    rows = csv.DictReader((folder / table).read_text().splitlines())
    return [row | {"path": folder / row["path"]} for row in rows if wanted.items() <= row.items()]


def refused_share(files):
    def is_refused(file):
        try:
            read_voice(file)
        except RefusedError:
            return True
        return False

    return np.mean([is_refused(file) for file in files])


@pytest.mark.parametrize(
    ("sound", "share"), [("cough", 0.95), ("speech", 0.95), ("i", 0.95), ("other", 0.95), ("u", 0.85), ("egg", 0.85)]
)
def test_real_wrong_sounds_are_refused(sound, share, real_data):
    assert refused_share(row["path"] for row in listed(real_data, "sounds.csv", sound=sound)) >= share


def test_real_sentences_are_refused(real_data):
    assert refused_share(sorted(real_data.glob("svd/more/*-phrase.flac"))[::8]) >= 0.95
    assert refused_share(sorted(real_data.glob("pvqd/*-speech.flac"))[::4]) >= 0.95


def test_real_vowels_are_accepted(real_data):
    patients = [row["path"] for row in listed(real_data, "svd-cohort.csv") if row["diagnosis"] != "normal"]
    rated = listed(real_data, "pvqd.csv", kind="a")
    assert refused_share(patients[::2]) <= 0.01
    assert refused_share(row["path"] for row in rated) <= 0.01
    assert refused_share(row["path"] for row in rated if float(row["severity"]) >= 50) == 0
    # Besides these, the gate rightly refuses VOICED's few recordings whose room is about 20 dB below the voice.
    lost = []
    for file in real_data.glob("voiced/*.hea"):
        try:
            read_voice(file)
        except RefusedError as error:
            lost.append(error.reason.kind)
    assert len(lost) - lost.count("noisy") <= 2 and lost.count("noisy") <= 3


def test_the_vowel_of_a_real_session_is_found(real_data):
    for row in listed(real_data, "pvqd-sessions.csv"):
        start, stop = float(row["a_start"]), float(row["a_end"])
        if stop - start > 1:
            takes = read_voice(row["path"]).properties.spans
            assert any(start - 0.1 < first and last < stop + 0.1 for first, last in takes)
            for said in row["speech"].split():
                begins, ends = map(float, said.split("-"))
                assert all(last < begins + 0.1 or first > ends - 0.1 for first, last in takes)


def test_real_takes_after_a_sentence_keep_their_spans(real_data):
    hits = []
    for file in sorted(real_data.glob("svd/more/*-phrase.flac"))[::16]:
        speech, audio = decode(file).samples[0], decode(real_data / "svd/audio" / file.name.replace("phrase", "a_n"))
        take = soxr.resample(audio.samples[0], audio.rate, RATE)
        expected = spans(take) + np.array([[len(speech)], [len(speech) + len(take) + 0.15 * RATE]]) / RATE
        try:
            found = spans(np.r_[speech, take, pause(0.15), take])
        except RefusedError:
            found = []
        hits.append(len(found) == 2 and np.allclose(found, expected, atol=0.1))
    assert np.mean(hits) >= 0.9
