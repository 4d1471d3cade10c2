"""One stretch of a recording, measured once for every check that follows."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from mvpd_torch.audio import spectrum
from mvpd_torch.audio.span import centred

ANALYSED_SECONDS = 30


@dataclass(frozen=True, eq=False)
class Sound:
    span: slice  # of the channel's samples
    seconds: float
    samples: np.ndarray  # (time,), with zero mean and unit RMS
    rms: float  # before that scaling
    flat_share: float  # of the samples that stay at an extreme; merely touching it does not count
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
        extreme = (samples == samples.max()) | (samples == samples.min())
        return cls(
            span=span,
            seconds=len(samples) / rate,
            samples=samples,
            rms=rms,
            flat_share=np.count_nonzero(extreme[1:] & extreme[:-1]) / len(samples),
            spectra=spectra,
            average=spectra.mean(axis=0),
            harmonicity=spectrum.harmonicity(spectra),
        )

    @property
    def why_not_a_voice(self) -> str | None:
        return spectrum.why_not_a_voice(self.spectra, self.harmonicity)
