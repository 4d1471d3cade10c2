"""One result for a visit in every front, and a verdict only where the evidence holds."""

import json
import math
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from benchmarks.voices import synthetic, whispered
from mvpd_torch import extract_features, load
from mvpd_torch.audio import decode
from mvpd_torch.corpus.sources.synthetic import write_wav
from mvpd_torch.inference.prediction import Fate
from mvpd_torch.nn.model import Model
from mvpd_torch.reasons import Refusal, Withholding
from mvpd_torch.runs.model_file import unpack_model
from mvpd_torch.tensor_file import read_tensors
from tests.helpers import make_corpus, make_visits, metrics, mvpd, read_csv, rows_of, voice, write_csv
from tests.serving import Desk, wav, words
from tests.test_stored_runs import STORED

SMALL = ("model.hidden=50", "augmentation.copies=0")
PATIENT = wav(voice(500, 3, 0.8))


def trained(rows, folder, *settings):
    outcome = mvpd("train", "--data", write_csv(folder / "m.csv", rows), "--out", folder / "run", *SMALL, *settings)
    assert outcome.status == 0, outcome.err
    return folder / "run"


def shuffled(rows):
    diagnoses = np.random.default_rng(1).permutation([row["diagnosis"] for row in rows])
    return [row | {"diagnosis": diagnosis} for row, diagnosis in zip(rows, diagnoses, strict=True)]


def every_front(run, folder, content=PATIENT, **person):
    """The visit's row from Python, the command line and the API, which must agree, with its sheet and its history."""
    (folder / "a.wav").write_bytes(content)
    flags = [f"--{name}={value}" for name, value in person.items()]
    outcome = mvpd(
        "predict", run, folder / "a.wav", "--together", "--format=json", "--report", folder / "pages", *flags
    )
    (row,), found = json.loads(outcome.out), load(run).predict_visit(content, **person)
    desk, fields = Desk(folder / "clinic", run), {name: str(value) for name, value in person.items()}
    answer = desk.post("/api/predict", files={"files": ("a.wav", content)}, data=fields).json()
    visit = desk.enrol("P1", **fields)
    desk.take(visit, content)
    stored = desk.clinic.results(desk.clinic.folder.listing().visit(visit[8:])).main
    for name in ("status", "label", "probability", "value"):
        assert [row[name], answer[name], getattr(stored, name)] == [pytest.approx(getattr(found, name), abs=1e-4)] * 3
    assert outcome.status == 0 and row["reason"] == answer["reason"] == "; ".join(found.reasons)
    sheets = [words(next((folder / "pages").iterdir()).read_text()), desk.read(visit)]
    desk.take(desk.revisit("P1", **fields), wav(voice(500, 3, 0.9)))
    return found, sheets, desk.read(desk.person("P1"))


def assert_withheld(run, folder, why, **person):
    found, sheets, history = every_front(run, folder, **person)
    assert (found.status, found.withheld.kind, found.label, found.value) == ("withheld", why, None, None)
    assert not found.trust and not any(take.answer.label or take.answer.value for take in found.takes)
    assert all("There is no result" in sheet and found.withheld.detail in sheet for sheet in sheets)
    assert not any("probability of" in text.lower() or "Estimated" in text for text in (*sheets, history))
    assert history.count("no result") == 2 and "like " not in history.replace("alike ", "")
    return found, sheets


def test_a_model_of_shuffled_labels_gives_no_verdict_anywhere(manifest, tmp_path):
    run = trained(shuffled(rows_of(manifest)), tmp_path)
    found, _ = assert_withheld(run, tmp_path, Withholding.CHANCE)
    assert 0 < found.probability < 1 and found.measures
    with pytest.warns(UserWarning, match="no better than chance"):
        assert load(run)(decode(PATIENT).samples[0], 16000).item() == pytest.approx(found.probability)


