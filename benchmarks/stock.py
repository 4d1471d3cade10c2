"""The paper's features from torchaudio's own transforms."""

from functools import partial

import torch
from torch import Tensor, nn
from torchaudio.transforms import MFCC, Preemphasis

from mvpd_torch.config import PAPER_FEATURES

RATE = 16000
FRAMING = {"n_fft": 512, "win_length": 400, "hop_length": 160, "n_mels": 40, "center": False}


class StockMFCCMean(nn.Sequential):
    """(batch, time) -> (batch, 13)."""

    def __init__(self) -> None:
        options = {"window_fn": partial(torch.hamming_window, periodic=False), "f_max": PAPER_FEATURES.band}
        super().__init__(Preemphasis(0.95), MFCC(RATE, 13, log_mels=True, melkwargs=FRAMING | options))

    def forward(self, clips: Tensor) -> Tensor:
        return super().forward(clips).mean(2)
