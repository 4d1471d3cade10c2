"""What a consulting room adds to a recording: breaths, coughs, fading voices and faulty recorders."""

import numpy as np
import pytest
import soxr
from scipy import signal

from benchmarks import gate_faults as faults
from benchmarks.gate import agree, hum, load, outcome, through
from benchmarks.gate_faults import converted, dropouts, gain, whispered, wrapped
from mvpd_torch.audio.gate.wraps import count_wraps
from mvpd_torch.config import SPEECH
from mvpd_torch.errors import RefusedError
from tests.helpers import voice
from tests.test_gate import (
    FORMANTS,
    RATE,
    VOICE,
    cautions,
    gate,
    held,
    listed,
    near,
    noise,
    pause,
    refusal,
    resonated,
    seconds,
    spans,
)
from tests.test_speech_gate import ALONE, SAID, babble


def breath(formants=(800, 1700, 2600, 4000), length=0.9):
    """Noise of unit RMS that swells and fades. With the formants of /a/, it is a sigh through the open mouth."""
    source = noise(len(seconds(length)), 3)
    samples = sum(resonated(source, [formant]) for formant in formants) * signal.windows.tukey(len(source), 0.3)
    return samples / samples.std()


def advice(samples, **options):
    with pytest.raises(RefusedError) as caught:
        gate(samples, **options)
    return caught.value.reason.detail


def test_a_breath_alone_is_refused_and_a_whispered_vowel_is_not():
    assert refusal(breath((700, 1300, 3200, 5000))) == "no voice"
    assert refusal(np.tile(np.r_[breath(), pause(0.3)], 4), kind=SPEECH) == "no speech"
    assert spans(resonated(noise(RATE), FORMANTS["a"])) == near((0, 1))


@pytest.mark.parametrize("level", [-4, -13, -20])
@pytest.mark.parametrize("gap", [0.06, 0.4])
def test_a_breath_is_neither_a_take_nor_the_room(level, gap):
    taken = np.r_[pause(gap), breath() * gain(level), pause(gap)]
    later = len(taken) / RATE
    assert spans(np.r_[taken, VOICE]) == near((later, later + 2))
    assert spans(np.r_[VOICE, taken]) == near((0, 2))
    assert spans(np.r_[VOICE, taken, VOICE]) == near((0, 2), (later + 2, later + 4))


def test_a_sigh_beside_a_clear_voice_is_no_take():
    sigh = resonated(noise(RATE), FORMANTS["a"]) * gain(-13)
    assert spans(np.r_[sigh, pause(0.3), VOICE]) == near((1.3, 3.3))


@pytest.mark.parametrize("level", [-6, -13, -22])
@pytest.mark.parametrize(("gap", "length"), [(0.06, 0.35), (0.4, 0.35), (0.2, 1.0)])
def test_breaths_are_cut_off_a_sentence(level, gap, length):
    taken = breath(length=length) * gain(level)
    samples = np.r_[taken, pause(gap), SAID, pause(gap), taken]
    assert spans(samples, kind=SPEECH) == near(*ALONE + length + gap)


def test_a_vowel_that_wavers_as_it_fades_is_a_vowel_and_no_speech():
    time = seconds(11)
    drift = (time > 8) * np.sin(2 * np.pi * time) ** 2
    fading = ((1 - drift) * held("a", 11) + drift * held("e", 11)) * gain(-3 * (time - 6).clip(0))
    assert "a held vowel that fades" in advice(fading, kind=SPEECH)
    assert spans(fading) == near((0, 8), by=0.3)


def test_a_long_row_of_unlike_coughs_is_no_speech():
    time = seconds(14) % 0.4
    timbres = whispered(babble(3, length=14))
    timbres /= np.sqrt(signal.fftconvolve(timbres**2, np.hanning(800) / 400, "same")) + 1e-6
    coughs = (timbres + 0.2 * noise(len(time))) * np.exp(-6 * time) * (time < 0.33)
    assert "coughs" in advice(coughs, kind=SPEECH)


@pytest.mark.parametrize("later", [np.asarray, converted, through(8000)])
@pytest.mark.parametrize("fault", [dropouts(10, 3), dropouts(3, 10), dropouts(60, 3), dropouts(10, 3, held=True)])
def test_frequent_dropouts_are_refused(fault, later):
    assert refusal(later(fault(VOICE))) == "dropouts"
    assert refusal(later(fault(babble(1, length=4))), kind=SPEECH) == "dropouts"


