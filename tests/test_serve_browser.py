"""The page in a real Chromium."""

import json
import re
from dataclasses import replace
from urllib.parse import urlsplit

import numpy as np
import pytest
from playwright.sync_api import expect
from scipy.signal import correlate

from mvpd_torch import load
from mvpd_torch.audio import decode
from mvpd_torch.corpus.sources.synthetic import write_wav
from mvpd_torch.nn.features import MEASURES
from tests.browsing import CHROMIUM, browsing, serving
from tests.helpers import make_corpus, mvpd, read_csv, voice
from tests.serving import Desk, wav

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")]
expect.set_options(timeout=120_000)

RATE = 44_100  # that of Chromium's stand-in for a microphone
TABLET = {"width": 768, "height": 1024}


def open_at(page, address, path):
    page.goto(address)
    page.goto(address.split("/?")[0] + path)


def press(page, name):
    """Reach a button or link with the Tab key alone, and press it."""
    for _ in range(40):
        if page.evaluate("document.activeElement.textContent.trim()") == name:
            return page.keyboard.press("Enter")
        page.keyboard.press("Tab")
    pytest.fail(f"the keyboard does not reach {name}")


def sheets(page):
    return len(re.findall(rb"/Type /Page\b", page.pdf(format="Letter")))


def test_a_take_from_the_microphone_scores_as_its_file_does(run, tmp_path):
    silence, file = np.zeros(2 * RATE), tmp_path / "microphone.wav"
    write_wav(file, np.concatenate([silence, voice(600, 1.5, 4.5, RATE), silence]), RATE)
    clinic = Desk(tmp_path / "clinic", run).clinic
    with serving(clinic) as address, browsing(file) as page:
        page.goto(address)
        press(page, "Enrol the first person")
        expect(page.get_by_label("Pseudonym").first).to_be_focused()
        for key in (*"P-7", "Tab", *"47", "Tab", "Space"):  # the last chooses the first sex
            page.keyboard.press(key)
        page.get_by_label("This person consents").press(" ")
        press(page, "Continue to recording")
        page.wait_for_url("**/record")
        press(page, "Record")
        expect(page.get_by_text("Good level")).to_be_visible()
        expect(page.get_by_text("Accepted and saved")).to_be_visible()
        page.reload()
        assert (
            page.evaluate(
                "async () => { const a = document.querySelector('audio'); await a.play(); return a.duration }"
            )
            > 5
        )
        press(page, "See the result")
        expect(page.locator("h1")).to_contain_text(re.compile(r"P-7, \d{4}-\d\d-\d\d"))
        shown = float(re.search(r"probability of dysphonic is ([\d.]+\d)", page.inner_text("main"))[1])
        assert sheets(page) == 1

    (row,) = read_csv(clinic.folder.manifest)
    assert (row["age"], row["sex"], row["consent"]) == ("47", "f", "yes") and row["device"].startswith("Fake")
    kept = clinic.folder.path / row["path"]
    played, heard = (json.loads(mvpd("predict", run, f, "--format", "json").out)[0] for f in (file, kept))
    assert shown == pytest.approx(heard["probability"], abs=5e-4)
    assert heard["probability"] == pytest.approx(played["probability"], abs=0.02) and heard["label"] == played["label"]
    # The very samples: no codec, filter or gain lies between. A busy machine may drop a block, so most must match.
    original, take = (decode(f).samples[0] for f in (file, kept))
    errors = []
    for piece in np.split(original[2 * RATE : 6 * RATE], 16):
        start = correlate(take, piece, "valid").argmax()
        errors.append(np.abs(take[start : start + len(piece)] - piece).max())
    assert np.median(errors) < 1 / 32768


@pytest.mark.parametrize(("present", "advice"), [(True, "allow the microphone"), (False, "No microphone was found")])
def test_a_denied_or_missing_microphone_says_what_to_do(present, advice, run, tmp_path):
    desk = Desk(tmp_path / "clinic", run)
    write_wav(tmp_path / "a.wav", voice())
    with serving(desk.clinic) as address, browsing(present and tmp_path / "a.wav", allowed=not present) as page:
        open_at(page, address, desk.enrol("P1") + "/record")
        if not present and page.evaluate("async () => (await navigator.mediaDevices.enumerateDevices()).length"):
            pytest.skip("this computer may have a microphone")
        page.get_by_role("button", name="Record").first.click()
        expect(page.get_by_role("alert").filter(has_text=advice)).to_be_visible()


