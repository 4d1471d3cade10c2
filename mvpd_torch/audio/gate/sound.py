"""One stretch of a recording, measured once for every check that follows."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from mvpd_torch.audio.gate import spectrum
from mvpd_torch.audio.gate.span import centred
from mvpd_torch.audio.gate.wraps import count_wraps

ANALYSED_SECONDS = 30


@dataclass(frozen=True, eq=False)
class Sound:
    span: slice  # of the channel's samples
    seconds: float
    samples: np.ndarray  # (time,), with zero mean and unit RMS
    rms: float  # before that scaling
    flat_share: float  # of the samples that stay at an extreme; merely touching it does not count
    wraps: int  # how often a peak was thrown to the other end of the scale
    spectra: np.ndarray  # (frames, bins)
    average: np.ndarray  # of the spectra, (bins,)
    harmonicity: float

    @classmethod
    def of(cls, channel: np.ndarray, rate: int, span: slice, longest: int = ANALYSED_SECONDS) -> Self:
        """Measure the first `longest` seconds of `span` in `channel` (time,). It must last at least 80 ms."""
        span = slice(span.start, min(span.stop, span.start + longest * rate))
        samples = centred(channel[span])
        rms = float(np.sqrt(np.einsum("t,t", samples, samples) / len(samples)))
        samples *= np.float32(1 / rms)
        spectra = spectrum.power_spectra(samples, rate)
        lowest = samples.min()
        highest = samples.max()
        return cls(
            span=span,
            seconds=len(samples) / rate,
            samples=samples,
            rms=rms,
            flat_share=_flat_share(samples, lowest, highest),
            wraps=count_wraps(samples, rate, highest - lowest),
            spectra=spectra,
            average=spectra.mean(axis=0),
            harmonicity=spectrum.harmonicity(spectra),
        )

    @property
    def why_not_a_voice(self) -> str | None:
        return spectrum.why_not_a_voice(self.spectra, self.harmonicity)


def _flat_share(samples: np.ndarray, lowest: float, highest: float) -> float:
    repeated = samples[np.flatnonzero(samples[1:] == samples[:-1])]
    return np.count_nonzero((repeated == highest) | (repeated == lowest)) / len(samples)
