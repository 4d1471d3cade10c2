import os
import shutil
from collections import Counter
from importlib.util import find_spec
from pathlib import Path

import pytest
import torch

from mvpd_torch.config import USUAL_ENCODER
from mvpd_torch.errors import NoEncoderError
from tests.tiny_whisper import put_in_hub_cache

if "PYTEST_XDIST_WORKER" in os.environ:  # a core each
    torch.set_num_threads(1)
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")  # some versions of torch need it to be deterministic


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if {"real_data", "real_whisper"} & set(getattr(item, "fixturenames", ())):
            item.add_marker(pytest.mark.slow)


@pytest.fixture(params=["cpu", *["cuda"] * torch.cuda.is_available()])
def device(request):
    return torch.device(request.param)


@pytest.fixture(params=["pretend", *["cuda"] * torch.cuda.is_available()])
def waits(request):
    """Lets a test use "cuda", and counts by source line where the host waits for it. A real GPU counts nothing."""
    if request.param == "cuda":
        torch.use_deterministic_algorithms(True)
        yield Counter()
        torch.use_deterministic_algorithms(False)
        return
    if not torch.backends.cuda.is_built():
        pytest.skip("the stand-in for CUDA needs torch's CUDA build")
    from tests.pretend_cuda import pretend_cuda

    with pretend_cuda() as mode:
        yield mode.waits


@pytest.fixture(scope="session", autouse=True)
def cache(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cache")
    os.environ["MVPD_CACHE_DIR"] = str(folder)
    return folder


@pytest.fixture(scope="session", autouse=True)
def hub_cache(tmp_path_factory):
    """The usual Whisper's name leads to a tiny stand-in, also in subprocesses. Gives the user's own cache."""
    if not find_spec("huggingface_hub"):  # tests of tensor code need torch alone
        yield None
        return
    from huggingface_hub import constants

    own, folder = constants.HF_HUB_CACHE, tmp_path_factory.mktemp("hub")
    put_in_hub_cache(folder, USUAL_ENCODER)
    with pytest.MonkeyPatch.context() as patch:
        use_hub_cache(patch, folder)
        yield own


def use_hub_cache(patch, folder):
    patch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(folder))
    patch.setenv("HF_HUB_CACHE", str(folder))


@pytest.fixture
def real_whisper(hub_cache, monkeypatch):
    """The real weights, which are downloaded once."""
    from mvpd_torch.dataset.encoder_weights import load_encoder

    use_hub_cache(monkeypatch, hub_cache)
    try:
        return load_encoder(USUAL_ENCODER)
    except NoEncoderError as error:
        pytest.skip(str(error))


@pytest.fixture
def no_hub(monkeypatch, tmp_path):
    """The hub's client, with an empty cache and no network."""
    import huggingface_hub

    def offline(*arguments):
        raise ConnectionError

    use_hub_cache(monkeypatch, tmp_path)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_DISABLE_TELEMETRY", False)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", offline)
    return huggingface_hub


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("MVPD_TEST_DATA"):
        pytest.skip("MVPD_TEST_DATA is not set")
    return Path(os.environ["MVPD_TEST_DATA"])


@pytest.fixture(scope="session")
def manifest(tmp_path_factory):
    """60 speakers, half of them dysphonic."""
    from tests.helpers import make_corpus  # imported here, so that tests of tensor code need torch alone

    return make_corpus(tmp_path_factory.mktemp("corpus"), 60)


@pytest.fixture(scope="session")
def run(manifest, tmp_path_factory):
    """A run of `train` that tests must not change."""
    from tests.helpers import mvpd

    out = tmp_path_factory.mktemp("runs") / "run"
    assert mvpd("train", "--data", manifest, "--out", out, "model.hidden=200", "data.chunk_size=8").status == 0
    return out


@pytest.fixture
def own(run, tmp_path):
    """A copy of that run, to change."""
    return shutil.copytree(run, tmp_path / "own")


@pytest.fixture
def cold(tmp_path, monkeypatch):
    """An empty cache folder."""
    monkeypatch.setenv("MVPD_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"
