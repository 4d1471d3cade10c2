"""Exact leave-group-out predictions of ridge regression, for many ridges or sizes at the price of one."""

import torch
from torch import Tensor

from mvpd_torch.errors import MvpdError, SingularError
from mvpd_torch.nn import linalg

TILE_ROWS = 2048


def over_ridges(hidden: Tensor, targets: Tensor, weights: Tensor, groups: Tensor, ridges: Tensor) -> Tensor:
    """Left-out predictions for each positive ridge, from one eigendecomposition.

    hidden (rows, units), targets (rows, outputs), positive weights (rows,), groups (rows,), ridges (candidates,)
    -> (candidates, rows, outputs)
    """
    roots = weights.sqrt()[:, None]
    if len(hidden) < hidden.shape[1]:  # the rows' own Gram matrix is the smaller one
        spectrum, vectors = torch.linalg.eigh(linalg.gram((hidden * roots).T), "U")
        basis = vectors * spectrum.clamp(min=0).sqrt() / roots
    else:
        spectrum, vectors = torch.linalg.eigh(linalg.gram(hidden * roots), "U")
        basis = hidden @ vectors
    return _fit_and_leave_out(basis, 1 / (spectrum.clamp(min=0) + ridges[:, None]), targets, weights, groups)


def over_sizes(hidden: Tensor, targets: Tensor, weights: Tensor, groups: Tensor, sizes: Tensor, ridge: float) -> Tensor:
    """As `over_ridges`, for the models made of the first `sizes` units, from one Cholesky factor."""
    information = linalg.gram(hidden * weights.sqrt()[:, None])
    information.diagonal().add_(ridge)
    factor, failed = linalg.cholesky(information)
    if failed or (not ridge and linalg.is_singular(factor)):
        raise SingularError(
            f"HᵀH is singular with model.ridge={ridge:g}: the {len(hidden)} training rows do not determine "
            f"{hidden.shape[1]} units; lower model.hidden or set a larger ridge"
        )
    basis = linalg.forward_solve(factor, hidden.T).T
    in_model = torch.arange(hidden.shape[1], device=hidden.device) < sizes[:, None]
    return _fit_and_leave_out(basis, in_model.double(), targets, weights, groups)


def left_out_predictions(
    basis: Tensor, gains: Tensor, fitted: Tensor, targets: Tensor, weights: Tensor | None, groups: Tensor | None
) -> Tensor:
    """Each row's prediction without its group, for candidates whose H P Hᵀ is basis · diag(gain) · basisᵀ.

    A group's errors grow by (I − H P Hᵀ W)⁻¹, taken over its own rows, when it is left out.

    basis (rows, rank), gains (candidates, rank), fitted (candidates, rows, outputs) -> the shape of fitted
    """
    rows, device = len(basis), basis.device
    weights = basis.new_ones(rows) if weights is None else torch.as_tensor(weights).to(basis)
    groups = torch.arange(rows, device=device) if groups is None else torch.as_tensor(groups, device=device)
    if weights.shape != (rows,) or groups.shape != (rows,):
        raise MvpdError(f"weights and groups need the shape ({rows},)")
    errors = targets - fitted
    order = groups.argsort(stable=True)
    counts = groups[order].unique_consecutive(return_counts=True)[1]
    group_size = counts.repeat_interleave(counts)
    for size in counts.unique().tolist():
        for members in order[group_size == size].view(-1, size).split(max(TILE_ROWS // size, 1)):
            part = basis[members]  # (groups, size, rank)
            if size == 1:
                errors[:, members] /= 1 - (part.square_() @ gains.T).movedim(-1, 0)[..., None] * weights[members, None]
            else:
                hat = torch.stack([(part * gain) @ part.mT for gain in gains]) * weights[members][:, None]
                identity = torch.eye(size, dtype=hat.dtype, device=device)
                errors[:, members] = torch.linalg.solve_ex(identity - hat, errors[:, members])[0]
    return targets - errors


def _fit_and_leave_out(basis: Tensor, gains: Tensor, targets: Tensor, weights: Tensor, groups: Tensor) -> Tensor:
    coordinates = basis.T @ (targets * weights[:, None])  # (rank, outputs)
    fitted = torch.einsum("nr,cro->cno", basis, gains[:, :, None] * coordinates)
    return left_out_predictions(basis, gains, fitted, targets, weights, groups)
