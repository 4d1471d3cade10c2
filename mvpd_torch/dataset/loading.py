"""From corpora to datasets: read every recording, settle the band, and check that the task can be learned."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

import torch

from mvpd_torch.config import SPEECH, Config, FeatureConfig
from mvpd_torch.corpus.recording import Corpus, Recording
from mvpd_torch.dataset.admission import Rules
from mvpd_torch.dataset.dataset import Dataset
from mvpd_torch.dataset.entry import Entry, Reading
from mvpd_torch.dataset.extractor import Extractor, Recipe, model_recipes, pick_device, with_encoder_recorded
from mvpd_torch.dataset.reader import Reader, Request
from mvpd_torch.dataset.visits import completed
from mvpd_torch.errors import MvpdError
from mvpd_torch.progress import log
from mvpd_torch.reasons import Refusal
from mvpd_torch.tasks import PAPER_TASKS, Task

MoreRecipes = Callable[[list[Recipe]], list[Recipe]]  # from the model's recipes to those that a command needs too


def load_datasets(
    corpora: Sequence[Corpus],
    config: Config,
    reader: Reader,
    more_recipes: MoreRecipes = lambda _: [],
    sampled: Collection[str] = (),
) -> list[Dataset]:
    """A dataset for each corpus, all over one band. `sampled` names the files that also get the test edits.

    Any corpus after the first is only tested, so its clipped and noisy recordings are let through.
    """
    task, device = PAPER_TASKS[config.task], pick_device(config.trainer.accelerator)
    for corpus in corpora:  # before any slow work
        listed = {(task.target(r), r.speaker_key) for r in corpus.recordings if not r.ruled_out}
        counts = Counter(target for target, _ in listed)
        task.require({name: counts[target] for target, name in reversed(list(enumerate(task.classes)))})
    recordings = [recording for corpus in corpora for recording in corpus.recordings]

    def extractors(features: FeatureConfig) -> list[Extractor]:
        recipes = model_recipes(features, kinds_of(recordings), config.augmentation.copies, config.seed)
        return build(recipes + more_recipes(recipes), device)

    if config.features.encoder and SPEECH not in kinds_of(corpora[0].recordings):
        raise MvpdError(
            "features=whisper hears speech, and the data has none; list sentences with the kind speech, or for a "
            "folder add 'data.kinds=[a,speech]'"
        )
    features = with_encoder_recorded(config.features)
    likely = extractors(features)
    wanted, learned = [r for r in recordings if not r.ruled_out], {r.location for r in corpora[0].recordings}
    verdicts = reader.survey(
        [Request(r.location, r.kind, r.location in sampled, r.location not in learned) for r in wanted], likely
    )
    if (rate := _narrowest_rate(wanted, verdicts, task, features)) < features.sample_rate:
        features = replace(features, sample_rate=rate)
        likely = extractors(features)
        reader.drop_features()

    datasets, rules = [], Rules(task, features.sample_rate, None, config.data.screen_controls)
    for corpus in corpora:
        dataset = Dataset.of(read_entries(corpus.recordings, reader, likely), rules, features, corpus.synthetic)
        dataset.announce()
        _require_most_of_each_class(dataset, config.data.max_refused)
        task.require(dataset.speakers(dataset.visits))
        datasets.append(dataset)
    return datasets


def read_entries(recordings: Sequence[Recording], reader: Reader, extractors: Sequence[Extractor] = ()) -> list[Entry]:
    readings = iter(reader.read([Request(r.location, r.kind) for r in recordings if not r.ruled_out], extractors))
    return [Entry(recording, Reading() if recording.ruled_out else next(readings)) for recording in recordings]


def build(recipes: Sequence[Recipe], device: torch.device | str = "cpu") -> list[Extractor]:
    return [Extractor(recipe).to(device) for recipe in recipes]


def kinds_of(recordings: Sequence[Recording]) -> list[str]:
    return sorted({recording.kind for recording in recordings if not recording.ruled_out})


def _narrowest_rate(recordings: list[Recording], verdicts: list[Reading], task: Task, features: FeatureConfig) -> int:
    """Among the recordings that the task covers."""
    rates = {
        details.path: verdict.properties.source_rate
        for details, verdict in zip(completed(recordings), verdicts, strict=True)
        if verdict.properties and task.target(details) is not None
    }
    lowest = min([features.sample_rate, *rates.values()])
    if lowest < features.sample_rate:
        narrowest = [path for path, rate in rates.items() if rate == lowest]
        log.info(
            "The band is narrowed to %g Hz, because %d of %d recordings were made or once saved at %d Hz, such as %s",
            *(replace(features, sample_rate=lowest).band, len(narrowest), len(rates), lowest, narrowest[0]),
        )
    return lowest


def _require_most_of_each_class(dataset: Dataset, limit: float) -> None:
    task, admission = dataset.task, dataset.admission
    for target, name in enumerate(task.classes):
        reasons = [
            reason
            for entry, details, reason in zip(dataset.entries, admission.details, admission.reasons, strict=True)
            if task.target(details) == target and not entry.recording.ruled_out
        ]
        refusals = Counter(reason.kind for reason in reasons if reason and reason.kind in set(Refusal))
        if refusals.total() > limit * len(reasons):
            raise MvpdError(
                f"{refusals.total()} of {len(reasons)} {name} recordings were refused (mostly: "
                f"{refusals.most_common(1)[0][0]}), which would bias the result; mend or remove them, or raise "
                f"data.max_refused from {limit:g}"
            )
