"""Which of a visit's recordings its result rests on, and why the others are left out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from mvpd_torch.dataset.entry import Entry
from mvpd_torch.dataset.examples import Takes
from mvpd_torch.dataset.identity import identify
from mvpd_torch.dataset.texts import OTHER_TEXT, of_another_text
from mvpd_torch.dataset.voices import disagreement
from mvpd_torch.inference.prediction import Fate
from mvpd_torch.nn.model import Model
from mvpd_torch.reasons import Caution, Omission, Reason, Refusal
from mvpd_torch.runs.card import ModelCard

UNUSUAL = Reason(Caution.UNFAMILIAR, "it is unlike most recordings that the model learned")
FAR = Reason(
    Refusal.UNFAMILIAR,
    "it is unlike anything that the model learned, so it is not scored, though it can be learned; record it again with "
    "the microphone, distance and room that were used for training, and with no noise suppression",
)
REPEATED = Reason(Omission.DUPLICATE, "the visit already has this recording, so it counts once")


@dataclass(frozen=True, eq=False)
class Outcome:
    """What becomes of one recording, as one kind."""

    entry: Entry
    fate: Fate = Fate.USED
    reason: Reason | None = None  # why it is not used, or else a doubt about it

    @property
    def kind(self) -> str:
        return self.entry.recording.kind


def outcomes(visits: Sequence[Sequence[Entry]], model: Model | None, card: ModelCard | None) -> list[list[Outcome]]:
    """For each entry of each visit. Without a model, every recording that the gate accepts is used."""
    found = [_of_one_voice([_admitted(entry, card) for entry in visit]) for visit in visits]
    if model:
        used = [outcome.entry for visit in found for outcome in visit if outcome.fate == Fate.USED]
        other_texts = {
            entry: Outcome(entry, Fate.OTHER_TEXT, OTHER_TEXT) for entry in of_another_text(used, model.text)
        }
        doubts = _unfamiliar(used, model) | other_texts
        found = [[doubts.get(outcome.entry, outcome) for outcome in visit] for visit in found]
    return list(map(_without_repeats, found))


def _admitted(entry: Entry, card: ModelCard | None) -> Outcome:
    if refusal := entry.reading.refusal_at(card.features.sample_rate if card else 0):
        return Outcome(entry, Fate.REFUSED, refusal)
    if card and entry.recording.kind not in card.kinds:
        needed = f"the model needs a recording of the kind {' or '.join(card.kinds)}"
        return Outcome(entry, Fate.OTHER_KIND, Reason(Omission.UNUSED_KIND, needed))
    return Outcome(entry)


def _of_one_voice(visit: list[Outcome]) -> list[Outcome]:
    """If any takes disagree, none is used, since nothing tells which voice is the patient's."""
    accepted = [outcome for outcome in visit if outcome.fate != Fate.REFUSED]
    if not (reason := disagreement([outcome.entry for outcome in accepted])):
        return visit
    return [Outcome(outcome.entry, Fate.DISPUTED, reason) if outcome in accepted else outcome for outcome in visit]


def _unfamiliar(entries: list[Entry], model: Model) -> dict[Entry, Outcome]:
    """An entry is left out if all its takes lie far from what the model learned, and doubted if any lies out."""
    found: dict[Entry, Outcome] = {}
    for name, scorer in model.branches.items():
        takes = Takes.of([[e.reading.features[name]] if name in e.reading.features else [] for e in entries])
        if len(takes.owners):
            features, familiarity = takes.originals()[0], scorer.familiarity
            unusual = set(takes.owners[(familiarity(features) > familiarity.caution_limit).cpu().numpy()])
            near = set(takes.owners[~familiarity.refuses(features).cpu().numpy()])
            for owner in unusual:
                entry = entries[owner]
                if owner in near:
                    found.setdefault(entry, Outcome(entry, Fate.USED, UNUSUAL))
                else:
                    found[entry] = Outcome(entry, Fate.UNFAMILIAR, FAR)
    return found


def _without_repeats(visit: list[Outcome]) -> list[Outcome]:
    """A recording that a visit holds twice counts once, as in training."""
    used = sorted((o for o in visit if o.fate == Fate.USED), key=lambda outcome: outcome.entry.preference())
    if len({outcome.kind for outcome in used}) == len(used):
        return visit
    best: dict[tuple[str, int], Outcome] = {}
    for outcome, original in zip(used, identify([o.entry for o in used]).originals, strict=True):
        best.setdefault((outcome.kind, original), outcome)
    repeats = set(used) - set(best.values())
    return [replace(o, fate=Fate.REPEAT, reason=REPEATED) if o in repeats else o for o in visit]
