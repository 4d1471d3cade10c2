"""A model of SVD in the clinics of PVQD, under MVPD_TEST_DATA: is another text caught, and does `calibrate` help?"""

from dataclasses import replace

import numpy as np

from benchmarks.studies import header, load, row
from mvpd_torch import Config
from mvpd_torch.config import SPEECH, ModelConfig
from mvpd_torch.dataset.clips import Request
from mvpd_torch.dataset.dataset import Dataset
from mvpd_torch.dataset.entry import Entry
from mvpd_torch.dataset.loading import build
from mvpd_torch.dataset.reader import Reader
from mvpd_torch.dataset.texts import known_text, of_another_text
from mvpd_torch.dataset.visits import Visit
from mvpd_torch.evaluation.card import model_card
from mvpd_torch.evaluation.shortfall import shortfalls
from mvpd_torch.training.calibration import calibrated_model
from mvpd_torch.training.fit import Fit, score

FOLDS, DRAWS = 5, 50
PATIENTS, CONTROLS = 25, 8
SEVERE = 60


def spoken(dataset: Dataset) -> list[Visit]:
    """The visits that have speech, with nothing else."""
    visits = (replace(v, entries=[e for e in v.entries if e.recording.kind == SPEECH]) for v in dataset.visits)
    return [visit for visit in visits if visit.entries]


def parts(dataset: Dataset, start: float, end: float) -> list[Visit]:
    """Of each reading, what lies between these shares of its length."""
    visits, requests = spoken(dataset), []
    for (entry,) in (visit.entries for visit in visits):
        (spans,) = entry.take_spans
        start_time, end_time = np.interp([start, end], [0, 1], [spans[0][0], spans[-1][1]]).tolist()
        requests.append(Request(entry.recording.location, SPEECH, (start_time, end_time)))
    clips = Reader().read(requests, build(dataset.branches))
    found = zip(visits, clips, strict=True)
    return [replace(v, entries=[Entry(v.details, clip.reading)]) for v, clip in found if clip.reading.features]


def rejected(learned: list[Visit], tested: list[Visit], most: int | None = None) -> float:
    """The share of the `tested` that a model takes for another text. It never learns the person whom it tests."""
    folds = {person: index % FOLDS for index, person in enumerate(sorted({v.person for v in learned + tested}))}
    count = 0
    for fold in range(FOLDS):
        text = known_text([visit for visit in learned if folds[visit.person] != fold][:most])
        count += len(of_another_text([v.entries[0] for v in tested if folds[v.person] == fold], text))
    return count / len(tested)


def texts(svd: Dataset, pvqd: Dataset) -> None:
    german, english = spoken(svd), spoken(pvqd)
    patients = [visit for visit in german if visit.details.diagnosis != "normal"]
    severe = [visit for visit in english if float(visit.details.cell("severity") or 0) >= SEVERE]
    first, last, sentence = parts(pvqd, 0, 0.45), parts(pvqd, 0.55, 1), parts(pvqd, 0, 0.17)
    header("Learned", "Tested", "People", "Taken for another text")
    for names, learned, tested, most in [
        ("SVD | SVD", german, german, None),
        ("SVD | Its patients", german, patients, None),
        ("20 people of SVD | SVD", german, german, 20),
        ("PVQD | PVQD", english, english, None),
        (f"PVQD | Its voices of severity {SEVERE} and above", english, severe, None),
        ("PVQD | About one sentence of PVQD", english, sentence, None),
        ("33 people of PVQD | PVQD", english, english, 33),
        ("Both | Both", german + english, german + english, None),
        ("SVD | PVQD", german, english, None),
        ("SVD | About one sentence of PVQD", german, sentence, None),
        ("PVQD | SVD", english, german, None),
        ("PVQD's first sentences | Its last sentences", first, last, None),
        ("PVQD's last sentences | Its first sentences", last, first, None),
    ]:
        print(f"| {names} | {len(tested)} | {rejected(learned, tested, most):.1%} |", flush=True)


def calibration(svd: Dataset, pvqd: Dataset) -> None:
    fit = Fit.start(svd.train_examples, ModelConfig(), seed=0).finish()
    model, promised = fit.finished_model(svd.train), model_card(fit, svd, Config()).performance
    everyone, random = pvqd.examples(pvqd.visits), np.random.default_rng(0)
    figures, stops = [], 0
    for _ in range(DRAWS):
        sizes = {1: PATIENTS, 0: CONTROLS}
        local = np.concatenate(
            [random.permutation(np.flatnonzero(everyone.targets == c))[:n] for c, n in sizes.items()]
        )
        rest = everyone[np.flatnonzero(~np.isin(everyone.persons, everyone.persons[local]))]
        renewed = calibrated_model(model, everyone[local], [pvqd.visits[index] for index in local])
        answers = score(model, rest), score(renewed, rest)
        figures.append([[found.metrics()[key] for key in ("auc", "sensitivity", "specificity")] for found in answers])
        stops += bool(shortfalls(score(model, everyone[local]), everyone.persons[local], promised, svd.task))
    header(f"Mean of {DRAWS} draws", "AUC", "Sensitivity", "Specificity", "Share of draws with both at 0.75 or more")
    names = "As it came", "Calibrated"
    for name, draws in zip(names, np.swapaxes(figures, 0, 1), strict=True):
        row(name, [*draws.mean(0), (draws[:, 1:].min(1) >= 0.75).mean()])
    print(f"\n`update` stops in {stops} of the {DRAWS} draws.")


if __name__ == "__main__":
    source = load("svd-vowel-speech.csv", Config())
    texts(source, load("pvqd.csv", Config(task="severity")))
    print()
    calibration(source, load("pvqd.csv", Config()))
