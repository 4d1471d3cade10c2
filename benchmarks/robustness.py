"""How far edits that leave the voice alone move its probability, on the corpora under MVPD_TEST_DATA."""

import csv
import os
import tempfile
from pathlib import Path

import numpy as np
import soxr

from benchmarks.processes import MVPD, cost
from mvpd_torch import Detector, load
from mvpd_torch.audio import decode


def edits(samples: np.ndarray, rate: int) -> dict[str, tuple[np.ndarray, int]]:
    tone = np.random.default_rng(0).normal(0, samples.std() / 100, rate + 123)
    return {
        "Gain × 0.1, saved as 16-bit": ((samples * 3276.8).round().astype(np.int16), rate),
        "Gain × 0.5 and an offset of 0.1": (samples / 2 + 0.1, rate),
        "A second of silence on both sides": (np.pad(samples, len(tone)), rate),
        "A second of noise 40 dB down on both sides": (np.r_[tone, samples, tone], rate),
        "Resampled to 16 kHz": (soxr.resample(samples, rate, 16000), 16000),
        "Resampled to 44.1 kHz": (soxr.resample(samples, rate, 44100), 44100),
    }


def largest_changes(detector: Detector, files: list[Path]) -> dict[str, float]:
    changes: dict[str, float] = {}
    for file, original in zip(files, detector.predict(files), strict=True):
        audio = decode(file)
        for name, edited in edits(audio.samples[0], audio.rate).items():
            probability = detector.assess(*edited)[0].probability
            change = np.inf if probability is None else abs(probability - original.probability)
            changes[name] = max(changes.get(name, 0), change)
    return changes


def main(scratch: Path) -> None:
    data, columns = Path(os.environ["MVPD_TEST_DATA"]).absolute(), []
    for corpus, folder in ((data / "svd-cohort.csv", data), (data / "voiced", data / "voiced")):
        run = scratch / corpus.stem
        cost(*MVPD, "train", "--data", corpus, "--out", run)
        tested = csv.DictReader((run / "predictions.csv").read_text().splitlines())
        columns.append(largest_changes(load(run), [folder / row["path"] for row in tested]))
    print("| Edit | SVD | VOICED |\n|---|---|---|")
    for name in columns[0]:
        print(f"| {name} | {columns[0][name]:.4f} | {columns[1][name]:.4f} |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
