"""What a fit chooses, against scikit-learn refitted for every left-out speaker."""

import numpy as np
import pytest
import torch
from sklearn.linear_model import Ridge
from sklearn.metrics import roc_auc_score

from mvpd_torch.config import ModelConfig
from mvpd_torch.dataset.examples import Examples, Takes
from mvpd_torch.tasks import PAPER_TASKS
from mvpd_torch.training.fit import Fit


def examples(seed=0, visits=100, signal=1.0, columns=6, persons=None):
    random = np.random.default_rng(seed)
    persons = np.arange(visits) if persons is None else persons
    targets = (random.random(visits) < 0.3)[persons].astype(int)
    features = random.normal(size=(visits, columns)) + signal * targets[:, None]
    return Examples(PAPER_TASKS["detection"], {}, targets, persons).with_table(features)


@pytest.mark.parametrize(("signal", "hidden"), [(0.4, 20), (1.5, 20), (0.8, 80)])
def test_the_ridge_has_the_least_left_out_error(signal, hidden, device):
    data = examples(visits=45, signal=signal, persons=np.r_[:30, :10, :5])
    scorer = Fit.start(data, ModelConfig(hidden=hidden), 0, device).model.branches["table"].cpu()
    units = scorer.network.activations(scorer.inputs(torch.from_numpy(data.table()))).numpy()
    signs, weights = 2.0 * data.targets - 1, 1 / np.bincount(data.persons)[data.persons]
    weights *= 15 / np.bincount(data.targets, weights)[data.targets]

    def error(ridge):
        total = 0
        for out in (data.persons == person for person in range(30)):
            model = Ridge(ridge, fit_intercept=False).fit(units[~out], signs[~out], weights[~out])
            total += weights[out] @ (model.predict(units[out]) - signs[out]) ** 2
        return total

    assert scorer.oselm.ridge == pytest.approx(min(np.logspace(-2, 6, 33), key=error))


def test_a_useless_model_scores_chance_on_the_training_side():
    fits = [Fit.start(examples(seed, 60, signal=0), ModelConfig(hidden=200, ridge=1e6), 0) for seed in range(30)]
    aucs = [fit.left_out.metrics()["auc"] for fit in fits]
    assert np.mean(aucs) == pytest.approx(0.5, abs=0.06) and min(aucs) > 0.1


def test_probabilities_are_calibrated_and_a_wanted_sensitivity_is_met():
    fit = Fit.start(examples(1, 1500, 0.5), ModelConfig(hidden=100, sensitivity=0.9), 0).finish()
    scored = fit.score(examples(2, 20000, 0.5))
    for rows in np.array_split(scored.scores.argsort(), 5):
        assert scored.scores[rows].mean() == pytest.approx(scored.truth[rows].mean(), abs=0.06)
    assert scored.metrics()["sensitivity"] == pytest.approx(0.9, abs=0.04)


@pytest.mark.parametrize("ridge", ["auto", 0, 1.0])
def test_hidden_auto_equals_asking_for_its_choice(ridge):
    chosen = Fit.start(examples(), ModelConfig(hidden="auto", ridge=ridge), 0)
    asked = Fit.start(examples(), ModelConfig(hidden=chosen.model.branches["table"].oselm.hidden, ridge=ridge), 0)
    np.testing.assert_allclose(chosen.left_out.scores, asked.left_out.scores, atol=1e-6)


def two_kinds(seed, visits):
    """Each kind is as telling as the other. Nine in ten controls have the second, and three in ten patients."""
    random = np.random.default_rng(seed)
    targets = (random.random(visits) < 0.4).astype(int)
    first, second = random.normal(size=(2, visits, 1, 3)) + 0.6 * targets[:, None, None]
    has = random.random(visits) < np.where(targets, 0.3, 0.9)
    takes = {"a": Takes(first, np.arange(visits)), "speech": Takes(second[has], np.flatnonzero(has))}
    return Examples(PAPER_TASKS["detection"], takes, targets, np.arange(visits))


@pytest.mark.parametrize("balanced", [True, False])
def test_kinds_add_up_and_their_presence_teaches_nothing(balanced):
    fit, test = (
        Fit.start(two_kinds(0, 3000), ModelConfig(hidden=30, balanced=balanced), 0).finish(),
        two_kinds(1, 20000),
    )
    scored, both = fit.score(test), test.having("speech")
    aucs = [roc_auc_score(scored.truth[rows], scored.scores[rows]) for rows in (~both, both)]
    assert aucs == pytest.approx([0.769, 0.851], abs=0.02)  # the best possible, for 1.04 and 1.47 SD
    for rows in (~both, both):  # with the classes at their overall shares, the mean probability is the prevalence
        means = [scored.scores[rows & (test.targets == target)].mean() for target in (0, 1)]
        assert 0.6 * means[0] + 0.4 * means[1] == pytest.approx(0.4, abs=0.025)
