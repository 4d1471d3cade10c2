"""Everything that is chosen from the training rows: scaler, class weights, size, ridge and calibration."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from mvpd_torch.cohort import Rows
from mvpd_torch.config import ModelConfig
from mvpd_torch.errors import SingularError
from mvpd_torch.metrics import Scored
from mvpd_torch.nn.classifier import Classifier, input_gain
from mvpd_torch.nn.elm import ELM
from mvpd_torch.nn.left_out import over_ridges, over_sizes
from mvpd_torch.nn.logistic import fit_logistic, weighted_moments
from mvpd_torch.nn.oselm import OSELM
from mvpd_torch.recent import Recent

RIDGES = torch.logspace(-2, 6, 33, dtype=torch.float64)
SIZES = (10, 20, 30, 50, 75, 100, 150, 200, 300, 400, 500, 750, 1000, 1500, 2000)
LEAST_SLOPE = 0.02  # per standard deviation of the score: a useless model gets flat odds, never reversed ones

# Jobs of a sweep that differ only in chunk size make the same choice.
_recent_choices = Recent[tuple[int, float, Tensor]](16)


@dataclass(frozen=True)
class Fit:
    classifier: Classifier
    left_out: Scored  # each training row's probability from a model that never saw its speaker


def prepare(rows: Rows, config: ModelConfig, seed: int, device: torch.device | str = "cpu") -> Fit:
    """A classifier with every choice made, whose network has yet to learn."""
    features, _, weights = (tensor.to(device) for tensor in rows.tensors())
    class_weights = rows.class_weights()
    in_features = features.shape[1]
    sizes = [config.hidden] if isinstance(config.hidden, int) else list(SIZES)
    if config.hidden == "auto" and config.ridge == 0:
        sizes = [size for size in SIZES if size <= len(rows) / 2] or [2]

    classifier = Classifier(ELM(in_features, sizes[-1], 2, seed=seed, activation=config.activation)).to(device)
    classifier.mean, classifier.spread = weighted_moments(features.double(), weights)
    classifier.clip.fill_(config.clip or torch.inf)
    if config.input_scale is not None:
        classifier.gain.fill_(config.input_scale * input_gain(in_features))
    if config.balanced:
        classifier.class_weights.copy_(torch.from_numpy(class_weights))
    classifier.novelty_limit = (1.25 * classifier.novelty(features).quantile(0.99)).clamp(min=2.5)

    key = repr((rows.digest, config, seed))
    hidden, ridge, scores = _recent_choices.get(key, lambda: _choose(classifier, rows, sizes, config.ridge))
    classifier.network = OSELM(in_features, hidden, 2, ridge, seed, activation=config.activation).to(device)
    return _calibrate(classifier, scores.to(device), rows, config)


def fit(rows: Rows, config: ModelConfig, seed: int, device: torch.device | str = "cpu") -> Fit:
    """The model that streaming the rows gives, learned as one chunk."""
    prepared = prepare(rows, config, seed, device)
    prepared.classifier.oselm.fit(*prepared.classifier.chunk(*rows.tensors()))
    return prepared


def recalibrate(classifier: Classifier, rows: Rows, config: ModelConfig) -> Fit:
    """Bring the calibration up to date for a classifier that has learned exactly `rows`."""
    outputs = classifier.oselm.leave_out(*classifier.chunk(*rows.tensors()), torch.from_numpy(rows.group_numbers))
    return _calibrate(classifier, classifier.score(outputs), rows, config)


def score(classifier: Classifier, rows: Rows) -> Scored:
    tiles = torch.from_numpy(rows.features).split(2048)
    return _scored(classifier, torch.cat([classifier(tile) for tile in tiles]), rows)


def _choose(classifier: Classifier, rows: Rows, sizes: list[int], ridge: float | str) -> tuple[int, float, Tensor]:
    """The size and ridge with the least leave-one-speaker-out squared error, and their left-out scores."""
    if ridge == 0 and len(rows) <= sizes[-1]:
        raise SingularError(
            f"model.ridge=0 needs more training rows than model.hidden={sizes[-1]}, and there are {len(rows)}; "
            "lower model.hidden or set a ridge"
        )
    inputs, targets, weights = classifier.chunk(*rows.tensors())
    hidden = classifier.network.activations(inputs)
    problem = targets[:, :1], weights, torch.from_numpy(rows.group_numbers).to(hidden.device)

    def best(candidates: Tensor) -> tuple[int, Tensor]:
        errors = ((candidates[..., 0] - targets[:, 0]).square() @ weights).nan_to_num(torch.inf, torch.inf)
        if errors.min() == torch.inf:
            raise SingularError("no speaker can be left out of so large a model; lower model.hidden or set a ridge")
        return int(errors.argmin()), candidates[errors.argmin(), :, 0].clone()

    def best_ridge(size: int) -> tuple[int, float, Tensor]:
        ridges = (RIDGES if ridge == "auto" else RIDGES.new_tensor([ridge])).to(hidden.device)
        index, scores = best(over_ridges(hidden[:, :size], *problem, ridges))
        return size, float(ridges[index]), scores

    if len(sizes) == 1 and ridge != 0:
        return best_ridge(sizes[0])
    fixed = best_ridge(sizes[-1])[1] if isinstance(ridge, str) else float(ridge)
    index, scores = best(over_sizes(hidden, *problem, torch.tensor(sizes, device=hidden.device), fixed))
    return best_ridge(sizes[index]) if ridge == "auto" else (sizes[index], fixed, scores)


def _calibrate(classifier: Classifier, scores: Tensor, rows: Rows, config: ModelConfig) -> Fit:
    """Platt scaling at the training prevalence, and the threshold."""
    _, labels, weights = (tensor.to(scores.device) for tensor in rows.tensors())
    prevalence = weights[labels].sum() / weights.sum()
    (slope,), intercept = fit_logistic(scores[:, None], labels, weights)
    (centre,), (spread,) = weighted_moments(scores[:, None], weights)
    if slope * spread < LEAST_SLOPE:
        slope = LEAST_SLOPE / spread
        intercept = prevalence.logit() - slope * centre
    classifier.slope, classifier.intercept = slope, intercept
    probabilities = classifier.calibrated(scores)
    if config.sensitivity is not None:
        descending, order = probabilities[labels].sort(descending=True)
        reached = weights[labels][order].cumsum(0) / weights[labels].sum() >= config.sensitivity - 1e-9
        classifier.threshold = descending[reached][0]
    else:
        # The prevalence is best for balanced accuracy. Without balancing, the larger output wins, as in the paper.
        classifier.threshold = prevalence if config.balanced else intercept.sigmoid()
    return Fit(classifier, _scored(classifier, probabilities, rows))


def _scored(classifier: Classifier, probabilities: Tensor, rows: Rows) -> Scored:
    values: np.ndarray = probabilities.cpu().numpy()
    return Scored(rows.labels, values, values >= float(classifier.threshold), rows.weights)
