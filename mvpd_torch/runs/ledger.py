"""`state.safetensors`: the private record from which `update` and `forget` work without the audio."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

import numpy as np
import torch

from mvpd_torch.config import Config, DataConfig
from mvpd_torch.corpus.traits import usual_microphones
from mvpd_torch.dataset.admission import Rules
from mvpd_torch.dataset.dataset import Dataset
from mvpd_torch.dataset.entry import Entry
from mvpd_torch.dataset.splits import kept_apart
from mvpd_torch.errors import MvpdError
from mvpd_torch.nn.known_text import KnownText
from mvpd_torch.nn.model import Model
from mvpd_torch.nn.oselm import OSELM
from mvpd_torch.runs.card import ModelCard
from mvpd_torch.runs.entry_table import pack_entries, unpack_entries
from mvpd_torch.runs.migrations import upgrade_state
from mvpd_torch.runs.model_file import MODEL, shared_arrays, unpack_model
from mvpd_torch.runs.run_folder import newest
from mvpd_torch.runs.withdrawals import Withdrawals
from mvpd_torch.tasks import Task
from mvpd_torch.tensor_file import FORMAT_VERSION, checksum, read_tensors, write_tensors

STATE = "state.safetensors"


@dataclass(frozen=True)
class Ledger:
    config: Config  # its features are those in use, after any narrowing
    synthetic: bool
    entries: list[Entry] = field(default_factory=list)  # every row that the run was given, used or not
    signatures: list[str] = field(default_factory=list)  # of the visits that the networks hold
    withdrawals: Withdrawals = field(default_factory=Withdrawals)
    latest_data: DataConfig | None = None  # what `update` was last given, where `forget` looks for a person's rows
    dashboard: str = ""  # the name of its TensorBoard run
    step: int = 0  # where the TensorBoard curves end

    def dataset(self, task: Task, kinds: list[str] | None, text: KnownText | None) -> Dataset:
        """The entries as `train` would admit them, with nobody on both sides of the split."""
        config = self.config
        rules = Rules(task, config.features.sample_rate, kinds, config.data.screen_controls, text)
        dataset = Dataset.of(self.entries, rules, config.features, self.synthetic, config.data.text)
        return replace(dataset, entries=kept_apart(dataset.entries, dataset.identity.persons))


@dataclass(frozen=True)
class PrivateDetails:
    """What a model's ledger knows beyond the model file, which is shared."""

    learned: frozenset[str] = frozenset()  # the digests of its training audio
    microphones: Sequence[str] = ()  # those that it learned from, the commonest first
    encoder: str | None = None


def write_ledger(folder: Path, ledger: Ledger, model: Model) -> None:
    learned = [entry for entry in ledger.entries if entry.is_learned]
    digests = [entry.reading.digest for entry in learned]
    arrays = pack_entries(ledger.entries) | {"learned": _text(digests), "signatures": _text(ledger.signatures)}
    arrays |= {f"P.{index}": scorer.oselm.P.cpu().numpy() for index, scorer in enumerate(model.branches.values())}
    info = {
        "config": asdict(ledger.config),
        "ridges": [scorer.oselm.ridge for scorer in model.branches.values()],
        "model_checksum": checksum(shared_arrays(model), {}),
        "synthetic": ledger.synthetic,
        "withdrawals": vars(ledger.withdrawals),
        "latest_data": ledger.latest_data and asdict(ledger.latest_data),
        "microphones": usual_microphones(entry.recording for entry in learned),
        "dashboard": ledger.dashboard,
        "step": ledger.step,
    }
    write_tensors(folder / STATE, "state", arrays, info)


def require_run(folder: Path) -> None:
    if not any((place / STATE).is_file() for place in (folder, folder / ".commit")):
        raise MvpdError(f"{folder} is no run folder of `train`: it holds no {STATE}")


def read_ledger(folder: Path) -> tuple[Ledger, Model, ModelCard]:
    """From a run of any format: the ledger, a model that is ready to go on learning, and its card."""
    state = read_tensors(folder / STATE, "state")
    shared = read_tensors(folder / MODEL, "model")
    if checksum(shared.arrays, {}) != state.info["model_checksum"]:
        raise MvpdError(f"{folder}: {MODEL} and {STATE} come from different runs; restore the folder from a copy")
    model, card = unpack_model(shared)
    arrays, info, _ = upgrade_state(state, card.task)
    for index, (scorer, ridge) in enumerate(zip(model.branches.values(), info["ridges"], strict=True)):
        frozen = scorer.network
        scorer.network = OSELM(
            frozen.in_features, frozen.hidden, frozen.out_features, ridge, activation=card.activation
        )
        scorer.network.load_state_dict(frozen.state_dict() | {"P": torch.from_numpy(arrays[f"P.{index}"])})
    ledger = Ledger(
        Config.from_dict(info["config"]),
        info["synthetic"],
        unpack_entries(arrays),
        _words(arrays["signatures"]),
        Withdrawals(**info["withdrawals"]),
        info["latest_data"] and DataConfig(**info["latest_data"]),
        info["dashboard"],
        info["step"],
    )
    return ledger, model, card


def private_details(folder: Path, model_checksum: str, task: Task) -> PrivateDetails:
    """Blank unless the model's own ledger lies in this folder."""
    with suppress(MvpdError, OSError):
        state = read_tensors(newest(folder / STATE), "state", only=["learned"])
        if state.info["model_checksum"] == model_checksum:
            arrays, info, _ = (
                state if state.version == FORMAT_VERSION else upgrade_state(read_tensors(folder / STATE, "state"), task)
            )
            return PrivateDetails(
                frozenset(_words(arrays["learned"])), info["microphones"], info["config"]["features"].get("encoder")
            )
    return PrivateDetails()


def _text(words: list[str]) -> np.ndarray:
    return np.frombuffer(" ".join(words).encode(), np.uint8)


def _words(text: np.ndarray) -> list[str]:
    return text.tobytes().decode().split()
