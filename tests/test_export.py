"""The tensor graph under `torch.export`, `torch.compile` and ONNX Runtime, against `predict`."""

import json
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

import mvpd_torch
from mvpd_torch import load
from mvpd_torch.audio import Audio, find_voice
from mvpd_torch.audio.gate import timbre
from mvpd_torch.config import FeatureConfig
from mvpd_torch.corpus.sources.synthetic import write_wav
from mvpd_torch.inference.detector import Detector
from mvpd_torch.inference.tensor_gate import movement, trimmed
from mvpd_torch.nn.features import FAMILIES, Features
from mvpd_torch.nn.portable import PortableOperations
from tests.helpers import make_corpus, mvpd, rows_of, voice, write_csv
from tests.test_docs import blocks
from tests.test_formats import reference_syllables

RATE = 16000
FORMAT_1 = Path(__file__).with_name("stored") / "format_1"
DYNAMIC = torch.export.Dim.DYNAMIC
PAPER = ("experiment=paper", "model.hidden=8")


def vowels():
    """Of several lengths and kinds. The last has a quiet room around it, and a click before it."""
    room = np.random.default_rng(0).normal(0, 1e-4, 9000)
    room[3000:3050] = 0.1
    found = [voice(900, 0, 0.6), voice(901, 3, 0.8123), voice(902, 1.5, 3), np.r_[room, voice(903, 1), room[4000:]]]
    return [(0.5 * samples / abs(samples).max()).astype(np.float32) for samples in found]


def exported(model, folder):
    runtime = pytest.importorskip("onnxruntime")
    outcome = mvpd("export", model, "--out", folder / "model.onnx")
    assert outcome.status == 0, outcome.err
    return runtime.InferenceSession(folder / "model.onnx")


def outputs(session, samples):
    values = session.run(None, {"waveform": np.float32(samples)[None]})
    return {output.name: value[0] for output, value in zip(session.get_outputs(), values, strict=True)}


def metadata(session):
    return {key: json.loads(value) for key, value in session.get_modelmeta().custom_metadata_map.items()}


def assert_agrees(session, model):
    detector = load(model)
    for samples in vowels():
        found, (expected,) = outputs(session, samples), detector.assess(samples, RATE)
        assert found["unfamiliar"] == any(reason.startswith("unfamiliar") for reason in expected.reasons)
        if expected.value is not None:
            assert [found["value"], *found["interval"]] == pytest.approx([expected.value, *expected.interval], abs=1e-3)
            continue
        labels = metadata(session)["labels"]
        assert found["probability"] == pytest.approx(expected.probability, abs=1e-3)
        assert labels[found["label"]] == expected.label
        if len(labels) > 2:
            assert dict(zip(labels, found["probabilities"], strict=True)) == pytest.approx(
                expected.probabilities, abs=1e-3
            )


@pytest.fixture(scope="module")
def narrow(tmp_path_factory):
    """The paper's recipe over a narrowed band, so that the file must resample: its run, file and session."""
    folder = tmp_path_factory.mktemp("narrow")
    manifest = make_corpus(folder / "corpus", 80, severity=4)
    write_wav(folder / "corpus/person000x.wav", voice(0, rate=11025), 11025)
    assert mvpd("train", "--data", manifest, "--out", folder / "run", PAPER[0], "model.hidden=20").status == 0
    return folder / "run", folder / "model.onnx", exported(folder / "run", folder)


def test_onnx_agrees_with_predict(narrow, capfd):
    type(narrow[2])(narrow[1])
    assert not capfd.readouterr().err  # loading it prints no warning
    assert_agrees(narrow[2], narrow[0])


@pytest.mark.slow
def test_the_default_model_agrees(run, tmp_path):
    assert_agrees(exported(run, tmp_path), run)


