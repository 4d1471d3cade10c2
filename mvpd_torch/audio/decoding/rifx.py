"""Big-endian WAV, whose samples FFmpeg would read as little-endian."""

import struct

import numpy as np

from mvpd_torch.audio.decoding.chunks import BIG_ENDIAN

SIGNATURE = b"RIFX"

_EXTENSIBLE = 0xFFFE
_FIXED_WIDTH = (1, 3, 6, 7)  # the codes of integers, floats, A-law and mu-law


def to_little_endian(content: bytes) -> bytes:
    """The same samples as an ordinary WAV file."""
    form, data = (BIG_ENDIAN.find(content, name) for name in (b"fmt ", b"data"))
    code, channels, rate, byte_rate, frame_size, bits = struct.unpack_from(">HHIIHH", content, form.start)
    if code == _EXTENSIBLE:  # Writers give the real code in 16 bits or in 32.
        code = max(struct.unpack_from(">24xHH", content, form.start))
    if code not in _FIXED_WIDTH or not 0 < channels <= frame_size:
        return content
    width = frame_size // channels
    samples = np.frombuffer(content, np.uint8, data.size // width * width, data.start).reshape(-1, width)
    header = struct.pack(
        "<4sI8sIHHIIHH4sI",
        *(b"RIFF", 36 + samples.size, b"WAVEfmt ", 16),
        *(code, channels, rate, byte_rate, frame_size, bits),
        *(b"data", samples.size),
    )
    return header + samples[:, ::-1].tobytes()
