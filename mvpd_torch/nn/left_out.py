"""Exact leave-group-out predictions of ridge regression, for many ridges or sizes at the price of one.

Rows are visited in tiles, so memory grows neither with the square of a group's size nor with rows × units.
"""

from collections.abc import Callable
from typing import Protocol

import torch
from torch import Tensor

from mvpd_torch.errors import MvpdError, SingularError
from mvpd_torch.nn import linalg

TILE_ROWS = 2048
LARGE_GROUP = 400  # rows; beyond this, a group is cheaper to handle through the units than through its rows


class HiddenRows(Protocol):
    """The hidden layer's outputs (rows, units): a tensor, or an object that computes rows when they are indexed."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __getitem__(self, rows: Tensor | slice, /) -> Tensor: ...


def over_ridges(hidden: HiddenRows, targets: Tensor, weights: Tensor, groups: Tensor, ridges: Tensor) -> Tensor:
    """Left-out predictions for each positive ridge, from one eigendecomposition.

    hidden (rows, units), targets (rows, outputs), positive weights (rows,), groups (rows,), ridges (candidates,)
    -> (candidates, rows, outputs)
    """
    if hidden.shape[0] < hidden.shape[1]:  # the rows' own Gram matrix is the smaller one
        roots = weights.sqrt()[:, None]
        spectrum, vectors = torch.linalg.eigh(linalg.gram((hidden[:] * roots).T), "U")
        whole = vectors * spectrum.clamp(min=0).sqrt() / roots
        basis, coordinates = whole.__getitem__, whole.T @ (targets * weights[:, None])
    else:
        gram, moments = _sums(hidden, targets, weights)
        spectrum, vectors = torch.linalg.eigh(gram, "U")
        basis, coordinates = lambda rows: hidden[rows] @ vectors, vectors.T @ moments
    gains = 1 / (spectrum.clamp(min=0) + ridges[:, None])
    return left_out_predictions(basis, gains, coordinates, targets, weights, groups)


def over_sizes(
    hidden: HiddenRows, targets: Tensor, weights: Tensor, groups: Tensor, sizes: Tensor, ridge: float
) -> Tensor:
    """As `over_ridges`, for the models made of the first `sizes` units, from one Cholesky factor."""
    information, moments = _sums(hidden, targets, weights)
    information.diagonal().add_(ridge)
    factor, failed = linalg.cholesky(information)
    if failed or (not ridge and linalg.is_singular(factor)):
        raise SingularError(
            f"HᵀH is singular with model.ridge={ridge:g}: the {hidden.shape[0]} training rows do not determine "
            f"{hidden.shape[1]} units; lower model.hidden or set a larger ridge"
        )

    def basis(rows: Tensor) -> Tensor:
        return linalg.forward_solve(factor, hidden[rows].T).T

    in_model = torch.arange(len(factor), device=factor.device) < sizes[:, None]
    coordinates = linalg.forward_solve(factor, moments)
    return left_out_predictions(basis, in_model.double(), coordinates, targets, weights, groups)


def left_out_predictions(
    basis: Callable[[Tensor], Tensor],
    gains: Tensor,
    coordinates: Tensor,
    targets: Tensor,
    weights: Tensor | None,
    groups: Tensor | None,
) -> Tensor:
    """Each row's prediction without its group: (candidates, rows, outputs).

    `basis` maps row indices to B (indices, rank). With D = diag(gain) for each of gains (candidates, rank), a
    candidate's H P Hᵀ is B D Bᵀ, and its fitted values are B D · coordinates (rank, outputs). A group's errors
    grow by (I − H P Hᵀ W)⁻¹, taken over its own rows, when it is left out.
    """
    rows, device = len(targets), gains.device
    weights = gains.new_ones(rows) if weights is None else torch.as_tensor(weights).to(gains)
    groups = torch.arange(rows, device=device) if groups is None else torch.as_tensor(groups, device=device)
    if weights.shape != (rows,) or groups.shape != (rows,):
        raise MvpdError(f"weights and groups need the shape ({rows},)")
    solutions = gains[:, :, None] * coordinates
    predictions = gains.new_empty(len(gains), *targets.shape)
    order = groups.argsort(stable=True)
    counts = groups[order].unique_consecutive(return_counts=True)[1]
    group_size = counts.repeat_interleave(counts)
    for size in counts.unique().tolist():
        grow = _grow_through_units if size > LARGE_GROUP else _grow_through_rows
        at_once = 1 if size > LARGE_GROUP else TILE_ROWS // size
        for members in order[group_size == size].view(-1, size).split(at_once):
            part = basis(members.flatten()).reshape(*members.shape, -1)
            errors = targets[members] - torch.einsum("gsr,cro->cgso", part, solutions)
            predictions[:, members] = targets[members] - grow(errors, part, gains, weights[members])
    return predictions


def _grow_through_rows(errors: Tensor, basis: Tensor, gains: Tensor, weights: Tensor) -> Tensor:
    """errors (candidates, groups, size, outputs), basis (groups, size, rank), weights (groups, size)."""
    size = basis.shape[1]
    hat = errors.new_empty(*errors.shape[:3], size)
    for row in range(size):
        products = (basis[:, row:] * basis[:, row, None]) @ gains.T
        hat[..., row, row:] = hat[..., row:, row] = products.movedim(-1, 0)
    remainder = hat.mul_(-weights[:, None])
    remainder.diagonal(0, -2, -1).add_(1)
    return errors / remainder if size == 1 else torch.linalg.solve_ex(remainder, errors)[0]


def _grow_through_units(errors: Tensor, basis: Tensor, gains: Tensor, weights: Tensor) -> Tensor:
    """The same for a single group, by Woodbury's identity: no matrix is larger than (rank, rank)."""
    (basis,), (weights,) = basis, weights[..., None]
    gram = linalg.gram(basis * weights.sqrt())
    for (error,), root in zip(errors, gains.sqrt()[..., None], strict=True):
        remainder = (gram * root).mul_(-root.T)
        remainder.diagonal().add_(1)
        factor, failed = linalg.cholesky(remainder)
        change = linalg.solve(factor, root * (basis.T @ (weights * error)))
        error += basis @ (root * change).masked_fill(failed.bool(), torch.nan)
    return errors


def _sums(hidden: HiddenRows, targets: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
    """HᵀWH (units, units) and HᵀWT (units, outputs)."""
    rows, units = hidden.shape
    gram, moments = weights.new_zeros(units, units), weights.new_zeros(units, targets.shape[1])
    for start in range(0, rows, TILE_ROWS):
        tile = slice(start, start + TILE_ROWS)
        roots = weights[tile, None].sqrt()
        weighted = hidden[tile] * roots
        linalg.add_gram(gram, weighted)
        moments.addmm_(weighted.T, targets[tile] * roots)
    return gram, moments
