"""What the command line makes of its settings, before any job starts."""

import pytest
import yaml
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Transformer

from mvpd_torch.cli.jobs.words import quoted
from tests.helpers import metrics, mvpd, read_csv, rows_of, write_csv

WORDS = ["Lähmung", "VHI total", "CAPE-V(overall)", "a=b", "it's", "01", "1.50", "true", "[x]", "a\\", "声", "max(a,b)"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train evaluation.prevalence=0.1", "evaluation.prevalence would have no effect: it is a setting of evaluate"),
        ("train -m evaluation.folds=2,3", "evaluation.folds would have no effect"),
        ("train evaluation.external=other.csv", "evaluation.external would have no effect"),
        ("evaluate data.chunk_size=8", "it is a setting of train"),
        ("evaluate split.test_fraction=0.5", "it is a setting of train"),
        ("evaluate experiment=grid", "data.chunk_size would have no effect"),
        ("train split.test_from=2024-01-01 split.test_fraction=0.1", "split.test_from already decides"),
        ("train evaluation.leave_out=site", "it is a setting of evaluate"),
        ("train experiment=paper model.steadiness=2", "augmentation.copies is 0"),
        ("features model.hidden=5", "features does not use it"),
        ("features features.n_mfcc=5,6", "features runs no sweep"),
        ("train +model.hiden=3", "no setting model.hiden"),
        ("train task=VHI total", "total is not understood"),
        ("train experiment=papre", "\n  paper\n"),
        ("train --mutlirun", "--mutlirun is not understood"),
        ("train --resume model.hidden=5", "single run"),
        ("train -m model.ridge=interval(1,2)", "hydra/sweeper=optuna"),
        ("train hydra/sweeper=optuna model.hidden=int(interval(0,9))", "model.hidden=0"),
        ("train hydra/sweeper=optuna task=detection,structural", "easiest task"),
        ("train hydra/sweeper=optuna seed=1,2 hydra.sweeper.direction=minimize", "higher score"),
    ],
)
def test_a_setting_that_cannot_take_effect_is_refused(arguments, message, tmp_path):
    outcome = mvpd(*arguments.split(), "--data", tmp_path / "unread.csv", "--out", tmp_path / "out")
    assert outcome.status == 1 and message in outcome.err and not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    "arguments",
    [
        "train evaluation.resamples=50",
        "train -m augmentation.copies=0,2 model.steadiness=2",
        "evaluate -m evaluation.external=null,other.csv evaluation.folds=3",
    ],
)
def test_a_setting_that_some_job_uses_is_accepted(arguments, tmp_path):
    outcome = mvpd(*arguments.split(), "--data", tmp_path / "absent.csv", "--out", tmp_path / "out")
    assert "absent.csv: there is no such file" in outcome.out + outcome.err
    assert "-m" in arguments or len(outcome.err.splitlines()) == 1


def test_words_survive_the_grammar():
    parser = OverridesParser.create()
    assert [parser.parse_override(quoted(f"task={word}", False)).value() for word in WORDS] == WORDS
    sweep = parser.parse_override(quoted(f"task={','.join(WORDS)},'left, mild'", True))
    jobs = [parser.parse_override(f"task={text}") for text in sweep.sweep_iterator(Transformer.str)]
    assert [job.value() for job in jobs] == [*WORDS, "left, mild"]


def test_own_words_reach_the_job(manifest, tmp_path):
    rows = [row | {"Befund (alt)": "gesund" if n % 2 else "Lähmung, ${x}"} for n, row in enumerate(rows_of(manifest))]
    rows = [row | {"VHI total": str(n % 2 * 30 + n % 7 + n / 10)} for n, row in enumerate(rows)]
    common = "--data", write_csv(tmp_path / "m.csv", rows), "model.hidden=10"
    outcome = mvpd("train", "task=Befund (alt)", "positive=Lähmung, ${x}", *common, "--out", tmp_path / "run")
    assert outcome.status == 0 and metrics(tmp_path / "run")["positive_class"] == "Lähmung, ${x}"

    outcome = mvpd("train", "-m", "task=VHI total,detection", "seed=1,2", *common, "--out", tmp_path / "tasks")
    ranks = [(row["task"], row["rank"], bool(row["pearson_r"])) for row in read_csv(tmp_path / "tasks/sweep.csv")]
    assert ranks == [(task, rank, task != "detection") for task in ("VHI total", "detection") for rank in "12"]
    figure = (tmp_path / "tasks/sweep.svg").read_text("utf-8")
    assert all(f"raining-side {name}" in text for name in ("AUC", "Pearson r") for text in (figure, outcome.out))

    words = "task=Befund (alt)", "positive=gesund,'Lähmung, ${x}'"
    assert mvpd("train", "-m", *words, *common, "--out", tmp_path / "sides").status == 0
    found = [(row["rank"], row["positive"], row["positive_class"]) for row in read_csv(tmp_path / "sides/sweep.csv")]
    assert found == [("1", word, word) for word in ("gesund", "Lähmung, ${x}")]


def test_hydras_flags_show_the_settings_and_add_a_folder(tmp_path):
    (tmp_path / "experiment").mkdir()
    (tmp_path / "experiment/own.yaml").write_text("# @package _global_\nseed: 7\n")
    outcome = mvpd("train", "--config-dir", tmp_path, "experiment=own", "--cfg", "job", "--out", tmp_path / "out")
    assert yaml.safe_load(outcome.out)["seed"] == 7 and not (tmp_path / "out").exists()
