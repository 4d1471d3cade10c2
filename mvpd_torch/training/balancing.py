"""Weights under which the classes are alike in age and sex, so that a model gains nothing by hearing those."""

from dataclasses import replace

import numpy as np
import torch

from mvpd_torch.dataset.examples import Examples
from mvpd_torch.dataset.visits import age_and_sex_terms
from mvpd_torch.errors import MvpdError
from mvpd_torch.nn.logistic import fit_softmax
from mvpd_torch.tasks.age_and_sex import trait_design


def balanced_for_age_and_sex(examples: Examples) -> Examples:
    """Overlap weights: a speaker counts for more where every class has such people.

    Each class keeps its total weight.
    """
    people, classes, weights = examples.ages_and_sexes, examples.classes, examples.weights
    if people is None or np.isnan(people).all():
        raise MvpdError("model.balance_age_sex needs the columns age and sex, or one of them; add them to the manifest")
    terms, count = age_and_sex_terms(people), len(examples.task.classes)
    means = np.nansum(terms, axis=0) / np.isfinite(terms).sum(axis=0).clip(1)
    x = torch.from_numpy(trait_design(np.where(np.isnan(terms), means, terms), count))
    slopes, intercepts = fit_softmax(x, torch.from_numpy(classes), torch.from_numpy(examples.balanced_weights))
    odds_against = 1 / (slopes @ x + intercepts).softmax(1).numpy().clip(1e-6)
    emphasis = odds_against[np.arange(len(examples)), classes] / odds_against.sum(axis=1)
    scale = np.bincount(classes, weights) / np.bincount(classes, weights * emphasis)
    return replace(examples, emphasis=emphasis * scale[classes])
