"""The one fit, which serves Lightning, `evaluate`, `update` and `forget`."""

from collections import Counter
from collections.abc import MutableMapping, Sequence
from typing import Self

import numpy as np
import torch
from torch import Tensor

from mvpd_torch.config import ModelConfig
from mvpd_torch.dataset.examples import Examples
from mvpd_torch.dataset.texts import known_text
from mvpd_torch.dataset.visits import Visit
from mvpd_torch.errors import SingularError
from mvpd_torch.nn.elm import ELM
from mvpd_torch.nn.logistic import weighted_moments
from mvpd_torch.nn.model import Model, visit_means
from mvpd_torch.nn.oselm import OSELM
from mvpd_torch.nn.scorer import Scorer, input_gain
from mvpd_torch.tasks import Scored
from mvpd_torch.training.balancing import balanced_for_age_and_sex
from mvpd_torch.training.calibration import fit_familiarity, fit_head
from mvpd_torch.training.design import Design
from mvpd_torch.training.search import SIZES, Choice, search

Choices = MutableMapping[str, Choice]  # earlier results of `search`, which the jobs of a sweep can share


class Fit:
    """A model with every choice made from its training visits, and the record of which of them it has learned.

    Begin with `start` or `resume`. Then `learn` chunks of the `waiting` visits in any order, or `finish`.
    """

    def __init__(
        self, designs: dict[str, Design], choices: dict[str, Choice], examples: Examples, config: ModelConfig
    ) -> None:
        self.examples = examples
        self.learned = np.zeros(len(examples), dtype=bool)
        self._designs = designs
        scorers = {name: design.scorer for name, design in designs.items()}
        outputs = []
        for name, scorer in scorers.items():
            fit_familiarity(scorer, examples, name)
            owners = torch.from_numpy(examples.takes[name].owners)
            outputs.append(visit_means(choices[name].left_out, owners, len(examples)))
        self.left_out_outputs = torch.stack(outputs, 1)  # (visits, branches, outputs)
        self.model = Model(scorers, fit_head(self.left_out_outputs, examples, config))

    @classmethod
    def start(
        cls,
        examples: Examples,
        config: ModelConfig,
        seed: int,
        device: torch.device | str = "cpu",
        earlier: Choices | None = None,
    ) -> Self:
        """Choose the scaler, class weights, size, ridge and calibration. The networks have learned nothing yet."""
        examples, designs, choices, outputs = _weighted(examples, config), {}, {}, examples.task.outputs
        for name, takes in examples.takes.items():
            in_features, sizes = takes.features.shape[2], _sizes(config, len(takes.owners))
            scorer = Scorer(ELM(in_features, sizes[-1], outputs, seed=seed, activation=config.activation)).to(device)
            _set_scaler(scorer, examples, name, config)
            designs[name] = Design(scorer, examples, name, config.steadiness)
            key = "" if earlier is None else repr((examples.digest, name, config, seed, device))
            choice = choices[name] = (earlier or {}).get(key) or search(designs[name], sizes, config.ridge)
            if earlier is not None:
                earlier[key] = choice
            network = OSELM(in_features, choice.hidden, outputs, choice.ridge, seed, activation=config.activation)
            scorer.network = network.to(device)
        return cls(designs, choices, examples, config)

    @classmethod
    def resume(cls, model: Model, signatures: Sequence[str], examples: Examples, config: ModelConfig) -> Self:
        """Go on with a model that holds the visits with these signatures. Its scaler, class weights and ridge stay.

        If any of those visits has gone or changed, the networks sum the unchanged ones again, which unlike
        subtracting the others stays exact however many they are.
        """
        examples, designs, choices = _weighted(examples, config), {}, {}
        for name, scorer in model.branches.items():
            _class_weights(examples, name)  # raises if corrections have emptied a class
            designs[name] = Design(scorer, examples, name, config.steadiness)
            choices[name] = search(designs[name], [scorer.oselm.hidden], scorer.oselm.ridge)
        fit, held = cls(designs, choices, examples, config), Counter(signatures)
        for index, signature in enumerate(examples.signatures()):
            held[signature] -= 1
            fit.learned[index] = held[signature] >= 0
        if not signatures or fit.learned.sum() < len(signatures):
            unchanged = np.flatnonzero(fit.learned)
            fit.learned[:] = False
            for scorer in model.branches.values():
                scorer.oselm.reset()
            if len(unchanged) >= fit.first_chunk:
                fit.learn(unchanged)
        return fit

    @property
    def waiting(self) -> np.ndarray:
        """The indices of the visits that are not learned yet."""
        return np.flatnonzero(~self.learned)

    @property
    def first_chunk(self) -> int:
        """Without a ridge, this many visits must start the networks, to determine every weight with room to spare."""
        networks = (scorer.oselm for scorer in self.model.branches.values())
        return 0 if self.learned.any() else max(0 if network.ridge else 2 * network.hidden for network in networks)

    def learn(self, visits: np.ndarray) -> None:
        """One closed-form update of each network, with every version of every take of these visits."""
        for design in self._designs.values():
            for tile in design.tiles(visits):
                design.scorer.oselm.partial_fit_activations(*tile)
        self.learned[visits] = True

    def finish(self) -> Self:
        """Learn whatever is waiting as one chunk."""
        self.learn(self.waiting)
        return self

    def finished_model(self, visits: Sequence[Visit]) -> Model:
        """The model to keep, which also knows the text of its training `visits`."""
        return Model(self.model.branches, self.model.head, known_text(visits))

    def outputs(self, visits: np.ndarray) -> Tensor:
        """What the networks now give for these training visits: (visits, branches, outputs). It stays on the device."""
        return torch.stack([design.outputs(visits) for design in self._designs.values()], 1)

    def score(self, examples: Examples) -> Scored:
        """The model's answers for other visits."""
        return score(self.model, examples)

    @property
    def left_out(self) -> Scored:
        """Each training visit's answer from networks that never saw its speaker."""
        return self.judge(self.left_out_outputs, self.examples)

    def judge(self, outputs: Tensor, examples: Examples) -> Scored:
        """The answers that follow from the networks' outputs (visits, branches, outputs) for these visits."""
        return _scored(self.model, outputs, examples)


