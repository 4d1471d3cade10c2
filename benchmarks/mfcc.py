"""MFCC against librosa and stock torchaudio, all set to the paper's steps, on seeded noise."""

import argparse
from functools import partial

import numpy as np
import torch
import torchaudio

from benchmarks.timing import mean_time
from mvpd_torch.nn.features import MFCC

RATE = 16000
FRAMING = {"n_fft": 512, "win_length": 400, "hop_length": 160, "n_mels": 40, "center": False}
WORKLOADS = {"382 × 5 s": (382, 5 * RATE), "1 × 1 s": (1, RATE)}


def with_librosa(clips: np.ndarray) -> np.ndarray:
    import librosa

    emphasised = librosa.effects.preemphasis(clips, coef=0.95, zi=np.zeros((len(clips), 1)))
    window = np.hamming(FRAMING["win_length"])
    mel = librosa.feature.melspectrogram(y=emphasised, sr=RATE, window=window, htk=True, norm=None, **FRAMING)
    return librosa.feature.mfcc(S=np.log(mel), n_mfcc=13)


def stock_torchaudio() -> torch.nn.Module:
    window = partial(torch.hamming_window, periodic=False)
    mfcc = torchaudio.transforms.MFCC(RATE, 13, log_mels=True, melkwargs={**FRAMING, "window_fn": window})
    return torch.nn.Sequential(torchaudio.transforms.Preemphasis(0.95), mfcc)


@torch.inference_mode()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", type=torch.device, default="cpu", help="on CUDA, our CPU run replaces librosa")
    device = parser.parse_args().device
    ours, stock = MFCC().to(device), stock_torchaudio().to(device)
    print(f"{device}, {torch.get_num_threads()} threads\n")
    on_cpu = MFCC()
    cpu_name, cpu_peer = (
        ("librosa", with_librosa)
        if device.type == "cpu"
        else ("Our CPU", lambda a: on_cpu(torch.from_numpy(a)).numpy())
    )
    print(f"| Clips | `MFCC` | {cpu_name} | Stock torchaudio | Largest difference |\n|---|---|---|---|---|")
    for name, shape in WORKLOADS.items():
        array = np.random.default_rng(0).standard_normal(shape, np.float32)
        clips = torch.from_numpy(array).to(device)
        result = ours(clips).cpu().numpy()
        difference = max(abs(result - peer).max() for peer in (cpu_peer(array), stock(clips).cpu().numpy()))
        if not difference < 0.05:
            raise SystemExit(f"The results disagree by {difference:.3g} on {name}")
        calls = partial(ours, clips), partial(cpu_peer, array), partial(stock, clips)
        own, *peers = (mean_time(call, device) for call in calls)
        cells = " | ".join(f"{1000 * peer:.4g} ms ({peer / own:.1f}×)" for peer in peers)
        print(f"| {name} | {1000 * own:.3g} ms | {cells} | {difference:.0e} |")


if __name__ == "__main__":
    main()
