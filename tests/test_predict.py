import json
import os
import shutil
import subprocess
import sys
import tempfile
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import numpy as np
import pytest
import torch

from mvpd_torch import MvpdError, load, tensor_file
from mvpd_torch.corpus.sources.synthetic import vowel, write_wav
from mvpd_torch.nn.features import MEASURES
from mvpd_torch.reasons import Refusal
from tests.helpers import COMMAND, learned, make_corpus, mvpd, read_csv, rows_of, voice, write_csv
from tests.serving import words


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


def page(model, *arguments):
    folder = Path(tempfile.mkdtemp(dir=model.parent))
    mvpd("predict", model, *arguments, "--report", folder)
    (file,) = folder.iterdir()
    return " ".join(file.read_text().split())


@pytest.fixture(scope="module")
def confounded(tmp_path_factory):
    """A run on 110 speakers whose patients are older. Its six old controls are hoarse, like six young ones."""
    folder = tmp_path_factory.mktemp("confounded")
    rows = read_csv(make_corpus(folder, 110, severity=3))
    for number, row in enumerate(rows):
        row["age"] = 65 if number % 2 or number < 12 else 25
        if number in range(0, 24, 2):
            write_wav(folder / row["path"], voice(number, 2.2 if number < 12 else 3))
    mvpd("train", "--data", write_csv(folder / "manifest.csv", rows), "--out", folder / "run", "model.hidden=50")
    return folder / "run"


def test_a_page_places_measures_among_controls_and_never_reassures(confounded, tmp_path):
    write_wav(tmp_path / "rough.wav", voice(500, 5))
    write_wav(tmp_path / "clear.wav", voice(501, -0.5))
    assert "below 5" in page(confounded, tmp_path / "rough.wav")
    clear = page(confounded, tmp_path / "clear.wav")
    assert "its normal group" in clear and "does not rule out a lesion" in clear


def test_a_page_marks_measures_against_controls_of_the_same_sex(run, tmp_path):
    write_wav(tmp_path / "a.wav", vowel(np.random.default_rng(0), 120, 0, 1.0))
    detector, pitches = load(run), {"f": (170, 250), "m": (95, 150), "all": (100, 110)}
    wide = dict.fromkeys(MEASURES, np.linspace(-50, 50, 19).tolist())
    held = {sex: wide | {"measures.f0": np.log(np.linspace(*ends, 19)).tolist()} for sex, ends in pitches.items()}
    detector.card = replace(detector.card, control_quantiles=held)
    detector.save(model := tmp_path / "model")
    woman, man, unknown = (words(page(model, tmp_path / "a.wav", *sex)) for sex in (["--sex=f"], ["--sex=m"], []))
    assert "▼ low 120 Hz below 5 170 to 250 Hz" in woman and woman.count("▼") == 1
    assert "(F0) 120 Hz 46 95 to 150 Hz" in man and "Pitch is not compared" in unknown
    assert not set("▼▲") & set(man + unknown)


def test_pages_are_headed_with_the_person_and_date(run, tmp_path):
    for name in ("P1/before", "P1/after"):
        (tmp_path / name).mkdir(parents=True)
        write_wav(tmp_path / name / "a.wav", voice())
        os.utime(tmp_path / name / "a.wav", (0, datetime(2024, 3, 1, 12).timestamp()))
        assert f"{name}/a.wav, saved on 2024-03-01</h1>" in page(run, tmp_path / name, "--together")
    data = write_csv(tmp_path / "m.csv", [{"path": "b.wav", "speaker": "P7", "date": "2024-05-06", "visit": "2"}])
    write_wav(tmp_path / "P1/after/b.wav", voice())
    text = page(run, "--data", data, "--audio", tmp_path / "P1", "--device", "cpu")
    assert "<h1>P7, 2024-05-06, visit 2</h1>" in text and "probability of" in text


def test_a_number_and_several_classes_get_their_rows_and_pages(manifest, tmp_path):
    rows = rows_of(manifest)
    rows = [row | {"loss": -50 * (n % 2) - n % 7, "type": "x" if n % 2 else row["sex"]} for n, row in enumerate(rows)]
    for task in ("loss", "type"):
        mvpd(
            "train",
            "--data",
            write_csv(tmp_path / "m.csv", rows),
            "--out",
            tmp_path / task,
            f"task={task}",
            "model.hidden=50",
        )
    write_wav(file := tmp_path / "a.wav", voice(500, 3))
    (number,), (choice,) = (load(tmp_path / task).predict(file) for task in ("loss", "type"))
    (alone,), (visit,) = (
        read_csv(mvpd("predict", tmp_path / "loss", file, "--format=csv", *more).out) for more in ([], ["--together"])
    )
    assert [float(alone[name]) for name in ("value", "low", "high")] == pytest.approx([number.value, *number.interval])
    assert ",".join(visit) == "visit,speaker,status,label,probability,value,reason" and visit["value"] == alone["value"]
    table = " ".join(mvpd("predict", tmp_path / "loss", file).out.split())
    assert f"{number.value:.0f} {number.interval[1]:.0f} or less" in table
    assert f"The estimated loss is {number.value:.0f}" in page(tmp_path / "loss", file)
    text = words(page(tmp_path / "type", file))
    assert "most like the voices that were marked type x" in text and f"x {choice.probability:.2f}" in text


