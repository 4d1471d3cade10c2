"""A few short moments of a take of speech, which show what was said and little of who said it."""

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

MOMENTS, WIDTH = 96, 128
CONTEXT = (-5, 0, 5)  # steps of 20 ms; sounds in their order tell two texts of one language apart
STEPS_PER_UNIT = 300  # a moment has length 1, and is stored in whole steps of one byte


class Sketch(nn.Module):
    """An encoder's states at evenly spread moments, standardised over the take and projected by fixed weights."""

    projection: Tensor

    def __init__(self, in_features: int) -> None:
        super().__init__()
        weights = torch.randn(len(CONTEXT) * in_features, WIDTH, generator=torch.Generator().manual_seed(0))
        self.register_buffer("projection", weights, persistent=False)

    def forward(self, states: Tensor, loud: Tensor, lengths: Tensor) -> Tensor:
        """States (batch, steps, in_features), which of them are loud (batch, steps), and lengths (batch,).

        Gives whole numbers from -127 to 127: (batch, MOMENTS * WIDTH).
        """
        shares = (loud / loud.sum(1, keepdim=True).clamp(min=1))[..., None].to(states.dtype)
        centred = states - (shares * states).sum(1, keepdim=True)
        standardised = centred / ((shares * centred.square()).sum(1, keepdim=True).sqrt() + 1e-6)
        counts = loud.long().cumsum(1)
        ranks = 1 + torch.arange(MOMENTS, device=states.device) * (counts[:, -1:] - 1) // (MOMENTS - 1)
        moments = torch.searchsorted(counts, ranks)
        rows = torch.arange(len(states), device=states.device)[:, None]
        around = [standardised[rows, (moments + step).clamp(min=0).minimum(lengths[:, None] - 1)] for step in CONTEXT]
        directions = normalize(torch.cat(around, 2) @ self.projection, dim=2)
        return (STEPS_PER_UNIT * directions).round().clamp(-127, 127).flatten(1)
