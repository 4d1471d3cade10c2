"""Small weighted regressions, for calibration and for what age and sex predict. x is (rows, columns) throughout."""

import torch
from torch import Tensor

PRIOR_PRECISION = 0.1  # on standardised coefficients; keeps them finite when the classes separate
FLAT = 1e-9  # the same for intercepts


def fit_logistic(x: Tensor, labels: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
    """x, labels (rows,), weights (rows,) -> coefficients (columns,) and the intercept."""
    coefficients, intercepts = fit_softmax(torch.stack([torch.zeros_like(x), x], 2), labels.long(), weights)
    return coefficients, intercepts[1]


def fit_softmax(
    x: Tensor, classes: Tensor, weights: Tensor, *, prior: float = PRIOR_PRECISION
) -> tuple[Tensor, Tensor]:
    """x (rows, columns, classes) -> coefficients (columns,) that all classes share, and intercepts (classes,)."""
    rows, columns, count = x.shape
    mean, spread = weighted_moments(x.flatten(1), weights)
    mean, spread = mean.view(columns, count), spread.view(columns, count)
    spread = spread.nan_to_num(posinf=0).amax(1)
    spread = spread.where(spread > 0, torch.inf)
    levels = torch.eye(count, dtype=x.dtype, device=x.device)
    design = torch.cat([(x - mean) / spread[:, None], levels[1:].expand(rows, -1, -1)], 1)  # (rows, terms, classes)
    penalty = torch.cat([x.new_full((columns,), prior), x.new_full((count - 1,), FLAT)])
    theta = torch.zeros_like(penalty)
    for _ in range(100):  # Newton's method
        chances = (theta @ design).softmax(1)
        centred = design - design @ chances[..., None]
        gradient = penalty * theta - weights @ (centred @ levels[classes][..., None])[..., 0]
        curvature = torch.einsum("rac,rbc->ab", centred * (weights[:, None] * chances)[:, None], centred)
        step = torch.linalg.solve(curvature + penalty.diag(), gradient)
        longest = float(step.abs().max())
        theta -= step / max(longest, 1)
        if longest < 1e-10:
            break
    coefficients = theta[:columns] / spread
    return coefficients, torch.cat([x.new_zeros(1), theta[columns:]]) - coefficients @ mean


def fit_linear(x: Tensor, values: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
    """x, values (rows,), weights (rows,) -> coefficients (columns,) and the intercept."""
    mean, spread = weighted_moments(x, weights)
    design, centre = (x - mean) / spread, weights @ values / weights.sum()
    gram = (design.T * weights) @ design
    gram.diagonal().add_(PRIOR_PRECISION)
    coefficients = torch.linalg.solve(gram, design.T @ (weights * (values - centre))) / spread
    return coefficients, centre - coefficients @ mean


def weighted_moments(x: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
    """Each column's mean and standard deviation. A constant column's is infinite, so dividing by it gives 0."""
    shares = weights / weights.sum()
    mean = shares @ x
    spread = (shares @ (x - mean).square_()).sqrt()
    return mean, spread.where(spread > 1e-7 * mean.abs(), torch.inf)
