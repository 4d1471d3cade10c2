"""Kills, full disks, Ctrl-C and rivals, with real processes."""

import itertools
import multiprocessing
import os
import resource
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
import torch

from mvpd_torch import load
from mvpd_torch.runs.run_folder import locked
from tests.helpers import COMMAND, contents, learned, make_corpus, metrics, mvpd, mvpd_process


def die_at(moment, folder, arguments):
    """Run a command, and be killed just before its `moment`-th change to the folder's names."""
    changes = itertools.count()

    def watch(event, details):
        renaming = event in ("os.rename", "os.remove", "os.rmdir", "os.mkdir") and str(folder) in str(details[0])
        if renaming and next(changes) == moment:
            os.kill(os.getpid(), signal.SIGKILL)

    torch.set_num_threads(1)
    sys.addaudithook(watch)
    os._exit(mvpd(*arguments).status)


@pytest.mark.parametrize("command", ["update", "forget"])
@pytest.mark.slow
def test_a_kill_at_any_moment_leaves_the_old_run_or_the_new(command, run, tmp_path):
    new = make_corpus(tmp_path / "new", 2, first=100)
    options = ["--data", new] if command == "update" else ["--speaker", learned(run)[0].recording.speaker]
    assert mvpd(command, shutil.copytree(run, tmp_path / "warm"), *options).status == 0
    sizes = []
    for moment in itertools.count(step=3):
        folder = shutil.copytree(run, tmp_path / str(moment))
        process = multiprocessing.get_context("fork").Process(
            target=die_at, args=(moment, folder, [command, folder, *options])
        )
        process.start()
        process.join()
        size = sum(load(folder).card.speakers.values())
        with locked(folder):
            assert size == len(learned(folder)) == metrics(folder)["training"]["recordings"]
        assert (contents(folder) == contents(run)) == (size == 48)
        assert len(list(folder.glob("tensorboard/*"))) == (2 if size == 50 else 1)
        sizes.append(size)
        if process.exitcode == 0:
            break
    assert sizes[0] == 48 and sizes[-2] == sizes[-1] != 48


def test_a_full_disk_leaves_the_old_run(run, tmp_path):
    folder = shutil.copytree(run, tmp_path / "run")
    limit = (folder / "state.safetensors").stat().st_size - 1000
    outcome = mvpd_process(
        "update", folder, "--refit", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))
    )
    assert outcome.status == 1 and "too large" in outcome.err and "Traceback" not in outcome.err
    assert contents(folder) == contents(run)


def test_two_commands_cannot_interleave(run, tmp_path):
    folder = shutil.copytree(run, tmp_path / "run")
    with locked(folder):
        outcome = mvpd_process("forget", folder, "--speaker", "person000x")
    assert outcome.status == 1 and "another command" in outcome.err and contents(folder) == contents(run)


@pytest.mark.parametrize("sign", ["cache/gate/*/*", "run/.staging/tensorboard/*"])
@pytest.mark.slow
def test_ctrl_c_leaves_no_traceback_worker_or_run(sign, tmp_path):
    arguments = ["train", "--data", make_corpus(tmp_path, 300), "--out", tmp_path / "run", "data.chunk_size=1"]
    environment = os.environ | {"MVPD_CACHE_DIR": str(tmp_path / "cache"), "OMP_NUM_THREADS": "2"}
    process = subprocess.Popen(
        [*COMMAND, *arguments], stderr=subprocess.PIPE, text=True, env=environment, start_new_session=True
    )
    while not any(tmp_path.glob(sign)) and process.poll() is None:
        time.sleep(0.005)
    time.sleep(0.3 * sign.startswith("run"))
    os.killpg(process.pid, signal.SIGINT)
    messages = process.communicate(timeout=30)[1]
    assert process.returncode == 130 and "Traceback" not in messages and not (tmp_path / "run").exists()
    with pytest.raises(ProcessLookupError):
        os.killpg(process.pid, 0)


def test_a_dry_run_writes_nothing_anywhere(run, tmp_path):
    folder, new = shutil.copytree(run, tmp_path / "run"), make_corpus(tmp_path / "new", 2, first=100)

    def die_on_writing(event, details):
        opened = event == "open" and details[2] & (os.O_WRONLY | os.O_RDWR)
        if (opened or event == "os.mkdir") and not str(details[0]).startswith((str(folder), "/dev/")):
            os._exit(9)

    def dry_run():
        torch.set_num_threads(1)
        sys.dont_write_bytecode = True
        sys.addaudithook(die_on_writing)
        os._exit(mvpd("update", folder, "--data", new, "--dry-run", "--refit").status)

    assert mvpd("update", folder, "--refit", "--dry-run").status == 0  # the imports, which may write bytecode
    process = multiprocessing.get_context("fork").Process(target=dry_run)
    process.start()
    process.join()
    assert process.exitcode == 0 and contents(folder) == contents(run)


@pytest.mark.parametrize("opened", ["before", "meanwhile"])
def test_a_table_that_is_open_in_excel_stops_no_prediction(opened, run, manifest, tmp_path, monkeypatch):
    folder, new = shutil.copytree(run, tmp_path / "run"), make_corpus(tmp_path / "new", 2, first=100)
    replace = os.replace

    def as_on_windows(source, target):
        if Path(target) == folder / "excluded.csv" and (opened == "before" or source != target):
            raise PermissionError(13, "Access is denied")
        replace(source, target)

    with monkeypatch.context() as patched:
        patched.setattr(os, "replace", as_on_windows)
        for _ in range(2):
            outcome = mvpd("update", folder, "--data", new)
            assert outcome.status == 1 and "excluded.csv" in outcome.err and "Excel" in outcome.err
            assert mvpd("predict", folder, manifest.parent / "person000x.wav").status == 0
        assert sum(load(folder).card.speakers.values()) == (48 if opened == "before" else 50)
    assert mvpd("update", folder, "--data", new).status == 0
    assert len(learned(folder)) == 50 and not (folder / ".commit").exists()
