"""The feature families that a configuration names, as one module."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from mvpd_torch.config import MAX_RATE, MIN_RATE, FeatureConfig
from mvpd_torch.errors import MvpdError
from mvpd_torch.nn.features.analysis import Analysis, Family, Transforms
from mvpd_torch.nn.features.cepstral import MFCCMean, MFCCStats
from mvpd_torch.nn.features.drift import Drift
from mvpd_torch.nn.features.envelope import Modulation, Timing
from mvpd_torch.nn.features.harmonic import Aperiodicity, Harmonics, Noise, Phase
from mvpd_torch.nn.features.measures import Measures
from mvpd_torch.nn.features.resampling import downsampled
from mvpd_torch.nn.features.speech import Contrast, Intonation, Pulsing, Tempo, Texture
from mvpd_torch.nn.features.stability import Stability
from mvpd_torch.nn.features.waveforms import checked_signal, standardised

FAMILIES: dict[str, Callable[[Transforms], Family]] = {
    "mfcc_mean": MFCCMean,
    "mfcc_stats": MFCCStats,
    "modulation": Modulation,
    "timing": Timing,
    "harmonics": Harmonics,
    "aperiodicity": Aperiodicity,
    "noise": Noise,
    "phase": Phase,
    "stability": Stability,
    "drift": Drift,
    "measures": Measures,
    "intonation": Intonation,
    "contrast": Contrast,
    "pulsing": Pulsing,
    "tempo": Tempo,
    "texture": Texture,
}


class Features(nn.Module):
    """Turns each waveform into one vector of features, whose columns `names` lists.

    `config` chooses the families of features and the sample rate. A vector does not depend on the rest of the batch,
    or on the waveform's padding, gain, polarity or offset.

    >>> features = Features(FeatureConfig(families=["measures"]))
    >>> features.names[:2], features(torch.rand(3, 16000)).shape
    (['measures.f0', 'measures.cpp'], torch.Size([3, 5]))
    """

    def __init__(self, config: FeatureConfig) -> None:
        super().__init__()
        _check(config)
        self.config = config
        try:
            self.transforms = Transforms(config)
        except MvpdError as error:  # n_mels or n_mfcc, which the message opens with
            raise MvpdError(f"features.{error}") from None
        families = {name: FAMILIES[name](self.transforms) for name in config.families}
        self.families = nn.ModuleDict(families)
        self.names = [f"{key}.{name}" for key, family in families.items() for name in family.names]

    def forward(self, waveforms: Tensor, lengths: Tensor | None = None, sample_rate: int | None = None) -> Tensor:
        """(batch, time), and lengths in samples (batch,) -> (batch, len(names)).

        `sample_rate` is that of the waveforms, in Hz, and they are resampled from it as a file would be. Without it,
        they must be at `config.sample_rate` already.
        """
        own, dct = self.config.sample_rate, self.transforms.cepstra.mfcc.dct
        rate = own if sample_rate is None else sample_rate
        if not own <= rate <= MAX_RATE or rate % 1:
            raise MvpdError(
                f"sample_rate={rate}: these features need a whole number from {own} to {MAX_RATE} Hz; "
                "for narrower audio, lower features.sample_rate."
            )
        signal = checked_signal(waveforms, lengths, rate, dct.dtype)
        if rate != own:
            signal = standardised(downsampled(signal, own))
        # A row that is not finite yields NaN, but is analysed as silence: a NaN pitch would be a bad index.
        analysis = Analysis(self.transforms, signal.like(signal.values.nan_to_num()))
        features = torch.cat([family(analysis) for family in self.families.values()], 1)
        return features.masked_fill(signal.values[:, 0].isnan(), torch.nan)


def _check(config: FeatureConfig) -> None:
    families = list(config.families)
    if not families or len(set(families) & set(FAMILIES)) < len(families):
        raise MvpdError(f"features.families={families}: choose from {', '.join(FAMILIES)}, each at most once.")
    limits = {"sample_rate": (MIN_RATE, MAX_RATE), "window_ms": (2, 64), "hop_ms": (1, 50), "n_mels": (1, 512)}
    for key, (low, high) in limits.items():
        if not low <= getattr(config, key) <= high:
            raise MvpdError(f"features.{key}={getattr(config, key)}: use a value from {low} to {high}.")
