"""From the readings of visits to their predictions."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from mvpd_torch.dataset.entry import Entry
from mvpd_torch.dataset.examples import Takes
from mvpd_torch.dataset.identity import identify
from mvpd_torch.inference.prediction import ALREADY_LEARNED, SYNTHETIC, Prediction
from mvpd_torch.nn.features import MEASURES
from mvpd_torch.nn.model import Model
from mvpd_torch.reasons import SPOILED, Caution, Reason, Refusal
from mvpd_torch.runs.card import ModelCard

LENGTH_RATIO = 3  # no speaker reads the same text this much more slowly or quickly than usual
UNUSUAL = Reason(Caution.UNFAMILIAR, "it is unlike most recordings that the model learned")
FAR = Reason(
    Refusal.UNFAMILIAR,
    "it is unlike anything that the model learned; record it again with the microphone, distance and room that were "
    "used for training, and with no noise suppression",
)


def judge(
    visits: Sequence[Sequence[Entry]],
    model: Model,
    card: ModelCard,
    measures: tuple[str, Sequence[str]] | None = None,
    learned: Collection[str] = (),
) -> list[Prediction]:
    """A prediction for each visit.

    `measures` names the recipe that holds the voice measures, and its columns. `learned` holds audio digests.
    """
    entries = [entry for visit in visits for entry in visit]
    refusals = {e: e.recording.ruled_out or e.reading.refusal_at(card.features.sample_rate) for e in entries}
    doubts = _unfamiliar([entry for entry in entries if not refusals[entry]], model)
    refusals |= {entry: doubt for entry, doubt in doubts.items() if doubt == FAR}
    used = _without_repeats([[entry for entry in visit if not refusals[entry]] for visit in visits])

    takes = {name: Takes.of([_features(visit, name) for visit in used]) for name in model.branches}
    present = {name: found.originals() for name, found in takes.items() if len(found.owners)}
    answers, predictions = card.task.answers(model.head, model(present, len(visits))), []
    for visit, usable, answer in zip(visits, used, answers, strict=True):
        refused = _refused_files(visit, refusals)
        if not usable:
            predictions.append(
                Prediction(refusal=next(iter(refused.values()), Reason(Refusal.EMPTY, "no recording was given")))
            )
            continue
        properties = [entry.reading.properties for entry in usable if entry.reading.properties]
        cautions = [caution for found in properties for caution in found.cautions]
        if not card.lossy and any(found.lossy for found in properties):
            cautions.append(Reason(Caution.LOSSY, "the model learned from few compressed recordings or none"))
        cautions += [doubts[entry] for entry in usable if entry in doubts]
        cautions += _other_text(usable, card.speech_seconds)
        cautions += [Reason(Caution.TAKE_REFUSED, f"{path} was not used ({why})") for path, why in refused.items()]
        known = any(found.digest in learned for found in properties)
        prediction = Prediction(
            **vars(answer),
            cautions=list(dict.fromkeys(cautions)),
            notes=[note for note, applies in {ALREADY_LEARNED: known, SYNTHETIC: card.synthetic}.items() if applies],
            recordings=properties,
        )
        predictions.append(replace(prediction, measures=_measures(usable, *measures)) if measures else prediction)
    return predictions


def _other_text(entries: Sequence[Entry], usual: float | None) -> list[Reason]:
    """Other words shift the result without making the sound unfamiliar, and only their length can give them away."""
    lengths = [entry.speech_seconds for entry in entries if entry.speech_seconds]
    if not usual or all(1 / LENGTH_RATIO <= seconds / usual <= LENGTH_RATIO for seconds in lengths):
        return []
    advice = "other words or another language can change the result, so record the text that the model learned"
    return [Reason(Caution.OTHER_TEXT, f"the model learned speech of about {usual:g} s, unlike this; {advice}")]


def _refused_files(visit: Sequence[Entry], refusals: dict[Entry, Reason | None]) -> dict[str, Reason]:
    """By path. A file that was tried as several kinds is not faulted for lacking some of them."""
    accepted = {entry.recording.location for entry in visit if not refusals[entry]}
    refused: dict[str, Reason] = {}
    for entry in visit:
        reason = refusals[entry]
        lacks_kind = entry.recording.location in accepted or (accepted and entry.recording.ruled_out)
        if reason and (not lacks_kind or reason.kind in SPOILED):
            refused.setdefault(entry.recording.path, reason)
    return refused


def _unfamiliar(entries: list[Entry], model: Model) -> dict[Entry, Reason]:
    """A refusal for each entry whose takes all lie far from what the model learned, or a caution if any lies out."""
    found: dict[Entry, Reason] = {}
    for name, scorer in model.branches.items():
        takes = Takes.of([_features([entry], name) for entry in entries])
        if len(takes.owners):
            features, familiarity = takes.originals()[0], scorer.familiarity
            unusual = set(takes.owners[(familiarity(features) > familiarity.caution_limit).cpu().numpy()])
            near = set(takes.owners[~familiarity.refuses(features).cpu().numpy()])
            for owner in unusual:
                found[entries[owner]] = found.get(entries[owner], UNUSUAL) if owner in near else FAR
    return found


def _without_repeats(visits: list[list[Entry]]) -> list[list[Entry]]:
    """A recording that a visit holds twice counts once, as in training."""
    several = [entry for visit in visits if len({e.recording.kind for e in visit}) < len(visit) for entry in visit]
    originals = dict(zip(several, identify(several).originals, strict=True)) if several else {}
    best_last = (sorted(visit, key=Entry.preference, reverse=True) for visit in visits)
    kept = ({(entry.recording.kind, originals.get(entry)): entry for entry in visit} for visit in best_last)
    return [[e for e in visit if e in best.values()] for visit, best in zip(visits, kept, strict=True)]


def _features(entries: Sequence[Entry], recipe: str) -> list[np.ndarray]:
    return [entry.reading.features[recipe] for entry in entries if recipe in entry.reading.features]


def _measures(entries: Sequence[Entry], recipe: str, columns: Sequence[str]) -> dict[str, float]:
    if not (found := _features(entries, recipe)):
        return {}
    means = dict(zip(columns, np.concatenate(found)[:, 0].mean(axis=0).tolist(), strict=True))
    return {name.removeprefix("measures."): measure.display(means[name]) for name, measure in MEASURES.items()}
