import json
import os
import shutil
import signal
import subprocess
import time
from xml.etree import ElementTree

import pytest
import torch
import yaml

from mvpd_torch.intervals import Estimate
from mvpd_torch.report.sweep_figure import Point, sweep_figure, sweep_svg
from mvpd_torch.workflows.sweep import PROBLEM_KEYS
from tests.helpers import (
    COMMAND,
    assert_same_model,
    contents,
    metrics,
    mvpd,
    mvpd_process,
    read_csv,
    rows_of,
    write_csv,
)

QUICK = ("evaluation.repeats=1", "evaluation.folds=2", "evaluation.resamples=50", "evaluation.edited_speakers=0")
OPTUNA = ("hydra/sweeper=optuna", "hydra.sweeper.n_trials=10")


def dots(axes):
    return sorted((x, y) for line in axes.lines for x, y in line.get_xydata().tolist())


def test_jobs_are_ranked_by_the_training_side(manifest, tmp_path):
    outcome = mvpd(
        "train", "model.hidden=2,5,auto", "data.chunk_size=4,64", "-m", "--data", manifest, "--out", tmp_path
    )
    rows = read_csv(tmp_path / "sweep.csv")
    scores = [round(float(row["training_score"]), 9) for row in rows]
    assert outcome.status == 0 and [row["rank"] for row in rows] == list("123456")
    assert scores == sorted(scores, reverse=True) and len(set(scores)) > 1
    assert scores == pytest.approx([metrics(tmp_path / row["job"])["training"]["left_out"]["auc"] for row in rows])
    assert "Chunk size" in (tmp_path / "sweep.svg").read_text()


@pytest.mark.parametrize("launcher", ["null", "joblib", "submitit_local"])
@pytest.mark.slow
def test_one_failing_job_does_not_end_the_others(launcher, manifest, tmp_path):
    chosen = [f"launcher={launcher}"] * (launcher != "null")
    outcome = mvpd_process(
        "train", "-m", "model.ridge=0", "model.hidden=500,10", *chosen, "--data", manifest, cwd=tmp_path
    )
    (table,) = tmp_path.glob("outputs/*/sweep.csv")
    done, failed = read_csv(table)
    assert outcome.status == 1 and "Traceback" not in outcome.err
    assert (done["model.hidden"], done["error"]) == ("10", "") and "more training rows" in failed["error"]
    assert (table.parent / done["job"] / "model.safetensors").exists()


def test_every_job_is_a_dot_and_lines_join_only_jobs_that_differ_in_one_setting():
    points = [
        Point({"task": task, "model.ridge": str(ridge)}, "auc", level + ridge / 1000, Estimate(level, 0, 1), 1)
        for task, level in (("detection", 0.8), ("malignancy", 0.3))
        for ridge in (100, 1, 10)
    ]
    by_task, by_ridge = sweep_figure(points, PROBLEM_KEYS, False).axes[:2]
    assert sorted(y for _, y in dots(by_task)) == sorted(point.training for point in points)
    assert {line.get_linestyle() for line in by_task.lines} == {"None"}
    assert {line.get_label(): line.get_xydata().tolist() for line in by_ridge.lines} == {
        f"task={task}": [[ridge, level + ridge / 1000] for ridge in (1, 10, 100)]
        for task, level in (("detection", 0.8), ("malignancy", 0.3))
    }


def test_a_search_is_scattered_and_users_words_stay_text():
    word = r"$\frac <b> -- 声"
    points = [
        Point({"model.ridge": str(1.5**n), "model.clip": str(n), "positive": word}, "auc", n / 20, Estimate(), 1)
        for n in range(20)
    ]
    axes = sweep_figure(points, PROBLEM_KEYS, True).axes[0]
    assert dots(axes) == [(1.5**n, n / 20) for n in range(20)] and axes.lines[0].get_linestyle() == "None"
    texts = list(ElementTree.fromstring(sweep_svg(points, PROBLEM_KEYS, True)).itertext())
    assert word in texts and any("SYNTHETIC" in text for text in texts)


def test_the_papers_tasks_get_one_table_with_counts_and_intervals(manifest, tmp_path):
    outcome = mvpd(
        "evaluate", "experiment=paper_tasks", "model.hidden=30", *QUICK, "--data", manifest, "--out", tmp_path
    )
    rows = read_csv(tmp_path / "sweep.csv")
    assert [(row["rank"], row["task"]) for row in rows] == [("1", t) for t in ("detection", "structural", "malignancy")]
    assert [row["speakers"] for row in rows] == ["60", "30", "20"] and "30 dysphonic, 30 normal" in outcome.out
    (line,) = (line for line in outcome.out.splitlines() if line.startswith("Sensitivity"))
    for row in rows:
        found = metrics(tmp_path / row["job"])
        wanted = found["intervals"]["sensitivity"]
        assert "{value:.3f} ({low:.3f} to {high:.3f})".format_map(wanted) in line
        assert (float(row["sensitivity_low"]), float(row["sensitivity_high"])) == (wanted["low"], wanted["high"])
        assert float(row["false_negative"]) == found["counts"]["false_negative"]
    assert "malignancy" in (tmp_path / "sweep.svg").read_text()


