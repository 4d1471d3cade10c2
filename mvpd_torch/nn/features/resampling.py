"""Lowering the sample rate in tensors, with the filter that files are resampled with."""

import math
import operator
from fractions import Fraction

import torch
from torch.nn.functional import pad

from mvpd_torch.nn.features.track import Track

# soxr's high quality is this Kaiser-windowed sinc, to within 1e-6. torchaudio's default filter lets aliases through.
CUTOFF, ZERO_CROSSINGS, BETA = 0.95687183, 93.0, 13.024574
SMALLEST_BLOCK, LARGEST_BLOCK = 160, 1000  # samples that one row of the matrix product gives


def downsampled(signal: Track, wanted: int) -> Track:
    """One channel, padded with zeros, at a lower rate. Between odd rates, the ratio is rounded by at most 0.05%."""
    inputs, outputs = _block(operator.index(int(signal.rate)), wanted)  # `index` fixes a traced number
    margin = math.ceil(ZERO_CROSSINGS / CUTOFF * inputs / outputs)
    steps = torch.arange(inputs + 2 * margin, dtype=torch.float64, device=signal.values.device)
    delays = CUTOFF * ((steps[:, None] - margin) * outputs / inputs - steps[:outputs])
    delays = delays.clamp(-ZERO_CROSSINGS, ZERO_CROSSINGS)
    kernel = delays.sinc() * (BETA * (1 - (delays / ZERO_CROSSINGS).square()).sqrt()).i0()
    blocks = pad(signal.values[..., 0], (margin, margin + inputs)).unfold(1, inputs + 2 * margin, inputs)
    samples = blocks @ (kernel / kernel.sum(0)).to(blocks.dtype)
    lengths = (2 * outputs * signal.lengths + inputs) // (2 * inputs)  # the nearest whole number
    return Track(samples.flatten(1)[..., None], lengths, wanted)


def _block(rate: int, wanted: int) -> tuple[int, int]:
    """Numbers of samples that last equally long at the two rates."""
    inputs, outputs = Fraction(rate, wanted).limit_denominator(LARGEST_BLOCK).as_integer_ratio()
    repeats = math.ceil(SMALLEST_BLOCK / outputs)
    return inputs * repeats, outputs * repeats
