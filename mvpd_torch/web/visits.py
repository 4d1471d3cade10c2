"""Recording a visit, reading its result, and correcting what is known of it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter, Header, Response
from fastapi.responses import RedirectResponse

from mvpd_torch.clinic import presenting
from mvpd_torch.clinic.people import NotFoundError
from mvpd_torch.errors import MvpdError
from mvpd_torch.inference.prediction import Fate, Take
from mvpd_torch.reasons import Omission
from mvpd_torch.report.visit import visit_sheet
from mvpd_torch.web.bodies import Typed, Uploaded
from mvpd_torch.web.pages import TheClinic, go_to, page, sentence

router = APIRouter(include_in_schema=False)


@dataclass(frozen=True)
class TakeAnswer:
    """What the page says of one recording."""

    kinds: list[str]  # none if it was refused, and so not kept
    seconds: float
    reasons: list[str]

    @classmethod
    def of(cls, takes: Sequence[Take]) -> "TakeAnswer":
        accepted = [take for take in takes if take.fate != Fate.REFUSED]
        reasons = dict.fromkeys(
            reason for take in takes for reason in take.reasons if reason.kind != Omission.UNUSED_KIND
        )
        kinds = list(dict.fromkeys(take.kind for take in accepted))
        return cls(kinds, sum(take.seconds for take in accepted), list(map(sentence, reasons)))


@router.get("/visits/{key}/record")
def recorder(clinic: TheClinic, key: str) -> Response:
    visit = clinic.folder.listing().visit(key)
    found = clinic.results(visit).main.takes if visit.takes else []
    takes = [(take, TakeAnswer.of([t for t in found if t.request == place])) for place, take in enumerate(visit.takes)]
    kinds = list(dict.fromkeys([*clinic.kinds, *(take.row.kind for take in visit.takes)]))
    return page(clinic, "record.html", visit=visit, takes=takes, kinds=kinds)


@router.post("/visits/{key}/takes")
def add_take(clinic: TheClinic, key: str, upload: Uploaded) -> TakeAnswer:
    if len(upload.files) > 1:
        raise MvpdError("send one recording at a time")
    ((name, content),), fields = upload.files, upload.fields
    return TakeAnswer.of(clinic.add_take(key, content, name, fields.get("kind") or None, fields.get("device", "")))


@router.get("/visits/{key}")
def result(clinic: TheClinic, key: str) -> Response:
    backlog = clinic.backlog()
    if not (visit := backlog.listing.visit(key)).takes:
        return RedirectResponse(f"/visits/{visit.key}/record", 303)
    sheet = visit_sheet(presenting.sheet(clinic, visit))
    return page(clinic, "visit.html", visit=visit, sheet=sheet, standing=backlog.standings[key])


@router.post("/visits/{key}")
def correct(clinic: TheClinic, key: str, typed: Typed) -> Response:
    """Only the fields that were changed are sent, so a tab that is out of date undoes nothing."""
    clinic.correct(key, typed)
    return go_to("")


@router.post("/visits/{key}/discard")
def discard(clinic: TheClinic, key: str) -> Response:
    person = clinic.folder.listing().visit(key).person_key
    clinic.folder.discard_visit(key)
    return go_to(f"/people/{person}" if person in clinic.folder.listing().people else "/")


@router.get("/visits/{key}/spectrogram")
def spectrogram(clinic: TheClinic, key: str) -> Response:
    visit = clinic.folder.listing().visit(key)
    if not (picture := visit.takes and presenting.sheet(clinic, visit).picture):
        raise NotFoundError("this visit has no recording that can be drawn")
    return Response(picture.png, media_type="image/png")


@router.get("/takes/{key}")
def listen(clinic: TheClinic, key: str, range: Annotated[str, Header()] = "") -> Response:
    """Safari plays nothing, and no browser seeks, unless it can ask for a part."""
    content = presenting.playable(clinic.folder.listing().take(key), clinic.channel)
    size, asked = len(content), re.fullmatch(r"bytes=(\d{1,12})-(\d{0,12})", range)
    first, last = (int(asked[1]), min(int(asked[2] or size), size - 1)) if asked else (1, 0)
    if first > last:
        return Response(content, headers={"Accept-Ranges": "bytes"}, media_type="audio/wav")
    return Response(content[first : last + 1], 206, {"Content-Range": f"bytes {first}-{last}/{size}"}, "audio/wav")


@router.post("/takes/{key}/remove")
def remove_take(clinic: TheClinic, key: str) -> Response:
    clinic.remove_take(key)
    return go_to("")
