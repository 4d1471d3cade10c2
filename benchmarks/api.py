"""The Python interfaces, once imported, on synthetic inputs."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import torch

from benchmarks.processes import MVPD, RATE, corpus, cost
from benchmarks.timing import mean_time
from mvpd_torch import OSELMClassifier, OSELMRegressor, extract_features, load
from mvpd_torch.audio import decode


def main(run: Path) -> None:
    manifest = corpus("400", [5] * 400, 400)
    cost(*MVPD, "train", "--data", manifest, "--out", run)
    detector = load(run)
    clips = torch.from_numpy(np.concatenate([decode(manifest.parent / f"{n}.wav").samples for n in range(100)]))
    x = np.random.default_rng(0).normal(size=(100_000, 40))
    calls = {
        "`load`": partial(load, run),
        "The detector on one clip of 5 s": partial(detector.assess, clips[0], RATE),
        "The detector on 100 such clips": partial(detector.assess, clips, RATE),
        "`extract_features` on one such clip": partial(extract_features, clips[0], RATE),
    }
    for kind, y in ((OSELMClassifier, x[:, 0] > 0), (OSELMRegressor, x[:, 0])):
        name, fitted = kind.__name__, kind().fit(x[:1000], y[:1000])
        calls |= {
            f"`{name}.fit`, 150 × 40": partial(kind().fit, x[:150], y[:150]),
            f"`{name}.fit`, 100,000 × 40": partial(kind().fit, x, y),
            f"`{name}.predict`, one row": partial(fitted.predict, x[:1]),
            f"`{name}.predict`, 100,000 × 40": partial(fitted.predict, x),
            f"`{name}.partial_fit`, one row": partial(fitted.partial_fit, x[:1], y[:1]),
        }
    print("| Call | Time |\n|---|---|")
    for name, call in calls.items():
        print(f"| {name} | {1000 * mean_time(call):.4g} ms |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch, "run"))
