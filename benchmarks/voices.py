"""Whether takes are one voice, and whether a take has a clear period, on the corpora under MVPD_TEST_DATA.

A hash of the speaker's ID sets a third of the people aside, and the limits come from the others. Name tables on the
command line to print only those, such as `python -m benchmarks.voices repeats speed`. Two tables need Parselmouth.
"""

import hashlib
import itertools
import re
import sys
import timeit
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from pathlib import Path

import numpy as np
import soxr
from scipy import linalg, signal

import mvpd_torch
from benchmarks.gate import MILD, RATE, Edit, Table, data, load, matching, rows, share, sounds
from mvpd_torch.audio import read_voice
from mvpd_torch.audio.gate.one_voice import SPREADS, voice_distance, voice_groups, voiceprint
from mvpd_torch.audio.gate.period import clear_pitch, same_pitch
from mvpd_torch.config import SPEECH
from mvpd_torch.errors import RefusedError

PARTS = ("Tuning", "Set aside")
NEAR_SEMITONES = 2  # a high or low /a/ this near the normal one stands in for a plain repeat
GROSS = 0.2  # the usual limit of a gross pitch error
FORMANTS = {
    "a": (730, 1150, 2550, 3400),
    "e": (500, 1800, 2500, 3500),
    "i": (290, 2250, 2900, 3500),
    "u": (320, 850, 2300, 3400),
}
BANDWIDTHS = (70, 100, 160, 220)


@dataclass(frozen=True)
class Person:
    corpus: str
    name: str
    group: str  # "healthy", "patient" or "unknown"
    sex: str = ""
    site: str = ""
    severity: float = np.nan

    @property
    def part(self) -> str:
        return PARTS[hashlib.sha256(f"{self.corpus} {self.name}".encode()).digest()[0] % 3 == 0]


@dataclass(frozen=True, eq=False)
class Take:
    person: Person
    visit: str
    samples: np.ndarray
    rate: int

    @cached_property
    def voiceprint(self) -> np.ndarray:
        return voiceprint(self.samples, self.rate)

    @cached_property
    def pitch(self) -> float | None:
        return clear_pitch(self.samples, self.rate)

    @property
    def seconds(self) -> float:
        return len(self.samples) / self.rate

    def pieces(self, count: int) -> list["Take"]:
        return [replace(self, samples=piece) for piece in np.array_split(self.samples, count)]

    def ends(self, seconds: float) -> list["Take"]:
        size = round(seconds * self.rate)
        return [replace(self, samples=end) for end in (self.samples[:size], self.samples[-size:])]

    def edited(self, edit: Edit) -> "Take":
        quiet = self.samples / (2 * np.abs(self.samples).max())  # codecs clip at full scale
        return replace(self, samples=edit(quiet).astype(np.float32))


def synthetic(
    pitch: float, vowel: str = "a", jitter: float = 0.005, noise: float = 0.03, seconds: float = 1.5, seed: int = 0
) -> np.ndarray:
    """A vowel at RATE whose formants do not depend on its `pitch`, (time,). `jitter` and `noise` are fractions."""
    random, finer = np.random.default_rng(seed), 8  # the finer grid keeps the pulses from aliasing
    periods = RATE / pitch * np.exp(jitter * random.normal(size=int(2 * seconds * pitch) + 2))
    times = np.arange(finer * int(seconds * RATE)) / finer
    turns = np.interp(times, np.cumsum(periods) - periods[0], np.arange(len(periods)))
    opening = np.minimum(turns % 1 / 0.6, 1)
    source = signal.resample_poly(np.diff(opening**2 * (1 - opening), prepend=0), 1, finer)
    return through_the_mouth(source + noise * source.std() * random.normal(size=len(source)), vowel)


def through_the_mouth(source: np.ndarray, vowel: str) -> np.ndarray:
    poles = np.exp((2j * np.array(FORMANTS[vowel]) - BANDWIDTHS) * np.pi / RATE)
    samples = signal.lfilter([1], np.poly([*poles, *poles.conj()]).real, source)
    return (samples / samples.std()).astype(np.float32)