@pytest.mark.slow
def test_a_model_that_gives_no_verdict_marks_every_answer(manifest, tmp_path):
    mvpd("train", "--data", write_csv(tmp_path / "m.csv", rows_of(manifest)[:14]), "--out", tmp_path / "run", *PAPER)
    session = exported(tmp_path / "run", tmp_path)
    assert all(outputs(session, samples)["unfamiliar"] for samples in vowels())
    assert not metadata(session)["beats_chance"]


@pytest.mark.slow
def test_a_model_of_format_1_agrees(tmp_path):
    session = exported(FORMAT_1, tmp_path)
    assert_agrees(session, FORMAT_1)
    assert metadata(session)["refusal_limit"] is None


@pytest.fixture(scope="module", params=["grade", "severity"])
def other_task(request, manifest, tmp_path_factory):
    """A run with three classes, or with a number."""
    folder = tmp_path_factory.mktemp(request.param)
    rows = [
        row | {"grade": ("none", "mild", "none", "marked")[n % 4], "severity": 20 + 40 * (n % 2) + n / 7}
        for n, row in enumerate(rows_of(manifest))
    ]
    data, settings = write_csv(folder / "all.csv", rows), ("features=mfcc", "model.hidden=100", f"task={request.param}")
    assert mvpd("train", "--data", data, "--out", folder / "run", *settings).status == 0
    return folder / "run"


@pytest.mark.slow
def test_other_tasks_agree(other_task, tmp_path):
    assert_agrees(exported(other_task, tmp_path), other_task)


def test_the_detector_and_its_graph_answer_other_tasks(other_task):
    detector, samples = load(other_task), vowels()[0]
    (expected,), take = detector.assess(samples, RATE), find_voice(Audio(samples[None], RATE)).takes[0]
    wanted = expected.value or [expected.probabilities[name] for name in detector.card.task.classes]
    found = detector.graph()(torch.from_numpy(take))
    assert found["value" if expected.value else "probabilities"][0].tolist() == pytest.approx(wanted, abs=1e-4)
    assert detector(torch.from_numpy(samples), RATE).tolist() == pytest.approx(wanted)


def test_what_is_no_vowel_is_unfamiliar(narrow):
    vowel, noise = vowels()[1], np.random.default_rng(0).normal(size=RATE)
    assert not outputs(narrow[2], vowel)["unfamiliar"]
    for samples in (np.zeros(RATE), noise, np.sin(0.3 * np.arange(RATE)), vowel[:3500], [], np.r_[vowel, np.nan]):
        assert outputs(narrow[2], samples)["unfamiliar"]
    assert outputs(narrow[2], reference_syllables(RATE))["unfamiliar"]


def test_the_file_describes_itself_and_nothing_private(narrow):
    run, file, session = narrow
    facts, detector = metadata(session), load(run)
    assert [(i.name, i.shape, i.type) for i in session.get_inputs()] == [("waveform", [1, "time"], "tensor(float)")]
    assert facts["labels"] == list(detector.card.task.classes) and facts["threshold"] == detector.threshold
    assert (facts["sample_rate"], facts["lowest_recording_rate"], facts["min_seconds"]) == (RATE, 11025, 0.25)
    assert 1 < facts["caution_limit"] < facts["refusal_limit"]
    for private in (run.parent, Path(mvpd_torch.__file__).parent, sys.prefix, '.py"', "person0"):
        assert str(private).encode() not in file.read_bytes()


@pytest.mark.parametrize(
    ("kinds", "rate", "cause"),
    [(["speech"], RATE, "learned from speech"), (["a", "speech"], RATE, "a and speech"), (["a"], 44100, "44100 Hz")],
)
def test_a_model_that_cannot_be_exported_says_why(kinds, rate, cause, run, tmp_path, monkeypatch):
    pytest.importorskip("onnxscript")
    detector = load(run)
    card = replace(detector.card, kinds=kinds, features=replace(detector.card.features, sample_rate=rate))
    monkeypatch.setattr("mvpd_torch.workflows.export.load", lambda _: Detector(detector.model, card))
    outcome = mvpd("export", run, "--out", tmp_path / "model.onnx")
    assert outcome.status == 1 and cause in outcome.err and "train one with" in outcome.err
    assert not list(tmp_path.iterdir())


