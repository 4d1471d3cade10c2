"""A model that meets another clinic: `calibrate` moves it there, and `update` notices."""

import shutil

import pytest
from sklearn.metrics import recall_score

from mvpd_torch import MvpdError, calibrate, load, update
from mvpd_torch.corpus.sources.synthetic import write_wav
from mvpd_torch.errors import WorseThanPromisedError
from tests.helpers import contents, make_corpus, mvpd, rows_of, voice, write_csv
from tests.serving import Desk

SMALL = "model.hidden=100"


def elsewhere(folder, speakers, first, base=2.4):
    """Everyone sounds rougher here, so the controls sound like the first clinic's patients."""
    rows = rows_of(make_corpus(folder, speakers, first))
    for number, row in enumerate(rows, first):
        write_wav(row["path"], voice(number, base + 2.6 * (number % 2), 0.8))
        row |= {"rating": 10 + 50 * (number % 2) + number % 7, "group": "ab"[number % 2]}
    return write_csv(folder / "manifest.csv", rows)


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    return elsewhere(tmp_path_factory.mktemp("local"), 32, 200)


@pytest.fixture(scope="module")
def later(tmp_path_factory):
    return rows_of(elsewhere(tmp_path_factory.mktemp("later"), 40, 300))


def recalls(model, rows):
    labels = [found.label or "none" for found in load(model).predict(row["path"] for row in rows)]
    truth = ["normal" if row["diagnosis"] == "normal" else "dysphonic" for row in rows]
    return recall_score(truth, labels, labels=["normal", "dysphonic"], average=None)


def test_the_model_file_alone_is_calibrated_and_then_right_on_new_people(run, local, later, tmp_path):
    model, out = shutil.copy(run / "model.safetensors", tmp_path), tmp_path / "local.safetensors"
    outcome = mvpd("calibrate", model, "--data", local, "--out", out)
    assert outcome.status == 0 and "As it came" in outcome.out
    assert recalls(model, later)[0] < 0.3 and min(recalls(out, later)) >= 0.8
    before, after = load(model).state_dict(), load(out).state_dict()
    assert all(before[name].equal(after[name]) for name in before if "network" in name)
    assert any(not before[name].equal(after[name]) for name in before if "familiarity" in name)
    assert b"person2" not in out.read_bytes()


def test_sheets_quote_the_local_left_out_figures(run, local, later, tmp_path):
    result = calibrate(run, local, tmp_path / "local.safetensors")
    quoted = load(tmp_path / "local.safetensors").predict_visit(later[0]["path"]).trust.overall
    assert "local speakers" in quoted.source and quoted.speakers == {"normal": 16, "dysphonic": 16}
    assert quoted.metrics["specificity"] == pytest.approx(result.after["specificity"].value)
    assert result.before["specificity"].value < 0.3 < 0.8 < result.after["specificity"].value


