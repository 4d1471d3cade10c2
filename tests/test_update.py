"""`update`: afterwards the run holds what the latest rows say."""

import shutil
from collections import Counter

import numpy as np
import pytest
import soxr
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from mvpd_torch import Config, load, train, update
from mvpd_torch.audio import decode
from mvpd_torch.config import ModelConfig
from mvpd_torch.corpus.sources.synthetic import write_wav
from mvpd_torch.runs.ledger import read_ledger
from tests.helpers import (
    assert_same_model,
    contents,
    encode,
    learned,
    make_corpus,
    metrics,
    mvpd,
    read_csv,
    rows_of,
    voice,
    write_csv,
)

EVERYONE = ("model.hidden=200", "split.test_fraction=0")


def assert_equals_a_batch_fit(folder):
    """With the run's own scaler and class weights, in NumPy. Every recording must be a visit of its own."""
    (scorer,), entries = read_ledger(folder)[1].branches.values(), learned(folder)
    state = {name: value.numpy() for name, value in scorer.state_dict().items()}
    features = np.concatenate([entry.reading.features["a"] for entry in entries])  # (takes, versions, inputs)
    x = ((features - state["mean"]) / state["spread"]).clip(-2, 2) * state["gain"]
    hidden = np.tanh(x @ state["network.weight"] + state["network.bias"])
    people = [(entry.recording.speaker, entry.recording.diagnosis != "normal") for entry in entries]
    sick = np.array([label for _, label in people])
    weights = state["class_weights"][sick * 1] / [people.count(person) for person in people]
    own, moves = hidden[:, 0], hidden[:, 1:] - hidden[:, :1]
    gram = own.T * weights @ own + 3 / 2 * np.einsum("t,tci,tcj->ij", weights, moves, moves, optimize=True)
    beta = np.linalg.solve(gram + scorer.oselm.ridge * np.eye(len(gram)), own.T * weights @ (2 * sick - 1))
    np.testing.assert_allclose(state["network.beta"], np.c_[beta, -beta], atol=1e-6, rtol=0)
    return [entry.recording for entry in entries]


def held_out(folder):
    return [row["speaker"] for row in read_csv(folder / "predictions.csv")]


class Clinic:
    """A run on 24 speakers whose rows and audio a test may change."""

    def __init__(self, folder):
        self.folder, self.run, self.rows = folder, folder / "run", read_csv(make_corpus(folder, 24))
        self.config = Config(model=ModelConfig(hidden=40))
        train(folder / "manifest.csv", self.run, self.config)
        self.testing, self.training = (
            [r for r in self.rows if (r["speaker"] in held_out(self.run)) == side] for side in (True, False)
        )

    def record(self, like, seed, **cells):
        write_wav(self.folder / f"{seed}.wav", voice(seed, 3 * (like["diagnosis"] != "normal")))
        self.rows.append(like | {"path": f"{seed}.wav"} | cells)
        return self.rows[-1]

    def archive(self):
        (self.folder / "archive").mkdir()
        for file in self.folder.glob("*.wav"):
            file.rename(self.folder / "archive" / file.name)

    def update(self, *options, rows=None):
        return mvpd("update", self.run, "--data", write_csv(self.folder / "manifest.csv", rows or self.rows), *options)

    def assert_equals_a_fresh_run(self):
        """The update is exact, a second one changes nothing, and a refit is `train` with the same split."""
        assert_equals_a_batch_fit(self.run)
        before = contents(self.run)
        assert "unchanged" in self.update().out and contents(self.run) == before
        update(self.run, refit=True)
        for file in self.folder.glob("archive/*"):
            shutil.copy(file, self.folder)
        rows = [row | {"split": "test" if row["speaker"] in held_out(self.run) else "train"} for row in self.rows]
        train(write_csv(self.folder / "fresh.csv", rows), self.folder / "fresh", self.config)
        assert_same_model(self.run, self.folder / "fresh")
        assert metrics(self.run)["training"]["speakers"] == metrics(self.folder / "fresh")["training"]["speakers"]


@pytest.fixture
def clinic(tmp_path):
    return Clinic(tmp_path)


def test_update_learns_only_what_is_new(own, run, manifest, tmp_path):
    rows = rows_of(manifest)
    returning = [next(row for row in rows if (row["speaker"] in held_out(run)) == side) for side in (True, False)]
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
    assert len(assert_equals_a_batch_fit(own)) == 58 and held_out(own) == held_out(run)
    assert load(own).threshold != load(run).threshold
    steps = [event.step for event in EventAccumulator(str(own / "tensorboard")).Reload().Scalars("chunk/update_ms")]
    assert steps == [8, 16, 24, 32, 40, 48, 56, 59]

    before = contents(own)
    again = mvpd("update", own, "--data", data)
    assert again.status == 0 and "Nothing new" in again.out and contents(own) == before


