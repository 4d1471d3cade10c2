import struct

import numpy as np
import pytest
import soxr
from scipy.io import wavfile

from mvpd_torch import load
from mvpd_torch.audio import Audio, decode, find_voice, read_voice
from mvpd_torch.corpus.sources.synthetic import write_wav
from mvpd_torch.errors import RefusedError
from tests.helpers import encode, voice

RATE = 48000
NOISE = np.random.default_rng(0).normal(size=2 * RATE)
TIME = np.arange(2 * RATE) / RATE
VOICE = (voice(7, 1.5, 2, RATE) * 32767).round() / 32768


def gate(samples, rate=RATE, channel=None):
    return find_voice(Audio(np.atleast_2d(samples).astype(np.float32), rate), channel)


@pytest.mark.parametrize(
    "kind",
    ["wav pcm_s16le", "wav pcm_s24le", "wav pcm_s32le", "wav pcm_f32le", "wav pcm_f64le", "w64 pcm_s16le",
     "flac flac", "aiff pcm_s16be", "ipod alac"],
)  # fmt: skip
def test_lossless_formats_decode_exactly_under_any_name(kind, tmp_path):
    audio = decode(encode(tmp_path / "rec12:30 é.mp3", VOICE, *kind.split()))
    assert (audio.rate, audio.lossy, audio.truncated) == (RATE, False, False)
    np.testing.assert_array_equal(audio.samples[0], VOICE)


@pytest.mark.parametrize("kind", ["mp3 libmp3lame", "ogg libopus", "ipod aac", "webm libopus", "wav pcm_mulaw"])
def test_lossy_formats_are_scored_with_a_caution(kind, run, tmp_path):
    (prediction,) = load(run).predict([encode(tmp_path / "x", VOICE, *kind.split())])
    assert prediction.status == "caution" and "lossy" in prediction.reasons[0]


def test_odd_wav_files_and_nsp(tmp_path):
    wav = encode(tmp_path / "a", VOICE, "wav", "pcm_s16le", tags={"artist": "MXller"}).read_bytes()
    size = wav.index(b"data") + 4
    pcm = (VOICE * 32768).astype("<i2").tobytes()
    header = b"Jan  1 12:00:00 2000" + struct.pack("<IIhh", RATE, len(VOICE), 1, -1)
    chunks = b"HEDR" + struct.pack("<I", len(header)) + header + b"SDA_" + struct.pack("<I", len(pcm)) + pcm
    for content in (
        wav.replace(b"MXller", b"M\xfcller"),
        wav[:4] + bytes(4) + wav[8:size] + bytes(4) + wav[size + 4 :],
        b"FORMDS16" + struct.pack("<I", len(chunks)) + chunks,
    ):
        (tmp_path / "b").write_bytes(content)
        np.testing.assert_array_equal(decode(tmp_path / "b").samples[0], VOICE)
    unsigned = decode(encode(tmp_path / "c", VOICE, "wav", "pcm_u8"))
    np.testing.assert_allclose(unsigned.samples[0], VOICE, atol=1 / 128)


def test_eight_planar_channels(tmp_path):
    assert decode(encode(tmp_path / "a", [VOICE / 2] * 8, "ipod", "aac")).samples.shape[0] == 8


@pytest.mark.parametrize(
    "text",
    [
        "ffconcat version 1.0\nfile real.wav\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:2,\nreal.wav\n#EXT-X-ENDLIST\n",
    ],
)
def test_a_playlist_opens_no_other_file(text, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_wav(tmp_path / "real.wav", VOICE, RATE)
    (tmp_path / "list.wav").write_text(text)
    with pytest.raises(RefusedError, match="undecodable"):
        decode(tmp_path / "list.wav")


def test_files_that_are_refused(tmp_path):
    (tmp_path / "empty").touch()
    (tmp_path / "undecodable").write_bytes(b"RIFF" + bytes(500))
    with (tmp_path / "too large").open("wb") as file:
        file.truncate(600_000_000)
    write_wav(tmp_path / "too long", np.zeros(8000 * 601), 8000)
    write_wav(tmp_path / "sample rate", VOICE, 4000)
    wavfile.write(tmp_path / "too many channels", RATE, np.zeros((1000, 12), np.int16))
    for reason in ("missing", "empty", "undecodable", "too large", "too long", "sample rate", "too many channels"):
        with pytest.raises(RefusedError, match=f"^{reason}"):
            read_voice(tmp_path / reason)


def test_the_same_voice_gets_the_same_probability(run):
    detector = load(run)

    def probability(samples, rate=RATE):
        return detector.assess(np.atleast_2d(samples)[None], rate)[0].probability

    expected, tone = probability(VOICE), NOISE[:30011] * VOICE.std() / 50
    assert 0.02 < expected < 0.98
    for same in (
        VOICE * 1e-5,
        VOICE * 900,
        VOICE + 0.2,
        [0 * VOICE, VOICE],
        [VOICE / 3, -VOICE / 4],
        [NOISE / 3, VOICE],
    ):
        assert probability(same) == pytest.approx(expected, abs=0.01)
    for padded in (np.pad(VOICE, (12345, 4 * RATE)), np.r_[tone, VOICE, tone]):
        assert probability(padded) == pytest.approx(expected, abs=0.05)
    for rate in (16000, 22050, 192000):
        assert probability(soxr.resample(VOICE, RATE, rate), rate) == pytest.approx(expected, abs=0.05)


def test_upsampling_does_not_hide_a_narrow_band(run):
    narrow = soxr.resample(VOICE, RATE, 8000)
    predictions = [load(run).assess(narrow, 8000)[0], load(run).assess(soxr.resample(narrow, 8000, RATE), RATE)[0]]
    assert [(p.status, p.probability, p.reasons[0][:10]) for p in predictions] == [("refused", None, "too narrow")] * 2
    assert {gate(voice(seed), 16000).properties.source_rate for seed in range(100)} == {16000}


def test_a_file_that_ends_before_its_stated_length(tmp_path):
    file = encode(tmp_path / "a", VOICE, "aiff", "pcm_s16be")
    file.write_bytes(file.read_bytes()[:100_000])
    assert read_voice(file).properties.cautions[0].kind == "truncated"
