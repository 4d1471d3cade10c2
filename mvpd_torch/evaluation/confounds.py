"""What can be predicted without the voice. Each function learns on `train` and scores `test`."""

from datetime import date

import numpy as np
import torch

from mvpd_torch.cohort import Cohort, Rows
from mvpd_torch.nn.logistic import fit_logistic


def age_and_sex_terms(cohort: Cohort) -> np.ndarray | None:
    """(rows, 3): age, its square and sex. None if the corpus has neither."""
    age, sex = cohort.age_and_sex.T
    return None if np.isnan(cohort.age_and_sex).all() else np.column_stack([age, (age - 45) ** 2, sex])


def circumstances(cohort: Cohort) -> np.ndarray:
    """(rows, 3): recording date, duration and level."""
    days = [date.fromisoformat(r.date).toordinal() if r.date else np.nan for r in cohort.recordings]
    return np.column_stack([days, [(facts.seconds, facts.level) for facts in cohort.facts]])


def devices(cohort: Cohort) -> np.ndarray | None:
    """(rows, 1): a number for each device. None unless there are several."""
    names, numbers = np.unique([recording.device or "" for recording in cohort.recordings], return_inverse=True)
    return numbers[:, None].astype(float) if len(names) > 1 else None


def logistic_scores(train: Rows, test: np.ndarray) -> np.ndarray:
    """Log odds at equal class sizes. An unknown value takes the training mean."""
    known = np.isfinite(train.features)
    means = np.where(known, train.features, 0).sum(axis=0) / np.maximum(known.sum(axis=0), 1)
    x, test = (np.where(np.isfinite(table), table, means) for table in (train.features, test))
    coefficients, intercept = fit_logistic(*map(torch.from_numpy, (x, train.labels, train.balanced_weights)))
    return test @ coefficients.numpy() + float(intercept)


def forest_scores(train: Rows, test: np.ndarray, seed: int) -> np.ndarray:
    """Above 0 for the positive class. A forest, since a date tells through spells of recording, not a trend."""
    from sklearn.ensemble import RandomForestClassifier

    forest = RandomForestClassifier(40, min_samples_leaf=5, max_features=None, random_state=seed)
    forest.fit(np.nan_to_num(train.features), train.labels, sample_weight=train.balanced_weights)
    return forest.predict_proba(np.nan_to_num(test))[:, 1] - 0.5


def shuffled_labels(rows: Rows, seed: list[int]) -> np.ndarray:
    """Labels dealt anew among speakers, whose recordings stay alike: any skill on them is a leak."""
    _, first, cell = np.unique(2 * rows.group_numbers + rows.labels, return_index=True, return_inverse=True)
    return np.random.default_rng(seed).permutation(rows.labels[first])[cell]
