"""What a run shows in TensorBoard."""

import io
import math
import re
import time
from collections.abc import Callable, Hashable, Iterator, Mapping, MutableMapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from matplotlib.figure import Figure
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter
from torch.utils.tensorboard.summary import hparams

from mvpd_torch.config import Config
from mvpd_torch.evaluation.results import TrainingResults
from mvpd_torch.report import figures
from mvpd_torch.report.task_figures import task_figures
from mvpd_torch.tasks import Scored

TENSORBOARD = "tensorboard"
# The HParams table opens with the five names that sort first; all others get a prefix that sorts later.
_LEADING = ("data.chunk_size", "features.families", "model.activation", "model.hidden", "model.ridge")

# TensorBoard opens on the group whose name sorts first, so the score is written under such a name too.
_IN_FRONT = {
    f"{tag}_{metric}": f"{group}/{name}"
    for metric, group in {"auc": "AUC", "pearson_r": "Correlation"}.items()
    for tag, name in {"learning_curve/test": "test speakers", "score/training": "training speakers left out"}.items()
}
_NOT_OF_THE_MODEL = ("evaluation.", "trainer.", "features.encoder_digest")

# Drawing costs more than learning, and jobs of a sweep that differ only in chunk size draw the same.
Images = MutableMapping[Hashable, bytes]


def dashboard_name(config: Config) -> str:
    """The settings that differ from the defaults, as a folder's name. TensorBoard shows it in every legend."""
    defaults = Config().flat()
    changed = {k: v for k, v in config.flat().items() if v != defaults[k] and not k.startswith(_NOT_OF_THE_MODEL)}
    parts = (f"{key.rpartition('.')[2]}={'+'.join(v) if isinstance(v, list) else v}" for key, v in changed.items())
    return re.sub(r"[^\w=+,.-]+", "_", ",".join(parts)).encode()[:200].decode(errors="ignore").rstrip(".")


class Dashboard:
    """Writes events in the caller's thread, unlike SummaryWriter, so a full disk is an ordinary error."""

    def __init__(self, file: BinaryIO, synthetic: bool, drawn: Images) -> None:
        self._file, self._synthetic, self._drawn = file, synthetic, drawn
        self._write(file_version="brain.Event:2")

    def scalars(self, values: Mapping[str, float], step: int) -> None:
        values = {**values, **{_IN_FRONT[tag]: value for tag, value in values.items() if tag in _IN_FRONT}}
        defined = [Summary.Value(tag=tag, simple_value=v) for tag, v in values.items() if math.isfinite(v)]
        self._write(step=step, summary=Summary(value=defined))

    def results(self, results: TrainingResults, config: Config, test: Scored, step: int) -> None:
        """The HParams row, and the figures of the test speakers."""
        scores = {f"score/training_{test.HEADLINE}": results.training_score}
        scores |= {f"score/test_{name}": results.metrics[name] for name in (test.HEADLINE, test.SECOND)}
        settings = config.flat() | {"model.hidden": results.hidden, "model.ridge": results.ridge}
        shown = {
            key if key in _LEADING else f"other/{key}": value if type(value) in (int, float) else str(value)
            for key, value in (settings | {"synthetic": self._synthetic}).items()
            if not key.startswith(_NOT_OF_THE_MODEL)
        }
        for summary in hparams(shown, scores):
            self._write(summary=summary)
        self.scalars(scores, step)
        content = repr(results.counts), test.truth.tobytes(), test.scores.round(6).tobytes(), results.title
        for name, draw in task_figures(results, test).items() if len(set(test.truth.tolist())) > 1 else ():
            self._image(f"test/{name}", content, step, draw)

    def examples(self, mfccs: Mapping[str, np.ndarray], hop_ms: float) -> None:
        if not mfccs:
            return
        key = tuple((name, mfcc.tobytes()) for name, mfcc in mfccs.items())
        self._image("examples/mfcc", key, 0, lambda: figures.mfcc_examples(mfccs, hop_ms, self._synthetic))

    def _image(self, tag: str, content: Hashable, step: int, draw: Callable[[], Figure]) -> None:
        def encode() -> bytes:
            figure = draw()
            png = figures.as_png(figure)
            width, height = figure.canvas.get_width_height()
            image = Summary.Image(height=height, width=width, colorspace=4, encoded_image_string=png)
            return _record(step=step, summary=Summary(value=[Summary.Value(tag=tag, image=image)]))

        if (key := (tag, step, self._synthetic, content)) not in self._drawn:
            self._drawn[key] = encode()
        self._file.write(self._drawn[key])

    def _write(self, **fields: Any) -> None:
        self._file.write(_record(**fields))


def _record(**fields: Any) -> bytes:
    record = io.BytesIO()
    RecordWriter(record).write(Event(wall_time=time.time(), **fields).SerializeToString())
    return record.getvalue()


@contextmanager
def open_dashboard(run: Path | None, name: str, synthetic: bool, drawn: Images) -> Iterator[Dashboard]:
    """A new event file. TensorBoard reads a folder's files in the order of their names, so curves continue.

    Without a run folder, the events go nowhere.
    """
    if run is None:
        yield Dashboard(io.BytesIO(), synthetic, drawn)
        return
    folder = run / TENSORBOARD / ("synthetic" if synthetic else "") / name
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / f"events.out.tfevents.{time.time():.6f}").open("wb") as file:
        yield Dashboard(file, synthetic, drawn)
