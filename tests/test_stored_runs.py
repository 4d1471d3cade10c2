"""Runs that earlier releases wrote keep working. `stored/README.md` says how they were made."""

import shutil
from pathlib import Path

import pytest

from mvpd_torch import load
from tests.helpers import make_corpus, metrics, mvpd, read_csv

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
