"""The period of each frame, and how closely the frame repeats after it."""

import math

import torch
from torch import Tensor, nn
from torch.fft import irfft, rfft
from torch.nn.functional import max_pool1d

from mvpd_torch.nn.features.peaks import interpolate, peak_near
from mvpd_torch.nn.features.spectra import squared_magnitude
from mvpd_torch.nn.features.track import Track
from mvpd_torch.nn.features.transforms import Narrowband

BINS = 288  # of the narrowband spectrum: to 3.6 kHz, which every sample rate holds
LAGS = 1280  # points of its inverse FFT, which puts lags 1/16 ms apart at any sample rate
SHORTEST_PERIOD, LONGEST_PERIOD = 22, 268  # lags: about 700 Hz and 60 Hz
OCTAVE_COST = 0.03  # every multiple of the period fits as well, so the shortest is favoured


class Pitch(nn.Module):
    """Autocorrelation pitch (after Boersma), with no voicing decision: very hoarse voices get one too."""

    cost: Tensor
    lowpass: Tensor
    window_correlation: Tensor

    def __init__(self, narrowband: Narrowband) -> None:
        super().__init__()
        self.lag_rate = LAGS * narrowband.spacing
        window = squared_magnitude(rfft(narrowband.stft.window, narrowband.stft.n_fft))[:BINS]
        cost = OCTAVE_COST * torch.arange(SHORTEST_PERIOD, LONGEST_PERIOD).log2()
        self.register_buffer("cost", cost, persistent=False)
        self.register_buffer("lowpass", torch.linspace(1, 0, BINS), persistent=False)
        self.register_buffer("window_correlation", self._correlation(window), persistent=False)

    def forward(self, power: Track) -> Track:
        """Narrowband power -> the fundamental frequency in Hz, one channel."""
        low = power.values[..., :BINS]
        # The square root flattens the formants, which would otherwise pass for the pitch.
        salience = self._correlation(low.sqrt() * self.lowpass) * self.window_correlation.rsqrt()
        before, score, after = (salience[..., SHORTEST_PERIOD + k : LONGEST_PERIOD + k] for k in (-1, 0, 1))
        # In place of a path search, each frame leans towards the periods of the whole recording.
        consensus = max_pool1d(power.mean(score)[:, None], 17, stride=1, padding=8)
        score = (score + (consensus - self.cost)).where(score >= torch.maximum(before, after), -math.inf)
        coarse = score.max(-1, keepdim=True).indices + SHORTEST_PERIOD
        period = peak_near(self._correlation(low) / self.window_correlation, coarse, reach=3)
        return power.like(self.lag_rate / period)

    def harmonics_to_noise(self, power: Track, periodic: Tensor, f0: Track) -> Track:
        """In dB over the whole band, from the autocorrelation at one period. It stays within -10 to 45."""
        correlation = periodic.sum(-1, keepdim=True) / power.values.sum(-1, keepdim=True)
        window = interpolate(self.window_correlation.expand(*periodic.shape[:2], -1), self.lag_rate / f0.values)
        share = (correlation / window).clamp(1 / 11, 1.0)
        return f0.like(10 * torch.log10(share / (1 - share + 10**-4.5)))

    def _correlation(self, power: Tensor) -> Tensor:
        """(..., BINS) -> (..., lags), one at lag zero."""
        correlation = irfft(power, LAGS)[..., : LONGEST_PERIOD + 1]
        return correlation / correlation[..., :1]
