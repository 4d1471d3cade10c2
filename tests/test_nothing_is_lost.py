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

import pytest
import torch

from mvpd_torch import load
from mvpd_torch.storage.ledger import read_ledger
from mvpd_torch.storage.run_folder import locked
from tests.helpers import COMMAND, contents, make_corpus, metrics, mvpd, mvpd_process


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
def test_a_kill_at_any_moment_leaves_the_old_run_or_the_new(command, run, tmp_path):
    new = make_corpus(tmp_path / "new", 2, first=100)
    options = ["--data", new] if command == "update" else ["--speaker", read_ledger(run)[0].train.recordings[0].speaker]
    assert mvpd(command, shutil.copytree(run, tmp_path / "warm"), *options).status == 0
    sizes = []
    for moment in itertools.count(step=2):
        folder = shutil.copytree(run, tmp_path / str(moment))
        process = multiprocessing.get_context("fork").Process(
            target=die_at, args=(moment, folder, [command, folder, *options])
        )
        process.start()
        process.join()
        learned = sum(load(folder).card.speakers.values())
        with locked(folder):
            assert learned == len(read_ledger(folder)[0].train) == metrics(folder)["training"]["recordings"]
        assert (contents(folder) == contents(run)) == (learned == 48)
        assert len(list(folder.glob("tensorboard/*"))) == (2 if learned == 50 else 1)
        sizes.append(learned)
        if process.exitcode == 0:
            break
    assert sizes[0] == 48 and sizes[-3] == sizes[-1] != 48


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


@pytest.mark.parametrize("sign", ["cache/features/*/*", "run/.staging/tensorboard/*"])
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
