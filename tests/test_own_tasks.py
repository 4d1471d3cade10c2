"""A researcher's own column and own split, through the commands."""

import json
import re
import shutil
from xml.etree import ElementTree

import numpy as np
import pytest
from scipy.stats import pearsonr
from sklearn.metrics import balanced_accuracy_score
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from mvpd_torch import Config, MvpdError, load
from mvpd_torch.corpus.recording import Recording
from mvpd_torch.corpus.sources.synthetic import write_wav
from mvpd_torch.report import figures
from mvpd_torch.tasks.from_column import infer_task
from tests.helpers import assert_same_model, contents, learned, metrics, mvpd, read_csv, voice, write_csv

SMALL = ("model.hidden=60", "augmentation.copies=0", "evaluation.resamples=50")
FOLDS = (*SMALL, "evaluation.edited_speakers=0")
ONCE = (*SMALL, "evaluation.edited_speakers=2", "evaluation.repeats=1", "evaluation.folds=3")
GRADES = ("none", "<b>mild$", "=severe$")


@pytest.fixture(scope="module")
def rows(tmp_path_factory):
    folder, made = tmp_path_factory.mktemp("own"), []
    for number in range(48):
        severity = number % 3 * 2 + number % 5 / 10
        write_wav(folder / f"{number}.wav", voice(number, severity, 0.6))
        made.append(
            {
                "path": str(folder / f"{number}.wav"),
                "speaker": f"p{number}",
                "diagnosis": "ALS" if number % 3 == 2 else "Control",
                "Severity": f"{20 * severity:.1f}".replace(".", ","),
                "grade": GRADES[number % 3],
                "site": "ABC"[number // 16],
                "date": f"{2020 + number // 12}-06-01",
                "age": 20 + number * 7 % 50,
                "sex": "fm"[number % 2],
                "name": f"Secret {number}",
            }
        )
    return made


def run(command, rows, out, *settings):
    outcome = mvpd(command, "--data", write_csv(out.with_suffix(".csv"), rows), "--out", out, *settings)
    assert outcome.status == 0, outcome.err
    return outcome


def task_of(values, each=5, **settings):
    cells = [value for value in values for _ in range(each)]
    recordings = [Recording(f"{n}.wav", "", str(n), other_columns={"x": cell}) for n, cell in enumerate(cells)]
    return infer_task(Config("x", **settings), recordings)


@pytest.mark.parametrize(
    ("values", "settings", "kind", "classes"),
    [
        (["1", "0", "1.0"], {}, "two classes", ["0", "1"]),
        (["Yes", "no", "yes", "Yes", "?"], {}, "two classes", ["no", "Yes"]),
        (["+", "-"], {}, "two classes", ["-", "+"]),
        (["PD", "PD", "ALS"], {}, "two classes", ["PD", "ALS"]),
        (["PD", "ALS"], {"positive": "pd"}, "two classes", ["ALS", "PD"]),
        (["PD", "ALS", "MS"], {"positive": "ALS"}, "two classes", ["not ALS", "ALS"]),
        (["mild", "none", "severe", "-"], {}, "several classes", ["none", "mild", "severe"]),
        (["10", "2", "1,5", "unknown"], {}, "number", ["all"]),
        (["10", "2", "1"], {"task_type": "classes"}, "several classes", ["1", "2", "10"]),
        (["0", "1"], {"task_type": "number"}, "number", ["all"]),
    ],
)
def test_the_type_is_inferred_or_set(values, settings, kind, classes):
    task = task_of(values, **settings)
    assert (kind, classes) == (task.TYPE, task.classes)


@pytest.mark.parametrize(
    ("values", "settings", "message"),
    [
        (["1", "2", "3", "4", "4o"], {}, r"'4o' is not a number \(5 row"),
        (["1", "20", "35", "999"], {}, "'999' looks like a code for a missing value"),
        (["950", "800", "1,234"], {}, "thousands separator"),
        (["a", "b"], {"positive": "c"}, r"positive=c is not in the column x, which has a \(5\), b"),
        (["a"], {}, "needs 2 to 30 classes"),
        (["1", "2", "3"], {"task_type": "number", "positive": "1"}, "positive= names a class"),
    ],
)
def test_a_column_that_cannot_be_a_task_gives_one_message(values, settings, message):
    with pytest.raises(MvpdError, match=message):
        task_of(values, **settings)


def test_one_unknown_diagnosis_is_one_line(rows, tmp_path):
    error = mvpd("train", "--data", write_csv(tmp_path / "m.csv", rows), "--out", tmp_path / "run").err
    assert error.count("'ALS'") == 1 and "and 11 more" in error and "task=diagnosis" in error
    assert "16 ALS, 32 Control" in mvpd("inspect", tmp_path / "m.csv", "--task", "diagnosis").out
    assert "no column for sverity" in mvpd("train", "--data", tmp_path / "m.csv", "task=sverity").err


def test_two_classes_keep_their_own_names(rows, tmp_path):
    outcome = run("evaluate", rows, tmp_path / "out", "task=diagnosis", *ONCE)
    page = (tmp_path / "out/report.html").read_text()
    assert "ALS is positive" in outcome.err and "ignored: Severity, grade, site, name" in outcome.err
    assert "<h1>ALS against Control" in page and "ysphonic" not in page and "doi:10.1186/s40463-023-00661-6" in page
    results = metrics(tmp_path / "out")
    assert results["auc"] > 0.85 and results["subgroups"]["sex"][0]["intervals"]["sensitivity"]["low"] < 0.7
    assert len(results["importance"]["families"]) == 7 and len(results["importance"]["measures"]) == 5
    assert [point["speakers"] for point in results["learning_curve"]] == pytest.approx([16, 32], abs=1)


def test_several_classes_are_evaluated(rows, tmp_path):
    outcome = run("evaluate", [rows[0] | {"grade": "mlid"}, *rows[1:]], tmp_path / "out", "task=grade", *ONCE)
    held_out, results = read_csv(tmp_path / "out/predictions.csv"), metrics(tmp_path / "out")
    assert "left out: mlid (1)" in outcome.err and len(held_out) == 47 and results["auc"] > 0.8
    truth, labels = ([row[key].lstrip("'") for row in held_out] for key in ("truth", "label"))
    assert results["balanced_accuracy"] == pytest.approx(balanced_accuracy_score(truth, labels))
    assert [r["probability"] for r in held_out] == [
        r[f"probability_{c}"] for r, c in zip(held_out, labels, strict=True)
    ]
    assert "<b>mild" not in (tmp_path / "out/report.html").read_text()


def test_a_number_is_evaluated(rows, tmp_path):
    run("evaluate", rows, tmp_path / "out", "task=severity", *ONCE)
    held_out, results = read_csv(tmp_path / "out/predictions.csv"), metrics(tmp_path / "out")
    truth, value, low, high = (np.array([float(r[key]) for r in held_out]) for key in ("truth", "value", "low", "high"))
    assert results["pearson_r"] == pytest.approx(pearsonr(truth, value)[0]) and results["pearson_r"] > 0.8
    assert results["coverage"] == pytest.approx(np.mean((low <= truth) & (truth <= high))) and low.min() >= 0
    assert "linear_regression" in results["comparisons"] and "rmse_change" in results["robustness"]["office"]
    assert "AUC" not in re.sub("<img.*?>", "", (tmp_path / "out/report.html").read_text())


@pytest.mark.parametrize(
    "settings", [["task=severity"], ["task=grade"], ["task=diagnosis", "model.balance_age_sex=true"]]
)
def test_update_and_forget_equal_training_anew(settings, rows, tmp_path):
    rows = [row | {"split": "test" if index < 9 else "train"} for index, row in enumerate(rows)]
    wrong = rows[12] | {key: rows[14][key] for key in ("Severity", "grade", "diagnosis")}
    waiting = rows[13] | dict.fromkeys(("Severity", "grade", "diagnosis"), "")
    run("train", [*rows[:12], wrong, waiting, *rows[14:40]], tmp_path / "run", *settings, *SMALL)
    run("train", rows, tmp_path / "all", *settings, *SMALL)
    run("train", rows[:-1], tmp_path / "without", *settings, *SMALL)
    outcome = mvpd("update", tmp_path / "run", "--data", tmp_path / "all.csv")
    assert "9 new visit(s) and " in outcome.out and "unknown is now" in outcome.out, outcome
    assert not any(b"Secret" in content for content in contents(tmp_path / "run").values())
    before = metrics(tmp_path / "run")["training_score"]
    assert before == pytest.approx(metrics(tmp_path / "all")["training_score"], abs=0.05)
    mvpd("update", tmp_path / "run", "--refit")
    assert_same_model(tmp_path / "run", tmp_path / "all")
    mvpd("forget", tmp_path / "run", "--speaker", "p47")
    assert_same_model(tmp_path / "run", tmp_path / "without")


def test_a_refit_takes_in_a_new_class_and_forget_drops_an_emptied_one(rows, tmp_path):
    severe = [row for row in rows if row["grade"] == GRADES[2]]
    others = [row for row in rows if row not in severe]
    run("train", others, tmp_path / "run", "task=grade", "split.test_fraction=0", *SMALL)
    data = write_csv(tmp_path / "more.csv", others + severe[:5])
    assert "outside the task: =severe$" in mvpd("update", tmp_path / "run", "--data", data).err
    assert mvpd("update", tmp_path / "run", "--refit").status == 0 and len(learned(tmp_path / "run")) == 37
    for row in severe[:3]:
        assert mvpd("forget", tmp_path / "run", "--speaker", row["speaker"]).status == 0
    assert len(load(tmp_path / "run").card.task.classes) == 2


def test_predictions_and_the_dashboard_fit_the_task(rows, tmp_path):
    for task, tag, image in (("severity", "Correlation", "agreement"), ("grade", "AUC", "confusion_matrix")):
        run("train", rows, tmp_path / task, f"task={task}", *SMALL)
        tags = EventAccumulator(str(tmp_path / task / "tensorboard")).Reload().Tags()
        assert min(tags["scalars"]) == f"{tag}/test speakers" and f"test/{image}" in tags["images"]
        tested = read_csv(tmp_path / task / "predictions.csv")[0]
        (found,) = load(tmp_path / task).predict(tested["path"])
        arguments = tested["path"], "--together", "--format", "json", "--report", tmp_path / "pages"
        (row,) = json.loads(mvpd("predict", tmp_path / task, *arguments).out)
        if task == "severity":
            expected = [float(tested[key]) for key in ("value", "low", "high")]
            assert [row["value"], *found.interval] == pytest.approx(expected, abs=1e-3) and row["label"] is None
        else:
            assert row["probability"] == found.probabilities[found.label] and row["value"] is None
            assert row["probability"] == pytest.approx(float(tested["probability"]), abs=1e-4)


def test_a_split_by_date_learns_nothing_later_and_tests_nobody_known(rows, tmp_path):
    rows = [rows[0] | {"speaker": "p47"}, *rows[1:]]  # someone who returns
    for command, settings in (("train", SMALL), ("evaluate", FOLDS)):
        run(command, rows, tmp_path / command, "task=diagnosis", "split.test_from=2023-01-01", *settings)
        assert [r["path"] for r in read_csv(tmp_path / command / "predictions.csv")] == [r["path"] for r in rows[36:]]
    assert [entry.recording.path for entry in learned(tmp_path / "train")] == [row["path"] for row in rows[1:36]]
    assert "unchanged" in mvpd("update", tmp_path / "train", "--data", tmp_path / "train.csv").out
    data = write_csv(tmp_path / "m.csv", [rows[0] | {"date": ""}, *rows[1:]])
    assert "1 have none" in mvpd("train", "--data", data, "task=grade", "split.test_from=2023-01-01", *SMALL).err


def test_each_site_is_tested_by_a_model_of_the_others(rows, tmp_path):
    rows = [rows[0] | {"speaker": "p47"}, rows[1] | {"site": " a"}, *rows[2:]]  # p47 is at two sites
    run("evaluate", rows, tmp_path / "out", "task=severity", "evaluation.leave_out=Site", *FOLDS)
    last = [row for row in read_csv(tmp_path / "out/predictions.csv") if row["fold"] == "2"]
    run("train", rows[1:32], tmp_path / "run", "task=severity", "split.test_fraction=0", *SMALL)
    expected = [found.value for found in load(tmp_path / "run").predict(row["path"] for row in rows[32:])]
    assert [float(row["value"]) for row in last] == pytest.approx(expected, abs=1e-3)
    assert [row["group"] for row in metrics(tmp_path / "out")["subgroups"]["Site"]] == ["A", "B", "C"]
    data = write_csv(tmp_path / "m.csv", [row | {"site": row["diagnosis"]} for row in rows])
    assert (
        "decides the class"
        in mvpd("evaluate", "--data", data, "task=diagnosis", "evaluation.leave_out=site", *FOLDS).err
    )


def test_bare_names_are_found_in_an_audio_folder(rows, tmp_path):
    for index, row in enumerate(rows):
        (folder := tmp_path / "audio" / row["site"]).mkdir(parents=True, exist_ok=True)
        shutil.copy(row["path"], folder / f"{index}.WAV")
    bare = [row | {"path": f"{index}.wav" if index % 2 else index} for index, row in enumerate(rows)]
    run("train", bare, tmp_path / "bare", "--audio", tmp_path / "audio", "task=severity", *SMALL)
    run("train", rows, tmp_path / "whole", "task=severity", *SMALL)
    assert_same_model(tmp_path / "bare", tmp_path / "whole")
    shutil.copy(rows[1]["path"], tmp_path / "audio/0.wav")
    assert "write more of its path" in mvpd("update", tmp_path / "bare", "--data", tmp_path / "bare.csv").err


@pytest.mark.parametrize("task", ["vhi", "Smoker", "diagnosis"])
def test_voiceds_questionnaires_are_tasks(task, real_data, tmp_path):
    assert mvpd("train", "--data", real_data / "voiced", "--out", tmp_path, f"task={task}", *SMALL).status == 0
    results = metrics(tmp_path)
    assert results["task_type"] == ("number" if task == "vhi" else "several classes") and results["visits"] > 30


def test_a_model_quotes_no_correlation_from_two_test_speakers(rows, tmp_path):
    run("train", rows[:12], tmp_path / "run", "task=severity", *SMALL[:2])
    performance = load(tmp_path / "run").card.performance
    assert metrics(tmp_path / "run")["speakers"] == {"all": 2}
    assert performance.speakers == {"all": 12} and abs(performance.metrics["pearson_r"]) < 0.9999


@pytest.mark.filterwarnings("error")
def test_a_figure_keeps_class_names_in_any_script():
    svg = figures.as_svg(figures.confusion(np.eye(3), ["正常", "$a$", "b\x07"], False))
    assert {"正常", "$a$", "b\\x07"} <= set(ElementTree.fromstring(svg).itertext())
