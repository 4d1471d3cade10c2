"""The result comes from the voice, and the figures say when it may not."""

import numpy as np
import pytest
import torch
from scipy import signal

from mvpd_torch import Config, VoiceDataModule, load
from mvpd_torch.audio import decode
from mvpd_torch.audio.edits import EDITS
from mvpd_torch.corpus.sources.synthetic import write_wav
from mvpd_torch.evaluation.robustness import UNEDITED, robustness
from mvpd_torch.nn.familiarity import Familiarity
from mvpd_torch.tasks import ScoredTwoClasses
from tests.helpers import encode, make_corpus, metrics, mvpd, read_csv, rows_of, voice, write_csv

SMALL = ("model.hidden=100", "evaluation.resamples=100")
UNFOLDED = (*SMALL, "evaluation.edited_speakers=0")
QUICK = {"train": SMALL, "evaluate": (*UNFOLDED, "evaluation.repeats=1")}


def test_copies_follow_from_the_content_and_the_seed(tmp_path, monkeypatch):
    def features(manifest, seed):
        monkeypatch.setenv("MVPD_CACHE_DIR", str(tmp_path / f"{manifest.stem}{seed}"))
        dataset = VoiceDataModule(manifest, Config(seed=seed)).dataset
        return np.concatenate([entry.reading.features["a"] for entry in dataset.entries])

    rows = rows_of(manifest := make_corpus(tmp_path, 10))
    renamed = [row | {"speaker": f"x{row['speaker']}"} for row in rows[::-1]]
    first, reseeded = features(manifest, 0), features(manifest, 1)
    np.testing.assert_allclose(features(write_csv(tmp_path / "m.csv", renamed), 0)[::-1], first, atol=5e-3)
    assert first.shape[1] == 3 and (abs(first - reseeded).max(axis=2) > 0.05).tolist() == [[False, True, True]] * 10


def test_copies_steady_the_model(manifest, run, tmp_path):
    mvpd("train", "--data", manifest, "--out", tmp_path / "plain", "model.hidden=200", "augmentation.copies=0")
    clean = np.stack([voice(seed, 1.5) for seed in range(200, 220)])
    noise = np.random.default_rng(0).normal(size=clean.shape) * clean.std(axis=1, keepdims=True) / 20
    edited = signal.sosfilt(signal.butter(4, 100, "highpass", fs=16000, output="sos"), clean + noise)

    def movement(folder):
        detector = load(folder)
        scores = [detector.model.branches["a"](detector.features(torch.tensor(x)))[:, 0] for x in (clean, edited)]
        return (scores[0] - scores[1]).abs().mean() / scores[0].std()

    assert movement(run) < movement(tmp_path / "plain") / 2


def test_the_table_counts_flips_and_refusals():
    decisions = np.array([[1, 0], [1, 1], [1, 1], [1, -1], [0, 1], [0, 1], [0, 0], [0, 0], [-1, 1]]).repeat(
        [1, 11], axis=1
    )
    answers = (ScoredTwoClasses.of(np.arange(9) < 4, said, said > 0, 1.0 * (said >= 0)) for said in decisions.T)
    row = robustness(dict(zip([UNEDITED, *EDITS], answers, strict=True)), np.arange(9))["office"]
    found = row.flipped.value, *row.changes.values(), row.refused, row.speakers
    assert found == pytest.approx((3 / 7, -1 / 3, -2 / 4, 1 / 8, 8))


def test_familiarity_is_a_mahalanobis_distance_that_spares_the_severe_and_describes_nobody():
    random = torch.Generator().manual_seed(0)
    directions = torch.randn(3, 40, generator=random)

    def voices(count, severity=1.0):
        return severity * torch.randn(count, 3, generator=random) @ directions + 0.4 * torch.randn(
            count, 40, generator=random
        )

    learned, familiarity = voices(2000), Familiarity(40)
    familiarity.fit(learned[:, None], torch.ones(2000), torch.arange(2000))
    assert familiarity.refuses(voices(2000)).double().mean() < 0.005 and not familiarity.refuses(voices(50, 2.5)).any()
    assert familiarity.refuses(voices(200) + 1.5 * torch.randn(40, generator=random)).all()
    familiarity.allowance.zero_()
    new = voices(200).double() - learned.mean(0)
    exact = ((new @ learned.double().T.cov().inverse()) * new).mean(1).sqrt()
    assert np.corrcoef(familiarity(new + learned.mean(0)), exact)[0, 1] > 0.85

    few = Familiarity(40)  # with fewer people than features, a full covariance would hold each of them
    few.fit(learned[:30, None], torch.ones(30), torch.arange(30))
    assert torch.linalg.matrix_rank(few.factors) == 3


