"""AMR, the codec of phones. FFmpeg's decoders raise at the frames that stand for a pause."""

from collections.abc import Iterator

import av
import numpy as np

# For each codec: its rate, and the bytes in a frame of each speech mode (RFC 4867).
CODECS = {
    "amr_nb": (8000, (13, 14, 16, 18, 20, 21, 27, 32)),
    "amr_wb": (16000, (18, 24, 33, 37, 41, 47, 51, 59, 61)),
}
_COMFORT_NOISE_SIZE = 6  # Its mode follows those of speech.
_NO_DATA = (14, 15)  # These modes are a single byte.
_FRAMES_PER_SECOND = 50


class FrameError(Exception):
    """Bytes that begin no sound frame."""


def decode_amr(decoder: av.AudioCodecContext, content: bytes) -> Iterator[av.AudioFrame]:
    """The frames of a packet, with silence for pauses."""
    rate, sizes = CODECS[decoder.codec.canonical_name]
    at = 0
    while at < len(content):
        mode = content[at] >> 3 & 15
        intact = content[at] & 0x87 == 4  # Apart from the mode, only the bit for good quality is set.
        if mode not in _NO_DATA and (mode > len(sizes) or not intact):
            raise FrameError
        if mode < len(sizes):
            yield from decoder.decode(av.Packet(content[at : at + sizes[mode]]))
            at += sizes[mode]
        else:
            silence = av.AudioFrame.from_ndarray(np.zeros((1, rate // _FRAMES_PER_SECOND), np.float32), "fltp", "mono")
            silence.rate = rate
            yield silence
            at += _COMFORT_NOISE_SIZE if mode == len(sizes) else 1
