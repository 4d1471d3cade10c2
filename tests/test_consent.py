"""Nobody is learned, tested or copied against what a consent cell says."""

import pytest

from mvpd_torch import load
from mvpd_torch.runs.ledger import read_ledger
from tests.helpers import assert_same_model, contents, learned, make_corpus, mvpd, read_csv, rows_of, write_csv

SMALL = ("model.hidden=30", "split.test_fraction=0", "augmentation.copies=0")
YES = ["yes", "Yes.", "Y", "TRUE", "1", "1.0", "ya", "ja", "signed", ""]
NOT_YES = [
    "no",
    "declined",
    "revoked",
    "tidak",
    "0",
    "-1",
    "FALSE",
    "yes?",
    "not given",
    "pending",
    "NA",
    "?",
    "-",
    "x",
]


@pytest.fixture
def rows(manifest):
    return [row | {"consent": "yes"} for row in rows_of(manifest)]


def train(rows, folder, *more):
    outcome = mvpd("train", "--data", write_csv(folder.with_suffix(".csv"), rows), "--out", folder, *SMALL, *more)
    assert outcome.status == 0, outcome.err
    return folder


def update(run, rows, *more):
    return mvpd("update", run, "--data", write_csv(run.with_name("new.csv"), rows), *more)


def speakers(run):
    return {entry.recording.speaker for entry in learned(run)}


def test_every_command_takes_only_a_clear_yes_or_an_empty_cell(rows, tmp_path, cold):
    for row, word in zip(rows, NOT_YES + YES, strict=False):
        row["consent"] = word
    allowed = {row["speaker"] for row in rows[len(NOT_YES) :]}
    assert speakers(train(rows, tmp_path / "run")) == allowed
    assert len(list(cold.glob("*/*/*"))) == 2 * len(allowed)  # a verdict and features for each
    assert all(row["reason"].startswith("no consent") for row in read_csv(tmp_path / "run/excluded.csv"))
    assert update(train(rows[30:], tmp_path / "grown"), rows).status == 0 and speakers(tmp_path / "grown") == allowed

    data, quick = tmp_path / "run.csv", ("evaluation.edited_speakers=0", "evaluation.repeats=1", "model.hidden=30")
    mvpd("evaluate", "--data", data, "--out", tmp_path / "report", "evaluation.resamples=20", *quick)
    assert {row["speaker"] for row in read_csv(tmp_path / "report/predictions.csv")} == allowed
    mvpd("features", "--data", data, "--out", tmp_path / "table.csv")
    assert {row["speaker"] for row in read_csv(tmp_path / "table.csv") if row["mfcc_mean_c0"]} == allowed
    mvpd("inspect", data, "--copy-to", tmp_path / "copies", "--key", tmp_path / "key.csv")
    assert {row["speaker"] for row in read_csv(tmp_path / "key.csv")} == allowed
    scored = read_csv(mvpd("predict", tmp_path / "run", "--data", data, "--format", "csv").out)
    assert all(row["label"] for row in scored) and len(scored) == len(rows)  # being measured needs no such consent


def test_a_no_covers_the_persons_other_visits_and_their_audio_under_another_id(rows, tmp_path):
    rows[2] |= {"speaker": rows[0]["speaker"], "consent": "no"}
    rows.append(rows[4] | {"speaker": "alias", "consent": "no"})
    rows[8] |= {"speaker": rows[6]["speaker"], "consent": "?"}  # an unknown answer concerns only its visit
    found = {entry.recording.path for entry in learned(train(rows, tmp_path / "run"))}
    assert [number for number, row in enumerate(rows) if row["path"] not in found] == [0, 2, 4, 8, 60]


def test_a_mapping_gives_the_clinics_own_words(rows, tmp_path):
    rows = [{"Izin" if name == "consent" else name: cell for name, cell in row.items()} for row in rows]
    for number, row in enumerate(rows):
        row["Izin"] = "setuju" if number > 1 else "tidak"
    (tmp_path / "words.yaml").write_text("columns: {Izin: consent}\nconsents: {setuju: yes, tidak: no}")
    assert len(speakers(train(rows, tmp_path / "run", "--mapping", tmp_path / "words.yaml"))) == 58


@pytest.mark.parametrize("listed", ["everyone", "their row", "a later visit whose file is gone"])
def test_a_later_no_leaves_the_model_that_never_met_them(listed, rows, tmp_path, cold):
    run, theirs = train(rows, tmp_path / "run"), rows[3] | {"consent": "revoked"}
    (stored,) = (entry.reading for entry in learned(run) if entry.recording.speaker == theirs["speaker"])
    latest = {
        "everyone": [*rows[:3], theirs, *rows[4:]],
        "their row": [theirs],
        "a later visit whose file is gone": [theirs | {"path": "gone.wav"}],
    }[listed]
    assert "1 recording(s) no longer have consent" in update(run, latest).out
    assert_same_model(run, train(rows[:3] + rows[4:], tmp_path / "without"))
    left = b"".join([*contents(run).values(), *contents(cold).values()])
    assert stored.digest.encode() not in left and stored.features["a"].tobytes() not in left
    assert len(list(run.rglob("*tfevents*"))) == 1

    assert "Nothing new to learn" in update(run, latest).out
    assert_same_model(run, tmp_path / "without")


def test_a_no_is_remembered_until_it_is_taken_back(rows, tmp_path):
    rows[3]["consent"] = "no"
    run, name = train(rows, tmp_path / "run"), rows[3]["speaker"]
    return_visit = rows_of(make_corpus(tmp_path / "later", 1, first=103))[0] | {"speaker": name}
    update(run, [{column: cell for column, cell in rows[3].items() if column != "consent"}])
    update(run, [return_visit | {"consent": "yes"}])
    assert name not in speakers(run)
    assert not any(e.recording.diagnosis for e in read_ledger(run)[0].entries if e.recording.speaker == name)
    assert update(run, [return_visit], "--readmit", name).status == 0 and name in speakers(run)

    other = train(rows, tmp_path / "other")
    update(other, [rows[3] | {"consent": "yes"}])
    assert sum(load(other).card.speakers.values()) == 60


def test_a_no_that_would_leave_too_few_says_to_delete_the_run(rows, tmp_path):
    run = train(rows[:10], tmp_path / "run")
    outcome = update(run, [row | {"consent": "no"} for row in rows[:8]])
    assert outcome.status == 1 and "too few speakers would remain" in outcome.err and "delete" in outcome.err


def test_a_no_removes_the_anonymous_copy(rows, tmp_path):
    for consent in ("yes", "no"):
        rows[0]["consent"] = consent
        data = write_csv(tmp_path / "m.csv", rows[:4])
        mvpd("inspect", data, "--copy-to", tmp_path / "copies", "--key", tmp_path / "key.csv")
        assert len(list((tmp_path / "copies").rglob("*.wav"))) == 3 + (consent == "yes")
