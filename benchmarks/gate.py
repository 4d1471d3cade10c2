"""What the quality gate accepts, refuses and finds, on the corpora under MVPD_TEST_DATA.

Name tables on the command line to print only those, such as `python -m benchmarks.gate losses speed`.
Add `--tuning` for the recordings on which limits may be tuned, or `--aside` for the third that is kept to test them.
"""

import csv
import hashlib
import io
import os
import re
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path

import av
import numpy as np
import soxr
from scipy import signal

from mvpd_torch.audio import Audio, decode, find_voice
from mvpd_torch.config import SPEECH
from mvpd_torch.corpus.sources.synthetic import vowel
from mvpd_torch.corpus.sources.synthetic_speech import speech
from mvpd_torch.errors import RefusedError

RATE = 16_000
TOLERANCE = 0.1  # seconds by which each end of a span may move
Spans = list[tuple[float, float]]
Edit = Callable[[np.ndarray], np.ndarray]
Table = Iterator[tuple[object, ...]]


def normal(seed: int, size: int) -> np.ndarray:
    """Edits draw their values from the length of the audio, so that they do not depend on what ran before."""
    return np.random.default_rng(seed).normal(size=size)


def data() -> Path:
    return Path(os.environ["MVPD_TEST_DATA"])


def rows(table: str) -> list[dict[str, str]]:
    return list(csv.DictReader((data() / table).read_text().splitlines()))


@cache
def svd_speakers() -> dict[str, str]:
    return {row["AufnahmeID"]: row["SprecherID"] for row in rows("svd/voice_data.csv")}


def origin(file: Path) -> str:
    """The speaker of a recording, or the clip that it was cut from."""
    if recording := re.match(r"(?:svd-)?(\d+)-", file.name):
        return f"svd-{svd_speakers().get(recording[1], recording[1])}"
    return re.sub(r"-(a|speech|[A-Z])$", "", file.stem)


def is_set_aside(file: Path) -> bool:
    """Whether `file` is in the third of the recordings on which nothing is tuned."""
    return int(hashlib.sha256(origin(file).encode()).hexdigest(), 16) % 3 == 0


def chosen(group: Iterable[Path]) -> list[Path]:
    """Those in the part that the command line asks for."""
    if "--aside" not in sys.argv and "--tuning" not in sys.argv:
        return list(group)
    return [file for file in group if is_set_aside(file) == ("--aside" in sys.argv)]


def files(table: str, keep: Callable[[dict[str, str]], bool] = bool) -> list[Path]:
    return chosen(data() / row["path"] for row in rows(table) if keep(row))


def matching(pattern: str) -> list[Path]:
    return chosen(sorted(data().glob(pattern)))


def sounds(name: str) -> list[Path]:
    return files("sounds.csv", lambda row: row["sound"] == name)


def rated(low: float = 0, high: float = 101, kind: str = "a") -> list[Path]:
    return files("pvqd.csv", lambda row: row["kind"] == kind and low <= float(row["severity"]) < high)


@cache
def load(file: Path) -> np.ndarray:
    audio = decode(file)
    return soxr.resample(audio.samples[0], audio.rate, RATE)


def outcome(source: Path | np.ndarray, kind: str = "a") -> Spans | str:
    """The spans of the takes, or the kind of refusal."""
    audio = decode(source) if isinstance(source, Path) else Audio(source[None].astype(np.float32), RATE)
    try:
        return find_voice(audio, kind=kind).properties.spans
    except RefusedError as refusal:
        return str(refusal.reason.kind)


def agree(found: Spans | str, expected: Spans, tolerance: float = TOLERANCE) -> bool:
    if isinstance(found, str) or len(found) != len(expected):
        return False
    return bool(np.abs(np.subtract(found, expected)).max() <= tolerance)


def listed(found: Spans | str) -> str:
    return found if isinstance(found, str) else " ".join(f"{start:.2f}-{stop:.2f}" for start, stop in found)


def share(flags: list[bool]) -> str:
    return f"{sum(flags)} of {len(flags)} ({100 * np.mean(flags):.1f}%)"


