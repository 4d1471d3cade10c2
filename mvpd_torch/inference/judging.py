"""From the readings of visits to their results. All that may be said about a patient is decided here."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import torch

from mvpd_torch.config import SPEECH
from mvpd_torch.dataset.clips import Clip
from mvpd_torch.dataset.entry import Entry
from mvpd_torch.dataset.examples import Takes
from mvpd_torch.dataset.measures import mean_measures, measure_rows
from mvpd_torch.dataset.visits import ages_and_sexes
from mvpd_torch.inference import statements
from mvpd_torch.inference.fates import Outcome, outcomes
from mvpd_torch.inference.prediction import Fate, Prediction, Take
from mvpd_torch.inference.trust import reference_for, trust_for
from mvpd_torch.inference.visit_request import VisitRequest
from mvpd_torch.nn.model import Model
from mvpd_torch.reasons import SPOILED, Caution, Reason, Refusal
from mvpd_torch.runs.card import ModelCard
from mvpd_torch.runs.ledger import PrivateDetails
from mvpd_torch.tasks.task import Answer

NOTHING_GIVEN = Reason(Refusal.EMPTY, "no recording was given")


class _TakeOf(NamedTuple):
    entry: Entry
    number: int


_Selection = tuple[_TakeOf, ...]  # takes of one visit that are scored together


@dataclass(frozen=True)
class Judge:
    """Without a model, as in a new clinic, visits are checked and measured, and every verdict is withheld."""

    model: Model | None = None
    card: ModelCard | None = None
    private: PrivateDetails = field(default_factory=PrivateDetails)

    def __call__(self, visits: Sequence[VisitRequest], clips: Sequence[Clip]) -> list[Prediction]:
        """`clips` answer the requests of all the visits, in order."""
        waiting = iter(clips)
        own_clips = [[next(waiting) for _ in visit.requests] for visit in visits]
        entries = [
            [Entry(row, clip.reading) for row, clip in zip(visit.rows, found, strict=True)]
            for visit, found in zip(visits, own_clips, strict=True)
        ]
        fates = outcomes(entries, self.model, self.card)
        answers = self._answers(visits, fates)
        return [self._result(*each, answers) for each in zip(visits, fates, own_clips, strict=True)]

    def _answers(self, visits: Sequence[VisitRequest], fates: list[list[Outcome]]) -> dict[_Selection, Answer]:
        """For each visit as a whole, each of its takes alone, and each round of takes, from one call of the model."""
        persons = {
            selection: visit.person
            for visit, found in zip(visits, fates, strict=True)
            if (whole := _used_takes(found))
            for selection in (whole, *((take,) for take in whole), *_rounds(whole))
        }
        if not (self.model and self.card and persons):
            return {}
        takes = {name: Takes.of([_features(each, name) for each in persons]) for name in self.model.branches}
        present = {name: found.originals() for name, found in takes.items() if len(found.owners)}
        head, outputs = self.model.head, self.model.outputs(present, len(persons))
        people = head.situations(outputs, torch.from_numpy(ages_and_sexes(list(persons.values()))))
        answers = self.card.task.answers(head, head(outputs), people)
        return {
            selection: _without_verdict(answer) if statements.why_withheld(person, self.card) else answer
            for (selection, person), answer in zip(persons.items(), answers, strict=True)
        }

    def _result(
        self, visit: VisitRequest, fates: list[Outcome], clips: list[Clip], answers: dict[_Selection, Answer]
    ) -> Prediction:
        card, whole = self.card, _used_takes(fates)
        shown = _worth_telling(visit, fates)
        takes = [
            take
            for place, (outcome, clip) in enumerate(zip(fates, clips, strict=True))
            if outcome in shown
            for take in self._takes(outcome, place, clip, answers)
        ]
        measured = Prediction(
            measures=_measures(fates), controls=reference_for(visit.person, card) if card else None, takes=takes
        )
        if not whole:
            return replace(measured, refusal=self._refusal(shown))

        used = [outcome for outcome in fates if outcome.fate == Fate.USED]
        recordings = [outcome.entry.reading.properties for outcome in used if outcome.entry.reading.properties]
        kinds = list(dict.fromkeys(outcome.kind for outcome in used))
        cautions = [reason for take in takes if take.fate == Fate.USED for reason in take.reasons]
        notes = [statements.ALREADY_LEARNED] * any(found.digest in self.private.learned for found in recordings)
        result = replace(
            measured,
            **vars(answers.get(whole, Answer())),
            withheld=statements.why_withheld(visit.person, card),
            cautions=list(dict.fromkeys(cautions + self._losses(shown))),
            notes=notes + [statements.SYNTHETIC] * bool(card and card.synthetic),
            kinds=kinds,
            missing_kinds=[kind for kind in card.kinds if kind not in kinds] if card else [],
            recordings=recordings,
        )
        if result.withheld or not (card and self.model):
            return result
        follows = self.model.head.follows
        notes = statements.verdict_notes(result, visit.person, follows, result.missing_kinds)
        if not self.model.text and SPEECH in kinds:
            notes.append(statements.assumed_text(card))
        elif any(outcome.fate == Fate.OTHER_TEXT for outcome in fates) and card.text:
            notes.append(statements.own_text(card))
        return replace(
            result,
            cautions=statements.answer_cautions(result, card) + result.cautions,
            notes=notes + result.notes,
            trust=trust_for(visit.person, card, follows),
            rounds=[answers[selection] for selection in _rounds(whole)],
        )

    def _takes(self, outcome: Outcome, place: int, clip: Clip, answers: dict[_Selection, Answer]) -> Iterator[Take]:
        entry, reasons = outcome.entry, [outcome.reason] if outcome.reason else []
        whole = Take(entry.recording.name, place, outcome.kind, outcome.fate, reasons, audio=clip.audio)
        if outcome.fate == Fate.REFUSED or not (properties := entry.reading.properties):
            yield whole
            return
        reasons = statements.recording_cautions(outcome, self.card, self.private.microphones) + reasons
        if self.card and self.model and not self.model.text:
            reasons += statements.length_cautions(outcome, self.card)
        rows = measure_rows(entry.reading)
        for number, spans in enumerate(entry.take_spans):
            answer = answers.get((_TakeOf(entry, number),))
            measures = mean_measures(rows[number : number + 1])
            yield replace(whole, reasons=reasons, spans=spans, answer=answer, measures=measures, properties=properties)

    def _refusal(self, shown: list[Outcome]) -> Reason:
        """That the takes disagree, or else the fault of the first recording that the model could have used."""
        ranked = sorted(shown, key=lambda outcome: (outcome.fate != Fate.DISPUTED, not self._needs(outcome)))
        return next((outcome.reason for outcome in ranked if outcome.reason), NOTHING_GIVEN)

    def _losses(self, shown: list[Outcome]) -> list[Reason]:
        losses = []
        for outcome in filter(self._needs, shown):
            name, reason = outcome.entry.recording.name, outcome.reason
            if outcome.fate == Fate.OTHER_TEXT and reason:
                losses.append(Reason(Caution.OTHER_TEXT, f"the speech of {name} was left out, since {reason.detail}"))
            elif outcome.fate in (Fate.REFUSED, Fate.UNFAMILIAR):
                losses.append(Reason(Caution.TAKE_REFUSED, f"{name} was not used ({reason})"))
        return losses

    def _needs(self, outcome: Outcome) -> bool:
        return not self.card or outcome.kind in self.card.kinds


def _worth_telling(visit: VisitRequest, fates: list[Outcome]) -> list[Outcome]:
    """A file that was searched for several kinds is not faulted for lacking one, nor twice for holding none."""
    if visit.kinds_are_stated:
        return fates
    told: list[Outcome] = []
    for name in dict.fromkeys(outcome.entry.recording.name for outcome in fates):
        own = [outcome for outcome in fates if outcome.entry.recording.name == name]
        held = [o for o in own if o.fate != Fate.REFUSED or (o.reason and o.reason.kind in SPOILED)]
        told += held or own[:1]
    return told


def _used_takes(fates: list[Outcome]) -> _Selection:
    used = (outcome.entry for outcome in fates if outcome.fate == Fate.USED)
    return tuple(_TakeOf(entry, number) for entry in used for number in range(len(entry.take_spans)))


def _rounds(whole: _Selection) -> Iterator[_Selection]:
    """The first take of every kind, then the second, as long as every kind has one."""
    kinds = dict.fromkeys(take.entry.recording.kind for take in whole)
    return zip(*([take for take in whole if take.entry.recording.kind == kind] for kind in kinds), strict=False)


def _features(selection: _Selection, branch: str) -> list[np.ndarray]:
    """Each (1, versions, in_features)."""
    having = (take for take in selection if branch in take.entry.reading.features)
    return [entry.reading.features[branch][number : number + 1] for entry, number in having]


def _without_verdict(answer: Answer) -> Answer:
    return Answer(probability=answer.probability, probabilities=answer.probabilities)


def _measures(fates: list[Outcome]) -> dict[str, float]:
    """Of the takes that were used. Failing those, a voice that the model cannot score can still be measured."""
    for counted in ([Fate.USED], [Fate.UNFAMILIAR, Fate.OTHER_KIND]):
        if rows := [row for outcome in fates if outcome.fate in counted for row in measure_rows(outcome.entry.reading)]:
            return mean_measures(rows)
    return {}
