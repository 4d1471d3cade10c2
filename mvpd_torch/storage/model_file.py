"""`model.safetensors`: all that `predict` needs, and nothing about any one person."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch

from mvpd_torch.config import FeatureConfig
from mvpd_torch.nn.classifier import Classifier
from mvpd_torch.nn.elm import ELM
from mvpd_torch.storage.tensor_file import Arrays, read_tensors, write_tensors

MODEL = "model.safetensors"
PERCENTILES = range(5, 100, 5)


@dataclass(frozen=True)
class ModelCard:
    task: str
    positive: str
    negative: str
    features: FeatureConfig
    activation: str
    synthetic: bool
    lossy: bool  # whether any training recording was
    speakers: dict[str, int]  # in training, by class
    performance: dict[str, Any]  # held-out sensitivity, specificity and AUC, with their source and counts
    control_quantiles: dict[str, list[float]]  # each voice measure at PERCENTILES, if there were enough controls
    version: str


def shared_arrays(classifier: Classifier) -> Arrays:
    """Everything but P, from which training rows could be recovered."""
    return {name: tensor.cpu().numpy() for name, tensor in classifier.named_buffers() if name != "network.P"}


def write_model(path: Path, classifier: Classifier, card: ModelCard) -> None:
    write_tensors(path, "model", shared_arrays(classifier), asdict(card))


def read_model(path: Path) -> tuple[Classifier, ModelCard]:
    arrays, info = read_tensors(path, "model")
    card = ModelCard(features=FeatureConfig(**info.pop("features")), **info)
    in_features, hidden = arrays["network.weight"].shape
    classifier = Classifier(ELM(in_features, hidden, 2, activation=card.activation))
    classifier.load_state_dict({name: torch.from_numpy(array) for name, array in arrays.items()})
    return classifier, card
