"""How far age and sex shift the scores of people of one class, so that a decision can allow for it.

Where patients are older than controls, a model hears age as a disorder. One threshold then calls most healthy old
people disordered, and misses young patients.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch

from mvpd_torch.nn.logistic import fit_softmax

SIGNIFICANCE = 0.05  # age or sex goes with the class if chance gives so close a link less often than this
FEWEST_KNOWN = 10  # speakers, in each of two classes; with fewer, the shifts would be mostly luck
LEAST_VOICE = 0.1  # of its calibrated weight; a voice that keeps less beside age and sex gives no verdict anyway
AGE_PERCENTILES = (2.5, 97.5)  # beyond these ages there are too few people to say how the shift goes on


class Trend(NamedTuple):
    """For people of whom the same is known: nothing (0), the age (1), the sex (2), or both (3)."""

    known: int
    visits: np.ndarray  # (visits,): whether each was used
    terms: np.ndarray  # (3, scores): a constant, the shift for each year, and the shift for a woman
    shifts: np.ndarray  # (used visits, scores): what those terms give


def age_limits(ages: np.ndarray) -> list[float]:
    """In whole fives of years, so that neither is one person's age."""
    low, high = np.nanpercentile(ages, AGE_PERCENTILES) if np.isfinite(ages).any() else (0, 0)
    return [5 * np.floor(low / 5), 5 * np.ceil(high / 5)]


def trends(evidence: np.ndarray, classes: np.ndarray, people: np.ndarray, weights: np.ndarray) -> Iterator[Trend]:
    """From calibrated `evidence` (visits, scores) and `people` (visits, 2), where age or sex goes with the class."""
    recorded = weights @ np.isfinite(people) >= 2 * FEWEST_KNOWN
    shares = np.bincount(classes, weights)
    for known in (1, 2, 3):
        columns = recorded & np.array([known & 1, known & 2], bool)
        visits = np.isfinite(people[:, columns]).all(axis=1)
        members = np.eye(len(shares))[classes[visits]]
        sizes = weights[visits] @ members
        traits = people[visits][:, columns]
        if sizes.min() == 0 or np.sort(sizes)[-2].round(6) < FEWEST_KNOWN:
            continue
        if not any(_goes_with_class(trait, members, weights[visits]) for trait in traits.T):
            continue
        balanced = weights[visits] * (members @ (sizes.mean() / sizes))
        by_class = np.pad(
            evidence[visits], [(0, 0), (len(shares) - evidence.shape[1], 0)]
        )  # two classes have one score
        terms = np.zeros((3, len(shares)))
        terms[np.r_[True, columns]] = _neutral_scores(by_class, classes[visits], traits, balanced)
        terms[0] -= np.log(shares / shares[0])  # which the one threshold holds already
        terms = terms[:, -evidence.shape[1] :]
        yield Trend(known, visits, terms, terms[0] + traits @ terms[1:][columns])


def trait_design(traits: np.ndarray, classes: int) -> np.ndarray:
    """For `fit_softmax`, with coefficients of its own for every class but the first: (visits, columns, classes)."""
    return np.einsum("vt,ck->vtck", traits, np.eye(classes)[1:]).reshape(len(traits), -1, classes)


def _neutral_scores(evidence: np.ndarray, classes: np.ndarray, traits: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The scores at which a voice adds nothing to what the traits say: a constant and slopes, (1 + traits, classes).

    That is where a regression of the class on the evidence and the traits agrees with one on the traits alone.
    """
    design = trait_design(traits, evidence.shape[1])
    with_voice, alone = (
        [part.numpy() for part in fit_softmax(*map(torch.from_numpy, (x, classes, weights)))]
        for x in (np.concatenate([evidence[:, None], design], axis=1), design)
    )
    slopes = (alone[0] - with_voice[0][1:]).reshape(traits.shape[1], -1)
    terms = np.vstack([alone[1] - with_voice[1], np.pad(slopes, [(0, 0), (1, 0)])])
    return terms / max(with_voice[0][0], LEAST_VOICE)


def _goes_with_class(trait: np.ndarray, members: np.ndarray, weights: np.ndarray) -> bool:
    """A chi-squared test of the share of the variance of `trait` (visits,) that `members` (visits, classes) explain."""
    from scipy.special import chdtrc

    if not np.ptp(trait):
        return False
    centred = trait - np.average(trait, weights=weights)
    between = (np.square((weights * centred) @ members) / (weights @ members)).sum()
    return chdtrc(members.shape[1] - 1, between / np.average(centred**2, weights=weights)) < SIGNIFICANCE
