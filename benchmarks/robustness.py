"""Labels that flip when whole files are edited, through `predict`, on the corpora under MVPD_TEST_DATA.

`evaluate` edits a sample's trimmed takes. Here every cohort speaker's file is edited at its own sample rate, and
scored by the model of the fold that held that speaker out.
"""

from functools import partial

import numpy as np
import soxr

from benchmarks.studies import header, load
from mvpd_torch import Config, Detector
from mvpd_torch.audio import decode
from mvpd_torch.audio.edits import EDITS, Edit, add_noise, low_cut, transcode
from mvpd_torch.dataset.dataset import Dataset
from mvpd_torch.dataset.splits import with_test_persons
from mvpd_torch.evaluation.card import model_card
from mvpd_torch.evaluation.folds import repeated_folds
from mvpd_torch.evaluation.robustness import UNEDITED, robustness
from mvpd_torch.tasks import ScoredTwoClasses
from mvpd_torch.training.fit import Fit

RATE = 48_000
FURTHER_EDITS = {
    "rumble_filter": Edit("A first-order low cut at 20 Hz", (partial(low_cut, hertz=20, order=1),)),
    "middle_low_cut": Edit("A fourth-order low cut at 100 Hz", (partial(low_cut, hertz=100, order=4),)),
    "loud_hiss": Edit("White noise 20 dB below the voice", (partial(add_noise, below=20, pink=False),)),
    "aac_64": Edit("AAC at 64 kb/s", (partial(transcode, codec="aac", bit_rate=64_000),)),
    "quiet": Edit("A tenth of the gain, saved as 16-bit", (lambda x, *_: (x * 3276.8).round() / 32768,)),
    "padded": Edit("A second of silence on both sides", (lambda x, rate, _: np.pad(x, rate),)),
}


def decisions(detector: Detector, file: str, edits: dict[str, Edit], random: np.random.Generator) -> list[int]:
    """Unedited, then under each edit: the class, or -1 for a refusal."""
    audio = decode(file)
    samples = soxr.resample(audio.samples[0], audio.rate, RATE)
    versions = [samples, *(edit.apply(samples, RATE, random) for edit in edits.values())]
    batch = np.stack([np.pad(version, (0, max(map(len, versions)) - len(version))) for version in versions])
    predictions = detector.assess(batch, RATE, list(map(len, versions)))
    return [-1 if found.refusal else detector.card.task.classes.index(found.label) for found in predictions]


def main() -> None:
    config, edits, random = Config(), EDITS | FURTHER_EDITS, np.random.default_rng(0)
    whole = load("svd-cohort.csv", config)
    everyone, found = whole.examples(whole.visits), np.zeros((len(whole.visits), 1 + len(edits)), int)
    for fold in repeated_folds(everyone, 5, 1, config.seed):
        entries = with_test_persons(whole.entries, whole.identity.persons, set(everyone.persons[fold.test]))
        dataset = Dataset(entries, whole.identity, whole.rules, whole.features, whole.synthetic)
        fit = Fit.start(dataset.train_examples, config.model, config.seed).finish()
        detector = Detector(fit.model, model_card(fit, dataset, config))
        for index in fold.test:
            found[index] = decisions(detector, whole.visits[index].details.location, edits, random)
    header("Edit", "Labels flipped", "Change in sensitivity", "Change in specificity", "Refused")
    answers = {
        name: ScoredTwoClasses.of(everyone.targets, labels, labels > 0, everyone.weights * (labels >= 0))
        for name, labels in zip([UNEDITED, *edits], found.T, strict=True)
    }
    for row in robustness(answers, everyone.persons, edits).values():
        changes = " | ".join(f"{change:+z.3f}" for change in row.changes.values())
        print(f"| {row.description} | {row.flipped.value:.1%} | {changes} | {row.refused:.1%} |")
    print(f"\nUnedited, {(found[:, 0] < 0).sum()} of {len(found)} were refused,", end=" ")
    print(f"{(found[:, 0] < 0) @ everyone.targets} of them dysphonic.")


if __name__ == "__main__":
    main()
