import shutil
import wave
from collections import Counter
from dataclasses import asdict

import numpy as np
import pytest
import torch
import yaml
from sklearn.metrics import balanced_accuracy_score, roc_auc_score
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from mvpd_torch import load, train
from mvpd_torch.config import PAPER_FEATURES, PAPER_MODEL, Config, DataConfig, ModelConfig
from mvpd_torch.corpus.opening import read_corpus
from mvpd_torch.corpus.sources.synthetic import write_wav
from tests.helpers import contents, make_corpus, metrics, mvpd, read_csv, rows_of, voice, write_csv


def test_metrics_follow_from_the_predictions(run):
    rows, results = read_csv(run / "predictions.csv"), metrics(run)
    truth, label = ([row[column] == "dysphonic" for row in rows] for column in ("truth", "label"))
    probabilities = np.array([float(row["probability"]) for row in rows])
    assert (len(rows), sum(truth), results["positive_class"]) == (12, 6, "dysphonic")
    assert results["auc"] == pytest.approx(roc_auc_score(truth, probabilities)) and results["auc"] > 0.9
    assert results["balanced_accuracy"] == pytest.approx(balanced_accuracy_score(truth, label))
    assert label == list(probabilities >= load(run).threshold)


def test_the_model_file_names_nobody(run, manifest):
    content = (run / "model.safetensors").read_bytes()
    assert not any(text.encode() in content for text in ("person0", str(manifest.parent), "network.P"))
    assert {path.stat().st_mode & 0o077 for path in [*run.rglob("*")]} == {0}


def test_the_dashboard(run):
    events = EventAccumulator(str(run / "tensorboard")).Reload()
    for tag in ("chunk/accuracy_before_learning", "chunk/update_ms", "learning_curve/test_auc"):
        assert [event.step for event in events.Scalars(tag)] == [8, 16, 24, 32, 40, 48]
    assert events.Scalars("P/trace")[-1].value < events.Scalars("P/trace")[0].value
    for name in ("auc", "balanced_accuracy"):
        assert events.Scalars(f"learning_curve/test_{name}")[-1].value == pytest.approx(metrics(run)[name])
    assert set(events.Tags()["images"]) == {
        "test/confusion_matrix",
        "test/roc",
        "test/precision_recall",
        "examples/mfcc",
    }
    assert b"model.hidden" in events.PluginTagToContent("hparams")["_hparams_/session_start_info"]


def test_the_model_never_sees_test_speakers(run, manifest, tmp_path):
    shutil.copytree(manifest.parent, tmp_path / "data")
    for number, row in enumerate(read_csv(run / "predictions.csv")):
        write_wav(tmp_path / "data" / row["path"], voice(1000 + number, 6))
    mvpd(
        "train",
        "--data",
        tmp_path / "data/manifest.csv",
        "--out",
        tmp_path / "run",
        "model.hidden=200",
        "data.chunk_size=5",
    )
    torch.testing.assert_close(load(tmp_path / "run").state_dict(), load(run).state_dict(), atol=1e-5, rtol=1e-4)


def test_the_demo_is_the_papers_shape_and_says_it_is_synthetic(tmp_path):
    trained = mvpd("train", "experiment=paper", "--out", tmp_path / "run")
    recordings = read_corpus(DataConfig()).recordings
    assert Counter(r.diagnosis == "normal" for r in recordings) == {True: 252, False: 130}
    with wave.open(recordings[0].location) as file:
        assert file.getnframes() == 5 * file.getframerate()
    assert "SYNTHETIC" in trained.out and "bandwidth is limited" not in trained.err
    assert metrics(tmp_path / "run")["synthetic"] and 0.6 < metrics(tmp_path / "run")["auc"] < 0.99
    assert "synthetic" in mvpd("predict", tmp_path / "run", recordings[0].location, "--format", "csv").out
    config = yaml.safe_load((tmp_path / "run/config.yaml").read_text())
    assert (config["model"], config["features"]) == (asdict(PAPER_MODEL), asdict(PAPER_FEATURES))


