"""The routes, the guard before them, and one plain answer for each fault."""

import traceback
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Literal

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from mvpd_torch import __version__, report
from mvpd_torch.clinic.clinic import Clinic, KnownIdError, NoModelError
from mvpd_torch.clinic.jobs import BusyError
from mvpd_torch.clinic.people import NotFoundError
from mvpd_torch.errors import MvpdError
from mvpd_torch.progress import log
from mvpd_torch.web import api, people, teaching, visits
from mvpd_torch.web.guard import Guard
from mvpd_torch.web.pages import page, sentence, wants_a_page

_STATUSES = {NotFoundError: 404, BusyError: 409, NoModelError: 409, MvpdError: 422, OSError: 507}


def create_app(clinic: Clinic, token: str, host: str = "127.0.0.1") -> FastAPI:
    app = FastAPI(
        title="mvpd serve",
        description="Voice pathology detection. Research software, not a medical device.",
        version=__version__,
        docs_url=None,  # both of these pages would fetch their scripts from the network
        redoc_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.state.clinic = clinic
    for routes in (api, people, visits, teaching):
        app.include_router(routes.router)
    app.mount("/static", StaticFiles(directory=Path(__file__).with_name("static")))

    @app.get("/styles/{name}.css", include_in_schema=False)
    async def report_styles(name: Literal["page", "sheet"]) -> Response:
        return FileResponse(Path(report.__file__).with_name("templates") / f"{name}.css")

    @app.get("/alive", include_in_schema=False)
    async def alive() -> Response:
        return Response(status_code=204)

    for fault in (*_STATUSES, HTTPException, RequestValidationError, ClientDisconnect):
        app.add_exception_handler(fault, _explain)
    app.middleware("http")(_survive)
    app.middleware("http")(Guard(token, host))
    return app


def _explain(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        status, message = error.status_code, "there is no such page" if error.status_code == 404 else error.detail
    elif isinstance(error, MvpdError | OSError):
        status, message = next(code for kind, code in _STATUSES.items() if isinstance(error, kind)), str(error)
    else:
        status, message = 400, "the request is incomplete"
    if wants_a_page(request):
        return page(request.app.state.clinic, "problem.html", status, message=message, missing=status == 404)
    ask = {"ask": "same_person"} if isinstance(error, KnownIdError) else {}
    return JSONResponse({"detail": sentence(message)} | ask, status, getattr(error, "headers", None))


async def _survive(request: Request, answer: Callable[[Request], Awaitable[Response]]) -> Response:
    """The log gets where a fault of the program lies, but not its message, which may name someone."""
    try:
        return await answer(request)
    except Exception as error:
        log.error("%s\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__)))
        message = "The server met a fault of its own, and printed where. Try again, and report it if it stays."
        return JSONResponse({"detail": message}, 500)
