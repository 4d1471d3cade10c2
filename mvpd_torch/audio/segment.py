"""The part of a file that a manifest's `start` and `end` name."""

import math
from dataclasses import replace

from mvpd_torch.audio.decoding.files import Audio
from mvpd_torch.errors import RefusedError
from mvpd_torch.reasons import Refusal

Segment = tuple[float, float]  # in seconds; an infinite end is the end of the file
ROUNDING_SECONDS = 1  # an end that was rounded up to a whole second may lie this far beyond the file's


def cut(audio: Audio, segment: Segment | None) -> Audio:
    """Times beyond the file are refused, since they are in another unit or of another file."""
    if segment is None:
        return audio
    start, end = segment
    seconds = audio.samples.shape[1] / audio.rate
    if start >= seconds or seconds + ROUNDING_SECONDS < end < math.inf:
        raise RefusedError(
            Refusal.OUTSIDE_THE_FILE,
            f"the file lasts only {seconds:.2f} s; give the start and the end in seconds from its beginning",
        )
    samples = audio.samples[:, round(start * audio.rate) : round(min(end, seconds) * audio.rate)]
    return replace(audio, samples=samples, truncated=audio.truncated and end > seconds)