def test_awkward_paths_and_no_test_side(manifest, tmp_path):
    name = "été a=b,c(1) it's ${x}"
    data = write_csv(tmp_path / f"{name}.csv", rows_of(manifest))
    assert (
        mvpd("train", "model.hidden=20", "--data", data, "split.test_fraction=0", "--out", tmp_path / name).status == 0
    )
    assert metrics(tmp_path / name)["auc"] is None and metrics(tmp_path / name)["training"]["recordings"] == 60


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("model.hiden=3", "hiden"),
        ("-m model.hiden=3,4", "hiden"),
        ("-m model.hidden=10,many", "model.hidden=many"),
        ("data.chunk_size=0", "data.chunk_size"),
        ("seed=x", "seed"),
        ("experiment=none", "experiment"),
        ("task=cancer", "detection, structural or malignancy"),
        ("experiment=paper", "more training rows"),
        ("features.families=[x]", "features.families"),
        ("data.root=elsewhere", "--data"),
        ("model.ridge=1,2", "multirun"),
    ],
)
def test_a_mistake_gets_one_message_and_leaves_nothing(arguments, message, manifest, tmp_path):
    outcome = mvpd("train", "--data", manifest, "--out", tmp_path / "run", *arguments.split())
    assert outcome.status == 1 and message in outcome.err and not (tmp_path / "run").exists()


def test_a_run_is_never_overwritten(run, manifest):
    before = contents(run)
    assert "already holds a run" in mvpd("train", "--data", manifest, "--out", run).err and contents(run) == before


def test_a_tiny_class_stops_with_the_counts(tmp_path):
    outcome = mvpd("train", "--data", make_corpus(tmp_path, 20), "--out", tmp_path / "run", "task=malignancy")
    assert outcome.status == 1 and "3 malignant and 3 benign" in outcome.err


def test_bad_files_are_listed_and_too_many_stop_the_run(tmp_path):
    manifest = make_corpus(tmp_path, 20)
    (tmp_path / "person001x.wav").write_text("not audio")
    outcome = mvpd("train", "--data", manifest, "--out", tmp_path / "a", "model.hidden=20")
    assert outcome.status == 0 and "person001x.wav: undecodable" in outcome.err
    assert [row["path"] for row in read_csv(tmp_path / "a/excluded.csv")] == ["person001x.wav"]
    for number in (3, 5):
        write_wav(tmp_path / f"person00{number}x.wav", np.zeros(16000))
    assert "3 of 10 dysphonic recordings were refused" in mvpd("train", "--data", manifest, "--out", tmp_path / "b").err


def test_one_narrow_recording_narrows_the_band(tmp_path):
    manifest = make_corpus(tmp_path, 12, rate=44100)
    write_wav(tmp_path / "person001x.wav", voice(1, 3, rate=8000), 8000)
    outcome = mvpd("train", "--data", manifest, "--out", tmp_path / "run", "model.hidden=20")
    assert "bandwidth is limited to 3600 Hz" in outcome.err and load(tmp_path / "run").card.features.band == 3600


def test_the_learning_curve_follows_the_threshold(tmp_path):
    manifest = make_corpus(tmp_path, 60, severity=1)
    results = train(manifest, tmp_path / "run", Config(model=ModelConfig(hidden=50, sensitivity=0.1)))
    curve = (
        EventAccumulator(str(tmp_path / "run/tensorboard")).Reload().Scalars("learning_curve/test_balanced_accuracy")
    )
    assert results.metrics["sensitivity"] < 0.5 and results.auc == metrics(tmp_path / "run")["auc"]
    assert curve[-1].value == pytest.approx(results.metrics["balanced_accuracy"])


def test_the_default_on_real_voices(real_data, tmp_path):
    results = train(real_data / "svd-cohort.csv", tmp_path)
    assert results.training_score > 0.79 and results.auc > 0.75
    assert len(read_csv(tmp_path / "excluded.csv")) <= 10


def test_voiced_trains_and_few_are_refused(real_data, tmp_path):
    assert mvpd("train", "--data", real_data / "voiced", "--out", tmp_path).status == 0
    assert metrics(tmp_path)["band_hz"] == 3600 and len(read_csv(tmp_path / "excluded.csv")) <= 0.015 * 208


def test_svds_malignancy_model_gives_no_verdict(real_data, tmp_path):
    train(real_data / "svd-cohort.csv", tmp_path, Config(task="malignancy"))
    assert not load(tmp_path).card.beats_chance