def score(model: Model, examples: Examples) -> Scored:
    """From the recordings themselves: edited copies never enter a test. Other branches than the model's are ignored."""
    takes = {name: found for name, found in examples.present_takes().items() if name in model.branches}
    return _scored(model, model.outputs(takes, len(examples)), examples)


def _scored(model: Model, outputs: Tensor, examples: Examples) -> Scored:
    return examples.task.scored(model.head, outputs, examples.targets, examples.weights, examples.ages_and_sexes)


def _weighted(examples: Examples, config: ModelConfig) -> Examples:
    examples.task.balance(examples.targets, examples.weights)  # raises if a class is nearly empty
    return balanced_for_age_and_sex(examples) if config.balance_age_sex else examples


def _sizes(config: ModelConfig, takes: int) -> list[int]:
    sizes = [config.hidden] if isinstance(config.hidden, int) else list(SIZES)
    if config.hidden == "auto" and config.ridge == 0:
        sizes = [size for size in SIZES if size <= takes / 2] or [2]
    if config.ridge == 0 and takes <= sizes[-1]:
        raise SingularError(
            f"model.ridge=0 needs more training rows than model.hidden={sizes[-1]}, and there are {takes}; "
            "lower model.hidden or set a ridge"
        )
    return sizes


def _set_scaler(scorer: Scorer, examples: Examples, branch: str, config: ModelConfig) -> None:
    class_weights, features = _class_weights(examples, branch), examples.takes[branch].originals()[0].to(scorer.mean)
    scorer.mean, scorer.spread = weighted_moments(
        features, torch.from_numpy(examples.take_weights(branch)).to(features)
    )
    scorer.centre.fill_(examples.task.centre(examples.targets, examples.learning_weights(branch)))
    scorer.clip.fill_(config.clip or torch.inf)
    if config.input_scale is not None:
        scorer.gain.fill_(config.input_scale * input_gain(features.shape[1]))
    if config.balanced:
        scorer.class_weights.copy_(torch.from_numpy(class_weights))


def _class_weights(examples: Examples, branch: str) -> np.ndarray:
    """Among the visits that have this branch's kind, so that having it teaches nothing."""
    return examples.task.balance(examples.targets, examples.weights_among(examples.having(branch)))
