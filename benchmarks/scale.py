"""Wall time and peak memory of everything that users call, on synthetic corpora of growing size."""

import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.processes import MVPD, corpus, cost

CORPORA = {
    "40": [5] * 40,
    "400": [5] * 400,
    "4000": [5] * 4000,
    "15000-short": [1] * 15000,
    "200-mixed": np.geomspace(0.6, 60, 200).tolist(),
}
PLAIN_TRAINER = """
import sys, lightning, mvpd_torch as m
lightning.Trainer(logger=False, enable_checkpointing=False).fit(m.OSELMModule(), m.VoiceDataModule(sys.argv[1]))
"""


def main(names: list[str]) -> None:
    print("| Corpus | First `train` | `train` | Own Trainer | First `evaluate` | `evaluate` ", end="")
    print("| `inspect` | `predict` | `update` | `forget` |\n" + "|---" * 10 + "|")
    ten_more = corpus("10", [5] * 10, 10)
    for name in names:
        count = len(CORPORA[name])
        manifest = corpus(name, CORPORA[name], count)
        with tempfile.TemporaryDirectory() as scratch:
            run = Path(scratch, "run")
            commands = [
                (*MVPD, "train", "--data", manifest, "--out", run),
                (*MVPD, "train", "--data", manifest),
                (sys.executable, "-c", PLAIN_TRAINER, manifest),
                (*MVPD, "evaluate", "--data", manifest),
                (*MVPD, "evaluate", "--data", manifest),
                (*MVPD, "inspect", manifest),
                (*MVPD, "predict", run, manifest.parent),
                (*MVPD, "update", run, "--data", ten_more),
                (*MVPD, "forget", run, "--speaker", f"{count}-0"),
            ]
            print(f"| {name} |", end="")
            for command in commands:
                print(f" {cost(*command, cache=Path(scratch, 'cache'))} |", end="", flush=True)
            print()


if __name__ == "__main__":
    main(sys.argv[1:] or list(CORPORA))
