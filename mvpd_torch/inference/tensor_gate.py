"""The part of the quality gate that an exported model carries: where one held sound lies, and whether it is steady.

The gate itself reads values as it goes, and so cannot be exported.
"""

import torch
from torch import Tensor
from torch.nn.functional import pad

from mvpd_torch.audio.gate import timbre
from mvpd_torch.audio.gate.sound import ANALYSED_SECONDS
from mvpd_torch.audio.gate.span import DEPTH, LONGEST_BREAK, block_size
from mvpd_torch.audio.gate.spectrum import hann


def trimmed(samples: Tensor, rate: int) -> tuple[Tensor, Tensor]:
    """(time,) -> the samples from the sound's start on, (time + rate // 2,), and its length, a scalar.

    It cuts where `span.sustained_span` does. The padding keeps every step defined for the shortest input.
    """
    time, size = samples.shape[0], block_size(rate)
    samples = pad(samples, (0, rate // 2))
    steps = torch.arange(samples.shape[0], device=samples.device)
    power = samples.unfold(0, size, size).var(1, correction=0)
    blocks = torch.arange(power.shape[0], device=samples.device)
    power = power * (blocks < time // size)
    loud = _running_median(power, 5) > DEPTH * _running_median(power, 11).amax(0)
    first, last = _ends(_longest_stretch(loud), blocks)

    inside = (steps >= (first - 1) * size) & (steps < (last + 2) * size) & (steps < time)
    squares = (samples - (samples * inside).sum() / inside.sum()).square() * inside
    start, end = _ends(inside & (squares >= squares.sum() / inside.sum()), steps)
    moved = samples.gather(0, (start + steps).clamp(max=samples.shape[0] - 1))
    return moved, (end + 1 - start).clamp(max=ANALYSED_SECONDS * rate)


def movement(samples: Tensor, length: Tensor, rate: int) -> Tensor:
    """About `timbre.movement` of the first `length` of (time,): how many dB the spectrum's shape strays."""
    size = block_size(rate)
    frames = samples.unfold(0, 2 * size, size) / (samples.abs().amax(0) + 1e-20)
    spectra = torch.fft.rfft(frames * torch.tensor(hann(2 * size)))
    power = torch.view_as_real(spectra).square().flatten(1) @ torch.tensor(timbre.bank(2 * size, rate))
    power = power[:-2] + 2 * power[1:-1] + power[2:] + 1e-15
    levels = 10 * (power + timbre.FLOOR * power.sum(1, keepdim=True)).log10()
    inside = (torch.arange(levels.shape[0]) < (length // size - 3).clamp(min=1)).to(levels.dtype)[None]
    weights = inside / inside.sum()
    return (weights @ (levels - weights @ levels).std(1, correction=0, keepdim=True))[0, 0]


def _running_median(values: Tensor, width: int) -> Tensor:
    return pad(values, (width // 2, width // 2)).unfold(0, width, 1).sort(1).values[:, width // 2]


def _longest_stretch(loud: Tensor) -> Tensor:
    """Of the flags (blocks,), only those in the largest group that no long break divides."""
    counts = loud.long()
    recent = pad(counts, (LONGEST_BREAK, 0)).unfold(0, LONGEST_BREAK + 1, 1).sum(1)
    groups = (loud & (recent == 1)).long().cumsum(0)
    return loud & (groups == torch.zeros_like(counts).scatter_add(0, groups, counts).argmax(0))


def _ends(flags: Tensor, indices: Tensor) -> tuple[Tensor, Tensor]:
    """The first and the last of the `indices` (n,) that are flagged."""
    return flags.int().argmax(0), (indices * flags).argmax(0)
