"""`mvpd features` and `extract_features`."""

import re

import numpy as np
import pytest
import torch

from mvpd_torch import Features, MvpdError, extract_features, load
from mvpd_torch.config import FeatureConfig
from mvpd_torch.corpus.sources.synthetic import vowel, write_wav
from mvpd_torch.corpus.sources.synthetic_speech import speech
from mvpd_torch.errors import RefusedError
from mvpd_torch.nn.features.extractor import FAMILIES
from tests.helpers import learned, mvpd, read_csv, write_csv

MEASURES = ["f0_hz", "cpp_db", "hnr_db", "jitter_percent", "shimmer_percent"]


def held(f0=150, rate=16000, seconds=1.0):
    return vowel(np.random.default_rng(0), f0, 0.0, seconds, rate)


def table(data, out, *settings):
    outcome = mvpd("features", "--data", data, "--out", out, *settings)
    assert outcome.status == 0, outcome.err
    return read_csv(out)


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mixed")
    write_wav(folder / "speech.wav", speech(np.random.default_rng(0), 120, 0, 2.0))
    write_wav(folder / "one.wav", held(200, 44100), 44100)
    write_wav(folder / "two.wav", np.concatenate([held(100, seconds=1.5), np.zeros(16000), held(144, seconds=1.5)]))
    (folder / "broken.wav").write_text("not audio")
    kinds = {"speech.wav": "speech", "one.wav": "a", "two.wav": "a", "broken.wav": "a", "absent.wav": "a"}
    return write_csv(folder / "m.csv", [{"path": path, "speaker": "=1+1", "kind": k} for path, k in kinds.items()])


def test_a_row_for_every_recording_whatever_its_kind_takes_or_fault(mixed, tmp_path):
    spoken, one, two, broken, absent = rows = table(mixed, tmp_path / "f.csv")
    assert list(one)[:8] == ["path", "speaker", "status", *MEASURES] and one["speaker"] == "'=1+1"
    assert (float(one["f0_hz"]), float(two["f0_hz"])) == pytest.approx((200, 120), rel=0.02)
    assert [row["takes"] for row in rows] == list("11200") and one["status"] == "measured"
    for row, reason in ((broken, "undecodable"), (absent, "missing")):
        assert row["status"] == "refused" and row["reason"].startswith(reason) and not row["f0_hz"]
    of_speech = [name for name in one if name.startswith("speech_")]
    assert of_speech and all(spoken[name] and not one[name] for name in of_speech) and not spoken["f0_hz"]
    assert not any(cell.startswith("'") for name, cell in one.items() if name != "speaker")  # negative numbers


def test_r_and_spss_take_the_name_of_every_feature():
    for family in FAMILIES:
        found = extract_features(held(), 16000, config=FeatureConfig(families=[family]))
        assert list(found.measures) == MEASURES
        assert all(re.fullmatch(r"[a-z][a-z0-9_]{0,55}[a-z0-9]", name) for name in found.features)
    every = FeatureConfig(families=list(FAMILIES))
    assert len(extract_features(held(), 16000, config=every).features) == len(Features(every).names)


def test_the_values_are_those_that_a_model_learns_and_predict_reports(run):
    entry = learned(run)[0]
    found = extract_features(entry.recording.location)
    np.testing.assert_allclose(list(found.features.values()), entry.reading.features["a"][0, 0], atol=1e-3)
    (prediction,) = load(run).predict(entry.recording.location)
    assert list(found.measures.values()) == pytest.approx(list(prediction.measures.values()))


def test_settings_and_a_folder_of_any_names(mixed, tmp_path):
    rows = table(mixed.parent, tmp_path / "f.csv", "features=paper", "features.n_mfcc=5")
    assert [row["status"] for row in rows] == ["refused", "measured", "refused", "measured"]
    assert list(rows[0])[3:8] == MEASURES and all(name.startswith("mfcc_mean") for name in list(rows[0])[8:-5])
    assert len(rows[0]) == 3 + 5 + 5 + 5


def test_all_rows_share_the_narrowest_band(tmp_path):
    write_wav(tmp_path / "no-001-30-f-mly-5a.wav", held(rate=8000), 8000)
    write_wav(tmp_path / "wide.wav", held())
    rows = table(tmp_path, tmp_path / "f.csv")
    assert [(row["speaker"], float(row["band_hz"])) for row in rows] == [("001", 3600), ("", 3600)]


def test_no_file_is_overwritten_and_no_empty_table_is_written(mixed, tmp_path):
    before = mixed.read_bytes()
    assert "already exists" in mvpd("features", "--data", mixed, "--out", mixed).err and mixed.read_bytes() == before
    (tmp_path / "text.wav").write_text("not audio")
    outcome = mvpd("features", "--data", tmp_path, "--out", tmp_path / "f.csv")
    assert outcome.status == 1 and "undecodable" in outcome.err and not (tmp_path / "f.csv").exists()


@pytest.mark.parametrize("rate", [16000, 22050, 48000])
def test_a_planted_f0_and_hnr_at_any_sample_rate(rate, tmp_path):
    random, period = np.random.default_rng(0), vowel(np.random.default_rng(0), 125, 0.0, 1.0, 16000)[8000:8128]
    clean = np.tile(period - period.mean(), 250)
    noisy = clean + random.normal(0, clean.std() * 10 ** (-14 / 20), len(clean))
    spectrum = np.fft.rfft(noisy)
    samples = np.fft.irfft(spectrum, 2 * rate).astype(np.float32)
    write_wav(tmp_path / "v.wav", samples, rate)
    given = [(samples, rate), (torch.from_numpy(samples)[None], rate), ((samples * 2**15).astype(np.int16), rate)]
    for arguments in (*given, [tmp_path / "v.wav"], [(tmp_path / "v.wav").read_bytes()]):
        measures = extract_features(*arguments).measures
        assert measures["f0_hz"] == pytest.approx(125, rel=0.01) and measures["hnr_db"] == pytest.approx(14, abs=1.5)


def test_nothing_is_guessed():
    with pytest.raises(MvpdError, match="needs its sample_rate"):
        extract_features(held())
    with pytest.raises(MvpdError, match="states its own"):
        extract_features("v.wav", 16000)
    with pytest.raises(RefusedError, match="silent"):
        extract_features(np.zeros(16000), 16000)
    with pytest.warns(UserWarning, match="3600 Hz"):
        assert extract_features(held(rate=8000), 8000).band_hz == 3600
