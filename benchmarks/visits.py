"""Visits of several kinds beside eGeMAPS and Whisper with a tuned SVM, on the same folds of the SVD visits."""

from dataclasses import replace
from functools import partial

import numpy as np
import opensmile

from benchmarks.studies import cross_validated, header, load, model, row
from mvpd_torch.audio import read_voice
from mvpd_torch.config import SPEECH, USUAL_RATE, VOWEL, Config
from mvpd_torch.dataset.examples import Examples
from mvpd_torch.dataset.visits import Visit
from mvpd_torch.evaluation.comparators import svm

COLUMNS = ("AUC", "Balanced accuracy", "Matched AUC")


def only(examples: Examples, *branches: str) -> Examples:
    return replace(examples, takes={name: examples.takes[name] for name in branches})


def egemaps(visits: list[Visit]) -> np.ndarray:
    """(visits, 176): the functionals of the very takes that our features get, the vowel's and then the speech's."""
    smile = opensmile.Smile(opensmile.FeatureSet.eGeMAPSv02, opensmile.FeatureLevel.Functionals)
    table = np.full((len(visits), 2, len(smile.feature_names)), np.nan)
    for index, visit in enumerate(visits):
        for recording in (entry.recording for entry in visit.entries):
            take = read_voice(recording.location, kind=recording.kind).at(USUAL_RATE)[0]
            table[index, int(recording.kind == SPEECH)] = smile.process_signal(0.9 * take / abs(take).max(), USUAL_RATE)
    return table.reshape(len(visits), -1)


def beside_peers() -> None:
    dataset = load("svd-vowel-speech.csv", Config())
    visits, examples, tuned = dataset.visits, dataset.examples(dataset.visits), partial(svm, seed=0)
    header("System", *COLUMNS)
    for name, (features, system) in {
        "eGeMAPS + SVM, vowel and speech": (examples.with_table(egemaps(visits)), tuned),
        "Whisper + SVM, speech": (only(examples, SPEECH), tuned),
        "Default, vowel and speech": (examples, model()),
    }.items():
        row(name, cross_validated(visits, features, system))


def four_kinds_against_two() -> None:
    dataset = load("svd-visits.csv", Config())
    visits = [visit for visit in dataset.visits if len(visit.entries) == 4]
    examples = dataset.examples(visits)
    header(f"The {len(visits)} people with all four kinds", *COLUMNS)
    row("Vowel and speech", cross_validated(visits, only(examples, VOWEL, SPEECH), model()))
    row("High and low /a/ too", cross_validated(visits, examples, model()))


if __name__ == "__main__":
    beside_peers()
    print()
    four_kinds_against_two()
