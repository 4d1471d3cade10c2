"""The default features against openSMILE's eGeMAPS: the same decoded SVD voices, one thread each."""

import time

import opensmile
import torch
from torch.nn.utils.rnn import pad_sequence

from benchmarks.praat import RATE, cohort_voices
from mvpd_torch.config import FeatureConfig
from mvpd_torch.nn.features import Features

TILE = 16  # voices, about 20 s of audio


@torch.inference_mode()
def main() -> None:
    torch.set_num_threads(1)
    voices = sorted((torch.from_numpy(voice / abs(voice).max()) for voice in cohort_voices()), key=len)
    seconds = sum(map(len, voices)) / RATE
    features = Features(FeatureConfig(sample_rate=RATE))
    smile = opensmile.Smile(opensmile.FeatureSet.eGeMAPSv02, opensmile.FeatureLevel.Functionals)
    tiles = [voices[start : start + TILE] for start in range(0, len(voices), TILE)]
    systems = {
        "openSMILE eGeMAPS": lambda tile: [smile.process_signal(0.9 * voice.numpy(), RATE) for voice in tile],
        "`Features`, in tiles": lambda tile: features(pad_sequence(tile, True), torch.tensor([*map(len, tile)])),
        "`Features`, one voice at a time": lambda tile: [features(voice) for voice in tile],
    }
    times = {}
    for name, extract in systems.items():
        extract(tiles[0])
        start = time.perf_counter()
        for tile in tiles:
            extract(tile)
        times[name] = time.perf_counter() - start
    print(f"{len(voices)} voices, {seconds / 60:.0f} minutes\n")
    print("| Extractor | Time | Faster than real time | Faster than eGeMAPS |\n|---|---|---|---|")
    for name, taken in times.items():
        print(f"| {name} | {taken:.1f} s | {seconds / taken:.0f}× | {times['openSMILE eGeMAPS'] / taken:.1f}× |")


if __name__ == "__main__":
    main()
