"""Decoding by FFmpeg, which sees the given bytes and nothing else, and is never left to skip over damage."""

import io
from contextlib import suppress
from typing import NamedTuple, cast

import av
import numpy as np
from av.audio.frame import format_dtypes
from av.container import InputContainer
from av.stream import Disposition

from mvpd_torch.audio.decoding import amr
from mvpd_torch.audio.decoding.limits import MAX_TRACKS, check_limits
from mvpd_torch.audio.decoding.scale import to_float
from mvpd_torch.errors import RefusedError
from mvpd_torch.reasons import Refusal

_OPTIONS = {
    # Without these two, a playlist named .wav could open another file or a URL.
    "format_whitelist": "wav,w64,flac,aiff,caf,au,mp3,aac,ogg,mov,matroska,amr,asf",
    "protocol_whitelist": "none",
    "probesize": "4096",
    "analyzeduration": "1",
}
# These formats pass over damage without an error, but their timestamps then jump by more than so many seconds.
_LONGEST_JUMP = {"flac": 1e-6, "ogg": 0.05, "matroska": 0.15, "asf": 0.15}
_CODEC_DELAY = 0.15  # The seconds by which a whole file may fall short of its stated length.
_INDEX_SIZE = 4096  # The bytes that may follow the last packet of a Matroska file that states no length.
_SILENT_PEAK = 10 ** (-50 / 20)  # An input without a microphone hisses below this, and a voice peaks above it.


class Decoded(NamedTuple):
    samples: np.ndarray  # (channels, time), of the codec's own type
    rate: int
    codec: str
    truncated: bool


def decode_stream(content: bytes) -> Decoded:
    """The audio track that a player would choose or, if that one is silent, the loudest."""
    with _open(content) as container:
        preferred, *others = _tracks(container)
        try:
            best = _decode_track(container, preferred, content)
        except RefusedError as error:
            if not others or error.reason.kind != Refusal.EMPTY:
                raise
            best = None
    if best and (not others or _peak(best) > _SILENT_PEAK):
        return best
    for track in others:
        with _open(content) as container, suppress(RefusedError, ValueError, av.FFmpegError):
            decoded = _decode_track(container, track, content)
            if not best or _peak(decoded) > _peak(best):
                best = decoded
    if not best:
        raise _empty()
    return best


def _open(content: bytes) -> InputContainer:
    return av.open(io.BytesIO(content), "r", container_options=_OPTIONS, metadata_errors="ignore")


def _tracks(container: InputContainer) -> list[int]:
    """The indices of the audio streams that FFmpeg has a decoder for, with the default ones first."""
    streams = container.streams.audio
    readable = [index for index, stream in enumerate(streams) if stream.codec_context is not None]
    if not readable:
        raise ValueError("the file has no audio that FFmpeg can decode")
    return sorted(readable, key=lambda index: not streams[index].disposition & Disposition.default)[:MAX_TRACKS]


def _peak(decoded: Decoded) -> float:
    """Half of the distance between the extreme samples, with full scale at 1."""
    lowest, highest = to_float(np.array([decoded.samples.min(), decoded.samples.max()]))
    return float(highest - lowest) / 2


def _empty() -> RefusedError:
    return RefusedError(Refusal.EMPTY, "the file holds no samples")


