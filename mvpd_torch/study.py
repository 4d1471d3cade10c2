"""From the settings to a cohort: read the corpus, pass the gate, settle the band, and account for the rest."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch

from mvpd_torch.cohort import Cohort, copies
from mvpd_torch.config import DataConfig, FeatureConfig
from mvpd_torch.corpus.recording import Exclusion, Recording, speaker_key
from mvpd_torch.corpus.sources import read_corpus, speaker_conflicts
from mvpd_torch.corpus.splits import held_out
from mvpd_torch.corpus.tasks import TASKS, Task
from mvpd_torch.errors import MvpdError
from mvpd_torch.extraction import Examined, examine
from mvpd_torch.nn.features import Features
from mvpd_torch.progress import listing, log
from mvpd_torch.storage.cache import FeatureCache

CPU = torch.device("cpu")
OUTSIDE_TASK = "outside the task"


@dataclass(frozen=True, eq=False)
class Study:
    cohort: Cohort
    features: FeatureConfig  # as used: its sample rate is no higher than any recording's
    excluded: list[Exclusion]
    synthetic: bool

    @lru_cache(1)  # noqa: B019  # jobs of a sweep mostly share it
    def split(self, test_fraction: float, seed: int) -> tuple[Cohort, Cohort]:
        """Training and test recordings, with no speaker in both."""
        test = held_out(self.cohort.rows.groups, self.cohort.rows.labels, test_fraction, seed)
        return self.cohort[~test], self.cohort[test]


def load_study(
    data: DataConfig,
    task_name: str,
    features: FeatureConfig,
    device: torch.device = CPU,
    meanwhile: Callable[[], object] = lambda: None,
) -> Study:
    """`meanwhile` is called while worker processes read the recordings."""
    task = TASKS[task_name]
    corpus = read_corpus(data)
    task.require_speakers(corpus.recordings)
    recordings = [r for r in corpus.recordings if task.covers(r.diagnosis)]
    outside = [Exclusion.of(r, OUTSIDE_TASK) for r in corpus.recordings if not task.covers(r.diagnosis)]

    outcomes = examine_recordings(recordings, features, data.channel, device, meanwhile=meanwhile)
    rates = {r.path: item.facts.source_rate for r, item in zip(recordings, outcomes, strict=True) if item.facts}
    if (lowest := min(rates.values(), default=features.sample_rate)) < features.sample_rate:
        features = replace(features, sample_rate=lowest)
        narrowest = [path for path, rate in rates.items() if rate == lowest]
        log.info(
            "The band is narrowed to %g Hz, because %d of %d recordings fill a rate of only %d Hz, such as %s",
            *(features.band, len(narrowest), len(rates), lowest, narrowest[0]),
        )
        outcomes = examine_recordings(recordings, features, data.channel, device)

    cohort, refused = admit(task, recordings, outcomes, features)
    cohort, repeated = drop_repeats(cohort)
    excluded = corpus.excluded + outside + refused + repeated
    announce(cohort, excluded, detailed=[e for e in corpus.excluded if not e.speaker] + refused + repeated)
    _require_most_of_each_class(task, recordings, refused, data.max_refused)
    task.require_speakers(cohort.recordings)
    return Study(cohort, features, excluded, corpus.synthetic)


def examine_recordings(
    recordings: list[Recording],
    features: FeatureConfig,
    channel: int | None,
    device: torch.device,
    keep: bool = True,
    meanwhile: Callable[[], object] = lambda: None,
) -> list[Examined]:
    """Through the cache, which `keep=False` leaves as it is."""
    cache = FeatureCache(repr((features, channel)), writable=keep)
    return examine([Path(r.file) for r in recordings], Features(features).to(device), channel, cache, meanwhile)


def admit(
    task: Task, recordings: list[Recording], outcomes: list[Examined], features: FeatureConfig
) -> tuple[Cohort, list[Exclusion]]:
    accepted, facts, rows, refused = [], [], [], []
    for recording, item in zip(recordings, outcomes, strict=True):
        if item.facts is None or item.features is None:
            digest = item.facts.digest if item.facts else ""
            refused.append(Exclusion.of(recording, item.why_unusable(features.sample_rate), digest))
        else:
            accepted.append(recording)
            facts.append(item.facts)
            rows.append(item.features)
    table = np.stack(rows) if rows else np.empty((0, len(Features(features).names)), np.float32)
    return Cohort(task, accepted, facts, table), refused


def drop_repeats(cohort: Cohort) -> tuple[Cohort, list[Exclusion]]:
    """Keep one of a speaker's identical recordings, and none of a recording that has two diagnoses."""
    diagnoses, seen = defaultdict(set), set()
    for recording, facts in zip(cohort.recordings, cohort.facts, strict=True):
        diagnoses[facts.digest].add(recording.diagnosis)
    dropped = {}
    for index, (recording, facts) in enumerate(zip(cohort.recordings, cohort.facts, strict=True)):
        identity = speaker_key(recording.speaker), facts.digest
        if len(diagnoses[facts.digest]) > 1:
            dropped[index] = Exclusion.of(
                recording, "conflicting diagnoses: the same audio has another too", facts.digest
            )
        elif identity in seen:
            dropped[index] = Exclusion.of(recording, "duplicate: the same audio is already listed", facts.digest)
        seen.add(identity)
    return cohort[~np.isin(np.arange(len(cohort)), list(dropped))], list(dropped.values())


def announce(cohort: Cohort, excluded: list[Exclusion], detailed: list[Exclusion]) -> None:
    """Say what was left out and why, and which speakers are taken as one."""
    if excluded:
        kinds = ", ".join(f"{count} {kind}" for kind, count in Counter(e.kind for e in excluded).most_common())
        log.info("Left out: %s%s", kinds, listing([f"{e.path}: {e.reason}" for e in detailed]))
    if cautions := Counter(caution.kind for facts in cohort.facts for caution in facts.cautions):
        log.info("Kept with a caution: %s", ", ".join(f"{count} {kind}" for kind, count in cautions.items()))
    if conflicts := speaker_conflicts(cohort.recordings):
        log.info("Each of these IDs is kept on one side of every split, as one speaker:%s", listing(conflicts))
    pairs = [(cohort.recordings[a], cohort.recordings[b]) for a, b in copies(cohort.facts)]
    if shared := [f"{a.path} and {b.path}" for a, b in pairs if a.speaker != b.speaker]:
        log.info("The same audio is listed under two speakers, who are taken as one:%s", listing(shared))


def _require_most_of_each_class(
    task: Task, recordings: list[Recording], refused: list[Exclusion], limit: float
) -> None:
    listed, lost = (Counter(task.class_of(row.diagnosis) for row in rows) for rows in (recordings, refused))
    for name, count in lost.items():
        if count > limit * listed[name]:
            kind = Counter(e.kind for e in refused).most_common(1)[0][0]
            raise MvpdError(
                f"{count} of {listed[name]} {name} recordings were refused (mostly: {kind}), which would bias "
                f"the result; mend or remove them, or raise data.max_refused from {limit:g}"
            )
