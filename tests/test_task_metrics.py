"""Several classes and numbers, from features to figures, against scikit-learn, SciPy and planted answers."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy import stats
from sklearn import metrics as reference
from sklearn.linear_model import LogisticRegression

from mvpd_torch.config import ModelConfig
from mvpd_torch.dataset.examples import Examples, Takes
from mvpd_torch.evaluation.comparators import comparators_of
from mvpd_torch.evaluation.confounds import neighbours, regression
from mvpd_torch.evaluation.importance import Inputs
from mvpd_torch.evaluation.learning_curve import learn_in_stages, learning_curve
from mvpd_torch.intervals import Bootstrap
from mvpd_torch.nn.logistic import fit_softmax
from mvpd_torch.tasks import PAPER_TASKS, Number, ScoredNumbers, ScoredSeveralClasses, SeveralClasses
from mvpd_torch.training.fit import Fit

SEVERAL, NUMBER = SeveralClasses("group", "group", list("abc"), [["a"], ["b"], ["c"]]), Number("score", "score")
SMALL = ModelConfig(hidden=40)


def planted(task, visits, seed=0):
    """Three classes 2 SD out on their own axes, or a number far from 0 that the features predict with r = 0.8."""
    random = np.random.default_rng(seed)
    features = random.normal(size=(visits, 5))
    if task is NUMBER:
        targets = 1000 + 10 * (0.8 * features[:, 0] + 0.6 * random.normal(size=visits))
    else:
        targets = random.choice(3, visits, p=[0.6, 0.3, 0.1])
        features += 2 * np.eye(5)[targets]
    return Examples(task, {}, targets, np.arange(visits)).with_table(features)


def test_the_metrics_of_several_classes():
    random = np.random.default_rng(0)
    truth, weights = random.integers(3, size=200), random.uniform(0.2, 1, 200)
    scores = torch.from_numpy(random.normal(size=(200, 3)) + np.eye(3)[truth]).softmax(1).numpy()
    scored, said = ScoredSeveralClasses.of_scores(truth, scores, weights), scores.argmax(1)
    expected = {
        "auc": reference.roc_auc_score(truth, scores, multi_class="ovr", sample_weight=weights),
        "balanced_accuracy": reference.balanced_accuracy_score(truth, said, sample_weight=weights),
        "accuracy": reference.accuracy_score(truth, said, sample_weight=weights),
    }
    assert scored.metrics() == pytest.approx(expected)
    assert all(e.low < expected[name] < e.high for name, e in scored.estimates(np.arange(200)).items())
    counts = [list(row.values()) for row in SEVERAL.counts(scored).values()]
    assert counts == reference.confusion_matrix(truth, said).tolist()


def test_the_metrics_of_a_number():
    random = np.random.default_rng(0)
    truth = random.normal(50, 10, 80)
    said = truth + random.normal(1, 5, 80)
    scored = ScoredNumbers.of(truth, said[:, None] + [0, -5, 5], said, np.ones(80))
    found, pearson = scored.estimates(np.arange(80)), stats.pearsonr(truth, said)
    assert tuple(vars(found["pearson_r"]).values()) == pytest.approx((pearson[0], *pearson.confidence_interval()))
    bias = stats.ttest_1samp(said - truth, 0).confidence_interval()
    assert (found["bias"].low, found["bias"].high) == pytest.approx(bias)
    assert found["rmse"].value == pytest.approx(reference.root_mean_squared_error(truth, said))
    assert found["mae"].value == pytest.approx(reference.mean_absolute_error(truth, said))
    assert found["coverage"].value == pytest.approx(np.mean(abs(said - truth) <= 5))
    assert scored.metrics() == pytest.approx({name: estimate.value for name, estimate in found.items()})
    thrice = np.arange(80).repeat(3)
    assert vars(scored[thrice].estimates(thrice)["rmse"]) == pytest.approx(vars(found["rmse"]))


def test_a_number_that_is_only_age_has_no_matched_correlation():
    random = np.random.default_rng(0)
    ages = random.uniform(20, 80, 2000)
    truth, said = ages + random.normal(0, 5, (2, 2000))
    scored = ScoredNumbers.of_scores(truth, said[:, None], np.ones(2000))
    assert scored.metrics()["pearson_r"] > 0.9 and abs(scored.matched_score(ages, ages * 0, scored.weights)) < 0.06


def test_the_softmax_regression():
    data = planted(SEVERAL, 3000)
    x = data.table()[:, :3]
    design = torch.from_numpy(np.einsum("vt,ck->vtck", x, np.eye(3)[1:]).reshape(3000, -1, 3))
    slopes, intercepts = fit_softmax(design, torch.from_numpy(data.targets), torch.ones(3000).double())
    expected = LogisticRegression(C=1e6, tol=1e-8).fit(x, data.targets).predict_proba(x)
    np.testing.assert_allclose((slopes @ design + intercepts).softmax(1), expected, atol=0.005)


def test_several_classes_are_calibrated_and_the_rare_one_is_found(device):
    scored = Fit.start(planted(SEVERAL, 600), SMALL, 0, device).finish().score(planted(SEVERAL, 5000, 1))
    np.testing.assert_allclose(scored.scores.mean(axis=0), [0.6, 0.3, 0.1], atol=0.03)
    label = scored.of_the_label()
    assert label.scores.mean() == pytest.approx(label.truth.mean(), abs=0.03)
    assert min(one.metrics()["sensitivity"] for one in scored.against_the_rest()) > 0.8


def test_a_numbers_interval_covers_nine_in_ten_for_whatever_the_visit_has(device):
    def with_second_kind(visits, seed):
        data, owners = planted(NUMBER, visits, seed), np.arange(0, visits, 2)
        precise = data.targets[owners] + np.random.default_rng(seed).normal(0, 2, len(owners))
        return replace(data, takes={**data.takes, "speech": Takes(precise[:, None, None], owners)})

    scored = Fit.start(with_second_kind(800, 0), SMALL, 0, device).finish().score(with_second_kind(6000, 1))
    both, one = scored[::2].metrics(), scored[1::2].metrics()
    assert one["pearson_r"] == pytest.approx(0.8, abs=0.03) and abs(one["bias"]) < 0.6 and both["rmse"] < 2.5
    assert (both["coverage"], one["coverage"]) == pytest.approx((0.9, 0.9), abs=0.035)


@pytest.mark.parametrize("task", [SEVERAL, NUMBER], ids=lambda task: task.TYPE)
def test_every_rival_finds_a_planted_signal(task):
    train, test = planted(task, 400), planted(task, 1000, 1)
    answers = [system(train, test, 0) for system in comparators_of(task)]
    for scored in (*answers, regression(train, test), neighbours(train, test)):
        assert scored.score(scored.weights) > (0.6 if task is NUMBER else 0.85)
        assert scored.second(scored.weights) < 10 if task is NUMBER else scored.second(scored.weights) > 0.65


def test_importance_finds_the_input_that_matters():
    fit, test = Fit.start(planted(NUMBER, 300), SMALL, 0).finish(), planted(NUMBER, 1000, 1)
    shuffled = [Inputs("table", columns).shuffled(test, np.random.default_rng(0)) for columns in ([0], [1, 2])]
    whole, without_signal, without_noise = (fit.score(data).metrics()["pearson_r"] for data in (test, *shuffled))
    assert abs(without_signal) < 0.1 and without_noise == pytest.approx(whole, abs=0.01)


def test_the_learning_curve_rises_while_speakers_are_short():
    random = np.random.default_rng(0)
    features = random.normal(size=(320, 100))
    data = Examples(NUMBER, {}, features.sum(axis=1), np.arange(320)).with_table(features)
    train, test = data[np.arange(160)], data[np.arange(160, 320)]
    stages = learn_in_stages(Fit.start(train, ModelConfig(hidden=300), 0), test, 0)
    points = learning_curve(*stages, test.persons, Bootstrap(test.persons, test.weights, 100, 0))
    whole = Fit.start(train, ModelConfig(hidden=300), 0).finish().score(test)
    assert [point.speakers for point in points] == [20, 40, 80, 160]
    assert points[-1].score.value == pytest.approx(whole.metrics()["pearson_r"]) and points[-1].gain.low > 0
    assert points[-1].gain.value == pytest.approx(points[-1].score.value - points[-2].score.value)


def test_balancing_age_and_sex_stops_a_model_from_hearing_them():
    def corpus(seed, gap):
        random = np.random.default_rng(seed)
        sick = np.arange(1500) % 2
        people = np.column_stack([random.normal(40 + gap * sick, 10), random.random(1500) < 0.5 + gap / 60 * sick])
        features = np.column_stack([people, random.normal(0.5 * sick)])  # age, sex, and a weak sign of disease
        return Examples(PAPER_TASKS["detection"], {}, sick, np.arange(1500), people).with_table(features)

    train, fair_test = corpus(0, gap=15), corpus(1, gap=0)
    plain, balanced = (Fit.start(train, replace(SMALL, balance_age_sex=on), 0).finish() for on in (False, True))
    weights = balanced.examples.emphasis
    means = [np.average(train.ages_and_sexes, 0, weights * (train.targets == side)) for side in (0, 1)]
    np.testing.assert_allclose(*means, atol=0.05)
    aucs = [fit.score(fair_test).metrics()["auc"] for fit in (plain, balanced)]
    assert aucs[0] < 0.58 and aucs[1] == pytest.approx(stats.norm.cdf(0.5 / 2**0.5), abs=0.03)
