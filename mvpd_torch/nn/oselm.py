"""The online sequential extreme learning machine."""

import math
from collections.abc import Callable, Iterator
from typing import Any, Self

import torch
from torch import Tensor

from mvpd_torch.errors import MvpdError, SingularError
from mvpd_torch.nn import linalg
from mvpd_torch.nn.blas import LARGE_TILE_ROWS, Blas, Matrix, Number, blas_for
from mvpd_torch.nn.elm import ACTIVATIONS, ELM, as_double, keep_float64
from mvpd_torch.nn.left_out import left_out_predictions
from mvpd_torch.nn.rounding import Rounding

PATIENCE = 2  # small chunks that the information form takes before it gives way: they cost as much as the inverse

Layer = Callable[[Tensor], Tensor] | None  # from a chunk's rows to H, in place of the random layer


class OSELM(ELM):
    """Ridge regression on a frozen random layer, learned one chunk at a time.

    After any sequence of chunks, `beta` is the batch solution and `P` is `(HᵀH + ridge·I)⁻¹`. A small chunk
    updates `P` as in the paper. A large one is cheaper to add to `P⁻¹`, the information matrix; `P` is then
    computed when it is next read.

    Args:
        in_features: the number of columns in an input row.
        hidden: the number of random hidden units.
        out_features: the number of outputs for each row.
        seed: decides the random layer.
        activation: `sigmoid`, `tanh`, `relu` or `sine`.
        ridge: the penalty on the output weights. With 0, as in the paper, the first chunk needs at least `hidden`
            distinct rows.
        forgetting: each new row multiplies the weight of all earlier rows by this. The ridge is never
            forgotten, so `P` stays below `I / ridge` whatever the input.

    >>> model = OSELM(in_features=3, hidden=20, out_features=1)
    >>> model.partial_fit(torch.ones(1, 3), torch.ones(1, 1))(torch.ones(5, 3)).shape
    torch.Size([5, 1])
    """

    def __init__(
        self,
        in_features: int,
        hidden: int,
        out_features: int,
        ridge: float = 1.0,
        seed: int = 0,
        *,
        activation: str = "sigmoid",
        forgetting: float = 1.0,
    ) -> None:
        super().__init__(in_features, hidden, out_features, seed=seed, activation=activation)
        if not 0 <= ridge < math.inf:
            raise MvpdError(f"ridge must be 0 or more, not {ridge}")
        if not 0 < forgetting <= 1 or (forgetting < 1 and not ridge):
            raise MvpdError(f"forgetting={forgetting}: it must lie in (0, 1], and below 1 it needs a ridge")
        self.ridge, self.forgetting = float(ridge), float(forgetting)
        self._buffers["P"] = self.beta.new_empty(hidden, hidden)
        self.reset()

    @property
    def P(self) -> Tensor:
        """(hidden, hidden). All zeros while a model without a ridge has not started."""
        self._refresh_P()
        return self._buffers["P"]

    @property
    def P_diagonal(self) -> Tensor | None:
        """(hidden,), at no cost; None after a large chunk, when reading `P` would have to invert a matrix."""
        return None if self._P_is_stale else self._upper_P().diagonal()

    def reset(self) -> Self:
        """Forget every row."""
        self.beta.zero_()
        # In the information form: P⁻¹ above TᵀH, (hidden + out_features, hidden).
        self._sums: Tensor | None = None
        self._fresh = self._P_is_stale = True
        self._P_is_half = False  # whether its upper triangle alone is up to date
        self._patience, self._rounding = 0, Rounding()
        return self

    def fit(self, x: Tensor, targets: Tensor, weights: Tensor | None = None) -> Self:
        """Start afresh and learn these rows, in memory that does not grow with their number."""
        self._learn(*self._chunk(x, targets, weights), afresh=True)
        return self

    def partial_fit(self, x: Tensor, targets: Tensor, weights: Tensor | None = None) -> Self:
        """Learn x (rows, in_features), targets (rows, out_features) and optional weights (rows,).

        A chunk that raises leaves the model as it was.
        """
        self._learn(*self._chunk(x, targets, weights))
        return self

    def partial_fit_activations(self, hidden: Tensor, targets: Tensor, weights: Tensor) -> Self:
        """As `partial_fit`, for rows (rows, hidden) that are combinations of `activations`, with positive weights."""
        self._learn(hidden, targets, weights, layer=torch.clone)
        return self

    def remove(self, x: Tensor, targets: Tensor, weights: Tensor | None = None) -> Self:
        """Unlearn rows that were learned with these same targets and weights.

        Subtracting magnifies earlier rounding errors, the more so the smaller the ridge and the fewer the rows that
        remain. If the outputs could then be off by about 1e-5 of the targets' size, it raises and changes nothing.
        """
        self._require_memory("remove")
        self._learn(*self._chunk(x, targets, weights), sign=-1)
        return self

    def merge(self, other: "OSELM") -> Self:
        """Add all that `other` has learned. The result is that of one model that saw both sets of rows."""
        self._require_memory("merge")
        other._require_memory("merge")
        layers = (self.weight, other.weight), (self.bias, other.bias)
        same_shape = (self.activation, self.out_features) == (other.activation, other.out_features)
        if not same_shape or not all(torch.equal(ours, theirs.to(ours)) for ours, theirs in layers):
            raise MvpdError("only models with the same random layer, activation and outputs can be merged")
        blas = Blas()
        (sums, rounding), (added, added_rounding) = self._copy_of_sums(blas), other._copy_of_sums(blas)
        sums.add_(added.to(sums)).diagonal().sub_(other.ridge)
        factor, beta, failed = blas.solve(sums[: self.hidden], sums[self.hidden :].T)
        self._check(0, failed or not beta.isfinite().all() or (not self.ridge and linalg.is_singular(factor)))
        self._adopt(blas, sums, beta, rounding.joined(added_rounding, sums))
        return self

    def leave_out(
        self, x: Tensor, targets: Tensor, weights: Tensor | None = None, groups: Tensor | None = None
    ) -> Tensor:
        """For learned rows: the exact outputs of a model that never saw the row, or its group (rows,)."""
        self._require_memory("leave_out")
        x, targets, _ = self._chunk(x, targets, None)
        root = torch.linalg.cholesky(self.P)

        def basis(rows: Tensor) -> Tensor:
            return self.activations(x[rows]) @ root

        gains, coordinates = root.new_ones(1, self.hidden), linalg.forward_solve(root, self.beta)
        return left_out_predictions(basis, gains, coordinates, targets, weights, groups)[0]

    def _chunk(self, x: Any, targets: Any, weights: Any) -> tuple[Tensor, Tensor, Tensor | None]:
        """Check the shapes, and move to the model's device. The values are checked later, in the update's one wait."""
        device = self._buffers["beta"].device
        x, targets = _tensor(x, device), _tensor(targets, device)
        if targets.ndim == 1 and self.out_features == 1:
            targets = targets[:, None]
        if x.ndim != 2 or x.shape[1] != self.in_features or targets.shape != (x.shape[0], self.out_features):
            raise MvpdError(
                f"a chunk needs x (rows, {self.in_features}) and targets (rows, {self.out_features}), "
                f"not {tuple(x.shape)} and {tuple(targets.shape)}"
            )
        if weights is None:
            return x, targets, None
        weights = _tensor(weights, device).double()
        if weights.shape != x.shape[:1]:
            raise MvpdError(f"weights need the shape ({len(x)},), not {tuple(weights.shape)}")
        return _with_weight(x, targets, weights) if weights.is_cpu else (x, targets, weights)

    def _learn(
        self,
        x: Tensor,
        targets: Tensor,
        weights: Tensor | None,
        layer: Layer = None,
        sign: int = 1,
        afresh: bool = False,
    ) -> None:
        rows, units = x.shape[0], self.hidden
        if not rows and not afresh:
            return
        # The forms cost the same near hidden / 6 rows. Changing form costs an inverse, hence the gap.
        large = rows * (4 if self._sums is None else 8) > units
        needs_sums = large or afresh or sign < 0 or self.forgetting < 1 or (self._fresh and not self.ridge)
        try:
            if needs_sums or self._patience:
                with blas_for(x, (min(rows, LARGE_TILE_ROWS) + units / 3) * units**2) as blas:
                    self._learn_in_information_form(blas, x, targets, weights, layer, sign, afresh)
                self.__dict__["_patience"] = PATIENCE if needs_sums else self._patience - 1
            else:
                with blas_for(x, 3 * rows * units**2) as blas:
                    self._learn_in_covariance_form(blas, x, targets, weights, layer)
        except MvpdError:
            # Off the CPU, looking at the weights first would cost a wait. One of zero fails the update's check instead.
            if weights is None or len((kept := _with_weight(x, targets, weights))[0]) == rows:
                raise
            self._learn(*kept, layer, sign, afresh)

    def _learn_in_covariance_form(
        self, blas: Blas, x: Tensor, targets: Tensor, weights: Tensor | None, layer: Layer
    ) -> None:
        """The paper's update. With L Lᵀ = I + H P Hᵀ and V = L⁻¹ H P: P -= VᵀV, β += Vᵀ L⁻¹ (T − H β)."""
        P, beta = blas.view(self.P if blas.whole else self._upper_P()), blas.view(self._buffers["beta"])
        hidden, wanted, checksum = self._weighted(blas, x, targets, weights, layer)
        gain, errors = blas.times_symmetric(hidden, P), blas.residual(wanted, hidden, beta)
        if len(hidden) == 1:  # L is a scalar, which saves most of the calls
            checksum, leverage = blas.read((checksum, blas.dot(gain, hidden)))
            self._check(checksum, not -1 < leverage < math.inf)
            scale = 1 / (1 + leverage)
        else:
            factor, failed = blas.cholesky(blas.identity_plus(gain, hidden))
            checksum, failed, size = blas.read((checksum, failed, blas.checksum(factor)))
            self._check(checksum, failed or not math.isfinite(size))
            gain, errors, scale = blas.forward_solve(factor, gain), blas.forward_solve(factor, errors), 1.0
        blas.add_gram(P, gain, -scale)
        blas.add_product(beta, gain, errors, scale)
        self.__dict__.update(_sums=None, _P_is_half=not blas.whole, _fresh=False)  # nn.Module's setattr is slow

    def _learn_in_information_form(
        self, blas: Blas, x: Tensor, targets: Tensor, weights: Tensor | None, layer: Layer, sign: int, afresh: bool
    ) -> None:
        """Add to HᵀH and TᵀH, and solve for β. From a fresh start this is the paper's initialisation."""
        rows, units = x.shape[0], self.hidden
        if (afresh or self._fresh) and not self.ridge and rows < units:
            raise SingularError(
                f"with ridge=0 the first chunk needs at least as many rows as the {units} hidden units, "
                f"and it has {rows}: use more rows, fewer units or a ridge"
            )
        sums, rounding = self._copy_of_sums(blas, afresh)
        if sign < 0:
            rounding = rounding.before_subtracting(sums)
        if self.forgetting < 1:
            decay = self.forgetting ** torch.arange(rows - 1, -1, -1, dtype=sums.dtype, device=sums.device)
            # A weight that has faded to nothing must not be taken for a weight of zero.
            weights = decay.clamp_(min=1e-200) * (1 if weights is None else weights)
            kept = self.forgetting**rows
            sums.mul_(kept).diagonal().add_((1 - kept) * self.ridge)
        matrix = blas.view(sums)
        information, moments, checksum = matrix[:units], matrix[units:], 0.0 if rows else blas.checksum(matrix)
        for tile in _tiles(blas.tile_rows(sums, units), x, targets, weights):
            hidden, wanted, more = self._weighted(blas, *tile, layer)
            blas.add_gram(information, hidden, sign)
            blas.add_product(moments, wanted, hidden, sign)
            checksum += more
        factor, beta, failed = blas.solve(information, moments.T)
        faults = failed if self.ridge else failed + linalg.is_singular(factor)
        spoiled = rounding.spoils(factor, beta, targets) if sign < 0 else faults
        checksum, size, faults, spoiled = blas.read((checksum, blas.checksum(beta), faults, spoiled))
        self._check(checksum, faults or not math.isfinite(size), removing=sign < 0)
        if spoiled:
            raise SingularError(
                f"with ridge={self.ridge:g}, rounding errors would spoil the model if these rows were subtracted, so "
                "nothing was removed; call `fit` with the rows that remain"
            )
        self._adopt(blas, sums, beta, rounding)

    def _weighted(
        self, blas: Blas, x: Tensor, targets: Tensor, weights: Tensor | None, layer: Layer
    ) -> tuple[Matrix, Matrix, Number]:
        """H and T with each row scaled by the root of its weight, and a number that is finite if the rows are sound."""
        inputs, wanted = blas.view(as_double(x)), blas.view(as_double(targets))
        checksum, buffers = blas.checksum(inputs), self._buffers
        if layer:
            hidden = blas.view(layer(x))
        else:
            hidden = blas.layer(inputs, buffers["weight"], buffers["bias"], ACTIVATIONS[self.activation])
        if weights is not None:
            roots = blas.view(weights)[:, None] ** 0.5
            hidden *= roots
            wanted = wanted * roots
            checksum = checksum if weights.is_cpu else checksum + blas.checksum(roots.log())
        return hidden, wanted, checksum + blas.checksum(wanted)

    def _adopt(self, blas: Blas, sums: Tensor, beta: Matrix, rounding: Rounding) -> None:
        blas.view(self._buffers["beta"])[...] = beta
        self.__dict__.update(_sums=sums, _rounding=rounding, _P_is_stale=True, _fresh=False)

    def _check(self, checksum: float, failed: object, removing: bool = False) -> None:
        if not math.isfinite(checksum):
            raise MvpdError("the chunk holds NaN, infinity or values that overflow; nothing was learned")
        if failed and removing:
            raise SingularError(
                "these rows cannot be removed: they were not learned, or too few would remain for this ridge; "
                "call `fit` with the rows that remain"
            )
        if failed:
            raise SingularError(
                f"HᵀH is singular with ridge={self.ridge:g}: rows repeat, or units are saturated or too many; "
                "scale the inputs, use fewer hidden units or a larger ridge"
            )

    def _require_memory(self, action: str) -> None:
        if self.forgetting < 1:
            raise MvpdError(f"{action} needs forgetting=1, as each row's weight depends on its age")

    def _copy_of_sums(self, blas: Blas, afresh: bool = False) -> tuple[Tensor, Rounding]:
        if afresh or self._fresh:
            sums = self.beta.new_zeros(self.hidden + self.out_features, self.hidden)
            sums.diagonal().fill_(self.ridge)
            return sums, Rounding()
        if self._sums is not None:
            return blas.clone(self._sums), self._rounding
        information = linalg.inverse(self._upper_P())
        sums = torch.cat([information, self.beta.T @ information])
        return sums, self._rounding.after_inverting(sums)

    def _upper_P(self) -> Tensor:
        """P, of which only the upper triangle may be up to date."""
        P = self._buffers["P"]
        if self._P_is_stale:
            if self._sums is None:
                P.zero_().fill_diagonal_(1 / self.ridge if self.ridge else 0)
            else:
                P.copy_(linalg.inverse(self._sums[: self.hidden]))
            self._P_is_stale, self._P_is_half = False, False
            self._rounding = self._rounding.with_P(P.diagonal().max())
        return P

    def _refresh_P(self) -> None:
        P = self._upper_P()
        if self._P_is_half:
            linalg.mirror(P)
            self._P_is_half = False

    # torch reads buffers without going through the property, so each way in refreshes P first.

    def named_buffers(self, *args: Any, **kwargs: Any) -> Iterator[tuple[str, Tensor]]:
        self._refresh_P()
        return super().named_buffers(*args, **kwargs)

    def _save_to_state_dict(self, *args: Any) -> None:
        self._refresh_P()
        super()._save_to_state_dict(*args)

    def _load_from_state_dict(self, state: dict[str, Any], prefix: str, *args: Any) -> None:
        super()._load_from_state_dict(state, prefix, *args)
        if prefix + "P" in state:
            P = state[prefix + "P"]
            self._sums, self._P_is_stale, self._P_is_half, self._fresh = None, False, False, not P.any()
            # Its history is unknown, so the worst is assumed: that P began at I / ridge.
            self._patience, self._rounding = 0, Rounding().with_P(1 / self.ridge if self.ridge else float(P.max()))

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        if self._sums is not None:
            self._sums = keep_float64(fn)(self._sums)
        return super()._apply(fn, recurse)


def _tensor(values: Any, device: torch.device) -> Tensor:
    if not isinstance(values, Tensor):
        values = torch.as_tensor(values, dtype=None if hasattr(values, "dtype") else torch.float64)
    if values.device != device:
        values = values.to(device, non_blocking=device.type == "cuda")
    return values.detach() if values.requires_grad else values


def _tiles(size: int, x: Tensor, targets: Tensor, weights: Tensor | None) -> list[tuple[Tensor, Tensor, Tensor | None]]:
    if 0 < (rows := x.shape[0]) <= size:
        return [(x, targets, weights)]
    parts = (slice(start, start + size) for start in range(0, rows, size))
    return [(x[part], targets[part], None if weights is None else weights[part]) for part in parts]


def _with_weight(x: Tensor, targets: Tensor, weights: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Without the rows of weight zero."""
    kept = weights > 0
    if kept.all():
        return x, targets, weights
    if not (weights >= 0).all():
        raise MvpdError("weights must be 0 or more") from None
    return x[kept], targets[kept], weights[kept]
