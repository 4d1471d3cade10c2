import numpy as np
import pytest
import torch
from sklearn import metrics as reference
from sklearn.linear_model import LogisticRegression

from mvpd_torch.metrics import Bootstrap, Scored, estimate, matched_auc
from mvpd_torch.nn.logistic import fit_logistic


def scored(seed, rows=200, digits=1):
    random = np.random.default_rng(seed)
    labels = random.random(rows) < 0.4
    scores = (0.2 * labels + 0.8 * random.random(rows)).round(digits)
    return Scored(labels, scores, scores >= 0.5, random.uniform(0.2, 1, rows))


@pytest.mark.parametrize("digits", [1, 9])
def test_metrics_agree_with_scikit_learn(digits):
    s = scored(0, digits=digits)
    hard, soft, weights = (s.labels, s.predicted), (s.labels, s.scores), {"sample_weight": s.weights}
    recalls = reference.recall_score(*hard, average=None, **weights)
    assert s.figures() == pytest.approx(
        {
            "auc": reference.roc_auc_score(*soft, **weights),
            "balanced_accuracy": reference.balanced_accuracy_score(*hard, **weights),
            "accuracy": reference.accuracy_score(*hard, **weights),
            "sensitivity": recalls[1],
            "specificity": recalls[0],
            "precision": reference.precision_score(*hard, **weights),
            "f_measure": reference.f1_score(*hard, **weights),
            "g_mean": recalls.prod() ** 0.5,
        }
    )
    assert s.brier() == pytest.approx(reference.brier_score_loss(*soft, **weights))
    assert list(s.counts().values()) == reference.confusion_matrix(*hard).ravel()[::-1].tolist()
    false_positives, true_positives, _ = reference.roc_curve(*soft, drop_intermediate=False, **weights)
    np.testing.assert_allclose(s.curves()["false_positive_rate"], false_positives)
    np.testing.assert_allclose(s.curves()["sensitivity"], true_positives)
    np.testing.assert_allclose(
        s.curves()["precision"][:0:-1], reference.precision_recall_curve(*soft, **weights)[0][:-1]
    )


def test_undefined_ratios_are_not_zero():
    s = scored(0)
    figures = s[~s.labels & ~s.predicted].figures()
    assert [name for name, value in figures.items() if not np.isnan(value)] == ["accuracy", "specificity"]


def test_matched_auc_counts_pairs():
    s, random = scored(1), np.random.default_rng(2)
    ages, sexes = random.choice([*range(20, 60), np.nan], 200), random.choice([0, 1, np.nan], 200)
    pairs = np.outer(s.labels * s.weights, ~s.labels * s.weights)
    pairs *= (abs(ages[:, None] - ages) <= 5) & (sexes[:, None] == sexes)
    wins = (np.sign(s.scores[:, None] - s.scores) + 1) / 2
    assert matched_auc(s, ages, sexes, s.weights) == pytest.approx(np.average(wins, weights=pairs))


def test_repeated_takes_do_not_narrow_an_interval():
    s, takes = scored(3), np.repeat(np.arange(200), 10)
    once = estimate(Bootstrap(np.arange(200), s.weights, 300, 0).draw(s.summary)["auc"])
    often = estimate(Bootstrap(takes, s.weights[takes], 300, 0).draw(s[takes].summary)["auc"])
    assert often == pytest.approx(once) and 0.1 < once["high"] - once["low"] < 0.2


def test_logistic_regression_agrees_with_scikit_learn():
    s = scored(4, rows=3000)
    slope, intercept = fit_logistic(*map(torch.from_numpy, (s.scores[:, None], s.labels, s.weights)))
    expected = LogisticRegression(C=1e9, tol=1e-9).fit(s.scores[:, None], s.labels, s.weights)
    assert [slope.item(), intercept.item()] == pytest.approx(
        [expected.coef_.item(), expected.intercept_.item()], rel=1e-3
    )
