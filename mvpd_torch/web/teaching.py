"""What waits to be learned, learning it, and the evaluation report."""

from fastapi import APIRouter, Response
from fastapi.responses import HTMLResponse

from mvpd_torch.clinic.people import NotFoundError
from mvpd_torch.clinic.teaching import Lesson
from mvpd_torch.evaluation.card import MIN_CONTROLS
from mvpd_torch.evaluation.findings import FEW_SPEAKERS
from mvpd_torch.runs.evidence import FEWEST_FOR_A_VERDICT
from mvpd_torch.tasks import MIN_SPEAKERS
from mvpd_torch.web.pages import TheClinic, go_to, page

router = APIRouter(include_in_schema=False)

_REPORT_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'; frame-ancestors 'self'; sandbox"


@router.get("/teach")
def overview(clinic: TheClinic) -> Response:
    job = job if (job := clinic.jobs.latest) and (job.name == "teach" or job.running) else None
    backlog = clinic.backlog()
    return page(
        clinic,
        "teach.html",
        backlog=backlog,
        obstacle=backlog.obstacle(clinic.learner),
        card=learner.detector().card if (learner := clinic.learner) else None,
        job=job,
        lesson=job.result if job and isinstance(job.result, Lesson) else None,
        has_report=(clinic.folder.evaluation / "report.html").exists(),
        goals={"least": MIN_SPEAKERS, "verdict": FEWEST_FOR_A_VERDICT, "fair": FEW_SPEAKERS, "controls": MIN_CONTROLS},
    )


@router.post("/teach")
def teach(clinic: TheClinic, anyway: bool = False) -> Response:
    clinic.teach(anyway)
    return go_to("")


@router.post("/evaluation")
def evaluate(clinic: TheClinic) -> Response:
    clinic.evaluate()
    return go_to("")


@router.get("/job")
def job(clinic: TheClinic) -> Response:
    """Small, since a page asks for it twice a second while the job runs."""
    return page(clinic, "job.html", job=clinic.jobs.latest)


@router.get("/evaluation")
def evaluation(clinic: TheClinic) -> Response:
    report(clinic)
    return page(clinic, "evaluation.html")


@router.get("/evaluation/report")
def report(clinic: TheClinic) -> Response:
    if not (file := clinic.folder.evaluation / "report.html").exists():
        raise NotFoundError("there is no evaluation report; make one under Teach")
    return HTMLResponse(file.read_bytes(), headers={"Content-Security-Policy": _REPORT_POLICY})