def test_nor_does_a_model_of_a_number_that_is_no_better_than_chance(manifest, tmp_path):
    rows = [row | {"grade": n // 2 * 37 % 11} for n, row in enumerate(rows_of(manifest))]
    run = trained(rows, tmp_path, "task=grade")
    assert assert_withheld(run, tmp_path, Withholding.CHANCE)[0].interval is None
    with pytest.warns(UserWarning, match="no better than chance"):
        assert load(run)(decode(PATIENT).samples[0], 16000).isnan()


@pytest.mark.parametrize(
    "details",
    [
        lambda n: {"age": 60 + n // 2 % 15 if n % 2 else 20 + n // 2 % 10},
        lambda n: {"sex": "fm"[n % 2]},
        lambda n: {"age": 65 if n % 2 or n == 0 else 25},
    ],
    ids=["ages apart", "sexes apart", "one control among the patients"],
)
def test_classes_that_are_hardly_ever_alike_in_age_and_sex_allow_no_verdict(details, manifest, tmp_path):
    run = trained([row | details(n) for n, row in enumerate(rows_of(manifest))], tmp_path)
    assert metrics(run)["training_score"] > 0.95 and not load(run).card.beats_chance
    assert_withheld(run, tmp_path, Withholding.AGE_AND_SEX)


def test_six_people_in_a_class_allow_no_verdict_however_well_they_part(manifest, tmp_path):
    run = trained(rows_of(manifest)[:12], tmp_path, "split.test_fraction=0")
    found, _ = assert_withheld(run, tmp_path, Withholding.TOO_FEW)
    assert metrics(run)["training_score"] == 1 and 0.5 < found.probability < 0.9


@pytest.mark.slow
def test_the_model_file_and_the_report_agree_on_the_evidence(tmp_path):
    verdicts = []
    for draw in range(8):
        data = make_corpus(tmp_path / f"{draw}", 24, 24 * draw, severity=0.5)
        mvpd("train", *SMALL, "--data", data, "--out", data.parent / "run", "split.test_fraction=0")
        mvpd("evaluate", *SMALL, "--data", data, "--out", data.parent / "cv", "evaluation.edited_speakers=0")
        verdicts.append(load(data.parent / "run").card.beats_chance)
        assert verdicts[-1] != any("better than chance" in text for text in metrics(data.parent / "cv")["findings"])
    assert set(verdicts) == {True, False}


@pytest.fixture(scope="module")
def with_ranges(tmp_path_factory):
    """A run on enough healthy adults for their usual ranges, and on four healthy children."""
    folder = tmp_path_factory.mktemp("ranges")
    rows = rows_of(make_corpus(folder, 92))
    for row in rows[:8:2]:
        row["age"] = 7
    return trained(rows, folder, "split.test_fraction=0"), rows


def test_the_usual_ranges_are_those_of_healthy_adults_alone(with_ranges):
    run, rows = with_ranges
    controls = [extract_features(r["path"]).features["measures_hnr"] for r in rows[8:] if r["diagnosis"] == "normal"]
    found = load(run).predict_visit(PATIENT).controls.quantiles["hnr"]
    assert found == pytest.approx(np.percentile(controls, range(5, 100, 5)), abs=0.01)


@pytest.mark.parametrize("age", [7, 16])
def test_a_child_is_not_judged_as_an_adult(age, with_ranges, tmp_path):
    found, sheets = assert_withheld(with_ranges[0], tmp_path, Withholding.OTHER_AGE, age=age, sex="f")
    assert found.measures and not found.controls and not any(set("▲▼") & set(sheet) for sheet in sheets)
    assert load(with_ranges[0]).predict_visit(PATIENT, age=18).label == "dysphonic"


def test_a_model_of_children_judges_children_and_no_adult(manifest, tmp_path):
    detector = load(trained([row | {"age": 6 + n // 2 % 6} for n, row in enumerate(rows_of(manifest))], tmp_path))
    assert [detector.predict_visit(PATIENT, age=age).label for age in (8, 40, None)] == ["dysphonic", None, None]


def test_a_number_beyond_what_was_learned_is_given_as_a_bound(tmp_path):
    rows = []
    for number, severity in enumerate(np.linspace(0, 2.4, 40)):
        write_wav(tmp_path / f"{number}.wav", voice(number, severity, 0.8))
        rows.append({"path": f"{number}.wav", "speaker": number, "severity": round(29 * severity)})
    run = trained(rows, tmp_path, "task=severity", "split.test_fraction=0")
    found, sheets, history = every_front(run, tmp_path, wav(voice(500, 3.6, 0.8)))
    assert (found.status, found.value, found.beyond, found.interval[1]) == ("caution", 70, "or more", math.inf)
    assert all("70 or more" in text and "to 70" not in text for text in (*sheets, history, found.reasons[0]))
    assert "70 or more" in mvpd("predict", run, tmp_path / "a.wav").out
    mild, middling = load(run).predict([wav(voice(501, 0, 0.8)), wav(voice(502, 1.2, 0.8))])
    assert 0 <= mild.interval[0] < 5 and not mild.beyond and np.isfinite(middling.interval).all()


def test_the_result_tells_each_takes_fate_and_which_kinds_were_used(tmp_path):
    detector = load(trained(rows_of(make_visits(tmp_path, 24)), tmp_path))
    first, second = map(wav, np.split(voice(500, 3, 2), 2))
    found = detector.predict_visit([first, b"no audio", second, first])
    fates = [Fate.USED, Fate.REFUSED, Fate.USED, Fate.REPEAT]
    assert [(take.name, take.fate) for take in found.takes] == [(f"recording {n}", f) for n, f in enumerate(fates, 1)]
    assert (found.kinds, found.missing_kinds) == (["a"], ["speech"]) and "without speech" in found.reasons[-1]
    for take, alone in zip(found.takes[::2], detector.predict([first, second]), strict=True):
        assert take.answer.probability == pytest.approx(alone.probability, abs=1e-4)
        assert take.measures == pytest.approx(alone.measures, rel=1e-3)
    assert [answer.probability for answer in found.rounds] == [take.answer.probability for take in found.takes[::2]]


def test_the_page_decodes_each_take_once_and_judges_the_visit_once(run, tmp_path, monkeypatch):
    desk = Desk(tmp_path / "clinic", run)
    visit = desk.enrol("P1")
    for samples in np.split(voice(500, 3, 3), 3):
        desk.take(visit, wav(samples))
    desk, calls, outputs = Desk(tmp_path / "clinic", run), Counter(), Model.outputs
    for module in ("dataset.gating", "report.visit"):
        monkeypatch.setattr(f"mvpd_torch.{module}.decode", lambda source: calls.update(["decode"]) or decode(source))
    monkeypatch.setattr(Model, "outputs", lambda *arguments: calls.update(["model"]) or outputs(*arguments))
    assert "3 recordings that were used" in desk.read(visit) and calls == {"decode": 3, "model": 1}
    desk.read(desk.person("P1"))
    assert calls["decode"] == 3


def test_another_microphone_is_a_caution_in_every_front(manifest, tmp_path):
    run = trained([row | {"device": "Headset"} for row in rows_of(manifest)], tmp_path)
    desk = Desk(tmp_path / "clinic", run)
    visit = desk.record("P1", 500, 3, device="Laptop")
    (row,) = read_csv(mvpd("predict", run, "--data", tmp_path / "clinic", "--format=csv").out)
    texts = row["reason"], desk.read(visit), desk.read(desk.person("P1"))
    assert row["status"] == "caution" and all("Laptop, but the model learned from Headset" in text for text in texts)


def test_a_demonstration_is_not_averaged_in_with_the_patient(run, tmp_path):
    therapist, patient = voice(0, 0, 1), voice(1, 3, 1)
    uncut, detector = wav(np.concatenate([therapist, np.zeros(8000), patient])), load(run)
    in_a_file, in_a_visit = (detector.predict_visit(files) for files in (uncut, [wav(patient), wav(therapist)]))
    for found in (in_a_file, in_a_visit):
        assert (found.refusal.kind, found.probability, found.measures) == (Refusal.SEVERAL_VOICES, None, {})
    assert "recording 1 at 0.0 to 1.0 s, against recording 1 at 1.5 to 2.5 s" in in_a_file.refusal.detail
    assert in_a_visit.takes[0].measures == pytest.approx(detector.predict_visit(wav(patient)).measures, rel=1e-3)
    with pytest.raises(ValueError, match="not one voice"):
        extract_features(uncut)

    desk = Desk(tmp_path / "clinic", run)
    visit = desk.enrol("P1")
    assert [desk.take(visit, wav(samples))["kinds"] for samples in (therapist, patient)] == [["a"]] * 2
    assert all("take 1 of the held /a/, against take 2" in desk.read(page) for page in (visit, f"{visit}/record"))
    desk.send_form(f"/takes/{next(iter(desk.clinic.folder.listing().takes))}/remove")
    assert "more like disordered voices" in desk.read(visit)


def test_a_visit_of_two_voices_is_not_learned(manifest, tmp_path):
    rows = [row | {"visit": "1"} for row in rows_of(manifest)]
    for row, samples in zip(rows, (voice(0, 0, 1), voice(1, 3, 1)), strict=False):
        row |= {"speaker": "P1", "diagnosis": "benign", "path": str(tmp_path / f"{row['speaker']}.wav")}
        write_wav(tmp_path / row["path"], samples)
    excluded = read_csv(trained(rows, tmp_path) / "excluded.csv")
    assert [(row["path"], row["reason"][:13]) for row in excluded] == [
        (row["path"], "not one voice") for row in rows[:2]
    ]


def test_a_voice_without_a_period_that_can_be_followed_gets_no_measures_as_if_it_had(run):
    usual, low = (wav(0.1 * synthetic(pitch)) for pitch in (120, 55))
    whisper = whispered(synthetic(120))
    whisper = wav(0.1 * whisper / whisper.std())
    assert extract_features(usual).measures["f0_hz"] == pytest.approx(120, abs=1)
    assert extract_features(low).measures == {"f0_hz": pytest.approx(55, abs=1)}
    assert set(extract_features(whisper).measures) == {"cpp_db", "hnr_db"}
    assert [set(found.measures) for found in load(run).predict([low, whisper])] == [{"f0"}, {"cpp", "hnr"}]


def test_a_stored_model_is_held_to_todays_rules_as_far_as_its_card_shows():
    stored = read_tensors(STORED / "format_2/run/model.safetensors", "model")
    bands = {"18 to 29": {"dysphonic": 0, "normal": 16}, "60 and over": {"dysphonic": 15, "normal": 0}}
    apart = {"age": [{"source": band, "speakers": speakers, "metrics": {}} for band, speakers in bands.items()]}
    changes = {}, {"beats_chance": False}, {"speakers": {"dysphonic": 6, "normal": 6}}, {"subgroups": apart}
    cards = [unpack_model(stored._replace(info=stored.info | change))[1] for change in changes]
    expected = [None, Withholding.CHANCE, Withholding.TOO_FEW, Withholding.AGE_AND_SEX]
    assert [card.withheld and card.withheld.kind for card in cards] == expected
    assert replace(cards[1], withheld=None) == cards[0] and cards[0].stages_of_life == ["adults"]
