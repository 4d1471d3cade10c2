"""Symmetric linear algebra that torch lacks. A symmetric matrix is valid in its upper triangle only."""

import torch
from torch import Tensor


def add_gram(total: Tensor, rows: Tensor, sign: float = 1.0) -> Tensor:
    """total += sign * rowsᵀ rows, in place. On CPU it skips the blocks below the diagonal: half the work."""
    size = total.shape[0]
    block = 64 if rows.shape[0] >= 256 else 128  # few rows do not repay more calls
    if size <= block or not total.is_cpu:
        return total.addmm_(rows.T, rows, alpha=sign)
    for start in range(0, size, block):
        total[start : start + block, start:].addmm_(rows[:, start : start + block].T, rows[:, start:], alpha=sign)
    return total


def gram(rows: Tensor) -> Tensor:
    """rowsᵀ rows: (rows, size) -> (size, size)."""
    return add_gram(rows.new_zeros(rows.shape[1], rows.shape[1]), rows)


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
    """Whether a factorisation that went through rests on a pivot that is only rounding error."""
    pivots = factor.diagonal().square()
    return pivots.min() <= pivots.max() * len(pivots) * torch.finfo(factor.dtype).eps
