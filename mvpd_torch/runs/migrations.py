"""Files of format 1, as version 0.1.0 wrote them, in today's form. Nothing on disk changes until a run is written."""

from typing import Any

import numpy as np

from mvpd_torch.audio import AudioProperties
from mvpd_torch.config import VOWEL
from mvpd_torch.corpus.recording import Recording
from mvpd_torch.dataset.entry import Entry, Reading, Side
from mvpd_torch.intervals import auc_interval
from mvpd_torch.nn.familiarity import Familiarity
from mvpd_torch.reasons import Reason
from mvpd_torch.runs.entry_table import pack_entries
from mvpd_torch.tasks import PAPER_TASKS
from mvpd_torch.tensor_file import Contents


def upgrade_model(contents: Contents) -> Contents:
    old, info, version = contents
    if version > 1:
        return contents
    unchanged = ("network.weight", "network.bias", "network.beta", "mean", "spread", "clip", "gain", "class_weights")
    arrays = {f"scorers.0.{name}": old[name] for name in unchanged} | {
        "scorers.0.centre": np.zeros(()),
        "head.slopes": np.array([[0], [old["slope"]]], float),
        "head.intercepts": np.array([0, old["intercept"]], float),
        "head.threshold": old["threshold"],
    }
    # A `Familiarity` that was never fitted is the plain RMS distance that format 1 used, and it refuses nothing.
    blank = Familiarity(len(old["mean"]))
    familiarity = {name: tensor.numpy() for name, tensor in blank.state_dict().items()}
    familiarity |= {name: old[name][blank.columns] for name in ("mean", "spread")} | {
        "caution_limit": old["novelty_limit"]
    }
    arrays |= {f"scorers.0.familiarity.{name}": array for name, array in familiarity.items()}
    performance = info["performance"]
    card = {key: value for key, value in info.items() if key not in ("positive", "negative")} | {
        "task": PAPER_TASKS[info["task"]].to_json(),
        "kinds": [VOWEL],
        "performance": {key: performance[key] for key in ("source", "speakers")}
        | {"metrics": {key: performance[key] for key in ("auc", "sensitivity", "specificity")}},
        "subgroups": {},
        "beats_chance": auc_interval(performance["auc"], *performance["speakers"].values()).low > 0.5,
        "findings": [],
        "speech_seconds": None,
        "control_quantiles": {"all": info["control_quantiles"]} if info["control_quantiles"] else {},
    }
    return Contents(arrays, card)


def upgrade_state(contents: Contents) -> Contents:
    old, info, version = contents
    if version > 1:
        return contents
    entries = []
    for index, (row, facts) in enumerate(zip(info["recordings"], info["facts"], strict=True)):
        features = {VOWEL: old["features"][index, None, None]}
        reading = Reading(None, facts["digest"], _properties(facts, old["fingerprints"][index]), [], features)
        entries.append(
            Entry(_recording(row), reading, Side.TRAIN if index < info["training_rows"] else Side.TEST, True)
        )
    # Rows that were left out have no features, so their reason stands until their audio is listed again.
    for row in info["excluded"]:
        details = {key: row[key] for key in ("path", "file", "speaker")} | {"diagnosis": row["diagnosis"] or None}
        entries.append(Entry(_recording(details), Reading(_reason(row["reason"]), row["digest"])))

    learned = " ".join(facts["digest"] for facts in info["facts"][: info["training_rows"]])
    arrays = pack_entries(entries) | {
        "P.0": old["P"],
        "learned": np.frombuffer(learned.encode(), np.uint8),
        "signatures": np.empty(0, np.uint8),  # so the first update sums the stored rows again
    }
    config = info["config"] | {"data": info["config"]["data"] | {"kinds": [VOWEL]}, "augmentation": {"copies": 0}}
    kept = {key: info[key] for key in ("model_checksum", "synthetic", "withdrawals", "step")}
    return Contents(arrays, kept | {"config": config, "ridges": [info["ridge"]], "latest_data": None, "dashboard": ""})


def _recording(row: dict[str, Any]) -> Recording:
    return Recording(location=row["file"], **{key: value for key, value in row.items() if key != "file"})


def _properties(facts: dict[str, Any], outline: np.ndarray) -> AudioProperties:
    same = {key: facts[key] for key in ("digest", "rate", "source_rate", "seconds", "level", "lossy")}
    cautions = list(map(_reason, facts["cautions"]))
    return AudioProperties(outline=outline.tolist(), spans=[tuple(facts["span"])], codec="", cautions=cautions, **same)


def _reason(text: str) -> Reason:
    return Reason(*text.split(": ", 1))