def test_a_rare_dropout_is_left_out_of_a_vowel_and_noted_in_speech():
    vowel = VOICE.copy()
    vowel[RATE // 2 : RATE // 2 + 160] = 0
    assert spans(vowel) == near((0.515, 2), by=0.005)
    assert cautions(vowel) == ["dropouts"]
    said = SAID.copy()
    loudest = abs(said).argmax()
    said[loudest : loudest + 160] = 0
    assert [caution.kind for caution in gate(said, kind=SPEECH).properties.cautions] == ["dropouts"]


def test_leniency_lets_a_faulty_recorder_through():
    assert spans(dropouts(10, 3)(VOICE), lenient=True) == near((0, 2))


def test_digital_silence_around_the_voice_is_no_dropout():
    takes = np.r_[pause(0.12), VOICE, pause(0.16), VOICE, pause(0.05)]
    assert spans(takes) == near((0.12, 2.12), (2.28, 4.28))
    assert cautions(takes) == []
    assert gate(faults.gated(np.r_[SAID, pause(0.05), SAID]), kind=SPEECH).properties.cautions == []


@pytest.mark.parametrize("rate", [RATE, 44_100])
@pytest.mark.parametrize("part", [0.01, 0.1])
def test_overload_that_wraps_around_is_refused(part, rate):
    for samples, kind in [(VOICE, "a"), (SAID, SPEECH)]:
        assert refusal(soxr.resample(wrapped(part)(samples), RATE, rate), rate=rate, kind=kind) == "clipped"


def test_a_bright_voice_in_a_narrow_band_is_rarely_taken_for_overload():
    takes = [voice(seed, severity, 0.8, 8000) for seed in range(100) for severity in (0, 3, 5)]
    assert np.mean([count_wraps(take, 8000, np.ptp(take)) > 1 for take in takes]) <= 0.01


def test_a_loud_s_is_no_overload():
    hiss = signal.sosfilt(signal.butter(6, [3500, 4500], "band", fs=RATE, output="sos"), noise(RATE // 8))
    samples = np.r_[SAID, hiss / abs(hiss).max() * abs(SAID).max(), SAID]
    assert gate(samples, kind=SPEECH).properties.cautions == []


@pytest.mark.parametrize("pitch", [45, 50, 55, 60])
def test_creak_is_no_hum(pitch):
    opening = np.minimum((pitch * seconds(2) + np.sin(30 * seconds(2)) / 50) % 1 / 0.6, 1)
    flow = opening**2 * (1 - opening)
    creak = resonated(flow - flow.mean(), FORMANTS["a"]) + noise(2 * RATE) / 1000
    assert spans(creak) == near((0, 2))
    assert cautions(creak) == []


def test_hum_that_drowns_a_voice_is_no_creak():
    assert "hum" in advice(VOICE + 5 * hum(len(VOICE)))


def test_a_whispered_reading_passes_whole_in_a_quiet_room():
    reading = whispered(babble(2, length=13))
    assert spans(reading + noise(len(reading)) * gain(-26), kind=SPEECH) == near((0, 13), by=0.3)


@pytest.mark.parametrize("kind", ["a", SPEECH])
@pytest.mark.parametrize("room", [-15, 10])
def test_the_advice_allows_for_a_whisper_that_the_room_drowns(kind, room):
    weak = np.pad(whispered(SAID) if kind == SPEECH else resonated(noise(2 * RATE, 1), FORMANTS["a"]), RATE)
    message = advice(weak + noise(len(weak)) * gain(room), kind=kind)
    assert "whispered" in message and "closer to the mouth" in message and "cough" not in message


def test_real_breaths_are_refused(real_data):
    files = [row["path"] for row in listed(real_data, "sounds.csv", sound="breath")]
    for kind in ("a", SPEECH):
        assert np.mean([isinstance(outcome(file, kind), str) for file in files]) >= 0.95


@pytest.mark.parametrize("layout", faults.BREATH_LAYOUTS)
def test_real_breaths_leave_the_spans_alone(layout, real_data):
    kind = SPEECH if "s" in layout else "a"
    results = [(outcome(file, kind), outcome(clean, kind)) for file, clean, _ in faults.with_breaths(layout, -13)]
    assert np.mean([agree(found, clean) for found, clean in results if not isinstance(clean, str)]) >= 0.9


def test_real_rows_of_coughs_and_fading_vowels_are_no_speech(real_data):
    rows = [np.tile(load(row["path"]), 3) for row in listed(real_data, "sounds.csv", sound="cough")]
    fading = [load(row["path"]) for row in listed(real_data, "sounds.csv", sound="a")]
    for group in (rows, fading):
        assert np.mean([isinstance(outcome(samples, SPEECH), str) for samples in group]) >= 0.97


def test_the_sickest_readers_pass_in_a_room_or_hear_that_it_is_too_loud(real_data):
    files = [row["path"] for row in listed(real_data, "pvqd.csv", kind=SPEECH) if float(row["severity"]) >= 60]
    outcomes = [outcome(load(file) + noise(len(load(file))) * gain(-60), SPEECH) for file in files]
    refusals = [found for found in outcomes if isinstance(found, str)]
    assert set(refusals) <= {"noisy"} and len(refusals) <= 0.1 * len(files)
