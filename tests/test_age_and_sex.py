"""The decision follows age and sex where they go with the class, and the probability stays that of the voice."""

from dataclasses import replace

import numpy as np
import pytest

from mvpd_torch import load
from mvpd_torch.config import PAPER_MODEL, ModelConfig
from mvpd_torch.corpus.sources.synthetic import write_wav
from mvpd_torch.dataset.examples import Examples
from mvpd_torch.tasks import PAPER_TASKS, SeveralClasses
from mvpd_torch.training.fit import Fit
from tests.helpers import metrics, mvpd, read_csv, voice, write_csv
from tests.serving import words

BANDS = ((18, 35), (35, 55), (55, 90))
DETECTION = PAPER_TASKS["detection"]
GRADES = SeveralClasses("grade", "grade", list("abc"), [["a"], ["b"], ["c"]])


def people(seed, count, task=DETECTION, older=20):
    """Each class is `older` years older than the one before, and both the class and the age show in the features."""
    random = np.random.default_rng(seed)
    targets = np.arange(count) % len(task.classes)
    ages = (random.normal(33, 12, count) + older * targets).clip(18, 89)
    features = random.normal(size=(count, 4))
    features[:, 0] += 1.5 * targets + ages / 12
    details = np.column_stack([ages, random.integers(2, size=count)])
    return Examples(task, {}, targets, np.arange(count), details).with_table(features)


def fitted(examples, **settings):
    return Fit.start(examples, ModelConfig(hidden=60, **settings), 0).finish()


def by_band(scored, ages):
    return [scored[(low <= ages) & (ages < high)].metrics() for low, high in BANDS]


def test_every_age_gets_a_fair_threshold_and_keeps_its_probability():
    train, test = people(0, 600), people(1, 6000)
    following, plain = fitted(train).score(test), fitted(train, follow_age_sex=False).score(test)
    np.testing.assert_array_equal(following.scores, plain.scores)
    np.testing.assert_array_equal(following.with_one_threshold().predicted, plain.predicted)
    young, _, old = by_band(plain, test.ages_and_sexes[:, 0])
    assert young["sensitivity"] < 0.5 and old["specificity"] < 0.5
    for band in by_band(following, test.ages_and_sexes[:, 0]):  # 0.77 is the best that can be had
        assert min(band["sensitivity"], band["specificity"]) > 0.65


def test_an_unknown_age_gets_the_one_threshold():
    fit, test = fitted(people(0, 600)), people(1, 500)
    for unknown in ([np.nan, 1], [np.nan, np.nan]):
        scored = fit.score(replace(test, ages_and_sexes=test.ages_and_sexes * unknown))
        np.testing.assert_array_equal(scored.predicted, scored.at_one_threshold)


def test_a_corpus_without_sexes_still_follows_the_age_of_someone_whose_sex_is_known():
    train, test = people(0, 600), people(1, 3000)
    fit = fitted(replace(train, ages_and_sexes=train.ages_and_sexes * [1, np.nan]))
    assert fit.model.head.follows == ["age"]
    assert by_band(fit.score(test), test.ages_and_sexes[:, 0])[2]["specificity"] > 0.65


def test_nothing_is_followed_where_it_does_not_go_with_the_class_or_is_the_question_or_in_the_paper():
    assert fitted(people(0, 600, older=0)).model.head.follows == []
    assert fitted(people(0, 600, task=replace(DETECTION, column="age"))).model.head.follows == []
    assert Fit.start(people(0, 600), PAPER_MODEL, 0).model.head.follows == []


def test_a_wanted_sensitivity_is_reached_at_every_age():
    test = people(1, 8000)
    scored = fitted(people(0, 1200), sensitivity=0.9).score(test)
    assert [band["sensitivity"] for band in by_band(scored, test.ages_and_sexes[:, 0])] == pytest.approx(
        [0.9] * 3, abs=0.08
    )
    assert scored.with_one_threshold().metrics()["sensitivity"] == pytest.approx(0.9, abs=0.04)