def whispered(samples: np.ndarray) -> np.ndarray:
    """Noise through the formants of `samples`, which linear prediction finds."""
    order, blur_hz = 18, 40  # the blur keeps a formant from narrowing to one harmonic
    correlation = np.array([samples[lag:] @ samples[: len(samples) - lag] for lag in range(order + 1)], float)
    correlation *= np.exp(-0.5 * (2 * np.pi * blur_hz * np.arange(order + 1) / RATE) ** 2)
    correlation[0] *= 1 + 1e-6
    predictor = linalg.solve_toeplitz(correlation[:-1], correlation[1:])
    return signal.lfilter([1], [1, *-predictor], np.random.default_rng(len(samples)).normal(size=len(samples)))


def an_octave_away(samples: np.ndarray) -> np.ndarray:
    """By Praat's overlap-add, which keeps the formants: up for a low voice, and down for a high one."""
    import parselmouth
    from parselmouth.praat import call

    manipulation = call(parselmouth.Sound(samples.astype(float), RATE), "To Manipulation", 0.01, 60, 600)
    tier = call(manipulation, "Extract pitch tier")
    call(tier, "Multiply frequencies", 0, len(samples) / RATE, 2 if (clear_pitch(samples, RATE) or 0) < 160 else 0.5)
    call([tier, manipulation], "Replace pitch tier")
    return call(manipulation, "Get resynthesis (overlap-add)").values[0]


def files(name: str) -> Iterator[tuple[Person, str, Path]]:
    """Each recording of `name`, with its speaker and visit. The names are SVD's, and "session" for an uncut one."""
    for row in rows("svd/voice_data.csv"):
        person = Person("SVD", row["SprecherID"], "healthy" if row["AufnahmeTyp"] == "n" else "patient")
        file = data() / "svd" / ("audio" if name == "a_n" else "more") / f"{row['AufnahmeID']}-{name}.flac"
        if file.exists():
            yield replace(person, sex=row["Geschlecht"]), row["AufnahmeID"], file
    for row in (row for row in rows("pvqd.csv") if row["kind"] == "a"):
        speaker, group = row["speaker"], {"normal": "healthy", "": "unknown"}.get(row["diagnosis"], "patient")
        stem = {"a_n": f"{speaker}-a", "phrase": f"{speaker}-speech", "session": f"sessions/{speaker}"}.get(name)
        if (file := data() / f"pvqd/{stem}.flac").exists():
            yield Person("PVQD", speaker, group, row["sex"], row["site"], float(row["severity"])), speaker, file
    if name == "a_n":
        for file in matching("voiced/*.hea"):
            header = file.read_text().lower()
            sex = re.findall(r"<sex>: *(\w)", header)[0]
            yield Person("VOICED", file.stem, "healthy" if "healthy" in header else "patient", sex), file.stem, file
        for file in sounds("a"):
            yield Person("Coswara", file.stem, "unknown"), file.stem, file


@cache
def recordings(name: str) -> list[list[Take]]:
    """The takes of each recording that the gate accepts."""
    found = []
    for person, visit, file in files(name):
        with suppress(RefusedError):
            voice = read_voice(file, kind=SPEECH if name == "phrase" else "a")
            rate = min(voice.properties.rate, RATE)
            found.append([Take(person, visit, samples, rate) for samples in voice.at(rate)])
    return found


def first_takes(name: str = "a_n", corpus: str = "") -> list[Take]:
    return [takes[0] for takes in recordings(name) if corpus in ("", takes[0].person.corpus)]


def grouped(takes: Iterable[Take], key: Callable[[Take], str]) -> list[list[Take]]:
    groups = defaultdict(list)
    for take in takes:
        groups[key(take)].append(take)
    return list(groups.values())


