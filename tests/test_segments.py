"""A manifest's `start` and `end` cut a file, for every command."""

import numpy as np
import pytest

from mvpd_torch import load
from mvpd_torch.audio import decode
from mvpd_torch.corpus.sources.synthetic import write_wav
from mvpd_torch.corpus.tables.cells import read_seconds
from tests.helpers import assert_same_model, learned, mvpd, read_csv, rows_of, write_csv
from tests.serving import Desk

SMALL = ("model.hidden=30", "split.test_fraction=0")


@pytest.fixture
def tape(manifest, tmp_path):
    """The rows of twenty people whose vowels of 0.8 s follow each other in one file."""
    rows = rows_of(manifest)[:20]
    write_wav(tmp_path / "tape.wav", np.concatenate([decode(row["path"]).samples[0] for row in rows]) * 32768 / 32767)
    return [
        row | {"path": "tape.wav", "start": f"{0.8 * n:.1f}", "end": f"{0.8 * n + 0.8:.1f}"}
        for n, row in enumerate(rows)
    ]


def predicted(run, rows, folder, *more):
    return read_csv(mvpd("predict", run, "--data", write_csv(folder / "m.csv", rows), "--format", "csv", *more).out)


def test_each_segment_gets_the_result_of_its_own_file(run, manifest, tape, tmp_path):
    tape[0]["start"], tape[-1]["end"] = "", ""
    expected = load(run).predict(row["path"] for row in rows_of(manifest)[:20])
    found = predicted(run, tape, tmp_path)
    assert [float(row["probability"]) for row in found] == pytest.approx([p.probability for p in expected], abs=1e-3)
    assert found[1]["visit"] == "tape.wav from 0.8 s to 1.6 s"
    predicted(run, [row | {"speaker": "P1"} for row in tape[:2]], tmp_path, "--report", tmp_path / "pages")
    assert len(list((tmp_path / "pages").iterdir())) == 2


def test_segments_are_learned_followed_and_forgotten(manifest, tape, tmp_path, cold):
    cut, whole = tmp_path / "cut", tmp_path / "whole"
    mvpd("train", "--data", write_csv(tmp_path / "m.csv", tape[:16]), "--out", cut, *SMALL, "augmentation.copies=0")
    assert "Learned 4 new" in mvpd("update", cut, "--data", write_csv(tmp_path / "m.csv", tape[16:]), "--refit").out
    data = write_csv(tmp_path / "whole.csv", rows_of(manifest)[:20])
    mvpd("train", "--data", data, "--out", whole, *SMALL, "augmentation.copies=0")
    assert_same_model(cut, whole, 1e-3)
    (tmp_path / "tape.wav").unlink()
    tape[0]["diagnosis"] = "benign"
    assert "0 new visit(s) and 1 correction" in mvpd("update", cut, "--data", write_csv(tmp_path / "m.csv", tape)).out
    assert mvpd("forget", cut, "--speaker", tape[1]["speaker"]).status == 0 and len(learned(cut)) == 19


def test_the_page_scores_and_plays_a_segment(run, tape, tmp_path):
    write_csv(tmp_path / "manifest.csv", tape[:2])
    desk = Desk(tmp_path, run)
    listing = desk.clinic.folder.listing()
    assert [desk.clinic.results(visit).main.label for visit in listing.visits.values()] == ["normal", "dysphonic"]
    assert [decode(desk.get(f"/takes/{key}").content).samples.shape for key in listing.takes] == [(1, 12800)] * 2


@pytest.mark.parametrize(("start", "end"), [("800", "1600"), ("0", "800"), ("1:30:00", "")])
def test_times_beyond_the_file_are_refused(start, end, run, tape, tmp_path):
    (row,) = predicted(run, [tape[0] | {"start": start, "end": end}], tmp_path)
    assert row["status"] == "refused" and "lasts only 16.00 s" in row["reason"]


@pytest.mark.parametrize(
    ("cells", "message"), [({"start": "2", "end": "1"}, "not after the start"), ({"start": "2024-03-01"}, "rename")]
)
def test_times_that_make_no_sense_are_named(cells, message, run, tape, tmp_path):
    outcome = mvpd("predict", run, "--data", write_csv(tmp_path / "m.csv", [tape[0] | cells]))
    assert outcome.status == 1 and "row 2" in outcome.err and message in outcome.err


@pytest.mark.parametrize("cell", ["83.5", "83,5", "83.5 s", "1:23.5", "00:01:23,500"])
def test_times_as_people_write_them(cell):
    assert read_seconds(cell) == 83.5


def test_predict_names_the_columns_that_it_ignores(run, tape, tmp_path):
    data = write_csv(tmp_path / "m.csv", [tape[0] | {"offset": 3}])
    assert "These columns are ignored: offset" in mvpd("predict", run, "--data", data).err
