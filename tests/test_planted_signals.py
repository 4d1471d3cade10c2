"""The comparators, confounds, paired differences and calibration, on data whose answers are known."""

from dataclasses import replace
from datetime import date, timedelta

import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import norm

from mvpd_torch.audio import AudioProperties
from mvpd_torch.corpus.recording import Recording
from mvpd_torch.dataset.entry import Entry, Reading
from mvpd_torch.dataset.examples import Examples
from mvpd_torch.dataset.visits import Visit
from mvpd_torch.evaluation import comparators
from mvpd_torch.evaluation.calibration import calibration
from mvpd_torch.evaluation.comparison import compare
from mvpd_torch.evaluation.confounds import confounds, rival, shuffled_targets
from mvpd_torch.evaluation.evidence import why_no_verdict
from mvpd_torch.evaluation.findings import findings, threshold_findings
from mvpd_torch.evaluation.subgroups import by_diagnosis, subgroups
from mvpd_torch.intervals import Bootstrap, Estimate
from mvpd_torch.runs.evidence import AGE_AND_SEX
from mvpd_torch.tasks import PAPER_TASKS, ScoredTwoClasses
from tests.test_fit import examples

TASK = PAPER_TASKS["detection"]
AUDIO = AudioProperties("", [], 44100, 44100, 3.0, [(0, 3)], -20.0, "pcm_s16le", False, [])


def visits(count, seed=0, row=lambda sick, random: {}, audio=lambda sick, random: {}):
    """Every other one is of a patient. `row` and `audio` plant details, which otherwise say nothing of the class."""
    random, made = np.random.default_rng(seed), []
    for number in range(count):
        sick = number % 2
        details = {"age": random.uniform(20, 70), "sex": random.choice(["f", "m"]).item()} | row(sick, random)
        recording = Recording("", "", str(number), **{"diagnosis": ("normal", "benign")[sick]} | details)
        properties = replace(AUDIO, **{"level": random.normal(-20)} | audio(sick, random))
        made.append(Visit(recording, str(number), [Entry(recording, Reading(properties=properties))]))
    return made


def findings_for(separation, **planted):
    """For a model whose scores are `separation` standard deviations apart between the classes."""
    everyone = visits(1200, **planted)
    known, test = np.arange(1200) < 600, Examples.of(everyone[600:], TASK, [])
    tables = confounds(everyone, Examples.of(everyone, TASK, []))
    others = {name: system(table[known], table[~known]) for name, (table, system) in tables.items()}
    model = rival(np.random.default_rng(1).normal(size=600) + separation * (test.targets - 0.5), test)
    estimates, compared = compare(model, others, {}, test, Bootstrap(test.persons, test.weights, 200, 0))
    return findings(TASK, None, estimates["auc"], compared, test.speakers(), test.speakers()), compared


@pytest.mark.parametrize("comparator", comparators.comparators_of(TASK))
def test_every_comparator_finds_a_planted_signal(comparator):
    train, test = examples(0, 600, signal=1), examples(1, 2000, signal=1)
    best, metrics = norm.cdf(3**0.5), comparator(train, test, seed=0).metrics()
    assert best - 0.12 < metrics["auc"] < best + 0.01 and min(metrics["sensitivity"], metrics["specificity"]) > 0.65


def test_a_corpus_without_confounds_has_no_findings():
    assert findings_for(1.5)[0] == []
    assert findings_for(0)[0][0].startswith("The model is not shown to be better than chance")


@pytest.mark.parametrize(
    ("planted", "finding"),
    [
        ({"row": lambda sick, r: {"age": r.normal(35 + 25 * sick, 8)}}, "Age and sex alone beat"),
        ({"row": lambda sick, r: {"age": r.normal(40 + 12 * sick, 8)}}, "Age and sex alone are not clearly worse"),
        ({"row": lambda sick, r: {"sex": "fm"[sick]}}, "Age and sex alone beat"),
        (
            {
                "row": lambda sick, r: {
                    "date": str(date(2000, 1, 1) + timedelta(int(200 * (2 * r.integers(4) + sick + r.random()))))
                }
            },
            "Recording date, duration and level alone beat",
        ),
        (
            {"audio": lambda sick, r: {"seconds": r.normal(3 + 3 * sick)}},
            "Recording date, duration and level alone beat",
        ),
        (
            {"row": lambda sick, r: {"device": "ABC"[sick or 2 * r.integers(2)]}},
            "The recording devices' names alone beat",
        ),
        (
            {"audio": lambda sick, r: {"codec": "aac"} if sick else {}},
            "The files' codec, sample rate and bandwidth alone beat",
        ),
        (
            {"audio": lambda sick, r: {"rate": 48000} if sick and r.random() < 0.4 else {}},
            "The files' codec, sample rate and bandwidth alone partly",
        ),
        (
            {"audio": lambda sick, r: {"source_rate": 16000} if sick else {}},
            "The files' codec, sample rate and bandwidth alone beat",
        ),
    ],
    ids=range(9),
)
def test_a_planted_confound_is_the_first_finding(planted, finding):
    assert findings_for(1.5, **planted)[0][0].startswith(finding)


