"""Families for running speech. They weight each frame by how much voice it holds, so pauses hardly enter."""

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool1d, max_pool1d, pad

from mvpd_torch.nn.features.analysis import Analysis, Family, Transforms
from mvpd_torch.nn.features.drift import LOWEST_BIN
from mvpd_torch.nn.features.envelope import Modulation
from mvpd_torch.nn.features.mfcc import dct_matrix
from mvpd_torch.nn.features.peaks import mean_near
from mvpd_torch.nn.features.pitch import BINS
from mvpd_torch.nn.features.spectra import STFT, mel_filters, squared_magnitude
from mvpd_torch.nn.features.track import Track

HALF_LOUD = 0.3  # of the mean power: a frame this loud has half the weight


class Intonation(Family):
    """How F0 moves between voiced frames: which way, and how often by a small or a large step."""

    LAGS = (1, 2, 4, 8)  # frames of 20 ms
    BENDS = (1, 3, 10)  # percent of F0

    def __init__(self, transforms: Transforms) -> None:
        steps = [f"{kind}{20 * lag}ms" for lag in self.LAGS for kind in ("rising", "step", "leap")]
        super().__init__(steps + [f"bend{size}" for size in self.BENDS])

    def forward(self, analysis: Analysis) -> Tensor:
        f0, voicing = analysis.f0, _voicing(analysis)
        pitch, features = f0.values.log(), []
        for lag in self.LAGS:
            step = (pitch - _earlier(pitch, lag)) / (0.02 * lag**0.7)  # in units of a usual step
            shapes = torch.cat([step.tanh(), step.tanh().square(), (step / 4).tanh().square()], -1)
            features.append(_mean(f0.like(shapes), voicing * _earlier(voicing, lag)))
        bend = 100 * (pitch - 2 * _earlier(pitch, 1) + _earlier(pitch, 2))
        bends = f0.like(torch.cat([bend / size for size in self.BENDS], -1).tanh().square())
        return torch.cat([*features, _mean(bends, voicing * _earlier(voicing, 1) * _earlier(voicing, 2))], 1)


class Contrast(Family):
    """How far each of the first harmonics stands above the valley after it, in loud frames."""

    HARMONICS = 10
    FLOOR = 0.03  # of the mean power; it hides room noise

    def __init__(self, transforms: Transforms) -> None:
        super().__init__(f"h{number + 1}_{kind}" for kind in ("mean", "sd") for number in range(self.HARMONICS))

    def forward(self, analysis: Analysis) -> Tensor:
        f0, power = analysis.f0, analysis.spectrum.power.values
        numbers = torch.arange(2 * self.HARMONICS, device=power.device) / 2 + 1  # each harmonic, then its valley
        bins = f0.values / analysis.transforms.narrowband.spacing * numbers
        levels = (mean_near(power, bins) + self.FLOOR).log()
        contrast, loudness = levels[..., ::2] - levels[..., 1::2], _loudness(_voice_band(analysis))
        mean = _mean(f0.like(contrast), loudness)
        variance = _mean(f0.like((contrast - mean[:, None]).square()), loudness)
        return torch.cat([mean, (variance + 1e-4).log() / 2], 1)


class Pulsing(Modulation):
    """The modulation of each band while that band sounds, relative to its level at the time."""

    def forward(self, analysis: Analysis) -> Tensor:
        envelopes = analysis.envelopes
        amplitude = envelopes.values.sqrt()
        spectra = squared_magnitude(self.stft((amplitude / envelopes.mean(amplitude)[:, None]).mT)).transpose(1, 2)
        level = 4 * spectra[..., :1] / self.WINDOW**2  # (batch, frames, bands, 1): one where the band is at its mean
        depth = (4 * spectra @ self.octaves / (level + 0.2) + 1e-4).log()
        weights = (level / (level + 1)).expand_as(depth)
        return _mean(self.stft.track(envelopes, depth.flatten(2)), weights.flatten(2))


class Texture(Family):
    """The mean responses of fixed random filters, each to about an octave by 50 ms of the spectrogram."""

    FILTERS, FRAMES = 128, 5
    WIDTH = 8.0  # mel bands: the SD of a filter's Gaussian taper
    kernels: Tensor

    def __init__(self, transforms: Transforms) -> None:
        super().__init__(f"filter{number}" for number in range(self.FILTERS))
        self.spectrogram = SpeechSpectrogram(transforms)
        bands = self.spectrogram.bands
        draws = torch.rand(self.FILTERS, self.FRAMES, bands + 1, generator=torch.Generator().manual_seed(0)) - 0.5
        kernels = avg_pool1d(draws, 2, 1)
        distance = torch.arange(bands) - torch.linspace(0, bands, self.FILTERS)[:, None, None]
        # Without most of their average over time, the filters follow changes, which a microphone hardly alters.
        kernels = (kernels - 0.9 * kernels.mean(1, keepdim=True)) * (-0.5 * (distance / self.WIDTH) ** 2).exp()
        kernels /= kernels.norm(dim=(1, 2), keepdim=True)
        self.register_buffer("kernels", kernels.permute(2, 1, 0).flatten(0, 1), persistent=False)

    def forward(self, analysis: Analysis) -> Tensor:
        levels, activity = self.spectrogram(analysis.signal)
        patches = levels.values.unfold(1, self.FRAMES, 1).flatten(2)  # on CUDA, `conv1d` would round to three digits
        responses = levels.framed((patches @ self.kernels).relu(), self.FRAMES)
        middle = self.FRAMES // 2
        return _mean(responses, activity[:, middle:-middle])