def test_a_model_that_tells_nothing_there_gives_no_verdict(run, local, later, tmp_path):
    rows = [row | {"diagnosis": ("normal", "benign")[number // 2 % 2]} for number, row in enumerate(rows_of(local))]
    assert calibrate(run, write_csv(tmp_path / "m.csv", rows), tmp_path / "local.safetensors").card.withheld
    assert load(tmp_path / "local.safetensors").predict_visit(later[0]["path"]).label is None


@pytest.fixture(scope="module")
def rated(tmp_path_factory):
    rows = rows_of(elsewhere(tmp_path_factory.mktemp("rated"), 60, 0, base=0))
    return write_csv(tmp_path_factory.mktemp("rated") / "m.csv", rows)


def test_a_number_gets_intervals_that_hold_there(rated, local, later, tmp_path):
    assert (
        mvpd("train", "--data", rated, "--out", tmp_path / "run", "task=rating", SMALL, "split.test_fraction=0").status
        == 0
    )
    with pytest.raises(WorseThanPromisedError, match="coverage"):
        update(tmp_path / "run", local)
    result = calibrate(tmp_path / "run", local, tmp_path / "local.safetensors")
    assert result.after["mae"].value < 0.6 * result.before["mae"].value
    found = load(tmp_path / "local.safetensors").predict(row["path"] for row in later)
    covered = [
        f.interval[0] <= int(row["rating"]) <= f.interval[1] for f, row in zip(found, later, strict=True) if f.interval
    ]
    assert sum(covered) >= 0.75 * len(later)


def test_several_classes_are_calibrated(tmp_path):
    def graded(name, first, base):
        rows = rows_of(make_corpus(tmp_path / name, 48, first))
        for number, row in enumerate(rows, first):
            write_wav(row["path"], voice(number, base + 2 * (number % 3), 0.8))
            row["grade"] = ("low", "middle", "high")[number % 3]
        return write_csv(tmp_path / f"{name}.csv", rows)

    assert mvpd("train", "--data", graded("first", 0, 0), "--out", tmp_path / "run", "task=grade", SMALL).status == 0
    result = calibrate(tmp_path / "run", graded("second", 100, 1.5), tmp_path / "local.safetensors")
    assert result.after["balanced_accuracy"].value > result.before["balanced_accuracy"].value + 0.1


@pytest.mark.parametrize("kept", [slice(12), slice(0, None, 2)], ids=["few", "one class"])
def test_too_few_people_are_named_and_nothing_is_written(run, local, kept, tmp_path):
    outcome = mvpd(
        "calibrate", run, "--data", write_csv(tmp_path / "m.csv", rows_of(local)[kept]), "--out", tmp_path / "x"
    )
    assert outcome.status == 1 and "too few people" in outcome.err and not (tmp_path / "x").exists()


def test_people_whom_the_model_learned_do_not_count(run, manifest, tmp_path):
    with pytest.raises(MvpdError, match="too few people"):
        calibrate(run, manifest, tmp_path / "local.safetensors")


def test_only_an_earlier_calibration_is_replaced(own, local, tmp_path):
    before = contents(own)
    with pytest.raises(MvpdError, match="already exists"):
        calibrate(own, local, own / "model.safetensors")
    assert contents(own) == before
    first, again = (calibrate(own, local, tmp_path / "local.safetensors") for _ in range(2))
    assert first.after["auc"] == again.after["auc"]


def test_update_stops_before_it_learns_another_clinic(own, local):
    before = contents(own)
    outcome = mvpd("update", own, "--data", local)
    assert outcome.status == 1 and all(word in outcome.err for word in ("specificity", "calibrate", "--anyway"))
    assert "Only --anyway" in mvpd("update", own, "--data", local, "--dry-run").out
    assert contents(own) == before


def test_told_to_go_on_it_quotes_figures_from_those_people(own, local, later):
    assert load(own).card.performance.metrics["specificity"] == 1
    assert mvpd("update", own, "--data", local, "--anyway").status == 0
    for command in (["update", own, "--refit"], ["forget", own, "--speaker", "person002x"]):
        performance = load(own).card.performance
        assert "added after" in performance.source and performance.speakers == {"normal": 16, "dysphonic": 16}
        assert performance.metrics["specificity"] < 0.9
        assert mvpd(*command).status == 0


def test_visits_that_come_two_at_a_time_are_noticed_too(local, tmp_path):
    own = tmp_path / "run"
    mvpd("train", "--data", make_corpus(tmp_path / "home", 120), "--out", own, SMALL, "split.test_fraction=0")
    with pytest.raises(WorseThanPromisedError, match="since its training"):
        for count in range(2, 33, 2):
            update(own, write_csv(tmp_path / "m.csv", rows_of(local)[:count]))


def test_more_visits_of_its_own_clinic_are_learned(own, tmp_path):
    assert update(own, make_corpus(tmp_path / "more", 30, first=400)).shortfall is None
    assert load(own).card.performance.source == "test speakers"


@pytest.mark.slow
def test_the_page_asks_before_it_learns_another_clinic(own, local, tmp_path):
    folder = shutil.copytree(local.parent, tmp_path / "clinic")
    write_csv(folder / "manifest.csv", [row | {"path": f"{row['speaker']}.wav"} for row in rows_of(local)])
    desk = Desk(folder, own)
    desk.send_form("/teach")
    with pytest.raises(AssertionError, match="can_insist=True"):
        desk.finish()
    assert "clearly worse" in desk.read("/teach") and "Learn them anyway" in desk.read("/teach")
    assert "--anyway" not in desk.read("/teach")
    desk.send_form("/teach?anyway=true")
    assert desk.finish().new == 32
