"""Overload that wraps around: a peak that leaves the scale comes back in at its other end."""

import numpy as np
from scipy import fft

from mvpd_torch.audio.gate.span import runs
from mvpd_torch.audio.gate.timbre import coarse_step

VOICE_HZ = 2000  # most of the power of a voiced sound lies below this
LEAP = 0.71  # the share of its swing that such a sound can cross in 1/8000 s at most: sin(pi * VOICE_HZ / 8000)
USUAL_MOVES, BY_CHANCE = 12, 40  # a voice so bright that 12 median moves make a leap may leap 40 times a second
VOICE_SHARE = 0.4  # of the power around a leap; an /s/ leaps too, but has a tenth or less below VOICE_HZ
AROUND_SECONDS = 0.005
EXAMINED = 100  # leaps, which stand for all


def count_wraps(samples: np.ndarray, rate: int, swing: float) -> int:
    """How often `samples` (time,) leap across their `swing` and back, faster than a voice can move."""
    step = coarse_step(rate)
    moves = samples[step:] - samples[:-step]
    if moves.max() <= LEAP * swing:
        return 0
    rises, falls = (runs(sign * moves > LEAP * swing)[:, 0] for sign in (1, -1))
    if USUAL_MOVES * np.median(abs(moves)) > LEAP * swing and len(rises) * rate < BY_CHANCE * len(samples):
        return 0
    half = round(AROUND_SECONDS * rate)
    centres = rises[:: len(rises) // EXAMINED + 1]
    around = samples.take(centres[:, None] + np.arange(-half, half), mode="clip")
    power = np.square(abs(fft.rfft(around)))
    low = power[:, fft.rfftfreq(2 * half, 1 / rate) < VOICE_HZ]
    voiced = np.mean(low.sum(axis=1) > VOICE_SHARE * power.sum(axis=1))
    return round(voiced * min(len(rises), len(falls)))  # a sawtooth leaps one way only
