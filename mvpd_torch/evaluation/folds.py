"""Which visits each model learns, and which it is tested on."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mvpd_torch.dataset.examples import Examples
from mvpd_torch.dataset.splits import fold_numbers
from mvpd_torch.errors import MvpdError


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
    numbers = [fold_numbers(examples.persons, examples.targets, folds, seed, repeat) for repeat in range(repeats)]
    return [
        Fold(repeat, number, np.flatnonzero(numbers[repeat] != number), np.flatnonzero(numbers[repeat] == number))
        for repeat in range(repeats)
        for number in range(folds)
    ]


def tested(folds: Sequence[Fold]) -> np.ndarray:
    """The visit of each held-out answer: the test visits of all folds, in order."""
    return np.concatenate([fold.test for fold in folds])
