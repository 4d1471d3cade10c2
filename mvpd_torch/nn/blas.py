"""The few BLAS and LAPACK calls that the OSELM's update is written in, from torch or from SciPy.

Matrices are float64. Unless a side is `whole`, it reads and writes only the upper triangle of a symmetric one.
"""

import threading
from collections.abc import Callable, Sequence
from functools import cache
from importlib import import_module
from typing import Any, Self

import torch
from torch import Tensor

from mvpd_torch.nn import linalg
from mvpd_torch.threads import BlasPools

Matrix = Any  # a tensor on torch's side, and a NumPy array on SciPy's
Number = Any  # on torch's side it stays on the device until `read`
Activation = Callable[[Tensor], Tensor]

SMALL_WORK, LARGE_WORK_PER_THREAD = 2e7, 1e9  # in floating-point operations; see `blas_for`
FEW_ROWS = 48  # these do not repay the calls that blocks take
CACHED_ROWS = 1024  # their activations stay in the processor's cache
LARGE_TILE_ROWS = 4096  # for SciPy's threads, which give way to torch's once in each tile
TILE_VALUES = 2**25  # bounds memory on a device where larger tiles are faster


class Blas:
    """Torch's side, for any device. Nothing but `read` waits for the device. Use a side in a `with` block."""

    whole = True  # whether `times_symmetric` needs both triangles, and `add_gram` updates both

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        pass

    def tile_rows(self, like: Tensor, units: int) -> int:
        """How many rows to take at a time."""
        return CACHED_ROWS if like.is_cpu else TILE_VALUES // units

    def view(self, tensor: Tensor) -> Matrix:
        """The same memory, as this side's kind of matrix."""
        return tensor

    def clone(self, tensor: Tensor) -> Tensor:
        return tensor.clone()

    def layer(self, x: Matrix, weight: Tensor, bias: Tensor, activation: Activation) -> Matrix:
        """activation(x weight + bias)."""
        return activation(torch.addmm(bias, x, weight))

    def add_product(self, total: Matrix, left: Matrix, right: Matrix, scale: float) -> None:
        """total += scale * leftᵀ right."""
        total.addmm_(left.T, right, alpha=scale)

    def add_gram(self, total: Matrix, rows: Matrix, scale: float) -> None:
        """total += scale * rowsᵀ rows, for a symmetric total."""
        total.addmm_(rows.T, rows, alpha=scale)

    def residual(self, wanted: Matrix, left: Matrix, right: Matrix) -> Matrix:
        """wanted − left right."""
        return torch.addmm(wanted, left, right, alpha=-1)

    def times_symmetric(self, rows: Matrix, symmetric: Matrix) -> Matrix:
        return rows.mm(symmetric)

    def dot(self, left: Matrix, right: Matrix) -> Number:
        """Of two matrices of one row."""
        return left[0].dot(right[0])

    def identity_plus(self, left: Matrix, right: Matrix) -> Matrix:
        """I + left rightᵀ."""
        return torch.eye(len(left), dtype=left.dtype, device=left.device).addmm_(left, right.T)

    def cholesky(self, symmetric: Matrix) -> tuple[Matrix, Number]:
        """The lower factor, and a number that is not zero on failure."""
        return linalg.cholesky(symmetric)

    def forward_solve(self, factor: Matrix, right: Matrix) -> Matrix:
        """factor⁻¹ right. It may overwrite `right`."""
        return linalg.forward_solve(factor, right)

    def solve(self, symmetric: Matrix, right: Matrix) -> tuple[Matrix, Matrix, Number]:
        """The Cholesky factor, symmetric⁻¹ right, and a number that is not zero on failure."""
        factor, failed = linalg.cholesky(symmetric)
        return factor, linalg.solve(factor, right), failed

    def checksum(self, matrix: Matrix) -> Number:
        """A number that is finite only if every entry is."""
        return matrix.sum()

    def read(self, numbers: Sequence[Number]) -> Sequence[float]:
        return torch.stack([number.double() for number in numbers]).tolist()


class BlockBlas(Blas):
    """Torch on the CPU, block by block, which skips the work below the diagonal."""

    whole = False

    def add_gram(self, total: Matrix, rows: Matrix, scale: float) -> None:
        linalg.add_gram(total, rows, scale)

    def times_symmetric(self, rows: Matrix, symmetric: Matrix) -> Matrix:
        return linalg.times_symmetric(rows, symmetric)


