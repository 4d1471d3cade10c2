import contextlib
import csv
import io
import json
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
import torch

from mvpd_torch import load
from mvpd_torch.cli.main import main
from mvpd_torch.corpus.sources.synthetic import vowel, write_wav
from mvpd_torch.corpus.sources.synthetic_speech import speech
from mvpd_torch.runs.ledger import read_ledger

COMMAND = [sys.executable, "-m", "mvpd_torch"]
DISORDERS = ("benign", "functional", "malignant")


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


def mvpd(*arguments):
    """Run a command in this process."""
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        status = main(list(map(str, arguments)))
    return Outcome(status, out.getvalue(), err.getvalue())


def mvpd_process(*arguments, **options):
    done = subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True, timeout=300, **options)
    return Outcome(done.returncode, done.stdout, done.stderr)


def voice(seed=0, severity=0.0, seconds=1.0, rate=16000):
    random = np.random.default_rng(seed)
    return vowel(random, random.uniform(100, 240), severity, seconds, rate)


def make_corpus(folder, speakers, first=0, severity=3.0, rate=16000):
    """Synthetic speakers, of whom the odd ones are dysphonic. Returns the manifest."""
    folder.mkdir(exist_ok=True)
    rows = []
    for number in range(first, first + speakers):
        sick, name = number % 2, f"person{number:03}x"
        write_wav(folder / f"{name}.wav", voice(number, severity * sick, 0.8, rate), rate)
        diagnosis = DISORDERS[number % 3] if sick else "normal"
        details = {"age": 20 + number // 2 * 7 % 50, "sex": "fm"[number // 2 % 2]}
        rows.append({"path": f"{name}.wav", "speaker": name, "diagnosis": diagnosis} | details)
    return write_csv(folder / "manifest.csv", rows)


def make_visits(folder, speakers, first=0, severity=3.0):
    """As `make_corpus`, with a sentence beside each vowel, and a rating in the column `severity`."""
    rows = []
    for number, row in enumerate(read_csv(make_corpus(folder, speakers, first, severity)), first):
        random, name = np.random.default_rng(number), f"speech{number:03}.wav"
        write_wav(folder / name, speech(random, random.uniform(100, 240), severity * (number % 2), 1.5))
        row["severity"] = 10 + 50 * (number % 2) + number % 7
        rows += [row | {"kind": "a"}, row | {"path": name, "kind": "speech"}]
    return write_csv(folder / "manifest.csv", rows)


def write_csv(path, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    return path


def read_csv(source):
    return list(csv.DictReader(io.StringIO(source.read_text("utf-8") if isinstance(source, Path) else source)))


def rows_of(manifest):
    """With absolute paths, to be written elsewhere."""
    return [row | {"path": str(manifest.parent / row["path"])} for row in read_csv(manifest)]


def metrics(run):
    return json.loads((run / "metrics.json").read_text())


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != ".lock")
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def encode(path, samples, container, codec, rate=48000, tags=None):
    samples = np.atleast_2d(samples).astype(np.float32)
    layout = {1: "mono", 2: "stereo", 8: "7.1"}[len(samples)]
    with av.open(str(path), "w", container) as file:
        file.metadata.update(tags or {})
        stream = file.add_stream(codec, rate, layout=layout)
        frame = av.AudioFrame.from_ndarray(samples.T.reshape(1, -1).copy(), "flt", layout)
        frame.rate = rate
        file.mux([*stream.encode(frame), *stream.encode(None)])
    return path


def assert_same_model(first, second, tolerance=1e-5):
    torch.testing.assert_close(load(first).state_dict(), load(second).state_dict(), atol=tolerance, rtol=tolerance)


def learned(folder):
    """The entries of a run's ledger that its model has learned."""
    return [entry for entry in read_ledger(folder)[0].entries if entry.in_use and entry.side == "train"]
