import io
import struct

import av
import numpy as np
import pytest

from mvpd_torch.audio.decoding import limits
from mvpd_torch.audio.decoding.ffmpeg import decode_stream
from mvpd_torch.audio.decoding.files import decode, file_digest
from mvpd_torch.audio.decoding.wav import read_plain_wav
from mvpd_torch.errors import RefusedError

RATE = 48000
NOISE = np.random.default_rng(0).normal(size=3 * RATE)
PCM = (9000 * np.sin(np.arange(3 * RATE) / 50) + 600 * NOISE).astype("<i2")
SOUND = PCM / np.float32(32768)

UNCOMPRESSED = ["wav pcm_s16le", "wav pcm_s24le", "rf64 pcm_s16le", "w64 pcm_s16le", "aiff pcm_s16be", "caf pcm_s16le",
                "au pcm_s16be"]  # fmt: skip
COMPRESSED = [
    "flac flac",
    "mp3 libmp3lame",
    "adts aac",
    "ogg libopus",
    "mp4 aac",
    "3gp aac",
    "webm libopus",
    "asf wmav2",
]
ID3 = b"ID3\4\0\0\0\0\0\x13TIT2\0\0\0\x09\0\0\3Jane Doe"
APE_HEADER, APE_FOOTER = (b"APETAGEX" + struct.pack("<4I8x", 2000, 54, 1, flags << 29) for flags in (5, 4))
TAGS = [b"TAG" + b"Jane Doe".ljust(125), ID3, APE_HEADER + b"\x08\0\0\0\0\0\0\0Title\0Jane Doe" + APE_FOOTER]


class Pipe(io.BytesIO):
    def seekable(self):
        return False


def encode(kind, samples=SOUND, file=io.BytesIO):
    (container, codec), file = kind.split(), file()
    index_first = {"moov_size": "4096"}
    options = {"rf64": {"rf64": "always"}, "mp4": index_first, "3gp": index_first}.get(container, {})
    with av.open(file, "w", container.replace("rf64", "wav"), container_options=options) as output:
        stream = output.add_stream(codec, RATE, layout="mono")
        stream.bit_rate = 64000
        frame = av.AudioFrame.from_ndarray(samples[None], "flt", "mono")
        frame.rate, frame.pts = RATE, 0
        output.mux([*stream.encode(frame), *stream.encode(None)])
    return file.getvalue()


def chunk(name, body, order="<", padded=True):
    return name + struct.pack(f"{order}I", len(body)) + body + bytes(len(body) % 2 * padded)


def kay(*chunks):
    return b"FORM" + chunk(b"DS16", b"".join(chunks))


def assert_same(audio, samples, truncated=False):
    np.testing.assert_array_equal(audio.samples, np.atleast_2d(samples))
    assert audio.truncated == truncated


def test_bytes_and_names_give_the_same_result(tmp_path, monkeypatch):
    content = encode("flac flac")
    (tmp_path / "a").write_bytes(content)
    sources = content, tmp_path / "a", str(tmp_path / "a")
    assert len(set(map(file_digest, sources))) == 1
    for source in sources:
        assert_same(decode(source), SOUND)
    monkeypatch.setattr(limits, "MAX_BYTES", 100)
    for read in (decode, file_digest):
        for source, reason in [(b"", "empty"), *((source, "too large") for source in sources)]:
            with pytest.raises(RefusedError, match=f"^{reason}"):
                read(source)


@pytest.mark.parametrize(
    ("kind", "codec", "lossy"),
    [
        ("wav pcm_s16le", "pcm_s16le", False),
        ("flac flac", "flac", False),
        ("mp3 libmp3lame", "mp3", True),
        ("ogg libopus", "opus", True),
        ("3gp aac", "aac", True),
        ("asf wmav1", "wmav1", True),
        ("asf wmav2", "wmav2", True),
    ],
)
def test_codecs_have_plain_names(kind, codec, lossy):
    audio = decode(encode(kind))
    assert (audio.codec, audio.lossy, audio.rate) == (codec, lossy, RATE)
    assert audio.samples.std() == pytest.approx(SOUND.std(), rel=0.1)


