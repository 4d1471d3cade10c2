"""What every module here accepts as audio."""

import torch
from torch import Tensor

from mvpd_torch.errors import MvpdError
from mvpd_torch.nn.features.track import TINY, Track

SHORTEST_SECONDS = 0.18


def as_float(waveforms: Tensor, dtype: torch.dtype) -> Tensor:
    """Convert to `dtype`. Integer PCM is scaled to [-1, 1); unsigned PCM is centred first."""
    if not isinstance(waveforms, Tensor):
        raise MvpdError(f"waveforms: got {type(waveforms).__name__}; pass a tensor (torch.as_tensor).")
    if waveforms.is_floating_point():
        return waveforms.to(dtype)
    if waveforms.is_complex() or waveforms.dtype == torch.bool:
        raise MvpdError(f"waveforms: {waveforms.dtype} is not audio; pass floats or integer PCM.")
    limits = torch.iinfo(waveforms.dtype)
    half_range = (limits.max - limits.min + 1) / 2
    return (waveforms.to(dtype) - (limits.min + half_range)) / half_range


def require_length(samples: int, needed: int, sample_rate: int) -> None:
    if samples < needed:
        raise MvpdError(
            f"waveforms: {samples} samples are too short; pass at least {needed} "
            f"({needed / sample_rate:.3f} s at {sample_rate} Hz), with time as the last axis."
        )


def checked_signal(waveforms: Tensor, lengths: Tensor | None, rate: int, dtype: torch.dtype) -> Track:
    """(batch, time) and lengths (batch,) -> the input centred, with a peak of one and zeros for padding."""
    waveforms = torch.atleast_2d(as_float(waveforms, dtype))
    if waveforms.dim() != 2 or not len(waveforms):
        raise MvpdError(f"waveforms: got shape {tuple(waveforms.shape)}; pass (batch, time), not empty.")
    batch, time = waveforms.shape
    lengths = torch.full((batch,), time) if lengths is None else torch.as_tensor(lengths)
    if lengths.shape != (batch,) or lengths.is_floating_point() or lengths.max() > time:
        raise MvpdError(f"lengths: pass a whole number of samples, at most {time}, for each of {batch} rows.")
    require_length(int(lengths.min()), round(SHORTEST_SECONDS * rate), rate)

    signal = Track(waveforms[..., None], lengths.to(waveforms.device), rate)
    offset = signal.values.where(signal.valid, 0).sum(1, keepdim=True) / signal.lengths[:, None, None]
    centred = (signal.values - offset).where(signal.valid, 0)
    return signal.like(centred / (centred.abs().amax(1, keepdim=True) + TINY))
