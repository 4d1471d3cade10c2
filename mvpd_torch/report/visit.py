"""The sheet for one visit: a file of `predict --report`, and a part of the clinic's web page."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from typing import NamedTuple

import numpy as np
from markupsafe import Markup

from mvpd_torch import __version__
from mvpd_torch.audio import AudioProperties
from mvpd_torch.config import VOWEL, FeatureConfig
from mvpd_torch.corpus.recording import Recording
from mvpd_torch.corpus.sources.manifest import UNDATED
from mvpd_torch.dataset.clips import Clip
from mvpd_torch.evaluation.subgroups import TRAITS, UNKNOWN
from mvpd_torch.inference.detector import Detector
from mvpd_torch.inference.prediction import Prediction
from mvpd_torch.intervals import proportion
from mvpd_torch.report import figures
from mvpd_torch.report.controls import estimate, measure_rows, reference, short
from mvpd_torch.report.pages import render
from mvpd_torch.runs.card import ModelCard, Performance


class Picture(NamedTuple):
    png: bytes
    band: float
    shown: AudioProperties | None  # None if the gate refused that recording


@dataclass(frozen=True)
class Sheet:
    title: str  # who it is about; their date and visit are added to it
    person: Recording
    picture: Picture | None
    measures: Mapping[str, float]
    prediction: Prediction | None = None  # None, as is `detector`, while a clinic has no model
    detector: Detector | None = None
    severity: tuple[Prediction, ModelCard] | None = None
    warnings: Sequence[str] = ()


def visit_page(sheet: Sheet) -> str:
    """One offline file."""
    return render("visit.html", title=sheet.title, sheet=visit_sheet(sheet))


def visit_sheet(sheet: Sheet) -> Markup:
    """Its HTML, for a page that has the styles `page.css` and `sheet.css`."""
    card, person = sheet.detector.card if sheet.detector else None, sheet.person
    controls = reference(card, person.sex)
    html = render(
        "sheet.html",
        **vars(sheet) | {"measures": measure_rows(sheet.measures, controls)},
        when=when(person),
        facts=_facts(person),
        card=card,
        controls=controls,
        groups=_groups(card, person) if card else [],
        short=short,
        estimate=estimate,
        likely=_likely,
        today=date.today().isoformat(),
        version=__version__,
    )
    return Markup(html)


def when(visit: Recording) -> str:
    """Its date, and its name if that says anything more."""
    name = None if visit.visit in (None, UNDATED, visit.date, visit.path) else f"visit {visit.visit}"
    return ", ".join(filter(None, (visit.date, name)))


def draw(clips: Sequence[Clip], card: ModelCard | None) -> Picture | None:
    """One recording: the first that was accepted, of the model's first kind if there is one."""
    kind, band = (card.kinds[0], card.features.band) if card else (VOWEL, FeatureConfig().band)
    drawable = [clip for clip in clips if clip.audio and np.isfinite(clip.audio.samples).all()]
    drawable.sort(key=lambda clip: (not (clip.reading and clip.reading.properties), clip.kind != kind))
    if not drawable or not (audio := (clip := drawable[0]).audio):
        return None
    shown = clip.reading.properties if clip.reading else None
    figure = figures.recording(audio.samples[clip.channel - 1], audio.rate, shown.spans if shown else [], band)
    return Picture(figures.as_png(figure, 150), band, shown)


def _facts(person: Recording) -> list[str]:
    forms = {"age": "{:g} years", "vhi10": "VHI-10 {:g}", "rsi": "RSI {:g}", "device": "microphone: {}"}
    known = [form.format(value) for name, form in forms.items() if (value := getattr(person, name)) is not None]
    return [TRAITS["sex"](person), *known] if person.sex else known


def _likely(share: float, people: int) -> str:
    """The 95% interval of a share, without which a perfect result on a few people would promise too much."""
    found = proportion(np.array([share] * people), np.ones(people), np.arange(people))
    return f"{found.low:.0%} to {found.high:.0%}"


def _groups(card: ModelCard, person: Recording) -> list[tuple[str, Performance | None]]:
    """The person's own sex and age band, with None if the model has no figures for it; or all, where it is unknown."""
    groups: list[tuple[str, Performance | None]] = []
    for trait, prefix in {"sex": "", "age": "aged "}.items():
        rows, own = {row.source: row for row in card.subgroups.get(trait, [])}, TRAITS[trait](person)
        groups += [(prefix + name, rows.get(name)) for name in (rows if own == UNKNOWN else [own])]
    return groups
