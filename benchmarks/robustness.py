"""Labels that flip when whole files are edited, on the SVD vowels and visits under MVPD_TEST_DATA.

`evaluate` edits a sample's trimmed takes. Here every file is edited, read anew, and judged as `predict` would by the
model of the fold that held its speaker out.
"""

from collections.abc import Mapping
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import cache, partial
from multiprocessing import get_context

import numpy as np
import soxr
import torch
from xxhash import xxh3_64_intdigest

from benchmarks.studies import header, load
from mvpd_torch import Config
from mvpd_torch.audio import Audio, decode
from mvpd_torch.audio.edits import EDITS, Edit, add_noise, low_cut, transcode
from mvpd_torch.config import SPEECH, VOWEL, FeatureConfig, ModelConfig
from mvpd_torch.corpus.recording import Recording
from mvpd_torch.dataset.clips import Request
from mvpd_torch.dataset.dataset import Dataset
from mvpd_torch.dataset.entry import Entry, Reading
from mvpd_torch.dataset.extractor import Extractor, model_recipes
from mvpd_torch.dataset.loading import build
from mvpd_torch.dataset.reader import Reader
from mvpd_torch.dataset.visits import Visit
from mvpd_torch.evaluation.folds import repeated_folds
from mvpd_torch.evaluation.robustness import UNEDITED, robustness
from mvpd_torch.inference.fates import outcomes
from mvpd_torch.inference.prediction import Fate
from mvpd_torch.nn.model import Model
from mvpd_torch.tasks import Scored
from mvpd_torch.training.fit import Fit, score

RATE = 48_000
FURTHER_EDITS = {
    "rumble_filter": Edit("A first-order low cut at 20 Hz", (partial(low_cut, hertz=20, order=1),)),
    "middle_low_cut": Edit("A fourth-order low cut at 100 Hz", (partial(low_cut, hertz=100, order=4),)),
    "loud_hiss": Edit("White noise 20 dB below the voice", (partial(add_noise, below=20, pink=False),)),
    "aac_64": Edit("AAC at 64 kb/s", (partial(transcode, codec="aac", bit_rate=64_000),)),
    "quiet": Edit("A tenth of the gain, saved as 16-bit", (lambda x, *_: (x * 3276.8).round() / 32768,)),
    "padded": Edit("A second of silence on both sides", (lambda x, rate, _: np.pad(x, rate),)),
}


ALL_EDITS = EDITS | FURTHER_EDITS
Readings = Mapping[str, list[Reading]]  # by file: unedited, and then under each edit


@cache
def extractors() -> list[Extractor]:
    torch.set_num_threads(1)
    return build(model_recipes(FeatureConfig(), [VOWEL, SPEECH]))


def read_edited(recording: Recording) -> list[Reading]:
    audio, random = decode(recording.location), np.random.default_rng(xxh3_64_intdigest(recording.path.encode()))
    samples = soxr.resample(audio.samples[0], audio.rate, RATE)
    versions = [samples, *(edit.apply(samples, RATE, random) for edit in ALL_EDITS.values())]
    requests = [Request(Audio(version[None].astype(np.float32), RATE), recording.kind) for version in versions]
    return [clip.reading for clip in Reader(quiet=True).read(requests, extractors())]


def read_all(*datasets: Dataset) -> Readings:
    files = {e.recording.location: e.recording for dataset in datasets for v in dataset.visits for e in v.entries}
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        return dict(zip(files, pool.map(read_edited, files.values(), chunksize=8), strict=True))


def judged(model: Model, dataset: Dataset, visits: list[Visit], readings: Readings, version: int) -> Scored:
    """From the recordings that `predict` would use. A refused visit has the weight 0."""
    edited = [[Entry(e.recording, readings[e.recording.location][version]) for e in visit.entries] for visit in visits]
    used = [
        [outcome.entry for outcome in found if outcome.fate == Fate.USED] for found in outcomes(edited, model, None)
    ]
    examples = dataset.examples([replace(visit, entries=own) for visit, own in zip(visits, used, strict=True)])
    return replace(score(model, examples), weights=examples.weights * examples.having(*examples.takes))


def answers(dataset: Dataset, readings: Readings, config: ModelConfig) -> tuple[dict[str, Scored], np.ndarray]:
    """Unedited and under each edit, with the person of each answer."""
    everyone, found, persons = dataset.examples(dataset.visits), [], []
    for fold in repeated_folds(everyone, 5, 1, seed=0):
        train, test = ([dataset.visits[index] for index in side] for side in (fold.train, fold.test))
        model = Fit.start(everyone[fold.train], config, seed=0).finish().finished_model(train)
        found.append([judged(model, dataset, test, readings, version) for version in range(1 + len(ALL_EDITS))])
        persons += [visit.person for visit in test]
    by_edit = map(Scored.joined, zip(*found, strict=True))
    return dict(zip([UNEDITED, *ALL_EDITS], by_edit, strict=True)), np.array(persons)


def main() -> None:
    datasets = {"vowel": load("svd-cohort.csv", Config()), "visit": load("svd-vowel-speech.csv", Config())}
    readings = read_all(*datasets.values())
    for name, dataset in datasets.items():
        told, persons = answers(dataset, readings, ModelConfig())
        untold = {edit: scored.with_one_threshold() for edit, scored in told.items()}
        header(f"Edit of a {name}", "Labels flipped", "With age and sex", "Sensitivity", "Specificity", "Refused")
        for row, with_ages in zip(*(robustness(a, persons, ALL_EDITS).values() for a in (untold, told)), strict=True):
            flips = f"{row.flipped.value:.1%} | {with_ages.flipped.value:.1%}"
            changes = " | ".join(f"{change:+z.3f}" for change in row.changes.values())
            print(f"| {row.description} | {flips} | {changes} | {row.refused:.1%} |")
        print(f"\nUnedited, {(told[UNEDITED].weights == 0).sum()} of {len(persons)} were refused.\n")


if __name__ == "__main__":
    main()