def test_a_missing_extra_is_explained(run, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxscript", None)
    outcome = mvpd("export", run, "--out", tmp_path / "model.onnx")
    assert outcome.status == 1 and 'pip install ".[onnx]"' in outcome.err


def test_a_slip_cannot_replace_the_model(own):
    before = (own / "model.safetensors").read_bytes()
    outcome = mvpd("export", own, "--out", own / "model.safetensors")
    assert outcome.status == 1 and ".onnx" in outcome.err and (own / "model.safetensors").read_bytes() == before


def test_tensors_are_trimmed_as_the_gate_trims():
    fading = voice(5, 0, 2) * np.hanning(2 * RATE)
    for samples in (*vowels(), np.float32(fading), np.float32(voice(6) + 0.3), np.float32(voice(7, 0, 31))):
        ((start, stop),) = np.rint(RATE * np.array(find_voice(Audio(samples[None], RATE)).properties.spans)).astype(int)
        moved, length = trimmed(torch.from_numpy(samples), RATE)
        np.testing.assert_array_equal(moved[:length], samples[start:stop])


def test_tensors_measure_a_changing_sound_as_the_gate_does():
    changing = reference_syllables(RATE)
    for samples in (changing, *vowels()[:3]):
        expected = timbre.movement(timbre.band_levels(samples, RATE))
        found = movement(torch.from_numpy(samples), torch.tensor(len(samples)), RATE)
        assert found == pytest.approx(expected, rel=0.1, abs=0.15)


def test_the_stand_ins_change_no_family():
    features, samples = Features(FeatureConfig(list(FAMILIES), sample_rate=11025)), torch.from_numpy(vowels()[1])
    with PortableOperations():
        found = features(samples, sample_rate=RATE)
    torch.testing.assert_close(found, features(samples, sample_rate=RATE), atol=2e-3, rtol=0)


def batches():
    """Padded waveforms with their lengths, in two shapes."""
    takes = [torch.from_numpy(samples) for samples in vowels()]
    for some in (takes[:2], takes[1:]):
        yield torch.nn.utils.rnn.pad_sequence(some, batch_first=True), torch.tensor([len(take) for take in some])


@pytest.fixture(params=["paper", pytest.param("default", marks=pytest.mark.slow)])
def graph(request, narrow, run):
    return load(narrow[0] if request.param == "paper" else run).graph()


def test_torch_export_takes_any_batch_and_length(graph):
    first, second = batches()
    program = torch.export.export(graph, first, dynamic_shapes=({0: DYNAMIC, 1: DYNAMIC}, {0: DYNAMIC})).module()
    for batch in (second, (second[0][:1, :4000], torch.tensor([4000]))):
        torch.testing.assert_close(program(*batch), graph(*batch))


@pytest.mark.slow
def test_torch_compile_makes_one_graph_for_all_lengths(graph):
    graphs = []
    torch.compiler.reset()
    compiled = torch.compile(graph, fullgraph=True, dynamic=True, backend=lambda g, _: graphs.append(g) or g.forward)
    for batch in batches():
        torch.testing.assert_close(compiled(*batch, 22050), graph(*batch, 22050))
    assert len(graphs) == 1


@pytest.mark.slow
def test_the_manual(narrow, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(narrow[0], "run")
    shutil.copy(narrow[1], "model.onnx")
    Path("today").mkdir()
    write_wav(Path("today/visit.wav"), voice(500))
    names = {}
    exec("\n".join(blocks("export.md", "python")), names)
    shorter = names["take"][:, :9000]
    torch.testing.assert_close(
        names["program"].module()(shorter, sample_rate=RATE), names["graph"](shorter, None, RATE)
    )
