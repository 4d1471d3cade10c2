"""What the copies and each feature family add, by 5-fold cross-validation on the corpora under MVPD_TEST_DATA."""

from dataclasses import replace

from benchmarks.studies import cross_validated, header, load, model, row
from mvpd_torch.config import Config, FeatureConfig
from mvpd_torch.dataset.dataset import Dataset
from mvpd_torch.dataset.examples import Takes
from mvpd_torch.nn.features import Features

DEFAULT = FeatureConfig().families
EVERY_FAMILY = FeatureConfig(families=[*DEFAULT, "mfcc_stats"])
# The families, whether there are copies, and the model's settings.
SYSTEMS = {
    "Default": (DEFAULT, True, {}),
    "`augmentation.copies=0`": (DEFAULT, False, {}),
    "`model.steadiness=8`": (DEFAULT, True, {"steadiness": 8}),
    "`features=mfcc`": (["mfcc_stats"], True, {}),
} | {f"Without `{out}`": ([family for family in DEFAULT if family != out], True, {}) for out in DEFAULT}


def figures(dataset: Dataset, families: list[str], copies: bool, settings: dict) -> list[float]:
    names, examples = Features(dataset.features).names, dataset.examples(dataset.visits)
    columns = [index for family in families for index, name in enumerate(names) if name.startswith(f"{family}.")]
    takes = Takes(examples.takes["a"].features[:, : None if copies else 1, columns], examples.takes["a"].owners)
    return cross_validated(dataset.visits, replace(examples, takes={"a": takes}), model(**settings), repeats=1)


def main() -> None:
    config = Config(features=EVERY_FAMILY)
    svd, voiced = load("svd-cohort.csv", config), load("voiced", config)
    structural = load("svd-cohort.csv", replace(config, task="structural"))
    header("Model", "SVD AUC", "Balanced accuracy", "Matched AUC", "Structural AUC", "VOICED AUC")
    for name, system in SYSTEMS.items():
        row(name, [*figures(svd, *system), *(figures(dataset, *system)[0] for dataset in (structural, voiced))])


if __name__ == "__main__":
    main()
