"""Teaching and withdrawing from the page. Their jobs run in real processes."""

import re
import shutil

import pytest

from mvpd_torch import MvpdError, load, train
from mvpd_torch.clinic.backlog import Standing
from mvpd_torch.clinic.folder import Folder
from mvpd_torch.clinic.people import person_key
from mvpd_torch.clinic.teaching import train_first
from mvpd_torch.clinic.withdrawal import withdraw
from mvpd_torch.config import Config, ModelConfig
from mvpd_torch.runs.run_folder import locked
from tests.helpers import assert_same_model, contents, learned, make_corpus, mvpd, read_csv, rows_of, voice, write_csv
from tests.serving import QUICK, Desk, copied, wav


def score(desk, content):
    return desk.post("/api/predict", files={"files": content}).json()


@pytest.mark.slow
def test_a_clinic_collects_trains_its_first_model_and_withdraws_someone(tmp_path, cold):
    desk = Desk(tmp_path / "clinic")
    assert "Nobody is enrolled yet" in desk.read("/")
    for number in range(11):
        diagnosis = "benign" if number % 2 else "normal"
        visit = desk.record(f"Person{number}x", number, 3 * (number % 2), "USB", diagnosis=diagnosis)
        if number == 6:
            assert "3 dysphonic 2 more needed 4 normal 1 more needed" in desk.read("/teach")
            assert "at least 5 speakers" in desk.refusal("/teach")
            assert "There is no model yet" in (page := desk.read(visit)) and "Jitter" in page
    desk.send_form("/teach")
    desk.finish()
    assert len(learned(desk.clinic.folder.run)) == 11 and "cross-validation" in desk.read("/evaluation/report")
    assert "Nothing waits" in desk.read("/teach") and "already learned" in desk.read(visit).lower()
    other = desk.record("Other", 50, device="Laptop")
    assert "recorded with Laptop, but the model learned from USB" in desk.read(other)

    person, cached = desk.person("Person10x"), set(contents(cold))
    assert "nothing was erased" in desk.refusal(f"{person}/withdraw", confirmation="Person1x")
    audio = [take.file for take in desk.clinic.folder.listing().person(person[8:]).takes]
    assert desk.send_form(f"{person}/withdraw", confirmation="person10x") == "/receipt"
    receipt = desk.finish()
    assert "Person10x was withdrawn" in desk.read("/receipt") and desk.get(visit).status_code == 404
    assert not audio[0].parent.exists() and len(learned(desk.clinic.folder.run)) == 10
    assert not any(b"Person10x" in content for content in contents(tmp_path).values())
    assert {name.split("/")[-1] for name in cached - set(contents(cold))} == {audio[0].stem}
    assert [row["receipt"] for row in read_csv(tmp_path / "clinic/withdrawals.csv")] == [receipt.number]
    assert "has withdrawn" in desk.refusal("/people", speaker="Person10x", consent="yes")


@pytest.mark.slow
def test_the_button_does_what_update_does_while_scoring_goes_on(own, tmp_path):
    desk, probe = Desk(tmp_path / "clinic", own), wav(voice(900, 1.5))
    visits = [desk.record(f"New{number}", 200 + number, 3 * number) for number in range(2)]
    assert "2 visits need a diagnosis" in desk.read("/teach")
    for visit, diagnosis in zip(visits, ("normal", "benign"), strict=True):
        desk.send_form(visit, diagnosis=diagnosis)
    assert "2 visits wait to be learned" in desk.read("/teach")
    by_command, before = shutil.copytree(own, tmp_path / "by command"), score(desk, probe)["probability"]
    assert mvpd("update", by_command, "--data", desk.clinic.folder.manifest).status == 0

    desk.send_form("/teach")
    assert "being changed" in desk.refusal("/teach") and score(desk, probe)["probability"] == before
    lesson = desk.finish()
    assert_same_model(own, by_command)
    assert (lesson.new, lesson.right) == (2, 2) and "Before After People learned 48 50" in desk.read("/teach")
    assert before != score(desk, probe)["probability"] == pytest.approx(load(by_command).predict(probe)[0].probability)

    desk.send_form(visits[1], diagnosis="")
    assert list(desk.clinic.backlog().standings.values()) == [Standing.LEARNED, Standing.CORRECTED]
    assert "already holds" in desk.refusal(f"/takes/{next(iter(desk.clinic.folder.listing().takes))}/remove")
    with locked(own):  # as by a command beside the server
        desk.send_form(f"{desk.person('New0')}/withdraw", confirmation="New0")
        with pytest.raises(AssertionError, match="another command is working"):
            desk.finish()
    assert "not finished" in desk.read("/receipt") and len(desk.clinic.folder.listing().takes) == 2


def test_the_page_follows_a_command_that_runs_beside_it(own, manifest, tmp_path):
    desk = Desk(copied(manifest, tmp_path / "clinic"), own)
    desk.record("New", 200, diagnosis="normal")
    assert mvpd("update", own, "--data", desk.clinic.folder.manifest).status == 0
    backlog = desk.clinic.backlog()
    assert [len(backlog.visits(standing)) for standing in (Standing.LEARNED, Standing.TESTED)] == [49, 12]
    assert mvpd("forget", own, "--speaker", "New").status == 0
    assert "Finish each withdrawal: New" in desk.read("/teach")


