"""Which entries are used, and why each of the others is not. Every command decides it here."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from mvpd_torch.config import MAX_KINDS, VOWEL
from mvpd_torch.corpus.recording import Recording
from mvpd_torch.corpus.tables.cells import value_key
from mvpd_torch.dataset.entry import Entry, Side
from mvpd_torch.dataset.identity import Identity
from mvpd_torch.dataset.screening import screen_controls
from mvpd_torch.dataset.texts import OTHER_TEXT, of_another_text
from mvpd_torch.dataset.visits import Visit, completed, group_into_visits
from mvpd_torch.dataset.voices import disagreement
from mvpd_torch.nn.known_text import KnownText
from mvpd_torch.reasons import Omission, Reason
from mvpd_torch.tasks import MIN_SPEAKERS, Task
from mvpd_torch.tasks.task import is_unknown


@dataclass(frozen=True)
class Rules:
    task: Task | None  # without one, a recording is used whatever its diagnosis
    sample_rate: int = 0  # recordings that do not fill it are left out
    kinds: list[str] | None = None  # if unset, those that enough speakers have
    screen_controls: bool = False
    text: KnownText | None = None  # speech of another is left out, unless it is in use already


@dataclass(frozen=True)
class Admission:
    visits: list[Visit]
    reasons: list[Reason | None]  # for each entry; None if it is used
    details: list[Recording]  # each entry's row, completed from the others of its visit
    kinds: list[str]


def admit(entries: Sequence[Entry], identity: Identity, rules: Rules) -> Admission:
    recordings = [entry.recording for entry in entries]
    groups, details = group_into_visits(recordings), completed(recordings)
    screened = screen_controls(details) if rules.screen_controls else [None] * len(entries)
    conflicts = _conflicts(entries, groups, identity, rules.task.column if rules.task else "diagnosis")
    other_text = set(of_another_text([entry for entry in entries if not entry.in_use], rules.text))
    reasons = [
        entry.recording.ruled_out
        or entry.reading.refusal_at(rules.sample_rate)
        or conflicts.get(index)
        or _outside(details[index], rules.task)
        or screened[index]
        or (OTHER_TEXT if entry in other_text else None)
        or (Reason(Omission.TEST_SPEAKER, "never learned") if entry.side == Side.RESERVE else None)
        for index, entry in enumerate(entries)
    ]
    used = [index for index, reason in enumerate(reasons) if not reason]
    kinds = rules.kinds or _common_kinds([details[index] for index in used], rules.task)

    seen = set()
    for index in sorted(used, key=lambda index: entries[index].preference()):
        recording = entries[index].recording
        same = recording.speaker_key, recording.kind, identity.originals[index]
        if recording.kind not in kinds:
            reasons[index] = Reason(
                Omission.UNUSED_KIND, f"the model does not use recordings of the kind {recording.kind}"
            )
        elif same in seen:
            reasons[index] = Reason(Omission.DUPLICATE, "the same recording is already listed")
        seen.add(same)

    for group in groups:
        members = [index for index in group if not reasons[index]]
        if several_voices := disagreement([entries[index] for index in members]):
            for index in members:
                reasons[index] = several_voices

    visits = [
        Visit(details[group[0]], identity.persons[group[0]], own)
        for group in groups
        if (own := [entries[index] for index in group if not reasons[index]])
    ]
    return Admission(visits, reasons, details, kinds)


def _conflicts(entries: Sequence[Entry], groups: list[list[int]], identity: Identity, column: str) -> dict[int, Reason]:
    """The entries whose visit, or whose audio, has two values in this column."""
    by_visit: dict[int, set[str]] = {}
    by_audio: dict[int, set[str]] = defaultdict(set)
    for group in groups:
        cells = (entries[index].recording.cell(column) for index in group)
        found = {value_key(cell) for cell in cells if cell and not is_unknown(cell)}
        for index in group:
            by_visit[index] = found
            by_audio[identity.originals[index]] |= found
    conflicts, kind = {}, Omission.CONFLICT if column == "diagnosis" else Omission.CONFLICTING_VALUES
    for index, own in by_visit.items():
        if len(found := by_audio[identity.originals[index]]) > 1:
            subject = "its visit" if len(own) > 1 else "the same audio"
            conflicts[index] = Reason(kind, f"{subject} is listed as {' and as '.join(sorted(found))}")
    return conflicts


def _outside(details: Recording, task: Task | None) -> Reason | None:
    if task is None or task.class_of(details) is not None:
        return None
    if task.value(details) is None:
        return Reason(Omission.NOT_YET_KNOWN if task.column == "diagnosis" else Omission.NO_VALUE)
    return Reason(Omission.OUTSIDE_TASK)


def _common_kinds(recordings: list[Recording], task: Task | None) -> list[str]:
    """The kinds that enough speakers of every class have, or failing that the commonest. The vowel comes first."""
    speakers: dict[str, dict[int | None, set[str]]] = defaultdict(lambda: defaultdict(set))
    for recording in recordings:
        speakers[recording.kind][task.class_of(recording) if task else None].add(recording.speaker_key)
    kinds = sorted(speakers, key=lambda kind: (kind != VOWEL, kind))
    if task is None:
        return kinds
    fewest = {kind: min(len(speakers[kind][target]) for target in range(len(task.classes))) for kind in kinds}
    ranked = sorted(kinds, key=lambda kind: -fewest[kind])
    chosen = ranked[:1] + [kind for kind in ranked[1:MAX_KINDS] if fewest[kind] >= MIN_SPEAKERS]
    return [kind for kind in kinds if kind in chosen]
