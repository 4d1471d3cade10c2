"""What every module here accepts as audio."""

import torch
from torch import Tensor

from mvpd_torch.errors import MvpdError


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
