"""Everything that a corpus listed, with who is who and what is used."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

from mvpd_torch.config import Config, FeatureConfig, SplitConfig
from mvpd_torch.corpus.recording import Recording
from mvpd_torch.dataset.admission import Admission, Rules, admit
from mvpd_torch.dataset.consent import honouring_consent
from mvpd_torch.dataset.entry import Entry, Side
from mvpd_torch.dataset.examples import Examples
from mvpd_torch.dataset.extractor import Recipe, model_recipes
from mvpd_torch.dataset.identity import Identity, identify, speaker_conflicts
from mvpd_torch.dataset.splits import declared_sides, held_out, split_by_date, with_test_persons
from mvpd_torch.dataset.visits import Visit
from mvpd_torch.errors import MvpdError
from mvpd_torch.progress import listing, log
from mvpd_torch.reasons import CONFLICTS, Omission, Reason, Refusal
from mvpd_torch.tasks import MIN_SPEAKERS, Task
from mvpd_torch.tasks.from_column import revised_task


class Exclusion(NamedTuple):
    recording: Recording
    reason: Reason

    @property
    def is_fault(self) -> bool:
        """Whether it is something to mend, rather than the work of a rule."""
        return (
            self.reason.kind in (*Refusal, *CONFLICTS, Omission.DUPLICATE, Omission.NO_CONSENT)
            or not self.recording.speaker
        )

    def __str__(self) -> str:
        return f"{self.recording.name}: {self.reason}"


@dataclass(frozen=True, eq=False)
class Dataset:
    entries: list[Entry]
    identity: Identity
    rules: Rules
    features: FeatureConfig
    synthetic: bool
    text: str | None = None  # the words that were read, if they are known

    @classmethod
    def of(
        cls, entries: list[Entry], rules: Rules, features: FeatureConfig, synthetic: bool, text: str | None = None
    ) -> Self:
        identity = identify(entries)
        return cls(honouring_consent(entries, identity.persons), identity, rules, features, synthetic, text)

    @cached_property
    def admission(self) -> Admission:
        return admit(self.entries, self.identity, self.rules)

    @property
    def task(self) -> Task:
        assert self.rules.task
        return self.rules.task

    @property
    def visits(self) -> list[Visit]:
        return self.admission.visits

    @cached_property
    def train(self) -> list[Visit]:
        return [visit for visit in self.visits if visit.entries[0].side == Side.TRAIN]

    @cached_property
    def test(self) -> list[Visit]:
        return [visit for visit in self.visits if visit.entries[0].side == Side.TEST]

    @cached_property
    def excluded(self) -> list[Exclusion]:
        rows = zip(self.admission.details, self.admission.reasons, strict=True)
        return [Exclusion(details, reason) for details, reason in rows if reason]

    @property
    def branches(self) -> list[Recipe]:
        return model_recipes(self.features, self.admission.kinds)

    def examples(self, visits: Sequence[Visit]) -> Examples:
        return Examples.of(visits, self.task, [recipe.name for recipe in self.branches])

    @cached_property
    def train_examples(self) -> Examples:
        return self.examples(self.train)

    @cached_property
    def test_examples(self) -> Examples:
        return self.examples(self.test)

    def speakers(self, visits: Sequence[Visit]) -> dict[str, int]:
        return Examples.of(visits, self.task, []).speakers()

    def split(self, config: SplitConfig, seed: int) -> Self:
        """With test speakers: those that a `split` column names, those seen from a date on, or else a share."""
        persons, declared = self.identity.persons, declared_sides(self.entries, self.identity.persons)
        if config.test_from:
            if declared:
                raise MvpdError("split.test_from and the manifest's split column both choose the test; keep only one")
            return replace(self, entries=split_by_date(self.entries, persons, self.visits, config.test_from))
        if declared:
            tested = {person for person, side in declared.items() if side == Side.TEST}
        else:
            everyone = Examples.of(self.visits, self.task, [])
            tested = held_out(everyone.persons, everyone.strata, config.test_fraction, seed)
        return replace(self, entries=with_test_persons(self.entries, persons, tested))

    def with_revised_task(self, config: Config, fewest: int = MIN_SPEAKERS) -> Self:
        """For a user's own classes: those that the usable recordings support. See `revised_task`."""
        rows = zip(self.admission.details, self.admission.reasons, strict=True)
        usable = [details for details, reason in rows if not reason or reason.kind == Omission.OUTSIDE_TASK]
        task = revised_task(self.task, config, usable, fewest)
        return self if task == self.task else replace(self, rules=replace(self.rules, task=task))

    def marked_entries(self) -> list[Entry]:
        """The entries, each marked with whether it is in use, as a ledger stores them."""
        pairs = zip(self.entries, self.admission.reasons, strict=True)
        return [replace(entry, in_use=not reason) for entry, reason in pairs]

    def linked_speakers(self) -> list[tuple[Recording, Recording]]:
        """Pairs of rows that hold the same audio under different IDs."""
        pairs = ((self.entries[c.first].recording, self.entries[c.second].recording) for c in self.identity.duplicates)
        return [(a, b) for a, b in pairs if a.speaker_key != b.speaker_key]

    def announce(self, locations: Collection[str] | None = None) -> None:
        """Say what was left out and why, and which speakers are taken as one: of all rows, or of these files."""

        def concerns(recording: Recording) -> bool:
            return locations is None or recording.location in locations

        if excluded := [exclusion for exclusion in self.excluded if concerns(exclusion.recording)]:
            kinds = Counter(exclusion.reason.kind for exclusion in excluded).most_common()
            faults = [str(exclusion) for exclusion in excluded if exclusion.is_fault]
            log.info("Left out: %s%s", ", ".join(f"{count} {kind}" for kind, count in kinds), listing(faults))
        outside = {self.task.value(e.recording) or "" for e in excluded if e.reason.kind == Omission.OUTSIDE_TASK}
        if outside:
            log.info("These values are outside the task: %s", ", ".join(sorted(outside)[:20]))
        used = [entry for visit in self.visits for entry in visit.entries if concerns(entry.recording)]
        cautions = Counter(c.kind for e in used if e.reading.properties for c in e.reading.properties.cautions)
        if cautions:
            log.info("Kept with a caution: %s", ", ".join(f"{count} {kind}" for kind, count in cautions.items()))
        if conflicts := speaker_conflicts(entry.recording for entry in self.entries if concerns(entry.recording)):
            log.info("Each of these IDs is kept on one side of every split, as one speaker:%s", listing(conflicts))
        if shared := [f"{a.path} and {b.path}" for a, b in self.linked_speakers() if concerns(a) or concerns(b)]:
            log.info("The same audio is listed under two speakers, who are taken as one:%s", listing(shared))
