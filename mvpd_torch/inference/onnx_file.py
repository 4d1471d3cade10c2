"""A vowel model as an ONNX file, which needs nothing but ONNX Runtime."""

import json
import logging
import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import onnx
import torch
from torch import Tensor, nn

from mvpd_torch import __version__
from mvpd_torch.audio.gate.held import STEADY
from mvpd_torch.audio.gate.search import MIN_SECONDS
from mvpd_torch.audio.gate.sound import ANALYSED_SECONDS
from mvpd_torch.config import USUAL_RATE
from mvpd_torch.corpus.recording import MAX_AGE
from mvpd_torch.errors import MvpdError
from mvpd_torch.inference.detector import Detector
from mvpd_torch.inference.tensor_gate import movement, trimmed
from mvpd_torch.nn.graph import Graph
from mvpd_torch.nn.heads import NumberHead, TwoClassHead
from mvpd_torch.nn.portable import PortableOperations

OPSET = 18
SHORTEST = round(MIN_SECONDS * USUAL_RATE)


class VowelGraph(nn.Module):
    """What the file computes: one waveform (1, time) at `USUAL_RATE`, of any length -> the outputs of `Graph`."""

    def __init__(self, graph: Graph, withheld: bool = False) -> None:
        super().__init__()
        self.withheld = withheld  # then no answer is to be trusted
        self.model = graph  # torch.export needs the name `graph` for itself

    def forward(self, waveform: Tensor) -> dict[str, Tensor]:
        samples, length = trimmed(waveform[0].nan_to_num(0, 0, 0), USUAL_RATE)
        with PortableOperations():
            outputs = self.model(samples[None], length.clamp(min=SHORTEST)[None], USUAL_RATE)
            changing = movement(samples, length, USUAL_RATE) > STEADY
        unusable = changing | (length < SHORTEST) | (waveform * 0).sum().isnan() | self.withheld
        outputs["unfamiliar"] = outputs["unfamiliar"] | unusable
        return {name: value.float() if value.is_floating_point() else value for name, value in outputs.items()}


def onnx_bytes(detector: Detector) -> bytes:
    """The file's content. It holds the weights and aggregates of the model file, and no path."""
    graph = VowelGraph(detector.graph(), bool(detector.card.withheld)).eval()
    rate = detector.card.features.sample_rate
    if rate > USUAL_RATE:
        raise MvpdError(
            f"the ONNX input is at {USUAL_RATE} Hz, and this model needs {rate} Hz; train one with "
            f"features.sample_rate={USUAL_RATE}"
        )
    example, time = (torch.zeros(1, USUAL_RATE),), ({1: torch.export.Dim.DYNAMIC},)
    with _quietly():
        program = torch.export.export(graph, example, dynamic_shapes=time)
        names = list(graph(*example))
        # The exporter's optimiser changes this graph's results, and the runtime has one of its own.
        converted = torch.onnx.export(
            program, input_names=["waveform"], output_names=names, opset_version=OPSET, optimize=False, verbose=False
        )
    assert converted
    model = converted.model_proto
    _name_cast_types(model)
    model.graph.input[0].type.tensor_type.shape.dim[1].dim_param = "time"
    _drop_notes(model.graph)
    model.producer_name, model.producer_version = "mvpd_torch", __version__
    model.doc_string = "Research software, not a medical device."
    onnx.helper.set_model_props(model, {key: json.dumps(value) for key, value in _metadata(detector).items()})
    return model.SerializeToString()


def _metadata(detector: Detector) -> dict[str, object]:
    card, familiarity = detector.card, next(iter(detector.model.branches.values())).familiarity
    head = detector.model.head
    limits = {
        "threshold": detector.threshold,
        "caution_limit": float(familiarity.caution_limit),
        "refusal_limit": float(familiarity.refusal_limit),
    }
    return {
        "task": card.task.name,
        "labels": [] if isinstance(head, NumberHead) else card.task.classes,
        "value_limits": head.limits.tolist() if isinstance(head, NumberHead) else None,
        "kind": card.kinds[0],
        "sample_rate": USUAL_RATE,
        "lowest_recording_rate": card.features.sample_rate,
        "min_seconds": MIN_SECONDS,
        "max_seconds": ANALYSED_SECONDS,
        **{name: limit if math.isfinite(limit) else None for name, limit in limits.items()},
        "thresholds": _thresholds(head) if isinstance(head, TwoClassHead) and head.follows else None,
        "stages_of_life": card.stages_of_life,
        "synthetic": card.synthetic,
        "beats_chance": card.beats_chance,
    }


def _thresholds(head: TwoClassHead) -> dict[str, list[float]]:
    """For each sex, at every age in whole years."""
    ages = torch.arange(MAX_AGE + 1.0)
    sexes = {"f": 1, "m": 0, "unknown": math.nan}
    vowel = torch.ones_like(ages)  # the only combination of branches
    return {
        name: head.thresholds(torch.stack([ages, 0 * ages + sex, vowel], 1)).tolist() for name, sex in sexes.items()
    }


def _name_cast_types(model: onnx.ModelProto) -> None:
    """`Cast` in place of each `CastLike`, of which ONNX Runtime would warn on every load."""
    typed = onnx.shape_inference.infer_shapes(model).graph
    types = {value.name: value.type.tensor_type.elem_type for value in (*typed.input, *typed.value_info)}
    for node in model.graph.node:
        if node.op_type == "CastLike" and (wanted := types.get(node.input[1])):
            node.CopyFrom(onnx.helper.make_node("Cast", node.input[:1], node.output, node.name, to=wanted))


def _drop_notes(graph: onnx.GraphProto) -> None:
    """The exporter notes where each operation came from, with this computer's paths."""
    del graph.value_info[:]
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.initializer):
        part.ClearField("metadata_props")
        part.ClearField("doc_string")


@contextmanager
def _quietly() -> Iterator[None]:
    """The exporter's remarks concern torch, and nothing that a user can change."""
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(logging.NOTSET)
