import pickle

import numpy as np
import pytest
from sklearn import datasets
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, cross_val_score, train_test_split
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from mvpd_torch import OSELMClassifier, OSELMRegressor


@parametrize_with_checks([OSELMClassifier(), OSELMRegressor()])
def test_the_scikit_learn_contract(estimator, check):
    check(estimator)


def test_chunks_of_one_class_equal_one_fit():
    x, y = datasets.make_blobs(90, random_state=0)
    y = np.array(["a", "b", "c"])[y]
    streamed = OSELMClassifier()
    for label in "cab":
        streamed.partial_fit(x[y == label], y[y == label], classes=["a", "b", "c"])
    np.testing.assert_allclose(streamed.predict_proba(x), OSELMClassifier().fit(x, y).predict_proba(x), atol=1e-9)
    with pytest.raises(ValueError, match=r"\['d'\]"):
        streamed.partial_fit(x[:1], ["d"])


@pytest.mark.parametrize(
    ("name", "least"), [("iris", 0.95), ("wine", 0.97), ("breast_cancer", 0.96), ("digits", 0.95), ("diabetes", 0.48)]
)
def test_the_defaults_on_raw_toy_data(name, least):
    model = OSELMRegressor() if name == "diabetes" else OSELMClassifier()
    x, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    assert cross_val_score(model, x, y, cv=KFold(5, shuffle=True, random_state=0)).mean() >= least


def test_the_regressor_is_ridge_regression_on_its_units_whatever_the_units_of_measurement():
    x, y = datasets.load_linnerud(return_X_y=True)
    weights = np.linspace(0.5, 2, len(x))
    model = OSELMRegressor(hidden=30, ridge=0.3, input_scale=1).fit(x, y, weights)
    inputs = StandardScaler().fit(x, sample_weight=weights).transform(x)
    hidden, mean = (
        np.tanh(inputs @ model.model_.weight.numpy() + model.model_.bias.numpy()),
        weights @ y / weights.sum(),
    )
    expected = Ridge(0.3, fit_intercept=False).fit(hidden, y - mean, weights).predict(hidden) + mean
    np.testing.assert_allclose(model.predict(x), expected)
    other = x * [1e-6, 1, 1e6] + 5
    np.testing.assert_allclose(model.fit(other, 1e3 * y - 7, weights).predict(other), 1e3 * expected - 7)


@pytest.mark.parametrize("size", [1, 100])
def test_a_long_raw_stream_is_as_good_as_one_fit_and_its_rows_are_let_go(size):
    x, y = datasets.make_friedman2(3000, noise=20, random_state=0)
    x, new_x, y, new_y = train_test_split(x, y, test_size=500, random_state=0)
    streamed, buffer = OSELMRegressor(hidden=50), np.empty((size, 4))
    for start in range(0, len(x), size):
        buffer[:] = x[start : start + size]  # a caller may reuse its array
        streamed.partial_fit(buffer, y[start : start + size])
    whole = OSELMRegressor(hidden=50).fit(x, y).score(new_x, new_y)
    assert streamed.score(new_x, new_y) == pytest.approx(whole, abs=0.002) and whole > 0.98
    assert x[0].tobytes() not in pickle.dumps(streamed)


def test_a_bad_chunk_changes_nothing():
    x, y = datasets.load_diabetes(return_X_y=True)
    model = OSELMRegressor(hidden=20).partial_fit(x[:50], y[:50])
    for bad in ({"y": np.c_[y, y]}, {"y": y, "sample_weight": -y}, {"y": y * np.nan}):
        with pytest.raises(ValueError):
            model.partial_fit(x, **bad)
    expected = OSELMRegressor(hidden=20).fit(x, y).predict(x)
    np.testing.assert_allclose(model.partial_fit(x[50:], y[50:]).predict(x), expected)
