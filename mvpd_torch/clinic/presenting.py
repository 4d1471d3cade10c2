"""A visit as something to read, look at and listen to."""

import io
import threading
import wave

import numpy as np

from mvpd_torch.audio import decode
from mvpd_torch.audio.segment import cut
from mvpd_torch.clinic.clinic import Clinic
from mvpd_torch.clinic.people import Take, Visit
from mvpd_torch.clinic.scoring import request_for
from mvpd_torch.report.visit import Sheet, draw

_DRAWING = threading.Lock()  # matplotlib is not safe in threads


def sheet(clinic: Clinic, visit: Visit) -> Sheet:
    main, severity = clinic.results(visit)
    card, other = (detector.card if detector else None for detector in (clinic.detector, clinic.severity_detector))
    with _DRAWING:
        picture = draw(request_for(visit), main, card)
    return Sheet(
        visit.details.speaker, visit.details, main, card, picture, (severity, other) if severity and other else None
    )


def playable(take: Take, channel: int | None) -> bytes:
    """As WAV, which every browser plays. A row may name any file, so only what decodes as audio ever leaves."""
    audio = cut(decode(take.file), take.row.segment)
    samples = audio.samples[channel - 1 : channel] if channel and channel <= len(audio.samples) else audio.samples
    content = io.BytesIO()
    with wave.open(content, "wb") as file:
        file.setparams((len(samples), 2, audio.rate, 0, "NONE", ""))
        file.writeframes((np.nan_to_num(samples.T).clip(-1, 1) * 32767).round().astype("<i2").tobytes())
    return content.getvalue()
