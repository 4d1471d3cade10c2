"""The server: who may call it, the API, and the screens."""

import json
import os
import re
import shutil
import ssl
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import httpx
import numpy as np
import pytest

from mvpd_torch import load
from mvpd_torch.audio import decode
from mvpd_torch.corpus.sources.synthetic import vowel
from mvpd_torch.corpus.sources.synthetic_speech import speech
from mvpd_torch.web import bodies
from tests.helpers import COMMAND, contents, mvpd, read_csv, voice
from tests.serving import BEARER, TOKEN, Desk, wav, words


@pytest.fixture
def desk(run, tmp_path):
    return Desk(tmp_path / "clinic", run)


@contextmanager
def served(*arguments, **environment):
    """A real process, and the address that it prints."""
    command, pipes = [*COMMAND, "serve", "--port", "0", *map(str, arguments)], subprocess.PIPE
    with subprocess.Popen(command, stdout=pipes, stderr=pipes, text=True, env=os.environ | environment) as process:
        try:
            address = process.stdout.readline().strip()
            assert address, process.stderr.read()
            yield process, address
        finally:
            process.kill()


def test_every_page_recording_and_call_needs_the_token(desk):
    visit = desk.record("Secret", 1)
    (take,) = desk.clinic.folder.listing().takes
    pages = [visit, f"{visit}/record", f"{visit}/spectrogram", f"/takes/{take}", desk.person("Secret"), "/", "/teach"]
    pages += ["/openapi.json", "/static/page.js", "/styles/page.css", "/job"]
    assert {desk.get(page).status_code for page in pages} == {200}
    del desk.headers["Authorization"]
    for headers in ({}, {"Authorization": "Bearer wrong"}, {"Cookie": f"mvpd_8765={TOKEN}"}, {"Accept": "text/html"}):
        answers = [desk.get(page, headers=headers) for page in [*pages, "/nowhere", "/?token=é"]]
        answers += [desk.post(call, headers=headers) for call in ("/api/predict", "/people", "/teach", visit)]
        assert {answer.status_code for answer in answers} == {401} and not any("Secret" in a.text for a in answers)


def test_a_browser_trades_the_token_for_a_cookie_that_only_its_own_pages_can_use(desk):
    del desk.headers["Authorization"]
    entry = desk.get("/", params={"token": TOKEN}, follow_redirects=False)
    assert entry.headers["location"] == "/" and re.search("HttpOnly.*SameSite=strict", entry.headers["set-cookie"])
    assert desk.get("/").headers["cache-control"] == "no-store"
    form = {"speaker": "P1", "consent": "yes"}
    for origin in ({}, {"Origin": "null"}, {"Origin": "http://127.0.0.1:9"}, {"Origin": "http://other.invalid"}):
        assert desk.post("/people", data=form, headers=origin).status_code == 403
    assert desk.post("/people", data=form, headers={"Origin": "http://127.0.0.1:8765"}).status_code == 200
    hosts = {"localhost:8765": 200, "other.invalid:8765": 400, "127.0.0.1.other.invalid": 400, "localhost:x": 400}
    assert {host: desk.get("/", headers=BEARER | {"Host": host}).status_code for host in hosts} == hosts


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--host", "clinic.invalid"], "add --cert and --key"),
        (["--cert", "a.pem"], "go together"),
        (["--cert", "a.pem", "--key", "b.pem"], "PEM"),
        (["--port", "70000"], "65535"),
        (["--port", "0", "--model", "absent"], "no such model"),
        (["--demo", "--model", "run"], "does not go with"),
    ],
)
def test_a_mistake_in_the_arguments_gets_one_message(arguments, message, tmp_path):
    outcome = mvpd("serve", tmp_path / "clinic", *arguments)
    assert outcome.status == 1 and message in outcome.err and not (tmp_path / "clinic").exists()