def refusals(groups: dict[str, list[Path]], kind: str = "a") -> Table:
    yield "Recordings", "Refused", "Reasons"
    for name, group in groups.items():
        outcomes = [outcome(file, kind) for file in group]
        reasons = Counter(found for found in outcomes if isinstance(found, str)).most_common()
        causes = ", ".join(f"{reason} {count}" for reason, count in reasons)
        yield name, share([isinstance(found, str) for found in outcomes]), causes


@cache
def vowels() -> list[tuple[np.ndarray, tuple[float, float]]]:
    """A sample of SVD's and PVQD's /a/ at RATE, each with the span of its one take."""
    outcomes = [(load(file), outcome(load(file))) for file in files("svd-cohort.csv")[3::7] + rated()[1::4]]
    return [(samples, found[0]) for samples, found in outcomes if not isinstance(found, str) and len(found) == 1]


def noise(length: int, slope: float) -> np.ndarray:
    """Noise of unit power from 20 Hz up, whose power falls as the frequency to the `slope`."""
    hertz = np.fft.rfftfreq(length, 1 / RATE)
    samples = np.fft.irfft(np.fft.rfft(normal(length, length)) * (hertz >= 20) / (hertz + 1) ** (slope / 2), length)
    return samples / samples.std()


def hum(length: int) -> np.ndarray:
    samples = sum(np.sin(2 * np.pi * 50 * k * np.arange(length) / RATE) / k for k in range(1, 8))
    return samples / np.std(samples)


def low_cut(hertz: float, order: int) -> Edit:
    return lambda samples: signal.sosfilt(signal.butter(order, hertz, "high", fs=RATE, output="sos"), samples)


def equalised(samples: np.ndarray) -> np.ndarray:
    """Gains with an SD of 3 dB at seven octaves."""
    octaves = np.log2(np.fft.rfftfreq(len(samples), 1 / RATE) + 1)
    gains = np.interp(octaves, np.arange(7, 14), 3 * normal(len(samples), 7))
    return np.fft.irfft(np.fft.rfft(samples) * 10 ** (gains / 20), len(samples))


def in_a_room(samples: np.ndarray) -> np.ndarray:
    """A reverberation of 0.4 s, 12 dB below the direct sound."""
    tail = normal(len(samples), int(0.4 * RATE)) * np.logspace(0, -3, int(0.4 * RATE))
    return signal.fftconvolve(samples, np.r_[1, tail / np.linalg.norm(tail) / 4])[: len(samples)]


def coded(codec: str, bit_rate: int) -> Edit:
    def edit(samples: np.ndarray) -> np.ndarray:
        buffer = io.BytesIO()
        with av.open(buffer, "w", "ipod" if codec == "aac" else "ogg") as file:
            stream = file.add_stream(codec, RATE, layout="mono", bit_rate=bit_rate)
            frame = av.AudioFrame.from_ndarray(samples[None].astype(np.float32), "flt", "mono")
            frame.rate = RATE
            file.mux([*stream.encode(frame), *stream.encode(None)])
        with av.open(io.BytesIO(buffer.getvalue())) as file:
            frames = list(file.decode(audio=0))
        return soxr.resample(np.concatenate([frame.to_ndarray()[0] for frame in frames]), frames[0].rate, RATE)

    return edit


def through(rate: int) -> Edit:
    return lambda samples: soxr.resample(soxr.resample(samples, RATE, rate), rate, RATE)


MILD: dict[str, Edit] = {
    "Low cut, 50 Hz": low_cut(50, 2),
    "Low cut, 130 Hz, order 8": low_cut(130, 8),
    "EQ": equalised,
    "Small room": in_a_room,
    "Hum, 30 dB": lambda samples: samples + hum(len(samples)) * samples.std() / 31.6,
    "Pink noise, 30 dB": lambda samples: samples + noise(len(samples), 1) * samples.std() / 31.6,
    "White noise, 30 dB": lambda samples: samples + noise(len(samples), 0) * samples.std() / 31.6,
    "Through 8 kHz": through(8000),
    "AAC, 32 kbit/s": coded("aac", 32_000),
    "Opus, 16 kbit/s": coded("libopus", 16_000),
}


