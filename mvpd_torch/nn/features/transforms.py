"""Three views of a signal, from the finest in time to the finest in frequency."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from mvpd_torch.config import FeatureConfig
from mvpd_torch.nn.features.mfcc import MFCC
from mvpd_torch.nn.features.spectra import STFT, mel_filters, squared_magnitude
from mvpd_torch.nn.features.track import Track

BANDS = 12
RUMBLE = 45.0  # Hz; what lies below is the room's


class Envelopes(nn.Module):
    """The power in `BANDS` mel bands every millisecond, which resolves single glottal pulses."""

    filters: Tensor

    def __init__(self, config: FeatureConfig) -> None:
        super().__init__()
        rate = config.sample_rate
        self.stft = STFT(round(0.008 * rate), round(0.004 * rate), round(0.001 * rate))
        self.rate = rate / self.stft.hop_length
        filters = mel_filters(self.stft.n_fft, rate, config.band, BANDS)
        self.register_buffer("filters", filters / filters.sum(0), persistent=False)

    def forward(self, signal: Track) -> Track:
        power = squared_magnitude(self.stft(signal.values[..., 0])) @ self.filters
        return self.stft.track(signal, power).relative()


class Cepstra(nn.Module):
    """The public `MFCC`, with each recording's mel energies at a standard level."""

    def __init__(self, config: FeatureConfig) -> None:
        super().__init__()
        self.names = [f"c{index}" for index in range(config.n_mfcc)]
        rate = config.sample_rate
        window, hop = round(config.window_ms * rate / 1000), round(config.hop_ms * rate / 1000)
        self.mfcc = MFCC(rate, config.n_mfcc, 1 << (window - 1).bit_length(), window, hop, config.n_mels, config.band)

    def forward(self, signal: Track) -> Track:
        mel = self.mfcc.mel
        energies = mel.stft.track(signal, mel(signal.values[..., 0])).relative()
        return energies.like(self.mfcc.cepstra(energies.values))


class Spectrum(NamedTuple):
    complex: Tensor  # (batch, frames, bins), with phases measured from each frame's start
    power: Track


class Narrowband(nn.Module):
    """Spectra of 64 ms windows up to the band's edge, which resolve single harmonics."""

    frequencies: Tensor

    def __init__(self, config: FeatureConfig) -> None:
        super().__init__()
        rate = config.sample_rate
        # Even sizes put the window's centre exactly on the frame's.
        self.stft = STFT(2 * round(0.04 * rate), 2 * round(0.032 * rate), round(0.02 * rate))
        self.spacing = rate / self.stft.n_fft  # Hz between bins: 12.5 at any sample rate
        frequencies = torch.arange(round(config.band / self.spacing)) * self.spacing
        self.register_buffer("frequencies", frequencies, persistent=False)

    def forward(self, signal: Track) -> Spectrum:
        spectra = self.stft(signal.values[..., 0])[..., : len(self.frequencies)]
        power = squared_magnitude(spectra) * (self.frequencies > RUMBLE)
        return Spectrum(spectra, self.stft.track(signal, power).relative())
