"""`update` and `forget`."""

import shutil

import numpy as np
import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from mvpd_torch import load
from mvpd_torch.corpus.synthetic import write_wav
from mvpd_torch.storage.ledger import read_ledger
from tests.helpers import contents, make_corpus, metrics, mvpd, read_csv, rows_of, voice, write_csv

EVERYONE = ("model.hidden=200", "split.test_fraction=0")


@pytest.fixture
def own(run, tmp_path):
    return shutil.copytree(run, tmp_path / "own")


def assert_equals_a_batch_fit(folder):
    """With the run's own scaler and class weights, in NumPy."""
    ledger, model = read_ledger(folder)
    state = {name: value.numpy() for name, value in model.state_dict().items()}
    x = ((ledger.train.features - state["mean"]) / state["spread"]).clip(-2, 2) * state["gain"]
    hidden = np.tanh(x @ state["network.weight"] + state["network.bias"])
    people = [(r.speaker, r.diagnosis != "normal") for r in ledger.train.recordings]
    sick = np.array([label for _, label in people])
    weighted = hidden.T * state["class_weights"][sick * 1] / [people.count(person) for person in people]
    beta = np.linalg.solve(weighted @ hidden + model.oselm.ridge * np.eye(200), weighted @ (2 * sick - 1))
    np.testing.assert_allclose(state["network.beta"], np.c_[beta, -beta], atol=1e-6, rtol=0)
    return ledger


def assert_same_model(first, second):
    torch.testing.assert_close(load(first).state_dict(), load(second).state_dict(), atol=1e-6, rtol=1e-6)


def test_update_learns_only_what_is_new(own, run, manifest, tmp_path):
    tested = [row["speaker"] for row in read_csv(run / "predictions.csv")]
    rows = rows_of(manifest)
    returning = [next(row for row in rows if (row["speaker"] in tested) == side) for side in (True, False)]
    for number, row in enumerate(returning):
        write_wav(tmp_path / f"visit{number}.wav", voice(900 + number))
        rows.append(row | {"path": tmp_path / f"visit{number}.wav"})
    data = write_csv(tmp_path / "all.csv", rows + rows_of(make_corpus(tmp_path / "new", 9, first=100)))

    before = contents(own)
    dry = mvpd("update", own, "--data", data, "--dry-run")
    assert contents(own) == before
    outcome = mvpd("update", own, "--data", data)
    assert outcome.out.splitlines()[:-1] == dry.out.splitlines()[:-1]
    assert "60 already in the run, 1 of a test speaker" in outcome.out and "of 10 right" in outcome.out
    ledger = assert_equals_a_batch_fit(own)
    assert len(ledger.train) == 58 and [r.speaker for r in ledger.test.recordings] == tested
    assert load(own).classifier.slope != load(run).classifier.slope
    steps = [event.step for event in EventAccumulator(str(own / "tensorboard")).Reload().Scalars("P/trace")]
    assert steps == [8, 16, 24, 32, 40, 48, 56, 59]

    before = contents(own)
    again = mvpd("update", own, "--data", data)
    assert again.status == 0 and "Nothing new" in again.out and contents(own) == before


def test_one_patient_and_a_late_diagnosis(own, tmp_path):
    (row,) = rows_of(make_corpus(tmp_path / "new", 1, first=100))
    for diagnosis in ("normal", "malignant"):
        outcome = mvpd("update", own, "--data", write_csv(tmp_path / "one.csv", [row | {"diagnosis": diagnosis}]))
        recordings = assert_equals_a_batch_fit(own).train.recordings
        assert (len(recordings), recordings[-1].diagnosis) == (49, diagnosis)
    assert "normal is now malignant" in outcome.out


def test_a_diagnosis_that_leaves_the_task_is_unlearned(manifest, tmp_path):
    mvpd("train", "--data", manifest, "--out", tmp_path / "run", *EVERYONE, "task=malignancy")
    rows = [rows_of(manifest)[3] | {"diagnosis": "premalignant"}]
    assert mvpd("update", tmp_path / "run", "--data", write_csv(tmp_path / "m.csv", rows)).status == 0
    assert metrics(tmp_path / "run")["training"]["speakers"] == {"malignant": 10, "benign": 9}


def test_refit_equals_training_on_everyone_without_the_old_audio(manifest, tmp_path):
    old = make_corpus(tmp_path / "old", 30)
    mvpd("train", "--data", old, "--out", tmp_path / "grown", *EVERYONE)
    shutil.rmtree(old.parent)
    mvpd("update", tmp_path / "grown", "--data", write_csv(tmp_path / "m.csv", rows_of(manifest)[30:]))
    assert mvpd("update", tmp_path / "grown", "--refit").status == 0
    mvpd("train", "--data", manifest, "--out", tmp_path / "whole", *EVERYONE)
    assert_same_model(tmp_path / "grown", tmp_path / "whole")


def test_forget_leaves_no_trace_and_no_way_back_unasked(manifest, tmp_path, monkeypatch):
    monkeypatch.setenv("MVPD_CACHE_DIR", str(tmp_path / "cache"))
    folder, rows = tmp_path / "run", rows_of(manifest)
    mvpd("train", "--data", manifest, "--out", folder, *EVERYONE)
    cohort = read_ledger(folder)[0].train
    traces = [b"person007x", cohort.features[7].tobytes()[:32], cohort.facts[7].digest.encode()]
    (folder / "notes.txt").write_text("mine")

    def traces_left():
        files = [*contents(folder).values(), *contents(tmp_path / "cache").values()]
        return sum(any(trace in content for content in files) for trace in traces)

    assert traces_left() == 3
    outcome = mvpd("forget", folder, "--speaker", "person007x")
    assert outcome.status == 0 and rows[7]["path"] in outcome.out and traces_left() == 0
    assert "notes.txt" in outcome.out and (folder / "notes.txt").exists()
    mvpd("train", "--data", write_csv(tmp_path / "m.csv", rows[:7] + rows[8:]), "--out", tmp_path / "never", *EVERYONE)
    assert_same_model(folder, tmp_path / "never")

    for data in (manifest, write_csv(tmp_path / "alias.csv", [rows[7] | {"speaker": "alias"}])):
        assert "1 withdrawn" in mvpd("update", folder, "--data", data).out and traces_left() == 0
    assert "already been erased" in mvpd("forget", folder, "--speaker", "person007x").err
    mvpd("update", folder, "--data", manifest, "--readmit", "person007x")
    assert len(assert_equals_a_batch_fit(folder).train) == 60


def test_forgetting_a_test_speaker_keeps_the_model(own, run):
    speaker = read_csv(run / "predictions.csv")[0]["speaker"]
    assert "is not in" in mvpd("forget", own, "--speaker", "nobody").err and contents(own) == contents(run)
    mvpd("forget", own, "--speaker", speaker)
    assert_same_model(own, run)
    assert not any(speaker.encode() in content for content in contents(own).values())


def test_forget_reaches_recordings_that_were_read_but_never_learned(own, run, tmp_path, monkeypatch):
    monkeypatch.setenv("MVPD_CACHE_DIR", str(tmp_path / "cache"))
    speaker = read_csv(run / "predictions.csv")[0]["speaker"]
    rows = rows_of(make_corpus(tmp_path / "new", 2, first=100))
    mvpd("update", own, "--data", write_csv(tmp_path / "m.csv", [rows[0] | {"speaker": speaker}, rows[1]]))
    shutil.rmtree(tmp_path / "new")
    assert len(contents(tmp_path / "cache")) == 2
    mvpd("forget", own, "--speaker", speaker)
    assert len(contents(tmp_path / "cache")) == 1