def test_a_withdrawal_that_leaves_too_few_people_takes_the_clinics_own_model_along(tmp_path):
    folder = Folder(make_corpus(tmp_path / "clinic", 10).parent)
    train_first(folder, QUICK, print)
    receipts = [withdraw(folder, person_key(f"person00{n}x"), [folder.run], print) for n in (1, 3, 5, 7)]
    assert [receipt.refitted for receipt in receipts] == [[folder.run]] * 3 + [[]]
    assert receipts[-1].deleted == [folder.run] and not folder.run.exists() and len(folder.listing().rows) == 6


def test_a_model_that_never_met_someone_is_untouched_by_their_withdrawal(own, tmp_path):
    desk, before = Desk(tmp_path / "clinic", own), contents(own)
    desk.record("Recorded", 200)
    desk.enrol("Only enrolled")
    for name in ("Recorded", "Only enrolled"):
        assert not withdraw(desk.clinic.folder, person_key(name), [own], print).refitted
    assert contents(own) == before and "Nobody is enrolled" in desk.read("/")
    assert not any(
        b"ecorded" in content or b"enrolled" in content for content in contents(tmp_path / "clinic").values()
    )


def test_a_model_file_alone_scores_but_cannot_learn(run, tmp_path):
    desk = Desk(tmp_path / "clinic", tmp_path / shutil.copy(run / "model.safetensors", tmp_path))
    visit = desk.record("P1", 200, 3, diagnosis="benign")
    assert "people with a voice disorder" in desk.read(visit) and "score but not learn" in desk.refusal("/teach")


def test_synthetic_voices_and_real_people_never_meet_in_a_model(own, manifest, tmp_path, cold):
    (cold / "demo-1").mkdir(parents=True)
    (cold / "demo-1/no-001.wav").write_bytes(demo_voice := wav(voice(7)))
    desk = Desk(tmp_path / "clinic", own)
    desk.take(visit := desk.enrol("Trial", diagnosis="normal"), demo_voice)
    assert "Trial has a synthetic demo voice" in desk.refusal("/teach")
    assert mvpd("update", own, "--data", desk.clinic.folder.manifest).status == 0  # a command marks the model instead
    page = desk.read(visit)
    assert "Synthetic model" in page and "never tell a patient" in page
    desk.record("Real", 200, diagnosis="normal")
    assert "must not learn real people" in desk.refusal("/teach")


def test_the_page_learns_nobody_without_consent_and_a_later_no_removes_them(own, tmp_path):
    desk, before = Desk(tmp_path / "clinic", own), len(learned(own))
    for number in range(4):
        desk.record(f"P{number}", 200 + number, diagnosis="normal")
    manifest = desk.clinic.folder.manifest
    words = iter(["declined", "revoked", "tidak", "yes"])
    manifest.write_text(re.sub("yes", lambda _: next(words), manifest.read_text()))
    assert desk.read("/").count("no consent to learn") == 3 and "1 visit waits" in desk.read("/teach")
    desk.send_form("/teach")
    assert desk.finish().new == 1 and learned(own)[-1].recording.speaker == "P3"
    manifest.write_text(manifest.read_text().replace("yes", "No"))
    assert "waits to leave the model" in desk.read("/")
    desk.send_form("/teach")
    desk.finish()
    assert len(learned(own)) == before and desk.read("/").count("no consent to learn") == 4


def test_a_model_of_a_number_is_shown_as_severity_or_taught_its_own_column(run, manifest, tmp_path):
    rows = [row | {"Grade": 10 + 50 * (n % 2) + n % 7} for n, row in enumerate(rows_of(manifest))]
    train(write_csv(tmp_path / "m.csv", rows), tmp_path / "grade", Config(task="grade", model=ModelConfig(hidden=50)))
    with pytest.raises(MvpdError, match="estimates no number"):
        Desk(tmp_path / "clinic", run, run)
    desk = Desk(tmp_path / "clinic", run, tmp_path / "grade")
    visit, content = desk.record("P1", 200, 3), wav(voice(200, 3, 0.8))
    (expected,) = load(tmp_path / "grade").predict(content)
    assert f"Estimated grade: {expected.value:.0f} , and likely" in desk.read(visit)
    assert f"{expected.value:.0f} (" in desk.read(desk.person("P1"))

    desk = Desk(tmp_path / "clinic", tmp_path / "grade")
    row = score(desk, content)
    assert (row["value"], row["label"]) == (pytest.approx(expected.value), None)
    assert "1 visit needs a grade" in desk.read("/teach") and "plain number" in desk.refusal(visit, grade="high")
    desk.send_form(visit, grade="55")
    assert "1 visit waits" in desk.read("/teach")
    assert mvpd("update", tmp_path / "grade", "--data", desk.clinic.folder.manifest).status == 0
    assert "Nothing waits" in desk.read("/teach")
