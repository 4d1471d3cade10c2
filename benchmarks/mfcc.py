"""The paper's features as models compute them, against librosa and stock torchaudio, on seeded noise.

Ours is the `Extractor` of `experiment=paper`, with its padding, tiles and levelling. The peers only take the mean of
their MFCCs, and each is timed both on one batch and on a few clips at a time.
"""

from collections.abc import Callable
from functools import partial

import librosa
import numpy as np
import torch

from benchmarks.stock import FRAMING, RATE, StockMFCCMean
from benchmarks.timing import mean_time
from mvpd_torch.config import PAPER_FEATURES, VOWEL
from mvpd_torch.dataset.extractor import Extractor, Recipe

WORKLOADS = {"382 × 5 s": (382, 5 * RATE), "1 × 1 s": (1, RATE)}
FEW = 4  # clips, which stay in the processor's cache


def with_librosa(clips: np.ndarray) -> np.ndarray:
    emphasised = librosa.effects.preemphasis(clips, coef=0.95, zi=np.zeros((len(clips), 1), clips.dtype))
    options = {"window": np.hamming(FRAMING["win_length"]), "htk": True, "norm": None, "fmax": PAPER_FEATURES.band}
    mel = librosa.feature.melspectrogram(y=emphasised, sr=RATE, **options, **FRAMING)
    return librosa.feature.mfcc(S=np.log(mel), n_mfcc=13).mean(axis=2)


def best_time(peer: Callable[[np.ndarray], object], clips: np.ndarray) -> float:
    tiles = np.split(clips, range(FEW, len(clips), FEW))
    return min(mean_time(partial(peer, clips)), mean_time(lambda: list(map(peer, tiles))))


@torch.inference_mode()
def main() -> None:
    np.empty(30_000_000, np.uint8)  # as `Reader` does; it speeds the allocator up for all three
    ours, stock = Extractor(Recipe(VOWEL, VOWEL, PAPER_FEATURES)), StockMFCCMean()
    peers = with_librosa, lambda clips: stock(torch.from_numpy(clips)).numpy()
    print(f"{torch.get_num_threads()} threads\n")
    print("| Clips | Ours | librosa | Stock torchaudio | Largest difference |\n|---|---|---|---|---|")
    for name, shape in WORKLOADS.items():
        clips = np.random.default_rng(0).standard_normal(shape, np.float32)
        extract = partial(ours, list(clips), [""] * len(clips))
        # The first coefficient is the level, which ours takes off.
        difference = max(abs(extract()[:, 0] - peer(clips))[:, 1:].max() for peer in peers)
        if not difference < 0.05:
            raise SystemExit(f"The results disagree by {difference:.3g} on {name}")
        own, times = mean_time(extract), [best_time(peer, clips) for peer in peers]
        cells = " | ".join(f"{1000 * time:.4g} ms ({time / own:.1f}×)" for time in times)
        print(f"| {name} | {1000 * own:.3g} ms | {cells} | {difference:.0e} |")


if __name__ == "__main__":
    main()