class SciPyBlas(Blas):
    """The CPU's own side. It has the symmetric routines that torch lacks, and its calls cost much less.

    Its routines take matrices by columns, so they are given transposes, whose lower triangle is the valid one.
    Their flags are passed by position, which is faster: the comments name them.
    """

    whole = False
    _lock = threading.RLock()  # thread counts are the whole process's. Re-entrant, in case Ctrl-C leaves it held

    def __init__(self, threads: int) -> None:
        self._blas, self._lapack = import_module("scipy.linalg.blas"), import_module("scipy.linalg.lapack")
        self._pools, self._threads = BlasPools(numpy=False), threads

    def __enter__(self) -> Self:
        self._lock.acquire()
        self._lowered = self._pools.lower(self._threads)
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self._pools.restore(self._lowered)
        finally:
            self._lock.release()

    def tile_rows(self, like: Tensor, units: int) -> int:
        return CACHED_ROWS if self._threads == 1 else LARGE_TILE_ROWS

    view = staticmethod(Tensor.numpy)  # type: ignore[assignment]

    def clone(self, tensor: Tensor) -> Tensor:
        return torch.from_numpy(tensor.numpy().copy())  # NumPy asks for huge pages, which spares thousands of faults

    def layer(self, x: Matrix, weight: Tensor, bias: Tensor, activation: Activation) -> Matrix:
        drive = self._blas.dgemm(1.0, weight.numpy().T, x.T).T
        drive += bias.numpy()
        tensor = torch.from_numpy(drive)  # torch's exponential is faster than NumPy's
        result = activation(tensor)
        return drive if result is tensor else result.numpy()

    def add_product(self, total: Matrix, left: Matrix, right: Matrix, scale: float) -> None:
        columns = total.T
        result = self._blas.dgemm(scale, right.T, left.T, 1.0, columns, 0, 1, 1)  # trans_a, trans_b, overwrite
        if result is not columns:  # it works in place only on a matrix that is stored by columns
            columns[...] = result

    def add_gram(self, total: Matrix, rows: Matrix, scale: float) -> None:
        columns = total.T
        if len(rows) == 1:
            result = self._blas.dsyr(scale, rows[0], 1, 1, 0, len(total), columns, 1)  # lower, step, start, overwrite
        else:
            result = self._blas.dsyrk(scale, rows.T, 1.0, columns, 0, 1, 1)  # trans, lower, overwrite
        if result is not columns:
            columns[...] = result

    def residual(self, wanted: Matrix, left: Matrix, right: Matrix) -> Matrix:
        return self._blas.dgemm(-1.0, right.T, left.T, 1.0, wanted.T).T

    def times_symmetric(self, rows: Matrix, symmetric: Matrix) -> Matrix:
        if len(rows) == 1:
            return self._blas.dsymv(1.0, symmetric.T, rows[0], lower=1)[None]
        return self._blas.dsymm(1.0, symmetric.T, rows.T, lower=1).T

    def dot(self, left: Matrix, right: Matrix) -> Number:
        return self._blas.ddot(left[0], right[0])

    def identity_plus(self, left: Matrix, right: Matrix) -> Matrix:
        columns = self._blas.dgemm(1.0, right.T, left.T, trans_a=1)
        columns.ravel("K")[:: len(columns) + 1] += 1
        return columns.T

    def cholesky(self, symmetric: Matrix) -> tuple[Matrix, Number]:
        return self._lapack.dpotrf(symmetric.T, 1)  # lower

    def forward_solve(self, factor: Matrix, right: Matrix) -> Matrix:
        return self._blas.dtrsm(1.0, factor, right.T, 1, 1, 1, 0, 1).T  # right side, lower, trans, unit, overwrite

    def solve(self, symmetric: Matrix, right: Matrix) -> tuple[Matrix, Matrix, Number]:
        return self._lapack.dposv(symmetric.T, right, 1)  # lower

    def checksum(self, matrix: Matrix) -> Number:
        return self._blas.dasum(matrix.ravel("K"))

    def read(self, numbers: Sequence[Number]) -> Sequence[float]:
        return numbers


def blas_for(chunk: Tensor, work: float) -> Blas:
    """The fastest side for a chunk (rows, ...) whose update takes this many floating-point operations a tile.

    SciPy's threads spin for a while after their work, as do torch's, so each change between the two pools stalls
    for milliseconds. SciPy therefore takes small work on one thread, which wakes no pool, and work so large that a
    stall does not matter. Torch takes what lies between.
    """
    if not chunk.is_cpu:
        return Blas()
    threads = 1 if work <= SMALL_WORK else torch.get_num_threads()
    if (threads == 1 or work >= LARGE_WORK_PER_THREAD * threads) and (side := _scipy(threads)):
        return side
    return Blas() if len(chunk) < FEW_ROWS else BlockBlas()


@cache
def _scipy(threads: int) -> SciPyBlas | None:
    try:
        return SciPyBlas(threads)
    except ImportError:  # torch alone is installed
        return None
