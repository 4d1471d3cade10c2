"""What a model knows about people like the one before it: how often it was right, and what is usual among them."""

from dataclasses import dataclass

from mvpd_torch.corpus.recording import Recording
from mvpd_torch.corpus.traits import ADULTS, TRAITS, UNKNOWN, stage_of_life
from mvpd_torch.nn.features import MEASURES
from mvpd_torch.runs.card import ModelCard, Performance

PITCH = "f0"


@dataclass(frozen=True)
class Trust:
    """Figures on held-out speakers, under the same rule of decision as this person's.

    Attributes:
        overall: on all of them.
        groups: on those of the person's sex and of their age band, with None if there were too few. Where the person's
            is unknown, every group is given.
        findings: what else than the voice differed between them.
    """

    overall: Performance
    groups: dict[str, Performance | None]
    findings: list[str]


@dataclass(frozen=True)
class Reference:
    """The healthy adults with whom a person is compared."""

    sex: str | None  # None for both sexes together
    quantiles: dict[str, list[float]]  # by the names of `Prediction.measures`, in their units


def trust_for(person: Recording, card: ModelCard, follows: list[str]) -> Trust:
    figures = card.figures_for([person], follows)
    groups: dict[str, Performance | None] = {}
    for trait, prefix in {"sex": "", "age": "aged "}.items():
        rows = {row.source: row for row in figures.subgroups.get(trait, [])}
        own = TRAITS[trait](person)
        groups |= {prefix + name: rows.get(name) for name in (rows if own == UNKNOWN else [own])}
    return Trust(figures.overall, groups, card.findings)


def reference_for(person: Recording, card: ModelCard) -> Reference | None:
    """Those of the same sex if the model had enough, or else all. Pitch is never judged across the sexes."""
    sex = person.sex if person.sex in card.control_quantiles else None
    found = card.control_quantiles.get(sex or "all")
    if not found or stage_of_life(person.age) != ADULTS or ADULTS not in card.stages_of_life:
        return None
    quantiles = {name.removeprefix("measures."): list(map(m.display, found[name])) for name, m in MEASURES.items()}
    return Reference(sex, {name: values for name, values in quantiles.items() if sex or name != PITCH})
