import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from mvpd_torch import load
from mvpd_torch.corpus.sources.synthetic import write_wav
from tests.helpers import make_corpus, metrics, mvpd, read_csv, rows_of, voice, write_csv

SMALL = ("model.hidden=200", "evaluation.resamples=200")
QUICK = (*SMALL, "evaluation.edited_speakers=0")


def evaluate(data, out, *settings):
    once = [] if "--external" in settings else ["evaluation.repeats=1"]
    outcome = mvpd("evaluate", "--data", data, "--out", out, *QUICK, *once, *settings)
    assert outcome.status == 0, outcome.err
    return outcome, metrics(out)


def test_a_fold_is_the_model_that_train_makes(manifest, tmp_path):
    evaluate(manifest, tmp_path / "cv")
    fold = [row for row in read_csv(tmp_path / "cv/predictions.csv") if row["fold"] == "2"]
    rest = [row for row in rows_of(manifest) if row["speaker"] not in {row["speaker"] for row in fold}]
    mvpd(
        "train",
        "--data",
        write_csv(tmp_path / "m.csv", rest),
        "--out",
        tmp_path / "run",
        *SMALL,
        "split.test_fraction=0",
    )
    predictions = load(tmp_path / "run").predict(manifest.parent / row["path"] for row in fold)
    assert [p.probability for p in predictions] == pytest.approx([float(row["probability"]) for row in fold], abs=1e-5)


def test_the_report(manifest, tmp_path):
    rows = [
        row | dict.fromkeys(("device", "race"), "<script>$x^" if index < 12 else "B")
        for index, row in enumerate(rows_of(manifest))
    ]
    settings = "evaluation.repeats=2", "evaluation.prevalence=0.05", "evaluation.edited_speakers=6"
    _, results = evaluate(write_csv(tmp_path / "person.csv", rows), tmp_path / "out", *settings)
    held_out = read_csv(tmp_path / "out/predictions.csv")
    folds = [held_out[start : start + 12] for start in range(0, 120, 12)]
    aucs = [roc_auc_score([r["truth"] == "dysphonic" for r in f], [float(r["probability"]) for r in f]) for f in folds]
    assert len(held_out) == 120 and results["auc"] == pytest.approx(np.mean(aucs))
    assert set(results["comparisons"]) == {"paper_recipe", "svm", "decision_tree", "naive_bayes"}
    assert (len(results["robustness"]), results["robustness"]["office"]["speakers"]) == (11, 6)
    assert results["findings"] == [] and results["confounds"]["matched"]["auc"]["value"] > 0.9
    assert [cell["small"] for cell in results["subgroups"]["device"]] == [False, True]
    found, false = 0.05 * results["sensitivity"], 0.95 * (1 - results["specificity"])
    assert results["predictive_values"]["positive"]["value"] == pytest.approx(found / (found + false))
    page = (tmp_path / "out/report.html").read_text()
    assert "&lt;script&gt;" in page and not any(text in page for text in ("<script", "person0", "person.csv", "://"))
    assert len(list((tmp_path / "out/figures").glob("*.svg"))) == 8


def test_repeated_takes_with_random_labels_give_chance(tmp_path):
    random, rows = np.random.default_rng(0), []
    for speaker in range(60):
        long = voice(speaker, random.normal(), 4 if speaker == 0 else 1.5)
        for take in range(8 if speaker == 0 else 3):
            write_wav(tmp_path / f"{speaker}-{take}.wav", long[take * 8000 :][:8000])
            rows.append({"path": f"{speaker}-{take}.wav", "speaker": speaker, "diagnosis": ("no", "bn")[speaker % 2]})
    outcome, results = evaluate(write_csv(tmp_path / "m.csv", rows), tmp_path / "out")
    assert results["auc"] < 0.65 and "not shown to be better than chance" in outcome.out
    held_out = read_csv(tmp_path / "out/predictions.csv")
    assert len({(row["speaker"], row["fold"]) for row in held_out}) == 60
    weights = [1 / (8 if row["speaker"] == "0" else 3) for row in held_out]
    assert results["accuracy"] == pytest.approx(
        np.average([r["truth"] == r["label"] for r in held_out], weights=weights)
    )


def test_age_that_carries_the_label_is_the_finding(tmp_path):
    rows = rows_of(make_corpus(tmp_path, 60, severity=0))
    rows = [row | {"age": 20 + index % 17 + 25 * (index % 2)} for index, row in enumerate(rows)]
    outcome, results = evaluate(write_csv(tmp_path / "m.csv", rows), tmp_path / "out")
    page = (tmp_path / "out/report.html").read_text()
    assert (
        "Age and sex alone beat the model" in outcome.out and results["confounds"]["age_and_sex"]["auc"]["value"] > 0.99
    )
    assert page.index("Age and sex alone beat the model") < page.index("<h2>")
    assert (
        "Age and sex alone beat the model"
        in mvpd("train", "--data", tmp_path / "m.csv", "--out", tmp_path / "run", *SMALL).out
    )


def test_an_external_corpus_meets_a_frozen_model_in_the_common_band(manifest, tmp_path):
    rows = rows_of(make_corpus(tmp_path, 20, first=200, rate=8000))
    external = write_csv(tmp_path / "e.csv", [*rows, rows_of(manifest)[0] | {"speaker": "again"}])
    _, results = evaluate(manifest, tmp_path / "out", "--external", external)
    assert (results["band_hz"], results["recordings"]) == (3600, 20)
    mvpd(
        "train",
        "--data",
        manifest,
        "--out",
        tmp_path / "run",
        *SMALL,
        "split.test_fraction=0",
        "features.sample_rate=8000",
    )
    expected = [p.probability for p in load(tmp_path / "run").predict(row["path"] for row in rows)]
    assert [float(r["probability"]) for r in read_csv(tmp_path / "out/predictions.csv")] == pytest.approx(
        expected, abs=1e-5
    )