def test_a_confounds_auc_and_the_models_lead_are_right():
    age = findings_for(2, row=lambda sick, r: {"age": r.normal(40 + 8 * sick, 8)})[1]["age_and_sex"]
    lead = age.model_minus_this["auc"]
    assert age.score.low < norm.cdf(0.5**0.5) < age.score.high
    assert 0 < lead.low < norm.cdf(2**0.5) - norm.cdf(0.5**0.5) < lead.high


def test_differences_are_paired():
    everyone, random = visits(400), np.random.default_rng(0)
    test = Examples.of(everyone, TASK, [])
    scores = random.normal(size=400) + test.targets - 0.5
    others = {"same": rival(scores, test), "worse": rival(scores - 0.1 * test.targets, test)}
    estimates, found = compare(rival(scores, test), others, {}, test, Bootstrap(test.persons, test.weights, 200, 0))
    assert [vars(lead) for lead in found["same"].model_minus_this.values()] == [{"value": 0, "low": 0, "high": 0}] * 2
    lead, auc = found["worse"].model_minus_this["auc"], estimates["auc"]
    assert lead.low > 0 and lead.high - lead.low < (auc.high - auc.low) / 5
    assert lead.value == pytest.approx(auc.value - found["worse"].score.value)


@pytest.mark.parametrize(("stretch", "shift"), [(1, 0), (2, 0), (1, -1)])
def test_calibration_recovers_a_planted_distortion(stretch, shift):
    random = np.random.default_rng(0)
    log_odds = random.normal(0, 1.5, 20000)
    labels, reported = random.random(20000) < expit(log_odds), expit(stretch * log_odds + shift)
    found = calibration(ScoredTwoClasses.of(labels, reported, reported > 0.5, np.ones(20000)), np.arange(20000))
    assert (found.slope, found.intercept) == pytest.approx((1 / stretch, -shift), abs=0.05)
    assert (max(abs(point.observed - point.predicted) for point in found.curve) < 0.03) == ((stretch, shift) == (1, 0))


def test_shuffled_labels_keep_speakers_whole_and_lose_the_signal():
    data = examples(visits=300, persons=np.arange(300) // 3)
    shuffled = shuffled_targets(data, [0])
    assert (shuffled.reshape(-1, 3).std(axis=1) == 0).all() and shuffled.sum() == data.targets.sum()
    assert abs(np.corrcoef(shuffled, data.targets)[0, 1]) < 0.25


def test_small_cells_give_nobody_away():
    everyone = visits(
        120, row=lambda sick, r: {"race": r.choice(["common", "common", "fewer"]).item(), "device": "Clinic"}
    )
    rare = replace(everyone[1].details, race="rare", diagnosis="malignant", device="A patient's own phone")
    everyone[1] = replace(everyone[1], details=rare)
    test = Examples.of(everyone, TASK, [])
    scored = rival(test.targets - 0.5, test)
    tables = subgroups(everyone, scored, TASK)
    assert [row.group for row in tables["race"]] == ["common", "fewer"] and [r.group for r in tables["device"]] == [
        "device 1"
    ]
    # Had "fewer" shown its patients, the total would have given the one of the rare race away.
    assert tables["race"][1].speakers["dysphonic"] is None and np.isnan(tables["race"][1].metrics["sensitivity"])
    assert tables["race"][1].metrics["specificity"] == 1
    assert [row.diagnosis for row in by_diagnosis(everyone, scored, TASK)] == ["normal"]


def test_an_untested_class_is_named_and_hides_no_small_one():
    speakers = {"ALS": 0, "MS": 7, "PD": 50}
    absent, small = findings(TASK, None, Estimate(0.9, 0.8, 1), {}, speakers, speakers)
    assert absent.startswith("No ALS speakers were tested") and small.startswith("Only 7 MS speakers")


def test_a_model_that_hears_only_age_has_no_verdict():
    everyone = visits(1200, row=lambda sick, r: {"age": r.normal(40 + 12 * sick, 8)})
    known, test = np.arange(1200) < 600, Examples.of(everyone[600:], TASK, [])
    table, system = confounds(everyone, Examples.of(everyone, TASK, []))["age_and_sex"]
    others, noise = {"age_and_sex": system(table[known], table[~known])}, np.random.default_rng(0).normal(size=600)
    bootstrap, decades = Bootstrap(test.persons, test.weights, 200, 0), test.ages_and_sexes[:, 0] / 10
    for scores, expected in ((decades + 2 * noise, AGE_AND_SEX), (1.5 * test.targets + noise, None)):
        estimates, compared = compare(rival(scores, test), others, {}, test, bootstrap)
        assert (
            estimates["auc"].low > 0.5 and why_no_verdict(TASK, test.speakers(), estimates["auc"], compared) == expected
        )


def test_a_threshold_that_does_not_carry_over_is_a_finding():
    test = Examples.of(visits(100), TASK, [])
    shifted, fitting = (rival(test.targets + shift, test).estimates(test.persons) for shift in (0.5, -0.5))
    assert "specificity is only 0%" in threshold_findings(shifted)[0] and not threshold_findings(fitting)
