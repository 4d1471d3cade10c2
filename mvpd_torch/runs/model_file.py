"""`model.safetensors`: all that `predict` needs, and nothing about any one person."""

import json
from pathlib import Path

import torch

from mvpd_torch.dataset.extractor import model_recipes
from mvpd_torch.files import as_json
from mvpd_torch.nn.elm import ELM
from mvpd_torch.nn.known_text import KnownText
from mvpd_torch.nn.model import Model
from mvpd_torch.nn.scorer import Scorer
from mvpd_torch.runs.card import ModelCard
from mvpd_torch.runs.migrations import upgrade_model
from mvpd_torch.tensor_file import Arrays, Contents, write_tensors

MODEL = "model.safetensors"


def shared_arrays(model: Model) -> Arrays:
    """Everything but P, from which training rows could be recovered."""
    return {name: tensor.cpu().numpy() for name, tensor in model.named_buffers() if not name.endswith(".P")}


def write_model(path: Path, model: Model, card: ModelCard) -> None:
    write_tensors(path, "model", shared_arrays(model), json.loads(json.dumps(card, default=as_json)))


def unpack_model(contents: Contents) -> tuple[Model, ModelCard]:
    """From a model file of any format."""
    arrays, info, _ = upgrade_model(contents)
    card, scorers = ModelCard.from_json(info), {}
    for index, recipe in enumerate(model_recipes(card.features, card.kinds)):
        in_features, hidden = arrays[f"scorers.{index}.network.weight"].shape
        scorers[recipe.name] = Scorer(ELM(in_features, hidden, card.task.outputs, activation=card.activation))
    model = Model(scorers, card.task.head(len(scorers)), KnownText() if "text.centres" in arrays else None)
    model.load_state_dict({name: torch.from_numpy(array) for name, array in arrays.items()})
    return model, card
