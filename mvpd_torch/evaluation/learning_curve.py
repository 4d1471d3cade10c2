"""Would more speakers help: the held-out score of models that learn a share of each fold's training speakers."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from mvpd_torch.config import Config
from mvpd_torch.dataset.examples import Examples
from mvpd_torch.dataset.splits import some_speakers
from mvpd_torch.errors import MvpdError
from mvpd_torch.evaluation.folds import Fold, tested
from mvpd_torch.intervals import Bootstrap, Estimate
from mvpd_torch.tasks import Scored
from mvpd_torch.training.fit import Fit

SHARES = (1 / 8, 1 / 4, 1 / 2)
FEWEST_SPEAKERS = 10


@dataclass(frozen=True)
class CurvePoint:
    speakers: int  # learned, on average over the folds
    score: Estimate
    gain: Estimate  # over the point before, paired


def learning_curve(
    examples: Examples, folds: Sequence[Fold], whole: Scored, config: Config, device: torch.device
) -> list[CurvePoint]:
    """Over the first round of the folds. `whole` holds the answers of the models that learned everyone."""
    folds = [fold for fold in folds if fold.repeat == 0]
    order, before = tested(folds), np.full(1, np.nan)
    points: list[CurvePoint] = []
    whole, persons = whole[: len(order)], examples.persons[order]
    bootstrap = Bootstrap(persons, whole.weights, config.evaluation.resamples, config.seed)
    for share in (*SHARES, 1):
        sides = [examples.without_takes()[fold.train] for fold in folds]
        parts = [
            fold.train[some_speakers(side.persons, side.strata, share, config.seed)]
            for fold, side in zip(folds, sides, strict=True)
        ]
        speakers = round(np.mean([len(set(examples.persons[part])) for part in parts]))
        if share < 1 and (speakers < FEWEST_SPEAKERS or (points and speakers == points[-1].speakers)):
            continue
        try:
            scored = whole if share == 1 else _answers(examples, parts, folds, config, device).in_folds_of(whole)
        except MvpdError:  # too few for these settings, such as a model without a ridge
            continue
        draws = bootstrap.draw(scored.score)
        estimate = scored.estimates(persons, draws)[scored.HEADLINE]
        points.append(CurvePoint(speakers, estimate, Estimate.of_draws(draws - before)))
        before = draws
    return points


def _answers(
    examples: Examples, parts: list[np.ndarray], folds: Sequence[Fold], config: Config, device: torch.device
) -> Scored:
    fits = (Fit.start(examples[part], config.model, config.seed, device).finish() for part in parts)
    return Scored.joined([fit.score(examples[fold.test]) for fit, fold in zip(fits, folds, strict=True)])
