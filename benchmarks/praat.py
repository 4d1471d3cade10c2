"""The clinical measures against Praat's, on the voices of the SVD cohort under MVPD_TEST_DATA."""

import csv
import os
from contextlib import suppress
from pathlib import Path

import numpy as np
import parselmouth
import torch
from parselmouth.praat import call
from scipy.stats import spearmanr

from mvpd_torch.audio import read_voice
from mvpd_torch.config import FeatureConfig
from mvpd_torch.errors import RefusedError
from mvpd_torch.nn.features import MEASURES, Features

RATE = 16000
FLOOR, CEILING = 75, 600  # Hz, Praat's defaults


def cohort_voices(step: int = 1) -> list[np.ndarray]:
    """The voiced span at `RATE` of every `step`-th recording that the quality gate accepts."""
    if "MVPD_TEST_DATA" not in os.environ:
        raise SystemExit("Set MVPD_TEST_DATA to the folder that holds svd-cohort.csv")
    folder, voices = Path(os.environ["MVPD_TEST_DATA"]), []
    for row in list(csv.DictReader((folder / "svd-cohort.csv").read_text().splitlines()))[::step]:
        with suppress(RefusedError):
            voices.append(read_voice(folder / row["path"]).at(RATE)[0])
    return voices


def with_praat(voice: np.ndarray) -> list[float]:
    """Median F0, CPPS, HNR (cc), local jitter and local shimmer; NaN where Praat finds no pitch."""
    sound = parselmouth.Sound(voice.astype(float), RATE)
    pitch = sound.to_pitch(pitch_floor=FLOOR, pitch_ceiling=CEILING)
    pulses = call([sound, pitch], "To PointProcess (cc)")
    cepstrogram = call(sound, "To PowerCepstrogram", 60, 0.01, 5000, 50)
    smoothing, search, trend = (0.01, 0.001), (60, 330, 0.05, "Parabolic"), (0.001, 0, "Straight", "Robust")
    return [
        call(pitch, "Get quantile", 0, 0, 0.5, "Hertz"),
        call(cepstrogram, "Get CPPS", False, *smoothing, *search, *trend),
        call(sound.to_harmonicity_cc(minimum_pitch=FLOOR), "Get mean", 0, 0),
        100 * call(pulses, "Get jitter (local)", 0, 0, 1e-4, 0.02, 1.3),
        100 * call([sound, pulses], "Get shimmer (local)", 0, 0, 1e-4, 0.02, 1.3, 1.6),
    ]


def main() -> None:
    voices = cohort_voices()
    features = Features(FeatureConfig(families=["measures"], sample_rate=RATE))
    values = torch.cat([features(torch.from_numpy(voice)) for voice in voices]).numpy()
    praat = np.array([with_praat(voice) for voice in voices])
    print("| Measure | Voices | Median | Praat's median | Median absolute difference | Spearman |")
    print("|---|---|---|---|---|---|")
    for measure, column, reference in zip(MEASURES.values(), values.T, praat.T, strict=True):
        defined = np.isfinite(reference)
        ours, theirs = np.vectorize(measure.display)(column[defined]), reference[defined]
        cells = " | ".join(f"{np.median(x):.2f} {measure.unit}" for x in (ours, theirs, abs(ours - theirs)))
        print(f"| {measure.label} | {defined.sum()} | {cells} | {spearmanr(ours, theirs).statistic:.2f} |")
    ratio = np.exp(values[:, 0]) / praat[:, 0]
    print(f"\nF0 is within 2% of Praat's for {np.mean(abs(ratio - 1) < 0.02):.1%} of voices;", end=" ")
    print(f"{np.sum(ratio > 1.4)} are over 1.4 times higher, and {np.sum(ratio < 1 / 1.4)} as much lower.")


if __name__ == "__main__":
    main()
