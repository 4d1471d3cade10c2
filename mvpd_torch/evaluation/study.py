"""What `evaluate` works on: one corpus or two, their visits, and the folds."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from mvpd_torch.config import PAPER_FEATURES, SPEECH, Config
from mvpd_torch.corpus.opening import column_named
from mvpd_torch.corpus.recording import Corpus
from mvpd_torch.dataset.dataset import Dataset
from mvpd_torch.dataset.examples import Examples
from mvpd_torch.dataset.extractor import Recipe
from mvpd_torch.dataset.identity import identify
from mvpd_torch.dataset.loading import load_datasets, read_for_task
from mvpd_torch.dataset.splits import shuffled
from mvpd_torch.dataset.visits import Visit
from mvpd_torch.errors import MvpdError
from mvpd_torch.evaluation.folds import Fold, repeated_folds, site_folds, usual_repeats
from mvpd_torch.evaluation.results import Design
from mvpd_torch.evaluation.subgroups import sites_of
from mvpd_torch.progress import log
from mvpd_torch.reasons import Omission, Reason
from mvpd_torch.tasks import MIN_SPEAKERS, Task
from mvpd_torch.tasks.from_column import own_column


@dataclass(frozen=True)
class Study:
    corpora: dict[str, Dataset]  # "whole", or "training" and "external"
    visits: list[Visit]  # what the folds index
    folds: list[Fold]
    design: Design
    site: str | None = None  # the column whose values are left out in turn

    @property
    def dataset(self) -> Dataset:
        """The corpus that the model learns."""
        return next(iter(self.corpora.values()))

    @property
    def answered(self) -> list[Visit]:
        """The visit of each held-out answer."""
        return [self.visits[index] for fold in self.folds for index in fold.test]

    def examples(self) -> Examples:
        return self.dataset.examples(self.visits)

    def paper_examples(self) -> Examples | None:
        """The visits with the paper's features, if the model has a held sound."""
        first = self.dataset.branches[0]
        return None if first.kind == SPEECH else Examples.of(self.visits, self.dataset.task, [_paper(first).name])

    def edited_examples(self) -> Examples:
        """The visits with each branch's features under the test edits. Those outside the sample have no takes."""
        names = {recipe.name: _edited(recipe).name for recipe in self.dataset.branches}
        examples = Examples.of(self.visits, self.dataset.task, list(names.values()))
        return replace(examples, takes={branch: examples.takes[name] for branch, name in names.items()})

    def speaker_ids_in_both(self) -> int:
        ids = [{visit.details.speaker_key for visit in corpus.visits} for corpus in self.corpora.values()]
        return len(ids[0] & ids[1]) if len(ids) > 1 else 0


def load_corpora(config: Config) -> list[Dataset]:
    """The corpus, and the external one if there is one, over their common band."""
    settings, column = config.evaluation, own_column(config)
    designs = {"--external": settings.external, "evaluation.leave_out": settings.leave_out}
    if (
        len(given := [key for key, value in (designs | {"split.test_from": config.split.test_from}).items() if value])
        > 1
    ):
        raise MvpdError(f"{' and '.join(given)} both choose the test speakers; keep only one")
    corpora = [read_for_task(config.data, column, [site] if (site := _site_column(config)) else [])]
    if settings.external is not None:
        kinds = sorted({recording.kind for recording in corpora[0].recordings if not recording.ruled_out})
        corpora.append(
            read_for_task(replace(config.data_elsewhere(settings.external), kinds=kinds, audio=None), column)
        )
    return load_datasets(corpora, config, _further_recipes, partial(_sample, corpora[-1], config))


