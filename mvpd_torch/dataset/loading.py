"""From corpora to datasets: read every recording, settle the band, and check that the task can be learned."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace

import torch

from mvpd_torch.config import Config, DataConfig, FeatureConfig
from mvpd_torch.corpus.opening import read_corpus
from mvpd_torch.corpus.recording import Corpus, Recording
from mvpd_torch.dataset.admission import Rules
from mvpd_torch.dataset.bandwidth import read_over_one_band
from mvpd_torch.dataset.cache import Cache
from mvpd_torch.dataset.clips import Request
from mvpd_torch.dataset.consent import objections
from mvpd_torch.dataset.dataset import Dataset
from mvpd_torch.dataset.entry import Entry, Reading
from mvpd_torch.dataset.extractor import Extractor, Recipe, model_recipes, pick_device, with_encoder_recorded
from mvpd_torch.dataset.reader import Reader
from mvpd_torch.dataset.visits import completed
from mvpd_torch.errors import MissingColumnError, MvpdError
from mvpd_torch.progress import log
from mvpd_torch.reasons import Refusal
from mvpd_torch.tasks import PAPER_TASKS, Task
from mvpd_torch.tasks.from_column import infer_task, own_column

MoreRecipes = Callable[[list[Recipe]], list[Recipe]]  # from the model's recipes to those that a command needs too


def read_for_task(data: DataConfig, column: str | None, further: Sequence[str] = ()) -> Corpus:
    """With a user's own `column`, or for the paper's tasks with none. Of all other columns it keeps only `further`."""
    try:
        corpus = read_corpus(data, "own words" if column else "required", [*filter(None, [column]), *further])
    except MissingColumnError as error:
        if (column or "diagnosis") not in error.columns:
            raise
        raise MvpdError(
            f"{error}. A task is a column, or detection, structural or malignancy, which use the diagnosis"
        ) from None
    name_ignored_columns(corpus)
    kept = column, *further

    def trimmed(row: Recording) -> Recording:  # the others may hold names, and a run stores its rows
        return replace(row, other_columns={name: c for name, c in row.other_columns.items() if name in kept})

    return replace(corpus, recordings=[trimmed(row) if row.other_columns else row for row in corpus.recordings])


def read_for_trained_task(data: DataConfig, task: Task) -> Corpus:
    return read_for_task(data, None if task in PAPER_TASKS.values() else task.column)


def name_ignored_columns(corpus: Corpus) -> None:
    if corpus.unused_columns:
        log.info("These columns are ignored: %s", ", ".join(corpus.unused_columns))


def load_dataset(config: Config) -> Dataset:
    """The corpus that `config` names, as `train` reads it."""
    return load_datasets([read_for_task(config.data, own_column(config))], config)[0]


def load_datasets(
    corpora: Sequence[Corpus],
    config: Config,
    more_recipes: MoreRecipes = lambda _: [],
    sample: Callable[[Task], Collection[str]] = lambda _: (),
) -> list[Dataset]:
    """A dataset for each corpus, all over one band. `sample` names the files that also get the test edits.

    Any corpus after the first is only tested, so its clipped and noisy recordings are let through.
    """
    task = infer_task(config, corpora[0].recordings)
    for corpus in corpora:  # before any slow work
        task.check(corpus.recordings)
        listed = {(task.class_of(row), row.speaker_key) for row in corpus.recordings if not row.ruled_out}
        counts = Counter(target for target, _ in listed)
        task.require({name: counts[index] for index, name in task.shown_classes}, corpus is not corpora[0])
    features, entries = _read(corpora, config, task, more_recipes, sample(task))

    datasets: list[Dataset] = []
    for corpus, own in zip(corpora, entries, strict=True):
        rules = Rules(datasets[0].task if datasets else task, features.sample_rate, None, config.data.screen_controls)
        dataset = Dataset.of(own, rules, features, corpus.synthetic, corpus.text)
        dataset.announce()
        require_most_of_each_class(dataset, config.data.max_refused)
        dataset = dataset if datasets else dataset.with_revised_task(config)  # the gate may have left a class too small
        dataset.task.require(dataset.speakers(dataset.visits), only_tested=bool(datasets))
        datasets.append(dataset)
    return datasets


def read_entries(recordings: Sequence[Recording], reader: Reader) -> list[Entry]:
    """With the gate's verdicts, and no features."""
    return entries_of(recordings, (clip.reading for clip in reader.read(requests_for(recordings))))


def requests_for(recordings: Sequence[Recording]) -> list[Request]:
    return [Request.of(recording) for recording in recordings if not recording.ruled_out]


def entries_of(recordings: Sequence[Recording], readings: Iterable[Reading]) -> list[Entry]:
    """`readings` answer the `requests_for` these recordings."""
    waiting = iter(readings)
    return [Entry(recording, Reading() if recording.ruled_out else next(waiting)) for recording in recordings]


def build(recipes: Sequence[Recipe], device: torch.device | str = "cpu") -> list[Extractor]:
    return [Extractor(recipe).to(device) for recipe in recipes]


def kinds_of(recordings: Sequence[Recording]) -> list[str]:
    return sorted({recording.kind for recording in recordings if not recording.ruled_out})


def _read(
    corpora: Sequence[Corpus], config: Config, task: Task, more_recipes: MoreRecipes, sampled: Collection[str]
) -> tuple[FeatureConfig, list[list[Entry]]]:
    """The features' settings over the common band, and the entries of each corpus."""
    kinds = kinds_of([row for corpus in corpora for row in corpus.recordings])
    device = pick_device(config.trainer.accelerator)

    def extractors_for(features: FeatureConfig) -> list[Extractor]:
        recipes = model_recipes(features, kinds, config.augmentation.copies, config.seed)
        return build(recipes + more_recipes(recipes), device)

    requests, counted = [], []
    for corpus in corpora:
        for row, objection in zip(completed(corpus.recordings), objections(corpus.recordings), strict=True):
            if not row.ruled_out:
                flags = row.location in sampled, corpus is not corpora[0], bool(objection)
                requests.append(Request(row.location, row.kind, row.segment, *flags))
                counted.append(not objection and task.class_of(row) is not None)
    reader = Reader(config.data.channel, Cache(config.data.channel))
    found = read_over_one_band(requests, reader, with_encoder_recorded(config.features, kinds), extractors_for, counted)
    readings = iter(found.readings)
    return found.features, [entries_of(corpus.recordings, readings) for corpus in corpora]


def require_most_of_each_class(dataset: Dataset, limit: float, is_a_setting: bool = True) -> None:
    task, admission = dataset.task, dataset.admission
    for target, name in enumerate(task.classes):
        reasons = [
            reason
            for entry, details, reason in zip(dataset.entries, admission.details, admission.reasons, strict=True)
            if task.class_of(details) == target and not entry.recording.ruled_out
        ]
        refusals = Counter(reason.kind for reason in reasons if reason and reason.kind in set(Refusal))
        # Among several classes, one bad file of a small class is no sign of bias.
        if refusals.total() > max(limit * len(reasons), len(task.classes) > 2):
            among = f"{name} " if len(task.classes) > 1 else ""
            raise MvpdError(
                f"{refusals.total()} of {len(reasons)} {among}recordings were refused (mostly: "
                f"{refusals.most_common(1)[0][0]}), which would bias the result; mend or remove them"
                + f", or raise data.max_refused from {limit:g}"
                * is_a_setting
            )
