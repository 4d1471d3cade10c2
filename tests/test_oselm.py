import copy

import numpy as np
import pytest
import torch
from torch.profiler import profile

from mvpd_torch import OSELM, MvpdError
from mvpd_torch.nn.left_out import over_ridges, over_sizes

FUNCTIONS = {"sigmoid": lambda z: 1 / (1 + np.exp(-z)), "tanh": np.tanh, "relu": lambda z: z.clip(0), "sine": np.sin}


def problem(rows, device="cpu", columns=8, seed=0):
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, columns))
    parts = x, np.sin(x @ random.normal(size=(columns, 3))), random.uniform(0.2, 2, rows)
    return [torch.from_numpy(part).to(device) for part in parts]


def hidden_of(model, x):
    return FUNCTIONS[model.activation](x.cpu().numpy() @ model.weight.cpu().numpy() + model.bias.cpu().numpy())


def batch_solution(hidden, targets, ridge, weights=None):
    """By least squares on the stacked system, which shares nothing with the recursion."""
    roots = np.ones((len(hidden), 1)) if weights is None else weights.cpu().numpy()[:, None] ** 0.5
    units, targets = hidden.shape[1], targets.cpu().numpy()
    left = np.vstack([hidden * roots, ridge**0.5 * np.eye(units)])
    return np.linalg.lstsq(left, np.vstack([targets * roots, np.zeros((units, targets.shape[1]))]))[0]


def assert_solves(model, x, targets, weights=None):
    expected = batch_solution(hidden_of(model, x), targets, model.ridge, weights)
    np.testing.assert_allclose(model.beta.cpu(), expected, atol=1e-6, rtol=0)


def stream(model, sizes, *columns):
    for chunk in zip(*(column.split(sizes) for column in columns), strict=True):
        model.partial_fit(*chunk)
    return model


@pytest.mark.parametrize("sizes", [1, 7, 64, 500, 3000, [1, 2, 900, 1, 30, 1000, 5, 61, 999, 1]], ids=str)
def test_any_chunking_equals_the_batch_solution(sizes, device):
    x, targets, _ = problem(3000, device)
    model = stream(OSELM(8, 300, 3, ridge=1e-3).to(device), sizes, x, targets)
    assert_solves(model, x, targets)
    hidden = hidden_of(model, x)
    np.testing.assert_allclose(
        model.P.cpu() @ torch.tensor(hidden.T @ hidden + 1e-3 * np.eye(300)), np.eye(300), atol=1e-5
    )


@pytest.mark.parametrize("activation", FUNCTIONS)
@pytest.mark.parametrize("size", [1, 5, 100])
def test_activations_and_weights(activation, size, device):
    x, targets, weights = problem(200, device)
    model = stream(OSELM(8, 40, 3, activation=activation).to(device), size, x, targets, weights)
    assert_solves(model, x, targets, weights)


def test_fit_starts_afresh_and_tiles(device, monkeypatch):
    monkeypatch.setattr("mvpd_torch.nn.blas.CACHED_ROWS", 7)
    x, targets, weights = problem(300, device)
    model = OSELM(8, 40, 3).to(device).partial_fit(x[:3] * 2, targets[:3])
    assert_solves(model.fit(x, targets, weights), x, targets, weights)


def test_without_a_ridge_it_is_the_pseudo_inverse(device):
    x, targets, _ = problem(400, device)
    model = OSELM(8, 50, 3, ridge=0).to(device)
    with pytest.raises(MvpdError, match="at least as many rows"):
        model.partial_fit(x[:49], targets[:49])
    with pytest.raises(MvpdError, match="singular"):
        model.partial_fit(x[:10].repeat(10, 1), targets[:100])
    assert_solves(stream(model, [100, *[3] * 100], x, targets), x, targets)


@pytest.mark.parametrize("rows", [1, 4, 100])
@pytest.mark.parametrize("fault", ["x nan", "x inf", "target nan", "weight nan", "weight negative", "columns", "rows"])
def test_a_bad_chunk_changes_nothing(rows, fault, device):
    model = OSELM(8, 40, 3).to(device).partial_fit(*problem(5, device))
    before = copy.deepcopy(model.state_dict())
    x, targets, weights = problem(rows, device)
    if fault in ("columns", "rows"):
        x = x[:, :7] if fault == "columns" else x.repeat(2, 1)
    else:
        name, value = fault.split()
        {"x": x, "target": targets, "weight": weights}[name].view(-1)[0] = float(value.replace("negative", "-1"))
    with pytest.raises(MvpdError):
        model.partial_fit(x, targets, weights)
    torch.testing.assert_close(model.state_dict(), before, atol=0, rtol=0)


