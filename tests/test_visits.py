"""Visits with a vowel and speech, with and without an encoder."""

import json
import shutil

import numpy as np
import pytest

from mvpd_torch import MvpdError, load
from mvpd_torch.audio import decode
from mvpd_torch.config import DataConfig
from mvpd_torch.corpus.opening import read_corpus
from mvpd_torch.corpus.sources.synthetic import write_wav
from mvpd_torch.corpus.sources.synthetic_speech import speech
from tests.helpers import assert_same_model, make_corpus, make_visits, metrics, mvpd, read_csv, rows_of, write_csv
from tests.tiny_whisper import save_whisper

SMALL = ("model.hidden=100",)
QUICK = (*SMALL, "evaluation.repeats=1", "evaluation.resamples=100", "evaluation.edited_speakers=4")


@pytest.fixture(scope="module")
def visits(tmp_path_factory):
    """40 people. The vowel says little and the speech much; 14 of the 20 patients have none."""
    folder = tmp_path_factory.mktemp("visits")
    rows = [row | {"kind": "a"} for row in rows_of(make_corpus(folder, 40, severity=1))]
    for number, row in enumerate(rows[:]):
        if number < 12 or number % 2 == 0:
            random = np.random.default_rng(number)
            write_wav(folder / f"speech{number}.wav", speech(random, random.uniform(100, 240), 5 * (number % 2), 1.5))
            rows.append(row | {"path": str(folder / f"speech{number}.wav"), "kind": "speech"})
    return write_csv(folder / "visits.csv", rows)


@pytest.fixture(scope="module")
def both(visits):
    assert mvpd("train", "--data", visits, "--out", visits.parent / "run", *SMALL, "split.test_fraction=0").status == 0
    return visits.parent / "run"


def together(model, *files):
    (row,) = json.loads(mvpd("predict", model, *files, "--together", "--format", "json").out)
    return row


def test_the_report_gives_each_kind_and_says_that_their_presence_differs(visits, tmp_path):
    outcome = mvpd("evaluate", "--data", visits, "--out", tmp_path, *QUICK, "features=offline")
    results = metrics(tmp_path)
    vowel, spoken = results["by_kind"]["a"], results["by_kind"]["speech"]
    assert (results["visits"], vowel["speakers"], spoken["speakers"]) == (40, 40, 26)
    assert spoken["auc"]["value"] > 0.9 and spoken["gain"]["value"] >= vowel["gain"]["value"]
    assert "differ in which kinds" in outcome.out and "Each kind of recording" in (tmp_path / "report.html").read_text()


def test_predict_tells_speech_from_a_vowel_also_in_one_uncut_file(both, visits, tmp_path):
    files = [visits.parent / name for name in ("speech3.wav", "person003x.wav")]
    listed = json.loads(mvpd("predict", both, "--data", visits, "--format", "json").out)
    apart, parts = together(both, *files), [decode(file).samples[0] for file in files]
    assert len(listed) == 40 and apart["probability"] == pytest.approx(listed[3]["probability"], abs=1e-5)
    assert len({round(together(both, *some)["probability"], 4) for some in (files, files[:1], files[1:])}) == 3
    write_wav(tmp_path / "uncut.wav", np.r_[parts[0], np.zeros(8000), parts[1]])
    uncut = load(both).predict_visit(tmp_path / "uncut.wav")
    assert len(uncut.recordings) == 2 and uncut.probability == pytest.approx(apart["probability"], abs=0.03)
    assert mvpd("predict", both, tmp_path / "uncut.wav", "--report", tmp_path / "pages").status == 0


def test_a_vowel_model_neither_scores_nor_learns_speech(own, visits, tmp_path):
    assert together(own, visits.parent / "speech3.wav")["reason"].startswith("no held vowel")
    row = {"path": visits.parent / "speech3.wav", "speaker": "new", "diagnosis": "benign"}
    outcome = mvpd("update", own, "--data", write_csv(tmp_path / "m.csv", [row]))
    assert outcome.status == 1 and "no held vowel" in outcome.err


def test_update_and_forget_stay_exact(both, visits, tmp_path):
    rows, run, everyone = read_csv(visits), tmp_path / "run", (*SMALL, "split.test_fraction=0")
    mvpd("train", "--data", write_csv(tmp_path / "m.csv", rows[2:-3]), "--out", run, *everyone)
    assert "5 new visit(s)" in mvpd("update", run, "--data", visits).out
    summed = shutil.copytree(run, tmp_path / "summed")
    for diagnosis in ("benign", "normal"):  # there and back, which makes the networks sum all rows again
        mvpd("update", summed, "--data", write_csv(tmp_path / "m.csv", [rows[0] | {"diagnosis": diagnosis}]))
    assert_same_model(run, summed, 1e-7)
    mvpd("update", run, "--refit")
    assert_same_model(run, both)
    mvpd("forget", run, "--speaker", "person002x")
    others = write_csv(tmp_path / "m.csv", [row for row in rows if row["speaker"] != "person002x"])
    mvpd("train", "--data", others, "--out", tmp_path / "never", *everyone)
    assert_same_model(run, tmp_path / "never")


