"""The manual's commands and examples run."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from mvpd_torch.corpus.sources.synthetic import write_wav
from tests.helpers import make_corpus, metrics, mvpd, read_csv, voice, write_csv

DOCS = Path(__file__).parents[1] / "docs"
QUICK = ("evaluation.resamples=50", "evaluation.edited_speakers=2")
FEW_FOLDS = ("evaluation.repeats=1", "evaluation.folds=2")


@pytest.fixture
def clinic(tmp_path, monkeypatch):
    """The rows of a manifest that holds only the first 40 of them so far."""
    monkeypatch.chdir(tmp_path)
    rows = read_csv(make_corpus(tmp_path / "clinic", 46))
    rows[-1]["speaker"] = "0412"
    write_csv(tmp_path / "clinic/manifest.csv", rows[:40])
    make_corpus(tmp_path / "other", 12, first=100)
    make_corpus(tmp_path / "local", 20, first=200)
    own = [
        {
            "group": ("control", "ALS")[n % 2],
            "severity": 40 * (n % 2) + n,
            "site": n % 3,
            "date": f"{2020 + n // 9}-05-01",
        }
        for n in range(len(rows))
    ]
    (tmp_path / "study").mkdir()
    write_csv(
        tmp_path / "study/manifest.csv",
        [r | c | {"path": f"../clinic/{r['path']}"} for r, c in zip(rows, own, strict=True)],
    )
    (tmp_path / "today").mkdir()
    write_wav(tmp_path / "today/visit.wav", voice(500))
    return rows


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text("utf-8"), re.DOTALL)


def commands(page):
    """Those on the reader's own files. The others need the public corpora."""
    lines = [line for block in blocks(page, "sh") for line in block.splitlines()]
    return [shlex.split(line)[1:] for line in lines if line.startswith("mvpd") and "$" not in line]


def succeed(arguments):
    has_folds = not any(text.startswith(("--external", "split.", "evaluation.leave_out")) for text in arguments)
    outcome = mvpd(*arguments, *(QUICK + FEW_FOLDS * has_folds) * (arguments[0] == "evaluate"))
    assert outcome.status == 0, (arguments, outcome.err)


@pytest.mark.slow
def test_the_clinic_guide(clinic):
    learned = []
    for arguments in commands("clinic.md"):
        if arguments[0] == "update":
            write_csv(Path("clinic/manifest.csv"), clinic)
        succeed(arguments)
        if Path("run").exists():
            learned.append(metrics(Path("run"))["training"]["recordings"])
    assert learned == [32] * 5 + [38] * 4 + [37, 38]  # predictions, a dry run and calibrate change nothing


@pytest.mark.parametrize("page", ["data.md", "training.md", "sweeps.md", "evaluation.md", "tasks.md", "python.md"])
@pytest.mark.slow
def test_commands(page, clinic):
    assert commands(page)
    if page == "training.md":  # the paper's recipe needs more rows than its 100 units
        make_corpus(Path("clinic"), 140)
    for arguments in commands(page):
        succeed(arguments)


@pytest.mark.filterwarnings("ignore:::lightning")
def test_python_examples(clinic, run):
    shutil.copytree(run, "run")
    names = {}
    exec("\n".join(blocks("python.md", "python") + blocks("features.md", "python")), names)
    assert names["probabilities"].shape == (1,) and Path("own.safetensors").exists()
