"""Files of formats 1 (version 0.1.0) and 2 (version 0.2.0) in today's form.

Nothing on disk changes until a run is written.
"""

import json
import math
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from mvpd_torch.audio import AudioProperties
from mvpd_torch.config import VOWEL
from mvpd_torch.corpus.recording import Recording
from mvpd_torch.corpus.traits import ADULTS, CHILDREN, TEENAGERS, age_band, usual_microphones
from mvpd_torch.dataset.entry import Entry, Reading, Side
from mvpd_torch.intervals import auc_interval
from mvpd_torch.nn.familiarity import Familiarity
from mvpd_torch.reasons import Reason
from mvpd_torch.runs.entry_table import pack_entries, unpack_entries
from mvpd_torch.runs.evidence import AGE_AND_SEX, CHANCE, TOO_FEW, too_few
from mvpd_torch.tasks import MIN_SPEAKERS, PAPER_TASKS, Number, Task, task_from_json
from mvpd_torch.tensor_file import Arrays, Contents

LEFT_OUT_AUC = "left_out_auc"


def with_its_runs_figures(model: Contents, folder: Path) -> Contents:
    """A model file of format 1 quotes only its test speakers, who may be too few to allow verdicts.

    If it lies in its run folder, the AUC of its left-out training speakers counts too.
    """
    if model.version > 1 or not (folder / "metrics.json").is_file():
        return model
    with suppress(ValueError, LookupError):
        figures = json.loads((folder / "metrics.json").read_bytes())
        if (figures["training"]["speakers"], figures["auc"]) == (
            model.info["speakers"],
            model.info["performance"]["auc"],
        ):
            return model._replace(info=model.info | {LEFT_OUT_AUC: figures["training_score"]})
    return model


def upgrade_model(contents: Contents) -> Contents:
    for step in (_model_of_format_1, _model_of_format_2)[contents.version - 1 :]:
        contents = step(contents.arrays, contents.info)
    return contents


def upgrade_state(contents: Contents, task: Task) -> Contents:
    if contents.version < 2:
        contents = _state_of_format_1(contents.arrays, contents.info)._replace(version=2)
    return _state_of_format_2(contents.arrays, contents.info, task) if contents.version < 3 else contents


def _model_of_format_2(old: Arrays, info: dict[str, Any]) -> Contents:
    """It keeps its one threshold, and its figures are held to today's rules as far as its card shows them."""
    branches = old["head.slopes"].shape[1]
    blank = task_from_json(info["task"]).head(branches).state_dict(prefix="head.")
    arrays = {name: tensor.numpy() for name, tensor in blank.items()} | old
    ages = info["subgroups"].get("age", [])
    has_minors = any(row["source"] == age_band(0) and not too_few(_counts(row), MIN_SPEAKERS) for row in ages)
    has_adults = not has_minors or len(ages) > 1
    card = {key: value for key, value in info.items() if key not in ("performance", "subgroups", "beats_chance")} | {
        "features": _features_of_format_2(info["features"]),
        "text": None,
        "calibrated": False,
        "stages_of_life": [ADULTS] * has_adults + [CHILDREN, TEENAGERS] * has_minors,
        "figures": {"overall": info["performance"], "subgroups": info["subgroups"]},
        "figures_at_one_threshold": None,
        "withheld": vars(reason) if (reason := _why_no_verdict(info)) else None,
    }
    return Contents(arrays, card)


def _why_no_verdict(info: dict[str, Any]) -> Reason | None:
    if too_few(info["speakers"]):
        return TOO_FEW
    if not info["beats_chance"]:
        return CHANCE
    # A count is None where a class has a few people, and 0 where it has none.
    classes = ([sum(n != 0 for n in row["speakers"].values()) for row in rows] for rows in info["subgroups"].values())
    never_alike = len(info["speakers"]) > 1 and any(len(counts) > 1 and max(counts) < 2 for counts in classes)
    return AGE_AND_SEX if never_alike else None


def _counts(row: dict[str, Any]) -> dict[str, int]:
    return {name: count or 0 for name, count in row["speakers"].items()}


def _features_of_format_2(features: dict[str, Any]) -> dict[str, Any]:
    """Format 1 knew no encoder."""
    return {"encoder": None, "encoder_family": "layer_2"} | features


def _state_of_format_2(arrays: Arrays, info: dict[str, Any], task: Task) -> Contents:
    """It keeps the steadiness that its sums hold. The paper's recipe, with unbalanced classes, keeps one threshold."""
    config, model = info["config"], info["config"]["model"]
    steadiness = model.get("steadiness") or (1.0 if isinstance(task, Number) else 8.0)
    model = model | {"steadiness": steadiness, "follow_age_sex": model["balanced"]}
    config = config | {"model": model, "features": _features_of_format_2(config["features"])}
    learned = (entry.recording for entry in unpack_entries(arrays) if entry.is_learned)
    return Contents(arrays, info | {"config": config, "microphones": usual_microphones(learned)})


def _model_of_format_1(old: Arrays, info: dict[str, Any]) -> Contents:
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
    tests = [(performance["auc"], performance["speakers"]), (info.get(LEFT_OUT_AUC, math.nan), info["speakers"])]
    card = {key: value for key, value in info.items() if key not in ("positive", "negative", LEFT_OUT_AUC)} | {
        "task": PAPER_TASKS[info["task"]].to_json(),
        "kinds": [VOWEL],
        "performance": {key: performance[key] for key in ("source", "speakers")}
        | {"metrics": {key: performance[key] for key in ("auc", "sensitivity", "specificity")}},
        "subgroups": {},
        "beats_chance": any(auc_interval(auc, *speakers.values()).low > 0.5 for auc, speakers in tests),
        "findings": [],
        "speech_seconds": None,
        "control_quantiles": {"all": info["control_quantiles"]} if info["control_quantiles"] else {},
    }
    return Contents(arrays, card)


def _state_of_format_1(old: Arrays, info: dict[str, Any]) -> Contents:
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
