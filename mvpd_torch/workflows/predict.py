"""`predict`: a result for each file or visit, and on request a page for each."""

import hashlib
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from typing import Self

from mvpd_torch.config import DataConfig
from mvpd_torch.corpus.opening import read_corpus
from mvpd_torch.corpus.recording import Recording
from mvpd_torch.dataset.reader import FILES_PER_BATCH, Reader, Request
from mvpd_torch.dataset.visits import completed, group_into_visits, visit_name
from mvpd_torch.files import candidate_files, write_atomically
from mvpd_torch.inference.detector import Detector
from mvpd_torch.inference.prediction import Prediction, Status
from mvpd_torch.progress import log, progress_bar
from mvpd_torch.reasons import Omission


@dataclass(frozen=True)
class Question:
    """One visit to be scored."""

    name: str
    details: Recording  # what is known of the person
    requests: list[Request]


@dataclass(frozen=True)
class VisitRow:
    """One visit's result, as a row of `predict` and as the answer of `POST /api/predict`."""

    visit: str
    speaker: str | None
    status: Status
    label: str | None
    probability: float | None
    value: float | None
    reason: str

    @classmethod
    def of(cls, visit: str, speaker: str, found: Prediction) -> Self:
        answer = found.label, found.probability, found.value
        return cls(visit, speaker or None, found.status, *answer, "; ".join(found.reasons))


def about_files(detector: Detector, given: Sequence[str], together: bool, person: Recording) -> list[Question]:
    """A question for each file, or one for all. A folder stands for the recordings in it."""
    paths = [path for name in given for path in list(map(str, candidate_files(Path(name)))) or [name]]
    visits = [paths] if together else [[path] for path in paths]
    return [Question("; ".join(visit), person, detector.requests(visit)) for visit in visits]


def about_corpus(detector: Detector, data: DataConfig) -> list[Question]:
    """A question for each visit of a manifest or a folder. It needs no diagnoses, and ignores any that there are."""
    rows = completed(read_corpus(replace(data, kinds=detector.card.kinds), diagnoses="ignored").recordings)
    asked = [row for row in rows if not row.ruled_out or row.ruled_out.kind == Omission.UNUSED_KIND]
    if len(asked) < len(rows):
        log.info("Left out by the corpus's own rules: %d recordings, which `inspect` lists", len(rows) - len(asked))
    visits = ([asked[index] for index in group] for group in group_into_visits(asked))
    return [Question(visit_name(rows[0]), rows[0], [Request(r.location, r.kind) for r in rows]) for rows in visits]


def predict(
    detector: Detector, questions: Sequence[Question], channel: int | None = None, pages: Path | None = None
) -> list[Prediction]:
    """A prediction for each question. With `pages`, each also gets a page in that folder."""
    if pages is None:
        return detector.score([question.requests for question in questions], Reader(channel))
    from mvpd_torch.report.visit import Sheet, draw, visit_page  # matplotlib is slow to import

    predictions = []
    with progress_bar("Writing pages", len(questions)) as bar:
        for start in range(0, len(questions), FILES_PER_BATCH):  # few at a time, since a page needs whole files
            reader, some = Reader(channel, keep_audio=True, quiet=True), questions[start : start + FILES_PER_BATCH]
            answers = detector.score([question.requests for question in some], reader)
            for question, prediction in zip(some, answers, strict=True):
                picture = draw([reader.clip(request) for request in question.requests], detector.card)
                sheet = Sheet(_title(question), question.details, picture, prediction.measures, prediction, detector)
                write_atomically(pages / _file_name(question), visit_page(sheet))
                bar.update()
            predictions += answers
    return predictions


def _title(question: Question) -> str:
    """Without a manifest, only the files' folders and dates tell whose they are, and from when."""
    details = question.details
    if details.speaker:
        return details.speaker if details.visit else f"{details.speaker}, {question.name}"
    given = list(dict.fromkeys(Path(str(request.source)) for request in question.requests))
    depth = 3 if given[0].is_absolute() else max(3, len(given[0].parts))
    first, *others = (Path(os.path.abspath(file)) for file in given)  # noqa: PTH100
    names = (file.name if file.parent == first.parent else f"{file.parent.name}/{file.name}" for file in others)
    saved = [f"saved on {date.fromtimestamp(first.stat().st_mtime)}"] if first.is_file() else []
    return ", ".join(["/".join(first.parts[1:][-depth:]), *names, *saved])


def _file_name(question: Question) -> str:
    """The hash keeps apart visits of one name, and files of one name from different folders."""
    details, files = question.details, [Path(str(request.source)).absolute() for request in question.requests]
    stem = f"{details.speaker}-{Path(question.name).stem}" if details.speaker else files[0].stem
    place = hashlib.sha256(b"".join(map(os.fsencode, [details.speaker, details.visit or "", *map(str, files)])))
    return re.sub(r"[^\w-]+", "_", stem)[:60] + f"-{place.hexdigest()[:8]}.html"
