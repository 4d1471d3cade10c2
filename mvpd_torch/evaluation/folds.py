"""Which visits each model learns, and which it is tested on."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mvpd_torch.dataset.examples import Examples
from mvpd_torch.dataset.splits import fold_numbers
from mvpd_torch.errors import MvpdError

MAX_SITES = 50
MANY_SPEAKERS = 2000  # from here on, the luck of the folds no longer matters


@dataclass(frozen=True)
class Fold:
    repeat: int
    number: int
    train: np.ndarray  # visit indices
    test: np.ndarray


def repeated_folds(examples: Examples, folds: int, repeats: int, seed: int) -> list[Fold]:
    """Stratified, with each person in one fold."""
    if (fewest := min(examples.speakers().values())) < folds:
        raise MvpdError(f"evaluation.folds={folds} needs as many speakers in each class, and one has {fewest}")
    numbers = [fold_numbers(examples.persons, examples.strata, folds, seed, repeat) for repeat in range(repeats)]
    return [
        Fold(repeat, number, np.flatnonzero(numbers[repeat] != number), np.flatnonzero(numbers[repeat] == number))
        for repeat in range(repeats)
        for number in range(folds)
    ]


def site_folds(examples: Examples, sites: np.ndarray, column: str) -> list[Fold]:
    """A fold for each site, which learns nobody who was ever there. A visit without a site is learned, never tested."""
    names = sorted(set(sites.tolist()) - {""})
    if not 2 <= len(names) <= MAX_SITES:
        raise MvpdError(f"evaluation.leave_out={column} needs 2 to {MAX_SITES} values there, and finds {len(names)}")
    folds = []
    for number, name in enumerate(names):
        train = np.flatnonzero(~np.isin(examples.persons, examples.persons[sites == name]))
        lacking, count = min(examples[train].speakers().items(), key=lambda item: item[1])
        if count < 2:
            raise MvpdError(
                f"evaluation.leave_out={column}: without {name}, only {count} speaker(s) of the class {lacking} are "
                f"left to learn from. The {column} all but decides the class, so no test can tell the two apart"
            )
        folds.append(Fold(0, number, train, np.flatnonzero(sites == name)))
    return folds


def tested(folds: Sequence[Fold]) -> np.ndarray:
    """The visit of each held-out answer: the test visits of all folds, in order."""
    return np.concatenate([fold.test for fold in folds])


def usual_repeats(examples: Examples) -> int:
    return 3 if len(set(examples.persons)) < MANY_SPEAKERS else 1
