import numpy as np
import pytest
from sklearn.datasets import make_blobs
from sklearn.utils.estimator_checks import parametrize_with_checks

from mvpd_torch import OSELMClassifier


@parametrize_with_checks([OSELMClassifier()])
def test_the_scikit_learn_contract(estimator, check):
    check(estimator)


def test_chunks_of_one_class_equal_one_fit():
    x, y = make_blobs(90, random_state=0)
    y = np.array(["a", "b", "c"])[y]
    streamed = OSELMClassifier()
    for label in "cab":
        streamed.partial_fit(x[y == label], y[y == label], classes=["a", "b", "c"])
    np.testing.assert_allclose(streamed.predict_proba(x), OSELMClassifier().fit(x, y).predict_proba(x), atol=1e-9)
    with pytest.raises(ValueError, match=r"\['d'\]"):
        streamed.partial_fit(x[:1], ["d"])
