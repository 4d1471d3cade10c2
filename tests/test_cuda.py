"""Everything that may run on a GPU gives the CPU's results, and seldom makes the host wait.

Without a GPU these run under `pretend_cuda`, which finds mistakes of device but runs no CUDA kernel.
"""

import pickle
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

from mvpd_torch import load
from mvpd_torch.audio import decode
from mvpd_torch.config import SPEECH, FeatureConfig, ModelConfig
from mvpd_torch.dataset import reader
from mvpd_torch.dataset.clips import Request
from mvpd_torch.dataset.extractor import Extractor, Recipe
from mvpd_torch.dataset.reader import Reader
from mvpd_torch.nn.features import FAMILIES, Features
from mvpd_torch.tasks import PAPER_TASKS, Number, SeveralClasses
from mvpd_torch.training.fit import Fit
from tests.helpers import voice
from tests.test_fit import examples
from tests.tiny_whisper import save_whisper

MFCCS = FeatureConfig(families=["mfcc_mean"])


def test_the_stand_in_finds_what_a_gpu_would_refuse(waits, request):
    ones = torch.ones(3, device="cuda")
    for mistake in (lambda: ones + torch.ones(3), ones.numpy, lambda: ones.median(0)):
        with pytest.raises((RuntimeError, TypeError)):
            mistake()
    assert (float(ones.sum()), ones[ones > 0].tolist()) == (3, [1, 1, 1])
    assert waits.total() == (3 if "pretend" in request.node.name else 0)


@pytest.mark.parametrize("encoder", [False, True], ids=["families", "whisper"])
def test_copies_and_features_wait_once_for_all_tiles(encoder, waits, tmp_path, monkeypatch):
    monkeypatch.setattr("mvpd_torch.dataset.extractor.CUDA_TILE_SAMPLES", 400_000)
    config = FeatureConfig(
        families=[] if encoder else list(FAMILIES), encoder=str(save_whisper(tmp_path)) if encoder else None
    )
    extractor = Extractor(Recipe("it", SPEECH if encoder else "a", config, copies=5))
    takes = [voice(seed, 1, 0.3 + seed / 10).astype(np.float32) for seed in range(4)]
    expected = extractor(takes, "abcd")
    extractor.to("cuda")
    waits.clear()
    assert np.quantile(abs(extractor(takes, "abcd") - expected), 0.99) < 0.01
    assert waits.total() <= 1, waits


def test_lengths_on_the_device_are_not_read_back(waits):
    features, batch = Features(MFCCS).to("cuda"), torch.rand(3, 8000).to("cuda")
    lengths = torch.tensor([8000, 100, 8001]).to("cuda")
    waits.clear()
    found = features(batch, lengths, 22050)
    assert not waits
    assert found.isnan().any(1).tolist() == [False, True, True]


def test_workers_get_no_tensor_and_the_device_gets_all_files_at_once(manifest, waits, monkeypatch):
    files = sorted(manifest.parent.glob("*.wav"))[:40]
    requests = [Request(file, "a", sampled=file == files[0]) for file in files]
    plain = Recipe("a", "a", MFCCS, copies=1)
    extractors = [Extractor(plain), Extractor(replace(plain, name="edited", copies=0, test_edits=True))]
    expected, load_batches = Reader().read(requests, extractors), reader._Batches.load

    def as_if_spawned(batches):
        assert b"torch._utils" not in pickle.dumps(batches)  # which rebuilds any tensor
        return load_batches(batches)

    monkeypatch.setattr(reader._Batches, "load", as_if_spawned)
    monkeypatch.setattr(reader, "FILES_PER_BATCH", 8)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 2)
    extractors = [extractor.to("cuda") for extractor in extractors]
    waits.clear()
    for found, wanted in zip(Reader().read(requests, extractors), expected, strict=True):
        torch.testing.assert_close(found.reading.features, wanted.reading.features, atol=0.01, rtol=0, equal_nan=True)
    assert waits.total() <= len(extractors), waits


@pytest.mark.parametrize(
    ("task", "config"),
    [
        (PAPER_TASKS["detection"], ModelConfig(hidden=30, sensitivity=0.9)),
        (PAPER_TASKS["detection"], ModelConfig(hidden=10, ridge=0)),
        (SeveralClasses("grade", "grade", list("abc"), [["a"], ["b"], ["c"]]), ModelConfig(hidden=30)),
        (Number("severity", "severity"), ModelConfig(hidden=30)),
    ],
    ids=["two classes", "no ridge", "several classes", "number"],
)
def test_a_fit_learns_the_same(task, config, waits):
    data, scores = examples(persons=np.r_[:80, :20]), []
    grades = data.targets + data.targets * (data.persons % 2)
    data = replace(data, task=task, targets={2: data.targets, 3: grades, 1: grades + 0.5}[len(task.classes)])
    for device in ("cpu", "cuda"):
        fit = Fit.start(data, config, 0, device)
        for chunk in np.split(fit.waiting, [40, 42, 74]):
            fit.learn(chunk)
        assert fit.model.device.type == device
        scores.append([fit.score(data).scores.tolist(), fit.left_out.scores.tolist()])
    np.testing.assert_allclose(*scores, atol=1e-6)


def test_the_detector_answers_the_same_in_every_call(run, manifest, tmp_path, waits):
    files = sorted(manifest.parent.glob("*.wav"))[:3]
    batch = torch.from_numpy(np.concatenate([decode(file).samples for file in files]))

    def answers(detector, device):
        predictions = [
            *detector.predict(files),
            detector.predict_visit(files),
            *detector.assess(batch.to(device), 16000),
        ]
        tensors = detector(batch.to(device), 16000), detector.graph()(batch.to(device))["probability"]
        assert {tensor.device.type for tensor in tensors} == {device}
        return [p.probability for p in predictions] + torch.cat(tensors).tolist() + [detector.threshold]

    detector = load(run).to("cuda")
    assert answers(detector, "cuda") == pytest.approx(answers(load(run), "cpu"), abs=1e-3)
    detector.save(tmp_path / "model.safetensors")
    assert (tmp_path / "model.safetensors").read_bytes() == (run / "model.safetensors").read_bytes()


def test_the_graph_never_waits(run, waits):
    graph, batch = load(run).graph().to("cuda"), torch.rand(2, 8000).to("cuda")
    waits.clear()
    assert graph(batch)["unfamiliar"].device.type == "cuda"
    assert not waits


@pytest.mark.slow
def test_the_gpu_check_needs_torch_alone_for_its_tensor_rows():
    script = """
import sys
sys.modules.update(dict.fromkeys(["av", "hydra", "lightning", "scipy", "sklearn", "soxr", "safetensors", "xxhash"]))
from benchmarks.gpu_check import CPU, main
sys.exit(main(CPU, quick=True))"""
    done = subprocess.run([sys.executable, "-c", script], cwd=Path(__file__).parents[1], capture_output=True, text=True)
    assert done.returncode == 0 and "waveforms to a model" in done.stdout and "left out" in done.stdout, done.stderr
