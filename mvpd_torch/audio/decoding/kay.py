"""Kay Elemetrics' format (`.nsp`, `.egg`), which FFmpeg would read as one channel from the first samples to the end."""

import struct

import numpy as np

from mvpd_torch.audio.decoding.chunks import RIFF
from mvpd_torch.audio.decoding.limits import check_limits
from mvpd_torch.errors import RefusedError
from mvpd_torch.reasons import Refusal

SIGNATURE = b"FORMDS16"

# The chunks that hold samples, in the order of their channels, and how many channels each interleaves.
_CHANNELS = {b"SDAB": 2, b"SDA_": 1, b"SD_A": 1, b"SD_B": 1} | {b"SD_%d" % number: 1 for number in range(2, 9)}


def read_kay(content: bytes) -> tuple[np.ndarray, int, bool]:
    """The 16-bit samples as (channels, time), their rate, and whether any are missing."""
    chunks = {chunk.name: chunk for chunk in RIFF.chunks(content)}
    header = chunks.get(b"HDR8") or chunks[b"HEDR"]
    rate, stated_length = struct.unpack_from("<20xII", content, header.start)
    channels: list[np.ndarray] = []
    for name, count in _CHANNELS.items():
        if chunk := chunks.get(name):
            body = memoryview(content)[chunk.start :][: chunk.size or 2 * count * stated_length]
            channels += list(np.frombuffer(body, "<i2", len(body) // (2 * count) * count).reshape(-1, count).T)
    length = max(map(len, channels), default=0)
    if not length:
        raise RefusedError(Refusal.EMPTY, "the file holds no samples")
    check_limits(len(channels), length, rate)
    # A cut in a later channel leaves the earlier ones whole, so it is filled with silence.
    samples = np.zeros((len(channels), length), np.int16)
    for row, channel in zip(samples, channels, strict=True):
        row[: len(channel)] = channel
    cut = any(chunk.end > len(content) for name, chunk in chunks.items() if name in _CHANNELS)
    return samples, rate, cut or length < stated_length
