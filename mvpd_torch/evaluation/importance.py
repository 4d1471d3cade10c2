"""What drives the decision: how far the held-out score falls when some inputs are shuffled among the test visits."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from mvpd_torch.config import VOWEL
from mvpd_torch.dataset.examples import Examples, Takes
from mvpd_torch.dataset.extractor import Recipe
from mvpd_torch.intervals import Estimate
from mvpd_torch.nn.features import MEASURES, Features


@dataclass(frozen=True)
class Inputs:
    """Some columns of one branch's features."""

    branch: str
    columns: list[int] | slice

    def shuffled(self, test: Examples, random: np.random.Generator) -> Examples:
        takes = test.takes[self.branch]
        if not len(takes.owners):
            return test
        features = takes.features.copy()
        features[..., self.columns] = random.permutation(features[..., self.columns])
        return replace(test, takes={**test.takes, self.branch: Takes(features, takes.owners)})


@dataclass(frozen=True)
class Importance:
    """The fall of the headline score, largest first."""

    families: dict[str, Estimate]
    measures: dict[str, Estimate]

    @classmethod
    def of(cls, falls: dict[str, Estimate]) -> "Importance":
        """From the names that `input_groups` gives."""
        ranked = sorted(falls.items(), key=lambda item: -np.nan_to_num(item[1].value))
        measures = {name.replace("measures.", ""): fall for name, fall in ranked if name.endswith(tuple(MEASURES))}
        return cls({name: fall for name, fall in ranked if not name.endswith(tuple(MEASURES))}, measures)


def input_groups(branches: Sequence[Recipe]) -> dict[str, Inputs]:
    """Each family of each branch, and each clinical measure."""
    groups = {}
    for recipe in branches:
        if recipe.by_encoder:
            groups[recipe.name] = Inputs(recipe.name, slice(None))
            continue
        names = Features(recipe.features).names
        prefix = "" if len(branches) == 1 and recipe.kind == VOWEL else f"{recipe.name}: "
        for group in (*recipe.features.families, *MEASURES):
            if columns := [index for index, name in enumerate(names) if group in (name, name.partition(".")[0])]:
                groups[prefix + group] = Inputs(recipe.name, columns)
    return groups
