"""The gate's verdict on a new take, and all that is shown of a visit. Nothing here is written to the disk."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from mvpd_torch.audio import AudioProperties
from mvpd_torch.clinic.people import Visit
from mvpd_torch.config import SPEECH, USUAL_RATE, VOWEL, FeatureConfig
from mvpd_torch.dataset.entry import Reading
from mvpd_torch.dataset.extractor import Extractor, model_recipes
from mvpd_torch.dataset.reader import Reader, Request
from mvpd_torch.inference.detector import Detector
from mvpd_torch.inference.prediction import Prediction
from mvpd_torch.nn.features import MEASURES
from mvpd_torch.reasons import SPOILED, Caution, Reason, Refusal

UNFAMILIAR = Reason(
    Caution.UNFAMILIAR,
    "it is unlike anything that the model learned, so it gets no result, though it can be learned. Check that the "
    "microphone, distance and room are the usual ones",
)


@dataclass(frozen=True)
class Verdict:
    kinds: list[str]  # those that the recording holds; none if it is refused
    reasons: list[Reason]  # the refusal, or else the cautions
    seconds: float = 0  # of voice


@dataclass(frozen=True)
class Series:
    """A quantity at one visit."""

    value: float
    takes: list[float]  # the same for each take alone


@dataclass(frozen=True)
class Answer:
    """One model's result for a visit."""

    prediction: Prediction
    by_take: list[Prediction]  # for the first recording of every kind, for the second of every kind, and so on


@dataclass(frozen=True)
class Analysis:
    answer: Answer | None  # None without a model
    severity: Answer | None
    measures: dict[str, Series]  # of the held vowel, by the names of `Prediction.measures`
    verdicts: list[Verdict]  # for each of the visit's takes


def check_take(content: bytes, kinds: Sequence[str], detector: Detector | None, channel: int | None) -> Verdict:
    """Which of these kinds a recording holds. An unfamiliar one is accepted, or no model could ever learn it."""
    reader, requests = Reader(channel, quiet=True), [Request(content, kind) for kind in kinds]
    verdicts = _verdicts(requests, detector, reader)
    if accepted := [verdict for verdict in verdicts if verdict.kinds]:
        cautions = [reason for verdict in verdicts for reason in verdict.reasons if verdict.kinds or _spoiled(reason)]
        return Verdict([v.kinds[0] for v in accepted], list(dict.fromkeys(cautions)), sum(v.seconds for v in accepted))
    return max(verdicts, key=lambda verdict: _spoiled(verdict.reasons[0]))


def analyse(visit: Visit, detector: Detector | None, severity: Detector | None, channel: int | None) -> Analysis:
    requests = [Request(take.row.location, take.row.kind) for take in visit.takes]
    reader, measurer = Reader(channel, quiet=True), _measurer(detector)
    extractors = [measurer, *(e for e in (detector.extractors if detector else ()) if isinstance(e, Extractor))]
    readings = reader.read(requests, extractors)
    answer = _answer(requests, detector, reader) if detector else None
    return Analysis(
        answer,
        _answer(requests, severity, Reader(channel, quiet=True)) if severity else None,
        _measures(readings, measurer, answer.prediction.measures if answer else {}),
        _verdicts(requests, detector, reader),
    )


def _spoiled(reason: Reason) -> bool:
    return reason.kind in SPOILED


def _verdicts(requests: Sequence[Request], detector: Detector | None, reader: Reader) -> list[Verdict]:
    alone = detector.score([[request] for request in requests], reader) if detector else [Prediction()] * len(requests)
    rate, verdicts = detector.card.features.sample_rate if detector else 0, []
    for request, reading, prediction in zip(requests, reader.read(requests), alone, strict=True):
        if refusal := reading.refusal_at(rate):
            verdicts.append(Verdict([], [refusal]))
            continue
        assert reading.properties
        cautions = prediction.cautions or reading.properties.cautions
        if prediction.refusal and prediction.refusal.kind == Refusal.UNFAMILIAR:
            cautions = [*cautions, UNFAMILIAR]
        seconds = sum(end - start for start, end in reading.properties.spans)
        verdicts.append(
            Verdict([request.kind], cautions if detector else cautions + _costs(reading.properties), seconds)
        )
    return verdicts


def _costs(properties: AudioProperties) -> list[Reason]:
    """What a recording would cost a model that is yet to be trained."""
    narrow = f"it holds sound only up to {properties.source_rate // 2} Hz, so the whole model would be limited to that"
    costs = {
        Reason(Refusal.TOO_NARROW, f"{narrow}; use a wired microphone"): properties.source_rate < USUAL_RATE,
        Reason(Caution.LOSSY, "it is compressed; record on this page, or as WAV or FLAC"): properties.lossy,
    }
    return [reason for reason, applies in costs.items() if applies]


def _answer(requests: Sequence[Request], detector: Detector, reader: Reader) -> Answer:
    used = [request for request in requests if request.kind in detector.card.kinds]
    alone = detector.score([[request] for request in used], reader)
    distinct = {(r.kind, p.recordings[0].digest): r for r, p in zip(used, alone, strict=True) if not p.refusal}
    by_kind = ([r for r in distinct.values() if r.kind == kind] for kind in detector.card.kinds)
    whole, *rounds = detector.score([requests, *zip(*filter(None, by_kind), strict=False)], reader)
    return Answer(whole, rounds)


def _measurer(detector: Detector | None) -> Extractor:
    """It measures as the model measured its controls."""
    features = replace(detector.card.features if detector else FeatureConfig(), families=["measures"])
    kind = next((kind for kind in (detector.card.kinds if detector else ()) if kind != SPEECH), VOWEL)
    return Extractor(replace(model_recipes(features, [kind])[0], name="measures of each take"))


def _measures(readings: Sequence[Reading], measurer: Extractor, scored: dict[str, float]) -> dict[str, Series]:
    """A visit's value is the one that its result was given with, if it has a result."""
    name = measurer.recipe.name
    found = {reading.digest: reading.features[name][:, 0] for reading in readings if name in reading.features}
    if not found:
        return {}
    columns, series = dict(zip(measurer.features.names, np.concatenate([*found.values()]).T, strict=True)), {}
    for column, measure in MEASURES.items():
        short, takes = column.removeprefix("measures."), columns[column].astype(float)
        series[short] = Series(scored.get(short, measure.display(takes.mean())), list(map(measure.display, takes)))
    return series
