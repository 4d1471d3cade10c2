"""The network alone: a frozen random layer and linear output weights."""

from collections.abc import Callable
from typing import Any, Self

import torch
from torch import Tensor, nn

from mvpd_torch.errors import MvpdError


def _tanh(x: Tensor) -> Tensor:
    # On CPU, float64 sigmoid is several times faster than tanh.
    return x.tanh() if x.requires_grad else x.mul_(2).sigmoid_().mul_(2).sub_(1)


# Each may overwrite its argument.
ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "sigmoid": torch.sigmoid_,
    "tanh": _tanh,
    "relu": torch.relu_,
    "sine": torch.sin,
}


class ELM(nn.Module):
    """`g(x @ weight + bias) @ beta`, in float64. `OSELM` adds the learning.

    `weight` and `bias` are uniform in [-1, 1] and the same for a seed on any device. The units of a smaller
    model are the first units of a larger one.
    """

    weight: Tensor  # (in_features, hidden)
    bias: Tensor  # (hidden,)
    beta: Tensor  # (hidden, out_features)
    _buffers: dict[str, Tensor]  # type: ignore[assignment]  # read directly where a few microseconds matter

    def __init__(
        self, in_features: int, hidden: int, out_features: int, *, seed: int = 0, activation: str = "sigmoid"
    ) -> None:
        super().__init__()
        if min(in_features, hidden, out_features) < 1:
            raise MvpdError("in_features, hidden and out_features must each be at least 1")
        if activation not in ACTIVATIONS:
            raise MvpdError(f"unknown activation {activation!r}: use one of {', '.join(ACTIVATIONS)}")
        self.in_features, self.hidden, self.out_features = in_features, hidden, out_features
        self.activation = activation
        generator = torch.Generator().manual_seed(int(seed))
        units = torch.empty(hidden, in_features + 1, dtype=torch.float64, device="cpu")
        units.uniform_(-1, 1, generator=generator)
        self.register_buffer("weight", units[:, 1:].T.contiguous())
        self.register_buffer("bias", units[:, 0].contiguous())
        self.register_buffer("beta", units.new_zeros(hidden, out_features))

    def activations(self, x: Tensor) -> Tensor:
        """H: (..., in_features) -> (..., hidden)."""
        shape, buffers = x.shape, self._buffers
        if not shape or shape[-1] != self.in_features:
            raise MvpdError(f"x has shape {tuple(shape)}, but its last axis must be {self.in_features}")
        if len(shape) != 2:
            return self.activations(x.reshape(-1, self.in_features)).reshape(*shape[:-1], self.hidden)
        return ACTIVATIONS[self.activation](torch.addmm(buffers["bias"], as_double(x), buffers["weight"]))

    def forward(self, x: Tensor) -> Tensor:
        """H @ beta: (..., in_features) -> (..., out_features)."""
        hidden, beta = self.activations(x), self._buffers["beta"]
        return hidden.mm(beta) if hidden.ndim == 2 else hidden @ beta

    def extra_repr(self) -> str:
        return f"{self.in_features}, {self.hidden}, {self.out_features}, activation={self.activation!r}"

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        return super()._apply(keep_float64(fn), recurse)

    def _load_from_state_dict(self, state: dict[str, Any], prefix: str, *args: Any) -> None:
        for key in (prefix + name for name in self._buffers):
            if key in state and state[key].dtype != torch.float64:
                raise MvpdError(f"{key} was saved as {state[key].dtype}, but the update needs float64")
        super()._load_from_state_dict(state, prefix, *args)


def as_double(values: Tensor) -> Tensor:
    return values if values.dtype == torch.float64 else values.double()


def keep_float64(convert: Callable[[Tensor], Tensor]) -> Callable[[Tensor], Tensor]:
    """Make a module conversion follow a change of device but not of dtype, as in `.float()` or `.half()`."""

    def guarded(tensor: Tensor) -> Tensor:
        converted = convert(tensor)
        return converted if converted.dtype == tensor.dtype else tensor.to(converted.device)

    return guarded
