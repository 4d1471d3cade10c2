"""Start-up, sweeps and a whole training run, each beside its yardstick. Sweeps need MVPD_TEST_DATA."""

import os
import sys
import tempfile
from pathlib import Path

from benchmarks.processes import MVPD, Cost, corpus, cost, median_cost


def row(work: str, ours: Cost, yardstick: str, theirs: Cost) -> None:
    ratio = ours.seconds / theirs.seconds
    print(f"| {work} | {ours.seconds:.2f} s | {yardstick} | {theirs.seconds:.2f} s | {ratio:.2f} |", flush=True)


def main(scratch: Path) -> None:
    print("| Command | Time | Yardstick | Its time | Ratio |\n|---|---|---|---|---|")
    row("`--help`", median_cost(9, *MVPD, "--help"), "an empty Python", median_cost(9, sys.executable, "-c", ""))
    small = corpus("400", [5] * 400, 400)
    cost(*MVPD, "train", "--data", small, "--out", scratch / "run")
    predict = median_cost(7, *MVPD, "predict", scratch / "run", small.parent / "0.wav")
    row(
        "`predict`, one file",
        predict,
        "importing torch and torchaudio",
        median_cost(7, sys.executable, "-c", "import torch, torchaudio"),
    )
    if data := os.environ.get("MVPD_TEST_DATA"):
        train = (*MVPD, "train", "--data", Path(data, "svd-cohort.csv").absolute())
        row(
            "`train experiment=grid`, 24 jobs",
            median_cost(3, *train, "experiment=grid"),
            "one `train`",
            median_cost(3, *train),
        )
    for count in (400, 4000):
        manifest = corpus(str(count), [5] * count, count)
        ours = median_cost(3, *MVPD, "train", "experiment=paper", "--data", manifest)
        theirs = median_cost(3, sys.executable, Path(__file__).with_name("peer_script.py"), manifest)
        row(f"`train experiment=paper`, {count} synthetic recordings", ours, "librosa and pyoselm", theirs)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
