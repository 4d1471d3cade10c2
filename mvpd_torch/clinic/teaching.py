"""The jobs that teach a model. Each is a whole command on the folder's manifest."""

import math
import shutil
from dataclasses import dataclass, replace
from pathlib import Path

from mvpd_torch.clinic.folder import Folder
from mvpd_torch.clinic.jobs import Say
from mvpd_torch.config import Config
from mvpd_torch.errors import MvpdError
from mvpd_torch.inference.detector import load
from mvpd_torch.runs.card import ModelCard
from mvpd_torch.tasks import Number

GROWTH = 1.5  # the clinic's own model is fitted anew each time that its data has grown by this factor


@dataclass(frozen=True)
class Lesson:
    """What learning changed."""

    before: ModelCard
    after: ModelCard
    new: int  # visits
    corrected: int  # recordings
    right: int | None  # of the new visits, before they were learned; None for a model that estimates a number
    skipped: dict[str, int]  # recordings, by reason
    refitted: bool


@dataclass(frozen=True)
class Evaluated:
    """The folder now holds an evaluation report."""


def outgrown(learned: int, waiting: int) -> bool:
    """Whether these further visits take the model past one of the sizes at which it is fitted anew."""
    return int(math.log(max(learned + waiting, 1), GROWTH)) > int(math.log(max(learned, 1), GROWTH))


def learn(folder: Folder, run: Path, refit: bool, anyway: bool, device: str, encoder: str | None, say: Say) -> Lesson:
    from mvpd_torch.workflows.update import update

    say("Learning the visits")
    before = load(run, encoder).card
    result = update(
        run, folder.manifest, refit=refit, anyway=anyway, mapping=folder.mapping, encoder=encoder, device=device
    )
    changes, scored = result.changes, result.new_scored
    corrected = len({correction.path for correction in changes.corrections})
    right = None if isinstance(before.task, Number) else int((scored.predicted == scored.truth).sum())
    skipped = {str(reason): count for reason, count in changes.skipped.items()}
    return Lesson(before, load(run, encoder).card, len(changes.new), corrected, right, skipped, result.refitted)


def train_first(folder: Folder, config: Config, say: Say) -> Evaluated:
    """It learns everyone, since a young clinic has nobody to spare; its figures come from leaving speakers out."""
    from mvpd_torch.workflows.train import train

    say("Step 1 of 2: training the model")
    train(folder.manifest, folder.run, replace(_on(folder, config), split=replace(config.split, test_fraction=0)))
    try:
        return report(folder, config, lambda _: say("Step 2 of 2: testing it for the report"))
    except MvpdError as error:
        raise MvpdError(f"the model is trained, but it could not be evaluated: {error}") from error


def report(folder: Folder, config: Config, say: Say) -> Evaluated:
    """The old report stays until the new one is whole."""
    from mvpd_torch.workflows.evaluate import evaluate

    say("Testing the model for the report")
    shutil.rmtree(folder.next_evaluation, ignore_errors=True)
    evaluate(folder.manifest, folder.next_evaluation, _on(folder, config))
    shutil.rmtree(folder.evaluation, ignore_errors=True)
    folder.next_evaluation.rename(folder.evaluation)
    return Evaluated()


def _on(folder: Folder, config: Config) -> Config:
    return replace(config, data=replace(config.data, mapping=str(folder.mapping) if folder.mapping else None))
