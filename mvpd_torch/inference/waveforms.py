"""Tensors and arrays as the audio that the gate takes."""

import numpy as np
import torch
from torch import Tensor

from mvpd_torch.audio import Audio
from mvpd_torch.audio.decoding.files import to_float
from mvpd_torch.errors import MvpdError


def as_audio(waveforms: Tensor, sample_rate: int, lengths: Tensor | None) -> list[Audio]:
    """(time,), (batch, time) or (batch, channels, time), each row cut to its length (batch,)."""
    if isinstance(waveforms, Tensor):
        waveforms = (waveforms.float() if waveforms.is_floating_point() else waveforms).detach().cpu()
    samples = np.asarray(waveforms)
    if samples.dtype.kind not in "iuf" or not 1 <= samples.ndim <= 3:
        raise MvpdError(
            "waveforms must be real numbers shaped (time,), (batch, time) or (batch, channels, time), "
            f"not {samples.dtype} {samples.shape}"
        )
    if samples.ndim > 1 and samples.shape[-1] < samples.shape[-2] and samples.shape[-1] <= 8:
        raise MvpdError(f"waveforms has the shape {samples.shape}, but time must be the last axis")
    batch = samples if samples.ndim == 3 else np.atleast_2d(samples)[:, None]
    ends = [batch.shape[-1]] * len(batch) if lengths is None else torch.as_tensor(lengths).reshape(-1).tolist()
    if len(ends) != len(batch) or not all(isinstance(end, int) and 0 <= end <= batch.shape[-1] for end in ends):
        raise MvpdError(f"lengths needs {len(batch)} whole numbers of samples, none above {batch.shape[-1]}")
    return [Audio(to_float(row[:, :end]), int(sample_rate)) for row, end in zip(batch, ends, strict=True)]
