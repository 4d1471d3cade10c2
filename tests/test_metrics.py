import numpy as np
import pytest
import torch
from scipy.stats import binomtest
from sklearn import metrics as reference
from sklearn.linear_model import LogisticRegression

from mvpd_torch.evaluation.calibration import calibration
from mvpd_torch.intervals import Bootstrap, auc_interval
from mvpd_torch.nn.logistic import fit_logistic
from mvpd_torch.tasks import ScoredTwoClasses


def scored(seed, rows=200, digits=1):
    random = np.random.default_rng(seed)
    labels = random.random(rows) < 0.4
    scores = (0.2 * labels + 0.8 * random.random(rows)).round(digits)
    return ScoredTwoClasses.of(labels, scores, scores >= 0.5, random.uniform(0.2, 1, rows))


@pytest.mark.parametrize("digits", [1, 9])
def test_metrics_agree_with_scikit_learn(digits):
    s = scored(0, digits=digits)
    hard, soft, weights = (s.truth, s.predicted), (s.truth, s.scores), {"sample_weight": s.weights}
    recalls = reference.recall_score(*hard, average=None, **weights)
    assert s.metrics() == pytest.approx(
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
    assert calibration(s, np.arange(len(s))).brier == pytest.approx(reference.brier_score_loss(*soft, **weights))
    assert list(s.counts().values()) == reference.confusion_matrix(*hard).ravel()[::-1].tolist()
    false_positives, true_positives, _ = reference.roc_curve(*soft, drop_intermediate=False, **weights)
    np.testing.assert_allclose(s.curves()["false_positive_rate"], false_positives)
    np.testing.assert_allclose(s.curves()["sensitivity"], true_positives)
    np.testing.assert_allclose(
        s.curves()["precision"][:0:-1], reference.precision_recall_curve(*soft, **weights)[0][:-1]
    )


def test_undefined_ratios_are_not_zero():
    s = scored(0)
    metrics = s[~s.truth & ~s.predicted].metrics()
    assert [name for name, value in metrics.items() if not np.isnan(value)] == ["accuracy", "specificity"]


def test_matched_auc_counts_pairs():
    s, random = scored(1), np.random.default_rng(2)
    ages, sexes = random.choice([*range(20, 60), np.nan], 200), random.choice([0, 1, np.nan], 200)
    pairs = np.outer(s.truth * s.weights, ~s.truth * s.weights)
    pairs *= (abs(ages[:, None] - ages) <= 5) & (sexes[:, None] == sexes)
    wins = (np.sign(s.scores[:, None] - s.scores) + 1) / 2
    assert s.matched_score(ages, sexes, s.weights) == pytest.approx(np.average(wins, weights=pairs))


def test_repeated_takes_do_not_narrow_an_interval():
    s, takes = scored(3), np.repeat(np.arange(200), 10)
    once = s.estimates(np.arange(200), Bootstrap(np.arange(200), s.weights, 300, 0).draw(s.score))
    often = s[takes].estimates(takes, Bootstrap(takes, s.weights[takes], 300, 0).draw(s[takes].score))
    for name, estimate in once.items():
        assert vars(often[name]) == pytest.approx(vars(estimate))
    assert 0.1 < once["auc"].high - once["auc"].low < 0.2


def test_an_auc_counts_pairs_within_folds():
    folds = [scored(seed, rows) for seed, rows in enumerate((30, 50, 9, 41))]
    pairs = [(s.weights @ s.truth) * (s.weights @ ~s.truth) for s in folds]
    aucs = [reference.roc_auc_score(s.truth, s.scores, sample_weight=s.weights) for s in folds]
    shifted = [
        ScoredTwoClasses.of(s.truth, s.scores + 0.25 * number, s.predicted, s.weights) for number, s in enumerate(folds)
    ]
    assert ScoredTwoClasses.joined(shifted).metrics()["auc"] == pytest.approx(np.average(aucs, weights=pairs))


@pytest.mark.parametrize(("found", "cleared"), [(10, 25), (7, 12), (0, 24)])
def test_proportions_get_wilsons_interval(found, cleared):
    labels = np.arange(35) < 10
    predicted = np.r_[np.arange(10) < found, np.arange(25) >= cleared]
    estimates = ScoredTwoClasses.of(labels, predicted * 1.0, predicted, np.ones(35)).estimates(np.arange(35))
    for name, hits, among in [
        ("sensitivity", found, 10),
        ("specificity", cleared, 25),
        ("accuracy", found + cleared, 35),
    ]:
        expected = binomtest(hits, among).proportion_ci(method="wilson")
        assert (estimates[name].low, estimates[name].high) == pytest.approx(expected, abs=1e-6)
    assert all(estimate.high - estimate.low > 0.05 for estimate in estimates.values())


def test_intervals_cover_the_truth():
    random, labels = np.random.default_rng(0), np.arange(30) < 12
    truth, covered = {"auc": 0.92135, "balanced_accuracy": 0.84134}, []  # of two normal classes 2 SD apart
    for scores in random.normal(size=(300, 30)) + 2 * labels:
        estimates = ScoredTwoClasses.of(labels, scores, scores > 1, np.ones(30)).estimates(np.arange(30))
        covered.append([estimates[name].low <= value <= estimates[name].high for name, value in truth.items()])
    assert (np.mean(covered, axis=0) > 0.93).all()
    assert auc_interval(1.0, 2, 2).low < 0.5 < auc_interval(1.0, 10, 10).low < 0.9


def test_logistic_regression_agrees_with_scikit_learn():
    s = scored(4, rows=3000)
    slope, intercept = fit_logistic(*map(torch.from_numpy, (s.scores[:, None], s.truth, s.weights)))
    expected = LogisticRegression(C=1e9, tol=1e-9).fit(s.scores[:, None], s.truth, s.weights)
    assert [slope.item(), intercept.item()] == pytest.approx(
        [expected.coef_.item(), expected.intercept_.item()], rel=1e-3
    )
