"""Cross-validation of the model on the corpora under MVPD_TEST_DATA, for the benchmarks of accuracy."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from mvpd_torch.config import Config, ModelConfig
from mvpd_torch.dataset.dataset import Dataset
from mvpd_torch.dataset.examples import Examples
from mvpd_torch.dataset.loading import load_dataset
from mvpd_torch.dataset.visits import Visit
from mvpd_torch.evaluation.confounds import System
from mvpd_torch.evaluation.folds import repeated_folds, tested
from mvpd_torch.tasks import Scored
from mvpd_torch.training.fit import Fit


def data_folder() -> Path:
    if "MVPD_TEST_DATA" not in os.environ:
        raise SystemExit("Set MVPD_TEST_DATA to the folder that holds svd-cohort.csv and the other corpora")
    return Path(os.environ["MVPD_TEST_DATA"]).absolute()


def load(corpus: str, config: Config) -> Dataset:
    return load_dataset(config.with_data(data_folder() / corpus))


def model(**settings: object) -> System:
    return lambda train, test: Fit.start(train, ModelConfig(**settings), seed=0).finish().score(test)


def cross_validated(visits: Sequence[Visit], examples: Examples, system: System, repeats: int = 3) -> list[float]:
    """AUC, balanced accuracy and matched AUC, or their like for a number, on the folds of `evaluate`."""
    folds = repeated_folds(examples, 5, repeats, seed=0)
    scored = Scored.joined([system(examples[fold.train], examples[fold.test]) for fold in folds])
    metrics, (ages, sexes) = scored.with_one_threshold().metrics(), examples.ages_and_sexes[tested(folds)].T
    return [metrics[scored.HEADLINE], metrics[scored.SECOND], float(scored.matched_score(ages, sexes, scored.weights))]


def row(name: str, figures: Sequence[float] | np.ndarray) -> None:
    print(f"| {name} | {' | '.join(f'{figure:.3f}' for figure in figures)} |", flush=True)


def header(*columns: str) -> None:
    print(f"| {' | '.join(columns)} |\n{'|---' * len(columns)}|")
