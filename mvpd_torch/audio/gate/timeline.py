"""One channel of a recording, measured once for every search that follows."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from mvpd_torch.audio.gate import timbre
from mvpd_torch.audio.gate.span import block_power, block_size, sustained_span


@dataclass(frozen=True)
class Timeline:
    """One channel, and what is measured in each of its blocks."""

    samples: np.ndarray  # (time,), scaled to a swing of 1
    rate: int
    swing: float  # peak to peak, before that scaling
    coarse: np.ndarray  # (time // step,), the samples at about 8 kHz
    power: np.ndarray  # (blocks,)
    levels: np.ndarray  # (blocks, bands), in dB

    @classmethod
    def of(cls, samples: np.ndarray, rate: int, swing: float) -> Self:
        """Measure `samples` (time,), which have this `swing` and must last at least 0.1 s."""
        samples = samples * np.float32(1 / swing)
        coarse = timbre.coarsened(samples, rate)
        return cls(samples, rate, swing, coarse, block_power(samples, rate), timbre.band_levels(samples, rate, coarse))

    def span(self, within: slice | None = None) -> slice:
        """The samples of the longest loud stretch among the blocks `within`, or in the whole timeline."""
        return sustained_span(self.samples, self.power, self.rate, within or slice(0, len(self.power)))

    def blocks(self, span: slice) -> slice:
        """The blocks that the samples `span` cover."""
        return slice(round(span.start / block_size(self.rate)), round(span.stop / block_size(self.rate)))

    def samples_of(self, blocks: slice) -> slice:
        """The samples that the `blocks` cover."""
        return slice(int(blocks.start) * block_size(self.rate), int(blocks.stop) * block_size(self.rate))
