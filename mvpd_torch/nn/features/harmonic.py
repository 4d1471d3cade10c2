"""Families on the harmonics: their levels and phases, and what lies between them."""

import torch
from torch import Tensor
from torch.nn.functional import normalize

from mvpd_torch.nn.features.analysis import Analysis, Family, Transforms
from mvpd_torch.nn.features.peaks import mean_near
from mvpd_torch.nn.features.spectra import mel_filters
from mvpd_torch.nn.features.track import TINY
from mvpd_torch.nn.features.transforms import BANDS


def _harmonic_bins(analysis: Analysis, count: int, shift: float = 0.0) -> Tensor:
    """Where harmonics 1 + shift to count + shift lie in the spectrum: (batch, frames, count)."""
    f0 = analysis.f0.values
    numbers = torch.arange(1, count + 1, device=f0.device) + shift
    return f0 / analysis.transforms.narrowband.spacing * numbers


def _power_near(analysis: Analysis, bins: Tensor) -> Tensor:
    """The mean power within a bin of each of (batch, frames, count)."""
    return mean_near(analysis.spectrum.power.values, bins)


class Harmonics(Family):
    """The level of each of the first harmonics, which follows how the folds close."""

    HARMONICS = 10
    FLOOR = 0.03  # of the mean power; it hides room noise

    def __init__(self, transforms: Transforms) -> None:
        super().__init__(f"h{number + 1}" for number in range(self.HARMONICS))

    def forward(self, analysis: Analysis) -> Tensor:
        power = _power_near(analysis, _harmonic_bins(analysis, self.HARMONICS))
        return analysis.f0.mean((power + self.FLOOR).log())


class Aperiodicity(Family):
    """The log share of each mel band's power that does not repeat after one period. An EQ hardly changes it."""

    FLOOR = 0.3  # added to the share, so that a trace of room noise in a clean band counts for little
    filters: Tensor

    def __init__(self, transforms: Transforms) -> None:
        super().__init__(f"band{band}" for band in range(BANDS))
        frequencies, n_fft = transforms.narrowband.frequencies, transforms.narrowband.stft.n_fft
        filters = mel_filters(n_fft, round(n_fft * transforms.narrowband.spacing), float(frequencies[-1]), BANDS + 1)
        # The lowest band is left out, because it holds the room's hum and rumble.
        self.register_buffer("filters", filters[: len(frequencies), 1:].contiguous(), persistent=False)

    def forward(self, analysis: Analysis) -> Tensor:
        power = analysis.spectrum.power
        correlation = analysis.periodic @ self.filters / (power.values @ self.filters)
        return power.mean((1 + self.FLOOR - correlation).log())


class Noise(Family):
    """The level halfway below each of the first harmonics, where breath and subharmonics show."""

    HARMONICS = 12

    def __init__(self, transforms: Transforms) -> None:
        super().__init__(f"below_h{number + 1}" for number in range(self.HARMONICS))

    def forward(self, analysis: Analysis) -> Tensor:
        power = _power_near(analysis, _harmonic_bins(analysis, self.HARMONICS, shift=-0.5))
        return analysis.f0.mean(power.log())


class Phase(Family):
    """The shape of the glottal pulse, which power spectra discard, from the first harmonics' phases."""

    HARMONICS = 7

    def __init__(self, transforms: Transforms) -> None:
        super().__init__(f"h{number + 1}_{part}" for number in range(1, self.HARMONICS) for part in ("cos", "sin"))

    def forward(self, analysis: Analysis) -> Tensor:
        spectra = torch.view_as_real(analysis.spectrum.complex)  # ONNX has few operations on complex numbers
        bins = _harmonic_bins(analysis, self.HARMONICS).round().long().clamp(max=spectra.shape[2] - 1)[..., None]
        parts = normalize(spectra.gather(2, bins.expand(-1, -1, -1, 2)), dim=-1, eps=TINY)
        phasors = torch.view_as_complex(parts * (1 - 2 * (bins % 2)))  # at the centre of the frame
        # phase[k + 1] - phase[k] - phase[1] does not depend on where the frame falls in the cycle.
        steps = torch.view_as_real(phasors[..., 1:] * (phasors[..., :-1] * phasors[..., :1]).conj())
        steps = torch.view_as_complex(analysis.f0.mean(steps.flatten(2)).unflatten(1, (-1, 2)))
        # A microphone of the other polarity negates every step, and leaves their products alone.
        return torch.view_as_real(steps * steps[:, :1]).flatten(1)
