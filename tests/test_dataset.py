"""The one way in: reading once, the cache, identity, visits and splits."""

import shutil
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import torch

from mvpd_torch import Config, VoiceDataModule, load
from mvpd_torch.audio import decode
from mvpd_torch.config import SplitConfig
from mvpd_torch.corpus.sources.synthetic import write_wav
from mvpd_torch.dataset import cache
from mvpd_torch.runs.entry_table import pack_entries, unpack_entries
from mvpd_torch.runs.ledger import read_ledger
from mvpd_torch.tensor_file import read_tensors, write_tensors
from tests.helpers import encode, make_corpus, metrics, mvpd, read_csv, rows_of, voice, write_csv

SMALL = ("model.hidden=20", "evaluation.resamples=20")
UNFOLDED = (*SMALL, "evaluation.edited_speakers=2")
QUICK = (*UNFOLDED, "evaluation.repeats=1", "evaluation.folds=2")


def dataset(manifest, **settings):
    return VoiceDataModule(manifest, Config(**settings)).dataset


def features(manifest):
    found = dataset(manifest)
    return found.examples(found.visits).table()


@pytest.fixture
def decoded(monkeypatch):
    """Counts how often each file is decoded."""
    counts = Counter()  # besides the two voices that TensorBoard shows, which `train` reads again
    monkeypatch.setattr(torch, "get_num_threads", lambda: 1)
    monkeypatch.setattr("mvpd_torch.dataset.gating.decode", lambda source: counts.update([source]) or decode(source))
    return counts


def test_no_command_decodes_a_file_twice(cold, decoded, tmp_path):
    manifest, other = make_corpus(tmp_path / "a", 12, rate=44100), make_corpus(tmp_path / "b", 10, first=100)
    write_wav(tmp_path / "a/person001x.wav", voice(1, 3, rate=11025), 11025)
    write_wav(tmp_path / "b/person100x.wav", voice(100, rate=8000), 8000)
    for files, *command in [
        (22, "evaluate", "--data", manifest, "--external", other, "--out", tmp_path / "report", *UNFOLDED),
        (12, "train", "--data", manifest, "--out", tmp_path / "run", *SMALL),
        (10, "update", tmp_path / "run", "--data", other),
        (2, "predict", tmp_path / "run", *sorted(manifest.parent.glob("*1x.wav")), "--report", tmp_path / "pages"),
        (12, "inspect", manifest, "--copy-to", tmp_path / "copies", "--key", tmp_path / "key.csv"),
    ]:
        shutil.rmtree(cold, ignore_errors=True)
        decoded.clear()
        assert mvpd(*command).status == 0 and list(decoded.values()) == [1] * files, command[0]


@pytest.mark.parametrize("held", [0, 2**29])
def test_a_narrowed_band_gives_the_features_that_predict_computes(held, cold, tmp_path, monkeypatch):
    monkeypatch.setattr("mvpd_torch.dataset.reader.HELD_BYTES", held)
    manifest = make_corpus(tmp_path, 12, rate=44100)
    write_wav(tmp_path / "person001x.wav", voice(1, 3, rate=8000), 8000)
    mvpd("train", "--data", manifest, "--out", tmp_path / "run", *SMALL)
    rows = read_csv(tmp_path / "run/predictions.csv")
    predictions = load(tmp_path / "run").predict(tmp_path / row["path"] for row in rows)
    assert [p.probability for p in predictions] == pytest.approx([float(r["probability"]) for r in rows], abs=1e-5)


def test_the_cache_serves_by_content_and_mends_itself(cold, decoded, tmp_path):
    manifest = make_corpus(tmp_path, 10)
    first, entries = features(manifest), [sorted(cold.glob(f"{kind}/*/*")) for kind in ("gate", "features")]
    decoded.clear()
    np.testing.assert_array_equal(features(manifest), first)
    assert not decoded
    entries[0][0].write_bytes(b"")
    entries[1][1].write_bytes(entries[1][1].read_bytes()[:-1] + b"\x7f")
    for expected in (2, 0):
        decoded.clear()
        np.testing.assert_allclose(features(manifest), first, atol=1e-3)
        assert len(decoded) == expected
    write_wav(tmp_path / "person000x.wav", voice(99))
    assert (abs(features(manifest) - first).max(axis=1) > 0.01).tolist() == [True] + [False] * 9


@pytest.mark.parametrize(
    ("changed", "renewed"),
    [
        ("config.py", ["gate", "features"]),
        ("audio/gate/search.py", ["gate", "features"]),
        ("nn/features/mfcc.py", ["features"]),
        ("report/text.py", []),
    ],
)
def test_changed_code_gets_no_stale_entry(changed, renewed, cold, tmp_path, monkeypatch):
    package = shutil.copytree(cache.PACKAGE, tmp_path / "package", ignore=shutil.ignore_patterns("*.pyc"))
    monkeypatch.setattr(cache, "PACKAGE", package)
    features(manifest := make_corpus(tmp_path, 10))
    (package / changed).write_text("# something else")
    features(manifest)
    assert [kind for kind in ("gate", "features") if len(list((cold / kind).iterdir())) == 2] == renewed


