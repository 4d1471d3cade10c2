"""The sheet for one visit: a file of `predict --report`, and a part of the clinic's web page."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from typing import NamedTuple

import numpy as np
from markupsafe import Markup

from mvpd_torch import __version__
from mvpd_torch.audio import Audio, AudioProperties, decode
from mvpd_torch.audio.segment import cut
from mvpd_torch.config import VOWEL, FeatureConfig
from mvpd_torch.corpus.recording import Recording
from mvpd_torch.corpus.sources.manifest import UNDATED
from mvpd_torch.corpus.traits import ADULTS, TRAITS, stage_of_life
from mvpd_torch.dataset.clips import Request
from mvpd_torch.errors import RefusedError
from mvpd_torch.inference.prediction import Fate, Prediction, Take
from mvpd_torch.inference.visit_request import VisitRequest
from mvpd_torch.intervals import proportion
from mvpd_torch.reasons import Caution
from mvpd_torch.report import figures
from mvpd_torch.report.controls import estimate, measure_rows, short
from mvpd_torch.report.pages import render
from mvpd_torch.runs.card import ModelCard


class Picture(NamedTuple):
    png: bytes
    band: float
    shown: AudioProperties | None  # None if the gate refused that recording


@dataclass(frozen=True)
class Sheet:
    title: str  # who it is about; their date and visit are added to it
    person: Recording
    prediction: Prediction
    card: ModelCard | None  # None while a clinic has no model
    picture: Picture | None
    severity: tuple[Prediction, ModelCard] | None = None


def visit_page(sheet: Sheet) -> str:
    """One offline file."""
    return render("visit.html", title=sheet.title, sheet=visit_sheet(sheet))


def visit_sheet(sheet: Sheet) -> Markup:
    """Its HTML, for a page that has the styles `page.css` and `sheet.css`."""
    prediction, person = sheet.prediction, sheet.person
    html = render(
        "sheet.html",
        **vars(sheet),
        measures=measure_rows(prediction.measures, prediction.controls),
        cautions=[caution for caution in prediction.cautions if caution.kind != Caution.BEYOND_THE_RANGE],
        when=when(person),
        facts=_facts(person),
        is_adult=stage_of_life(person.age) == ADULTS,
        short=short,
        estimate=estimate,
        likely=_likely,
        today=date.today().isoformat(),
        version=__version__,
    )
    return Markup(html)


def when(visit: Recording) -> str:
    """Its date, and its name if that says anything more."""
    name = None if visit.visit in (None, UNDATED, visit.date, visit.name) else f"visit {visit.visit}"
    return ", ".join(filter(None, (visit.date, name)))


def draw(visit: VisitRequest, prediction: Prediction, card: ModelCard | None) -> Picture | None:
    """One recording: the first that was used, of the model's first kind if there is one."""
    kind, band = (card.kinds[0], card.features.band) if card else (VOWEL, FeatureConfig().band)
    for take in sorted(prediction.takes, key=lambda t: (t.fate != Fate.USED, not t.properties, t.kind != kind)):
        if (audio := _audio_of(take, visit.requests[take.request])) and np.isfinite(audio.samples).all():
            shown = take.properties
            channel = next((n for n in range(len(audio.samples)) if shown and audio.digest(n) == shown.digest), 0)
            figure = figures.recording(audio.samples[channel], audio.rate, shown.spans if shown else [], band)
            return Picture(figures.as_png(figure, 150), band, shown)
    return None


def _audio_of(take: Take, request: Request) -> Audio | None:
    """A take whose reading came from a cache has no samples yet."""
    with suppress(RefusedError):
        source = request.source
        audio = take.audio or cut(source if isinstance(source, Audio) else decode(source), request.segment)
        return audio if audio.samples.size else None
    return None


def _facts(person: Recording) -> list[str]:
    forms = {"age": "{:g} years", "vhi10": "VHI-10 {:g}", "rsi": "RSI {:g}", "device": "microphone: {}"}
    known = [form.format(value) for name, form in forms.items() if (value := getattr(person, name)) is not None]
    return [TRAITS["sex"](person), *known] if person.sex else known


def _likely(share: float, people: int) -> str:
    """The 95% interval of a share, without which a perfect result on a few people would promise too much."""
    found = proportion(np.array([share] * people), np.ones(people), np.arange(people))
    return f"{found.low:.0%} to {found.high:.0%}"
