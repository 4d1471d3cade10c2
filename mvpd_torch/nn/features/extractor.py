"""The feature families that a configuration names, as one module."""

import torch
from torch import Tensor, nn

from mvpd_torch.config import FeatureConfig
from mvpd_torch.errors import MvpdError
from mvpd_torch.nn.features.mfcc import MelEnergies, dct_matrix
from mvpd_torch.nn.features.waveforms import as_float

FAMILIES = {"mfcc_mean": ["mean"], "mfcc_stats": ["mean", "sd", "delta"]}


class Features(nn.Module):
    """(batch, time) and the clips' lengths in samples -> (batch, len(names))."""

    dct: Tensor

    def __init__(self, config: FeatureConfig) -> None:
        super().__init__()
        self.config = config
        if not config.families or set(config.families) - set(FAMILIES):
            raise MvpdError(f"features.families={config.families}: choose from {', '.join(FAMILIES)}.")
        rate = config.sample_rate
        window, hop = round(config.window_ms * rate / 1000), round(config.hop_ms * rate / 1000)
        self.mel = MelEnergies(rate, 1 << (window - 1).bit_length(), window, hop, config.n_mels, config.band)
        self.register_buffer("dct", dct_matrix(config.n_mfcc, config.n_mels), persistent=False)
        self.names = [
            f"{family}.c{index}_{statistic}"
            for family in config.families
            for statistic in FAMILIES[family]
            for index in range(config.n_mfcc)
        ]

    def forward(self, waveforms: Tensor, lengths: Tensor | None = None) -> Tensor:
        waveforms = torch.atleast_2d(as_float(waveforms, self.dct.dtype))
        if lengths is None:
            lengths = torch.full((len(waveforms),), waveforms.shape[1])
        lengths = lengths.to(waveforms.device)
        energies = self.mel(waveforms)
        ends = torch.arange(energies.shape[1], device=lengths.device) * self.mel.hop_length + self.mel.n_fft
        valid = (ends <= lengths[:, None])[..., None]

        def mean(values: Tensor, valid: Tensor) -> Tensor:
            return values.where(valid, 0).sum(1, keepdim=True) / valid.sum(1, keepdim=True)

        def log_sd(values: Tensor, valid: Tensor) -> Tensor:
            return (mean((values - mean(values, valid)).square(), valid) + 1e-6).log() / 2

        level = mean(energies, valid).mean(2, keepdim=True) + 1e-30
        cepstra = (energies / level + 1e-6).log() @ self.dct
        pooled = {
            "mean": mean(cepstra, valid),
            "sd": log_sd(cepstra, valid),
            "delta": log_sd(cepstra.diff(dim=1), valid[:, 1:]),
        }
        return torch.cat([pooled[s][:, 0] for family in self.config.families for s in FAMILIES[family]], 1)