def phone(samples):
    """A narrow, peaky response, as from a poor microphone."""
    for centre in (500, 1800, 3000, 5000):
        samples = signal.lfilter(*signal.iirnotch(centre, 0.8, 16000), samples)
    return 0.5 * samples / abs(samples).max()


def test_an_external_test_scores_what_predict_refuses_and_counts_it(manifest, tmp_path):
    external = make_corpus(tmp_path, 20, first=200)
    write_wav(tmp_path / "person200x.wav", (voice(200) * 20).clip(-1, 1))
    noise = np.random.default_rng(0).normal(0, voice(201).std() / 5, 48000)
    write_wav(tmp_path / "person201x.wav", (noise + np.pad(voice(201), 16000)) / 2)
    write_wav(tmp_path / "person202x.wav", phone(voice(202)))
    mvpd("evaluate", "--data", manifest, "--external", external, "--out", tmp_path / "out", *UNFOLDED)
    mvpd("train", "--data", manifest, "--out", tmp_path / "run", *SMALL, "split.test_fraction=0")
    predictions = load(tmp_path / "run").predict(row["path"] for row in rows_of(external))
    assert [p.refusal.kind for p in predictions if p.refusal] == ["clipped", "noisy", "unfamiliar"]
    results = metrics(tmp_path / "out")
    assert (results["visits"], results["predict_would_refuse"]) == (20, 3)
    assert any("would refuse 3 of the 20" in finding for finding in results["findings"])


def as_m4a(row, folder):
    file = encode(folder / f"{row['speaker']}.m4a", decode(row["path"]).samples, "ipod", "aac", 16000)
    return row | {"path": file}


def test_a_codec_that_goes_with_the_class_is_found_by_every_command(tmp_path):
    rows = rows_of(make_corpus(tmp_path, 30, severity=0))
    data = write_csv(
        tmp_path / "m.csv", [row if row["diagnosis"] == "normal" else as_m4a(row, tmp_path) for row in rows]
    )
    for command in ("evaluate", "train"):
        assert (
            "codec, sample rate and bandwidth"
            in mvpd(command, "--data", data, "--out", tmp_path / command, *QUICK[command]).out
        )
    assert any("codec" in finding for finding in load(tmp_path / "train").card.findings)
    lines = [line.split() for line in mvpd("inspect", data).out.splitlines()]
    assert ["codec", "aac", "(lossy)", "5", "5", "5", "0"] in lines


def test_one_lossy_file_does_not_switch_off_the_check(manifest, tmp_path):
    rows = rows_of(manifest)[:20]
    for lossy, expected in ((1, True), (10, False)):
        data = write_csv(tmp_path / "m.csv", [as_m4a(row, tmp_path) for row in rows[:lossy]] + rows[lossy:])
        mvpd("train", "--data", data, "--out", tmp_path / str(lossy), *SMALL, "split.test_fraction=0")
        (prediction,) = load(tmp_path / str(lossy)).predict(tmp_path / "person000x.m4a")
        assert ("lossy" in [caution.kind for caution in prediction.cautions]) == expected


def test_real_voices_keep_their_labels_and_phones_are_refused(real_data, tmp_path):
    mvpd("train", "--data", real_data / "svd-cohort.csv", "--out", tmp_path)
    detector, rows = load(tmp_path), read_csv(tmp_path / "predictions.csv")
    flips, random = [], np.random.default_rng(0)
    for row in rows:
        audio = decode(real_data / row["path"])
        samples = audio.samples[0]
        cut = signal.sosfilt(signal.cheby1(3, 1, 80, "highpass", fs=audio.rate, output="sos"), samples)
        noisy = samples + random.normal(0, samples.std() / 31.6, len(samples))
        clean, *edited = detector.assess(np.stack([samples, cut, noisy]), audio.rate)
        flips.append([clean.label is None, *(found.label != clean.label for found in edited)])
    refused, *flipped = np.mean(flips, axis=0)
    assert refused <= 0.015 and max(flipped) <= 0.08  # 6%, and the sampling error of 208 speakers
    phones = detector.predict(sorted((real_data / "sounds/a").iterdir()))
    assert np.mean([p.status == "refused" for p in phones]) > 0.8
