"""Whole commands with a cold feature cache, each beside its yardstick. The grid needs MVPD_TEST_DATA."""

import argparse
import os
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from statistics import median

from benchmarks.processes import MVPD, corpus, cost

PYTHON, PEER = (sys.executable, "-c"), (sys.executable, Path(__file__).with_name("peer_script.py"))
TRAINING = {
    "paper": ("`train experiment=paper`", ["experiment=paper"], "librosa and pyoselm, with a pool", "paper"),
    "default": ("`train`", [], "eGeMAPS and an SVM, with a pool", "egemaps"),
}
ROWS = ("help", "predict", "grid", *TRAINING)


def row(work: str, ours: Sequence[object], yardstick: str, theirs: Sequence[object], repeats: int) -> None:
    """The two take turns, so that a change in the machine's load meets both."""
    own, other = map(median, zip(*((cost(*ours).seconds, cost(*theirs).seconds) for _ in range(repeats)), strict=True))
    print(f"| {work} | {own:.2f} s | {yardstick} | {other:.2f} s | {other / own:.2f}× |", flush=True)


def main(rows: list[str], files: int, repeats: int, scratch: Path) -> None:
    print("| Command | Time | Yardstick | Its time | Our speed |\n|---|---|---|---|---|")
    small = corpus("400", [5] * 400, 400)
    cost(*MVPD, "train", "--data", small, "--out", scratch / "run")  # this also warms the imports
    if set(rows) & set(TRAINING):
        cost(*PEER, "paper", small)  # fills numba's cache
    if "help" in rows:
        row("`--help`", [*MVPD, "--help"], "an empty Python", [*PYTHON, ""], 3 * repeats)
    if "predict" in rows:
        predict, imports = [*MVPD, "predict", scratch / "run", small.parent / "0.wav"], "import torch, torchaudio"
        row("`predict`, one file", predict, f"`{imports}`", [*PYTHON, imports], 2 * repeats)
    if "grid" in rows and (data := os.environ.get("MVPD_TEST_DATA")):
        train = [*MVPD, "train", "--data", Path(data, "svd-cohort.csv").absolute()]
        row("`train experiment=grid`, 24 jobs", [*train, "experiment=grid"], "one `train`", train, repeats)
    for work, settings, yardstick, recipe in (TRAINING[name] for name in TRAINING if name in rows):
        manifest = corpus(str(files), [5] * files, files)
        for file in manifest.parent.iterdir():  # so that neither side waits for the disk
            file.read_bytes()
        ours = [*MVPD, "train", *settings, "--data", manifest]
        row(f"{work}, {files} synthetic recordings", ours, yardstick, [*PEER, recipe, manifest], repeats)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=ROWS)
    parser.add_argument("--files", type=int, default=4000, help="of 5 s each, for the paper and default rows")
    parser.add_argument("--repeats", type=int, default=3, help="the median of so many runs is shown")
    with tempfile.TemporaryDirectory() as folder:
        main(**vars(parser.parse_args()), scratch=Path(folder))
