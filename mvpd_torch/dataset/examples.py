"""Visits as arrays: what a model learns from and is tested on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import torch
from torch import Tensor
from xxhash import xxh3_64, xxh3_128

from mvpd_torch.dataset.splits import some_speakers
from mvpd_torch.dataset.visits import Visit, ages_and_sexes
from mvpd_torch.tasks import Task


@dataclass(frozen=True)
class Takes:
    """One branch's features. Version 0 of a take is the recording itself, and any others are edited copies."""

    features: np.ndarray  # (takes, versions, in_features)
    owners: np.ndarray  # (takes,): the visit of each, ascending

    @classmethod
    def of(cls, by_visit: Sequence[Sequence[np.ndarray]]) -> Self:
        """From each visit's recordings, which are (takes, versions, in_features)."""
        arrays = [features for recordings in by_visit for features in recordings]
        owners = np.repeat(np.arange(len(by_visit)), [sum(map(len, recordings)) for recordings in by_visit])
        return cls(np.concatenate(arrays) if arrays else np.empty((0, 1, 0), np.float32), owners)

    def __getitem__(self, takes: np.ndarray) -> Self:
        return type(self)(self.features[takes], self.owners[takes])

    def of_visits(self, visits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The indices of these visits' takes, and the place in `visits` of each."""
        starts, ends = np.searchsorted(self.owners, visits), np.searchsorted(self.owners, visits, "right")
        places = np.repeat(np.arange(len(visits)), ends - starts)
        return np.arange(len(places)) + (ends - np.cumsum(ends - starts))[places], places

    def select(self, visits: np.ndarray) -> Self:
        """The takes of these visits, which are numbered anew in the order given."""
        takes, owners = self.of_visits(visits)
        return type(self)(self.features[takes], owners)

    def version(self, number: int) -> Self:
        """That version alone, without the takes for which it is missing."""
        alone = type(self)(self.features[:, number : number + 1], self.owners)
        return alone[np.isfinite(alone.features).all(axis=(1, 2))] if len(self.owners) else self

    def originals(self) -> tuple[Tensor, Tensor]:
        """Features (takes, in_features) and owners (takes,), as a `Model` takes them."""
        return torch.from_numpy(self.features[:, 0]), torch.from_numpy(self.owners)


@dataclass(frozen=True)
class Examples:
    task: Task
    takes: Mapping[str, Takes]  # by branch
    targets: np.ndarray  # (visits,)
    persons: np.ndarray  # (visits,)
    ages_and_sexes: np.ndarray | None = None  # (visits, 2), NaN where unknown
    emphasis: np.ndarray | None = None  # (visits,): factors on the weights, in learning alone

    @classmethod
    def of(cls, visits: Sequence[Visit], task: Task, recipes: Sequence[str]) -> Self:
        takes = {
            name: Takes.of(
                [[e.reading.features[name] for e in v.entries if name in e.reading.features] for v in visits]
            )
            for name in recipes
        }
        targets, persons = task.targets([v.details for v in visits]), np.array([v.person for v in visits], dtype=str)
        return cls(task, takes, targets, persons, ages_and_sexes([visit.details for visit in visits]))

    def __len__(self) -> int:
        return len(self.targets)

    def __getitem__(self, index: np.ndarray) -> Self:
        visits = np.arange(len(self))[index]
        takes = {name: takes.select(visits) for name, takes in self.takes.items()}
        optional = (None if column is None else column[visits] for column in (self.ages_and_sexes, self.emphasis))
        return type(self)(self.task, takes, self.targets[visits], self.persons[visits], *optional)

    def sample(self, speakers: int, seed: int) -> Self:
        """The visits of about this many speakers at most, with every class in its share."""
        share = speakers / (self.person_numbers.max() + 1)
        return self if share >= 1 else self[some_speakers(self.persons, self.strata, share, seed)]

    def originals(self) -> Self:
        """Without the edited copies."""
        return replace(self, takes={name: takes.version(0) for name, takes in self.takes.items()})

    def with_table(self, table: np.ndarray) -> Self:
        """The same visits with other features: one row (visits, in_features) for each, in a single branch."""
        return replace(self, takes={"table": Takes(table[:, None], np.arange(len(table)))})

    def table(self) -> np.ndarray:
        """(visits, columns): each branch's mean over the takes, side by side, and NaN where there is no take."""
        parts = []
        for takes in self.takes.values():
            visits, starts, counts = np.unique(takes.owners, return_index=True, return_counts=True)
            parts.append(np.full((len(self), takes.features.shape[2]), np.nan))
            parts[-1][visits] = np.add.reduceat(takes.features[:, 0], starts) / counts[:, None]
        return np.concatenate(parts, axis=1)

    def present_takes(self) -> dict[str, tuple[Tensor, Tensor]]:
        """The recordings themselves, as a `Model` takes them."""
        return {name: takes.originals() for name, takes in self.takes.items() if len(takes.owners)}

    def having(self, *branches: str) -> np.ndarray:
        """(visits,): whether each has a take in any of these branches."""
        return np.isin(np.arange(len(self)), np.concatenate([[], *(self.takes[name].owners for name in branches)]))

    def speakers(self) -> dict[str, int]:
        return self.task.speakers(self.targets, self.persons)

    @property
    def classes(self) -> np.ndarray:
        """(visits,): the index of each one's class."""
        return self.task.class_indices(self.targets)

    @property
    def strata(self) -> np.ndarray:
        return self.task.strata(self.targets, self.persons)

    @cached_property
    def person_numbers(self) -> np.ndarray:
        return np.unique(self.persons, return_inverse=True)[1]

    @cached_property
    def weights(self) -> np.ndarray:
        """(visits,): each person counts once in a class, however many visits they have."""
        return self.weights_among(np.ones(len(self), bool))

    def weights_among(self, chosen: np.ndarray) -> np.ndarray:
        """As `weights`, had there been only the chosen visits (visits,). The others get 0."""
        cells = len(self.task.classes) * self.person_numbers + self.classes
        return chosen / np.bincount(cells, chosen)[cells].clip(1)

    @property
    def balanced_weights(self) -> np.ndarray:
        return self.weights * self.task.balance(self.targets, self.weights)[self.classes]

    def learning_weights(self, *branches: str) -> np.ndarray:
        """(visits,): with the emphasis, among the visits that have any of these branches."""
        weights = self.weights_among(self.having(*branches))
        return weights if self.emphasis is None else weights * self.emphasis

    def take_weights(self, branch: str) -> np.ndarray:
        """(takes,): a visit's weight, shared among its takes."""
        owners = self.takes[branch].owners
        return self.learning_weights(branch)[owners] / np.bincount(owners)[owners]

    def signatures(self) -> list[str]:
        """For each visit, a hash of all that a network learns from it."""
        hashes = [xxh3_64(str(target).encode()) for target in self.targets]
        for name, takes in self.takes.items():
            for owner, weight, features in zip(takes.owners, self.take_weights(name), takes.features, strict=True):
                hashes[owner].update(f"{name} {weight:.12g}".encode() + features.tobytes())
        return [total.hexdigest() for total in hashes]

    @cached_property
    def digest(self) -> str:
        total = xxh3_128(self.targets.tobytes() + self.person_numbers.tobytes())
        total.update(b"" if self.emphasis is None else self.emphasis.tobytes())
        for takes in self.takes.values():
            total.update(takes.owners.tobytes())
            total.update(np.ascontiguousarray(takes.features).data)
        return total.hexdigest()