def test_one_patient_and_a_late_diagnosis(own, tmp_path):
    (row,) = rows_of(make_corpus(tmp_path / "new", 1, first=100))
    for diagnosis in ("normal", "malignant"):
        outcome = mvpd("update", own, "--data", write_csv(tmp_path / "one.csv", [row | {"diagnosis": diagnosis}]))
        recordings = assert_equals_a_batch_fit(own)
        assert (len(recordings), recordings[-1].diagnosis) == (49, diagnosis)
    assert "normal is now malignant" in outcome.out


def test_a_diagnosis_can_leave_the_task_and_enter_it_without_the_audio(tmp_path):
    rows = read_csv(manifest := make_corpus(tmp_path, 60))
    mvpd("train", "--data", manifest, "--out", tmp_path / "run", *EVERYONE, "task=malignancy")
    for file in tmp_path.glob("*.wav"):
        file.unlink()
    changed = [rows[3] | {"diagnosis": "premalignant"}, rows[1] | {"diagnosis": "malignant"}]
    assert mvpd("update", tmp_path / "run", "--data", write_csv(manifest, changed)).status == 0
    assert metrics(tmp_path / "run")["training"]["speakers"] == {"malignant": 11, "benign": 9}


def test_refit_equals_training_on_everyone_without_the_old_audio(manifest, tmp_path):
    old = make_corpus(tmp_path / "old", 30)
    mvpd("train", "--data", old, "--out", tmp_path / "grown", *EVERYONE)
    shutil.rmtree(old.parent)
    mvpd("update", tmp_path / "grown", "--data", write_csv(tmp_path / "m.csv", rows_of(manifest)[30:]))
    assert mvpd("update", tmp_path / "grown", "--refit").status == 0
    mvpd("train", "--data", manifest, "--out", tmp_path / "whole", *EVERYONE)
    assert_same_model(tmp_path / "grown", tmp_path / "whole")


@pytest.mark.parametrize("archived", [False, True])
@pytest.mark.parametrize("side", ["training", "testing"])
def test_a_mended_id_joins_its_speaker(side, archived, clinic):
    person, before = getattr(clinic, side)[0], held_out(clinic.run)
    visit = clinic.record(person, 500, speaker="typo")
    clinic.update()
    if archived:
        clinic.archive()
    visit["speaker"] = person["speaker"]
    assert f"typo is now {person['speaker']}" in clinic.update().out
    counts = Counter(entry.recording.speaker for entry in learned(clinic.run))
    assert (counts["typo"], counts[person["speaker"]]) == (0, 2 if side == "training" else 0)
    assert held_out(clinic.run) == before and b"typo" not in b"".join(contents(clinic.run).values())
    clinic.assert_equals_a_fresh_run()


def test_a_visit_leaves_the_test_speaker_that_it_was_wrongly_given_to(clinic):
    visit = clinic.record(clinic.testing[0], 500)
    clinic.update()
    visit["speaker"], clinic.testing[1]["speaker"] = "newcomer", "renamed"
    clinic.update()
    assert "newcomer" in [entry.recording.speaker for entry in learned(clinic.run)] and "renamed" in held_out(
        clinic.run
    )
    clinic.assert_equals_a_fresh_run()


@pytest.mark.parametrize("archived", [False, True])
def test_corrected_details_are_followed(archived, clinic):
    if archived:
        clinic.archive()
    first, second = clinic.training[:2]
    first |= {"diagnosis": "benign" if first["diagnosis"] == "normal" else "normal"}
    second |= {"age": "77", "sex": "m" if second["sex"] == "f" else "f"}
    assert "3 correction(s)" in clinic.update().out
    stored = {entry.recording.path: entry.recording for entry in learned(clinic.run)}
    assert (stored[second["path"]].age, stored[second["path"]].sex) == (77, second["sex"])
    clinic.assert_equals_a_fresh_run()


def test_a_moved_manifest_corrects_archived_audio_and_keeps_the_columns_that_it_lacks(clinic, tmp_path):
    (tmp_path / "moved").mkdir()
    clinic.training[0]["speaker"] = "mended"
    rows = [{name: row[name] for name in ("path", "speaker", "diagnosis")} for row in clinic.rows]
    assert "1 correction(s)" in mvpd("update", clinic.run, "--data", write_csv(tmp_path / "moved/m.csv", rows)).out
    assert all(entry.recording.age for entry in learned(clinic.run)) and len(learned(clinic.run)) == 20


