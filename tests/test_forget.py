"""`forget`: nothing of the person stays, and they do not come back unasked."""

import shutil

import numpy as np
import pytest

from mvpd_torch import forget
from mvpd_torch.audio import decode
from mvpd_torch.corpus.sources.synthetic import write_wav
from mvpd_torch.runs.ledger import read_ledger
from tests.helpers import assert_same_model, contents, learned, mvpd, read_csv, rows_of, write_csv
from tests.test_update import EVERYONE, Clinic, assert_equals_a_batch_fit


@pytest.fixture
def clinic(cold, tmp_path):
    return Clinic(tmp_path / "clinic")


def cached_files(cold):
    return len({name.split("/")[-1] for name in contents(cold)})


def test_forget_leaves_no_trace_and_no_way_back_unasked(manifest, cold, tmp_path):
    folder, rows = tmp_path / "run", rows_of(manifest)
    mvpd("train", "--data", manifest, "--out", folder, *EVERYONE)
    reading = learned(folder)[7].reading
    traces = [
        b"person007x",
        reading.features["a"].tobytes()[:32],
        reading.digest.encode(),
        reading.fingerprints[0].tobytes(),
    ]
    (folder / "notes.txt").write_text("mine")

    def traces_left():
        files = [*contents(folder).values(), *contents(cold).values()]
        return sum(any(trace in content for content in files) for trace in traces)

    assert traces_left() == 4
    outcome = mvpd("forget", folder, "--speaker", "PERSON7X")
    assert outcome.status == 0 and rows[7]["path"] in outcome.out and traces_left() == 0
    assert "notes.txt" in outcome.out and (folder / "notes.txt").exists()
    mvpd("train", "--data", write_csv(tmp_path / "m.csv", rows[:7] + rows[8:]), "--out", tmp_path / "never", *EVERYONE)
    assert_same_model(folder, tmp_path / "never")

    for data in (manifest, write_csv(tmp_path / "alias.csv", [rows[7] | {"speaker": "alias"}])):
        assert "1 withdrawn" in mvpd("update", folder, "--data", data).out and traces_left() == 0
    assert "already been erased" in mvpd("forget", folder, "--speaker", "person007x").err
    mvpd("update", folder, "--data", manifest, "--readmit", "person007x")
    assert len(assert_equals_a_batch_fit(folder)) == 60


def test_forgetting_a_test_speaker_keeps_the_model(own, run):
    speaker = read_csv(run / "predictions.csv")[0]["speaker"]
    mvpd("forget", own, "--speaker", speaker)
    assert_same_model(own, run)
    assert not any(speaker.encode() in content for content in contents(own).values())


def test_forget_reaches_what_was_read_but_never_learned(clinic, cold):
    person = clinic.testing[0]
    later, waiting, narrow, refused = (clinic.record(person, seed) for seed in range(500, 504))
    waiting["diagnosis"] = ""
    write_wav(clinic.folder / narrow["path"], decode(clinic.folder / narrow["path"]).samples[0, ::2], 8000)
    write_wav(clinic.folder / refused["path"], np.random.default_rng(0).normal(0, 0.1, 16000))
    assert "Nothing new" in clinic.update().out and cached_files(cold) == 28
    write_wav(clinic.folder / later["path"], decode(clinic.folder / later["path"]).samples[0] / 2)
    clinic.update()
    clinic.record(person, 505)
    assert clinic.update(rows=[*clinic.rows, person | {"age": 99}]).status == 1
    clinic.archive()
    forget(clinic.run, person["speaker"])
    assert cached_files(cold) == 23 == len(read_ledger(clinic.run)[0].entries)


@pytest.mark.parametrize("where", ["the run's manifest", "a named manifest", "an unknown manifest"])
def test_someone_who_is_listed_but_not_yet_learned(where, clinic, cold):
    clinic.record(clinic.training[0], 500, speaker="newcomer")
    data = write_csv(clinic.folder / ("manifest.csv" if where == "the run's manifest" else "new.csv"), clinic.rows)
    mvpd("train", "--data", data, "--out", clinic.folder / "another run", "model.hidden=10")
    outcome = mvpd("forget", clinic.run, "--speaker", "newcomer", *["--data", data] * (where == "a named manifest"))
    if where == "an unknown manifest":  # it may be a mistyped ID, so this is no success
        assert outcome.status == 1 and "is not in" in outcome.err
    else:
        assert outcome.status == 0 and "500.wav" in outcome.out and cached_files(cold) == 24
    assert "1 withdrawn" in clinic.update().out and len(learned(clinic.run)) == 20


@pytest.mark.parametrize("mended", ["before", "after"])
def test_a_visit_under_a_mistyped_id_goes_too(mended, clinic):
    person = clinic.training[0]
    visit = clinic.record(person, 500, speaker="typo")
    clinic.update()
    clinic.archive()
    visit["speaker"] = person["speaker"]
    if mended == "before":
        write_csv(clinic.folder / "manifest.csv", clinic.rows)
    forget(clinic.run, person["speaker"])
    if mended == "after":
        assert "someone who withdrew" in clinic.update().out
    assert len(learned(clinic.run)) == 19 and b"typo" not in b"".join(contents(clinic.run).values())
    refitted = shutil.copytree(clinic.run, clinic.folder / "refitted")
    mvpd("update", refitted, "--refit")
    assert_same_model(clinic.run, refitted)


def test_their_audio_goes_under_any_id(clinic):
    person = clinic.training[0]
    write_wav(clinic.folder / "cropped.wav", decode(clinic.folder / person["path"]).samples[0, 3000:])
    clinic.rows.append(person | {"path": "cropped.wav", "speaker": "alias"})
    clinic.record(person, 500, speaker="alias")
    clinic.update()
    erasure = forget(clinic.run, person["speaker"])
    assert (erasure.counts["training recordings"], erasure.linked_speakers) == (2, ["alias"])