def svd_pairs(*names: str) -> list[list[Take]]:
    """The normal /a/ of an SVD sitting, and another of that sitting."""
    normal = {take.visit: take for take in first_takes(corpus="SVD")}
    return [[normal[take.visit], take] for name in names for take in first_takes(name) if take.visit in normal]


def semitones(first: Take, second: Take) -> float:
    """Zero if either has no clear period, so that the sickest voices stay among the repeats."""
    return abs(12 * np.log2(first.pitch / second.pitch)) if first.pitch and second.pitch else 0


def near_pairs() -> list[list[Take]]:
    return [pair for pair in svd_pairs("a_l", "a_h") if semitones(*pair) < NEAR_SEMITONES]


def ends_of_long_vowels() -> list[list[Take]]:
    return [take.ends(0.8) for take in first_takes() if take.seconds >= 2.5 and take.person.corpus != "SVD"]


def by_speaker(name: str, corpus: str) -> list[list[Take]]:
    return grouped(first_takes(name, corpus), lambda take: take.person.name)


def divided(takes: Iterable[Take]) -> bool:
    return any(voice_groups([take.voiceprint for take in takes]))


def shares(flags: Iterable[tuple[Person, bool]]) -> list[str]:
    """How many of `flags` are true in each part."""
    parts = defaultdict(list)
    for person, flag in flags:
        parts[person.part].append(flag)
    return [share(parts[part]) if parts[part] else "" for part in PARTS]


def divided_shares(visits: Iterable[list[Take]]) -> list[str]:
    return shares((takes[0].person, divided(takes)) for takes in visits)


def classes() -> Iterator[tuple[str, Callable[[Person], bool]]]:
    for corpus, group in itertools.product(("SVD", "VOICED", "PVQD"), ("healthy", "patient")):
        yield f"{corpus}, {group}", lambda person, wanted=(corpus, group): (person.corpus, person.group) == wanted
    for low in range(0, 100, 25):
        yield f"PVQD, severity {low} to {low + 25}", lambda person, low=low: low <= person.severity < low + 25
    yield "Coswara", lambda person: person.corpus == "Coswara"


def strangers(name: str, corpus: str, alike: str = "corpus") -> list[list[Take]]:
    """Up to 4,000 pairs of a healthy person and a patient of one part, who share the attribute `alike`."""
    people = [takes[0] for takes in by_speaker(name, corpus)]
    healthy, patients = ([take for take in people if take.person.group == group] for group in ("healthy", "patient"))
    traits = {take: (take.person.part, getattr(take.person, alike)) for take in people}
    pairs = [[first, second] for first in healthy for second in patients if traits[first] == traits[second]]
    return [pairs[index] for index in np.random.default_rng(0).permutation(len(pairs))[:4000]]


def differences(pairs: list[list[Take]], part: str) -> np.ndarray:
    """Between the voiceprints of each pair of `part`, (pairs, coefficients), without the pitch."""
    return np.array([(a.voiceprint - b.voiceprint)[:-1] for a, b in pairs if a.person.part == part])


def constants() -> Table:
    """What SPREADS and LIMIT are set from."""
    steps = differences(svd_pairs("a_l", "a_h") + ends_of_long_vowels(), PARTS[0])
    spreads = SPREADS * np.sqrt(np.square(steps).mean(axis=0))
    near = [voice_distance(a.voiceprint, b.voiceprint) for a, b in near_pairs() if a.person.part == PARTS[0]]
    yield "Constant", "From the tuning part"
    yield "SPREADS", spreads.round(3).tolist()
    yield "LIMIT", f"{np.quantile(near, 0.95):.2f}"


def two_people() -> Table:
    yield "A healthy person and a patient: found", *PARTS
    for corpus in ("SVD", "VOICED", "PVQD"):  # SVD and VOICED have one recorder each
        yield corpus, *divided_shares(strangers("a_n", corpus))
        yield f"{corpus}, same sex", *divided_shares(strangers("a_n", corpus, "sex"))
    yield "PVQD, same site", *divided_shares(strangers("a_n", "PVQD", "site"))


