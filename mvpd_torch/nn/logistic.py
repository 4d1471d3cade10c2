"""Small weighted logistic regressions: calibration, and the age-and-sex baseline."""

import torch
from torch import Tensor

PRIOR_PRECISION = 0.1  # on standardised coefficients; keeps them finite when the classes separate


def fit_logistic(x: Tensor, labels: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
    """x (rows, columns), labels (rows,), weights (rows,) -> coefficients (columns,) and the intercept."""
    mean, spread = weighted_moments(x, weights)
    design = torch.cat([(x - mean) / spread, x.new_ones(len(x), 1)], dim=1)
    penalty = PRIOR_PRECISION * torch.eye(design.shape[1], dtype=x.dtype, device=x.device)
    penalty[-1, -1] = 1e-9
    theta = x.new_zeros(design.shape[1])
    for _ in range(100):  # Newton's method
        chance = torch.sigmoid(design @ theta)
        gradient = design.T @ (weights * (chance - labels.to(x))) + penalty @ theta
        step = torch.linalg.solve((design.T * weights * chance * (1 - chance)) @ design + penalty, gradient)
        longest = float(step.abs().max())
        theta -= step / max(longest, 1)
        if longest < 1e-10:
            break
    coefficients = theta[:-1] / spread
    return coefficients, theta[-1] - coefficients @ mean


def weighted_moments(x: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
    """Each column's mean and standard deviation. A constant column's is infinite, so dividing by it gives 0."""
    shares = weights / weights.sum()
    mean = shares @ x
    spread = (shares @ (x - mean).square_()).sqrt()
    return mean, spread.where(spread > 1e-7 * mean.abs(), torch.inf)