@pytest.mark.parametrize("how", ["in place", "by another path", "by silence"])
@pytest.mark.parametrize("side", ["training", "testing"])
def test_a_wrong_file_is_replaced(how, side, clinic):
    row, before = getattr(clinic, side)[0], held_out(clinic.run)
    row["path"] = "right.wav" if how == "by another path" else row["path"]
    write_wav(clinic.folder / row["path"], voice(500) * (how != "by silence"))
    assert "takes the place" in clinic.update().out and len(read_ledger(clinic.run)[0].entries) == 24
    if how == "by silence":
        assert len(learned(clinic.run)) + len(held_out(clinic.run)) == 23
    else:
        assert sorted(held_out(clinic.run)) == sorted(before)
        clinic.assert_equals_a_fresh_run()


def test_rows_that_are_absent_stay_learned_even_if_their_names_are_used_again(clinic):
    first, second = clinic.training[:2]
    write_wav(clinic.folder / first["path"], voice(500))
    month = [first | {"speaker": "newcomer"}, clinic.record(second, 501)]
    assert "2 new visit(s) and 0 correction(s)" in clinic.update(rows=month).out
    assert len(assert_equals_a_batch_fit(clinic.run)) == 22


@pytest.mark.parametrize("archived", [False, True])
@pytest.mark.parametrize(
    "change", [{"diagnosis": "neurogenic"}, {"diagnosis": "neurogenic", "speaker": "other"}, {"age": 99}], ids=str
)
def test_an_appended_correction_stops_the_update(change, archived, clinic):
    if archived:
        clinic.archive()
    row, before = clinic.training[0], contents(clinic.run)
    outcome = clinic.update(rows=[*clinic.rows, row | change])
    assert outcome.status == 1 and row["path"] in outcome.err and contents(clinic.run) == before


def test_a_conflict_that_was_never_learned_waits_until_it_is_mended(clinic):
    visit = clinic.record(clinic.training[0], 500, speaker="newcomer", diagnosis="normal")
    assert "2 conflicting diagnoses" in clinic.update(rows=[*clinic.rows, visit | {"diagnosis": "benign"}]).out
    assert "1 new visit(s)" in clinic.update().out
    clinic.assert_equals_a_fresh_run()


@pytest.mark.parametrize("form", ["resampled", "flac flac", "mp3 libmp3lame", "ipod aac", "trimmed"])
def test_a_converted_archive_is_not_learned_twice(form, clinic):
    before = held_out(clinic.run)
    for row in clinic.rows:
        samples, row["path"] = decode(clinic.folder / row["path"]).samples[0], f"new-{row['path']}"
        if " " in form:
            encode(clinic.folder / row["path"], soxr.resample(samples, 16000, 48000), *form.split())
        elif form == "resampled":
            write_wav(clinic.folder / row["path"], soxr.resample(samples, 16000, 44100), 44100)
        else:
            write_wav(clinic.folder / row["path"], samples[2000:])
    skipped = update(clinic.run, write_csv(clinic.folder / "manifest.csv", clinic.rows)).changes.skipped
    assert skipped["already in the run"] >= 0.95 * 24
    assert len(learned(clinic.run)) == 20 and held_out(clinic.run) == before
    clinic.assert_equals_a_fresh_run()


def test_an_empty_diagnosis_waits_until_it_is_known(clinic):
    visit = clinic.record(clinic.training[0], 500, speaker="newcomer", diagnosis="")
    clinic.record(clinic.training[0], 501, speaker="another")
    assert "1 diagnosis not yet known" in clinic.update().out and len(learned(clinic.run)) == 21
    clinic.archive()
    visit["diagnosis"], clinic.training[1]["diagnosis"] = "benign", ""
    assert "1 new visit(s)" in clinic.update().out and len(learned(clinic.run)) == 21
    clinic.assert_equals_a_fresh_run()


def test_a_correction_to_one_take_reaches_its_whole_visit(clinic):
    takes = [
        clinic.record(clinic.training[0], seed, speaker="new", diagnosis="normal", visit="1") for seed in (500, 501)
    ]
    for take, samples in zip(takes, np.split(voice(500, 0, 1.6), 2), strict=True):
        write_wav(clinic.folder / take["path"], samples)
    assert "1 new visit(s)" in clinic.update(rows=takes).out
    assert clinic.update(rows=[takes[0] | {"diagnosis": "benign"}]).status == 0
    assert [e.recording.diagnosis for e in learned(clinic.run) if e.recording.speaker == "new"] == ["benign"] * 2
    assert "ambiguous" in clinic.update(rows=[takes[0] | {"diagnosis": "benign"}, takes[1]]).err


def test_a_cropped_copy_of_a_test_speaker_is_never_learned(clinic):
    write_wav(clinic.folder / "copy.wav", decode(clinic.folder / clinic.testing[0]["path"]).samples[0, 3000:])
    outcome = clinic.update(rows=[clinic.testing[0] | {"path": "copy.wav", "speaker": "newcomer"}])
    assert "1 of a test speaker" in outcome.out and len(learned(clinic.run)) == 20
