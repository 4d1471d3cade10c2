"""The one call that other programs use."""

from dataclasses import dataclass

from fastapi import APIRouter, Depends
from fastapi.security import HTTPBearer

from mvpd_torch.clinic.details import FIELDS, read_details
from mvpd_torch.web.bodies import MAX_FILES, Uploaded
from mvpd_torch.web.pages import TheClinic
from mvpd_torch.workflows.predict import VisitRow

router = APIRouter(dependencies=[Depends(HTTPBearer(auto_error=False))])  # only describes what the guard enforces

_FILE = {"type": "string", "format": "binary", "contentMediaType": "application/octet-stream"}
_FILES = {"type": "array", "items": _FILE, "minItems": 1, "maxItems": MAX_FILES}
_PARTS = {"files": _FILES, "age": {"type": "number"}, "sex": {"type": "string", "enum": ["f", "m"]}}
_BODY = {"multipart/form-data": {"schema": {"type": "object", "properties": _PARTS, "required": ["files"]}}}
_FAULTS = {
    400: "The Host header does not name this server.",
    401: "The token is missing or wrong.",
    403: "The call came from a page of another site.",
    409: "The clinic has no model yet.",
    413: "The recordings are larger than 500 MB together.",
    422: "The body holds no recording or too many, or the age or sex is not valid.",
}


@dataclass(frozen=True)
class Fault:
    """The cause and the remedy."""

    detail: str


@router.post(
    "/api/predict",
    summary="Score one visit",
    operation_id="predict",
    response_description="The visit's row. A refusal or a withheld verdict is a row too, with its reason.",
    responses={status: {"model": Fault, "description": meaning} for status, meaning in _FAULTS.items()},
    openapi_extra={"requestBody": {"required": True, "content": _BODY}},
)
def predict(clinic: TheClinic, upload: Uploaded) -> VisitRow:
    """The files are the recordings of one visit, and get the row of `mvpd predict --together`. Nothing is stored.

    With two classes, `probability` is that of the positive one, and with more it is that of `label`. A model that
    estimates a number gives `value` instead. `visit` repeats the files' names, and `speaker` is null. Give the
    person's `age` and `sex` if they are known: the threshold may follow them, and a model of adults judges no child.
    """
    names, contents = zip(*upload.files, strict=True)
    person: dict = read_details(upload.fields, {name: FIELDS[name] for name in ("age", "sex")})
    return VisitRow.of("; ".join(names), "", clinic.score(contents, **person))
