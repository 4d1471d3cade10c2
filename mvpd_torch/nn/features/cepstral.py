"""Families on the MFCCs: the spectral envelope, and how steady it is."""

import torch
from torch import Tensor

from mvpd_torch.nn.features.analysis import Analysis, Family, Transforms


class MFCCMean(Family):
    """The paper's features."""

    def __init__(self, transforms: Transforms) -> None:
        super().__init__(transforms.cepstra.names)

    def forward(self, analysis: Analysis) -> Tensor:
        return analysis.cepstra.mean()


class MFCCStats(Family):
    """The usual baseline: each coefficient's mean, log SD, and log SD of its change between frames."""

    def __init__(self, transforms: Transforms) -> None:
        names = transforms.cepstra.names
        super().__init__(f"{name}_{kind}" for kind in ("mean", "sd", "delta") for name in names)

    def forward(self, analysis: Analysis) -> Tensor:
        cepstra = analysis.cepstra
        spreads = torch.cat([cepstra.sd(), cepstra.difference().sd()], 1)
        return torch.cat([cepstra.mean(), (spreads + 1e-3).log()], 1)
