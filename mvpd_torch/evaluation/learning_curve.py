"""Would more speakers help: the held-out score of each fold's model while it learns its training speakers."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from mvpd_torch.dataset.examples import Examples
from mvpd_torch.dataset.splits import some_speakers
from mvpd_torch.intervals import Bootstrap, Estimate
from mvpd_torch.tasks import Scored
from mvpd_torch.training.fit import Fit

SHARES = (1 / 8, 1 / 4, 1 / 2, 1)
FEWEST_SPEAKERS = 10
SMALL_GAIN = 0.03  # in the score, from twice as many speakers


@dataclass(frozen=True)
class CurvePoint:
    speakers: int  # learned, on average over the folds
    score: Estimate
    gain: Estimate  # over the point before, paired


def advice(last: CurvePoint) -> str:
    """A gain that is not shown is not thereby shown to be small."""
    if last.gain.low > 0:
        return "The curve is still rising, so more speakers would probably help."
    if last.gain.high < SMALL_GAIN:
        return "That gain is shown to be small, so more speakers of the same kind may help little."
    return "Too few speakers were tested to tell whether more would help: the gain may be large, or there may be none."


def learn_in_stages(fit: Fit, test: Examples, seed: int) -> tuple[dict[float, Scored], dict[float, int]]:
    """Finish the fit. For each share of its speakers, it gives the answers once they are learned, and their number."""
    train, answers, speakers = fit.examples, {}, {}
    for share in SHARES:
        chosen = some_speakers(train.persons, train.strata, share, seed)
        count, new = len(set(train.persons[chosen])), np.flatnonzero(chosen & ~fit.learned)
        # Without a ridge, a branch cannot start from a part of the speakers unless it has enough of them.
        started = all((chosen & train.having(name)).sum() >= fit.first_chunk for name in train.takes)
        if share == 1 or (count >= FEWEST_SPEAKERS and started and len(new) and not chosen.all()):
            fit.learn(new)
            answers[share], speakers[share] = fit.score(test), count
    return answers, speakers


def learning_curve(
    answers: Mapping[float, Scored], speakers: Mapping[float, float], persons: np.ndarray, bootstrap: Bootstrap
) -> list[CurvePoint]:
    """From the results of `learn_in_stages` over all folds."""
    points, before = [], np.full(1, np.nan)
    for share, scored in answers.items():
        draws = bootstrap.draw(scored.score)
        estimate = scored.estimates(persons, draws)[scored.HEADLINE]
        points.append(CurvePoint(round(speakers[share]), estimate, Estimate.of_draws(draws - before)))
        before = draws
    return points