def plan_study(datasets: list[Dataset], config: Config) -> Study:
    dataset, settings = datasets[0], config.evaluation
    if len(datasets) > 1:
        external = _without_training_speakers(datasets[1], dataset)
        corpora = {"training": dataset, "external": external}
        return _one_test(
            corpora, dataset.visits, external.visits, "Trained on one corpus, then frozen and tested on another"
        )
    everyone, has_split = Examples.of(dataset.visits, dataset.task, []), any(e.recording.split for e in dataset.entries)
    if site := _site_column(config):
        if has_split:
            raise MvpdError("evaluation.leave_out and the split column both choose the test speakers; keep only one")
        folds = site_folds(everyone, sites_of(dataset.visits, site), site)
        description = f"Each {site} was left out in turn, and tested by a model of the others"
        return Study({"whole": dataset}, dataset.visits, folds, Design(description, len(folds), 1), site)
    if has_split or config.split.test_from:
        dataset, date = dataset.split(config.split, config.seed), config.split.test_from
        tested = sorted(dataset.speakers(dataset.test).values())
        if min(tested[-2:]) < (1 if len(tested) > 1 else MIN_SPEAKERS):
            raise MvpdError(
                f"{'split.test_from' if date else 'the split column'} must put speakers of every class in test, or "
                f"for a number at least {MIN_SPEAKERS}; change it, or remove it to cross-validate"
            )
        how = f"on visits before {date}, and tested on those since" if date else "and tested as the split column says"
        return _one_test({"whole": dataset}, dataset.train, dataset.test, f"Trained {how}")
    repeats = settings.repeats or usual_repeats(everyone)
    folds = repeated_folds(everyone, settings.folds, repeats, config.seed)
    description = f"{repeats} × {settings.folds}-fold cross-validation, stratified and grouped by speaker"
    return Study({"whole": dataset}, dataset.visits, folds, Design(description, settings.folds, repeats))


def _site_column(config: Config) -> str | None:
    site = config.evaluation.leave_out and column_named(config.evaluation.leave_out, config.data)
    if site in ("path", "speaker", "kind", "visit", own_column(config) or "diagnosis"):
        raise MvpdError(f"evaluation.leave_out={site} cannot be left out; name a column such as site or device")
    return site


def _one_test(corpora: dict[str, Dataset], train: list[Visit], test: list[Visit], description: str) -> Study:
    fold = Fold(0, 0, *np.split(np.arange(len(train) + len(test)), [len(train)]))
    return Study(corpora, train + test, [fold], Design(description, 1, 1))


def _without_training_speakers(external: Dataset, training: Dataset) -> Dataset:
    """Speaker IDs belong to their own corpus, so only shared audio shows that someone is in both."""
    families = identify(training.entries + external.entries).families
    known, persons = set(families[: len(training.entries)]), external.identity.persons
    in_both = {
        person for person, family in zip(persons, families[len(training.entries) :], strict=True) if family in known
    }
    reason = Reason(Omission.IN_TRAINING_CORPUS)
    entries = [
        replace(entry, recording=replace(entry.recording, ruled_out=reason)) if person in in_both else entry
        for entry, person in zip(external.entries, persons, strict=True)
    ]
    if in_both:
        log.info("Left out: %d external speakers whose audio is in the training corpus too", len(in_both))
    external = replace(external, entries=entries, rules=replace(external.rules, kinds=training.admission.kinds))
    external.task.require(external.speakers(external.visits), only_tested=True)
    return external


def _sample(corpus: Corpus, config: Config, task: Task) -> set[str]:
    """The files that get the test edits: those of `edited_speakers` speakers, from all classes alike."""
    rows = [row for row in corpus.recordings if not row.ruled_out]
    date, chosen = config.split.test_from, set()
    rows = [row for row in rows if row.split == "test" or (date and (row.date or "") >= date)] or rows
    for target in range(len(task.classes)):
        speakers = {row.speaker_key for row in rows if task.class_of(row) == target}
        chosen |= set(shuffled(speakers, "edits")[: -(-config.evaluation.edited_speakers // len(task.classes))])
    return {row.location for row in rows if row.speaker_key in chosen}


def _further_recipes(branches: list[Recipe]) -> list[Recipe]:
    return [_paper(recipe) for recipe in branches if recipe.kind != SPEECH] + list(map(_edited, branches))


def _edited(recipe: Recipe) -> Recipe:
    return replace(recipe, name=f"{recipe.name}, edited", copies=0, seed=0, test_edits=True)


def _paper(recipe: Recipe) -> Recipe:
    rate = min(PAPER_FEATURES.sample_rate, recipe.features.sample_rate)
    return Recipe(f"{recipe.name}, paper", recipe.kind, replace(PAPER_FEATURES, sample_rate=rate))
