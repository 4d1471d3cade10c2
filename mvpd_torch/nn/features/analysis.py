"""What the feature families share."""

import math
from collections.abc import Iterable

from torch import Tensor, nn

from mvpd_torch.config import FeatureConfig
from mvpd_torch.nn.features.memo import memoised
from mvpd_torch.nn.features.pitch import Pitch
from mvpd_torch.nn.features.track import Track
from mvpd_torch.nn.features.transforms import Cepstra, Envelopes, Narrowband, Spectrum


class Transforms(nn.Module):
    """The windows and filters for one configuration."""

    def __init__(self, config: FeatureConfig) -> None:
        super().__init__()
        self.envelopes = Envelopes(config)
        self.cepstra = Cepstra(config)
        self.narrowband = Narrowband(config)
        self.pitch = Pitch(self.narrowband)


class Analysis:
    """The transforms of one batch. Each is computed once, when a family first asks for it."""

    def __init__(self, transforms: Transforms, signal: Track) -> None:
        self.transforms = transforms
        self.signal = signal
        self.memo: dict[str, object] = {}

    @memoised
    def envelopes(self) -> Track:
        return self.transforms.envelopes(self.signal)

    @memoised
    def cepstra(self) -> Track:
        return self.transforms.cepstra(self.signal)

    @memoised
    def spectrum(self) -> Spectrum:
        return self.transforms.narrowband(self.signal)

    @memoised
    def f0(self) -> Track:
        return self.transforms.pitch(self.spectrum.power)

    @memoised
    def periodic(self) -> Tensor:
        """Each bin's part in its frame's autocorrelation at one period: (batch, frames, bins)."""
        comb = (2 * math.pi / self.f0.values * self.transforms.narrowband.frequencies).cos()
        return self.spectrum.power.values * comb

    @memoised
    def hnr(self) -> Track:
        return self.transforms.pitch.harmonics_to_noise(self.spectrum.power, self.periodic, self.f0)


class Family(nn.Module):
    """Built from the `Transforms`, it maps an `Analysis` to (batch, len(names))."""

    def __init__(self, names: Iterable[str]) -> None:
        super().__init__()
        self.names = list(names)
