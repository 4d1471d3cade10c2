"""What can be predicted without the voice."""

from collections.abc import Callable, Iterable, Sequence
from datetime import date

import numpy as np
import torch

from mvpd_torch.dataset.dataset import ages_and_sexes
from mvpd_torch.dataset.examples import Examples
from mvpd_torch.dataset.visits import Visit
from mvpd_torch.nn.logistic import fit_logistic
from mvpd_torch.tasks import Scored

PRIOR_VISITS = 3

System = Callable[[Examples, Examples], Scored]  # learns the first, and answers for the second


def confounds(visits: Sequence[Visit], examples: Examples) -> dict[str, tuple[Examples, System]]:
    """Each thing besides the voice that varies in this corpus: its values, and the system that learns from them."""
    age, sex = ages_and_sexes(visits).T
    days = [date.fromisoformat(v.details.date).toordinal() if v.details.date else np.nan for v in visits]
    # Of the first kind alone, so that which kinds a visit has is a confound of its own.
    first = [min(v.entries, key=lambda entry: entry.recording.kind).reading.properties for v in visits]
    named = all(found.codec for visit in visits for found in visit.properties)  # format 1 kept no codec's name
    formats = (
        _numbered({found.codec if named else found.lossy for found in visit.properties} for visit in visits),
        _numbered({found.rate for found in visit.properties} for visit in visits),
        _numbered({found.source_rate for found in visit.properties} for visit in visits),
    )
    columns = {
        "age_and_sex": ((age, (age - 45) ** 2, sex), logistic),
        "circumstances": ((days, *np.array([(p.seconds, p.level) for p in first if p]).T), neighbours),
        "device": ([_numbered({visit.details.device or ""} for visit in visits)], neighbours),
        "format": (formats, neighbours),
        "kinds": ([_numbered({entry.recording.kind for entry in visit.entries} for visit in visits)], neighbours),
    }
    tables = {name: (np.column_stack(values).astype(float), system) for name, (values, system) in columns.items()}
    return {
        name: (examples.with_table(table), system)
        for name, (table, system) in tables.items()
        if any(len(np.unique(column[np.isfinite(column)])) > 1 for column in table.T)
    }


def logistic(train: Examples, test: Examples) -> Scored:
    """Log odds at equal class sizes."""
    known, asked = filled_tables(train, test)
    slopes, intercept = fit_logistic(*map(torch.from_numpy, (known, train.targets, train.balanced_weights)))
    return signed(asked @ slopes.numpy() + float(intercept), test)


def neighbours(train: Examples, test: Examples) -> Scored:
    """The sum over the columns of the log odds among the training visits with the nearest values.

    It assumes no trend, since a date tells through spells of recording, and a device through its name.
    """
    known, asked = (np.nan_to_num(side.table(), nan=-1e9) for side in (train, test))
    mass = np.eye(2)[train.targets] * train.balanced_weights[:, None]
    scores = np.zeros(len(test))
    for values, wanted in zip(known.T, asked.T, strict=True):
        order = values.argsort(kind="stable")
        totals = np.concatenate([np.zeros((1, 2)), mass[order].cumsum(axis=0)])
        start, stop = (np.searchsorted(values[order], wanted, side) for side in ("left", "right"))
        share = np.full(len(test), 0.5)
        for count in (len(train) ** 0.5, len(train) ** 0.25):  # the wider neighbourhood is the narrower one's prior
            reach = np.ceil((count - (stop - start)) / 2).clip(0).astype(int)  # beyond the equal values
            negative, positive = (totals[(stop + reach).clip(0, len(train))] - totals[(start - reach).clip(0)]).T
            share = (positive + PRIOR_VISITS * share) / (negative + positive + PRIOR_VISITS)
        scores += np.log(share / (1 - share))
    return signed(scores.round(9), test)


def shuffled_targets(examples: Examples, seed: list[int]) -> np.ndarray:
    """Targets dealt anew among speakers, whose visits stay alike: any skill on them is a leak."""
    cells = len(examples.task.classes) * examples.person_numbers + examples.targets
    _, first, cell = np.unique(cells, return_index=True, return_inverse=True)
    return np.random.default_rng(seed).permutation(examples.targets[first])[cell]


def filled_tables(train: Examples, test: Examples) -> tuple[np.ndarray, np.ndarray]:
    """Both sides as (visits, columns). An unknown value takes the training mean."""
    known, asked = train.table(), test.table()
    means = np.nansum(known, axis=0) / np.isfinite(known).sum(axis=0).clip(1)
    return np.where(np.isfinite(known), known, means), np.where(np.isfinite(asked), asked, means)


def signed(scores: np.ndarray, test: Examples) -> Scored:
    """For a system whose scores (visits,) mean the positive class from 0 up."""
    return Scored.of(test.targets, scores, scores >= 0, test.weights)


def _numbered(values: Iterable[set]) -> np.ndarray:
    return np.unique([repr(sorted(found)) for found in values], return_inverse=True)[1]
