"""`state.safetensors`: the private record from which `update` and `forget` work without the audio."""

import hashlib
import secrets
from dataclasses import asdict, dataclass, field
from pathlib import Path

import numpy as np
import torch

from mvpd_torch.audio import AudioProperties
from mvpd_torch.cohort import Cohort
from mvpd_torch.config import Config
from mvpd_torch.corpus.recording import Exclusion, Recording
from mvpd_torch.corpus.tasks import TASKS
from mvpd_torch.errors import MvpdError
from mvpd_torch.nn.classifier import Classifier
from mvpd_torch.nn.oselm import OSELM
from mvpd_torch.storage.model_file import MODEL, read_model, shared_arrays
from mvpd_torch.storage.tensor_file import checksum, read_tensors, write_tensors

STATE = "state.safetensors"


@dataclass(frozen=True)
class Withdrawals:
    """Salted hashes of the IDs and audio of people who withdrew, so that a later update skips them."""

    salt: str = field(default_factory=lambda: secrets.token_hex(16))
    audio_by_speaker: dict[str, list[str]] = field(default_factory=dict)

    def mark(self, text: str) -> str:
        return hashlib.sha256(f"{self.salt} {text!a}".encode()).hexdigest()


@dataclass(frozen=True)
class Ledger:
    config: Config  # its features are those in use, after any narrowing
    train: Cohort
    test: Cohort  # never learned
    excluded: list[Exclusion]
    synthetic: bool
    withdrawals: Withdrawals = field(default_factory=Withdrawals)
    step: int = 0  # where the TensorBoard curves end


def write_ledger(folder: Path, ledger: Ledger, classifier: Classifier) -> None:
    cohort = ledger.train + ledger.test
    arrays = {
        "P": classifier.oselm.P.cpu().numpy(),
        "features": cohort.features,
        "fingerprints": np.array([facts.outline for facts in cohort.facts]),
    }
    info = {
        "config": asdict(ledger.config),
        "ridge": classifier.oselm.ridge,
        "model_checksum": checksum(shared_arrays(classifier), {}),
        "training_rows": len(ledger.train),
        "recordings": [vars(recording) for recording in cohort.recordings],
        "facts": [facts.to_json() for facts in cohort.facts],
        "excluded": [vars(exclusion) for exclusion in ledger.excluded],
        "synthetic": ledger.synthetic,
        "withdrawals": vars(ledger.withdrawals),
        "step": ledger.step,
    }
    write_tensors(folder / STATE, "state", arrays, info)


def require_run(folder: Path) -> None:
    if not any((place / STATE).is_file() for place in (folder, folder / ".commit")):
        raise MvpdError(f"{folder} is no run folder of `train`: it holds no {STATE}")


def read_ledger(folder: Path) -> tuple[Ledger, Classifier]:
    """The ledger, and a classifier that is ready to go on learning."""
    arrays, info = read_tensors(folder / STATE, "state")
    shared, card = read_model(folder / MODEL)
    if checksum(shared_arrays(shared), {}) != info["model_checksum"]:
        raise MvpdError(f"{folder}: {MODEL} and {STATE} come from different runs; restore the folder from a copy")
    in_features, hidden = shared.network.weight.shape
    classifier = Classifier(OSELM(in_features, hidden, 2, info["ridge"], activation=card.activation))
    classifier.load_state_dict(shared.state_dict() | {"network.P": torch.from_numpy(arrays["P"])})

    config = Config.from_dict(info["config"])
    prints = arrays["fingerprints"].tolist()
    facts = [_properties(row, values) for row, values in zip(info["facts"], prints, strict=True)]
    cohort = Cohort(TASKS[config.task], [Recording(**row) for row in info["recordings"]], facts, arrays["features"])
    learned = np.arange(len(cohort)) < info["training_rows"]
    excluded = [Exclusion(**row) for row in info["excluded"]]
    withdrawals = Withdrawals(**info["withdrawals"])
    ledger = Ledger(config, cohort[learned], cohort[~learned], excluded, info["synthetic"], withdrawals, info["step"])
    return ledger, classifier


def _properties(row: dict, outline: list[float]) -> AudioProperties:
    if "span" in row:  # as version 0.1.0 wrote it
        cautions = [dict(zip(("kind", "detail"), text.split(": ", 1), strict=True)) for text in row["cautions"]]
        row = row | {"spans": [row["span"]], "outline": outline, "codec": "", "cautions": cautions}
        del row["span"], row["fingerprint"]
    return AudioProperties.from_json(row)