def _decode_track(container: InputContainer, track: int, content: bytes, drop_junk: bool = True) -> Decoded:
    """One audio stream of `container`, as far as it goes. `content` is what the container was opened from."""
    stream = container.streams.audio[track]
    codec = stream.codec_context.codec.canonical_name
    kind = container.format.name.partition(",")[0]
    if codec == "flac":
        stream.codec_context.options = {"err_detect": "crccheck+explode"}
    sound = _Sound(_LONGEST_JUMP.get(kind, np.inf))
    last_packet_end = 0
    for packet in container.demux(stream):
        sound.add(packet, stream.codec_context, codec)
        last_packet_end = max(last_packet_end, (packet.pos or 0) + packet.size)
    stated = _stated_seconds(container, stream, kind)
    # A browser's recording states no length, and FFmpeg stops at damage in it as if at the end.
    unread = len(content) - last_packet_end if kind == "matroska" and len(container.streams) == 1 else 0
    if not sound.blocks:
        if sound.failed_at is not None:
            raise ValueError("no packet could be decoded")
        raise _empty()
    if kind == "mp3" and sound.failed_at and drop_junk:
        # Junk after the last frame makes FFmpeg distrust the header, and keep the encoder's padding.
        frames = content[: sound.failed_at]
        with _open(frames) as shorter:
            return _decode_track(shorter, track, frames, drop_junk=False)
    truncated = (
        stated - sound.seconds > (1 / sound.rate if kind == "flac" else _CODEC_DELAY)
        or (sound.lost_a_packet and not codec.startswith(("pcm", "mp3")))
        or (not stated and unread > _INDEX_SIZE)
    )
    return Decoded(np.concatenate(sound.blocks, axis=1), sound.rate, codec, truncated)


class _Sound:
    """Decoded packets that follow each other without a break."""

    def __init__(self, longest_jump: float) -> None:
        self.blocks: list[np.ndarray] = []
        self.length = 0
        self.rate = 0
        self.failed_at: int | None = None  # where the first packet that could not be decoded lies
        self.lost_a_packet = False  # other than zeros, which are padding
        self._longest_jump = longest_jump
        self._next_time = np.inf

    @property
    def seconds(self) -> float:
        return self.length / max(self.rate, 1)

    def add(self, packet: av.Packet, decoder: av.AudioCodecContext, codec: str) -> None:
        if self.failed_at is not None and not packet.size:
            return  # The empty packet at the end drains the decoder, and is no sign of sound after the failure.
        try:
            for frame in amr.decode_amr(decoder, bytes(packet)) if codec in amr.CODECS else decoder.decode(packet):
                self._append(frame)
        except (av.FFmpegError, amr.FrameError):
            self.lost_a_packet |= any(bytes(packet))
            if self.failed_at is None:
                self.failed_at = packet.pos or 0

    def _append(self, frame: av.AudioFrame) -> None:
        time = frame.time
        if self.failed_at is not None or (time is not None and time - self._next_time > self._longest_jump):
            raise RefusedError(
                Refusal.UNDECODABLE, f"the file is damaged at {self.seconds:.1f} s; copy it again from the recorder"
            )
        if self.rate and frame.rate != self.rate:
            raise RefusedError(Refusal.UNDECODABLE, "the sample rate changes within the file; export it as WAV")
        channels = frame.layout.nb_channels
        self.rate = frame.rate
        self.length += frame.samples
        check_limits(channels, self.length, self.rate)
        self._next_time = (self._next_time if time is None else time) + frame.samples / frame.rate
        if frame.format.is_planar:
            self.blocks.append(frame.to_ndarray())
        else:  # A view, since the copy that `to_ndarray` makes takes a quarter of a WAV's time.
            plane = cast(bytes, frame.planes[0])
            block = np.frombuffer(plane, format_dtypes[frame.format.name], channels * frame.samples)
            self.blocks.append(block.reshape(-1, channels).T)


def _stated_seconds(container: InputContainer, stream: av.AudioStream, kind: str) -> float:
    """The length in the header, or 0 where FFmpeg only guesses one from the size of the file."""
    if kind == "matroska" and len(container.streams) == 1 and container.duration:
        return (container.duration - (container.start_time or 0)) / av.time_base
    # An MP3 file starts late if it has the header that gives its delay and length.
    has_mp3_header = kind == "mp3" and stream.start_time
    if kind in ("flac", "mov") or has_mp3_header or (kind == "aiff" and stream.codec_context.name.startswith("pcm")):
        return float((stream.duration or 0) * (stream.time_base or 0))
    return 0
