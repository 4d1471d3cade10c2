"""`inspect`: what a corpus holds, and what is wrong with it."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from os import PathLike

from mvpd_torch.audio import AudioProperties
from mvpd_torch.config import Config
from mvpd_torch.corpus.opening import read_corpus
from mvpd_torch.corpus.recording import Corpus, Recording
from mvpd_torch.corpus.traits import TRAITS, UNKNOWN
from mvpd_torch.dataset.admission import Rules
from mvpd_torch.dataset.cache import Cache
from mvpd_torch.dataset.dataset import Dataset
from mvpd_torch.dataset.entry import Entry
from mvpd_torch.dataset.loading import read_entries
from mvpd_torch.dataset.reader import Reader
from mvpd_torch.tasks import PAPER_TASKS, Task
from mvpd_torch.tasks.from_column import infer_task, own_column

_FORMATS: dict[str, Callable[[AudioProperties], str]] = {
    "codec": lambda found: f"{found.codec} (lossy)" if found.lossy else found.codec,
    "sample rate": lambda found: f"{found.rate} Hz",
    "bandwidth": lambda found: f"{found.source_rate / 2:g} Hz",
}


@dataclass(frozen=True)
class Inspection:
    dataset: Dataset  # admitted with no task, so it uses a recording whatever its diagnosis
    tasks: list[Task]

    @property
    def usable(self) -> list[tuple[Recording, AudioProperties]]:
        admission = self.dataset.admission
        rows = zip(admission.details, self.dataset.entries, admission.reasons, strict=True)
        return [
            (row, entry.reading.properties) for row, entry, reason in rows if entry.reading.properties and not reason
        ]

    def tallies(self) -> dict[str, dict[str, int]]:
        """How many usable recordings have each value of each trait."""
        traits = {"diagnosis": lambda row: row.diagnosis or UNKNOWN, "kind": lambda row: row.kind, **TRAITS}
        values = {trait: [describe(row) for row, _ in self.usable] for trait, describe in traits.items()}
        values |= {trait: [describe(found) for _, found in self.usable] for trait, describe in _FORMATS.items()}
        return {trait: dict(sorted(Counter(found).items())) for trait, found in values.items()}

    def equipment_by_diagnosis(self) -> dict[str, Counter[str]]:
        """For each value of the codec, sample rate, bandwidth and device that varies: its recordings by diagnosis."""
        table: dict[str, Counter[str]] = {}
        traits = {name: [describe(found) for _, found in self.usable] for name, describe in _FORMATS.items()}
        for trait, values in (traits | {"device": [TRAITS["device"](row) for row, _ in self.usable]}).items():
            for value, (row, _) in zip(values, self.usable, strict=True) if len(set(values)) > 1 else ():
                table.setdefault(f"{trait} {value}", Counter())[row.diagnosis or UNKNOWN] += 1
        return table

    def speakers_by_task(self) -> dict[str, dict[str, int]]:
        """The counts that `train` and `evaluate` will find."""
        datasets = (replace(self.dataset, rules=replace(self.dataset.rules, task=task)) for task in self.tasks)
        return {dataset.task.name: dataset.speakers(dataset.visits) for dataset in datasets}


def inspect(data: str | PathLike[str], config: Config | None = None) -> Inspection:
    """Read a manifest or a folder as `train` does, with the `data` settings of `config`. It writes nothing."""
    config = (config or Config()).with_data(data)
    corpus, channel = read_for_inspection(config), config.data.channel
    return inspection(corpus, read_entries(corpus.recordings, Reader(channel, Cache(channel, writable=False))), config)


def read_for_inspection(config: Config) -> Corpus:
    """With all of its columns, and with the user's own diagnoses if the task allows them."""
    column = own_column(config)
    return read_corpus(config.data, "own words" if column else "optional", [column] if column else [])


def inspection(corpus: Corpus, entries: list[Entry], config: Config) -> Inspection:
    tasks: list[Task] = [infer_task(config, corpus.recordings)] if own_column(config) else list(PAPER_TASKS.values())
    rules = Rules(None, screen_controls=config.data.screen_controls)
    return Inspection(Dataset.of(entries, rules, config.features, corpus.synthetic), tasks)
