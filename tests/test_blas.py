"""The update gives one model on either side of the BLAS layer, and waits for a device once a chunk."""

import itertools
import subprocess
import sys

import numpy as np
import pytest
import torch
from threadpoolctl import threadpool_info, threadpool_limits

from mvpd_torch import OSELM, MvpdError
from mvpd_torch.nn.blas import Blas, BlockBlas, SciPyBlas
from tests.test_oselm import assert_solves, hidden_of, problem, stream

SIZES = [1, 5, 1, 30, 200, 3, 3, 3, 1, 53]  # into and out of both forms


@pytest.mark.parametrize("sides", ["torch", "blocks", "scipy", "scipy torch blocks torch"])
@pytest.mark.parametrize("activation", ["tanh", "sine"])
def test_either_side_and_any_change_between_them(sides, activation, monkeypatch):
    turns = itertools.cycle(map({"torch": Blas(), "blocks": BlockBlas(), "scipy": SciPyBlas(1)}.get, sides.split()))
    monkeypatch.setattr("mvpd_torch.nn.oselm.blas_for", lambda *_: next(turns))
    x, targets, weights = problem(300)
    model = OSELM(8, 300, 3, activation=activation)
    model.beta = model.beta.T.contiguous().T  # SciPy would silently update a copy of this
    stream(model, SIZES, x.T.contiguous().T, targets, weights)
    assert_solves(model, x, targets, weights)
    hidden = hidden_of(model, x)
    np.testing.assert_allclose(model.P, np.linalg.inv(hidden.T * weights.numpy() @ hidden + np.eye(300)), atol=1e-10)
    for rows in (1, 5, 200):
        with pytest.raises(MvpdError, match="NaN"):
            model.partial_fit(x[:rows] / 0, targets[:rows])
    assert_solves(model.remove(x[250:], targets[250:], weights[250:]), x[:250], targets[:250], weights[:250])


def test_the_callers_threads_and_tensors_stay_as_they_were():
    columns = problem(300)
    with threadpool_limits(2, "blas"):
        before = threadpool_info()
        stream(OSELM(8, 100, 3), SIZES, *columns[:2])
        assert threadpool_info() == before
    torch.testing.assert_close(columns, problem(300), atol=0, rtol=0)


def test_it_learns_with_torch_alone():
    program = (
        "import sys; sys.modules.update(scipy=None, threadpoolctl=None); import torch; from mvpd_torch import OSELM;"
        "x = torch.eye(3); assert OSELM(3, 9, 3, 1e-9).fit(x, x)(x).float().allclose(x, atol=1e-4)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.parametrize("options", [{}, {"forgetting": 0.99}, {"ridge": 0}], ids=str)
@pytest.mark.parametrize("given_on", ["cpu", "cuda"])
def test_a_chunk_waits_for_a_pretended_device_once(options, given_on):
    if not torch.backends.cuda.is_built():
        pytest.skip("pretending needs a CUDA build of torch")
    pretend_cuda = pytest.importorskip("tests.pretend_cuda").pretend_cuda
    columns, sizes = problem(400), [100, 1, 1, 1, 1, 4, 100, 192]
    expected = stream(OSELM(8, 40, 3, **options), sizes, *columns)
    with pretend_cuda() as mode:
        model = OSELM(8, 40, 3, **options).to("cuda")
        for chunk in zip(*(column.to(given_on).split(sizes) for column in columns), strict=True):
            mode.waits.clear()
            model.partial_fit(*chunk)
            assert mode.waits.total() == 1, mode.waits
        x, targets, weights = (column[:9].to(given_on) for column in columns)
        with pytest.raises(MvpdError, match="0 or more"):
            model.partial_fit(x, targets, -weights)
        model.partial_fit(x / 0, targets, 0 * weights)
        if "forgetting" not in options:
            model.partial_fit(x, targets, weights).remove(x, targets, weights)
        beta, P = model.beta.cpu(), model.P.cpu()
    torch.testing.assert_close((beta, P), (expected.beta, expected.P))


def test_the_gate_runs_numpy_on_one_thread_and_puts_it_back(monkeypatch):
    from mvpd_torch.audio import decode
    from mvpd_torch.dataset.clips import Request
    from mvpd_torch.dataset.reader import Reader

    def numpy_threads():
        return {pool["num_threads"] for pool in threadpool_info() if "numpy.libs" in pool["filepath"]}

    seen = []
    monkeypatch.setattr(
        "mvpd_torch.dataset.gating.decode", lambda source: seen.append(numpy_threads()) or decode(source)
    )
    with threadpool_limits(2, "blas"):
        before = numpy_threads()
        assert Reader().read([Request(b"no audio", "a")])[0].reading.refusal
        assert seen[0] <= {1} and numpy_threads() == before
