"""Whether a model does clearly worse on some visits than its own figures promise, as it may in another clinic."""

from collections.abc import Iterator

import numpy as np

from mvpd_torch.intervals import proportion
from mvpd_torch.runs.card import Performance
from mvpd_torch.tasks import Scored, ScoredNumbers, ScoredTwoClasses, Task

FEWEST_PEOPLE = 4  # behind a figure; fewer can all be wrong by bad luck
LEAST_DROP = 0.1  # a smaller one may be shown in a large corpus, and still not matter


def shortfalls(scored: Scored, persons: np.ndarray, promised: Performance, task: Task) -> list[str]:
    """A phrase for each figure whose whole 95% interval lies below that of the promised one. `persons` is (visits,)."""
    found = []
    for metric, name, hits, among, weights, people in _shares(scored, promised, task):
        value = promised.metrics[metric]
        if len(set(persons[among])) < FEWEST_PEOPLE or not (people and np.isfinite(value)):
            continue
        least = min(proportion(np.full(people, value), np.ones(people), np.arange(people)).low, value - LEAST_DROP)
        now = proportion(hits[among], weights[among], persons[among])
        if now.high < least:
            found.append(f"the {name} is {now.value:.0%} in {len(set(persons[among]))} people, against its {value:.0%}")
    return found


def _shares(
    scored: Scored, promised: Performance, task: Task
) -> Iterator[tuple[str, str, np.ndarray, np.ndarray, np.ndarray, int]]:
    """For each share of right answers: its key and name, the hits, who counts, their weights, the promise's people."""
    speakers = {name: count or 0 for name, count in promised.speakers.items()}
    everyone = np.ones(len(scored), bool)
    right = scored.truth == scored.predicted
    if isinstance(scored, ScoredNumbers):
        yield (
            "coverage",
            "coverage of the intervals",
            scored.covered(),
            everyone,
            scored.weights,
            sum(speakers.values()),
        )
    elif isinstance(scored, ScoredTwoClasses):
        yield "sensitivity", "sensitivity", right, scored.truth, scored.weights, speakers[task.classes[1]]
        yield "specificity", "specificity", right, ~scored.truth, scored.weights, speakers[task.classes[0]]
    elif 2 * len(set(scored.truth)) > len(task.classes):  # a few of the classes may simply be the hard ones
        weights = scored.weights / np.bincount(scored.truth, scored.weights)[scored.truth]
        yield "balanced_accuracy", "balanced accuracy", right, everyone, weights, sum(speakers.values())
