"""How large a recording may be."""

from mvpd_torch.config import MAX_RATE, MIN_RATE
from mvpd_torch.errors import RefusedError
from mvpd_torch.reasons import Refusal

MAX_BYTES = 500_000_000
MAX_SECONDS = 600
MAX_CHANNELS = 8
MAX_TRACKS = 8  # further audio tracks of a file are ignored
MAX_SAMPLES = 60_000_000  # over all channels: 240 MB once decoded


def check_size(size: int) -> None:
    if size == 0:
        raise RefusedError(Refusal.EMPTY, "the file has no content")
    if size > MAX_BYTES:
        raise RefusedError(Refusal.TOO_LARGE, f"the limit is {MAX_BYTES // 10**6} MB; cut out the vowel")


def check_limits(channels: int, length: int, rate: int) -> None:
    if not MIN_RATE <= rate <= MAX_RATE:
        raise RefusedError(Refusal.SAMPLE_RATE, f"{rate} Hz is outside {MIN_RATE} to {MAX_RATE} Hz")
    if channels > MAX_CHANNELS:
        raise RefusedError(Refusal.TOO_MANY_CHANNELS, f"{channels}, and the limit is {MAX_CHANNELS}")
    limit = min(MAX_SECONDS * rate, MAX_SAMPLES // max(channels, 1))
    if length > limit:
        raise RefusedError(Refusal.TOO_LONG, f"the limit is {limit // rate} s for this format; cut out the vowel")