def test_a_choice_among_several_classes_allows_for_age_too():
    test = people(1, 9000, GRADES, older=10)
    scored = fitted(people(0, 900, GRADES, older=10)).score(test)
    old_and_healthy = (test.ages_and_sexes[:, 0] > 50) & (test.targets == 0)
    assert (
        (scored.at_one_threshold[old_and_healthy] == 0).mean()
        < 0.4
        < 0.6
        < (scored.predicted[old_and_healthy] == 0).mean()
    )


def test_every_command_decides_alike(tmp_path):
    random, rows = np.random.default_rng(0), []
    for number in range(100):
        age = round(random.uniform(20, 60) + 20 * (number % 2))
        write_wav(tmp_path / f"{number}.wav", voice(number, 1.2 * (number % 2) + age / 30, 0.6))
        diagnosis = ("normal", "benign")[number % 2]
        side = "test" if number < 40 else "train"
        rows.append({"path": f"{number}.wav", "speaker": number, "diagnosis": diagnosis, "age": age, "split": side})
    rows = [row | {"sex": "f"} for row in rows]
    data, run, settings = (
        write_csv(tmp_path / "m.csv", rows),
        tmp_path / "run",
        ("model.hidden=100", "augmentation.copies=0"),
    )
    mvpd("train", "--data", data, "--out", run, *settings)
    outcome = mvpd("evaluate", "--data", data, "--out", tmp_path / "report", "evaluation.edited_speakers=0", *settings)
    listed = read_csv(mvpd("predict", run, "--data", data, "--format=csv").out)[:40]
    tested, evaluated = (read_csv(folder / "predictions.csv") for folder in (run, tmp_path / "report"))
    own = [load(run).predict_visit(tmp_path / row["path"], age=row["age"]) for row in rows[:40]]
    assert [[row["label"] for row in table] for table in (listed, tested, evaluated)] == [[p.label for p in own]] * 3
    assert [float(row["threshold"]) for row in evaluated] == pytest.approx([p.threshold for p in own], abs=1e-4)
    assert all((p.label == "dysphonic") == (p.probability >= p.threshold) for p in own)

    plain = load(run).predict(tmp_path / row["path"] for row in rows[:40])
    assert [p.probability for p in plain] == pytest.approx([p.probability for p in own], abs=1e-4)
    assert [p.label for p in plain] != [p.label for p in own] and "age not given" in plain[0].reasons[-1]
    specificity = np.mean([p.label == "normal" for p in plain[::2]])
    for folder in (run, tmp_path / "report"):
        assert metrics(folder)["at_one_threshold"]["specificity"]["value"] == pytest.approx(specificity)
    assert plain[0].trust.overall.metrics["specificity"] == pytest.approx(specificity)
    assert own[0].trust.overall.metrics["specificity"] == pytest.approx(metrics(run)["specificity"])
    assert "With one threshold for everyone" in outcome.out
    assert f"specificity is {specificity:.0%}" in words((tmp_path / "report/report.html").read_text())


def test_a_visit_that_lacks_a_kind_gets_the_threshold_of_the_kind_that_it_has():
    def with_a_branch_that_hears_age(examples):
        (takes,) = examples.takes.values()
        aged = takes.features + (examples.ages_and_sexes[:, :1, None] / 4 + 2 * examples.targets[:, None, None])
        return replace(examples, takes=examples.takes | {"speech": replace(takes, features=aged)})

    train, test = people(0, 600), people(1, 3000)
    both, alone = fitted(with_a_branch_that_hears_age(train)), fitted(train)
    assert both.model.head.follows == alone.model.head.follows != []
    assert np.mean(both.score(test).predicted == alone.score(test).predicted) > 0.99


def test_every_age_band_of_svd_gets_a_usable_verdict(real_whisper, real_data, tmp_path):
    data = real_data / "svd-vowel-speech.csv"
    assert mvpd("evaluate", "--data", data, "--out", tmp_path, "evaluation.edited_speakers=0").status == 0
    ages = {row["speaker"]: float(row["age"]) for row in read_csv(data)}
    for low, high in BANDS:
        rows = [row for row in read_csv(tmp_path / "predictions.csv") if low <= ages[row["speaker"]] < high]
        right = {c: np.mean([row["label"] == c for row in rows if row["truth"] == c]) for c in ("normal", "dysphonic")}
        assert right["normal"] >= 0.6 and right["dysphonic"] >= 0.55, (low, right)
