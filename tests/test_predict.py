import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch

from mvpd_torch import MvpdError, load
from mvpd_torch.corpus.synthetic import write_wav
from mvpd_torch.storage import tensor_file
from tests.helpers import make_corpus, mvpd, read_csv, voice


def test_predict_reproduces_the_predictions_of_training(run, manifest, device):
    expected = read_csv(run / "predictions.csv")
    files = [manifest.parent / row["path"] for row in expected]
    outcome = mvpd("predict", run / "model.safetensors", *files, "--format", "csv")
    rows, probabilities = read_csv(outcome.out), [float(row["probability"]) for row in expected]
    assert outcome.status == 0 and list(rows[0]) == ["path", "status", "label", "probability", "reason"]
    assert [row["label"] for row in rows] == [row["label"] for row in expected]
    assert [float(row["probability"]) for row in rows] == pytest.approx(probabilities, abs=1e-5)
    assert [p.probability for p in load(run).to(device).predict(files)] == pytest.approx(probabilities, abs=1e-3)


def test_every_input_gets_a_row_and_names_stay_text(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = ["=1+1.wav", "ml-1-30-m-mly-5a.wav", "no-1-30-m-mly-5a\x1b[2J<b>.wav"]
    for name in names:
        write_wav(tmp_path / name, voice())
    write_wav(tmp_path / "silence.wav", np.zeros(16000))
    outcome = mvpd("predict", run, ".", "absent.wav", "--format", "csv", "--report", "pages")
    rows = read_csv(outcome.out)
    assert outcome.status == 1 and rows[0]["path"] == "'=1+1.wav" and "\x1b" not in outcome.out
    assert len({round(float(row["probability"]), 5) for row in rows[:3]}) == 1  # the name's diagnosis is ignored
    assert [(row["status"], row["probability"]) for row in rows[3:]] == [("refused", "")] * 2
    pages = [page.read_text() for page in (tmp_path / "pages").iterdir()]
    assert len(pages) == 5 and all("does not replace laryngoscopy" in page and "[2J<b>" not in page for page in pages)
    assert json.loads(mvpd("predict", run, names[2], "--format", "json").out)[0]["path"] == names[2]


def test_a_page_places_measures_among_controls_and_never_reassures(manifest, tmp_path):
    mvpd("train", "--data", make_corpus(tmp_path, 100), "--out", tmp_path / "detection", "model.hidden=50")
    mvpd("train", "--data", manifest, "--out", tmp_path / "malignancy", "model.hidden=50", "task=malignancy")
    write_wav(tmp_path / "rough.wav", voice(500, 6))
    mvpd("predict", tmp_path / "detection", tmp_path / "rough.wav", "--report", tmp_path / "a")
    assert "below 5" in next((tmp_path / "a").iterdir()).read_text()
    mvpd("predict", tmp_path / "malignancy", *sorted(manifest.parent.glob("*3x.wav")), "--report", tmp_path / "b")
    benign = [text for page in (tmp_path / "b").iterdir() if "its benign group" in (text := page.read_text())]
    assert benign and all("does not rule out cancer" in text and "holds no percentiles" in text for text in benign)


def test_tensors_get_the_same_care(run):
    detector, wave, short = load(run), torch.tensor(voice(3, 1.5)), torch.tensor(voice(4, 1.5, 0.7))
    expected = detector(wave, 16000)
    assert expected.shape == () and detector(wave[None, None], 16000).shape == (1,)
    assert detector((wave * 32767).short(), 16000).item() == pytest.approx(expected.item(), abs=0.01)
    batch = torch.stack([wave, torch.cat([short, torch.ones(4800)])])
    alone = [expected.item(), detector(short, 16000).item()]
    assert detector(batch, 16000, torch.tensor([16000, 11200])).tolist() == pytest.approx(alone, abs=1e-4)
    for arguments, message in [
        ((wave, 16), "sample rate"),
        ((wave[:, None], 16000), "last axis"),
        ((0 * wave, 16000), "silent"),
    ]:
        with pytest.raises(MvpdError, match=message):
            detector(*arguments)
    buzz = torch.arange(16000) % 40 / 40
    with pytest.warns(UserWarning, match="unfamiliar"):
        detector(buzz, 16000)


def test_a_damaged_foreign_or_newer_model_is_refused(run, tmp_path, monkeypatch):
    model, content = tmp_path / "m", (run / "model.safetensors").read_bytes()
    torch.save({}, tmp_path / "pickle")
    for damaged in (content[:-9], content[:-1] + bytes([content[-1] ^ 1]), content.replace(b"tanh", b"relu"), b""):
        model.write_bytes(damaged)
        with pytest.raises(MvpdError, match="damaged"):
            load(model)
    assert "damaged" in mvpd("predict", tmp_path / "pickle", "x").err
    assert "is a state file" in mvpd("predict", shutil.copy(run / "state.safetensors", model), "x").err
    detector = load(run)
    with monkeypatch.context() as patched:
        patched.setattr(tensor_file, "FORMAT_VERSION", 99)
        detector.save(model)
    assert "upgrade" in mvpd("predict", model, "x").err


@pytest.mark.parametrize(
    ("command", "unwanted"), [("train --help", "torch numpy hydra"), ("predict", "lightning hydra sklearn matplotlib")]
)
def test_commands_import_only_what_they_need(command, unwanted, run, manifest):
    arguments = command.split() + [str(run), str(manifest.parent / "person000x.wav")] * (command == "predict")
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "mvpd_torch", *arguments], capture_output=True, text=True
    )
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert done.returncode == 0 and "argparse" in imported and not imported & set(unwanted.split())