@pytest.mark.parametrize("forgetting", [1, 0.9])
def test_zero_weights_change_nothing(forgetting):
    x, targets, weights = problem(100)
    model = OSELM(8, 40, 3, forgetting=forgetting).partial_fit(x[:3], targets[:3])
    before = copy.deepcopy(model.state_dict())
    torch.testing.assert_close(model.partial_fit(x, targets, 0 * weights).state_dict(), before, atol=0, rtol=0)


@pytest.mark.parametrize("size", [1, 30])
def test_forgetting_is_exponential_weighting_and_stays_bounded(size, device):
    x, targets, _ = problem(120, device)
    model = stream(OSELM(8, 20, 3, ridge=0.5, forgetting=0.95).to(device), size, x, targets)
    assert_solves(model, x, targets, 0.95 ** torch.arange(119, -1, -1, dtype=torch.float64))
    stream(model, size, x.new_zeros(1500, 8), x.new_zeros(1500, 3))
    assert torch.linalg.eigvalsh(model.P).max() <= 2 + 1e-9


@pytest.mark.parametrize("rows", [1, 5, 100])
def test_removing_rows(rows, device):
    columns = problem(200, device)
    model = stream(OSELM(8, 40, 3).to(device), 2, *columns).remove(*(column[:rows] for column in columns))
    assert_solves(model, *(column[rows:] for column in columns))
    with pytest.raises(MvpdError, match="not learned"):
        OSELM(8, 40, 3).to(device).remove(*(column[:rows] for column in columns))


def test_merging(device):
    x, targets, _ = problem(200, device)
    first = stream(OSELM(8, 40, 3, ridge=0.1).to(device), 2, x[:50], targets[:50])
    assert_solves(first.merge(OSELM(8, 40, 3, ridge=0.1).fit(x[50:], targets[50:])), x, targets)
    with pytest.raises(MvpdError, match="same random layer"):
        first.merge(OSELM(8, 40, 3, seed=1))


@pytest.mark.parametrize("grouped", [False, True])
@pytest.mark.parametrize("units", [12, 60])
def test_left_out_scores_equal_refitting(grouped, units, device):
    x, targets, weights = problem(40, device)
    groups = torch.tensor(np.random.default_rng(0).integers(15, size=40) if grouped else range(40), device=device)
    model = OSELM(8, units, 3, ridge=0.3).to(device).fit(x, targets, weights)

    def refitted(size, ridge):
        hidden, result = hidden_of(model, x)[:, :size], np.empty((40, 3))
        for group in groups.unique():
            out = (groups == group).cpu().numpy()
            result[out] = hidden[out] @ batch_solution(hidden[~out], targets[~out], ridge, weights[~out])
        return result

    shared = model.activations(x), targets, weights, groups
    found = [
        model.leave_out(x, targets, weights, groups if grouped else None),
        *over_ridges(*shared, x.new_tensor([0.01, 5])),
        *over_sizes(*shared, torch.tensor([5, 10], device=device), 0.3),
    ]
    expected = [refitted(*pair) for pair in [(units, 0.3), (units, 0.01), (units, 5), (5, 0.3), (10, 0.3)]]
    np.testing.assert_allclose(torch.stack(found).cpu(), expected, atol=1e-7)


def test_the_random_layer(device):
    state = torch.get_rng_state()
    small, large = OSELM(8, 10, 1, seed=3), OSELM(8, 500, 1, seed=3).to(device)
    assert torch.equal(state, torch.get_rng_state())
    assert torch.equal(small.weight, large.weight[:, :10].cpu()) and torch.equal(small.bias, large.bias[:10].cpu())
    assert 0.99 < large.weight.max() <= 1 and -1 <= large.weight.min() < -0.99
    assert not list(large.parameters()) and set(large.state_dict()) == {"weight", "bias", "P", "beta"}


@pytest.mark.parametrize("first_rows", [3, 100])
@pytest.mark.parametrize("ridge", [0, 1])
def test_copies_go_on_learning(first_rows, ridge, device):
    x, targets, _ = problem(200, device)
    model = stream(
        OSELM(8, 20, 3, ridge).to(device), [50, first_rows], x[: 50 + first_rows], targets[: 50 + first_rows]
    )
    copies = [copy.deepcopy(model), copy.deepcopy(model).half(), OSELM(8, 20, 3, ridge, seed=9).to(device)]
    copies[-1].load_state_dict(model.state_dict())
    for twin in copies:
        assert_solves(stream(twin, 1, x[50 + first_rows :], targets[50 + first_rows :]), x, targets)