def repeats() -> Table:
    near = near_pairs()
    yield "One person: lost", *PARTS
    yield "SVD, two /a/ of a sitting within two semitones", *divided_shares(near)
    for group in ("healthy", "patient"):
        yield f"The same, {group}", *divided_shares(pair for pair in near if pair[0].person.group == group)
    several = [takes for takes in recordings("a_n") + recordings("session") if len(takes) > 1]
    yield "Files with several takes", *divided_shares(several)
    yield "SVD, normal and low /a/", *divided_shares(svd_pairs("a_l"))
    yield "SVD, normal and high /a/", *divided_shares(svd_pairs("a_h"))
    far = [pair for pair in svd_pairs("a_l", "a_h") if semitones(*pair) > 8]
    yield "SVD, more than eight semitones apart", *divided_shares(far)
    yield "SVD, two days", *divided_shares(takes[:2] for takes in by_speaker("a_n", "SVD") if len(takes) > 1)
    ends = ends_of_long_vowels()
    for name, belongs in classes():
        if pairs := [pair for pair in ends if belongs(pair[0].person)]:
            yield f"First and last 0.8 s of a long vowel: {name}", *divided_shares(pairs)


def edited_repeats() -> Table:
    yield "Two /a/ of a sitting, the second edited: lost", *PARTS
    for name, edit in (MILD | {"An octave away": an_octave_away}).items():
        yield name, *divided_shares([first, second.edited(edit)] for first, second in near_pairs())


def many_takes() -> Table:
    """The data has no long series of repeats, so each take here strays from its voice as a random real repeat does."""
    random = np.random.default_rng(0)
    steps = differences(near_pairs(), PARTS[1])
    strays = np.pad(np.concatenate([steps, -steps]) / np.sqrt(2), [(0, 0), (0, 1)])
    pairs = [pair for pair in strangers("a_n", "SVD") if pair[0].person.part == PARTS[1]][:300]
    vowels = [take for take in first_takes() if take.seconds >= 4 and take.person.part == PARTS[1]]
    yield "Takes (set aside)", "Simulated repeats: lost", "A healthy person first: found", "Pieces of a vowel: lost"
    for count in (2, 3, 5, 10, 30):
        lost, found = [], []
        for healthy, patient in pairs:
            takes = patient.voiceprint + random.choice(strays, count)
            lost.append(any(voice_groups(list(takes))))
            found.append(any(voice_groups([healthy.voiceprint, *takes[1:]])))
        pieces = share([divided(take.pieces(count)) for take in vowels]) if count <= 10 else ""
        yield count, share(lost), share(found), pieces


def speech() -> Table:
    """Why speech is not judged: the words move a voiceprint as far as the speaker does."""
    said = first_takes("phrase", "PVQD")
    halves = [take.pieces(2) for take in said]
    own = [voice_distance(a.voiceprint, b.voiceprint) for a, b in halves if a.person.part == PARTS[0]]
    limit = np.quantile(own, 0.95)
    yield f"Speech, beyond a limit of {limit:.2f}", *PARTS
    for name, pairs in {
        "PVQD, halves: lost": halves,
        "PVQD, first and last 2 s: lost": [take.ends(2) for take in said],
        "PVQD, a healthy person and a patient: found": strangers("phrase", "PVQD"),
        "SVD, a healthy person and a patient: found": strangers("phrase", "SVD"),
    }.items():
        yield name, *shares((a.person, voice_distance(a.voiceprint, b.voiceprint) > limit) for a, b in pairs)


def known_pitches() -> Table:
    yield "Synthetic vowels, 40 to 1,000 Hz", "Right", "No pitch", "Wrong"
    for jitter, noise in ((0, 0), (0.005, 0.03), (0.01, 0.1), (0.02, 0.2)):
        cases = list(enumerate(itertools.product(np.geomspace(40, 1000, 30), FORMANTS)))
        found = [(hz, clear_pitch(synthetic(hz, vowel, jitter, noise, seed=seed), RATE)) for seed, (hz, vowel) in cases]
        right = sum(pitch is not None and same_pitch(pitch, truth) for truth, pitch in found)
        missing = sum(pitch is None for _, pitch in found)
        yield f"Jitter {jitter:.1%}, noise {noise:.0%}", right, missing, len(found) - right - missing


