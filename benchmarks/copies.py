"""Recall, false links and cost of recognising copies, on synthetic vowels and the corpora under MVPD_TEST_DATA."""

import argparse
import os
import tempfile
import time
import timeit
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import av
import numpy as np
import soxr

from mvpd_torch.audio import Audio, Voice, decode, find_voice
from mvpd_torch.audio.duplicates import search
from mvpd_torch.audio.duplicates.fingerprint import fingerprint
from mvpd_torch.audio.duplicates.search import find_duplicates
from mvpd_torch.corpus.sources.synthetic import RATE, vowel
from mvpd_torch.errors import RefusedError

CORPORA = {
    "SVD": "svd/audio/*.flac",
    "SVD high, low": "svd/more/*-a_[hl].flac",
    "VOICED": "voiced/*.hea",
    "PVQD": "pvqd/*-a.flac",
    "Sounds": "sounds/*/*.flac",
}
SYNTHETIC = 3000


class Edit(NamedTuple):
    kept: float  # the share of the vowel
    rate: int
    codec: str = ""  # the container and the encoder
    kilobits: int = 0


EDITS = {
    "Whole, 16 kHz": Edit(1, 16_000),
    "Whole, AAC 64": Edit(1, 44_100, "ipod aac", 64),
    "70%, 50 kHz": Edit(0.7, 50_000),
    "70%, 8 kHz": Edit(0.7, 8_000),
    "70%, AAC 128": Edit(0.7, 44_100, "ipod aac", 128),
    "70%, AAC 64": Edit(0.7, 44_100, "ipod aac", 64),
    "70%, AAC 48": Edit(0.7, 44_100, "ipod aac", 48),
    "70%, AAC 32 at 16 kHz": Edit(0.7, 16_000, "ipod aac", 32),
    "70%, AAC 32": Edit(0.7, 44_100, "ipod aac", 32),
    "70%, MP3 128": Edit(0.7, 44_100, "mp3 libmp3lame", 128),
    "70%, MP3 32": Edit(0.7, 44_100, "mp3 libmp3lame", 32),
    "70%, Opus 64": Edit(0.7, 48_000, "ogg libopus", 64),
    "70%, Opus 24": Edit(0.7, 48_000, "ogg libopus", 24),
}


def synthetic(count: int, seconds: float | None = None, rate: int = RATE) -> Iterator[tuple[str, Audio]]:
    for seed in range(count):
        random = np.random.default_rng(seed)
        pitch, severity, tremor = random.uniform(90, 260), random.normal(0.7, 1.3), random.choice([1, 1, 3])
        samples = vowel(random, pitch, severity, seconds or random.uniform(0.8, 5), rate, tremor)
        yield f"synthetic {seed}", Audio(samples[None].astype(np.float32), rate)


def corpora(root: Path) -> dict[str, Iterator[tuple[str, Audio]]]:
    """Each corpus in a random order, so that its first recordings are a fair sample."""
    found = {name: np.random.default_rng(0).permutation(sorted(root.glob(glob))) for name, glob in CORPORA.items()}
    real = {name: ((path.name, decode(path)) for path in paths) for name, paths in found.items()}
    return real | {"Synthetic": synthetic(SYNTHETIC)}


