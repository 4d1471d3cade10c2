"""What the quality gate does with the faults of a consulting room, added to the recordings under MVPD_TEST_DATA.

It takes the arguments of `benchmarks.gate`. The table `breath_results` runs only if MVPD_MODEL names a model of visits.
"""

import io
import itertools
import os
import wave
from collections import Counter
from collections.abc import Iterator
from functools import cache

import numpy as np
import soxr
from scipy import linalg, ndimage, signal

import mvpd_torch
from benchmarks.gate import (
    MILD,
    RATE,
    Edit,
    Spans,
    Table,
    agree,
    load,
    noise,
    normal,
    outcome,
    pairs,
    print_tables,
    rated,
    share,
    sounds,
    splice,
    vowels,
)
from mvpd_torch.config import SPEECH

BLOCK = RATE // 50
BREATH_LEVELS = (-6, -13, -20, -27)  # dB, against the voice
BREATH_GAPS = (0.05, 0.2, 0.6)  # seconds
BREATH_LAYOUTS = {"ba": "Before /a/", "ab": "After /a/", "aba": "Between takes"}
BREATH_LAYOUTS |= {"bs": "Before a sentence", "sb": "After a sentence"}


def gain(decibels: float) -> float:
    return 10 ** (decibels / 20)


def refused(outcomes: list[Spans | str]) -> str:
    reasons = Counter(found for found in outcomes if isinstance(found, str)).most_common()
    return share([isinstance(found, str) for found in outcomes]) + "".join(f", {kind} {n}" for kind, n in reasons)