def test_P_cannot_be_downcast():
    model = torch.nn.Sequential(OSELM(8, 20, 3)).float().to(torch.bfloat16)
    assert {buffer.dtype for buffer in model.buffers()} == {torch.float64}
    with pytest.raises(MvpdError, match="float64"):
        model.load_state_dict({name: value.float() for name, value in model.state_dict().items()})


@pytest.mark.parametrize("activation", FUNCTIONS)
def test_gradients_export_and_compile(activation, device):
    x, targets, _ = problem(60, device)
    model = OSELM(8, 20, 3, activation=activation).to(device).fit(x, targets)
    assert torch.autograd.gradcheck(model, x[:2].clone().requires_grad_())
    exported = torch.export.export(model, (x,), dynamic_shapes=({0: torch.export.Dim.DYNAMIC},)).module()
    torch.testing.assert_close(exported(x[:7]), model(x[:7]))
    torch.testing.assert_close(torch.compile(model, backend="aot_eager", fullgraph=True)(x), model(x))


def test_a_speaker_with_many_rows_is_left_out_exactly_in_little_memory():
    random = np.random.default_rng(0)
    hidden, targets = random.normal(size=(3100, 20)), random.normal(size=(3100, 1))
    weights, groups, ridges = random.uniform(0.1, 1, 3100), np.r_[[0] * 3000, 1:21, [30, 31] * 40], np.r_[0.1, 30.0]
    with profile(profile_memory=True) as recorded:
        found = over_ridges(*map(torch.from_numpy, (hidden, targets, weights, groups, ridges)))
    assert max(event.self_cpu_memory_usage for event in recorded.events()) < 3000 * 3000
    for index, ridge in enumerate(ridges):
        for out in (groups == 0, groups == 5, groups == 31):
            weighted = hidden[~out].T * weights[~out]
            beta = np.linalg.solve(weighted @ hidden[~out] + ridge * np.eye(20), weighted @ targets[~out])
            np.testing.assert_allclose(found[index][out], hidden[out] @ beta, atol=1e-8)


@pytest.mark.parametrize("ridge", [1, 1e-3, 1e-6, 1e-9])
@pytest.mark.parametrize(("learned_in", "removed_in"), [(1, 580), (10, 10), (600, 580), (600, 1)])
def test_removing_most_rows_is_right_or_raises(ridge, learned_in, removed_in):
    x, targets, _ = problem(600)
    model, left = stream(OSELM(8, 100, 3, ridge), learned_in, x, targets), 600
    try:
        while left > 20:
            model.remove(x[left - removed_in : left], targets[left - removed_in : left])
            left -= removed_in
    except MvpdError as error:
        assert "rows that remain" in str(error)
        assert ridge < 1 and (learned_in < 600 or ridge < 1e-3)  # what is plainly sound is not refused
    hidden = hidden_of(model, x)
    expected = hidden @ batch_solution(hidden[:left], targets[:left], ridge)
    np.testing.assert_allclose(model(x), expected, atol=1e-5 if ridge > 1e-9 else 1e-4, rtol=0)


def test_a_loaded_or_merged_model_knows_that_its_sums_are_rounded():
    x, targets, _ = problem(600)
    streamed, loaded = stream(OSELM(8, 100, 3, 1e-6), 10, x, targets), OSELM(8, 100, 3, 1e-6)
    loaded.load_state_dict(streamed.state_dict())
    for model in (loaded, OSELM(8, 100, 3, 1e-6).merge(streamed)):
        with pytest.raises(MvpdError, match="rows that remain"):
            model.remove(x[20:], targets[20:])


def test_a_sliding_window(device):
    x, targets, _ = problem(400, device)
    model = stream(OSELM(8, 40, 3, 0.01).to(device), 1, x[:50], targets[:50])
    for new in range(50, 400):
        model.partial_fit(x[new, None], targets[new, None]).remove(x[new - 50, None], targets[new - 50, None])
    assert_solves(model, x[350:], targets[350:])


def test_progress_can_be_read_without_computing_P(device):
    x, targets, _ = problem(200, device)
    model = OSELM(8, 150, 3).to(device).partial_fit(x[:5], targets[:5])
    hidden = hidden_of(model, x[:5])
    np.testing.assert_allclose(model.P_diagonal.cpu(), np.linalg.inv(hidden.T @ hidden + np.eye(150)).diagonal())
    assert model.partial_fit(x[5:], targets[5:]).P_diagonal is None
