"""Check and time a GPU against this machine's CPU, on generated audio and with no download.

The tensor rows need only torch and torchaudio. The tests and the `train` row run if the package's other dependencies
and pytest are installed. The exit status is 1 if anything fails or disagrees.
"""

import argparse
import math
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from pathlib import Path
from time import perf_counter

import torch
from torch import Tensor

from benchmarks.stock import RATE, StockMFCCMean
from benchmarks.timing import CPU, mean_time
from mvpd_torch.config import PAPER_FEATURES, FeatureConfig
from mvpd_torch.nn.augmentation import Augmentation
from mvpd_torch.nn.features import Features
from mvpd_torch.nn.features.whisper import WhisperFeatures, weight_shapes
from mvpd_torch.nn.oselm import OSELM
from mvpd_torch.nn.transfer import send

Work = Callable[[], Tensor]
Job = Callable[[torch.device], Work]  # prepares the work for a device

SECONDS = 5
TILE = {"cpu": 4, "cuda": 100}  # clips: about the tiles of `dataset.extractor`
TOLERANCE = 0.01  # on 99% of the values, since rounding may tip a frame's choice of pitch
TEST_SECONDS = 300
CUDA_TESTS = ("cuda", "features", "augmentation", "mfcc", "measures", "oselm", "fit", "whisper")
ROOT = Path(__file__).parents[1]


def vowels(count: int) -> Tensor:
    """Harmonics with vibrato, in noise that is stronger in every other one: (count, time)."""
    random, time = torch.Generator().manual_seed(0), torch.arange(SECONDS * RATE) / RATE
    pitch = 100 + 140 * torch.rand(count, 1, generator=random)
    angle = 2 * math.pi * pitch * time + pitch / 500 * torch.sin(2 * math.pi * 5 * time)
    clips = torch.randn(angle.shape, generator=random) * (0.03 + 0.1 * (torch.arange(count)[:, None] % 2))
    for number in range(1, 13):
        clips += torch.cos(number * angle + 0.3 * number**2) / number
    return clips


