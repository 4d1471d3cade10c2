"""Jitter and shimmer, by matching each frame's central glottal cycle with its two neighbours."""

import torch
from torch import Tensor
from torch.fft import irfft, rfft

from mvpd_torch.nn.features.peaks import interpolate, vertex
from mvpd_torch.nn.features.pitch import BINS, LAGS, LONGEST_PERIOD

SEARCH = 0.15  # of a period, either way
SILENCE = 1e-10  # an energy, for signals with a peak of one


def perturbations(frames: Tensor, period: Tensor) -> Tensor:
    """The relative changes of length and of RMS amplitude from one cycle to the next.

    Unwindowed narrowband frames (..., samples) and their periods in lags (..., 1) -> (..., 2).
    """
    spectra = rfft(frames.contiguous())[..., :BINS]  # on a view, an exported graph would refuse a batch of one
    frames = irfft(spectra, LAGS)  # now one sample a lag
    size = period.round().long()
    # The cycle is centred on the strongest peak within half a period of the frame's centre.
    start = LAGS // 2 - size + _excerpt(frames, LAGS // 2 - size // 2, size).abs().argmax(-1, keepdim=True)
    match = irfft(rfft(_excerpt(frames, start, size), LAGS)[..., :BINS].conj() * spectra, LAGS)
    cumulative = frames.square().cumsum(-1)

    def amplitude(first: Tensor) -> Tensor:
        before = first.to(frames.dtype) - 1
        energy = interpolate(cumulative, before + size) - interpolate(cumulative, before)
        return energy.clamp(min=SILENCE).sqrt()

    def best_start(expected: Tensor) -> Tensor:
        reach = int(SEARCH * LONGEST_PERIOD) + 2
        offsets = torch.arange(-reach, reach + 1, device=frames.device)
        similarity = match.gather(-1, expected + offsets) / amplitude(expected + offsets)
        best = similarity.where(offsets.abs() <= SEARCH * period, -torch.inf).argmax(-1, keepdim=True)
        return expected - reach + vertex(similarity, best)

    starts = torch.cat([best_start(start - size), start, best_start(start + size)], -1)
    amplitudes = amplitude(starts)
    jitter = starts.diff(n=2).abs() / period
    shimmer = amplitudes.diff().abs().mean(-1, keepdim=True) / amplitudes.mean(-1, keepdim=True)
    return torch.cat([jitter, shimmer], -1)


def _excerpt(frames: Tensor, start: Tensor, size: Tensor) -> Tensor:
    """`size` samples from `start`, then zeros: (..., LONGEST_PERIOD)."""
    steps = torch.arange(LONGEST_PERIOD, device=frames.device)
    return frames.gather(-1, start + steps) * (steps < size)
