"""Finding, enrolling, following and withdrawing people."""

from datetime import date

from fastapi import APIRouter, Response

from mvpd_torch.clinic.history import compare, history
from mvpd_torch.web.bodies import Typed
from mvpd_torch.web.pages import TheClinic, go_to, page
from mvpd_torch.web.trends import trend

router = APIRouter(include_in_schema=False)


@router.get("/")
def everyone(clinic: TheClinic) -> Response:
    backlog = clinic.backlog()
    people = sorted(backlog.listing.people.values(), key=lambda person: person.latest.date or "")[::-1]
    return page(clinic, "people.html", people=people, standings=backlog.standings)


@router.get("/people/new")
def enrolment(clinic: TheClinic) -> Response:
    return page(clinic, "enrol.html", person=None, values={"date": date.today().isoformat()})


@router.post("/people")
def enrol(clinic: TheClinic, typed: Typed) -> Response:
    return go_to(f"/visits/{clinic.enrol(typed).key}/record")


@router.get("/people/{key}")
def person(clinic: TheClinic, key: str) -> Response:
    backlog = clinic.backlog()
    found = backlog.listing.person(key)
    course = history(clinic, found.visits)
    trends = [trend(quantity) for quantity in course.quantities if len(quantity.known) > 1]
    return page(clinic, "person.html", person=found, history=course, trends=trends, standings=backlog.standings)


@router.get("/people/{key}/visits/new")
def next_visit(clinic: TheClinic, key: str) -> Response:
    found, today = clinic.folder.listing().person(key), date.today()
    last, values = found.latest, {"date": today.isoformat()}
    if (age := found.age_on(today)) is not None:
        values["age"] = f"{age:g}"
    return page(clinic, "enrol.html", person=found, values=values | {"sex": last.sex or "", "race": last.race or ""})


@router.post("/people/{key}/visits")
def begin_visit(clinic: TheClinic, key: str, typed: Typed) -> Response:
    return go_to(f"/visits/{clinic.begin_visit(key, typed).key}/record")


@router.get("/people/{key}/compare")
def comparison(clinic: TheClinic, key: str, first: str, second: str) -> Response:
    found = clinic.folder.listing().person(key)
    return page(clinic, "compare.html", person=found, history=compare(clinic, found, first, second))


@router.get("/people/{key}/withdraw")
def confirmation(clinic: TheClinic, key: str) -> Response:
    listing = clinic.folder.listing()
    erased, left = clinic.folder.audio_to_erase(listing, key)
    return page(clinic, "withdraw.html", person=listing.person(key), erased=erased, left=left)


@router.post("/people/{key}/withdraw")
def withdraw(clinic: TheClinic, key: str, typed: Typed) -> Response:
    clinic.withdraw(key, typed.get("confirmation", ""))
    return go_to("/receipt")


@router.get("/receipt")
def receipt(clinic: TheClinic) -> Response:
    job = clinic.jobs.latest
    return page(clinic, "receipt.html", job=job if job and job.name == "withdraw" else None)
