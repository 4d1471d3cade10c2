"""A ledger's entries as a few arrays, which unlike a file's header may be of any size."""

import json
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from mvpd_torch.audio import AudioProperties
from mvpd_torch.corpus.recording import Recording
from mvpd_torch.dataset.entry import Entry, Origin, Reading, Side
from mvpd_torch.files import as_json
from mvpd_torch.reasons import Reason
from mvpd_torch.tensor_file import Arrays


def pack_entries(entries: Sequence[Entry]) -> Arrays:
    rows, features, fingerprints = [], defaultdict(list), [np.empty(0, np.int8)]
    for entry in entries:
        recording, reading = vars(entry.recording), entry.reading
        rows.append(
            {
                "recording": {name: value for name, value in recording.items() if value not in (None, {})},
                "side": entry.side,
                "in_use": entry.in_use,
                "origin": entry.origin,
                "refusal": reading.refusal,
                "digest": reading.digest,
                "properties": reading.properties,
                "fingerprints": list(map(len, reading.fingerprints)),
                "voiceprints": [voiceprint.tolist() for voiceprint in reading.voiceprints],
                "features": {name: len(takes) for name, takes in reading.features.items()},
            }
        )
        fingerprints += reading.fingerprints
        for name, takes in reading.features.items():
            features[name].append(takes)
    text = json.dumps(rows, default=as_json, separators=(",", ":"))
    arrays = {"entries": np.frombuffer(text.encode(), np.uint8), "fingerprints": np.concatenate(fingerprints)}
    return arrays | {f"features.{name}": np.concatenate(parts) for name, parts in features.items()}


def unpack_entries(arrays: Arrays) -> list[Entry]:
    positions: dict[str, int] = defaultdict(int)

    def next_of(name: str, count: int) -> np.ndarray:
        positions[name] += count
        return arrays[name][positions[name] - count : positions[name]]

    entries = []
    for row in json.loads(arrays["entries"].tobytes()):
        recording = row["recording"] | {"ruled_out": _reason(row["recording"].get("ruled_out"))}
        reading = Reading(
            _reason(row["refusal"]),
            row["digest"],
            row["properties"] and AudioProperties.from_json(row["properties"]),
            [next_of("fingerprints", length) for length in row["fingerprints"]],
            {name: next_of(f"features.{name}", takes) for name, takes in row["features"].items()},
            [np.array(values, np.float32) for values in row.get("voiceprints", [])],
        )
        entries.append(
            Entry(
                Recording(**recording),
                reading,
                Side(row["side"]),
                row["in_use"],
                Origin(row.get("origin", Origin.TRAINING)),
            )
        )
    return entries


def _reason(values: dict[str, Any] | None) -> Reason | None:
    return Reason(**values) if values else None
