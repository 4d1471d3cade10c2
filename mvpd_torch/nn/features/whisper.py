"""Features from the first layers of Whisper's frozen encoder (Radford et al. 2022)."""

from collections.abc import Mapping
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import gelu, layer_norm, linear, pad, scaled_dot_product_attention
from torchaudio.functional import melscale_fbanks

from mvpd_torch.config import MAX_RATE, MIN_RATE, PASSBAND, FeatureConfig
from mvpd_torch.errors import MvpdError
from mvpd_torch.nn.features.sketch import Sketch
from mvpd_torch.nn.features.spectra import STFT, squared_magnitude
from mvpd_torch.nn.features.track import Track
from mvpd_torch.nn.features.waveforms import checked_signal

HEAD_WIDTH = 64  # in every size of Whisper
RATE, N_FFT, HOP = 16_000, 400, 160  # of the spectra that Whisper learned from
LEVEL = 0.01  # the mean power of a mel band in speech at a usual level
LOUD = 0.05  # of the mean power; softer frames are pauses


class EncoderFamily(NamedTuple):
    """What is taken from an encoder. Layers count from 1."""

    pooled: tuple[int, ...]  # the layers whose states are averaged over time
    with_spread: bool  # whether their log SDs are features too
    sketched: int  # the layer that tells which text is spoken, or 0 for none
    window: int  # frames of 10 ms that the encoder hears at once
    floor: float  # of the mean power; it hides room noise, and takes the place of Whisper's own at 80 dB

    @property
    def layers(self) -> int:
        return max(*self.pooled, self.sketched)


ENCODER_FAMILIES = {
    "layers_2_3": EncoderFamily(pooled=(2, 3), with_spread=False, sketched=4, window=250, floor=1e-4),
    "layer_2": EncoderFamily(pooled=(2,), with_spread=True, sketched=0, window=100, floor=1e-3),
}
USUAL_FAMILY = ENCODER_FAMILIES[FeatureConfig.encoder_family]


def weight_shapes(width: int, mels: int, layers: int = USUAL_FAMILY.layers) -> dict[str, tuple[int, ...]]:
    """The tensors that `Encoder` reads, by their names within a Whisper encoder of this size."""
    matrices: dict[str, tuple[int, ...]] = {"conv1": (width, mels, 3), "conv2": (width, width, 3)}
    for layer in range(layers):
        parts: dict[str, tuple[int, ...]] = {
            f"self_attn.{part}_proj": (width, width) for part in ("q", "k", "v", "out")
        }
        parts |= {"self_attn_layer_norm": (width,), "final_layer_norm": (width,)}
        parts |= {"fc1": (4 * width, width), "fc2": (width, 4 * width)}
        matrices |= {f"layers.{layer}.{part}": shape for part, shape in parts.items()}
    weights = {f"{name}.weight": shape for name, shape in matrices.items()}
    biases = {f"{name}.bias": shape[:1] for name, shape in matrices.items() if not name.endswith("k_proj")}
    return weights | biases | {"embed_positions.weight": (1500, width)}


class WhisperFeatures(nn.Module):
    """The encoder's states, pooled over time, whatever a take's batch mates, padding or gain."""

    def __init__(self, weights: Mapping[str, Tensor], sample_rate: int, family: EncoderFamily = USUAL_FAMILY) -> None:
        super().__init__()
        if not MIN_RATE <= sample_rate <= MAX_RATE:
            raise MvpdError(f"sample_rate={sample_rate}: use a value from {MIN_RATE} to {MAX_RATE}.")
        self.sample_rate = sample_rate
        self.family = family
        self.encoder = Encoder(weights, family.layers)
        self.mel = MelPower(sample_rate, self.encoder.mels)
        self.sketch = Sketch(self.encoder.width)
        self.names = [
            f"whisper.layer{layer}_unit{unit}_{statistic}"
            for statistic in ("mean", "sd")[: 1 + family.with_spread]
            for layer in family.pooled
            for unit in range(self.encoder.width)
        ]

    def forward(self, waveforms: Tensor, lengths: Tensor | None = None, with_sketch: bool = False) -> Tensor:
        """(batch, time) at `sample_rate`, and lengths in samples (batch,) -> (batch, len(names)).

        `with_sketch` appends the columns of a `Sketch`, which costs a further layer.
        """
        family = self.family
        power = self.mel(checked_signal(waveforms, lengths, self.sample_rate, self.mel.filters.dtype)).relative()
        windows, counts = _windows(power, family.window)
        spectra = whisper_scale(LEVEL * (windows + family.floor)).flatten(0, 1)
        layers = self.encoder(spectra, family.layers if with_sketch else max(family.pooled))
        states = [layer.reshape(len(windows), -1, self.encoder.width) for layer in layers]  # (batch, steps, width)
        steps = torch.arange(states[0].shape[1], device=windows.device)
        covered = steps < counts * family.window // 2  # (batch, steps)

        pooled = torch.cat([states[layer - 1] for layer in family.pooled], 2)
        shares = (covered / covered.sum(1, keepdim=True))[:, None].to(pooled.dtype)
        parts = [shares @ pooled]
        if family.with_spread:
            parts.append(((shares @ (pooled - parts[0]).square()).sqrt() + 1e-3).log())
        if with_sketch:
            heard = torch.where(counts > 1, counts * family.window, power.lengths[:, None]) // 2  # without any repeat
            loud = (windows.mean(3).view(len(windows), -1, 2).mean(2) > LOUD) & (steps < heard)
            parts.append(self.sketch(states[family.sketched - 1], loud, heard[:, 0])[:, None])
        return torch.cat(parts, 2)[:, 0]