@pytest.mark.parametrize("kind", UNCOMPRESSED + COMPRESSED)
def test_what_follows_the_sound_is_ignored(kind):
    content = encode(kind)
    clean = SOUND if kind in UNCOMPRESSED else decode(content).samples
    for tail in (b"", bytes(600), chunk(b"LIST", b"INFOJane Doe"), *TAGS):
        assert_same(decode(content + tail), clean)


def test_a_short_mp3_keeps_its_length_before_much_padding():
    content = encode("mp3 libmp3lame", SOUND[: RATE // 2])
    assert_same(decode(content + bytes(4096)), decode(content).samples)


@pytest.mark.parametrize("kind", UNCOMPRESSED)
def test_a_streamed_file_is_whole_and_its_tags_are_no_sound(kind):
    for tail in (b"", *TAGS):
        assert_same(decode(encode(kind, file=Pipe) + tail), SOUND)


@pytest.mark.parametrize("kind", ["flac flac", "mp3 libmp3lame", "ogg libopus", "webm libopus", "asf wmav2"])
def test_a_streamed_compressed_file_is_whole(kind):
    assert not decode(encode(kind, np.r_[np.zeros(RATE, "f4"), SOUND], file=Pipe)).truncated


@pytest.mark.parametrize("size", [0, 0x7FFF0000, 0x7FFFF000, 0xFFFFFFFF])
def test_chunks_after_a_wav_of_unknown_size(size):
    header = encode("wav pcm_s16le").partition(b"data")[0] + b"data" + struct.pack("<I", size)
    tags = chunk(b"LIST", b"INFOJane Doe!")
    for tail in (b"", tags, chunk(b"cue ", bytes(4)) + tags + chunk(b"id3 ", ID3 + bytes(100_000)), tags + TAGS[0]):
        assert_same(decode(header + PCM.tobytes() + tail), SOUND)
    lookalike = PCM.tobytes()[:-200] + tags + PCM.tobytes()[:100]
    assert_same(decode(header + lookalike), np.frombuffer(lookalike, "<i2") / 32768)


@pytest.mark.parametrize("kind", [*UNCOMPRESSED, "wav adpcm_ms", *COMPRESSED])
@pytest.mark.parametrize("kept", [0.6, 0.97])
def test_a_cut_file_is_decoded_as_far_as_it_goes(kind, kept):
    content = encode(kind)
    audio = decode(content[: int(len(content) * (kept if kind in UNCOMPRESSED else min(kept, 0.9))) | 1])
    length = audio.samples.shape[1] - 2048  # The last frame of a lossy file may be incomplete.
    assert audio.truncated and length > 0.9 * RATE
    np.testing.assert_array_equal(audio.samples[:, :length], decode(content).samples[:, :length])


@pytest.mark.parametrize("kind", COMPRESSED)
@pytest.mark.parametrize("damage", [bytes(600), np.random.default_rng(1).bytes(600)], ids=["zeros", "noise"])
def test_damage_is_never_spliced_over(kind, damage):
    content = encode(kind, file=Pipe if kind.startswith("webm") else io.BytesIO)
    middle = len(content) // 2
    with pytest.raises(RefusedError, match=r"^undecodable: the file is damaged at \d\.\d s; copy it again"):
        decode(content[:middle] + damage + content[middle + len(damage) :])


def test_a_browsers_recording_that_cannot_be_read_to_its_end_is_truncated():
    content = encode("webm libopus", file=Pipe)
    assert decode(content[:-9000] + bytes(9000)).truncated


def test_one_wrong_bit_in_a_flac_file_is_noticed():
    content = bytearray(encode("flac flac"))
    content[len(content) // 2] ^= 1
    with pytest.raises(RefusedError, match="damaged at"):
        decode(bytes(content))


@pytest.mark.parametrize(("code", "width"), [(1, 1), (1, 2), (1, 3), (1, 4), (3, 4), (3, 8), (7, 1)])
@pytest.mark.parametrize("extensible", [False, True])
def test_big_endian_wav_equals_its_twin(code, width, extensible):
    stored = (SOUND.astype(f"<f{width}") if code == 3 else PCM).view(np.uint8).reshape(-1, width)

    def wav(signature, order, samples, extensible):
        fields = 0xFFFE if extensible else code, 2, RATE, 2 * width * RATE, 2 * width, 8 * width
        extension = struct.pack(f"{order}HHII12x", 22, 8 * width, 3, code) * extensible
        form = chunk(b"fmt ", struct.pack(f"{order}HHIIHH", *fields) + extension, order)
        tags = chunk(b"LIST", b"INFO", order)
        return chunk(signature, b"WAVE" + form + chunk(b"data", samples.tobytes(), order) + tags, order)

    twin, content = decode(wav(b"RIFF", "<", stored, False)), wav(b"RIFX", ">", stored[:, ::-1], extensible)
    assert_same(decode(content), twin.samples)
    assert_same(decode(content[: -12 - 200 * width]), twin.samples[:, :-100], truncated=True)


HEDR = chunk(b"HEDR", b"Jan  1 12:00:00 2000" + struct.pack("<IIhh", RATE, len(PCM), 1, 1))
HDR8 = chunk(b"HDR8", HEDR[8:] + bytes(12))
SDA, SDB = chunk(b"SDA_", PCM.tobytes()), chunk(b"SD_B", PCM[::-1].tobytes())
SDAB = chunk(b"SDAB", np.c_[PCM, PCM[::-1]].tobytes())
NOTE = chunk(b"NOTE", b"Jane Doe!")


@pytest.mark.parametrize(
    ("chunks", "channels"),
    [
        ([HEDR, SDA, NOTE], 1),
        ([NOTE, HDR8, SDA], 1),
        ([HEDR, chunk(b"NOTE", b"odd", padded=False), SDA], 1),
        ([HEDR, SDA, NOTE[:-4]], 1),
        ([HEDR, SDA, SDB], 2),
        ([SDB, NOTE, SDA, HEDR], 2),
        ([HEDR, SDAB, NOTE], 2),
    ],
    ids=range(7),
)
def test_kay_chunks_in_any_order(chunks, channels):
    audio = decode(kay(*chunks))
    assert (audio.rate, audio.codec, audio.lossy) == (RATE, "pcm_s16le", False)
    assert_same(audio, [SOUND, SOUND[::-1]][:channels])


def test_cut_kay_files():
    assert_same(decode(kay(HEDR, SDA)[:-1001]), SOUND[:-501], truncated=True)
    assert_same(decode(kay(HEDR, SDAB)[:-1001]), [SOUND[:-251], SOUND[::-1][:-251]], truncated=True)
    assert_same(decode(kay(HEDR, SDA, SDB)[:-1000]), [SOUND, np.r_[SOUND[::-1][:-500], [0] * 500]], truncated=True)
    for content, reason in [(kay(HEDR), "empty"), (kay(HEDR)[:30], "undecodable"), (kay(SDA), "undecodable")]:
        with pytest.raises(RefusedError, match=f"^{reason}"):
            decode(content)


def test_real_kay_files(real_data):
    twin, egg = (decode(real_data / "kay" / name) for name in ("148-phrase.wav", "148-phrase-egg.egg"))
    voice = (real_data / "kay/148-phrase.nsp").read_bytes()
    assert_same(decode(voice), twin.samples)
    assert decode(voice).rate == egg.rate == twin.rate
    both = voice + chunk(b"SD_B", (egg.samples * 32768).astype("<i2").tobytes()) + NOTE
    assert_same(decode(both), np.r_[twin.samples, egg.samples])


@pytest.mark.parametrize(
    ("magic", "codec", "rate", "mode", "size", "pause"),
    [(b"#!AMR\n", "amr_nb", 8000, 7, 32, 8), (b"#!AMR-WB\n", "amr_wb", 16000, 8, 61, 9)],
    ids=["narrow", "wide"],
)
def test_amr_with_silence_suppression(magic, codec, rate, mode, size, pause):
    random = np.random.default_rng(0)
    speech = b"".join(bytes([mode << 3 | 4]) + random.bytes(size - 1) for _ in range(20))
    content = magic + speech + bytes([pause << 3 | 4]) + bytes(5) + b"\x7c" * 9 + speech
    audio = decode(content)
    assert (audio.codec, audio.rate, audio.lossy, audio.truncated) == (codec, rate, True, False)
    assert audio.samples.reshape(50, rate // 50).any(axis=1).tolist() == [True] * 20 + [False] * 10 + [True] * 20
    assert_same(decode(content[:-5]), audio.samples[:, : -rate // 50], truncated=True)
    for tail in (bytes(600), *TAGS):
        assert_same(decode(content + tail), audio.samples)
    with pytest.raises(RefusedError, match="damaged at"):
        decode(content[:300] + bytes(100) + content[400:])

    file = io.BytesIO()
    with av.open(io.BytesIO(content)) as source, av.open(file, "w", "3gp") as output:
        stream = output.add_stream_from_template(source.streams.audio[0], opaque=True)
        for packet in source.demux():
            if packet.size:
                packet.stream = stream
                output.mux(packet)
    assert_same(decode(file.getvalue()), audio.samples)


def test_a_cut_wfdb_record(tmp_path):
    (tmp_path / "a.hea").write_text(f"a 1 {RATE} {len(PCM)}\na.dat 16 32768(0)/NU\n")
    (tmp_path / "a.dat").write_bytes(PCM.tobytes())
    assert_same(decode(str(tmp_path / "a.hea")), SOUND)
    (tmp_path / "a.dat").write_bytes(PCM.tobytes()[:-1001])
    assert_same(decode(tmp_path / "a.hea"), SOUND[:-501], truncated=True)


@pytest.mark.parametrize("kind", UNCOMPRESSED + COMPRESSED)
def test_a_broken_header_raises_nothing_but_a_refusal(kind):
    content = encode(kind, SOUND[:4800])
    for at in range(0, 120, 4):
        for broken in (content[:at], content[:at] + b"\xff" * 4 + content[at + 4 :]):
            try:
                assert decode(broken).samples.size
            except RefusedError as refusal:
                assert refusal.reason.detail


@pytest.mark.parametrize("channels", [1, 2, 3])
def test_a_plain_wav_gives_what_ffmpeg_gives(channels):
    pcm = np.random.default_rng(0).integers(-32768, 32768, (3001, channels), dtype="<i2")
    form = struct.pack("<HHIIHH", 1, channels, 22050, 44100 * channels, 2 * channels, 16)
    body = b"WAVE" + chunk(b"JUNK", b"odd") + chunk(b"fmt ", form) + chunk(b"data", pcm.tobytes())
    content = chunk(b"RIFF", body + chunk(b"LIST", b"INFO"))
    (samples, rate), expected = read_plain_wav(content), decode_stream(content)
    np.testing.assert_array_equal(samples, expected.samples)
    assert (rate, decode(content).codec) == (expected.rate, expected.codec)


def video(container, codec, tracks, default):
    """A black picture and the audio `tracks`, of which the one at index `default` is marked as such."""
    file = io.BytesIO()
    with av.open(file, "w", container) as output:
        picture = output.add_stream("mpeg4", 1, width=16, height=16)
        streams = [output.add_stream(codec, RATE, layout="mono") for _ in tracks]
        for index, stream in enumerate(streams):
            stream.disposition = av.stream.Disposition.default.value * (index == default)
        output.mux([*picture.encode(av.VideoFrame(16, 16, "yuv420p")), *picture.encode(None)])
        for stream, samples in zip(streams, tracks, strict=True):
            if len(samples):
                frame = av.AudioFrame.from_ndarray(samples[None].astype(np.float32), "flt", "mono")
                frame.rate, frame.pts = RATE, 0
                output.mux([*stream.encode(frame), *stream.encode(None)])
    return file.getvalue()


@pytest.mark.parametrize("kind", ["mp4 alac", "mov pcm_s16le", "matroska flac"])
@pytest.mark.parametrize(
    ("tracks", "default"),
    [
        ([0 * SOUND, SOUND], 1),
        ([0 * SOUND, SOUND], 0),
        ([0 * SOUND, SOUND], None),
        ([SOUND[:0], SOUND], 0),
        ([NOISE / 5000, NOISE / 500, SOUND], 0),
        ([NOISE / 5, SOUND], 1),
        ([SOUND, NOISE / 5], 0),
    ],
)
def test_the_default_track_is_read_unless_it_is_silent(kind, tracks, default):
    audio = decode(video(*kind.split(), tracks, default))
    np.testing.assert_allclose(audio.samples, SOUND[None], atol=1e-4)
    assert not audio.truncated
