"""The page for one visit."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mvpd_torch import __version__
from mvpd_torch.corpus.recording import Recording
from mvpd_torch.dataset.clips import Clip
from mvpd_torch.evaluation.subgroups import TRAITS, UNKNOWN
from mvpd_torch.inference.prediction import Prediction
from mvpd_torch.nn.features import MEASURES
from mvpd_torch.report import figures
from mvpd_torch.report.pages import render
from mvpd_torch.runs.card import PERCENTILES, ModelCard, Performance


class MeasureRow(NamedTuple):
    label: str
    value: str
    percentile: str = ""
    usual: str = ""


def visit_page(
    title: str, person: Recording, prediction: Prediction, clips: Sequence[Clip], card: ModelCard, threshold: float
) -> str:
    """It shows one recording: the first that was accepted, of the model's first kind if there is one."""
    drawable = [clip for clip in clips if clip.audio and np.isfinite(clip.audio.samples).all()]
    drawable.sort(key=lambda clip: (not (clip.reading and clip.reading.properties), clip.kind != card.kinds[0]))
    picture = shown = None
    if drawable and (audio := drawable[0].audio):
        shown = drawable[0].reading.properties if drawable[0].reading and not prediction.refusal else None
        samples, spans = audio.samples[drawable[0].channel - 1], shown.spans if shown else []
        picture = figures.as_png(figures.recording(samples, audio.rate, spans, card.features.band), 150)
    return render(
        "visit.html",
        title=title,
        prediction=prediction,
        card=card,
        threshold=threshold,
        groups=_groups(card, person),
        shown=shown,
        picture=picture,
        measures=_measures(prediction, card),
        version=__version__,
    )


def _groups(card: ModelCard, person: Recording) -> list[tuple[str, Performance | None]]:
    """The person's own sex and age band, with None if the model has no figures for it; or all, where it is unknown."""
    groups: list[tuple[str, Performance | None]] = []
    for trait, prefix in {"sex": "", "age": "aged "}.items():
        rows, own = {row.source: row for row in card.subgroups.get(trait, [])}, TRAITS[trait](person)
        groups += [(prefix + name, rows.get(name)) for name in (rows if own == UNKNOWN else [own])]
    return groups


def _measures(prediction: Prediction, card: ModelCard) -> list[MeasureRow]:
    rows = []
    for name, measure in MEASURES.items() if prediction.measures else ():
        value = prediction.measures[name.removeprefix("measures.")]
        row = MeasureRow(measure.label, f"{_short(value)} {measure.unit}")
        if quantiles := list(map(measure.display, card.control_quantiles.get("all", {}).get(name, []))):
            inside = f"{np.interp(value, quantiles, PERCENTILES):.0f}"
            percentile = "below 5" if value < quantiles[0] else "above 95" if value > quantiles[-1] else inside
            row = row._replace(
                percentile=percentile, usual=f"{_short(quantiles[0])} to {_short(quantiles[-1])} {measure.unit}"
            )
        rows.append(row)
    return rows


def _short(value: float) -> str:
    return f"{value:.0f}" if abs(value) >= 50 else f"{value:.1f}" if abs(value) >= 2 else f"{value:.2f}"
