"""Whether a take has a clear period, and which: a second opinion on the model's tracker, which always names one."""

import math
from functools import lru_cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from mvpd_torch.audio.gate.spectrum import BIN_HZ, VOICE_BINS, hann

LOWEST_HZ, HIGHEST_HZ = 35, 1100  # from vocal fry to a soprano's top C
FRAMES = 32
FRAME_SECONDS = 0.096  # more than three of the longest periods
PADDED_SECONDS = 0.128  # a frame and the longest period, so that the correlation does not wrap round
LAGS = 2048  # in PADDED_SECONDS, which puts them 1/16 ms apart at any sample rate
RUMBLE_HZ = 30  # below the lowest fundamental

# The limits below are tuned on real and synthetic vowels; `benchmarks/voices.py` gives their effect.
COMPRESSION = 0.7  # of the power: at 1 a formant passes for the pitch, and at 0.5 the noise between harmonics counts
OCTAVE_COST = 0.04  # every multiple of the period fits as well, so the shortest is favoured
RINGING_SECONDS = 0.01  # by then a formant 50 Hz wide has faded to a fifth, while a voice still repeats
CLEAR_CORRELATION = 0.3  # no whisper reached 0.25, and all but one of 775 healthy vowels passed 0.4
WAVERING_SEMITONES = 3  # frames this near the median have its period: more than a tremor, and far less than an octave
SAME_SEMITONES = 1  # the two trackers differ by less than a quarter of this on 99% of healthy vowels


def clear_pitch(take: np.ndarray, rate: int) -> float | None:
    """The fundamental of `take` (time,) in Hz, or None unless most of it repeats clearly with one period.

    The take must last at least FRAME_SECONDS, as all that pass the gate do.
    """
    correlation, lag_rate = _correlation(take, rate)
    periods = _periods(correlation, lag_rate)
    after_ringing = periods * np.ceil(RINGING_SECONDS * lag_rate / periods)
    repeats = correlation[np.arange(FRAMES), after_ringing.round().astype(int)] > CLEAR_CORRELATION
    steady = np.abs(12 * np.log2(periods / np.sort(periods)[FRAMES // 2])) < WAVERING_SEMITONES
    if np.count_nonzero(repeats & steady) <= FRAMES / 2:
        return None
    # A tremor repeats best at its extremes, so the frames between them count towards the pitch too.
    return lag_rate / float(np.median(periods[steady]))


def same_pitch(first: float, second: float) -> bool:
    """Whether two frequencies in Hz are readings of one fundamental."""
    return abs(12 * math.log2(first / second)) <= SAME_SEMITONES


def _correlation(take: np.ndarray, rate: int) -> tuple[np.ndarray, float]:
    """The autocorrelation (FRAMES, lags) of frames spread over `take` (time,), and how many lags make a second."""
    size = round(FRAME_SECONDS * rate)
    padded = fft.next_fast_len(round(PADDED_SECONDS * rate), real=True)
    starts = np.linspace(0, len(take) - size, FRAMES).astype(int)
    frames = sliding_window_view(take, size)[starts] * hann(size)
    weights, window_correlation = _weights(size, padded, rate)
    power = np.abs(fft.rfft(frames, padded)[:, : len(weights)]) ** (2 * COMPRESSION)
    correlation = fft.irfft(power * weights, LAGS)[:, : len(window_correlation)]
    return correlation / (correlation[:, :1] * window_correlation + 1e-12), LAGS * rate / padded


@lru_cache(8)
def _weights(size: int, padded: int, rate: int) -> tuple[np.ndarray, np.ndarray]:
    """A weight for each bin, (bins,), and the correlation that the window alone leaves at each lag, (lags,)."""
    top = VOICE_BINS * BIN_HZ
    hertz = np.arange(0, top, rate / padded)
    weights = (1 - hertz / top) * (hertz >= RUMBLE_HZ)  # jitter blurs the high harmonics first
    window = fft.irfft(np.abs(fft.rfft(hann(size), padded)[: len(hertz)]) ** 2, LAGS)
    lags = math.ceil(LAGS * rate / padded / LOWEST_HZ) + 2
    return weights.astype(np.float32), window[:lags] / window[0]


def _periods(correlation: np.ndarray, lag_rate: float) -> np.ndarray:
    """The best peak of each frame in fractional lags, (frames, lags) -> (frames,)."""
    shortest = int(lag_rate / HIGHEST_HZ)
    before = correlation[:, shortest - 1 : -2]
    middle = correlation[:, shortest:-1]
    after = correlation[:, shortest + 1 :]
    lags = np.arange(shortest, correlation.shape[1] - 1, dtype=np.float32)
    # A parabola through three points gives each peak's place and height.
    shift = np.clip((after - before) / np.maximum(4 * middle - 2 * (before + after), 1e-9), -0.5, 0.5)
    height = middle + shift * (after - before) / 4
    is_peak = (middle >= before) & (middle >= after)
    best = np.where(is_peak, height - OCTAVE_COST * np.log2(lags), -np.inf).argmax(axis=1)
    return lags[best] + shift[np.arange(len(best)), best]
