"""Short-time spectra, and torchaudio's mel filters."""

import warnings
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn.functional import pad
from torchaudio.functional import melscale_fbanks

from mvpd_torch.errors import MvpdError
from mvpd_torch.nn.features.track import Track


class STFT(nn.Module):
    """Complex spectra of whole frames: (batch, time) -> (batch, frames, n_fft // 2 + 1).

    They are those of torchaudio's `Spectrogram` with `center=False`, which `torch.compile` cannot trace.
    """

    window: Tensor  # (n_fft,), with zeros on both sides of its `win_length`

    def __init__(
        self, n_fft: int, win_length: int, hop_length: int, window: Callable[..., Tensor] = torch.hann_window
    ) -> None:
        super().__init__()
        self.n_fft, self.hop_length, spare = n_fft, hop_length, n_fft - win_length
        self.register_buffer("window", pad(window(win_length), (spare // 2, spare - spare // 2)), persistent=False)

    def forward(self, waveforms: Tensor) -> Tensor:
        return torch.fft.rfft(waveforms.unfold(-1, self.n_fft, self.hop_length) * self.window)

    def track(self, signal: Track, values: Tensor) -> Track:
        """Values computed from this transform's frames of `signal`."""
        return signal.framed(values, self.n_fft, self.hop_length)


def squared_magnitude(spectra: Tensor) -> Tensor:
    """The same as `spectra.abs() ** 2`, several times faster."""
    real, imaginary = torch.view_as_real(spectra).square().unbind(-1)
    return real + imaginary


def mel_filters(n_fft: int, sample_rate: int, f_max: float, n_mels: int) -> Tensor:
    """Triangles on the HTK mel scale, from 0 to `f_max` Hz: (n_fft // 2 + 1, n_mels)."""
    bins = n_fft // 2 + 1
    even_rate = round(sample_rate * 2 * (bins - 1) / n_fft)  # an odd FFT stops short of half the rate
    with warnings.catch_warnings(action="ignore"):  # it only warns of what is raised below
        filters = melscale_fbanks(bins, 0.0, f_max, n_mels, even_rate, mel_scale="htk")
    if empty := int((filters.amax(0) == 0).sum()):
        raise MvpdError(
            f"n_mels={n_mels} leaves {empty} mel filters empty with an FFT of {n_fft} points; "
            "use fewer filters or a longer frame."
        )
    return filters