def test_the_api_gives_the_row_of_predict_and_stores_nothing(desk, run, tmp_path, cold, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files = {f"{n}.wav": wav(voice(300 + n, 2)) for n in range(3)}
    for name, content in files.items():
        Path(name).write_bytes(content)
    (expected,) = json.loads(mvpd("predict", run, *files, "--together", "--format", "json").out)
    before = contents(tmp_path)
    found = desk.post("/api/predict", files=[("files", file) for file in files.items()]).json()
    assert list(found) == ["visit", "speaker", "status", "label", "probability", "value", "reason"]
    assert found == expected and contents(tmp_path) == before
    refused = desk.post("/api/predict", files={"files": ("x.wav", b"no audio")}).json()
    assert (refused["status"], refused["probability"]) == ("refused", None) and "undecodable" in refused["reason"]
    description = desk.get("/openapi.json").json()
    assert list(description["paths"]) == ["/api/predict"]
    assert list(description["components"]["schemas"]["VisitRow"]["properties"]) == list(found)


def test_uploads_have_limits(desk, tmp_path, monkeypatch):
    def status(**request):
        return desk.post("/api/predict", **request).status_code

    assert status() == status(files={"other": b"x"}) == status(files=[("files", b"x")] * 33) == 422
    assert status(content=b"--", headers={"Content-Type": "multipart/form-data; boundary=x"}) == 422
    assert desk.post("/people", data={"speaker": "x" * 30_000}).status_code == 413
    assert Desk(tmp_path / "empty").post("/api/predict", files={"files": b"x"}).status_code == 409
    monkeypatch.setattr(bodies, "MAX_UPLOAD_BYTES", 1000)
    unmeasured = iter([b'--x\r\nContent-Disposition: form-data; name="files"; filename="a"\r\n\r\n', bytes(2000)])
    assert status(files={"files": bytes(2000)}) == 413
    assert status(content=unmeasured, headers={"Content-Type": "multipart/form-data; boundary=x"}) == 413


@pytest.mark.slow
def test_a_real_server_answers_eight_at_once_names_nobody_and_loses_no_take_to_a_kill(run, tmp_path):
    visits = [[wav(voice(400 + 3 * n + take, n / 2)) for take in range(3)] for n in range(8)]
    expected = [load(run).predict_visit(visit).probability for visit in visits]
    with served(tmp_path, "--model", run, MVPD_TOKEN=TOKEN) as (process, address):
        assert re.fullmatch(r"http://127\.0\.0\.1:\d+/\?token=a%20token", address)
        with httpx.Client(base_url=address.split("?")[0], headers=BEARER, timeout=60, trust_env=False) as client:

            def score(visit):
                return client.post("/api/predict", files=[("files", take) for take in visit]).json()["probability"]

            with ThreadPoolExecutor(8) as pool:
                assert list(pool.map(score, visits)) == pytest.approx(expected, abs=1e-5)
            page = client.post("/people", data={"speaker": "Secret", "consent": "yes"}).json()["next"]
            for content in (b"no audio", visits[0][0]):
                answer = client.post(page.replace("record", "takes"), files={"files": ("Secret.wav", content)})
        process.kill()
        assert answer.json()["kinds"] == ["a"] and "Secret" not in "".join(process.communicate())
    (row,) = read_csv(mvpd("predict", run, "--data", tmp_path / "manifest.csv", "--format", "csv").out)
    assert row["speaker"] == "Secret"
    assert float(row["probability"]) == pytest.approx(load(run).predict(visits[0][0])[0].probability)


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("openssl"), reason="openssl is not installed")
def test_with_no_arguments_it_serves_the_demo_model_and_can_use_tls(tmp_path):
    cert, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*request.split(), "-keyout", key, "-out", cert], check=True, capture_output=True)
    home = {"HOME": str(tmp_path), "XDG_DATA_HOME": str(tmp_path), "MVPD_TOKEN": ""}
    with served("--cert", cert, "--key", key, **home) as (process, address):
        trust = ssl.create_default_context(cafile=cert)
        with httpx.Client(verify=trust, follow_redirects=True, timeout=60, trust_env=False) as client:
            page, (base, token) = client.get(address), address.split("?token=")
            assert "Synthetic model" in page.text and "Secure" in page.history[0].headers["set-cookie"]
            files, headers = {"files": wav(voice(1))}, {"Authorization": f"Bearer {token}"}
            assert "synthetic" in client.post(f"{base}api/predict", files=files, headers=headers).json()["reason"]
        process.terminate()
        assert process.wait(30) == 0 and "SYNTHETIC" in process.stderr.read() and len(token) >= 32


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"consent": ""}, "without consent"),
        ({"speaker": "p 01"}, "P1 is already enrolled"),
        ({"speaker": "person000x"}, "same person"),
        *(({"speaker": name}, "pseudonym cannot be used") for name in ("", "NA", "1E+10", "x" * 81, "a\0b", "'=1")),
        ({"age": "200"}, "age is not valid"),
        ({"vhi10": "41"}, "from 0 to 40"),
        ({"diagnosis": "polyp"}, "choose one of normal"),
        ({"date": "2999-01-01"}, "future"),
    ],
)
def test_a_faulty_enrolment_is_explained_and_keeps_nothing(desk, fields, message):
    desk.enrol("P1")
    assert message in desk.refusal("/people", **{"speaker": "P2", "consent": "yes"} | fields)
    assert len(desk.clinic.folder.listing().people) == 1


