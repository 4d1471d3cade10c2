"""Decoding by FFmpeg, which sees the given bytes and nothing else, and is never left to skip over damage."""

import io
from typing import NamedTuple, cast

import av
import numpy as np
from av.audio.frame import format_dtypes
from av.container import InputContainer

from mvpd_torch.audio.decoding import amr
from mvpd_torch.audio.decoding.limits import check_limits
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


class Decoded(NamedTuple):
    samples: np.ndarray  # (channels, time), of the codec's own type
    rate: int
    codec: str
    truncated: bool


def decode_stream(content: bytes, *, drop_junk: bool = True) -> Decoded:
    """The first audio stream, as far as it goes."""
    with av.open(io.BytesIO(content), "r", container_options=_OPTIONS, metadata_errors="ignore") as container:
        stream = container.streams.audio[0]
        if stream.codec_context is None:
            raise ValueError("FFmpeg has no decoder for the stream")
        codec, kind = stream.codec_context.codec.canonical_name, container.format.name.partition(",")[0]
        if codec == "flac":
            stream.codec_context.options = {"err_detect": "crccheck+explode"}
        sound = _Sound(_LONGEST_JUMP.get(kind, np.inf))
        last_packet_end = 0
        for packet in container.demux(stream):
            sound.add(packet, stream.codec_context, codec)
            last_packet_end = max(last_packet_end, (packet.pos or 0) + packet.size)
        stated = _stated_seconds(container, kind)
        # A browser's recording states no length, and FFmpeg stops at damage in it as if at the end.
        unread = len(content) - last_packet_end if kind == "matroska" and len(container.streams) == 1 else 0
    if not sound.blocks:
        if sound.failed_at is not None:
            raise ValueError("no packet could be decoded")
        raise RefusedError(Refusal.EMPTY, "the file holds no samples")
    if kind == "mp3" and sound.failed_at and drop_junk:
        # Junk after the last frame makes FFmpeg distrust the header, and keep the encoder's padding.
        return decode_stream(content[: sound.failed_at], drop_junk=False)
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
        self.length = self.rate = 0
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
        channels, self.rate, self.length = frame.layout.nb_channels, frame.rate, self.length + frame.samples
        check_limits(channels, self.length, self.rate)
        self._next_time = (self._next_time if time is None else time) + frame.samples / frame.rate
        if frame.format.is_planar:
            self.blocks.append(frame.to_ndarray())
        else:  # A view, since the copy that `to_ndarray` makes takes a quarter of a WAV's time.
            plane = cast(bytes, frame.planes[0])
            block = np.frombuffer(plane, format_dtypes[frame.format.name], channels * frame.samples)
            self.blocks.append(block.reshape(-1, channels).T)


def _stated_seconds(container: InputContainer, kind: str) -> float:
    """The length in the header, or 0 where FFmpeg only guesses one from the size of the file."""
    stream = container.streams.audio[0]
    if kind == "matroska" and len(container.streams) == 1 and container.duration:
        return (container.duration - (container.start_time or 0)) / av.time_base
    # An MP3 file starts late if it has the header that gives its delay and length.
    has_mp3_header = kind == "mp3" and stream.start_time
    if kind in ("flac", "mov") or has_mp3_header or (kind == "aiff" and stream.codec_context.name.startswith("pcm")):
        return float((stream.duration or 0) * (stream.time_base or 0))
    return 0