class Tempo(Family):
    """How long the level and the spectrum's broad shape stay alike: their correlation with their own past."""

    SHAPES = 6
    LAGS = (3, 6, 10, 15, 22, 30)  # frames of 10 ms
    dct: Tensor

    def __init__(self, transforms: Transforms) -> None:
        super().__init__(f"c{shape}_after{10 * lag}ms" for lag in self.LAGS for shape in range(self.SHAPES))
        self.spectrogram = SpeechSpectrogram(transforms)
        self.register_buffer("dct", dct_matrix(self.SHAPES, self.spectrogram.bands), persistent=False)

    def forward(self, analysis: Analysis) -> Tensor:
        levels, activity = self.spectrogram(analysis.signal)
        shapes = levels.values @ self.dct

        def covariance(lag: int) -> Tensor:
            return _mean(levels.like(shapes * _earlier(shapes, lag)), activity * _earlier(activity, lag))

        variance = covariance(0) + 0.1
        return torch.cat([covariance(lag) / variance for lag in self.LAGS], 1)


class SpeechSpectrogram(nn.Module):
    """Log mel bands every 10 ms, each less its mean, which removes a microphone's colour."""

    MELS, LOWEST_MEL = 80, 6  # those below hold the room's hum and rumble
    TOP = 7200.0  # Hz
    FLOOR = 3e-3  # of the mean power; it hides room noise
    REACH = 10  # frames: a gap counts as speech up to this far from a loud frame
    filters: Tensor

    def __init__(self, transforms: Transforms) -> None:
        super().__init__()
        narrowband = transforms.narrowband
        rate, top = round(narrowband.stft.n_fft * narrowband.spacing), min(self.TOP, float(narrowband.frequencies[-1]))
        self.bands = self.MELS - self.LOWEST_MEL
        self.stft = STFT(round(0.032 * rate), round(0.025 * rate), round(0.01 * rate))
        filters = mel_filters(self.stft.n_fft, rate, top, self.MELS)[:, self.LOWEST_MEL :]
        self.register_buffer("filters", filters / filters.sum(0), persistent=False)

    def forward(self, signal: Track) -> tuple[Track, Tensor]:
        """The levels, and weights (batch, frames, 1) that are near one within speech and near zero in pauses."""
        power = self.stft.track(signal, squared_magnitude(self.stft(signal.values[..., 0])) @ self.filters).relative()
        activity = max_pool1d((_loudness(power) * power.valid).mT, 2 * self.REACH + 1, 1, self.REACH).mT
        levels = power.like((power.values + self.FLOOR).log())
        return levels.like(levels.values - _mean(levels, activity)[:, None]), activity


def _voice_band(analysis: Analysis) -> Track:
    """The narrowband power above the reach of a low cut, up to where every sample rate holds it."""
    power = analysis.spectrum.power
    return power.like(power.values[..., LOWEST_BIN:BINS])


def _loudness(power: Track) -> Tensor:
    """From zero in silence towards one in a stressed vowel: (batch, frames, 1)."""
    total = power.values.mean(-1, keepdim=True)
    return total / (total + HALF_LOUD * power.mean(total)[:, None])


def _voicing(analysis: Analysis) -> Tensor:
    """Near one where a frame is both loud and periodic: (batch, frames, 1)."""
    power = _voice_band(analysis)
    correlation = analysis.periodic[..., LOWEST_BIN:BINS].sum(-1, keepdim=True) / power.values.sum(-1, keepdim=True)
    return _loudness(power) * (10 * (correlation - 0.45)).sigmoid()


def _earlier(values: Tensor, lag: int) -> Tensor:
    """(batch, frames, channels) as they were `lag` frames before, and zero before the start."""
    return pad(values, (0, 0, lag, 0))[:, : values.shape[1]]


def _mean(track: Track, weights: Tensor) -> Tensor:
    """Over time, with weights (batch, frames, 1 or channels): (batch, channels). It is zero without any weight."""
    return track.mean(track.values * weights) / (track.mean(weights) + 1e-9)
