"""How far a recording lies from those that a model learned."""

import torch
from torch import Tensor, nn

from mvpd_torch.nn.logistic import weighted_moments


class Familiarity(nn.Module):
    mean: Tensor  # (in_features,)
    spread: Tensor  # (in_features,)
    caution_limit: Tensor

    def __init__(self, in_features: int) -> None:
        super().__init__()
        for name, shape in {"mean": [in_features], "spread": [in_features], "caution_limit": []}.items():
            self.register_buffer(name, torch.ones(shape, dtype=torch.float64))

    def fit(self, features: Tensor, weights: Tensor) -> None:
        """Describe features (rows, in_features) with weights (rows,)."""
        self.mean, self.spread = weighted_moments(features.to(self.mean), weights.to(self.mean))
        self.caution_limit = (1.25 * self(features).quantile(0.99)).clamp(min=2.5)

    def forward(self, features: Tensor) -> Tensor:
        """The RMS distance from the training mean in standard deviations: (rows, in_features) -> (rows,)."""
        return ((features.to(self.mean) - self.mean) / self.spread).square().mean(dim=-1).sqrt()
