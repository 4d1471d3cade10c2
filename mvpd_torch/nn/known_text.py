"""Whether speech is of the text that a model learned. Other words shift every score without sounding unfamiliar."""

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from mvpd_torch.nn.features.sketch import MOMENTS, WIDTH

CENTRES = 256
MOMENTS_PER_CENTRE = 16
FEWEST_SPEAKERS = 5  # behind each centre, of whom none may give half of it, so that it describes no one person
MOST_TAKES = 300  # more would only take longer
ROUNDS = 6
FOLDS = 5
# Of a usual left-out take's likeness. On SVD and PVQD, 99% of the takes of the learned text reach 0.67 of it, and 99%
# of those of another text stay below 0.62, also in the same language.
LEAST_SHARE = 0.64
RAREST = 0.02  # if more of its own takes than this lie lower, the model has learned several texts, and accepts them all


class KnownText(nn.Module):
    """The centres of clusters of the training speech's moments, and how near them a take must come."""

    centres: Tensor  # (CENTRES, WIDTH), each of length 1; unused ones are zero
    limit: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("centres", torch.zeros(CENTRES, WIDTH, dtype=torch.float64))
        self.register_buffer("limit", self.centres.new_zeros(()))

    def forward(self, sketches: Tensor) -> Tensor:
        """(takes, MOMENTS * WIDTH) -> (takes,): the mean cosine of a take's moments to their nearest centres."""
        return torch.cat([_likeness(_moments(some), self.centres.float().cpu()) for some in sketches.split(MOST_TAKES)])

    def rejects(self, sketches: Tensor) -> Tensor:
        """(takes, MOMENTS * WIDTH) -> (takes,)."""
        return self(sketches) < self.limit.cpu()

    def fit(self, sketches: Tensor, persons: Tensor) -> None:
        """Learn the first `MOST_TAKES` of sketches (takes, MOMENTS * WIDTH), whose `persons` (takes,) count from 0."""
        moments, persons = _moments(sketches[:MOST_TAKES]), persons[:MOST_TAKES]
        folds = [persons % FOLDS == fold for fold in range(FOLDS)]
        left_out = torch.cat([_likeness(moments[out], _clusters(moments[~out], persons[~out])) for out in folds])
        self.centres.copy_(_clusters(moments, persons))
        self.limit.copy_(
            torch.minimum(LEAST_SHARE * left_out.median(), left_out.quantile(RAREST, interpolation="lower"))
        )


def _moments(sketches: Tensor) -> Tensor:
    return normalize(sketches.float().unflatten(1, (MOMENTS, WIDTH)), dim=2)


def _likeness(moments: Tensor, centres: Tensor) -> Tensor:
    return (moments @ centres.T).amax(2).mean(1)


def _clusters(moments: Tensor, persons: Tensor) -> Tensor:
    """Spherical k-means: moments (takes, MOMENTS, WIDTH) and persons (takes,) -> (CENTRES, WIDTH)."""
    rows, persons = moments.flatten(0, 1), persons.repeat_interleave(MOMENTS)
    found = rows.new_zeros(CENTRES, WIDTH)
    if not len(rows):
        return found
    order = torch.randperm(len(rows), generator=torch.Generator().manual_seed(0))
    centres = rows[order[: min(CENTRES, len(rows) // MOMENTS_PER_CENTRE)]]
    for _ in range(ROUNDS):
        nearest = (rows @ centres.T).argmax(1)
        centres = normalize(torch.zeros_like(centres).index_add_(0, nearest, rows), dim=1)
    given = rows.new_zeros(len(centres), int(persons.max()) + 1).index_put_((nearest, persons), rows.new_ones(()), True)
    shared = ((given > 0).sum(1) >= FEWEST_SPEAKERS) & (2 * given.amax(1) < given.sum(1))
    found[: len(centres)] = centres * shared[:, None]
    return found
