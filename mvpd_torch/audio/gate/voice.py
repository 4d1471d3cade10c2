"""What the quality gate hands on."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import soxr

from mvpd_torch.config import USUAL_RATE
from mvpd_torch.reasons import Reason


@dataclass(frozen=True)
class AudioProperties:
    """What is known of an accepted recording without its samples."""

    digest: str  # of the decoded samples, so the same in every lossless format
    outline: list[float]  # a coarse shape in time and frequency: all that runs of format 1 have to recognise a copy by
    rate: int
    source_rate: int  # below `rate` if the recording was upsampled
    seconds: float
    spans: list[tuple[float, float]]  # the start and end of each take, or of each piece of speech, in seconds
    level: float  # of the takes, in dB relative to full scale
    codec: str
    lossy: bool
    cautions: list[Reason]

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {"cautions": [vars(caution) for caution in self.cautions]}

    @classmethod
    def from_json(cls, values: dict[str, Any]) -> Self:
        cautions = [Reason(**caution) for caution in values["cautions"]]
        values = values | {"spans": list(map(tuple, values["spans"])), "cautions": cautions}
        return cls(**values)


@dataclass(frozen=True)
class Voice:
    takes: list[np.ndarray]  # each (time,), at `properties.rate`, with zero mean and unit RMS
    properties: AudioProperties
    channel: int  # counted from 1

    def at(self, rate: int) -> list[np.ndarray]:
        """The takes at another sample rate."""
        return [resample(take, self.properties.rate, rate) for take in self.takes]


def resample(take: np.ndarray, rate: int, wanted: int) -> np.ndarray:
    """(time,) at another sample rate.

    A rate below `USUAL_RATE` is reached through it, so a take that waits at that rate gives the same samples.
    """
    if wanted < USUAL_RATE < rate:
        take, rate = soxr.resample(take, rate, USUAL_RATE), USUAL_RATE
    return take if rate == wanted else soxr.resample(take, rate, wanted)
