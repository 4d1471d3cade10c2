"""The online sequential extreme learning machine."""

import math
from collections.abc import Callable, Iterator
from typing import Any, Self

import torch
from torch import Tensor

from mvpd_torch.errors import MvpdError, SingularError
from mvpd_torch.nn import linalg
from mvpd_torch.nn.elm import ELM, keep_float64
from mvpd_torch.nn.left_out import left_out_predictions

CPU_TILE_ROWS = 1024  # their activations stay in the cache
CUDA_TILE_VALUES = 2**25  # bounds memory

Layer = Callable[[Tensor], Tensor] | None  # from a chunk's rows to H, in place of the random layer


class OSELM(ELM):
    """Ridge regression on a frozen random layer, learned one chunk at a time.

    After any sequence of chunks, `beta` is the batch solution and `P` is `(HᵀH + ridge·I)⁻¹`. A small chunk
    updates `P` as in the paper. A large one is cheaper to add to `P⁻¹`, the information matrix; `P` is then
    computed when it is next read.

    Args:
        ridge: with 0, as in the paper, the first chunk needs at least `hidden` distinct rows.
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
        return self._buffers["P"]  # type: ignore[return-value]

    def reset(self) -> Self:
        """Forget every row."""
        self.beta.zero_()
        # In the information form: P⁻¹ above TᵀH, (hidden + out_features, hidden).
        self._sums: Tensor | None = None
        self._fresh = self._P_is_stale = True
        return self

    def fit(self, x: Tensor, targets: Tensor, weights: Tensor | None = None) -> Self:
        """Start afresh and learn these rows, in memory that does not grow with their number."""
        self._learn_in_information_form(*self._chunk(x, targets, weights), afresh=True)
        return self

    def partial_fit(self, x: Tensor, targets: Tensor, weights: Tensor | None = None) -> Self:
        """Learn x (rows, in_features), targets (rows, out_features) and optional weights (rows,).

        A chunk that raises leaves the model as it was.
        """
        self._learn(*self._chunk(x, targets, weights), sign=1)
        return self

    def partial_fit_activations(self, hidden: Tensor, targets: Tensor, weights: Tensor) -> Self:
        """As `partial_fit`, for rows (rows, hidden) that are combinations of `activations`, with positive weights."""
        self._learn(hidden, targets, weights, sign=1, layer=torch.clone)
        return self

    def remove(self, x: Tensor, targets: Tensor, weights: Tensor | None = None) -> Self:
        """Unlearn rows that were learned with these same targets and weights."""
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
        sums = self._copy_of_sums().add_(other._copy_of_sums().to(self.beta))
        sums.diagonal().sub_(other.ridge)
        self._adopt(sums, checksum=0, sign=1)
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
        """Check the shapes and drop rows of weight zero. NaN is caught later, in the update's one check."""
        device = self.beta.device
        x = torch.as_tensor(x, device=device).detach()
        targets = torch.as_tensor(targets, device=device).detach()
        if targets.ndim == 1 and self.out_features == 1:
            targets = targets[:, None]
        if x.ndim != 2 or x.shape[1] != self.in_features or targets.shape != (x.shape[0], self.out_features):
            raise MvpdError(
                f"a chunk needs x (rows, {self.in_features}) and targets (rows, {self.out_features}), "
                f"not {tuple(x.shape)} and {tuple(targets.shape)}"
            )
        if weights is not None:
            weights = torch.as_tensor(weights, dtype=torch.float64, device=device).detach()
            if weights.shape != x.shape[:1]:
                raise MvpdError(f"weights need the shape ({len(x)},), not {tuple(weights.shape)}")
            if not (weights > 0).all():
                if not (weights >= 0).all():
                    raise MvpdError("weights must be 0 or more")
                x, targets, weights = x[weights > 0], targets[weights > 0], weights[weights > 0]
        return x, targets, weights

    def _learn(self, x: Tensor, targets: Tensor, weights: Tensor | None, sign: int, layer: Layer = None) -> None:
        rows = x.shape[0]
        if not rows:
            return
        # The forms cost the same near hidden / 6 rows. Changing form costs an inverse, hence the gap.
        large = rows * (4 if self._sums is None else 8) > self.hidden
        if large or self.forgetting < 1 or (self._fresh and not self.ridge):
            self._learn_in_information_form(x, targets, weights, sign, layer)
        else:
            self._learn_in_covariance_form(x, targets, weights, sign, layer)

    def _learn_in_covariance_form(
        self, x: Tensor, targets: Tensor, weights: Tensor | None, sign: int, layer: Layer
    ) -> None:
        """The paper's update. With L Lᵀ = I + H P Hᵀ and V = L⁻¹ H P: P -= VᵀV, β += Vᵀ L⁻¹ (T − H β)."""
        P, beta = self.P, self.beta
        hidden, targets = self._weighted(x, targets, weights, layer)
        errors, gain = torch.addmm(targets, hidden, beta, alpha=-1), hidden.mm(P)
        if x.shape[0] == 1:  # L is a scalar, which saves most of the calls
            pivot = 1 + sign * gain.mm(hidden.T).item()
            self._check(x.sum().item() + errors.sum().item(), not 0 < pivot < math.inf, sign)
            column = gain.view(-1)
            P.addr_(column, column, alpha=-sign / pivot)
            beta.addr_(column, errors.view(-1), alpha=sign / pivot)
        else:
            inner = torch.eye(x.shape[0], dtype=P.dtype, device=P.device).addmm_(gain, hidden.T, alpha=sign)
            factor, failed = linalg.cholesky(inner)
            self._check(x.sum().item() + errors.sum().item(), bool(failed), sign)
            gain = linalg.forward_solve(factor, gain)
            P.addmm_(gain.T, gain, alpha=-sign)
            beta.addmm_(gain.T, linalg.forward_solve(factor, errors), alpha=sign)
        if self._fresh or self._sums is not None:
            self._fresh, self._sums = False, None

    def _learn_in_information_form(
        self,
        x: Tensor,
        targets: Tensor,
        weights: Tensor | None,
        sign: int = 1,
        layer: Layer = None,
        afresh: bool = False,
    ) -> None:
        """Add to HᵀH and TᵀH, and solve for β. From a fresh start this is the paper's initialisation."""
        rows, units = x.shape[0], self.hidden
        if (afresh or self._fresh) and not self.ridge and rows < units:
            raise SingularError(
                f"with ridge=0 the first chunk needs at least as many rows as the {units} hidden units, "
                f"and it has {rows}: use more rows, fewer units or a ridge"
            )
        sums = self._copy_of_sums(afresh)
        if self.forgetting < 1:
            decay = self.forgetting ** torch.arange(rows - 1, -1, -1, dtype=sums.dtype, device=sums.device)
            weights = decay if weights is None else weights * decay
            kept = self.forgetting**rows
            sums.mul_(kept).diagonal().add_((1 - kept) * self.ridge)
        tile = CPU_TILE_ROWS if x.is_cpu else CUDA_TILE_VALUES // units
        for start in range(0, rows, tile):
            part = slice(start, start + tile)
            hidden, wanted = self._weighted(x[part], targets[part], None if weights is None else weights[part], layer)
            linalg.add_gram(sums[:units], hidden, sign)
            sums[units:].addmm_(wanted.T, hidden, alpha=sign)
        self._adopt(sums, x.sum().item(), sign)

    def _weighted(self, x: Tensor, targets: Tensor, weights: Tensor | None, layer: Layer) -> tuple[Tensor, Tensor]:
        """H and T, each row scaled by the root of its weight."""
        hidden = (layer or self.activations)(x)
        if weights is None:
            return hidden, targets.double()
        roots = weights.sqrt()[:, None]
        return hidden.mul_(roots), targets * roots

    def _adopt(self, sums: Tensor, checksum: float, sign: int) -> None:
        """Make `sums` the state, if they are sound."""
        factor, failed = linalg.cholesky(sums[: self.hidden])
        moments = sums[self.hidden :].T
        beta = linalg.solve(factor, moments)
        unsound = failed or not math.isfinite(beta.sum()) or (not self.ridge and linalg.is_singular(factor))
        self._check(checksum + moments.sum().item() if unsound else checksum, bool(unsound), sign)
        self.beta.copy_(beta)
        self.__dict__.update(_sums=sums, _P_is_stale=True, _fresh=False)  # nn.Module's setattr is slow

    def _check(self, checksum: float, failed: bool, sign: int) -> None:
        if not math.isfinite(checksum):
            raise MvpdError("the chunk holds NaN, infinity or values that overflow; nothing was learned")
        if failed and sign < 0:
            raise SingularError("these rows cannot be removed: they were not learned, or too few would remain")
        if failed:
            raise SingularError(
                f"HᵀH is singular with ridge={self.ridge:g}: rows repeat, or units are saturated or too many; "
                "scale the inputs, use fewer hidden units or a larger ridge"
            )

    def _require_memory(self, action: str) -> None:
        if self.forgetting < 1:
            raise MvpdError(f"{action} needs forgetting=1, as each row's weight depends on its age")

    def _copy_of_sums(self, afresh: bool = False) -> Tensor:
        if afresh or self._fresh:
            sums = self.beta.new_zeros(self.hidden + self.out_features, self.hidden)
            sums.diagonal().fill_(self.ridge)
            return sums
        if self._sums is not None:
            return self._sums.clone()
        information = _inverse(self.P)
        return torch.cat([information, self.beta.T @ information])

    def _refresh_P(self) -> None:
        if self._P_is_stale:
            P = self._buffers["P"]
            assert P is not None
            if self._sums is None:
                P.zero_().fill_diagonal_(1 / self.ridge if self.ridge else 0)
            else:
                P.copy_(_inverse(self._sums[: self.hidden]))
            self._P_is_stale = False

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
            self._sums, self._P_is_stale, self._fresh = None, False, not state[prefix + "P"].any()

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        if self._sums is not None:
            self._sums = keep_float64(fn)(self._sums)
        return super()._apply(fn, recurse)


def _inverse(matrix: Tensor) -> Tensor:
    return torch.cholesky_inverse(torch.linalg.cholesky(matrix.T)).T
