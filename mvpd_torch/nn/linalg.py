"""Symmetric linear algebra that torch lacks. A symmetric matrix is valid in its upper triangle only."""

import torch
from torch import Tensor

BLOCK = 128
EPSILON = torch.finfo(torch.float64).eps


def add_gram(total: Tensor, rows: Tensor, scale: float = 1.0) -> Tensor:
    """total += scale * rowsᵀ rows, in place. On CPU it skips the blocks below the diagonal: half the work."""
    size = total.shape[0]
    block = 64 if rows.shape[0] >= 256 else BLOCK  # few rows do not repay more calls
    if size <= block or not total.is_cpu:
        return total.addmm_(rows.T, rows, alpha=scale)
    for start in range(0, size, block):
        total[start : start + block, start:].addmm_(rows[:, start : start + block].T, rows[:, start:], alpha=scale)
    return total


def gram(rows: Tensor) -> Tensor:
    """rowsᵀ rows: (rows, size) -> (size, size)."""
    return add_gram(rows.new_zeros(rows.shape[1], rows.shape[1]), rows)


def times_symmetric(rows: Tensor, matrix: Tensor) -> Tensor:
    """rows @ matrix."""
    product = rows.new_zeros(rows.shape)
    for block, rest in _blocks(len(matrix)):
        own, above, result = rows[:, block], matrix[block, rest], product[:, block]
        result.addmm_(own, _whole(matrix[block, block])).addmm_(rows[:, rest], above.T)
        product[:, rest].addmm_(own, above)
    return product


def mirror(matrix: Tensor) -> Tensor:
    """Make the lower triangle valid too, in place."""
    for block, rest in _blocks(len(matrix)):
        matrix[block, block] = _whole(matrix[block, block])
        matrix[rest, block] = matrix[block, rest].T
    return matrix


def inverse(matrix: Tensor) -> Tensor:
    """Of a positive definite matrix, with both triangles valid; else NaN. It does not wait for the device."""
    factor, failed = cholesky(matrix)
    if matrix.is_cpu:
        return matrix.new_full(matrix.shape, torch.nan) if failed else torch.cholesky_inverse(factor).T
    root = forward_solve(factor, torch.eye(len(matrix), dtype=matrix.dtype, device=matrix.device))
    return gram(root).masked_fill_(failed.bool(), torch.nan)


def cholesky(matrix: Tensor) -> tuple[Tensor, Tensor]:
    """The lower factor, and a flag that is non-zero on failure. It does not wait for the device."""
    # The transpose has LAPACK's column-major layout, which saves a slow copy.
    return torch.linalg.cholesky_ex(matrix.T)


def forward_solve(factor: Tensor, right: Tensor) -> Tensor:
    """factor⁻¹ right."""
    return torch.linalg.solve_triangular(factor, right, upper=False)


def solve(factor: Tensor, right: Tensor) -> Tensor:
    """(factor factorᵀ)⁻¹ right. Unlike `torch.cholesky_solve`, it does not copy the factor."""
    return torch.linalg.solve_triangular(factor.T, forward_solve(factor, right), upper=True)


def is_singular(factor: Tensor) -> Tensor:
    """Whether a factorisation that went through rests on a pivot that is only rounding error. An array serves too."""
    roots = factor.diagonal()
    return roots.min() <= roots.max() * (len(roots) * EPSILON) ** 0.5


def _blocks(size: int) -> list[tuple[slice, slice]]:
    """Each block on the diagonal, with all that comes after it."""
    return [(slice(start, start + BLOCK), slice(start + BLOCK, size)) for start in range(0, size, BLOCK)]


def _whole(block: Tensor) -> Tensor:
    return block.triu().add_(block.triu(1).T)