@cache
def events(name: str, shortest: float) -> list[np.ndarray]:
    """The single sounds of `shortest` to 2 seconds in the recordings of one `name`, each of unit RMS."""
    found = []
    for samples in map(load, sounds(name)):
        power = ndimage.median_filter(samples[: len(samples) // BLOCK * BLOCK].reshape(-1, BLOCK).var(axis=1), 5)
        for (blocks,) in ndimage.find_objects(ndimage.label(power > power.max() / 300)[0]):
            event = samples[max(blocks.start - 1, 0) * BLOCK : (blocks.stop + 1) * BLOCK]
            if shortest <= len(event) / RATE <= 2:
                found.append(event / event.std())
    return found


def breaths_alone() -> Table:
    yield "Recordings", "Refused as an /a/", "Refused as speech"
    groups = {
        "Whole files": [load(file) for file in sounds("breath")],
        "Single breaths": [np.pad(breath / 30, RATE // 4) for breath in events("breath", 0.4)],
    }
    for name, group in groups.items():
        yield name, *(refused([outcome(samples, kind) for samples in group]) for kind in ("a", SPEECH))


def with_breaths(layout: str, level: float) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """For each visit, the file that `layout` describes, the same without its breath, and the visit's other file."""
    breaths = events("breath", 0.4)
    for number, (said, held) in enumerate(pairs()):
        voice, other = (said, held) if "s" in layout else (held, said)
        breath = breaths[(7 * number + round(level)) % len(breaths)] * voice.std() * gain(level)
        gap = BREATH_GAPS[number % len(BREATH_GAPS)]
        breathy, clean = (
            splice(layout, gap, {"a": held, "s": said, "b": part}, (0, 0))[0] for part in (breath, 0 * breath)
        )
        room = noise(len(clean), 1) * voice.std() * gain(-45) * (number % 2)  # the others have digital silence
        yield breathy + room, clean + room, other


def breath_spans() -> Table:
    yield "Spans within 0.1 s, with a breath", *(f"At {level} dB" for level in BREATH_LEVELS)
    for layout, name in BREATH_LAYOUTS.items():
        kind = SPEECH if "s" in layout else "a"
        cells = []
        for level in BREATH_LEVELS:
            results = [(outcome(file, kind), outcome(clean, kind)) for file, clean, _ in with_breaths(layout, level)]
            cells.append(share([agree(found, clean) for found, clean in results if not isinstance(clean, str)]))
        yield name, *cells


def as_wav(samples: np.ndarray) -> bytes:
    buffer = io.BytesIO()
    with wave.open(buffer, "wb") as file:
        file.setparams((1, 2, RATE, 0, "NONE", ""))
        file.writeframes((samples / abs(samples).max() * 30_000).round().astype("<i2").tobytes())
    return buffer.getvalue()


def breath_results() -> Table:
    yield "Scored, and within 0.1 of the probability, with a breath", *(f"At {level} dB" for level in BREATH_LEVELS)
    model = mvpd_torch.load(os.environ["MVPD_MODEL"])
    for layout, name in BREATH_LAYOUTS.items():
        cells = []
        for level in BREATH_LEVELS:
            hits = []
            for breathy, clean, other in with_breaths(layout, level):
                found, expected = (model.predict_visit([as_wav(file), as_wav(other)]) for file in (breathy, clean))
                if len(expected.recordings) == 2 and not expected.refusal:
                    is_scored = len(found.recordings) == 2 and not found.refusal
                    hits.append(is_scored and abs(found.probability - expected.probability) <= 0.1)
            cells.append(share(hits))
        yield name, *cells


def whispered(samples: np.ndarray) -> np.ndarray:
    """Noise through the resonances of each 32 ms, without the low band that only the vocal folds fill."""
    window = signal.windows.hann(512, sym=False)
    source, result = normal(len(samples), len(samples)), np.zeros(len(samples))
    for start in range(0, len(samples) - 512, 128):
        part = slice(start, start + 512)
        frame = samples[part] * window
        lags = np.correlate(frame, frame, "full")[511:530] * np.exp(-((np.arange(19) / 60) ** 2))
        lags[0] += 1e-6 * lags[0] + 1e-20
        weights = linalg.solve_toeplitz(lags[:-1], lags[1:])
        excitation = source[part] * np.sqrt(lags[0] - weights @ lags[1:])
        result[part] += window * signal.lfilter([1], np.r_[1, -weights], excitation)
    result = signal.sosfilt(signal.butter(2, 500, "high", fs=RATE, output="sos"), result)
    return result * samples.std() / (result.std() + 1e-20)


def prolonged(take: np.ndarray, seconds: float) -> np.ndarray:
    """The take, forwards and backwards in turn."""
    return np.resize(np.r_[take, take[::-1]], round(seconds * RATE))


def takes() -> list[np.ndarray]:
    return [samples[round(start * RATE) : round(stop * RATE)] for samples, (start, stop) in vowels()]


def suppressed(samples: np.ndarray) -> np.ndarray:
    """As by a phone's noise suppression, which takes whatever has lasted a second or two for noise."""
    spectra = signal.stft(samples, nperseg=512)[2]
    power = np.square(abs(spectra)) + 1e-20
    lasting = signal.lfilter([0.01], [1, -0.99], power)
    return signal.istft(spectra * np.sqrt(np.maximum(1 - 1.2 * lasting / power, 0.002)), nperseg=512)[1]


def fading() -> Table:
    yield "A long /a/ that fades", "Refused as an /a/", "Refused as speech"
    progress = np.linspace(0, 1, 11 * RATE)
    fades: dict[str, Edit] = {
        "By 40 dB": lambda held: held * gain(-40 * progress),
        "To a whisper": lambda held: ((1 - progress) * held + progress * whispered(held)) * gain(-30 * progress),
        "By 20 dB, with noise suppression": lambda held: suppressed(held * gain(-20 * progress)),
    }
    groups = {}
    for name, fade in fades.items():
        faded = [(fade(prolonged(take, 11)), take.std()) for take in takes()[::2]]
        groups[name] = [held + noise(len(held), 1) * level * gain(-45) for held, level in faded]
    phones = [load(file) for file in sounds("a")]
    groups["Real ones from phones, with each mild edit"] = [edit(held) for held in phones for edit in MILD.values()]
    for name, group in groups.items():
        yield name, *(refused([outcome(samples, kind) for samples in group]) for kind in ("a", SPEECH))


def coughing() -> Table:
    yield "Coughs in a row", "Refused as an /a/", "Refused as speech"
    coughs = [cough / 30 for cough in events("cough", 0.2)]
    files = [load(file) for file in sounds("cough")]
    groups = {"A file three times": [np.tile(file, 3) for file in files]}
    for count, step in itertools.product((6, 15), (0, 1)):
        groups[f"{count} {'different' if step else 'alike'}"] = [
            np.concatenate([np.pad(coughs[(first + step * n) % len(coughs)], (0, gap)) for n in range(count)])
            for first, gap in zip(range(len(coughs)), itertools.cycle((RATE // 20, RATE // 5, RATE // 2)))
        ]
    for name, group in groups.items():
        yield name, *(refused([outcome(samples, kind) for samples in group]) for kind in ("a", SPEECH))


def dropouts(milliseconds: float, per_second: float, held: bool = False) -> Edit:
    """Gaps that are filled with zeros, or in which the last sample is `held`."""

    def edit(samples: np.ndarray) -> np.ndarray:
        samples = samples.copy()
        step = round(RATE / per_second)
        for start in range(step // 2, len(samples), step):
            samples[start : start + round(milliseconds * RATE / 1000)] = samples[start] * held
        return samples

    return edit


def wrapped(part: float) -> Edit:
    """Overload in which this `part` of the samples comes back in at the other end of the scale."""

    def edit(samples: np.ndarray) -> np.ndarray:
        scale = np.quantile(abs(samples), 1 - part)
        return (samples + scale) % (2 * scale) - scale

    return edit


def converted(samples: np.ndarray) -> np.ndarray:
    """To 44.1 kHz in 16 bits, and back."""
    wide = soxr.resample(samples / abs(samples).max() / 2, RATE, 44_100)
    return soxr.resample(np.round(wide * 2**15) / 2**15, 44_100, RATE)


def is_caught(found: Spans | str, damaged: np.ndarray) -> bool:
    """Whether the recording was refused, or what was `found` holds none of its `damaged` (time,) samples."""
    return isinstance(found, str) or not any(damaged[round(a * RATE) : round(b * RATE)].any() for a, b in found)


def recorder_faults() -> Table:
    gaps = [(2, 10), (5, 3), (10, 3), (10, 1), (40, 2), (100, 1)]
    faults = {f"Zeros, {length} ms, {rate} a second": dropouts(length, rate) for length, rate in gaps}
    faults |= {f"Held, {length} ms, 3 a second": dropouts(length, 3, held=True) for length in (5, 20)}
    faults |= {f"Wrapped, {part:.1%} of the samples": wrapped(part) for part in (0.002, 0.01, 0.05, 0.2)}
    later = {"": np.asarray, ", resampled": converted}
    yield "Refused, or left out of the take", *(f"{kind}{name}" for kind in ("/a/", "Speech") for name in later)
    groups = {"a": takes()[::2], SPEECH: [said for said, _ in pairs()[::2]]}
    for name, fault in faults.items():
        cells = []
        for (kind, group), edit in itertools.product(groups.items(), later.values()):
            copies = [(fault(samples), samples) for samples in group]
            cells.append(share([is_caught(outcome(edit(bad), kind), abs(bad - good) > 1e-4) for bad, good in copies]))
        yield name, *cells


def gated(samples: np.ndarray) -> np.ndarray:
    """Digital silence in every 10 ms that lies 30 dB below the loudest."""
    blocks = samples[: len(samples) // 160 * 160].reshape(-1, 160)
    power = blocks.var(axis=1, keepdims=True)
    return (blocks * (power > power.max() / 1000)).ravel()


def no_faults() -> Table:
    yield "Edit", "/a/ refused", "Speech refused"
    edits: dict[str, Edit] = {
        "A noise gate": gated,
        "Twice, with 0.2 s of zeros between": lambda samples: np.r_[samples, np.zeros(RATE // 5), samples],
        "8 bits": lambda samples: np.round(samples / abs(samples).max() * 127) / 128,
        "16 bits, with peaks at -50 dB": lambda samples: np.round(samples / abs(samples).max() * 100) / 2**15,
    }
    groups = {"a": takes(), SPEECH: [said for said, _ in pairs()]}
    for name, edit in edits.items():
        yield name, *(refused([outcome(edit(samples), kind) for samples in group]) for kind, group in groups.items())


def weak_voices() -> Table:
    yield "Recordings", "Room", "/a/ refused", "Speech refused"
    groups = {
        "PVQD, severity from 60": [[load(file) for file in rated(60, kind=kind)] for kind in ("a", SPEECH)],
        "Made whispers": [[whispered(pair[part]) for pair in pairs()[::2]] for part in (1, 0)],
    }
    for name, pair in groups.items():
        for room, slope in [(-90, 0), (-60, 0), (-60, 1), (-50, 1)]:
            noisy = [[samples + noise(len(samples), slope) * gain(room) for samples in group] for group in pair]
            cells = (
                refused([outcome(item, kind) for item in group])
                for kind, group in zip(("a", SPEECH), noisy, strict=True)
            )
            yield name, f"{('White', 'Pink')[slope]}, {room} dBFS", *cells


TABLES = [breaths_alone, breath_spans, fading, coughing, recorder_faults, no_faults, weak_voices]

if __name__ == "__main__":
    print_tables(TABLES + [breath_results] * ("MVPD_MODEL" in os.environ))