def test_a_page_gives_the_confounds_and_the_figures_for_the_persons_age(confounded, tmp_path):
    write_wav(tmp_path / "a.wav", voice(500, 3))
    data = write_csv(tmp_path / "m.csv", [{"path": "a.wav", "speaker": "P7", "age": 70, "sex": "f"}])
    (old,) = (row for row in load(confounded).card.figures.subgroups["age"] if row.source == "60 and over")
    specificity = f"{old.metrics['specificity']:.0%} <small>of&nbsp;6"
    for text in (page(confounded, "--data", data), page(confounded, tmp_path / "a.wav", "--age", 70, "--sex", "f")):
        assert "Age and sex alone" in text and "aged 60 and over" in text and specificity in text
        assert "18 to 29" not in text and ">male" not in text
    assert "18 to 29" in page(confounded, tmp_path / "a.wav")


def test_a_page_says_when_a_result_is_too_close_to_call(run, tmp_path):
    write_wav(tmp_path / "a.wav", voice(500, 3))
    detector = load(run)
    (clear,) = detector.predict([tmp_path / "a.wav"])
    detector.model.head.threshold.fill_(torch.sigmoid(torch.tensor(clear.probability).logit() - 0.2))
    detector.save(tmp_path / "moved.safetensors")
    text = page(tmp_path / "moved.safetensors", tmp_path / "a.wav")
    assert not clear.close_call and "too close to call" in text and "its dysphonic group" not in text


def test_a_model_at_chance_gives_no_verdict_on_a_page(manifest, tmp_path):
    outcome = mvpd("train", "--data", manifest, "--out", tmp_path / "run", "model.hidden=50", "task=malignancy")
    text = page(tmp_path / "run", manifest.parent / "person003x.wav")
    assert "not shown to be better than chance" in outcome.out and "does not rule out cancer" in text
    assert "probability of" not in text and "group" not in text and "No usual ranges are shown" in text


def test_predict_says_when_it_has_learned_the_recording(run, manifest, tmp_path):
    files = [learned(run)[0].recording.location, manifest.parent / read_csv(run / "predictions.csv")[0]["path"]]
    shared = shutil.copy(run / "model.safetensors", tmp_path)
    for model, expected in ((run, [True, False]), (run / "model.safetensors", [True, False]), (shared, [False, False])):
        rows = read_csv(mvpd("predict", model, *files, "--format", "csv").out)
        assert ["already learned" in row["reason"] for row in rows] == expected


def test_audio_can_come_as_bytes_and_a_prediction_carries_its_measures(run, tmp_path):
    write_wav(tmp_path / "a.wav", vowel(np.random.default_rng(0), 150, 1, 1.0))
    detector, content = load(run), (tmp_path / "a.wav").read_bytes()
    (expected,), found, refused = detector.predict(tmp_path / "a.wav"), *detector.predict([content, b"no audio"])
    assert found == expected and refused.refusal.kind == Refusal.UNDECODABLE
    assert found.measures["f0"] == pytest.approx(150, abs=2) and found.recordings[0].codec == "pcm_s16le"
    visit = detector.predict_visit([content, b"no audio", content])
    assert visit.probability == pytest.approx(expected.probability, abs=1e-5) and len(visit.recordings) == 1
    assert visit.status == "caution" and "recording 2 was not used" in visit.reasons[0]


def test_redirected_output_is_utf_8_under_any_code_page(run, tmp_path):
    write_wav(tmp_path / "Łódź é.wav", voice())
    command = [*COMMAND, "predict", run, "Łódź é.wav", "--format", "csv"]
    done = subprocess.run(command, capture_output=True, cwd=tmp_path, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert read_csv(done.stdout.decode())[0]["path"] == "Łódź é.wav"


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
        ((torch.arange(16000) % 40 / 40, 16000), "unfamiliar"),
    ]:
        with pytest.raises(MvpdError, match=message):
            detector(*arguments)
    with pytest.warns(UserWarning, match="unfamiliar"):  # a voice far worse than any that it learned is still scored
        assert detector(torch.tensor(voice(200, 9)), 16000) > 0.9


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
