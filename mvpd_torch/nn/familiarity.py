"""How far a take lies from those that a model learned."""

import torch
from torch import Tensor, nn

from mvpd_torch.nn.logistic import weighted_moments

MOST_COLUMNS, MOST_FACTORS = 256, 64
SPEAKERS_PER_FACTOR = 10  # so few directions are kept that none of them describes one person
CLIP = 3.0  # standard deviations; nor can one extreme voice draw a direction to itself
LEAST_VARIANCE = 0.02
ALLOWANCE, FARTHEST = 0.25, 6.0  # for the mean square of the scores, up to that of the sickest real voices
FOLDS = 5


class Familiarity(nn.Module):
    """The Mahalanobis distance under a few common factors, and the limits for a caution and a refusal.

    Severe dysphonia lies far out along the directions in which voices usually vary, and another recorder lies off
    them. The distance therefore makes an allowance for how far out a take is as a whole.
    """

    mean: Tensor  # (columns,)
    spread: Tensor  # (columns,)
    precisions: Tensor  # (columns,): the inverse of the variance that the factors leave unexplained
    factors: Tensor  # (columns, MOST_FACTORS): what they take off the distance; unused ones are zero
    allowance: Tensor
    caution_limit: Tensor
    refusal_limit: Tensor

    def __init__(self, in_features: int) -> None:
        super().__init__()
        self.columns = slice(None, None, -(-in_features // MOST_COLUMNS))
        size = len(range(in_features)[self.columns])
        for name, value in {"mean": 0, "spread": 1, "precisions": 1}.items():
            self.register_buffer(name, torch.full([size], value, dtype=torch.float64))
        self.register_buffer("factors", self.mean.new_zeros(size, MOST_FACTORS))
        for name, limit in {"allowance": 0, "caution_limit": torch.inf, "refusal_limit": torch.inf}.items():
            self.register_buffer(name, self.mean.new_tensor(limit))

    def forward(self, features: Tensor) -> Tensor:
        """(takes, in_features) -> (takes,), about 1 for an ordinary take."""
        scores = (features[:, self.columns].to(self.mean) - self.mean) / self.spread
        squares = (scores.square() @ self.precisions - (scores @ self.factors).square().sum(1)) / len(self.mean)
        far_out = scores.square().mean(1).clamp(max=FARTHEST)
        return (squares / (1 + self.allowance * (far_out - 1))).clamp(min=0).sqrt()

    def refuses(self, features: Tensor) -> Tensor:
        """(takes, in_features) -> (takes,)."""
        return self(features) > self.refusal_limit

    def fit(self, features: Tensor, weights: Tensor, persons: Tensor) -> None:
        """Learn features (takes, versions, in_features), with each take's weight and person (takes,).

        The limits come from the distances of people who were left out, and are wider the fewer people there are.
        """
        weights, places = weights.to(self.mean), persons.unique(return_inverse=True)[1].to(self.mean.device)
        features, speakers, distances = features.to(self.mean.device), int(places.max()) + 1, []
        for fold in range(min(FOLDS, speakers)):
            out = places % FOLDS == fold
            self._describe(features[~out], weights[~out], speakers)
            distances.append(self(features[out, 0]))
        self._describe(features, weights, speakers)
        usual, rare, rarest = torch.cat(distances).quantile(weights.new_tensor([0.5, 0.98, 0.995]))
        self.caution_limit = torch.maximum(usual * (1.5 + 10 / speakers), rare)
        self.refusal_limit = torch.maximum(usual * (1.75 + 80 / speakers), 1.05 * rarest)

    def _describe(self, features: Tensor, weights: Tensor, speakers: int) -> None:
        rows, weights = features.flatten(0, 1)[:, self.columns].double(), weights.repeat_interleave(features.shape[1])
        self.mean, self.spread = weighted_moments(rows, weights)
        scores = ((rows - self.mean) / self.spread).clamp(-CLIP, CLIP) * (weights / weights.sum()).sqrt()[:, None]
        covariance, count = scores.T @ scores, min(MOST_FACTORS, speakers // SPEAKERS_PER_FACTOR, len(self.mean) // 2)
        variances, directions = (part.flip(-1)[..., :count] for part in torch.linalg.eigh(covariance))
        loadings = directions * directions.sum(0).sign() * variances.clamp(min=0).sqrt()
        self.precisions = 1 / ((covariance.diagonal() - loadings.square().sum(1)).clamp(min=0) + LEAST_VARIANCE)
        # Woodbury's identity gives the inverse of loadings · loadingsᵀ + diag(1 / precisions).
        scaled = loadings * self.precisions[:, None]
        root = torch.linalg.cholesky(torch.eye(count).to(scaled) + loadings.T @ scaled)
        self.factors.zero_()[:, :count] = torch.linalg.solve_triangular(root, scaled.T, upper=False).T
        self.allowance.fill_(ALLOWANCE)
