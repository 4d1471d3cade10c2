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
from mvpd_torch.dataset.loading import name_ignored_columns
from mvpd_torch.dataset.reader import FILES_PER_BATCH, Reader
from mvpd_torch.dataset.visits import completed, group_into_visits, visit_name
from mvpd_torch.files import candidate_files, write_atomically
from mvpd_torch.inference.detector import Detector
from mvpd_torch.inference.prediction import Prediction, Status
from mvpd_torch.inference.visit_request import VisitRequest
from mvpd_torch.progress import log, progress_bar
from mvpd_torch.reasons import Omission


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


def visits_of_files(
    detector: Detector, given: Sequence[str], together: bool, age: float | None, sex: str | None
) -> list[VisitRequest]:
    """A visit for each file, or one for all. A folder stands for the recordings in it."""
    paths = [path for name in given for path in list(map(str, candidate_files(Path(name)))) or [name]]
    visits = [paths] if together else [[path] for path in paths]
    return [VisitRequest.unlisted(visit, detector.card.kinds, age, sex) for visit in visits]


def visits_of_corpus(detector: Detector, data: DataConfig) -> list[VisitRequest]:
    """Each visit of a manifest or a folder. It needs no diagnoses, and ignores any that there are."""
    corpus = read_corpus(replace(data, kinds=detector.card.kinds), diagnoses="ignored")
    name_ignored_columns(corpus)
    rows = completed(corpus.recordings)
    asked = [row for row in rows if not row.ruled_out or row.ruled_out.kind == Omission.UNUSED_KIND]
    if len(asked) < len(rows):
        log.info("Left out by the corpus's own rules: %d recordings, which `inspect` lists", len(rows) - len(asked))
    visits = ([asked[index] for index in group] for group in group_into_visits(asked))
    # A recording of another kind is read only if the visit has nothing else, to say why it gets no result.
    return [VisitRequest.listed([row for row in rows if not row.ruled_out] or rows[:1]) for rows in visits]


def name_of(visit: VisitRequest) -> str:
    return visit_name(visit.person) if visit.kinds_are_stated else "; ".join(dict.fromkeys(r.name for r in visit.rows))


def predict(
    detector: Detector, visits: Sequence[VisitRequest], channel: int | None = None, pages: Path | None = None
) -> list[Prediction]:
    """A prediction for each visit. With `pages`, each also gets a page in that folder."""
    if pages is None:
        return detector.score(visits, Reader(channel))
    from mvpd_torch.report.visit import Sheet, draw, visit_page  # matplotlib is slow to import

    predictions = []
    reader = Reader(channel, keep_audio=True, quiet=True)
    with progress_bar("Writing pages", len(visits)) as bar:
        for start in range(0, len(visits), FILES_PER_BATCH):  # few at a time, since a page needs whole files
            some = visits[start : start + FILES_PER_BATCH]
            for visit, found in zip(some, detector.score(some, reader), strict=True):
                sheet = Sheet(_title(visit), visit.person, found, detector.card, draw(visit, found, detector.card))
                write_atomically(pages / _file_name(visit), visit_page(sheet))
                predictions.append(replace(found, takes=[replace(take, audio=None) for take in found.takes]))
                bar.update()
    return predictions


def _title(visit: VisitRequest) -> str:
    """Without a manifest, only the files' folders and dates tell whose they are, and from when."""
    person = visit.person
    if person.speaker:
        return person.speaker if person.visit else f"{person.speaker}, {name_of(visit)}"
    given = list(dict.fromkeys(Path(row.location) for row in visit.rows))
    depth = 3 if given[0].is_absolute() else max(3, len(given[0].parts))
    first, *others = (Path(os.path.abspath(file)) for file in given)  # noqa: PTH100
    names = (file.name if file.parent == first.parent else f"{file.parent.name}/{file.name}" for file in others)
    saved = [f"saved on {date.fromtimestamp(first.stat().st_mtime)}"] if first.is_file() else []
    return ", ".join(["/".join(first.parts[1:][-depth:]), *names, *saved])


def _file_name(visit: VisitRequest) -> str:
    """The hash keeps apart visits of one name, and files of one name from different folders."""
    person = visit.person
    files = [Path(row.location).absolute() for row in visit.rows]
    stem = f"{person.speaker}-{Path(person.visit or person.path).stem}" if person.speaker else files[0].stem
    identity = [
        person.speaker,
        person.visit or "",
        *map(str, files),
        *(str(r.segment) for r in visit.rows if r.segment),
    ]
    place = hashlib.sha256(b"".join(map(os.fsencode, identity)))
    return re.sub(r"[^\w-]+", "_", stem)[:60] + f"-{place.hexdigest()[:8]}.html"
