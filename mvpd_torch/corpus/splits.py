"""Stratified splits that keep each group of recordings on one side. Row order never changes them."""

import hashlib

import numpy as np


def held_out(groups: np.ndarray, labels: np.ndarray, fraction: float, seed: int) -> np.ndarray:
    """Which rows are for testing, (rows,). Each class gives at least one group and keeps at least two."""
    chosen = []
    for stratum in _strata(groups, labels, str(seed)) if fraction else []:
        chosen += stratum[: max(min(max(round(fraction * len(stratum)), 1), len(stratum) - 2), 0)]
    return np.isin(groups, chosen)


def fold_numbers(groups: np.ndarray, labels: np.ndarray, folds: int, seed: int, repeat: int) -> np.ndarray:
    """The fold in which each row is tested, (rows,)."""
    dealt = [group for stratum in _strata(groups, labels, f"{seed}.{repeat}") for group in stratum]
    fold = {group: position % folds for position, group in enumerate(dealt)}
    return np.array([fold[group] for group in groups])


def _strata(groups: np.ndarray, labels: np.ndarray, salt: str) -> list[list[str]]:
    """Negative, mixed and positive groups, each shuffled by a hash: one more speaker moves few others."""
    negative, positive = set(groups[~labels].tolist()), set(groups[labels].tolist())
    return [
        sorted(stratum, key=lambda group: hashlib.sha256(f"{salt} {group!a}".encode()).digest())
        for stratum in (negative - positive, negative & positive, positive - negative)
    ]
