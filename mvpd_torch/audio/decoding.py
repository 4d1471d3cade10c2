"""Files to samples, within stated limits. The decoder sees the given file and nothing else."""

import io
import os
from dataclasses import dataclass
from pathlib import Path

import av
import numpy as np
from xxhash import xxh3_128

from mvpd_torch.config import MAX_RATE, MIN_RATE
from mvpd_torch.errors import RefusedError
from mvpd_torch.reasons import Refusal

Source = str | os.PathLike[str] | bytes  # a file's name, or its content

MAX_BYTES = 500_000_000
MAX_SECONDS = 600
MAX_CHANNELS = 8
MAX_SAMPLES = 60_000_000  # over all channels: 240 MB once decoded

_LOSSLESS = ("pcm_s", "pcm_u", "pcm_f", "flac", "alac")
_FFMPEG_OPTIONS = {
    # Without these two, a playlist named .wav could open another file or a URL.
    "format_whitelist": "wav,w64,flac,aiff,caf,au,mp3,aac,ogg,mov,matroska,nsp",
    "protocol_whitelist": "none",
    "probesize": "4096",
    "analyzeduration": "1",
}


@dataclass(frozen=True)
class Audio:
    samples: np.ndarray  # (channels, time), float32, full scale at ±1
    rate: int
    lossy: bool = False
    truncated: bool = False
    codec: str = ""  # as FFmpeg names it; empty for samples that came from no file


def decode(source: Source) -> Audio:
    """Read a recording by its content, whatever its name. A WFDB record is named by its `.hea` file."""
    try:
        content = _read(source)
        if header := _wfdb_header(source):
            return _decode_wfdb(header)
        return _decode_container(content)
    except RefusedError:
        raise
    except (av.FFmpegError, ValueError, LookupError) as error:
        raise RefusedError(Refusal.UNDECODABLE, "not audio in a supported format, or damaged") from error
    except OSError as error:
        raise RefusedError(Refusal.UNREADABLE, f"{error.strerror}") from error


def file_digest(source: Source) -> str:
    """A hash of the bytes that `decode` would read."""
    try:
        digest = xxh3_128(_read(source))
        if header := _wfdb_header(source):
            digest.update(_read(header.with_suffix(".dat")))
    except OSError as error:
        raise RefusedError(Refusal.UNREADABLE, f"{error.strerror}") from error
    return digest.hexdigest()


def check_limits(channels: int, length: int, rate: int) -> None:
    if not MIN_RATE <= rate <= MAX_RATE:
        raise RefusedError(Refusal.SAMPLE_RATE, f"{rate} Hz is outside {MIN_RATE} to {MAX_RATE} Hz")
    if channels > MAX_CHANNELS:
        raise RefusedError(Refusal.TOO_MANY_CHANNELS, f"{channels}, and the limit is {MAX_CHANNELS}")
    limit = min(MAX_SECONDS * rate, MAX_SAMPLES // max(channels, 1))
    if length > limit:
        raise RefusedError(Refusal.TOO_LONG, f"the limit is {limit // rate} s for this format; cut out the vowel")


def to_float(samples: np.ndarray) -> np.ndarray:
    """Integer PCM or floats of any width, as float32 with full scale at ±1."""
    with np.errstate(over="ignore"):
        floats = samples.astype(np.float32, copy=False)
    if samples.dtype.kind in "iu":
        floats *= 2.0 ** (1 - 8 * samples.itemsize)
    if samples.dtype.kind == "u":
        floats -= 1
    return floats


def _read(source: Source) -> bytes:
    if isinstance(source, bytes):
        _check_size(len(source))
        return source
    path = Path(source)
    _check_file(path)
    return path.read_bytes()


def _check_file(path: Path) -> None:
    if not path.is_file():
        raise RefusedError(Refusal.MISSING, "there is no such file")
    _check_size(path.stat().st_size)


def _check_size(size: int) -> None:
    if size == 0:
        raise RefusedError(Refusal.EMPTY, "the file has no content")
    if size > MAX_BYTES:
        raise RefusedError(Refusal.TOO_LARGE, f"the limit is {MAX_BYTES // 10**6} MB; cut out the vowel")


def _wfdb_header(source: Source) -> Path | None:
    return Path(source) if not isinstance(source, bytes) and Path(source).suffix == ".hea" else None


def _decode_container(content: bytes) -> Audio:
    with av.open(io.BytesIO(content), "r", container_options=_FFMPEG_OPTIONS, metadata_errors="ignore") as container:
        stream = container.streams.audio[0]
        blocks: list[np.ndarray] = []
        length = rate = 0
        for frame in container.decode(stream):
            if rate and frame.rate != rate:
                raise RefusedError(Refusal.UNDECODABLE, "the sample rate changes within the file")
            channels, rate, length = frame.layout.nb_channels, frame.rate, length + frame.samples
            check_limits(channels, length, rate)
            block = frame.to_ndarray()
            blocks.append(block if frame.format.is_planar else block.reshape(-1, channels).T)
        if not length:
            raise RefusedError(Refusal.EMPTY, "the file holds no samples")
        codec = stream.codec_context.codec.canonical_name
        lossy = not codec.startswith(_LOSSLESS)
        declared = (stream.duration or 0) * (stream.time_base or 0) * rate
    samples = np.ascontiguousarray(to_float(np.concatenate(blocks, axis=1)))
    return Audio(samples, rate, lossy, truncated=not lossy and length < 0.95 * declared, codec=codec)


def _decode_wfdb(path: Path) -> Audio:
    import wfdb  # slow to import, and only VOICED needs it

    name, signal_file = path.absolute(), path.with_suffix(".dat")
    header = wfdb.read_header(name)
    if {signal.file_name for signal in getattr(header, "signals", ())} != {signal_file.name}:
        raise RefusedError(Refusal.UNDECODABLE, f"a WFDB header must describe {signal_file.name} alone")
    _check_file(signal_file)
    check_limits(header.n_signals, header.n_frames or signal_file.stat().st_size, int(header.fs))
    samples = wfdb.read_record(name, layout="uniform").signals.values
    return Audio(np.ascontiguousarray(to_float(samples.T)), int(header.fs), codec="wfdb")
