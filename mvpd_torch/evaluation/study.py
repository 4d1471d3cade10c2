"""What `evaluate` works on: one corpus or two, their visits, and the folds."""

from dataclasses import dataclass, replace

import numpy as np

from mvpd_torch.config import PAPER_FEATURES, SPEECH, Config
from mvpd_torch.corpus.opening import read_corpus
from mvpd_torch.corpus.recording import Corpus
from mvpd_torch.dataset.cache import Cache
from mvpd_torch.dataset.dataset import Dataset
from mvpd_torch.dataset.examples import Examples
from mvpd_torch.dataset.extractor import Recipe
from mvpd_torch.dataset.identity import identify
from mvpd_torch.dataset.loading import load_datasets
from mvpd_torch.dataset.reader import Reader
from mvpd_torch.dataset.splits import shuffled
from mvpd_torch.dataset.visits import Visit
from mvpd_torch.errors import MvpdError
from mvpd_torch.evaluation.folds import Fold, repeated_folds
from mvpd_torch.evaluation.results import Design
from mvpd_torch.progress import log
from mvpd_torch.reasons import Omission, Reason
from mvpd_torch.tasks import PAPER_TASKS


@dataclass(frozen=True)
class Study:
    corpora: dict[str, Dataset]  # "whole", or "training" and "external"
    visits: list[Visit]  # what the folds index
    folds: list[Fold]
    design: Design

    @property
    def dataset(self) -> Dataset:
        """The corpus that the model learns."""
        return next(iter(self.corpora.values()))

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
    corpora = [read_corpus(config.data)]
    if config.evaluation.external is not None:
        kinds = sorted({recording.kind for recording in corpora[0].recordings if not recording.ruled_out})
        corpora.append(read_corpus(replace(config.data_elsewhere(config.evaluation.external), kinds=kinds)))
    reader = Reader(config.data.channel, Cache(config.data.channel))
    return load_datasets(corpora, config, reader, _further_recipes, _sample(corpora[-1], config))


def plan_study(datasets: list[Dataset], config: Config) -> Study:
    dataset, settings = datasets[0], config.evaluation
    if len(datasets) > 1:
        external = _without_training_speakers(datasets[1], dataset)
        corpora = {"training": dataset, "external": external}
        return _one_test(
            corpora, dataset.visits, external.visits, "Trained on one corpus, then frozen and tested on another"
        )
    if any(entry.recording.split for entry in dataset.entries):
        dataset = dataset.split(0, config.seed)
        if not min(dataset.speakers(dataset.test).values()):
            raise MvpdError("the split column must put speakers of every class in test; or remove it to cross-validate")
        return _one_test({"whole": dataset}, dataset.train, dataset.test, "Trained and tested as the split column says")
    folds = repeated_folds(Examples.of(dataset.visits, dataset.task, []), settings.folds, settings.repeats, config.seed)
    description = f"{settings.repeats} × {settings.folds}-fold cross-validation, stratified and grouped by speaker"
    return Study({"whole": dataset}, dataset.visits, folds, Design(description, settings.folds, settings.repeats))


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
    external.task.require(external.speakers(external.visits))
    return external


def _sample(corpus: Corpus, config: Config) -> set[str]:
    """The files that get the test edits: those of `edited_speakers` speakers, from all classes alike."""
    rows = [row for row in corpus.recordings if not row.ruled_out]
    rows = [row for row in rows if row.split == "test"] or rows
    task, chosen = PAPER_TASKS[config.task], set()
    for target in range(len(task.classes)):
        speakers = {row.speaker_key for row in rows if task.target(row) == target}
        chosen |= set(shuffled(speakers, "edits")[: -(-config.evaluation.edited_speakers // len(task.classes))])
    return {row.location for row in rows if row.speaker_key in chosen}


def _further_recipes(branches: list[Recipe]) -> list[Recipe]:
    return [_paper(recipe) for recipe in branches if recipe.kind != SPEECH] + list(map(_edited, branches))


def _edited(recipe: Recipe) -> Recipe:
    return replace(recipe, name=f"{recipe.name}, edited", copies=0, seed=0, test_edits=True)


def _paper(recipe: Recipe) -> Recipe:
    rate = min(PAPER_FEATURES.sample_rate, recipe.features.sample_rate)
    return Recipe(f"{recipe.name}, paper", recipe.kind, replace(PAPER_FEATURES, sample_rate=rate))
