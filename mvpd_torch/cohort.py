"""Accepted recordings with their features, and who is who among them."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import torch
from torch import Tensor

from mvpd_torch.audio import AudioProperties
from mvpd_torch.corpus.recording import Recording, speaker_key
from mvpd_torch.corpus.tasks import Task
from mvpd_torch.errors import MvpdError

# Copies of one recording at another gain or rate differ by about 0.1 dB; SVD's closest two recordings by 2 dB.
COPY_DB = 0.4


@dataclass(frozen=True)
class Rows:
    """What a model learns from."""

    features: np.ndarray  # (rows, in_features)
    labels: np.ndarray  # (rows,), true for the positive class
    groups: np.ndarray  # (rows,), the same for all recordings that may be of one person

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, index: np.ndarray) -> Self:
        return type(self)(self.features[index], self.labels[index], self.groups[index])

    @cached_property
    def group_numbers(self) -> np.ndarray:
        return np.unique(self.groups, return_inverse=True)[1]

    @cached_property
    def weights(self) -> np.ndarray:
        """Each speaker counts once in a class, however many recordings they have."""
        cells = 2 * self.group_numbers + self.labels
        return 1 / np.bincount(cells)[cells]

    def class_weights(self) -> np.ndarray:
        """(2,): the factors that make the negative and the positive class count equally."""
        speakers = np.bincount(self.labels, self.weights, minlength=2)
        if speakers.min() < 1.5:
            raise MvpdError(f"training needs two speakers or more in each class, and one has {speakers.min():.0f}")
        return speakers.mean() / speakers

    @property
    def balanced_weights(self) -> np.ndarray:
        return self.weights * self.class_weights()[self.labels.astype(int)]

    @cached_property
    def digest(self) -> str:
        parts = (self.features, self.labels, self.group_numbers)
        return hashlib.sha256(b"".join(part.tobytes() for part in parts)).hexdigest()

    def tensors(self) -> tuple[Tensor, Tensor, Tensor]:
        """Features, labels and weights."""
        return torch.from_numpy(self.features), torch.from_numpy(self.labels), torch.from_numpy(self.weights)


@dataclass(frozen=True)
class Cohort:
    task: Task
    recordings: list[Recording]
    facts: list[AudioProperties]
    features: np.ndarray  # (rows, in_features)

    def __len__(self) -> int:
        return len(self.recordings)

    def __getitem__(self, index: np.ndarray) -> Self:
        chosen = np.arange(len(self))[index]
        recordings, facts = [self.recordings[i] for i in chosen], [self.facts[i] for i in chosen]
        return type(self)(self.task, recordings, facts, self.features[chosen])

    def __add__(self, other: Self) -> Self:
        features = np.concatenate([self.features, other.features])
        return type(self)(self.task, self.recordings + other.recordings, self.facts + other.facts, features)

    @cached_property
    def rows(self) -> Rows:
        labels = np.array([r.diagnosis in self.task.positive_diagnoses for r in self.recordings], dtype=bool)
        return Rows(self.features, labels, speaker_groups(self.recordings, self.facts))

    @cached_property
    def age_and_sex(self) -> np.ndarray:
        """(rows, 2): the age, and 1 for female or 0 for male. NaN where unknown."""
        sexes = {"f": 1, "m": 0, None: None}
        return np.array([(r.age, sexes[r.sex]) for r in self.recordings], dtype=float).reshape(-1, 2)

    def speakers(self) -> dict[str, int]:
        return self.task.speakers(self.recordings)


def copies(facts: Sequence[AudioProperties]) -> list[tuple[int, int]]:
    """Pairs of indices that hold the same audio, exactly or at another gain, rate or padding."""
    from scipy.spatial import KDTree

    first: dict[str, int] = {}
    pairs = [(first.setdefault(fact.digest, index), index) for index, fact in enumerate(facts)]
    distinct = list(first.values())
    if distinct:
        # 0.4 in the last coordinate is 40 ms of duration.
        points = [[*facts[i].outline, 10 * np.ptp(facts[i].spans)] for i in distinct]
        pairs += [(distinct[a], distinct[b]) for a, b in KDTree(points).query_pairs(COPY_DB, p=np.inf)]
    return sorted((a, b) for a, b in pairs if a != b)


def speaker_groups(recordings: Sequence[Recording], facts: Sequence[AudioProperties]) -> np.ndarray:
    """A name for each recording, shared by all that are linked through a speaker ID or through their audio."""
    keys = [speaker_key(recording.speaker) for recording in recordings]
    joined: dict[str, str] = {}

    def name(key: str) -> str:
        while key in joined:
            key = joined[key]
        return key

    for a, b in copies(facts):
        low, high = sorted([name(keys[a]), name(keys[b])])
        if low != high:
            joined[high] = low
    return np.array([name(key) for key in keys], dtype=str)
