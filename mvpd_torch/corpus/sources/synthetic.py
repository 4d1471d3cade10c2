"""The demo corpus: synthetic voices in the shape of MVPD, which is private. It shows that the tool runs, no more."""

import shutil
import tempfile
import wave
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import numpy as np

from mvpd_torch.config import SPEECH, VOWEL
from mvpd_torch.corpus.recording import RACE_CODES, Recording
from mvpd_torch.corpus.sources.mvpd import mvpd_name
from mvpd_torch.corpus.sources.synthetic_speech import speech
from mvpd_torch.files import cache_folder
from mvpd_torch.progress import log

MARKER = "SYNTHETIC.txt"  # marks its folder, and whatever is learned from it, as synthetic
RATE = 16_000
# Speakers, and their mean severity. The class totals are the paper's; the groups' shares are ours.
GROUPS = {
    "normal": (252, 0.0),
    "malignant": (16, 3.0),
    "premalignant": (8, 2.2),
    "benign": (34, 1.9),
    "inflammatory": (20, 1.6),
    "functional": (26, 1.3),
    "neurogenic": (26, 1.9),
}


def demo_corpus(kinds: Collection[str] = ()) -> Path:
    """Its folder in the cache, generated on first use. Everyone has a vowel, and speech too if `kinds` asks for it."""
    with_speech = SPEECH in kinds
    folder = cache_folder() / ("demo-1-with-speech" if with_speech else "demo-1")
    if len(list(folder.glob("*.wav"))) != (1 + with_speech) * sum(count for count, _ in GROUPS.values()):
        log.info("Generating the synthetic demo corpus in %s", folder)
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        scratch = Path(tempfile.mkdtemp(dir=folder, prefix="."))
        try:
            write_corpus(scratch, with_speech)
            for file in sorted(scratch.iterdir()):  # seeded, so concurrent jobs write the same bytes
                file.replace(folder / file.name)
        finally:
            shutil.rmtree(scratch)
    return folder


def write_corpus(folder: Path, with_speech: bool) -> None:
    (folder / MARKER).write_text("Synthetic voices. Figures from them say nothing about real people.\n")
    diagnoses = [name for name, (count, _) in GROUPS.items() for _ in range(count)]
    for number, diagnosis in enumerate(diagnoses, start=1):
        random = np.random.default_rng([0, number])
        sex, race = random.choice(["f", "m"]), random.choice(list(RACE_CODES.values()))
        person = Recording("", "", "", diagnosis, float(random.integers(18, 61)), str(sex), str(race))
        pitch = (205 if sex == "f" else 120) * random.lognormal(0, 0.12)
        severity = GROUPS[diagnosis][1] + random.normal()
        takes = {VOWEL: vowel(random, pitch, severity, 5.0, tremor=3 if diagnosis == "neurogenic" else 1)}
        if with_speech:  # its severity is drawn anew, so that it tells something which the vowel does not
            takes[SPEECH] = speech(random, pitch, GROUPS[diagnosis][1] + random.normal(), 3.0)
        for kind, samples in takes.items():
            write_wav(folder / f"{mvpd_name(replace(person, kind=kind), f'{number:03}')}.wav", samples)


def vowel(
    random: np.random.Generator, pitch: float, severity: float, seconds: float, rate: int = RATE, tremor: float = 1
) -> np.ndarray:
    """A source-filter /a/, (time,). Jitter, shimmer, noise, tremor and glottal opening grow with `severity` from 0."""
    from scipy.signal import lfilter

    typical = np.array([0.004, 0.025, 0.03, 0.004 * tremor])
    jitter, shimmer, noise, wobble = typical * np.exp(0.45 * severity + random.normal(0, 0.25, 4))
    length, cycles = int(seconds * rate), int(1.5 * seconds * pitch) + 2
    sway = np.sin(2 * np.pi * random.uniform(4, 7) * np.arange(cycles) / pitch)
    periods = rate / pitch * np.exp(jitter * random.normal(size=cycles) + wobble * sway)
    amplitudes = np.exp(shimmer * random.normal(size=cycles) + 3 * wobble * sway)
    turns = np.interp(np.arange(length), np.cumsum(periods) - periods[0], np.arange(cycles))
    cycle = turns.astype(int)
    open_quotient = np.clip(0.58 + 0.06 * severity + random.normal(0, 0.04), 0.4, 0.95)
    opening = np.minimum((turns - cycle).astype(np.float32) / open_quotient, 1)
    flow = amplitudes[cycle] * opening * opening * (1 - opening)
    source = np.diff(flow, prepend=0)
    source += noise * source.std() * random.standard_normal(length, dtype=np.float32)

    formants = np.array([730, 1150, 2550, 3400]) * (pitch / 120) ** 0.25 * random.lognormal(0, 0.04, 4)
    widths = np.array([90, 110, 160, 220]) * random.lognormal(0, 0.15, 4)
    poles = np.exp((2j * formants - widths) * np.pi / rate)
    samples = lfilter([1], np.poly([*poles, *poles.conj()]).real, source)
    samples += 1e-3 * samples.std() * random.standard_normal(length, dtype=np.float32)  # the recorder's own noise
    return samples * (random.uniform(0.3, 0.8) / np.abs(samples).max())


def write_wav(path: Path, samples: np.ndarray, rate: int = RATE) -> None:
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, rate, 0, "NONE", ""))
        file.writeframes((samples * 32767).round().astype("<i2").tobytes())
