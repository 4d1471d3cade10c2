"""Which channel holds the microphone."""

import numpy as np

DEAD = 1e-4  # power 40 dB below the strongest channel
ALIKE = 0.7  # correlation from which two channels count as microphones on one voice


def live_channels(samples: np.ndarray) -> list[int]:
    """Indices of the channels of `samples` (channels, time) that carry a signal, strongest first."""
    power = np.array([channel.var(dtype=np.float64) for channel in samples])
    return [int(index) for index in np.argsort(-power, kind="stable") if power[index] >= DEAD * power.max()]


def same_sound(first: np.ndarray, second: np.ndarray, rate: int) -> bool:
    """Whether two signals (time,) agree, allowing for gain, polarity and a delay of up to 3 ms.

    They are differenced first: an EGG shares the voice's fundamental, but not its formants. A step of 0.25 ms
    stresses those, where a step of one sample would stress each channel's own hiss.
    """
    middle = slice(max(len(first) // 2 - rate // 2, 0), len(first) // 2 + rate // 2)
    step = rate // 4000
    a, b = (np.subtract(signal[middle][step:], signal[middle][:-step], dtype=np.float64) for signal in (first, second))
    correlation = np.correlate(np.pad(a, round(0.003 * rate)), b, "valid")
    return bool(np.abs(correlation).max() >= ALIKE * np.linalg.norm(a) * np.linalg.norm(b))