def test_a_new_passband_gets_new_features(cold, tmp_path, monkeypatch):
    before = features(manifest := make_corpus(tmp_path, 10))
    monkeypatch.setattr("mvpd_torch.config.PASSBAND", 0.4)
    assert abs(features(manifest) - before).max() > 0.1


def test_worker_processes_give_the_same_features(manifest, tmp_path, monkeypatch):
    monkeypatch.setattr("mvpd_torch.dataset.reader.FILES_PER_BATCH", 7)
    tables = []
    for workers in (1, 2):
        monkeypatch.setenv("MVPD_CACHE_DIR", str(tmp_path / str(workers)))
        monkeypatch.setattr(torch, "get_num_threads", lambda workers=workers: workers)
        tables.append(features(manifest))
    np.testing.assert_allclose(*tables, atol=1e-3)


@pytest.fixture
def tangled(manifest, tmp_path):
    """A manifest with every way in which two rows can be of one person."""
    rows, samples = rows_of(manifest), [decode(row["path"]).samples[0] for row in rows_of(manifest)[:8]]
    write_wav(tmp_path / "quiet.wav", np.pad(samples[2] / 3, 999))
    encode(tmp_path / "cropped.m4a", samples[5][3000:], "ipod", "aac", 16000)
    write_wav(tmp_path / "other.wav", voice(700))
    rows += [
        rows[0] | {"speaker": "alias"},
        rows[1],
        rows[2] | {"speaker": "quiet", "path": tmp_path / "quiet.wav"},
        rows[3] | {"speaker": "confused", "diagnosis": "normal"},
        rows[4] | {"speaker": "confused", "path": tmp_path / "other.wav"},
        rows[3] | {"path": tmp_path / "third.wav"},
        rows[5] | {"speaker": "cropped", "path": tmp_path / "cropped.m4a"},
        rows[6] | {"speaker": "pending", "diagnosis": ""},
        rows[7] | {"path": "absent.wav"},
    ]
    write_wav(tmp_path / "third.wav", voice(701, 3))
    return write_csv(tmp_path / "m.csv", rows)


def test_who_is_who_is_settled_before_rows_are_dropped(tangled):
    found = dataset(tangled)
    reasons = {"duplicate": 1, "conflicting diagnoses": 2, "diagnosis not yet known": 1, "missing": 1}
    assert Counter(e.reason.kind for e in found.excluded) == reasons
    pairs = {"alias": "person000x", "quiet": "person002x", "confused": "person003x", "cropped": "person005x"}
    for seed in range(20):
        tested = {visit.details.speaker for visit in found.split(SplitConfig(0.5), seed).test}
        assert [name in tested for name in pairs] == [name in tested for name in pairs.values()]


def test_every_command_counts_the_same(tangled, tmp_path):
    mvpd("train", "--data", tangled, "--out", tmp_path / "run", "split.test_fraction=0", *SMALL)
    mvpd("evaluate", "--data", tangled, "--out", tmp_path / "report", *QUICK)
    mvpd(
        "train",
        "--data",
        write_csv(tmp_path / "few.csv", rows_of(tangled)[:20]),
        "--out",
        tmp_path / "grown",
        "split.test_fraction=0",
        *SMALL,
    )
    assert "ambiguous" in mvpd("update", tmp_path / "grown", "--data", tangled).err
    mvpd(
        "train",
        "--data",
        write_csv(tmp_path / "few.csv", rows_of(tangled)[10:30]),
        "--out",
        tmp_path / "later",
        "split.test_fraction=0",
        *SMALL,
    )
    mvpd("update", tmp_path / "later", "--data", tangled)
    sizes = [
        metrics(tmp_path / "report"),
        metrics(tmp_path / "run")["training"],
        metrics(tmp_path / "later")["training"],
    ]
    assert [(size["speakers"], size["recordings"]) for size in sizes] == [({"dysphonic": 30, "normal": 31}, 64)] * 3
    assert "30 dysphonic, 31 normal" in mvpd("inspect", tangled).out


