"""Keeping a model's networks, and fitting all that follows them to other visits."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace

import torch
from torch import Tensor

from mvpd_torch.config import ModelConfig
from mvpd_torch.dataset.examples import Examples
from mvpd_torch.dataset.texts import known_text
from mvpd_torch.dataset.visits import Visit
from mvpd_torch.nn.heads import Head, NumberHead
from mvpd_torch.nn.model import Model
from mvpd_torch.nn.scorer import Scorer
from mvpd_torch.tasks.task import ENOUGH_SPEAKERS


def fit_head(outputs: Tensor, examples: Examples, config: ModelConfig, proportions: Tensor | None = None) -> Head:
    """From `outputs` (visits, branches, outputs) of networks that have not learned these visits."""
    columns = examples.targets, examples.learning_weights(*examples.takes)
    targets, weights = (torch.from_numpy(column).to(outputs.device) for column in columns)
    return examples.task.calibrated_head(outputs, targets, weights, config, examples.ages_and_sexes, proportions)


def fit_familiarity(scorer: Scorer, examples: Examples, branch: str) -> None:
    takes = examples.takes[branch]
    everyone_alike = replace(examples, emphasis=None).take_weights(branch)
    scorer.familiarity.fit(
        *map(torch.from_numpy, (takes.features, everyone_alike, examples.person_numbers[takes.owners]))
    )


def calibrated_model(model: Model, examples: Examples, visits: Sequence[Visit]) -> Model:
    """With the branches that the `examples` have, and with their head, familiarity and text."""
    scorers = {name: deepcopy(model.branches[name]) for name in examples.takes}
    for name, scorer in scorers.items():
        fit_familiarity(scorer, examples, name)
    return Model(scorers, calibrated_head(model, examples), known_text(visits) if model.text else None)


def calibrated_head(model: Model, examples: Examples) -> Head:
    """For the branches that the `examples` have. The model's networks have not learned them."""
    branches = [list(model.branches).index(name) for name in examples.takes]
    outputs = model.outputs(examples.present_takes(), len(examples))[:, branches]
    slopes = model.head.slopes[-1, branches]
    keeps_proportions = examples.weights.sum() < ENOUGH_SPEAKERS and slopes.all()  # few people cannot weigh the kinds
    head = fit_head(outputs, examples, ModelConfig(), slopes if keeps_proportions else None)
    if isinstance(head, NumberHead) and isinstance(model.head, NumberHead):  # the networks know their own range too
        head.limits = torch.stack(torch.cat([head.limits, model.head.limits]).aminmax())
    return head
