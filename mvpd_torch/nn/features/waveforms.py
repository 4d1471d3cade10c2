"""What every module here accepts as audio."""

import torch
from torch import Tensor

from mvpd_torch.errors import MvpdError
from mvpd_torch.nn.features.track import TINY, Track
from mvpd_torch.nn.transfer import send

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
    """(batch, time) and lengths (batch,) -> the input, `standardised`.

    No value is read from a GPU or a traced graph. There, a row with an impossible length is NaN instead of an error.
    """
    waveforms = torch.atleast_2d(as_float(waveforms, dtype))
    if waveforms.dim() != 2 or waveforms.shape[0] == 0:
        raise MvpdError(f"waveforms: got shape {tuple(waveforms.shape)}; pass (batch, time), not empty.")
    (batch, time), shortest = waveforms.shape, round(SHORTEST_SECONDS * rate)
    lengths = torch.full((batch,), time) if lengths is None else torch.as_tensor(lengths)
    readable = lengths.device.type == "cpu" and not torch.compiler.is_compiling()
    if lengths.shape != (batch,) or lengths.is_floating_point() or (readable and lengths.max() > time):
        raise MvpdError(f"lengths: pass a whole number of samples, at most {time}, for each of {batch} rows.")
    require_length(int(lengths.min()) if readable else time, shortest, rate)

    given = send(lengths.long(), waveforms.device)
    signal = Track(waveforms[..., None], given.clamp(shortest, time), rate)
    return standardised(signal, spoiled=signal.lengths != given)


def standardised(signal: Track, spoiled: Tensor | None = None) -> Track:
    """Centred, with a peak of one and zeros for padding. A row is NaN if any sample is, or if `spoiled` (batch,)."""
    samples = signal.values.where(signal.valid, 0)
    offset = samples.sum(1, keepdim=True) / signal.lengths[:, None, None]
    centred = (samples - offset) * signal.valid
    peak = centred.abs().amax(1, keepdim=True) + TINY
    return signal.like(centred / (peak if spoiled is None else peak.masked_fill(spoiled[:, None, None], torch.nan)))