@pytest.fixture
def visits(tmp_path):
    """Twenty people with a visit of two takes each. The first also has a later visit."""
    rows = []
    for number in range(42):
        person = number // 2 % 20
        write_wav(tmp_path / f"{number}.wav", np.split(voice(number // 2, 2 * (person % 2), 1.2), 2)[number % 2])
        diagnosis = ("normal", "benign")[person % 2] if number % 2 else ""
        rows.append(
            {"path": f"{number}.wav", "speaker": f"p{person}", "visit": 1 + number // 40, "diagnosis": diagnosis}
        )
    return write_csv(tmp_path / "visits.csv", rows)


def test_several_takes_give_one_result_everywhere(visits, tmp_path):
    run = tmp_path / "run"
    mvpd("train", "--data", visits, "--out", run, *SMALL)
    mvpd("evaluate", "--data", visits, "--out", tmp_path / "report", *QUICK)
    assert [metrics(tmp_path / "report")[count] for count in ("visits", "recordings")] == [21, 42]
    assert len(read_csv(tmp_path / "report/predictions.csv")) == 21

    unlabelled = write_csv(
        tmp_path / "u.csv", [{k: v for k, v in r.items() if k != "diagnosis"} for r in read_csv(visits)]
    )
    scored = read_csv(mvpd("predict", run, "--data", unlabelled, "--format", "csv").out)
    assert len(scored) == 21 and list(scored[0]) == [
        "visit",
        "speaker",
        "status",
        "label",
        "probability",
        "value",
        "reason",
    ]
    by_visit, detector = {(row["speaker"], row["visit"]): float(row["probability"]) for row in scored}, load(run)
    for row in read_csv(run / "predictions.csv"):
        files = [tmp_path / path for path in row["path"].split("; ")]
        (together,) = read_csv(mvpd("predict", run, *files, "--together", "--format", "csv").out)
        alone = torch.tensor([p.probability for p in detector.predict(files)], dtype=torch.float64)
        same = [by_visit[row["speaker"], row["visit"]], float(together["probability"]), alone.logit().mean().sigmoid()]
        assert len(files) == 2 and same == pytest.approx([float(row["probability"])] * 3, abs=1e-5)


def test_a_visit_with_two_diagnoses_is_left_out_and_named(visits, tmp_path):
    rows = read_csv(visits)
    rows[2]["diagnosis"] = "malignant"
    outcome = mvpd("train", "--data", write_csv(visits, rows), "--out", tmp_path / "run", *SMALL)
    assert "2.wav: conflicting diagnoses: its visit is listed as benign and as malignant" in outcome.err
    assert [row["path"] for row in read_csv(tmp_path / "run/excluded.csv")] == ["2.wav", "3.wav"]


def test_a_split_column_is_honoured(manifest, tmp_path):
    rows = [row | {"split": "Test" if index < 10 else "train"} for index, row in enumerate(rows_of(manifest))]
    for command in ("train", "evaluate"):
        mvpd(
            command,
            "--data",
            write_csv(tmp_path / "m.csv", rows),
            "--out",
            tmp_path / command,
            *QUICK if command == "evaluate" else SMALL,
        )
        assert [r["speaker"] for r in read_csv(tmp_path / command / "predictions.csv")] == [
            r["speaker"] for r in rows[:10]
        ]
    rows.append(rows[0] | {"speaker": "alias", "split": "train"})
    assert "same side" in mvpd("train", "--data", write_csv(tmp_path / "m.csv", rows), "--out", tmp_path / "no").err


@pytest.mark.slow
def test_a_ledger_holds_as_many_rows_as_a_table_may(run, tmp_path):
    entry = read_ledger(run)[0].entries[0]
    small = replace(entry.reading, fingerprints=[], features={"a": np.ones((1, 1, 2), np.float32)})
    # Long paths make 20,000 rows as large as 200,000 ordinary ones, and larger than a safetensors header may be.
    entries = [replace(entry, reading=small, recording=replace(entry.recording, path="x" * 5000))] * 20_000
    write_tensors(tmp_path / "state", "state", pack_entries(entries), {})
    assert (tmp_path / "state").stat().st_size > 100e6
    again = unpack_entries(read_tensors(tmp_path / "state", "state").arrays)
    assert (len(again), again[-1].recording, again[-1].reading.properties) == (
        20_000,
        entries[0].recording,
        small.properties,
    )


def test_cropped_copies_do_not_inflate_voiced(real_data, tmp_path):
    assert mvpd("inspect", real_data / "voiced", "--manifest", tmp_path / "m.csv").status == 0
    rows = read_csv(tmp_path / "m.csv")
    for row in rows[:]:
        samples = decode(row["path"]).samples[0, 2000:]
        write_wav(tmp_path / f"{row['speaker']}.wav", 0.9 * samples / abs(samples).max(), 8000)
        rows.append(row | {"path": f"{row['speaker']}.wav", "speaker": f"copy of {row['speaker']}"})
    found = dataset(write_csv(tmp_path / "m.csv", rows))
    assert len(rows) / 2 <= len({visit.person for visit in found.visits}) <= 1.01 * len(rows) / 2
