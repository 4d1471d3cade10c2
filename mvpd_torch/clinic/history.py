"""A person's visits side by side."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from mvpd_torch.clinic.analysis import Analysis, Answer, Series
from mvpd_torch.clinic.change import Change, change
from mvpd_torch.clinic.clinic import Clinic
from mvpd_torch.clinic.people import Person, Visit
from mvpd_torch.errors import MvpdError
from mvpd_torch.inference.prediction import Prediction
from mvpd_torch.nn.features import MEASURES
from mvpd_torch.report.controls import estimate, estimate_size, reference, short
from mvpd_torch.runs.card import ModelCard
from mvpd_torch.tasks import Number, TwoClasses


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
    quantities: list[Quantity]

    @property
    def microphones_differ(self) -> bool:
        return len({device for visit in self.visits for device in visit.devices}) > 1


def history(clinic: Clinic, visits: Sequence[Visit]) -> History:
    """Every visit is scored by today's model, so that the results can be compared."""
    analysed = [(visit, clinic.analysis(visit)) for visit in visits if visit.takes]
    card, other = (d.card if d else None for d in (clinic.detector, clinic.severity_detector))
    controls = reference(card, visits[-1].details.sex)
    quantities = _answers(analysed, card, lambda a: a.answer) + _answers(analysed, other, lambda a: a.severity)
    for column, measure in MEASURES.items():
        name = column.removeprefix("measures.")
        usual = (found[0], found[-1]) if controls and (found := controls.quantiles.get(name)) else None
        quantities.append(
            Quantity(measure.label, measure.unit, [(v, a.measures.get(name)) for v, a in analysed], usual)
        )
    for name, label, highest in (("vhi10", "VHI-10 total", 40), ("rsi", "RSI total", 45)):
        totals = [(visit, getattr(visit.details, name)) for visit, _ in analysed]
        values = [(visit, None if total is None else Series(total, [])) for visit, total in totals]
        quantities.append(Quantity(label, "", values, scale=(0, highest), size=100))
    return History(
        [visit for visit, _ in analysed],
        {visit.key: _in_short(analysis.answer, card) for visit, analysis in analysed},
        {visit.key: _in_short(analysis.severity, other) for visit, analysis in analysed},
        [quantity for quantity in quantities if quantity.known],
    )


def compare(clinic: Clinic, person: Person, first: str, second: str) -> History:
    if len(visits := [visit for visit in person.visits if visit.takes and visit.key in (first, second)]) != 2:
        raise MvpdError("choose two different visits of this person, both with recordings")
    return history(clinic, visits)


def _answers(
    analysed: Sequence[tuple[Visit, Analysis]], card: ModelCard | None, pick: Callable[[Analysis], Answer | None]
) -> list[Quantity]:
    """A model's number, or the probability of each class that it looks for."""
    if not card or not card.beats_chance:
        return []

    def values(number: Callable[[Prediction], float]) -> list[tuple[Visit, Series | None]]:
        answers = ((visit, pick(analysis)) for visit, analysis in analysed)
        return [
            (
                visit,
                Series(number(a.prediction), list(map(number, a.by_take))) if a and not a.prediction.refusal else None,
            )
            for visit, a in answers
        ]

    def probability(name: str) -> Quantity:
        return Quantity(f"Probability of {name}{mark}", "", values(lambda p: p.probabilities[name]), scale=(0, 1))

    task, mark = card.task, " (synthetic)" if card.synthetic else ""
    if isinstance(task, Number):
        size = max((estimate_size(a.prediction) for _, analysis in analysed if (a := pick(analysis))), default=None)
        return [Quantity(f"Estimated {task.name}{mark}", "", values(lambda found: found.value or 0), size=size)]
    return list(map(probability, [card.positive] if isinstance(task, TwoClasses) else task.classes))


def _in_short(answer: Answer | None, card: ModelCard | None) -> str:
    if not answer or not card:
        return "no model yet"
    found = answer.prediction
    if found.refusal or not card.beats_chance:
        return "no result"
    if found.interval:
        return "{} ({} to {})".format(*estimate(found))
    return "too close to call" if found.close_call else f"like {found.label}"