def whisper_scale(power: Tensor) -> Tensor:
    """From mel power to the encoder's input."""
    return power.log10() / 4 + 1


def _windows(frames: Track, window: int) -> tuple[Tensor, Tensor]:
    """Windows that cover each take (batch, windows, window, mels), and how many of them count (batch, 1).

    The encoder hears each frame's position, so a partly filled window would give away the take's length.
    The windows therefore overlap evenly, and a take shorter than one is repeated.
    """
    batch, steps, _ = frames.values.shape
    device, lengths = frames.values.device, frames.lengths[:, None]
    counts = -(-lengths // window)
    starts = torch.arange(-(-steps // window), device=device) * (lengths - window) // (counts - 1).clamp(min=1)
    positions = (starts.clamp(min=0)[..., None] + torch.arange(window, device=device)) % lengths[..., None]
    return frames.values[torch.arange(batch, device=device)[:, None, None], positions], counts


class MelPower(nn.Module):
    """Whisper's mel spectra, which are empty above the recording's band.

    Frames last as long at any sample rate, which gives the spectra of resampled audio without resampling it.
    """

    filters: Tensor

    def __init__(self, sample_rate: int, mels: int) -> None:
        super().__init__()
        n_fft = round(N_FFT * sample_rate / RATE)
        self.stft = STFT(n_fft, n_fft, round(HOP * sample_rate / RATE))
        filters = melscale_fbanks(N_FFT // 2 + 1, 0, RATE / 2, mels, RATE, norm="slaney", mel_scale="slaney")
        self.register_buffer("filters", filters[: round(PASSBAND * n_fft)], persistent=False)

    def forward(self, signal: Track) -> Track:
        spectra = self.stft(signal.values[..., 0])[..., : len(self.filters)]
        return self.stft.track(signal, squared_magnitude(spectra) @ self.filters)


class Encoder(nn.Module):
    """The convolutions and the first layers. The weights follow `.to()` but stay out of the state dict."""

    def __init__(self, weights: Mapping[str, Tensor], layers: int) -> None:
        super().__init__()
        self.width, self.mels, _ = weights["conv1.weight"].shape
        for name in weight_shapes(self.width, self.mels, layers):
            self.register_buffer(name.replace(".", "_"), weights[name].float(), persistent=False)

    def forward(self, spectra: Tensor, layers: int) -> list[Tensor]:
        """(batch, frames, mels) -> the states after each of the first `layers`, (batch, frames / 2, width)."""
        states = self._convolve(self._convolve(spectra, "conv1", stride=1), "conv2", stride=2)
        states = states + self._weights("embed_positions")[0][: states.shape[1]]
        after = [states]
        for layer in range(layers):
            after.append(self._layer(after[-1], f"layers_{layer}"))
        return after[1:]

    def _convolve(self, states: Tensor, name: str, stride: int) -> Tensor:
        """As a matrix product, since on CUDA `conv1d` rounds its inputs to three digits by default."""
        weight, bias = self._weights(name)
        return gelu(linear(pad(states, (0, 0, 1, 1)).unfold(1, 3, stride).flatten(2), weight.flatten(1), bias))

    def _layer(self, states: Tensor, layer: str) -> Tensor:
        def project(values: Tensor, part: str) -> Tensor:
            return linear(values, *self._weights(f"{layer}_{part}"))

        def normalise(values: Tensor, part: str) -> Tensor:
            return layer_norm(values, (self.width,), *self._weights(f"{layer}_{part}"))

        normal = normalise(states, "self_attn_layer_norm")
        heads = (project(normal, f"self_attn_{part}_proj").unflatten(2, (-1, HEAD_WIDTH)) for part in "qkv")
        attended = scaled_dot_product_attention(*(part.transpose(1, 2) for part in heads))
        states = states + project(attended.transpose(1, 2).flatten(2), "self_attn_out_proj")
        return states + project(gelu(project(normalise(states, "final_layer_norm"), "fc1")), "fc2")

    def _weights(self, name: str) -> tuple[Tensor, Tensor | None]:
        """A part's weight, and its bias if it has one."""
        return getattr(self, f"{name}_weight"), getattr(self, f"{name}_bias", None)
