"""What each feature family adds, by 3 × 5-fold cross-validation on the corpora under MVPD_TEST_DATA."""

import argparse
import os
from dataclasses import astuple, replace
from pathlib import Path

import numpy as np
from mvpd_torch.cohort import Cohort
from mvpd_torch.metrics import Scored, matched_auc
from mvpd_torch.study import load_study
from mvpd_torch.training.fitting import fit, score

from mvpd_torch.config import DataConfig, FeatureConfig, ModelConfig
from mvpd_torch.evaluation.cross_validation import repeated_folds
from mvpd_torch.nn.features import FAMILIES, Features

DEFAULT = FeatureConfig().families
EVERY_FAMILY = FeatureConfig(families=list(FAMILIES))
SYSTEMS = {"Default": DEFAULT, "`features=mfcc`": ["mfcc_stats"]}
SUBSETS, SUBSET_SIZE = 40, 80


def load(corpus: str, task: str = "detection", sample_rate: int = EVERY_FAMILY.sample_rate) -> Cohort:
    data = DataConfig(root=str(Path(os.environ["MVPD_TEST_DATA"]) / corpus))
    return load_study(data, task, replace(EVERY_FAMILY, sample_rate=sample_rate)).cohort


def cross_validate(cohort: Cohort, families: list[str], repeats: int = 3) -> list[float]:
    """AUC, balanced accuracy and matched AUC on the columns of `families`, pooled over all folds."""
    names = Features(EVERY_FAMILY).names
    columns = [index for index, name in enumerate(names) if name.partition(".")[0] in families]
    rows = replace(cohort.rows, features=cohort.features[:, columns])
    folds = repeated_folds(rows, 5, repeats, seed=0)
    parts = [score(fit(rows[fold.train], ModelConfig(), seed=0).classifier, rows[fold.test]) for fold in folds]
    scored = Scored(*map(np.concatenate, zip(*map(astuple, parts), strict=True)))
    ages, sexes = cohort.age_and_sex[np.concatenate([fold.test for fold in folds])].T
    figures = scored.figures()
    return [figures["auc"], figures["balanced_accuracy"], float(matched_auc(scored, ages, sexes, scored.weights))]


def families_table() -> None:
    svd, structural, voiced = load("svd-cohort.csv"), load("svd-cohort.csv", "structural"), load("voiced")
    without = {f"Without `{out}`": [family for family in DEFAULT if family != out] for out in DEFAULT}
    print("| Features | SVD AUC | Balanced accuracy | Matched AUC | Structural AUC | VOICED AUC |")
    print("|---|---|---|---|---|---|")
    for name, families in (SYSTEMS | without).items():
        others = [cross_validate(cohort, families)[0] for cohort in (structural, voiced)]
        cells = " | ".join(f"{figure:.3f}" for figure in [*cross_validate(svd, families), *others])
        print(f"| {name} | {cells} |", flush=True)


def subsets_table() -> None:
    print(f"| Sample rate | {' | '.join(SYSTEMS)} | Difference ± SE |\n|---|---|---|---|")
    for sample_rate in (16000, 8000):
        cohort, random = load("svd-cohort.csv", sample_rate=sample_rate), np.random.default_rng(0)
        subsets = [cohort[random.permutation(len(cohort))[:SUBSET_SIZE]] for _ in range(SUBSETS)]
        ours, baseline = (
            np.array([cross_validate(subset, families, repeats=1)[0] for subset in subsets])
            for families in SYSTEMS.values()
        )
        gain, error = np.mean(ours - baseline), np.std(ours - baseline, ddof=1) / np.sqrt(SUBSETS)
        print(f"| {sample_rate} Hz | {ours.mean():.3f} | {baseline.mean():.3f} | {gain:+.3f} ± {error:.3f} |")


def main() -> None:
    tables = {"families": families_table, "subsets": subsets_table}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=tables, help="print one of the two tables")
    only = parser.parse_args().only
    if "MVPD_TEST_DATA" not in os.environ:
        raise SystemExit("Set MVPD_TEST_DATA to the folder that holds svd-cohort.csv and voiced/")
    for name in [only] if only else tables:
        tables[name]()
        print()


if __name__ == "__main__":
    main()