def losses() -> Table:
    cohort = files("svd-cohort.csv")
    healthy = [file for file in matching("voiced/*.hea") if "healthy" in file.read_text().lower()]
    yield from refusals(
        {
            "SVD cohort, normal": files("svd-cohort.csv", lambda row: row["diagnosis"] == "normal"),
            "SVD cohort, dysphonic": files("svd-cohort.csv", lambda row: row["diagnosis"] != "normal"),
            "SVD, the rest": sorted(set(matching("svd/audio/*")) - set(cohort)),
            "SVD, high /a/": matching("svd/more/*-a_h.flac"),
            "SVD, low /a/": matching("svd/more/*-a_l.flac"),
            "VOICED, normal": healthy,
            "VOICED, dysphonic": sorted(set(matching("voiced/*.hea")) - set(healthy)),
            "PVQD, severity below 25": rated(0, 25),
            "PVQD, severity 25 to 50": rated(25, 50),
            "PVQD, severity 50 to 75": rated(50, 75),
            "PVQD, severity from 75": rated(75),
            "Coswara": sounds("a"),
        }
    )


def wrong_sounds() -> Table:
    yield from refusals(
        {name: sounds(name) for name in ("breath", "cough", "speech", "i", "u", "egg", "other")}
        | {"SVD sentence": matching("svd/more/*-phrase.flac"), "PVQD sentences": matching("pvqd/*-speech.flac")}
    )


def other_kinds() -> Table:
    yield from refusals({"/i/ as kind i": sounds("i"), "/a/ as kind i": files("svd-cohort.csv")[::5]}, "i")
    yield from list(refusals({"/u/ as kind u": sounds("u")}, "u"))[1:]


def sessions() -> Table:
    yield "Session", "Its /a/", "Takes"
    for row in rows("pvqd-sessions.csv"):
        yield row["speaker"], f"{row['a_start']}-{row['a_end']}", listed(outcome(data() / row["path"]))


def splice(
    layout: str, gap: float, parts: dict[str, np.ndarray], span: tuple[float, float], wanted: str = "a"
) -> tuple[np.ndarray, Spans]:
    """The `parts` in the order that the letters of `layout` give, and where the `span` of each `wanted` one lies."""
    samples, spans = np.zeros(0), []
    for letter in layout:
        if letter == wanted:
            spans.append((span[0] + len(samples) / RATE, span[1] + len(samples) / RATE))
        samples = np.r_[samples, parts[letter], np.zeros(round(gap * RATE))]
    return samples, spans


def splices() -> Table:
    random = np.random.default_rng(0)
    yield "File", "Gap", "Refused", "Within 0.1 s of the span alone", "Within 0.03 s"
    others = {"s": matching("svd/more/*-phrase.flac"), "i": sounds("i"), "u": sounds("u"), "c": sounds("cough")}
    names = {"a": "/a/", "s": "sentence", "i": "/i/", "u": "/u/", "c": "coughs"}
    layouts = [("sa", 0), ("sa", 0.1), ("sa", 0.3), ("as", 0), ("as", 0.3), ("sas", 0), ("aaa", 0.15), ("aaa", 0.5)]
    for layout, gap in [*layouts, ("ia", 0), ("ia", 0.3), ("au", 0), ("ca", 0.3)]:
        results = []
        for number, (samples, span) in enumerate(vowels()):
            parts = {letter: load(group[5 * number % len(group)]) for letter, group in others.items()}
            # The corpora's gains differ by up to 40 dB, so each part gets a level within 10 dB of the vowel's.
            for letter, part in parts.items():
                parts[letter] = part * samples.std() / (part.std() + 1e-9) * 10 ** random.uniform(-0.5, 0.5)
            spliced, expected = splice(layout, gap, parts | {"a": samples}, span)
            found = outcome(spliced)
            results.append((isinstance(found, str), agree(found, expected), agree(found, expected, 0.03)))
        yield (
            ", ".join(map(names.get, layout)),
            f"{gap} s",
            *(share(list(flags)) for flags in zip(*results, strict=True)),
        )


