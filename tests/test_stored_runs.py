"""Runs that earlier releases wrote keep working. `stored/README.md` says how they were made."""

import shutil
from pathlib import Path

import pytest
import torch

from mvpd_torch import load
from mvpd_torch.audio import decode
from tests.helpers import encode, learned, make_corpus, metrics, mvpd, read_csv, rows_of, write_csv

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
