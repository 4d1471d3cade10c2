"""A small signature of one take, which its copies share however they were cropped, resampled or encoded.

It holds the wander, which is how the pitch glides from frame to frame and which no voice ever repeats, and the timbre,
a coarse sketch of the spectrum. Neither keeps the waveform or anything above 1.4 kHz, so no audio can be rebuilt.
"""

from functools import lru_cache
from math import gcd

import numpy as np
import soxr
from numpy.lib.stride_tricks import sliding_window_view

FRAME_RATE = 100
COLOURS = 12  # values that describe the spectrum, given once in as many frames
KNEE, CODES = 0.03, 23  # wander is stored linearly up to KNEE radians, and logarithmically from there to π

HOP = 32  # samples at the rate of analysis, 3.2 kHz
WINDOW = 5 * HOP
FILTER = HOP // 2  # the length of the low-pass filter
BINS_HZ = np.linspace(150, 1380, 48)
RISE = np.hanning(2 * COLOURS)[:COLOURS].astype(np.float32)  # half the window that smooths the timbre
STEADY = 0.003  # radians; a sound that wanders less has no features


def fingerprint(take: np.ndarray, rate: int) -> np.ndarray:
    """(time,) -> (about 200 a second,), int8: the take's wander and then its timbre. Empty for a steady tone."""
    samples = _downsampled(take.astype(np.float32, copy=False), rate)
    if len(samples) < WINDOW + COLOURS * HOP:
        return np.zeros(0, np.int8)
    spectra = (np.ascontiguousarray(sliding_window_view(samples, WINDOW)[::HOP]) @ _fourier()).view(np.complex64)
    magnitudes = np.abs(spectra) + np.float32(1e-6)
    wander = _wander(spectra, magnitudes)
    if np.count_nonzero(np.abs(wander) > STEADY) < len(wander) / 2:
        return np.zeros(0, np.int8)
    timbre = _timbre(magnitudes[1:-1])
    return np.rint(np.append(CODES * np.arcsinh(wander / KNEE), 127 * timbre)).astype(np.int8)


def unpack(fingerprint: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The wander (frames,) and the timbre (steps, COLOURS), whose row i describes frames from COLOURS * i on."""
    frames = len(fingerprint) - COLOURS * -(-len(fingerprint) // (2 * COLOURS))
    return fingerprint[:frames], fingerprint[frames:].reshape(-1, COLOURS)


def radians(codes: np.ndarray) -> np.ndarray:
    """Stored wander of any shape, on its linear scale again."""
    return KNEE * np.sinh(codes / np.float32(CODES))


def _wander(spectra: np.ndarray, magnitudes: np.ndarray) -> np.ndarray:
    """How fast the harmonics glide, as the second difference of their phase: (frames, bins) -> (frames - 2,).

    Every bin near a harmonic turns with it, so no pitch has to be found. Strong, high bins count most.
    """
    turns = spectra[1:] * spectra[:-1].conj()
    turns *= 1 / np.sqrt(magnitudes[1:] * magnitudes[:-1])
    return np.angle((turns[1:] * turns[:-1].conj()) @ (BINS_HZ**2).astype(np.complex64))


def _timbre(magnitudes: np.ndarray) -> np.ndarray:
    """Fixed projections of the smoothed spectrum, of unit length: (frames, bins) -> (steps, COLOURS)."""
    colours = np.zeros((-(-len(magnitudes) // COLOURS) + 1, COLOURS, COLOURS), np.float32)
    colours.reshape(-1, COLOURS)[COLOURS // 2 :][: len(magnitudes)] = magnitudes @ _projections()
    steps = RISE @ colours[:-1] + RISE[::-1] @ colours[1:]
    return steps / (np.linalg.norm(steps, axis=1, keepdims=True) + 1e-12)


def _downsampled(samples: np.ndarray, rate: int) -> np.ndarray:
    """At HOP samples a frame. One matrix product does this several times faster than soxr."""
    if rate % 25:
        samples, rate = soxr.resample(samples, rate, 8000, "LQ"), 8000
    frames = FRAME_RATE // gcd(rate, FRAME_RATE)  # the fewest that hold a whole number of samples
    inputs, outputs = frames * rate // FRAME_RATE, frames * HOP
    blocks = samples[: len(samples) // inputs * inputs].reshape(-1, inputs) @ _low_pass(inputs, outputs)
    blocks[1:, :FILTER] += blocks[:-1, outputs:]
    return blocks[:, :outputs].ravel()[FILTER // 2 :]


@lru_cache(8)
def _low_pass(inputs: int, outputs: int) -> np.ndarray:
    """(inputs, outputs + FILTER): what each sample of a block adds to the output, which runs on into the next block."""
    delays = np.arange(outputs + FILTER) - FILTER / 2 - np.arange(inputs)[:, None] * outputs / inputs
    taper = np.cos(np.pi * np.clip(delays / FILTER, -0.5, 0.5)) ** 2
    return (np.sinc(delays) * taper * outputs / inputs).astype(np.float32)


@lru_cache(1)
def _fourier() -> np.ndarray:
    """(WINDOW, 2 * bins): windowed waves, with real and imaginary parts side by side."""
    waves = np.exp(-2j * np.pi * np.outer(np.arange(WINDOW), BINS_HZ) / (HOP * FRAME_RATE))
    return (waves * np.hanning(WINDOW)[:, None]).astype(np.complex64).view(np.float32)


@lru_cache(1)
def _projections() -> np.ndarray:
    """(bins, COLOURS): ripples across the spectrum, fine enough to feel a small change of pitch."""
    ripples = np.cos(2 * np.pi * np.outer(BINS_HZ, np.linspace(0.002, 0.02, COLOURS)))
    return (ripples - ripples.mean(axis=0)).astype(np.float32)
