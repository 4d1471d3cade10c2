"""`predict --report`: one page for each recording."""

import hashlib
import os
import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from mvpd_torch import __version__
from mvpd_torch.audio import Voice, decode, find_voice
from mvpd_torch.errors import RefusedError
from mvpd_torch.files import write_atomically
from mvpd_torch.inference import Detector, Prediction
from mvpd_torch.nn.features import MEASURES, Features
from mvpd_torch.report import figures
from mvpd_torch.report.pages import render
from mvpd_torch.storage.model_file import PERCENTILES, ModelCard


def write_page(folder: Path, file: Path, prediction: Prediction, detector: Detector, channel: int | None) -> Path:
    card, audio, voice, picture = detector.card, None, None, None
    with suppress(RefusedError):
        audio = decode(file)
        voice = find_voice(audio, channel) if prediction.status != "refused" else None
    if audio and np.isfinite(audio.samples).all():
        samples = audio.samples[voice.channel - 1 if voice else 0]
        picture = figures.as_png(
            figures.recording(samples, audio.rate, voice.properties.spans[0] if voice else None, card.features.band),
            150,
        )
    page = render(
        "recording.html",
        name=file.name,
        prediction=prediction,
        card=card,
        threshold=detector.threshold,
        facts=voice and voice.properties,
        picture=picture,
        measures=_measures(voice, card) if voice else [],
        version=__version__,
    )
    # The hash keeps apart files of one name from different folders.
    stem, place = (re.sub(r"[^\w-]+", "_", file.stem)[:60], hashlib.sha256(os.fsencode(file.absolute())).hexdigest())
    target = folder / f"{stem}-{place[:8]}.html"
    write_atomically(target, page)
    return target


def _measures(voice: Voice, card: ModelCard) -> list[dict[str, str]]:
    extractor = Features(replace(card.features, families=["measures"]))
    values = extractor(torch.from_numpy(voice.at(card.features.sample_rate)[0])[None])[0].tolist()
    rows = []
    for name, measure in MEASURES.items():
        value = values[extractor.names.index(name)]
        row = {"label": measure.label, "value": f"{_short(measure.display(value))} {measure.unit}"}
        if quantiles := card.control_quantiles.get(name):
            inside = f"{np.interp(value, quantiles, PERCENTILES):.0f}"
            row["percentile"] = "below 5" if value < quantiles[0] else "above 95" if value > quantiles[-1] else inside
            low, high = (_short(measure.display(quantiles[end])) for end in (0, -1))
            row["usual"] = f"{low} to {high} {measure.unit}"
        rows.append(row)
    return rows


def _short(value: float) -> str:
    return f"{value:.0f}" if abs(value) >= 50 else f"{value:.1f}" if abs(value) >= 2 else f"{value:.2f}"
