"""What a run shows in TensorBoard."""

import io
import math
import time
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from matplotlib.figure import Figure
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter
from torch.utils.tensorboard.summary import hparams

from mvpd_torch.metrics import Scored
from mvpd_torch.recent import Recent
from mvpd_torch.report import figures

TENSORBOARD = "tensorboard"
# The HParams table opens with the five names that sort first; all others get a prefix that sorts later.
_LEADING = ("data.chunk_size", "features.families", "model.activation", "model.hidden", "model.ridge")

# Drawing costs more than learning, and jobs of a sweep that differ only in chunk size draw the same.
_recent_images = Recent[bytes](64)


class Dashboard:
    """Writes events in the caller's thread, unlike SummaryWriter, so a full disk is an ordinary error."""

    def __init__(self, file: BinaryIO, synthetic: bool) -> None:
        self._file, self._synthetic = file, synthetic
        self._write(file_version="brain.Event:2")

    def scalars(self, values: Mapping[str, float], step: int) -> None:
        defined = [Summary.Value(tag=tag, simple_value=v) for tag, v in values.items() if math.isfinite(v)]
        self._write(step=step, summary=Summary(value=defined))

    def results(self, results: Mapping[str, Any], settings: dict[str, Any], test: Scored, step: int) -> None:
        """The HParams row, and the figures of the test speakers."""
        scores = {"score/training_auc": results["training_score"]}
        scores |= {f"score/test_{name}": results[name] for name in ("auc", "balanced_accuracy")}
        shown = {
            key if key in _LEADING else f"other/{key}": value if type(value) in (int, float) else str(value)
            for key, value in (settings | {"synthetic": self._synthetic}).items()
            if not key.startswith(("evaluation.", "trainer."))
        }
        for summary in hparams(shown, scores):
            self._write(summary=summary)
        self.scalars(scores, step)
        if test.labels.any() and not test.labels.all():
            classes, synthetic = (results["positive_class"], results["negative_class"]), self._synthetic
            key = (classes, test.labels[np.argsort(test.scores)].tobytes(), *test.figures().values())
            self._image(
                "test/confusion_matrix", key, step, lambda: figures.confusion(test.counts(), *classes, synthetic)
            )
            self._image("test/roc", key, step, lambda: figures.roc({"Test speakers": test}, synthetic))
            self._image("test/precision_recall", key, step, lambda: figures.precision_recall(test, synthetic))

    def examples(self, mfccs: Mapping[str, np.ndarray], hop_ms: float) -> None:
        key = tuple((name, mfcc.tobytes()) for name, mfcc in mfccs.items())
        self._image("examples/mfcc", key, 0, lambda: figures.mfcc_examples(mfccs, hop_ms, self._synthetic))

    def _image(self, tag: str, content: Hashable, step: int, draw: Callable[[], Figure]) -> None:
        def encode() -> bytes:
            figure = draw()
            png = figures.as_png(figure)
            width, height = figure.canvas.get_width_height()
            image = Summary.Image(height=height, width=width, colorspace=4, encoded_image_string=png)
            return _record(step=step, summary=Summary(value=[Summary.Value(tag=tag, image=image)]))

        self._file.write(_recent_images.get((tag, step, self._synthetic, content), encode))

    def _write(self, **fields: Any) -> None:
        self._file.write(_record(**fields))


def _record(**fields: Any) -> bytes:
    record = io.BytesIO()
    RecordWriter(record).write(Event(wall_time=time.time(), **fields).SerializeToString())
    return record.getvalue()


@contextmanager
def open_dashboard(run: Path, synthetic: bool) -> Iterator[Dashboard]:
    """A new event file. TensorBoard reads a folder's files in the order of their names, so curves continue."""
    folder = run / TENSORBOARD / ("synthetic" * synthetic)  # the path is the run's name in every legend
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / f"events.out.tfevents.{time.time():.6f}").open("wb") as file:
        yield Dashboard(file, synthetic)