def edits() -> Table:
    yield "Edit", "/a/ refused", "/a/ within 0.1 s of its span", "/i/ refused", "/u/ refused", "Sentences refused"
    wrong = sounds("i"), sounds("u"), matching("svd/more/*-phrase.flac")[::16]
    for name, edit in MILD.items():
        results = [(outcome(edit(samples)), span) for samples, span in vowels()]
        yield (
            name,
            share([isinstance(found, str) for found, _ in results]),
            share([agree(found, [span]) for found, span in results]),
            *(share([isinstance(outcome(edit(load(file))), str) for file in group]) for group in wrong),
        )


def clipping() -> Table:
    later = {"as it is": np.asarray, "through 11 kHz": through(11_025)}
    later |= {"AAC": coded("aac", 48_000), "Opus": coded("libopus", 24_000)}
    yield "Samples cut off", *(f"Refused, {name}" for name in later)
    for cut in (0.01, 0.05, 0.15, 0.25, 0.5):
        takes = [samples[round(start * RATE) : round(stop * RATE)] for samples, (start, stop) in vowels()[::3]]
        clipped = [np.clip(take / np.quantile(abs(take), 1 - cut), -1, 1) / 2 for take in takes]
        yield f"{cut:.0%}", *(share([outcome(edit(take)) == "clipped" for take in clipped]) for edit in later.values())


