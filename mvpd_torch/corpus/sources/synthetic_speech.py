"""A wordless babble that stands in for running speech in the demo corpus and in tests."""

from functools import reduce

import numpy as np

# The first four formants in Hz of a man's back vowels, from /a/ to /o/, and of his front ones, from /i/ to /e/.
BACK = np.array([[730, 1150, 2550, 3400], [640, 1080, 2500, 3400], [540, 1000, 2450, 3400]])
FRONT = np.array([[290, 2250, 2950, 3500], [340, 2150, 2750, 3500], [400, 2000, 2600, 3500]])
NASAL = np.array([270, 1300, 2400, 3400])  # towards which the formants move between vowels
WIDTHS = np.array([90, 110, 160, 220])
SYLLABLE_SECONDS = 0.17, 0.25
PAUSE_SECONDS = 0.15
PHRASE_SYLLABLES = 6
FRAME_SECONDS = 0.016  # the mouth takes a new shape this often


def speech(random: np.random.Generator, pitch: float, severity: float, seconds: float, rate: int = 16000) -> np.ndarray:
    """Source-filter syllables around `pitch` Hz, (time,). Jitter, shimmer and breath noise grow with `severity`."""
    length, hop = int(seconds * rate), round(FRAME_SECONDS * rate)
    times = np.arange(length // hop + 2) * hop / rate
    formants, voicing, hiss, melody = _articulation(random, times)
    formants *= (pitch / 120) ** 0.25 * random.lognormal(0, 0.04, 4)

    source = _glottal_source(random, pitch * melody, severity, hop, rate)
    samples = _through_the_mouth(source, formants, voicing, rate)[:length]
    white = samples.std() * (random.random(length + 1, dtype=np.float32) - 0.5)
    samples += 0.35 * hiss.astype(np.float32).repeat(hop)[:length] * np.diff(white)
    samples += 0.0035 * white[1:]  # the recorder's own noise
    return samples.astype(float) * (random.uniform(0.3, 0.8) / float(np.abs(samples).max()))


def _articulation(random: np.random.Generator, times: np.ndarray) -> tuple[np.ndarray, ...]:
    """The formants (frames, 4), then the voicing, hiss and relative pitch (frames,), at `times` (frames,)."""
    count = int(times[-1] / SYLLABLE_SECONDS[0]) + 2
    place = np.arange(count) % PHRASE_SYLLABLES
    lengths = random.uniform(*SYLLABLE_SECONDS, count)
    starts = np.cumsum(lengths + PAUSE_SECONDS * (np.roll(place, 1) > place) * (np.arange(count) > 0)) - lengths
    # Back and front vowels alternate, so that no two neighbours sound like one held vowel.
    vowels = np.where(place[:, None] % 2, random.choice(FRONT, count), random.choice(BACK, count))
    accents, is_fricative = random.normal(size=count), random.random(count) < 0.5

    syllable = np.searchsorted(starts, times, "right").clip(1) - 1
    progress = ((times - starts[syllable]) / lengths[syllable]).clip(0, 1)
    opening = np.sin(np.pi * progress)
    formants = NASAL + np.minimum(1.3 * opening, 1)[:, None] * (vowels[syllable] - NASAL)
    voicing = opening * np.exp(0.15 * accents[syllable])
    hiss = is_fricative[syllable] * np.maximum(1 - abs(progress - 0.1) / 0.15, 0)
    melody = np.interp(times, starts + lengths / 2, np.exp(0.06 * accents + 0.1 - 0.04 * place))
    return formants, voicing, hiss, melody


def _glottal_source(
    random: np.random.Generator, pitches: np.ndarray, severity: float, hop: int, rate: int
) -> np.ndarray:
    """The sound of the larynx, at `pitches` (frames,) in Hz that lie `hop` samples apart; (frames + 1, hop)."""
    jitter, shimmer, noise = np.array([0.004, 0.025, 0.03]) * np.exp(0.45 * severity + random.normal(0, 0.25, 3))
    even = np.cumsum(np.append(pitches, pitches[-1]).repeat(hop)) / rate
    cycles = 2 * int(even[-1]) + 4
    periods = np.exp(jitter * random.normal(size=cycles))
    turns = np.interp(even, np.cumsum(periods) - periods[0], np.arange(cycles))
    cycle = turns.astype(int)
    open_quotient = float(np.clip(0.58 + 0.06 * severity + random.normal(0, 0.04), 0.4, 0.95))
    opening = np.minimum((turns - cycle).astype(np.float32) / open_quotient, 1)
    amplitudes = np.exp(shimmer * random.standard_normal(cycles, dtype=np.float32), dtype=np.float32)
    source = np.diff(amplitudes[cycle] * opening * opening * (1 - opening), prepend=np.float32(0))
    source += float(noise) * source.std() * random.standard_normal(len(source), dtype=np.float32)
    return source.reshape(-1, hop)


def _through_the_mouth(source: np.ndarray, formants: np.ndarray, levels: np.ndarray, rate: int) -> np.ndarray:
    """Give overlapping frames of `source` (frames + 1, hop) their `formants` (frames, 4) and `levels` (frames,)."""
    from scipy import fft

    hop = source.shape[1]
    frames = np.hstack([source[:-1], source[1:]]) * np.hanning(2 * hop + 1)[:-1].astype(np.float32)
    size = 3 * hop  # leaves room for the formants to ring
    delay = np.exp(-2j * np.pi * fft.rfftfreq(size))
    poles = np.exp((2j * formants.T - WIDTHS[:, None]) * np.pi / rate)
    coefficients = np.stack([np.ones(poles.shape), -2 * poles.real, abs(poles) ** 2], axis=-1)
    coefficients /= coefficients.sum(axis=-1, keepdims=True)
    delays = (delay ** np.arange(3)[:, None]).astype(np.complex64).view(np.float32)
    inverse = reduce(np.multiply, (coefficients.astype(np.float32) @ delays).view(np.complex64))
    # Multiplying by the conjugate is several times faster than complex division.
    response = inverse.conj() * (levels[:, None].astype(np.float32) / (inverse.real**2 + inverse.imag**2))
    shaped = fft.irfft(fft.rfft(frames, size) * response, size)

    samples = np.zeros((len(frames) + 2, hop), np.float32)
    for part in range(3):
        samples[part : part + len(frames)] += shaped[:, part * hop : (part + 1) * hop]
    return samples[1:].ravel()
