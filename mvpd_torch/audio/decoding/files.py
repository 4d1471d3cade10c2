"""Files to samples, within stated limits. The decoder sees the given file and nothing else."""

import os
import struct
from dataclasses import dataclass
from pathlib import Path

import av
import numpy as np
from xxhash import xxh3_128

from mvpd_torch.audio.decoding import kay, rifx
from mvpd_torch.audio.decoding.extent import delimit
from mvpd_torch.audio.decoding.ffmpeg import decode_stream
from mvpd_torch.audio.decoding.limits import check_limits, check_size
from mvpd_torch.audio.decoding.scale import to_float
from mvpd_torch.audio.decoding.wav import read_plain_wav
from mvpd_torch.errors import RefusedError
from mvpd_torch.reasons import Refusal

Source = str | os.PathLike[str] | bytes  # a file's name, or its content

_LOSSLESS = ("pcm_s", "pcm_u", "pcm_f", "flac", "alac", "wmalossless")
# The bits that a sample takes in each of WFDB's formats, other than the compressed ones.
_WFDB_BITS = {
    "8": 8,
    "80": 8,
    "212": 12,
    "16": 16,
    "61": 16,
    "160": 16,
    "24": 24,
    "32": 32,
    "310": 32 / 3,
    "311": 32 / 3,
}


@dataclass(frozen=True)
class Audio:
    samples: np.ndarray  # (channels, time), float32, full scale at ±1
    rate: int
    lossy: bool = False
    truncated: bool = False
    codec: str = ""  # such as pcm_s16le, mp3 or aac, whatever decodes it; empty for samples from no file

    def digest(self, channel: int) -> str:
        """A hash of one channel's samples, counted from 0. It is the same in every lossless format."""
        return xxh3_128(np.ascontiguousarray(self.samples[channel : channel + 1]).ravel().data).hexdigest()


def decode(source: Source) -> Audio:
    """Read a recording by its content, whatever its name. A WFDB record is named by its `.hea` file."""
    try:
        content = _read(source)
        if header := _wfdb_header(source):
            return _decode_wfdb(header)
        return _decode_content(content)
    except RefusedError:
        raise
    except (av.FFmpegError, struct.error, ValueError, LookupError) as error:
        raise RefusedError(
            Refusal.UNDECODABLE,
            "not audio in a supported format, or damaged or cut short; copy it again, or export it as WAV",
        ) from error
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


def _read(source: Source) -> bytes:
    if isinstance(source, bytes):
        check_size(len(source))
        return source
    path = Path(source)
    _check_file(path)
    return path.read_bytes()


def _check_file(path: Path) -> None:
    if path.is_dir():
        raise RefusedError(Refusal.EMPTY, "it is a folder, and holds no recordings")
    if not path.is_file():
        raise RefusedError(Refusal.MISSING, "there is no such file")
    check_size(path.stat().st_size)


def _wfdb_header(source: Source) -> Path | None:
    return Path(source) if not isinstance(source, bytes) and Path(source).suffix == ".hea" else None


def _decode_content(content: bytes) -> Audio:
    if content.startswith(kay.SIGNATURE):
        samples, rate, cut = kay.read_kay(content)
        return Audio(to_float(samples), rate, truncated=cut, codec="pcm_s16le")
    content, cut = delimit(content)
    if content.startswith(rifx.SIGNATURE):
        content = rifx.to_little_endian(content)
    if plain := read_plain_wav(content):
        return Audio(np.ascontiguousarray(to_float(plain[0])), plain[1], truncated=cut, codec="pcm_s16le")
    samples, rate, codec, truncated = decode_stream(content)
    return Audio(
        np.ascontiguousarray(to_float(samples)), rate, not codec.startswith(_LOSSLESS), cut or truncated, codec
    )


def _decode_wfdb(path: Path) -> Audio:
    import wfdb  # slow to import, and only VOICED needs it

    name, signal_file = path.absolute(), path.with_suffix(".dat")
    header = wfdb.read_header(name)
    if {signal.file_name for signal in getattr(header, "signals", ())} != {signal_file.name}:
        raise RefusedError(Refusal.UNDECODABLE, f"a WFDB header must describe {signal_file.name} alone")
    _check_file(signal_file)
    frame_bits = sum(_WFDB_BITS.get(signal.format, 0) * (signal.samples_per_frame or 1) for signal in header.signals)
    size = signal_file.stat().st_size - (header.signals[0].byte_offset or 0)
    stored = int(8 * size / frame_bits) if frame_bits else header.n_frames or size
    cut = stored < (header.n_frames or 0)
    check_limits(header.n_signals, min(stored, header.n_frames or stored), int(header.fs))
    samples = wfdb.read_record(name, layout="uniform", stop=stored if cut else None).signals.values
    return Audio(np.ascontiguousarray(to_float(samples.T)), int(header.fs), truncated=cut, codec="wfdb")