def test_a_take_gets_the_gates_verdict_and_only_an_accepted_one_is_kept(desk):
    visit, random = desk.enrol("P1"), np.random.default_rng(0)
    clipped = desk.take(visit, wav((40 * voice(1)).clip(-1, 1)))
    assert not clipped["kinds"] and "lower the input level" in clipped["reasons"][0]
    assert "Too narrow" in desk.take(visit, wav(voice(1, rate=8000), 8000))["reasons"][0]
    assert not desk.clinic.folder.manifest.exists()
    uncut = wav(np.concatenate([voice(1, seconds=2), np.zeros(8000), speech(random, 150, 0, 3)]))
    assert desk.take(visit, uncut)["kinds"] == ["a", "speech"]
    assert {take.file.read_bytes() for take in desk.clinic.folder.listing().takes.values()} == {uncut}
    strange = desk.take(visit, wav(np.arange(16000) % 40 / 50), kind="a")
    assert strange["kinds"] == ["a"] and "though it can be learned" in strange["reasons"][0]


def test_users_text_stays_text_on_every_screen(desk):
    name = '<i x="{{7*7}}">'
    visit = desk.record(name, 1, race=name, device=name)
    desk.take(second := desk.revisit(name), wav(voice(2)))
    person, keys = desk.person(name), [address.split("/")[-1] for address in (visit, second)]
    screens = ["/", "/teach", visit, f"{visit}/record", person, f"{person}/visits/new", f"{person}/withdraw"]
    for screen in [*screens, f"{person}/compare?first={keys[0]}&second={keys[1]}"]:
        page = desk.get(screen).text
        assert name in words(page) and "<i x" not in page and name not in words(page.split("</title>")[0]), screen


def test_a_run_of_the_first_format_is_served(tmp_path):
    desk = Desk(tmp_path / "clinic", shutil.copytree(Path(__file__).with_name("stored") / "format_1", tmp_path / "run"))
    assert "Jitter" in desk.read(desk.record("P1", 1, 3, sex="f", age="40")) and "Sensitivity" in desk.read("/teach")


def test_a_take_is_played_whole_or_in_parts(desk):
    desk.record("P1", 1)
    (take,) = desk.clinic.folder.listing().takes.values()
    whole, part = (desk.get(f"/takes/{take.key}", headers=headers) for headers in ({}, {"Range": "bytes=40-49"}))
    np.testing.assert_allclose(decode(whole.content).samples, decode(take.file).samples, atol=1 / 32768)
    assert (part.status_code, part.content) == (206, whole.content[40:50])


def test_a_row_that_names_another_file_does_not_serve_it(desk, tmp_path):
    (tmp_path / "private.txt").write_text("not for the page")
    desk.clinic.folder.manifest.write_text("path,speaker\n../private.txt,P1\n")
    listing = desk.clinic.folder.listing()
    answer = desk.get(f"/takes/{next(iter(listing.takes))}")
    assert answer.status_code == 422 and "not for the page" not in answer.text
    assert "There is no result" in desk.read(f"/visits/{next(iter(listing.visits))}")
    desk.clinic.folder.manifest.write_text("path,speaker,age\na.wav,P1,old\n")
    assert "row 2: age 'old' is not understood" in words(desk.get("/", headers={"Accept": "text/html"}).text)


def test_two_visits_are_compared_against_the_variation_between_their_takes(desk):
    desk.enrol("P1", date="2024-01-01")
    visits = [next(f"/visits/{key}" for key in desk.clinic.folder.listing().visits)]
    visits += [desk.revisit("P1", date=date) for date in ("2024-02-01", "2024-03-01")]
    for number, (visit, pitch) in enumerate(zip(visits, (150, 151, 200), strict=True)):
        for take in range(3):
            desk.take(visit, wav(vowel(np.random.default_rng(number), pitch + 3 * take, 1, 0.8)), device="USB")

    def pitch_row(first, second):
        page = desk.read(f"{desk.person('P1')}/compare?first={first[8:]}&second={second[8:]}")
        return page.split("(F0)")[1].split("Cepstral")[0]

    assert "no clear change" in pitch_row(visits[0], visits[1]) and "▲ up 50 Hz" in pitch_row(visits[2], visits[0])
    assert "P1, 2024-03-01, visit 3" in desk.read(visits[2]) and "Over time" in desk.read(desk.person("P1"))
    desk.take(visits[2], wav(vowel(np.random.default_rng(2), 204.5, 1, 0.8)), device="Laptop")
    assert "not judged" in pitch_row(visits[0], visits[2])
