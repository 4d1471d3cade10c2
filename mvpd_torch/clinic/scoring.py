"""The results of the folder's visits. A recording is read once, and its reading then waits in memory."""

import threading
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from mvpd_torch.clinic.people import Visit
from mvpd_torch.config import SPEECH, VOWEL, FeatureConfig
from mvpd_torch.dataset.cache import MemoryCache
from mvpd_torch.dataset.extractor import Extractor
from mvpd_torch.dataset.measures import measure_recipe
from mvpd_torch.dataset.reader import Reader
from mvpd_torch.inference.detector import Detector
from mvpd_torch.inference.judging import Judge
from mvpd_torch.inference.prediction import Prediction
from mvpd_torch.inference.visit_request import VisitRequest
from mvpd_torch.runs.ledger import PrivateDetails

AT_ONCE = 4  # visits that are decoded at one time, which bounds memory


class Results(NamedTuple):
    """One visit's."""

    main: Prediction
    severity: Prediction | None  # from the model of a number, if the page has one


class Scoring:
    def __init__(self, channel: int | None) -> None:
        self.slots = threading.BoundedSemaphore(AT_ONCE)
        self._channel = channel
        self.forget_readings()

    def forget_readings(self) -> None:
        self._reader = Reader(self._channel, MemoryCache(self._channel), keep_audio=True, quiet=True)

    def results(
        self, visit: VisitRequest, detector: Detector | None, severity: Detector | None, microphones: Sequence[str]
    ) -> Results:
        """Without a model, the recordings are compared with the `microphones` that the clinic usually uses."""
        judge = detector.judge if detector else Judge(private=PrivateDetails(microphones=microphones))
        own = detector.extractors_in_use if detector else [_measurer()]
        further = severity.extractors_in_use if severity else []
        reader = self._reader
        with self.slots:
            clips = reader.gate(visit.requests, own + further, hold_all=True)
            (main,) = judge([visit], reader.extract(clips, own))
            return Results(main, severity.judge([visit], reader.extract(clips, further))[0] if severity else None)


def request_for(visit: Visit) -> VisitRequest:
    """With each take named as the page names it."""
    numbers: Counter[str] = Counter()
    rows = []
    for row in (take.row for take in visit.takes):
        numbers[row.kind] += 1
        kind = {VOWEL: "held /a/", SPEECH: "sentence"}.get(row.kind, row.kind)
        rows.append(replace(row, path=f"take {numbers[row.kind]} of the {kind}", start=None, end=None))
    return replace(VisitRequest.listed([take.row for take in visit.takes]), rows=rows)


@cache
def _measurer() -> Extractor:
    return Extractor(measure_recipe(FeatureConfig(), VOWEL))