def test_a_take_outlives_a_lost_server_and_another_microphone_is_named(tmp_path):
    desk = Desk(tmp_path / "clinic")
    desk.record("P0", 0, device="The usual one")
    write_wav(tmp_path / "a.wav", voice())
    with browsing(tmp_path / "a.wav") as page:
        with serving(desk.clinic) as address:
            open_at(page, address, desk.enrol("P1") + "/record")
            page.get_by_role("button", name="Check the microphone").click()
            expect(page.get_by_text("usually records with The usual one, but this is Fake")).to_be_visible()
            page.set_input_files("#files", {"name": "<b>.wav", "mimeType": "audio/wav", "buffer": wav(np.zeros(9000))})
            expect(page.locator("#drop")).to_contain_text("Refused <b>.wav")
        page.set_input_files("#files", tmp_path / "a.wav")
        expect(page.get_by_role("alert").filter(has_text="Start it again")).to_be_visible()
        expect(page.get_by_text("Could not save a.wav")).to_be_visible()
        with serving(desk.clinic, urlsplit(address).port):
            page.get_by_role("button", name="Send it again").click()
            expect(page.get_by_text("1 of 3 takes")).to_be_visible()
            page.once("dialog", lambda dialog: dialog.accept())
            page.get_by_role("button", name="Remove take 1").click()
            expect(page.get_by_text("0 of 3 takes")).to_be_visible()
    assert len(list(desk.clinic.folder.path.rglob("*.wav"))) == 1


def test_a_result_with_much_to_say_still_prints_on_one_sheet(run, tmp_path):
    detector = load(run)
    quantiles = {"f": dict.fromkeys(MEASURES, np.linspace(1, 2, 19).tolist())}
    findings = ["Age and sex alone rival the model, with no audio, and the model may have learned this. " * 2] * 3
    detector.card = replace(detector.card, findings=findings, control_quantiles=quantiles, synthetic=True)
    detector.save(model := tmp_path / "model")
    desk = Desk(tmp_path / "clinic", model)
    visit = desk.record("P1", 1, age="40", sex="f", vhi10="9", rsi="3", device="A microphone with a long name (12:34)")
    for content in (wav(voice(1, seconds=0.4)), wav(voice(1).clip(-0.75 * abs(voice(1)).max(), None))):
        assert desk.take(visit, content)["reasons"]
    mvpd("predict", model, "--data", desk.clinic.folder.manifest, "--report", tmp_path / "pages")
    with serving(desk.clinic) as address, browsing() as page:
        open_at(page, address, visit)
        assert sheets(page) == 1 and page.locator(".outside").count() > 2
        page.goto("about:blank")
        page.set_content(next((tmp_path / "pages").iterdir()).read_text())
        assert sheets(page) == 1


def test_two_tabs_undo_nothing_of_each_other(run, tmp_path):
    desk = Desk(tmp_path / "clinic", run)
    visit = desk.record("P1", 1, age="40", rsi="3")
    with serving(desk.clinic) as address, browsing() as page:
        open_at(page, address, visit)
        desk.send_form(visit, age="41", diagnosis="benign")
        page.get_by_text("Correct the details").click()
        page.get_by_label("RSI total").fill("9")
        page.get_by_role("button", name="Save the details").click()
        expect(page.get_by_text("Saved")).to_be_visible()
        expect(page.locator("#sheet")).to_contain_text("41 years · RSI 9")
        expect(page.get_by_label("Diagnosis")).to_have_value("benign")


def test_teaching_finding_and_withdrawing_on_a_tablet(tmp_path):
    make_corpus(tmp_path / "clinic", 10)
    desk = Desk(tmp_path / "clinic")
    visit = desk.record("P-007", 200, 3)
    desk.take(desk.revisit("P-007"), wav(voice(202, 3)))
    with serving(desk.clinic) as address, browsing(viewport=TABLET) as page:

        def fits():
            return page.evaluate("document.documentElement.scrollWidth") <= TABLET["width"]

        open_at(page, address, "/teach")
        page.get_by_role("button", name="Train the first model").click()
        expect(page.get_by_role("progressbar", name="Progress")).to_be_visible()
        expect(page.frame_locator("iframe").get_by_text("cross-validation").first).to_be_visible()
        page.get_by_role("link", name="Teach").first.click()
        page.get_by_label("diagnosis of P-007").first.select_option("benign")
        page.get_by_role("button", name="Save").first.click()
        page.get_by_role("button", name="Learn it now").click()
        expect(page.get_by_text("Learned 1 new visit")).to_be_visible()
        assert fits()
        for path in (visit, f"{visit}/record", "/people/new", "/"):
            open_at(page, address, path)
            assert fits(), path
        page.get_by_role("searchbox").fill("p-7")
        expect(page.locator("#people tbody tr:visible")).to_have_count(1)
        page.keyboard.press("Enter")
        page.get_by_role("button", name="Show side by side").click()
        expect(page.get_by_text("too few takes to tell").first).to_be_visible()
        assert fits()
        page.go_back()
        late = []  # on a slow network, a form can be sent before its scripts have arrived
        page.route("**/refresh.js", lambda route: late.append(route), times=1)
        page.get_by_role("link", name="Withdraw this person").click()
        page.get_by_label("type their pseudonym").fill("P-007")
        page.keyboard.press("Enter")
        while not late:
            page.wait_for_timeout(10)
        late[0].continue_()
        expect(page.get_by_text("P-007 was withdrawn")).to_be_visible()
    assert len(read_csv(desk.clinic.folder.manifest)) == 10 and not list((tmp_path / "clinic/audio").iterdir())