def edited(audio: Audio, voice: Voice, edit: Edit, random: np.random.Generator) -> Audio:
    """The vowel cropped at its start, its end or both, with another gain, polarity and padding, and saved again."""
    samples = audio.samples[voice.channel - 1]
    if edit.kept < 1:
        start, stop = np.array(voice.properties.spans[0]) * audio.rate
        start, length = start + (1 - edit.kept) * (stop - start) * random.choice([0, random.random(), 1]), stop - start
        samples = samples[round(start) : round(start + edit.kept * length)]
    samples = np.pad(samples - samples.mean(), random.integers(audio.rate // 4, size=2) * random.integers(2))
    samples *= random.choice([-1, 1]) * random.uniform(0.1, 0.9) / np.abs(samples).max()
    samples = soxr.resample(samples, audio.rate, edit.rate)[None]
    if not edit.codec:
        return Audio(samples, edit.rate)
    container, encoder = edit.codec.split()
    with tempfile.NamedTemporaryFile() as saved:
        with av.open(saved.name, "w", container) as file:
            stream = file.add_stream(encoder, edit.rate, layout="mono", bit_rate=1000 * edit.kilobits)
            frame = av.AudioFrame.from_ndarray(samples, "flt", "mono")
            frame.rate = edit.rate
            file.mux([*stream.encode(frame), *stream.encode(None)])
        return decode(Path(saved.name))


def fingerprint_of(voice: Voice) -> np.ndarray:
    return fingerprint(voice.takes[0], voice.properties.rate)


def survey(title: str, fingerprints: list[np.ndarray]) -> list[search.Duplicate]:
    """Search a corpus, and print the cost and how near the strongest rejected pairs came to a link."""
    scores, weigh = [], search.evidence

    def recorded(tape: search.Tape, frames: np.ndarray) -> np.ndarray:
        scores.append(weigh(tape, frames))
        return scores[-1]

    with patch.object(search, "evidence", recorded):
        start = time.process_time()
        found = find_duplicates(fingerprints)
        seconds = time.process_time() - start
    needed, ranked = search.needed_evidence(len(fingerprints)), np.sort(np.concatenate(scores))[::-1]
    nearest = ", ".join(f"{score:.1f}" for score in ranked[ranked <= needed][:3])
    print(
        f"| {title} | {len(fingerprints):,} | {len(found)} | {needed:.1f} | {nearest} | {seconds:.2f} s |", flush=True
    )
    return found


def main(sample: int, large: int) -> None:
    random = np.random.default_rng(1)
    names: list[str] = []
    originals: list[np.ndarray] = []
    members: dict[str, list[int]] = {corpus: [] for corpus in [*CORPORA, "Synthetic"]}
    made: dict[str, dict[int, np.ndarray]] = {title: {} for title in EDITS}  # by the index of the original
    for corpus, recordings in corpora(Path(os.environ["MVPD_TEST_DATA"])).items():
        for name, audio in recordings:
            with suppress(RefusedError):
                voice = find_voice(audio)
                for title, edit in EDITS.items() if len(members[corpus]) < sample else ():
                    with suppress(RefusedError):
                        made[title][len(names)] = fingerprint_of(find_voice(edited(audio, voice, edit, random)))
                members[corpus].append(len(names))
                names.append(name)
                originals.append(fingerprint_of(voice))

    print(f"| Copies found among {len(originals):,} recordings | {' | '.join(members)} | All | Marked whole |")
    print("|---" * (len(members) + 3) + "|")
    for title, versions in made.items():
        found = {(a, b): whole for a, b, whole in find_duplicates([*originals, *versions.values()])}
        wholes = {index: found.get((index, place)) for place, index in enumerate(versions, len(originals))}
        groups = [*members.values(), list(wholes)]
        shares = [np.mean([wholes[index] is not None for index in group if index in wholes]) for group in groups]
        shares.append(np.mean([whole for whole in wholes.values() if whole is not None]))
        print(f"| {title} | {' | '.join(f'{share:.1%}' for share in shares)} |", flush=True)

    print("\n| Corpus | Recordings | Links | Evidence needed | Strongest rejected | Time |\n" + "|---" * 6 + "|")
    for corpus, group in members.items():
        survey(corpus, [originals[index] for index in group])
    links = survey("All", originals)
    for count, seconds in (4000, 5), (large, 1):
        vowels = synthetic(count, seconds, 8000)
        survey(f"Synthetic, {seconds} s", [fingerprint(audio.samples[0], audio.rate) for _, audio in vowels])
    print("\nLinks among all originals:", *sorted(f"{names[a]} and {names[b]}" for a, b, _ in links), sep="\n- ")

    print("\n| Fingerprint of 5 s at | Time | Bytes |\n|---|---|---|")
    for rate in 8000, 16_000, 22_050, 44_100, 48_000:
        take = find_voice(next(synthetic(1, 5, rate))[1]).takes[0]
        seconds = min(timeit.repeat(partial(fingerprint, take, rate), timer=time.process_time, number=100)) / 100
        print(f"| {rate:,} Hz | {1000 * seconds:.2f} ms | {len(fingerprint(take, rate))} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sample", type=int, default=25, help="recordings of each corpus that get copied")
    parser.add_argument("--large", type=int, default=15_000, help="recordings in the largest synthetic corpus")
    main(**vars(parser.parse_args()))
