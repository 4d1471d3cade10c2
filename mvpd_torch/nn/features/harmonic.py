"""Families on the harmonics: their phases, and what lies between them."""

import torch
from torch import Tensor

from mvpd_torch.nn.features.analysis import Analysis, Family, Transforms
from mvpd_torch.nn.features.peaks import interpolate


def _harmonic_bins(analysis: Analysis, count: int, shift: float = 0.0) -> Tensor:
    """Where harmonics 1 + shift to count + shift lie in the spectrum: (batch, frames, count)."""
    f0 = analysis.f0.values
    numbers = torch.arange(1, count + 1, device=f0.device) + shift
    return f0 / analysis.transforms.narrowband.spacing * numbers


class Noise(Family):
    """The level halfway below each of the first harmonics, where breath and subharmonics show."""

    HARMONICS = 12

    def __init__(self, transforms: Transforms) -> None:
        super().__init__(f"below_h{number + 1}" for number in range(self.HARMONICS))

    def forward(self, analysis: Analysis) -> Tensor:
        power, bins = analysis.spectrum.power, _harmonic_bins(analysis, self.HARMONICS, shift=-0.5)
        nearby = torch.stack([interpolate(power.values, bins + step) for step in (-1, 0, 1)])
        return power.mean(nearby.mean(0).log())


class Phase(Family):
    """The shape of the glottal pulse, which power spectra discard, from the first harmonics' phases."""

    HARMONICS = 7

    def __init__(self, transforms: Transforms) -> None:
        super().__init__(f"h{number + 1}_{part}" for number in range(1, self.HARMONICS) for part in ("cos", "sin"))

    def forward(self, analysis: Analysis) -> Tensor:
        spectra = analysis.spectrum.complex
        bins = _harmonic_bins(analysis, self.HARMONICS).round().long().clamp(max=spectra.shape[-1] - 1)
        phasors = spectra.gather(-1, bins).sgn() * (1 - 2 * (bins % 2))  # at the centre of the frame
        # phase[k + 1] - phase[k] - phase[1] does not depend on where the frame falls in the cycle.
        steps = analysis.f0.mean(phasors[..., 1:] * (phasors[..., :-1] * phasors[..., :1]).conj())
        # A microphone of the other polarity negates every step, and leaves their products alone.
        return torch.view_as_real(steps * steps[:, :1]).flatten(1)
