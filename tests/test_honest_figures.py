"""Figures count the people whom they rest on, and say no more than they show."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from benchmarks.small_models import sure_answers
from mvpd_torch import VoiceDataModule
from mvpd_torch.config import ModelConfig
from mvpd_torch.corpus.sources.synthetic import write_wav
from mvpd_torch.dataset.examples import Takes
from mvpd_torch.evaluation.calibration import calibration, decision_curve
from mvpd_torch.evaluation.findings import calibration_findings
from mvpd_torch.evaluation.learning_curve import CurvePoint, advice
from mvpd_torch.intervals import Estimate, auc_interval
from mvpd_torch.tasks import Scored, ScoredTwoClasses
from mvpd_torch.training.fit import Fit
from tests.helpers import contents, make_corpus, metrics, mvpd, read_csv, rows_of, voice, write_csv
from tests.serving import words
from tests.test_evaluate import QUICK, evaluate
from tests.test_fit import examples


def answers(count, stretch=1.0, shift=0.0, seed=0):
    random = np.random.default_rng(seed)
    log_odds = random.normal(0, 1.5, count)
    reported = expit(stretch * log_odds + shift)
    return ScoredTwoClasses.of(random.random(count) < expit(log_odds), reported, reported > 0.5, np.ones(count))


def test_an_auc_counts_only_the_people_who_are_compared():
    both = ScoredTwoClasses.of(np.arange(12) < 2, -np.arange(12.0), np.arange(12) < 2, np.ones(12))
    only_patients = ScoredTwoClasses.of(np.ones(80), np.arange(80.0), np.ones(80), np.ones(80))
    found = Scored.joined([both, only_patients]).estimates(np.arange(92))
    assert found["auc"] == auc_interval(1, 2, 10) and found["sensitivity"].low > 0.95


def test_a_report_by_site_names_the_people_whom_its_auc_rests_on(manifest, tmp_path):
    rows = [row | {"site": "mixed" if n < 16 else "AB"[n % 2]} for n, row in enumerate(rows_of(manifest))]
    data = write_csv(tmp_path / "m.csv", rows)
    outcome = mvpd("evaluate", "--data", data, "--out", tmp_path / "out", "evaluation.leave_out=site", *QUICK)
    results = metrics(tmp_path / "out")
    assert results["score_speakers"] == {"dysphonic": 8, "normal": 8} and "rests on 16 of the 60" in outcome.out
    assert results["intervals"]["auc"]["low"] <= auc_interval(results["auc"], 8, 8).low
    assert "On 8 dysphonic, 8 normal speakers" in words((tmp_path / "out/report.html").read_text())
    assert [(row["auc"], row["score_speakers"]) for row in results["subgroups"]["sex"]] == [(None, 0)] * 2  # 4 and 4
    assert results["confounds"]["matched"]["speakers"] == 16


def test_the_calibration_figures_agree_with_a_reference_and_their_intervals_cover():
    scored = answers(2000, stretch=2, shift=1)
    found, log_odds = calibration(scored, np.arange(2000)), scored.evidence()
    assert found.slope == pytest.approx(LogisticRegression(C=1e9).fit(log_odds, scored.truth).coef_.item(), abs=1e-3)
    assert expit(log_odds + found.intercept).mean() == pytest.approx(scored.truth.mean())
    draws = [calibration(answers(300, seed=seed), np.arange(300)).intervals for seed in range(200)]
    brier = np.mean([draw["brier"].value for draw in draws])
    for name, true in {"slope": 1, "intercept": 0, "brier": brier}.items():
        assert 0.9 <= np.mean([draw[name].low < true < draw[name].high for draw in draws]) <= 0.99


def test_repeated_folds_do_not_narrow_the_calibration_intervals():
    once = answers(100)
    thrice = calibration(Scored.joined([once] * 3), np.tile(np.arange(100), 3)).intervals
    for name, estimate in calibration(once, np.arange(100)).intervals.items():
        assert vars(thrice[name]) == pytest.approx(vars(estimate))


@pytest.mark.parametrize(
    ("stretch", "shift", "finding"),
    [(1, 0, None), (-0.2, 0, "slope is negative"), (3, 0, "too extreme"), (1, 2, "too high")],
)
def test_a_calibration_that_does_not_hold_is_a_finding(stretch, shift, finding):
    found = calibration_findings(calibration(answers(500, stretch, shift), np.arange(500)))
    assert finding in found[0] if finding else found == []


def test_the_decision_curve_follows_its_definition():
    scored = answers(1000)
    for point in decision_curve(scored, None)[9::20]:
        acted, odds = scored.scores >= point.threshold, point.threshold / (1 - point.threshold)
        assert point.model == pytest.approx((acted & scored.truth).mean() - odds * (acted & ~scored.truth).mean())
        assert point.everyone == pytest.approx(scored.truth.mean() - odds * (~scored.truth).mean())
    rare = decision_curve(scored, 0.1)[9]
    assert rare.everyone == pytest.approx(0) and 0.03 < rare.model < 0.1


@pytest.mark.parametrize(
    ("gain", "expected"),
    [((0.07, -0.09, 0.27), "Too few"), ((0.005, -0.01, 0.02), "may help little"), ((0.07, 0.01, 0.1), "still rising")],
)
def test_the_learning_curve_advises_only_what_its_interval_shows(gain, expected):
    assert expected in advice(CurvePoint(40, Estimate(), Estimate(*gain)))


def test_the_reports_tables_come_as_csv(manifest, tmp_path):
    rows = [row | {"race": "=1+1" if n < 20 else "other"} for n, row in enumerate(rows_of(manifest))]
    _, results = evaluate(write_csv(tmp_path / "m.csv", rows), tmp_path / "out", "evaluation.edited_speakers=4")
    tables = {file.stem: read_csv(file) for file in (tmp_path / "out/tables").iterdir()}
    assert len(tables) == 12 and all(row["synthetic"] == "False" for table in tables.values() for row in table)
    figures = {row["figure"]: {end: float(row[end]) for end in ("value", "low", "high")} for row in tables["results"]}
    assert figures["auc"] == results["intervals"]["auc"]
    assert figures["calibration_intercept"] == results["calibration"]["intervals"]["intercept"]
    assert float(tables["comparisons"][1]["auc_low"]) == results["comparisons"]["svm"]["auc"]["low"]
    assert "'=1+1" in [row["group"] for row in tables["subgroups"]] and len(tables["decision_curve"]) == 99
    assert not any(b"person0" in content for content in contents(tmp_path / "out/tables").values())


def test_corpora_of_two_sample_rates_may_share_their_file_names(tmp_path):
    narrow, wide = make_corpus(tmp_path / "narrow", 12, rate=8000), make_corpus(tmp_path / "wide", 12)
    for number, row in enumerate(rows_of(wide)):
        write_wav(wide.parent / row["path"], voice(100 + number, 3 * (number % 2), 0.8))
    for out, (data, external) in enumerate([(narrow, wide), (wide, narrow)]):
        _, results = evaluate(data, tmp_path / str(out), "--external", external)
        assert (results["visits"], results["band_hz"]) == (12, 3600)


@pytest.mark.parametrize(
    ("details", "stops"),
    [
        ({"sex": "m"}, True),
        ({"age": 61}, True),
        ({"age": 25, "date": "2021-01-01"}, True),
        ({"age": 25, "date": "2025-01-01"}, False),
        ({"age": 23, "date": ""}, False),
        ({"age": "", "sex": ""}, False),
    ],
)
def test_update_stops_at_another_person_under_a_known_id(details, stops, manifest, tmp_path):
    rows, run = [row | {"date": "2020-01-01"} for row in rows_of(manifest)[:20]], tmp_path / "run"
    mvpd(
        "train", "--data", write_csv(tmp_path / "m.csv", rows), "--out", run, "model.hidden=20", "split.test_fraction=0"
    )
    write_wav(tmp_path / "other.wav", voice(700))
    before, newcomer = contents(run), rows[0] | {"path": "other.wav", "date": "2020-06-01"} | details
    for listed in ([*rows, newcomer], [newcomer]) if stops else ([newcomer],):
        outcome = mvpd("update", run, "--data", write_csv(tmp_path / "m.csv", listed))
        assert ("person000x is female and aged 20 on 2020-01-01 in the run" in outcome.err) == stops
        assert (outcome.status, contents(run) == before) == (stops, stops)


def test_a_visits_takes_share_its_weight():
    once = examples(0, 60)
    ((name, takes),) = once.takes.items()
    repeated = np.r_[np.zeros(9, int), np.arange(60)]
    tenfold = replace(once, takes={name: Takes(takes.features[repeated], takes.owners[repeated])})
    assert np.bincount(tenfold.takes[name].owners, tenfold.take_weights(name)) == pytest.approx(once.weights)
    first, second = (Fit.start(x, ModelConfig(hidden=30), 0).finish().score(examples(1, 50)) for x in (once, tenfold))
    np.testing.assert_allclose(first.scores, second.scores, atol=1e-6)


def test_small_models_of_svd_are_rarely_sure_and_wrong(real_data):
    dataset = VoiceDataModule(real_data / "svd-cohort.csv").dataset
    everyone = dataset.examples(dataset.visits)
    sure, wrong = np.sum([sure_answers(everyone, size, draws=20) for size in (12, 24, 48)], axis=0)
    assert sure > 50 and wrong / sure <= 0.15