def jobs(clips: Tensor, hidden: int) -> dict[str, Job]:
    """Each starts from waveforms or rows on the host, so the copy to the device counts."""

    def extraction(module: Callable[[], torch.nn.Module], some: Tensor) -> Job:
        def prepare(device: torch.device) -> Work:
            features = module().to(device)
            return lambda: torch.cat([features(send(tile, device)) for tile in some.split(TILE[device.type])])

        return prepare

    def with_copies(device: torch.device) -> Work:
        features, augmentation = Features(FeatureConfig()).to(device), Augmentation(RATE, 2).to(device)

        def versions(seeds: Tensor) -> Tensor:
            batch = send(clips[seeds], device)
            copies, _ = augmentation(batch, torch.full([len(batch)], batch.shape[1]), seeds.tolist())
            return torch.cat([features(batch)[:, None], features(copies.flatten(0, 1)).unflatten(0, (-1, 2))], 1)

        return lambda: torch.cat([versions(seeds) for seeds in torch.arange(len(clips)).split(TILE[device.type])])

    def learned(rows: Tensor, chunk: int) -> Tensor:
        """The outputs of a network that has learned the rows, whose classes alternate."""
        rows = (rows - rows.mean(0)) / (rows.std(0) + 0.01) * 0.4 * math.sqrt(3 / rows.shape[1])
        targets = torch.eye(2, device=rows.device).repeat(len(rows) // 2, 1) * 2 - 1
        model = OSELM(rows.shape[1], hidden, 2, ridge=10.0, activation="tanh").to(rows.device)
        for part in zip(rows.split(chunk), targets.split(chunk), strict=True):
            model.partial_fit(*part)
        return model(rows[:64])

    def learning(count: int, chunk: int) -> Job:
        rows = torch.randn(count, 160, generator=torch.Generator().manual_seed(0))
        return lambda device: lambda: learned(send(rows, device), chunk)

    def whole(device: torch.device) -> Work:
        extract = with_copies(device)
        return lambda: learned(extract().transpose(0, 1).flatten(0, 1), 96)

    count, few = len(clips), max(len(clips) // 4, 1)
    return {
        f"The paper's features, {count} clips": extraction(lambda: Features(PAPER_FEATURES), clips),
        f"The default features, {count} clips": extraction(lambda: Features(FeatureConfig()), clips),
        "The same, with two edited copies each": with_copies,
        f"Whisper's layers, random weights, {few} clips": extraction(random_whisper, clips[:few]),
        f"OSELM, {hidden} units, {8 * count} rows in chunks of 32": learning(8 * count, 32),
        f"OSELM, {hidden} units, {40 * count} rows in chunks of 4096": learning(40 * count, 4096),
        f"From {count} waveforms to a model": whole,
    }


def random_whisper() -> WhisperFeatures:
    """Of the size of whisper-base."""
    random = torch.Generator().manual_seed(0)
    weights = {name: 0.03 * torch.randn(shape, generator=random) for name, shape in weight_shapes(512, 80).items()}
    return WhisperFeatures(weights, RATE)


@torch.inference_mode()
def tensor_rows(device: torch.device, quick: bool) -> Iterator[tuple[str, bool]]:
    """A line of the table for each job, and whether the two devices agree on it."""
    clips, seconds = (vowels(4), 0) if quick else (vowels(400), 1)
    stock, tiles = StockMFCCMean().to(device), clips.split(TILE[device.type])
    stock_time = mean_time(lambda: [stock(send(tile, device)) for tile in tiles], device, seconds)
    for index, (name, job) in enumerate(jobs(clips, 50 if quick else 2000).items()):
        work, on_cpu = job(device), job(CPU)
        own = mean_time(work, device, seconds)
        found, (expected, cpu) = work().cpu(), second_call(on_cpu)
        difference = float((found - expected).abs().flatten().quantile(0.99))
        against_stock = f"{1000 * stock_time:.4g} ms ({stock_time / own:.1f}×)" if index == 0 else ""
        times = f"{1000 * own:.4g} ms | {1000 * cpu:.4g} ms ({cpu / own:.1f}×) | {against_stock}"
        yield f"| {name} | {times} | {difference:.0e} |", difference < TOLERANCE


def second_call(work: Work) -> tuple[Tensor, float]:
    """The result and the seconds of a warm call. More calls would take a small CPU too long."""
    work()
    start = perf_counter()
    return work(), perf_counter() - start


def training_row(device: torch.device, quick: bool) -> str:
    from benchmarks.processes import MVPD, corpus, cost

    files = 20 if quick else 1000
    train = (*MVPD, "train", "--data", corpus(str(files), [SECONDS] * files, files))
    own, cpu = (cost(*train, f"trainer.accelerator={place.type}").seconds for place in (device, CPU))
    return f"| Cold `mvpd train`, {files} files | {own:.1f} s | {cpu:.1f} s ({cpu / own:.1f}×) | | |"


def tests_pass(device: torch.device, quick: bool) -> bool:
    """On the CPU, the tests of CUDA run under their stand-in."""
    files = [f"tests/test_{name}.py" for name in CUDA_TESTS[: 1 if quick else None]]
    chosen = "cuda and not pretend" if device.type == "cuda" else "pretend"
    try:
        command = [sys.executable, "-m", "pytest", "-q", "-k", chosen, *files]
        return subprocess.run(command, cwd=ROOT, timeout=TEST_SECONDS).returncode == 0
    except subprocess.TimeoutExpired:
        print(f"The tests were stopped after {TEST_SECONDS} s.")
        return False


def main(device: torch.device, quick: bool) -> int:
    if device.type == "cuda" and not torch.cuda.is_available():
        print("torch finds no CUDA device, so nothing was checked. `--device cpu --quick` tries this script alone.")
        return 1
    missing = [name for name in ("av", "hydra", "lightning", "soxr", "pytest") if not find_spec(name)]
    if missing:
        print(f"Without {', '.join(missing)}, the tests and the `train` row are left out.")
    passed = bool(missing) or tests_pass(device, quick)
    name = torch.cuda.get_device_name(device) if device.type == "cuda" else "CPU, in place of a GPU"
    print(
        f"\ntorch {torch.__version__}; synthetic clips of {SECONDS} s. Brackets say how many times longer than ours.\n"
    )
    print(f"| Work | {name} | CPU, {torch.get_num_threads()} threads | Stock torchaudio | Difference |\n{'|---' * 5}|")
    for line, agrees in tensor_rows(device, quick):
        print(line if agrees else f"{line} DISAGREES", flush=True)
        passed &= agrees
    if not missing:
        with tempfile.TemporaryDirectory() as scratch:
            os.environ["MVPD_CACHE_DIR"] = scratch  # for the generated files
            print(training_row(device, quick))
    print("\nEvery check that ran has passed." if passed else "\nSome checks FAILED.")
    return int(not passed)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", type=torch.device, default="cuda")
    parser.add_argument("--quick", action="store_true", help="tiny sizes, whose times mean nothing")
    sys.exit(main(**vars(parser.parse_args())))
