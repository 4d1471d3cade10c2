"""How often a model of few people is sure and wrong, on the other speakers of SVD."""

import numpy as np

from benchmarks.studies import header, load
from mvpd_torch.config import Config, ModelConfig
from mvpd_torch.dataset.examples import Examples
from mvpd_torch.training.fit import Fit

SURE = 0.9


def sure_answers(everyone: Examples, size: int, draws: int) -> tuple[int, int]:
    """Over models of `size` people, half of each class: how many probabilities lie beyond `SURE`, and are wrong."""
    sure = wrong = 0
    for draw in range(draws):
        random = np.random.default_rng([size, draw])
        chosen = np.concatenate(
            [random.permutation(np.flatnonzero(everyone.targets == c))[: size // 2] for c in (0, 1)]
        )
        others = everyone[np.setdiff1d(np.arange(len(everyone)), chosen)]
        scored = Fit.start(everyone[chosen], ModelConfig(), 0).finish().score(others)
        extreme = np.maximum(scored.scores, 1 - scored.scores) > SURE
        sure += int(extreme.sum())
        wrong += int(((scored.scores > 0.5) != scored.truth)[extreme].sum())
    return sure, wrong


if __name__ == "__main__":
    header("Corpus", "People", "Probabilities beyond 0.9 or 0.1, of 60 models", "Wrong")
    for corpus in ("svd-cohort.csv", "svd-vowel-speech.csv"):
        dataset = load(corpus, Config())
        for people in (12, 24, 48):
            sure, wrong = sure_answers(dataset.examples(dataset.visits), people, 60)
            print(f"| {corpus} | {people} | {sure} | {wrong / max(sure, 1):.1%} |")