def whispers() -> Table:
    vowels = [take for take in first_takes()[::3] if take.rate == RATE]
    noises = itertools.product(np.random.default_rng(0).normal(size=(50, RATE // 2)), FORMANTS)
    yield "Sound", "Given a pitch"
    for name, group in {
        "Noise through synthetic formants": [through_the_mouth(noise, vowel) for noise, vowel in noises],
        "Noise through real formants": [take.edited(whispered).samples for take in vowels],
        "Real breaths": [load(file) for file in sounds("breath")],
    }.items():
        yield name, share([clear_pitch(samples, RATE) is not None for samples in group])


@cache
def tracked() -> dict[Take, float]:
    """The F0 that the model's tracker gives each /a/ at normal pitch."""
    found = {}
    with warnings.catch_warnings(action="ignore"):  # of VOICED's narrow band
        for take in first_takes():
            with suppress(RefusedError):
                found[take] = np.exp(mvpd_torch.extract_features(take.samples, take.rate).features["measures_f0"])
    return found


def is_shown(take: Take) -> bool:
    return take.pitch is not None and same_pitch(take.pitch, tracked()[take])


def lost_pitches() -> Table:
    yield "Real vowels that lose their F0", *PARTS
    for name, belongs in classes():
        yield name, *shares((take.person, not is_shown(take)) for take in tracked() if belongs(take.person))


def praat_pitch(take: Take) -> float:
    """The median over the voiced frames, or NaN if most are unvoiced."""
    import parselmouth

    sound = parselmouth.Sound(take.samples.astype(float), take.rate)
    frames = sound.to_pitch(time_step=0.02, pitch_floor=40, pitch_ceiling=1100).selected_array["frequency"]
    return np.median(frames[frames > 0]) if np.mean(frames > 0) >= 0.5 else np.nan


def against_praat() -> Table:
    ratios = {take: tracker / praat_pitch(take) for take, tracker in tracked().items()}
    gross = [take for take, ratio in ratios.items() if abs(ratio - 1) > GROSS]
    doubled = [take for take in gross if abs(ratios[take] / 2 - 1) < GROSS / 2]
    yield "The tracker's F0 is still shown", *PARTS
    for name, takes in {
        "Within 20% of Praat's": [take for take, ratio in ratios.items() if abs(ratio - 1) <= GROSS],
        "Twice Praat's, as where cycles alternate": doubled,
        "Any other gross error": [take for take in gross if take not in doubled],
        "Praat finds it mostly unvoiced": [take for take, ratio in ratios.items() if np.isnan(ratio)],
    }.items():
        yield name, *shares((take.person, is_shown(take)) for take in takes)


def speed() -> Table:
    yield "A take of 5 s", "Rate", "Milliseconds"
    for function, rate in itertools.product((voiceprint, clear_pitch), (8000, 11_025, RATE)):
        take = soxr.resample(synthetic(150, seconds=5), RATE, rate)
        times = timeit.repeat(partial(function, take, rate), number=1, repeat=200)
        yield function.__name__, rate, f"{1000 * np.median(times):.2f}"


TABLES = (
    *(constants, two_people, repeats, edited_repeats, many_takes, speech),
    *(known_pitches, whispers, lost_pitches, against_praat, speed),
)

if __name__ == "__main__":
    for table in TABLES:
        if table.__name__ in sys.argv or len(sys.argv) == 1:
            header, *body = table()
            print(f"\n{table.__name__.replace('_', ' ').capitalize()}\n")
            for cells in (header, ["---"] * len(header), *body):
                print("|", " | ".join(map(str, cells)), "|", flush=True)
