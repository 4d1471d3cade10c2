"""What can be predicted without the voice."""

from collections.abc import Callable, Iterable, Sequence
from datetime import date

import numpy as np
import torch

from mvpd_torch.dataset.examples import Examples
from mvpd_torch.dataset.visits import Visit, age_and_sex_terms, ages_and_sexes
from mvpd_torch.nn.logistic import fit_linear, fit_logistic
from mvpd_torch.tasks import Number, Scored

PRIOR_VISITS = 3

System = Callable[[Examples, Examples], Scored]  # learns the first, and answers for the second


def confounds(visits: Sequence[Visit], examples: Examples) -> dict[str, tuple[Examples, System]]:
    """Each thing besides the voice that varies in this corpus: its values, and the system that learns from them."""
    people, column = ages_and_sexes([visit.details for visit in visits]), examples.task.column
    people[:, [column == "age", column == "sex"]] = np.nan  # what is asked for is no confound
    days = [date.fromisoformat(v.details.date).toordinal() if v.details.date else np.nan for v in visits]
    # Of the first kind alone, so that which kinds a visit has is a confound of its own.
    first = [min(v.entries, key=lambda entry: entry.recording.kind).reading.properties for v in visits]
    named = all(found.codec for visit in visits for found in visit.properties)  # format 1 kept no codec's name
    formats = (
        _numbered({found.codec if named else found.lossy for found in visit.properties} for visit in visits),
        _numbered({found.rate for found in visit.properties} for visit in visits),
        _numbered({found.source_rate for found in visit.properties} for visit in visits),
    )
    kinds = {
        "age_and_sex": (age_and_sex_terms(people).T, regression),
        "circumstances": ((days, *np.array([(p.seconds, p.level) for p in first if p]).T), neighbours),
        "device": ([_numbered({visit.details.device or ""} for visit in visits)], neighbours),
        "format": (formats, neighbours),
        "kinds": ([_numbered({entry.recording.kind for entry in visit.entries} for visit in visits)], neighbours),
    }
    tables = {name: (np.column_stack([*values]).astype(float), system) for name, (values, system) in kinds.items()}
    return {
        name: (examples.with_table(table), system)
        for name, (table, system) in tables.items()
        if name != column and any(len(np.unique(values[np.isfinite(values)])) > 1 for values in table.T)
    }


def regression(train: Examples, test: Examples) -> Scored:
    """Linear for a number. For classes it is logistic, and gives the log odds at equal class sizes."""
    known, asked = filled_tables(train, test)
    fit, scores = fit_linear if isinstance(train.task, Number) else fit_logistic, []
    for targets, weights in _questions(train):
        slopes, intercept = fit(*map(torch.from_numpy, (known, targets, weights)))
        scores.append(asked @ slopes.numpy() + float(intercept))
    return rival(np.column_stack(scores), test)


def neighbours(train: Examples, test: Examples) -> Scored:
    """From the training visits with the nearest values in each column: the sum of their log odds, or their mean.

    It assumes no trend, since a date tells through spells of recording, and a device through its name.
    """
    known, asked = (np.nan_to_num(side.table(), nan=-1e9) for side in (train, test))
    scores = []
    for targets, weights in _questions(train):
        means = np.array([_nearby_mean(*columns, targets, weights) for columns in zip(known.T, asked.T, strict=True)])
        scores.append(means.mean(axis=0) if isinstance(train.task, Number) else np.log(means / (1 - means)).sum(axis=0))
    return rival(np.column_stack(scores).round(9), test)


def shuffled_targets(examples: Examples, seed: list[int]) -> np.ndarray:
    """Targets dealt anew among speakers, whose visits stay alike: any skill on them is a leak."""
    cells = len(examples.task.classes) * examples.person_numbers + examples.classes
    _, first, cell = np.unique(cells, return_index=True, return_inverse=True)
    return np.random.default_rng(seed).permutation(examples.targets[first])[cell]


def filled_tables(train: Examples, test: Examples) -> tuple[np.ndarray, np.ndarray]:
    """Both sides as (visits, columns). An unknown value takes the training mean."""
    known, asked = train.table(), test.table()
    means = np.nansum(known, axis=0) / np.isfinite(known).sum(axis=0).clip(1)
    return np.where(np.isfinite(known), known, means), np.where(np.isfinite(asked), asked, means)


def rival(scores: np.ndarray, test: Examples) -> Scored:
    """For a system's scores (visits, columns): a number, each class's score, or one that is positive from 0 up."""
    return test.task.SCORED.of_scores(test.targets, scores.reshape(len(test), -1), test.weights)


def _questions(train: Examples) -> list[tuple[np.ndarray, np.ndarray]]:
    """Targets and weights (visits,) for each column of a rival's scores: the number, or a class against the rest."""
    if isinstance(train.task, Number):
        return [(train.targets, train.weights)]
    weights, count = train.balanced_weights, len(train.task.classes)
    members = (train.targets == index for index in range(count == 2, count))
    return [(member.astype(float), np.where(member, weights, weights / (count - 1))) for member in members]


def _nearby_mean(known: np.ndarray, asked: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(asked,): the mean target around each asked value."""
    order = known.argsort(kind="stable")
    totals = np.pad(np.column_stack([targets * weights, weights])[order].cumsum(axis=0), [(1, 0), (0, 0)])
    start, stop = (np.searchsorted(known[order], asked, side) for side in ("left", "right"))
    means = np.full(len(asked), np.average(targets, weights=weights))
    for count in (len(known) ** 0.5, len(known) ** 0.25):  # the wider neighbourhood is the narrower one's prior
        reach = np.ceil((count - (stop - start)) / 2).clip(0).astype(int)  # beyond the equal values
        total, mass = (totals[(stop + reach).clip(0, len(known))] - totals[(start - reach).clip(0)]).T
        means = (total + PRIOR_VISITS * means) / (mass + PRIOR_VISITS)
    return means


def _numbered(values: Iterable[set]) -> np.ndarray:
    return np.unique([repr(sorted(found)) for found in values], return_inverse=True)[1]
