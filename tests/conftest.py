import os
import shutil
from pathlib import Path

import pytest
import torch

if "PYTEST_XDIST_WORKER" in os.environ:  # a core each
    torch.set_num_threads(1)
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")


@pytest.fixture(params=["cpu", *["cuda"] * torch.cuda.is_available()])
def device(request):
    return torch.device(request.param)


@pytest.fixture(scope="session", autouse=True)
def cache(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cache")
    os.environ["MVPD_CACHE_DIR"] = str(folder)
    return folder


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
