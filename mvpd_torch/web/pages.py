"""From templates to responses, with every value escaped."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import Depends, Request, Response
from fastapi.responses import HTMLResponse, JSONResponse

from mvpd_torch.clinic.backlog import Standing
from mvpd_torch.clinic.clinic import Clinic
from mvpd_torch.clinic.people import cell_of
from mvpd_torch.corpus.recording import Recording
from mvpd_torch.errors import MvpdError
from mvpd_torch.report.pages import templates_of
from mvpd_torch.report.visit import when


async def _clinic(request: Request) -> Clinic:
    return request.app.state.clinic


TheClinic = Annotated[Clinic, Depends(_clinic)]


@dataclass(frozen=True)
class Banner:
    """What the top of every page says."""

    waiting: int = 0
    synthetic: bool = False


def sentence(message: object) -> str:
    """A message of the command line's as a sentence. One that begins with a path or an ID keeps its case."""
    words = str(message).rstrip(".")
    return f"{words[:1].upper() if words.split(' ')[0].rstrip(':').isalpha() else words[:1]}{words[1:]}."


def _cell(row: Recording, column: str) -> str:
    value = cell_of(row, column)
    return "" if value is None else value if isinstance(value, str) else f"{value:g}"


def _count_of(count: int, one: str, several: str = "") -> str:
    return f"{count} {one if count == 1 else several or one + 's'}"


_TEMPLATES = templates_of("mvpd_torch.web")
_TEMPLATES.filters |= {"when": when, "sentence": sentence, "cell": _cell, "of": _count_of}
_TEMPLATES.globals |= {"Standing": Standing}


def page(clinic: Clinic, template: str, status: int = 200, **values: Any) -> HTMLResponse:
    banner = Banner()
    with suppress(MvpdError, OSError):  # the page may be the one that tells of this very fault
        detector = clinic.detector
        banner = Banner(synthetic=bool(detector and detector.card.synthetic))
        banner = Banner(len(clinic.backlog().waiting) if clinic.learner else 0, banner.synthetic)
    return HTMLResponse(_TEMPLATES.get_template(template).render(values, clinic=clinic, banner=banner), status)


def go_to(address: str) -> JSONResponse:
    """The answer to a form. Scripts send the forms, so that nothing typed is lost to a mistake or a lost server."""
    return JSONResponse({"next": address})


def wants_a_page(request: Request) -> bool:
    return request.method == "GET" and "text/html" in request.headers.get("accept", "")


def problem(request: Request, status: int, message: str, headers: Mapping[str, str] | None = None) -> Response:
    """It shows nothing of the clinic, so anyone may get it."""
    if not wants_a_page(request):
        return JSONResponse({"detail": sentence(message)}, status, headers)
    html = _TEMPLATES.get_template("locked.html").render(message=message, asks=status == 401)
    policy = {"Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'"}
    return HTMLResponse(html, status, policy | dict(headers or {}))