def room_tone() -> Table:
    ratios = (10, 15, 20, 27, 30)
    yield "Noise", "Room tone", *(f"Refused at {ratio} dB" for ratio in ratios)
    colours = {"White": lambda length: noise(length, 0), "Pink": lambda length: noise(length, 1), "Hum": hum}
    for name, colour in colours.items():
        for place, margins in {"0.5 s on both sides": (RATE // 2, RATE // 2), "0.5 s after": (0, RATE // 2)}.items():
            results = []
            for samples, (start, stop) in vowels()[::3]:
                padded = np.pad(samples, margins)
                tone = colour(len(padded)) * samples[round(start * RATE) : round(stop * RATE)].std()
                results.append([isinstance(outcome(padded + tone / 10 ** (ratio / 20)), str) for ratio in ratios])
            yield name, place, *(share(list(flags)) for flags in zip(*results, strict=True))


def speech_losses() -> Table:
    def sentences(healthy: bool) -> list[Path]:
        return files(
            "svd-vowel-speech.csv", lambda row: row["kind"] == SPEECH and (row["diagnosis"] == "normal") == healthy
        )

    groups = {"SVD, normal": sentences(True), "SVD, dysphonic": sentences(False)}
    groups |= {f"PVQD, severity {low} to {low + 25}": rated(low, low + 25, SPEECH) for low in range(0, 100, 25)}
    yield from refusals(groups | {"Coswara, counting": sounds("speech")}, SPEECH)


def no_speech() -> Table:
    groups = {name: sounds(name) for name in ("breath", "cough", "other", "i", "u", "egg")}
    groups |= {"SVD /a/": matching("svd/audio/*"), "SVD, high and low /a/": matching("svd/more/*-a_?.flac")}
    groups |= {"VOICED": matching("voiced/*.hea"), "PVQD /a/": rated(), "Coswara /a/": sounds("a")}
    yield from refusals(groups, SPEECH)


def speech_sessions() -> Table:
    yield "Session", "Its sentences", "Pieces"
    for row in rows("pvqd-sessions.csv"):
        times = [float(end) for said in row["speech"].split() for end in said.split("-")]
        yield row["speaker"], f"{min(times)}-{max(times)}", listed(outcome(data() / row["path"], SPEECH))


@cache
def pairs() -> list[tuple[np.ndarray, np.ndarray]]:
    """A sample of SVD's and PVQD's sentences at RATE, each with its speaker's /a/."""
    phrases = matching("svd/more/*-phrase.flac")[1::4]
    names = [(file, data() / "svd/audio" / file.name.replace("phrase", "a_n")) for file in phrases]
    names += [(file, file.with_name(file.name.replace("speech", "a"))) for file in rated(kind=SPEECH)[1::4]]
    return [(load(said), load(held)) for said, held in names if load(said).any()]


@cache
def visits() -> list[tuple[np.ndarray, tuple[float, float], np.ndarray]]:
    """Those of the `pairs` whose sentence is one piece, with its span between the two."""
    outcomes = [(said, outcome(said, SPEECH), held) for said, held in pairs()]
    return [(said, found[0], held) for said, found, held in outcomes if not isinstance(found, str) and len(found) == 1]


def speech_splices() -> Table:
    random = np.random.default_rng(0)
    yield "File", "Gap", "Refused", "Within 0.1 s of the span alone", "Within 0.3 s"
    for layout, gap in [("sa", 0), ("sa", 0.3), ("as", 0), ("as", 0.3), ("sas", 0), ("sas", 0.3), ("aaas", 0.5)]:
        results = []
        for said, span, held in visits():
            parts = {"s": said, "a": held * said.std() / held.std() * 10 ** random.uniform(-0.5, 0.5)}
            spliced, expected = splice(layout, gap, parts, span, "s")
            found = outcome(spliced, SPEECH)
            results.append((isinstance(found, str), agree(found, expected), agree(found, expected, 0.3)))
        names = ", ".join("sentence" if letter == "s" else "/a/" for letter in layout)
        yield names, f"{gap} s", *(share(list(flags)) for flags in zip(*results, strict=True))


def speech_edits() -> Table:
    def padded_in_noise(samples: np.ndarray) -> np.ndarray:
        return np.pad(samples, RATE // 2) + noise(len(samples) + RATE, 1) * samples.std() / 10

    yield "Edit", "Speech refused", "Coughs refused", "Other sounds refused"
    groups = [said for said, *_ in visits()], *([load(file) for file in sounds(name)] for name in ("cough", "other"))
    harsh: dict[str, Edit] = {
        "Only 0.7 s": lambda samples: samples[round(0.1 * RATE) : round(0.8 * RATE)],
        "Pink noise, 20 dB, with room tone": padded_in_noise,
        "15% clipped": lambda samples: np.clip(samples / (np.quantile(abs(samples), 0.85) + 1e-9), -1, 1),
    }
    for name, edit in (MILD | harsh).items():
        yield name, *(share([isinstance(outcome(edit(item), SPEECH), str) for item in group]) for group in groups)


def speed() -> Table:
    yield "Kind", "Seconds at 44.1 kHz", "Milliseconds"
    for kind, generate in {"a": vowel, SPEECH: speech}.items():
        for seconds in (1, 5, 30, 300):
            take = generate(np.random.default_rng(0), 150, 1, min(seconds, 30), 44_100)
            audio = Audio(np.tile(take, max(seconds // 30, 1))[None].astype(np.float32), 44_100)
            times = []
            for _ in range(max(1000 // seconds, 5)):
                start = time.process_time()
                find_voice(audio, kind=kind)
                times.append(time.process_time() - start)
            yield kind, seconds, f"{1000 * np.median(times):.2f}"


TABLES = (
    *(losses, wrong_sounds, other_kinds, sessions, splices, edits, clipping, room_tone),
    *(speech_losses, no_speech, speech_sessions, speech_splices, speech_edits, speed),
)


def print_tables(tables: Sequence[Callable[[], Table]]) -> None:
    """Print those that the command line names, or else all."""
    for table in [table for table in tables if table.__name__ in sys.argv] or tables:
        header, *body = table()
        print(f"\n{table.__name__.replace('_', ' ').capitalize()}\n")
        for cells in (header, ["---"] * len(header), *body):
            print("|", " | ".join(map(str, cells)), "|", flush=True)


if __name__ == "__main__":
    print_tables(TABLES)
