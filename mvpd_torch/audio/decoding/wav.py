"""The commonest recording, a 16-bit WAV, which is read ten times faster without FFmpeg."""

import io
import wave

import numpy as np

from mvpd_torch.audio.decoding.limits import check_limits


def read_plain_wav(content: bytes) -> tuple[np.ndarray, int] | None:
    """The samples (channels, time) and their rate, or None for a file with anything unusual, which FFmpeg judges."""
    if not content.startswith(b"RIFF"):
        return None
    stream = io.BytesIO(content)
    try:
        with wave.open(stream, "rb") as file:
            channels, width, rate, length, *_ = file.getparams()
            start = stream.tell()
    except (wave.Error, EOFError, RuntimeError):
        return None
    if width != 2 or not 0 < 2 * channels * length <= len(content) - start:
        return None
    check_limits(channels, length, rate)
    return np.frombuffer(content, "<i2", channels * length, start).reshape(length, channels).T, rate
