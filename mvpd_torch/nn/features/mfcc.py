"""The paper's features: pre-emphasis, Hamming window, FFT, HTK mel filters, logarithm, DCT."""

from functools import partial

import torch
from torch import Tensor, nn
from torchaudio.functional import create_dct, preemphasis

from mvpd_torch.errors import MvpdError
from mvpd_torch.nn.features.spectra import STFT, mel_filters, squared_magnitude
from mvpd_torch.nn.features.waveforms import as_float, require_length

PREEMPHASIS = 0.95
FLOOR = 1e-12  # of a clip's own strongest band: it keeps the logarithm of digital silence finite
CPU_TILE = 320_000  # samples whose intermediate results stay in a CPU's cache


class MelEnergies(nn.Module):
    """The steps before the logarithm: (batch, time) -> (batch, frames, n_mels)."""

    filters: Tensor

    def __init__(
        self, sample_rate: int, n_fft: int, win_length: int, hop_length: int, n_mels: int, f_max: float
    ) -> None:
        super().__init__()
        if not 0 < win_length <= n_fft or hop_length < 1 or n_mels < 1:
            raise MvpdError(
                f"win_length={win_length}, hop_length={hop_length} and n_mels={n_mels} must be positive, "
                f"and win_length at most n_fft={n_fft}."
            )
        if not 0 < f_max <= sample_rate / 2:
            raise MvpdError(f"f_max={f_max} must be positive and at most half of sample_rate={sample_rate}.")
        self.stft = STFT(n_fft, win_length, hop_length, partial(torch.hamming_window, periodic=False))
        filters = mel_filters(n_fft, sample_rate, f_max, n_mels)
        self.register_buffer("filters", filters, persistent=False)
        # The low and the high filters share few bins, so two small products cost half of the whole one.
        self.blocks = []
        for mels in torch.arange(n_mels).tensor_split(min(2, n_mels)):
            bins = filters[:, mels].any(1).nonzero()
            self.blocks.append(tuple(slice(int(used[0]), int(used[-1]) + 1) for used in (bins, mels)))

    def forward(self, waveforms: Tensor) -> Tensor:
        power = squared_magnitude(self.stft(preemphasis(waveforms, PREEMPHASIS)))
        return torch.cat([power[..., bins] @ self.filters[bins, mels] for bins, mels in self.blocks], -1)


def dct_matrix(n_mfcc: int, n_mels: int) -> Tensor:
    """The orthonormal DCT-II, (n_mels, n_mfcc)."""
    if not 0 < n_mfcc <= n_mels:
        raise MvpdError(f"n_mfcc={n_mfcc} must be between 1 and n_mels={n_mels}.")
    return create_dct(n_mfcc, n_mels, norm="ortho").contiguous()


class MFCC(nn.Module):
    """Mel-frequency cepstral coefficients: (..., time) -> (..., n_mfcc, frames).

    Frames are not centred, so there are `1 + (time - n_fft) // hop_length` of them. A clip's
    coefficients do not depend on its batch mates, and its gain moves only the first.

    Args:
        sample_rate: of the waveforms, in Hz.
        n_mfcc: the number of coefficients.
        n_fft: the size of the FFT, in samples.
        win_length: the length of a frame's window, in samples.
        hop_length: the step from one frame to the next, in samples.
        n_mels: the number of mel filters.
        f_max: the highest frequency analysed, in Hz.

    >>> MFCC()(torch.ones(2, 16000)).shape
    torch.Size([2, 13, 97])
    """

    dct: Tensor

    def __init__(
        self,
        sample_rate: int = 16000,
        n_mfcc: int = 13,
        n_fft: int = 512,
        win_length: int = 400,
        hop_length: int = 160,
        n_mels: int = 40,
        f_max: float | None = None,
    ) -> None:
        super().__init__()
        self.sample_rate = sample_rate
        f_max = sample_rate / 2 if f_max is None else f_max
        self.mel = MelEnergies(sample_rate, n_fft, win_length, hop_length, n_mels, f_max)
        self.register_buffer("dct", dct_matrix(n_mfcc, n_mels), persistent=False)

    def forward(self, waveforms: Tensor) -> Tensor:
        waveforms = torch.atleast_1d(as_float(waveforms, self.dct.dtype))
        *leading, time = waveforms.shape
        require_length(time, self.mel.stft.n_fft, self.sample_rate)
        clips = waveforms.reshape(-1, time)
        if clips.numel() == 0:
            raise MvpdError("waveforms: the batch is empty; pass at least one clip.")
        # A traced graph must not depend on the batch's shape.
        tiled = clips.device.type == "cpu" and not torch.compiler.is_compiling()
        tiles = clips.split(max(1, CPU_TILE // time)) if tiled else [clips]
        coefficients = torch.cat([self.cepstra(self.mel(tile)) for tile in tiles]).mT
        return coefficients.reshape(*leading, *coefficients.shape[1:])

    def cepstra(self, energies: Tensor) -> Tensor:
        """The steps after `mel`: (batch, frames, n_mels) -> (batch, frames, n_mfcc)."""
        floor = FLOOR * energies.amax((1, 2), keepdim=True) + torch.finfo(energies.dtype).tiny
        return torch.maximum(energies, floor).log() @ self.dct
