"""A visit as something to read, look at and listen to."""

import io
import threading
import wave

import numpy as np

from mvpd_torch.audio import decode
from mvpd_torch.clinic.clinic import Clinic
from mvpd_torch.clinic.people import Take, Visit
from mvpd_torch.dataset.reader import Reader, Request
from mvpd_torch.report.visit import Picture, Sheet, draw

_DRAWING = threading.Lock()  # matplotlib is not safe in threads


def sheet(clinic: Clinic, visit: Visit) -> Sheet:
    analysis, detector = clinic.analysis(visit), clinic.detector
    severity = None
    if analysis.severity and clinic.severity:
        severity = analysis.severity.prediction, clinic.severity.detector().card
    warnings = [] if analysis.answer else [str(reason) for verdict in analysis.verdicts for reason in verdict.reasons]
    if (usual := clinic.microphones) and (others := [device for device in visit.devices if device not in usual]):
        whose = "the model learned from" if clinic.learner else "the clinic usually records with"
        warnings.append(f"it was recorded with {' and '.join(others)}, but {whose} {' and '.join(usual)}")
    return Sheet(
        visit.details.speaker,
        visit.details,
        picture(clinic, visit),
        {name: series.value for name, series in analysis.measures.items()},
        analysis.answer.prediction if analysis.answer else None,
        detector if analysis.answer else None,
        severity,
        list(dict.fromkeys(warnings)),
    )


def picture(clinic: Clinic, visit: Visit) -> Picture | None:
    """Only the recording that is drawn is decoded again."""
    verdicts, detector = clinic.analysis(visit).verdicts, clinic.detector
    pairs = zip(visit.takes, verdicts, strict=True)
    take, _ = min(pairs, key=lambda pair: (not pair[1].kinds, pair[0].row.kind != clinic.kinds[0]))
    reader, request = Reader(clinic.channel, keep_audio=True, quiet=True), Request(take.row.location, take.row.kind)
    reader.read([request])
    with _DRAWING:
        return draw([reader.clip(request)], detector.card if detector else None)


def playable(take: Take, channel: int | None) -> bytes:
    """As WAV, which every browser plays. A row may name any file, so only what decodes as audio ever leaves."""
    audio, content = decode(take.file), io.BytesIO()
    samples = audio.samples[channel - 1 : channel] if channel and channel <= len(audio.samples) else audio.samples
    with wave.open(content, "wb") as file:
        file.setparams((len(samples), 2, audio.rate, 0, "NONE", ""))
        file.writeframes((np.nan_to_num(samples.T).clip(-1, 1) * 32767).round().astype("<i2").tobytes())
    return content.getvalue()