def test_a_model_accepts_only_the_encoder_that_it_learned_with(both, visits, tmp_path):
    right, wrong, run = save_whisper(tmp_path / "private", 0), save_whisper(tmp_path / "wrong", 1), tmp_path / "run"
    assert mvpd("train", "--data", visits, "--out", run, *SMALL, f"features.encoder={right}").status == 0
    file = visits.parent / "speech3.wav"
    expected = together(run, file)["probability"]
    assert len(load(run).model.branches) == 2 and b"private" not in (run / "model.safetensors").read_bytes()
    moved = right.rename(tmp_path / "moved")
    assert together(run, file, "--encoder", moved)["probability"] == expected
    with pytest.raises(MvpdError, match="other weights"):
        load(run, wrong)
    assert mvpd("forget", run, "--speaker", "person002x").status == 0  # it needs no weights


def test_a_vowel_model_needs_no_download_even_when_speech_arrives(no_hub, manifest, visits, tmp_path):
    assert mvpd("train", "--data", manifest, "--out", tmp_path / "run", *SMALL).status == 0
    outcome = mvpd("update", tmp_path / "run", "--data", make_visits(tmp_path / "later", 2, first=100))
    assert "Learned 2 new visit(s)" in outcome.out and "2 kind not used" in outcome.out


def test_speech_that_came_after_training_is_there_for_a_refit(own, tmp_path):
    assert mvpd("update", own, "--data", make_visits(tmp_path / "later", 12, first=100)).status == 0
    assert load(own).card.kinds == ["a"]
    assert mvpd("update", own, "--refit").status == 0
    assert load(own).card.kinds == ["a", "speech"] and load(own).card.features.encoder_digest and load(own).model.text


def test_without_a_network_one_message_names_both_remedies_and_offline_works(no_hub, visits, tmp_path):
    outcome = mvpd("train", "--data", visits, "--out", tmp_path / "run", *SMALL)
    assert outcome.status == 1 and "features.encoder=FOLDER" in outcome.err and "features=offline" in outcome.err
    assert mvpd("train", "--data", visits, "--out", tmp_path / "run", *SMALL, "features=offline").status == 0
    assert together(tmp_path / "run", visits.parent / "speech3.wav")["probability"] > 0.5


def test_svd_folders_bring_other_kinds(real_data):
    kinds = ["a", "speech", "a_high", "a_low"]
    found = (read_corpus(DataConfig(root=str(real_data / name), kinds=kinds)) for name in ("svd", "svd-visits.csv"))
    folder, manifest = ({(r.location, r.speaker, r.kind) for r in c.recordings if not r.ruled_out} for c in found)
    assert folder == manifest


def test_shuffled_labels_that_leave_a_rare_kind_with_one_class_do_not_stop_evaluate(visits, tmp_path):
    rows = read_csv(visits)
    vowels = [row for number, row in enumerate(rows[:40]) if number < 14 or number % 2 == 0]
    few = vowels + [row for row in rows if row["kind"] == "speech"][:10]
    manifest, quick = write_csv(tmp_path / "m.csv", few), ("evaluation.edited_speakers=0", "augmentation.copies=0")
    outcome = mvpd("evaluate", "--data", manifest, "--out", tmp_path / "out", *SMALL, *quick, "evaluation.resamples=20")
    assert outcome.status == 0 and "shuffled_labels is left out" in outcome.err, outcome.err
    assert metrics(tmp_path / "out")["by_kind"]["speech"]["speakers"] == 10


def test_an_offline_model_names_the_text_that_it_assumes_and_doubts_another_length(tmp_path):
    corpus, run = make_visits(tmp_path / "corpus", 30), tmp_path / "run"
    mvpd("train", "--data", corpus, "--out", run, "--text", "Good morning", *SMALL, "features=offline")
    for seconds in (2, 8):
        write_wav(tmp_path / "speech.wav", speech(np.random.default_rng(0), 150, 0, seconds))
        result = load(run).predict_visit(tmp_path / "speech.wav")
        assert ("another text" in [caution.kind for caution in result.cautions]) == (seconds == 8)
        assert any("Good morning" in note.detail for note in result.notes)
