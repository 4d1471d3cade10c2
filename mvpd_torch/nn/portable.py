"""Stand-ins for the operations that ONNX lacks, or that its runtimes do badly."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode


class PortableOperations(TorchFunctionMode):
    """Within this context, FFTs are matrix products: ONNX Runtime's own is slow unless its size is a power of two.

    An exported file holds only the recipe for each matrix, which the runtime computes on loading.
    """

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return _STAND_INS.get(func, func)(*args, **kwargs or {})


def _waves(size: int, bins: int) -> Tensor:
    """The real and imaginary parts of the DFT's matrix: (size, bins, 2)."""
    angles = (torch.arange(size)[:, None] * torch.arange(bins) % size - size / 2) * (2 * math.pi / size)
    return torch.stack([-angles.cos(), angles.sin()], -1)  # half a turn is taken off, which keeps more digits


def _rfft(samples: Tensor, n: int | None = None) -> Tensor:
    size = n or samples.shape[-1]
    parts = samples @ _waves(size, size // 2 + 1)[: samples.shape[-1]].flatten(1)
    return torch.view_as_complex(parts.unflatten(-1, (-1, 2)))


def _irfft(spectra: Tensor, n: int) -> Tensor:
    """For spectra that end below half the rate."""
    bins = spectra.shape[-1]
    waves = _waves(n, bins) * ((1 + (torch.arange(bins) > 0)) / n)[:, None]
    if spectra.is_complex():
        return torch.view_as_real(spectra).flatten(-2) @ waves.flatten(1).T
    return spectra @ waves[..., 0].T


def _i0(values: Tensor) -> Tensor:
    """The Bessel function in the resampler's window, which ONNX lacks, by its power series."""
    total, quarter = torch.ones_like(values), values.square() / 4
    for term in range(24, 0, -1):
        total = 1 + total * quarter / term**2
    return total


_STAND_INS: dict[object, Callable[..., Tensor]] = {torch.fft.rfft: _rfft, torch.fft.irfft: _irfft, Tensor.i0: _i0}
