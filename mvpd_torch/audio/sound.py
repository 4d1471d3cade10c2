"""One stretch of a recording, measured once for every check that follows."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from mvpd_torch.audio import spectrum
from mvpd_torch.audio.span import centred


@dataclass(frozen=True, eq=False)
class Sound:
    span: slice  # of the channel's samples
    seconds: float
    samples: np.ndarray  # (time,), with zero mean and unit RMS
    rms: float  # before that scaling
    spectra: np.ndarray  # (frames, bins)
    average: np.ndarray  # (bins,)
    harmonicity: float

    @classmethod
    def of(cls, channel: np.ndarray, rate: int, span: slice) -> Self:
        """Measure the part `span` of `channel` (time,), which must last at least 80 ms."""
        samples = centred(channel[span])
        rms = float(np.sqrt(np.einsum("t,t", samples, samples) / len(samples)))
        samples *= np.float32(1 / rms)
        spectra = spectrum.power_spectra(samples, rate)
        average = spectra.mean(axis=0)
        return cls(span, len(samples) / rate, samples, rms, spectra, average, spectrum.harmonicity(spectra))

    @property
    def why_not_a_voice(self) -> str | None:
        return spectrum.why_not_a_voice(self.spectra, self.harmonicity)
