"""Runs that earlier releases wrote keep working. `stored/README.md` says how they were made."""

import shutil
from pathlib import Path

import pytest
import torch

from mvpd_torch import load
from mvpd_torch.audio import decode
from tests.helpers import encode, learned, make_corpus, make_visits, metrics, mvpd, read_csv, rows_of, write_csv
from tests.serving import Desk

STORED = Path(__file__).with_name("stored")


@pytest.fixture
def old(tmp_path):
    return shutil.copytree(STORED / "format_1", tmp_path / "old")


def test_it_predicts_as_before(old, tmp_path):
    make_corpus(tmp_path, 6, first=100, severity=1.5)
    answers = read_csv(STORED / "answers.csv")
    predictions = load(old).predict(tmp_path / row["path"] for row in answers)
    assert [p.label for p in predictions] == [row["label"] for row in answers]
    assert [p.probability for p in predictions] == pytest.approx([float(r["probability"]) for r in answers], abs=1e-4)


def test_it_updates_and_forgets(old, tmp_path):
    outcome = mvpd("update", old, "--data", make_corpus(tmp_path / "clinic", 26))
    assert "1 withdrawn" in outcome.out and metrics(old)["training"]["recordings"] == 22
    assert mvpd("forget", old, "--speaker", "person000x").status == 0
    assert metrics(old)["training"]["recordings"] == 21
    assert load(old).card.features == load(STORED / "format_1").card.features


def test_its_stored_features_give_its_model_again(old):
    assert mvpd("update", old, "--refit").status == 0
    ours, theirs = (load(run).state_dict() for run in (old, STORED / "format_1"))
    for name in (name for name in ours if "network" in name):
        torch.testing.assert_close(ours[name], theirs[name])
    assert [row["path"] for row in read_csv(old / "excluded.csv")] == ["absent.wav"]
    tested = [[row["speaker"] for row in read_csv(run / "predictions.csv")] for run in (old, STORED / "format_1")]
    assert tested[0] == tested[1]


def test_it_follows_a_correction_without_the_audio(old, tmp_path):
    rows = read_csv(make_corpus(tmp_path / "gone", 24))
    rows[0]["diagnosis"] = "benign"
    assert "normal is now benign" in mvpd("update", old, "--data", write_csv(tmp_path / "m.csv", rows)).out
    assert metrics(old)["training"]["speakers"] == {"dysphonic": 10, "normal": 9}


def test_it_knows_its_archive_in_another_format(old, tmp_path):
    rows = [row for row in rows_of(make_corpus(tmp_path, 24)) if row["speaker"] != "person005x"]
    for row in rows:
        row["path"] = encode(Path(row["path"] + ".mp3"), decode(row["path"]).samples, "mp3", "libmp3lame", 16000)
    assert mvpd("update", old, "--data", write_csv(tmp_path / "m.csv", rows)).status == 0
    assert len(learned(old)) == 20


def test_models_of_format_2_predict_as_before(tmp_path):
    manifest, before = make_visits(tmp_path, 6, first=100, severity=1.5), read_csv(STORED / "format_2/answers.csv")
    for model, column in (("run", "probability"), ("severity.safetensors", "value")):
        rows = read_csv(mvpd("predict", STORED / "format_2" / model, "--data", manifest, "--format", "csv").out)
        assert [float(r[column]) for r in rows] == pytest.approx([float(r[column]) for r in before], rel=1e-3, abs=1e-4)
        assert [row["label"] for row in rows] == [row["label"] if model == "run" else "" for row in before]


def test_a_run_of_format_2_updates_refits_and_forgets(tmp_path):
    run = shutil.copytree(STORED / "format_2/run", tmp_path / "run")
    assert mvpd("update", run, "--refit").status == 0
    ours, theirs = (load(folder).state_dict() for folder in (run, STORED / "format_2/run"))
    for name in (name for name in ours if "network" in name):
        torch.testing.assert_close(ours[name], theirs[name])
    outcome = mvpd("update", run, "--data", make_visits(tmp_path / "study", 42))
    assert "2 withdrawn" in outcome.out and "Learned 2 new visit(s) and 0 correction(s)" in outcome.out
    assert mvpd("forget", run, "--speaker", "person040x").status == 0
    assert metrics(run)["training"]["visits"] == 32 and load(run).card.kinds == ["a", "speech"]


def test_a_whisper_run_of_format_2_keeps_its_own_layer(tmp_path):
    run, later = shutil.copytree(STORED / "format_2/whisper", tmp_path / "run"), tmp_path / "later"
    rows = read_csv(
        mvpd("predict", run, "--data", make_visits(later, 6, first=100, severity=1.5), "--format", "csv").out
    )
    before = [float(row["probability"]) for row in read_csv(run / "answers.csv")]
    assert [float(row["probability"]) for row in rows] == pytest.approx(before, abs=1e-4)
    assert "Learned 6 new visit(s)" in mvpd("update", run, "--data", later / "manifest.csv", "--refit").out
    assert len(load(run).model.branches) == 3 and load(run).card.features.encoder_family == "layer_2"


def test_the_first_clinic_folder_opens_whole(tmp_path):
    folder = shutil.copytree(STORED / "format_2/clinic", tmp_path / "clinic")
    desk = Desk(folder)
    assert all(f"P-{number:02}" in desk.read("/") for number in (*range(12), 20)) and "P-12" not in desk.read("/")
    history = desk.read(desk.person("P-01"))
    assert "2026-03-02" in history and "2026-09-01" in history and "VHI-10 total" in history
    visits = desk.clinic.folder.listing().visits
    assert [len(visit.takes) for visit in visits.values()].count(0) == 1  # the one that was only begun
    for key, visit in visits.items():
        assert visit.details.speaker in desk.read(f"/visits/{key}")
        assert all(desk.get(f"/takes/{take.key}").content.startswith(b"RIFF") for take in visit.takes)
    assert "has withdrawn" in desk.refusal("/people", speaker="P-12", consent="yes")
    assert mvpd("update", folder / "run", "--data", folder).status == 0 and len(learned(folder / "run")) == 12