def test_optuna_maximises_goes_on_after_a_failure_and_repeats_no_job(manifest, tmp_path):
    search = ("train", *OPTUNA, "model.ridge=0", "model.hidden=1,10,500", "--data", manifest, "--out", tmp_path)
    outcome = mvpd(*search)
    best, worse, failed = read_csv(tmp_path / "sweep.csv")
    assert outcome.status == 1 and "Ranked by" in outcome.out and "more training rows" in failed["error"]
    saved = yaml.safe_load((tmp_path / "optimization_results.yaml").read_text())
    assert saved["best_value"] == float(best["training_score"]) > float(worse["training_score"])
    assert str(saved["best_params"]["model.hidden"]) == best["model.hidden"]


def test_a_search_resumes_with_the_same_trials(manifest, tmp_path):
    search = "model.hidden=10", "model.ridge=tag(log,interval(0.01,100))", "hydra.sweeper.n_trials=3"
    assert mvpd("train", OPTUNA[0], *search, "--data", manifest, "--out", tmp_path).status == 0
    ridges = {row["job"]: row["model.ridge"] for row in read_csv(tmp_path / "sweep.csv")}
    shutil.rmtree(tmp_path / "2")
    assert mvpd("train", "--resume", "--out", tmp_path).err.count("already done") == 2
    assert {row["job"]: row["model.ridge"] for row in read_csv(tmp_path / "sweep.csv")} == ridges


def test_a_search_in_which_every_job_fails_names_no_best(manifest, tmp_path):
    search = OPTUNA[0], "hydra.sweeper.n_trials=2", "model.ridge=0", "model.hidden=500,600"
    outcome = mvpd("train", *search, "--data", manifest, "--out", tmp_path)
    assert outcome.status == 1 and not (tmp_path / "optimization_results.yaml").exists()


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
@pytest.mark.slow
def test_an_interrupted_sweep_is_finished_and_no_job_runs_twice(stop, manifest, run, tmp_path):
    out, settings = tmp_path / "sweep", ("-m", "model.hidden=10,20,30,200", "data.chunk_size=8")
    command = [*COMMAND, "train", *settings, "--data", manifest.name, "--out", str(out)]
    with subprocess.Popen(command, cwd=manifest.parent, stderr=subprocess.PIPE, text=True) as process:
        while not (out / "1/job.json").exists() and process.poll() is None:
            time.sleep(0.005)
        process.send_signal(stop)
        assert ("--resume" in process.communicate()[1]) == (stop == signal.SIGINT)
    first = contents(out / "0")
    assert not (out / "3/metrics.json").exists()
    assert "add --resume" in mvpd("train", *settings, "--data", manifest, "--out", out).err
    again = (*settings, "--data", manifest) if stop == signal.SIGKILL else ()
    assert mvpd("train", "--resume", "--out", out, *again).status == 0
    assert sorted(row["job"] for row in read_csv(out / "sweep.csv") if row["rank"]) == list("0123")
    assert contents(out / "0") == first
    assert_same_model(out / "3", run)


def test_a_sweep_is_not_resumed_with_other_settings_or_data(manifest, tmp_path):
    data, out = write_csv(tmp_path / "m.csv", rows_of(manifest)), tmp_path / "sweep"
    assert "no sweep to resume" in mvpd("train", "--resume", "--out", out).err
    assert mvpd("train", "-m", "model.hidden=10", "--data", data, "--out", out).status == 0
    before = contents(out)
    for other in (["train", "model.hidden=20"], ["train", "--data", manifest], ["evaluate"]):
        assert "began with other" in mvpd(*other, "--resume", "--out", out).err
    write_csv(data, rows_of(manifest)[:40])
    assert "has changed since" in mvpd("train", "--resume", "--out", out).err and contents(out) == before


def test_a_failed_job_is_tried_again(manifest, tmp_path):
    mvpd("train", "-m", "model.hidden=10", "--data", manifest, "--out", tmp_path)
    shutil.rmtree(tmp_path / "0")
    (tmp_path / "0").mkdir()
    (tmp_path / "0/job.json").write_text(json.dumps({"overrides": {"model.hidden": "10"}, "error": "disk full"}))
    assert mvpd("train", "--resume", "--out", tmp_path).status == 0
    assert [(row["job"], row["error"]) for row in read_csv(tmp_path / "sweep.csv")] == [("0", "")]


@pytest.mark.parametrize("stray_checkpoint", [False, True])
def test_train_under_slurms_variables(stray_checkpoint, manifest, run, tmp_path, monkeypatch):
    slurm = {"NTASKS": "4", "JOB_ID": "7", "JOB_NAME": "voices", "PROCID": "2", "LOCALID": "2", "NODEID": "0"}
    monkeypatch.setattr(os, "environ", os.environ | {f"SLURM_{name}": value for name, value in slurm.items()})
    monkeypatch.chdir(tmp_path)
    if stray_checkpoint:  # Lightning resumes from any such file in its root folder
        torch.save({"of": "another program"}, "hpc_ckpt_1.ckpt")
    assert mvpd("train", "--data", manifest, "--out", "run", "model.hidden=200", "data.chunk_size=8").status == 0
    assert_same_model(tmp_path / "run", run)


def test_tensorboard_names_each_job_by_its_settings(manifest, tmp_path):
    mvpd("train", "-m", "model.hidden=10,20", "augmentation.copies=0", "--data", manifest, "--out", tmp_path)
    mvpd("update", tmp_path / "1", "--refit")
    names = [path.parent.relative_to(tmp_path).as_posix() for path in sorted(tmp_path.rglob("*tfevents*"))]
    assert names == ["0/tensorboard/copies=0,hidden=10", *["1/tensorboard/copies=0,hidden=20"] * 2]
