"""A person's visits side by side."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from mvpd_torch.clinic.change import Change, Series, change
from mvpd_torch.clinic.clinic import Clinic
from mvpd_torch.clinic.people import Person, Visit
from mvpd_torch.clinic.scoring import Results
from mvpd_torch.errors import MvpdError
from mvpd_torch.inference.detector import Detector
from mvpd_torch.inference.prediction import Fate, Prediction
from mvpd_torch.inference.statements import NO_MODEL, SYNTHETIC
from mvpd_torch.nn.features import MEASURES
from mvpd_torch.reasons import Reason
from mvpd_torch.report.controls import estimate, estimate_size, short
from mvpd_torch.tasks import Number, TwoClasses
from mvpd_torch.tasks.task import Answer


@dataclass(frozen=True)
class Quantity:
    label: str
    unit: str
    values: list[tuple[Visit, Series | None]]
    usual: tuple[float, float] | None = None  # among controls
    scale: tuple[float, float] | None = None  # that it can never leave
    size: float | None = None  # decides its decimals, if its largest value should not

    def show(self, value: float) -> str:
        return short(value, self.size or max(abs(series.value) for _, series in self.known))

    @property
    def known(self) -> list[tuple[Visit, Series]]:
        return [(visit, series) for visit, series in self.values if series]

    @property
    def span(self) -> tuple[float, float] | None:
        """What a chart of it should cover in any case."""
        return self.scale or self.usual

    @property
    def change(self) -> Change | None:
        """From the first visit to the last."""
        (_, earlier), (_, later) = self.values[0], self.values[-1]
        return change(earlier, later) if earlier and later else None


@dataclass(frozen=True)
class History:
    visits: list[Visit]  # those with recordings, the oldest first
    results: dict[str, str]  # in a word or two, by the visit's key
    severities: dict[str, str]
    remarks: dict[str, list[Reason]]  # why a visit has no result, or why it deserves less trust
    quantities: list[Quantity]

    @property
    def microphones_differ(self) -> bool:
        return len({device for visit in self.visits for device in visit.devices}) > 1


def history(clinic: Clinic, visits: Sequence[Visit]) -> History:
    """Every visit is scored by today's model, so that the results can be compared."""
    results = [(visit, clinic.results(visit)) for visit in visits if visit.takes]
    mains = [(visit, found.main) for visit, found in results]
    severities = [(visit, found.severity) for visit, found in results if found.severity]
    quantities = _answers(mains, clinic.detector) + _answers(severities, clinic.severity_detector)
    controls = mains[-1][1].controls if mains else None
    for column, measure in MEASURES.items():
        name = column.removeprefix("measures.")
        usual = (found[0], found[-1]) if controls and (found := controls.quantiles.get(name)) else None
        values = [(visit, _measure(prediction, name)) for visit, prediction in mains]
        quantities.append(Quantity(measure.label, measure.unit, values, usual))
    for name, label, highest in (("vhi10", "VHI-10 total", 40), ("rsi", "RSI total", 45)):
        totals = [(visit, getattr(visit.details, name)) for visit, _ in mains]
        values = [(visit, None if total is None else Series(total, [])) for visit, total in totals]
        quantities.append(Quantity(label, "", values, scale=(0, highest), size=100))
    return History(
        [visit for visit, _ in mains],
        {visit.key: _in_short(prediction) for visit, prediction in mains},
        {visit.key: _in_short(prediction) for visit, prediction in severities},
        {visit.key: _remarks(found) for visit, found in results},
        [quantity for quantity in quantities if quantity.known],
    )


def compare(clinic: Clinic, person: Person, first: str, second: str) -> History:
    if len(visits := [visit for visit in person.visits if visit.takes and visit.key in (first, second)]) != 2:
        raise MvpdError("choose two different visits of this person, both with recordings")
    return history(clinic, visits)


def _answers(results: Sequence[tuple[Visit, Prediction]], detector: Detector | None) -> list[Quantity]:
    """A model's number, or the probability of each class that it looks for, at the visits that have a verdict."""
    if not detector:
        return []

    def values(number: Callable[[Answer], float]) -> list[tuple[Visit, Series | None]]:
        return [
            (visit, Series(number(found), [] if found.beyond else list(map(number, found.rounds)), found.beyond))
            if found.has_verdict
            else (visit, None)
            for visit, found in results
        ]

    def probability(name: str) -> Quantity:
        return Quantity(f"Probability of {name}{mark}", "", values(lambda a: a.probabilities[name]), scale=(0, 1))

    card = detector.card
    task, mark = card.task, " (synthetic)" if card.synthetic else ""
    if isinstance(task, Number):
        size = max((estimate_size(found) for _, found in results), default=None)
        return [Quantity(f"Estimated {task.name}{mark}", "", values(lambda answer: answer.value or 0), size=size)]
    return list(map(probability, [card.positive] if isinstance(task, TwoClasses) else task.classes))


def _measure(prediction: Prediction, name: str) -> Series | None:
    takes = [take.measures[name] for take in prediction.takes if take.fate == Fate.USED and name in take.measures]
    return Series(prediction.measures[name], takes) if name in prediction.measures else None


def _remarks(results: Results) -> list[Reason]:
    """What a reader of the result must know, beyond the model's own banner."""
    found = (r for p in results if p for r in (p.refusal, p.withheld, *p.cautions, *p.notes))
    return list(dict.fromkeys(reason for reason in found if reason and reason not in (SYNTHETIC, NO_MODEL)))


def _in_short(prediction: Prediction) -> str:
    if not prediction.has_verdict:
        return NO_MODEL.kind if prediction.withheld == NO_MODEL else "no result"
    if prediction.interval:
        return "{} ({})".format(*estimate(prediction))
    return "too close to call" if prediction.close_call else f"like {prediction.label}"
