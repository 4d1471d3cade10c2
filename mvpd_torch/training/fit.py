"""The one fit, which serves Lightning, `evaluate`, `update` and `forget`."""

from collections import Counter
from collections.abc import MutableMapping, Sequence
from typing import Self

import numpy as np
import torch
from torch import Tensor

from mvpd_torch.config import ModelConfig
from mvpd_torch.dataset.examples import Examples, Rows
from mvpd_torch.errors import SingularError
from mvpd_torch.nn.elm import ELM
from mvpd_torch.nn.logistic import weighted_moments
from mvpd_torch.nn.model import Model, visit_means
from mvpd_torch.nn.oselm import OSELM
from mvpd_torch.nn.scorer import Scorer, input_gain
from mvpd_torch.tasks import Scored
from mvpd_torch.training.search import SIZES, Choice, search

Choices = MutableMapping[str, Choice]  # earlier results of `search`, which the jobs of a sweep can share


class Fit:
    """A model with every choice made from its training visits, and the record of which of them it has learned.

    Begin with `start` or `resume`. Then `learn` chunks of the `waiting` visits in any order, or `finish`.
    """

    def __init__(
        self, scorers: dict[str, Scorer], choices: dict[str, Choice], examples: Examples, config: ModelConfig
    ) -> None:
        self.examples, self.learned = examples, np.zeros(len(examples), dtype=bool)
        self._rows = {name: examples.rows(name) for name in scorers}
        device, outputs = next(iter(scorers.values())).mean.device, []
        for name, scorer in scorers.items():
            takes = examples.takes[name]
            features, owners = takes.originals()
            scorer.familiarity.fit(features, torch.from_numpy(examples.take_weights(name)))
            outputs.append(visit_means(choices[name].left_out[:: takes.features.shape[1]], owners, len(examples)))
        self.left_out_outputs = torch.stack(outputs, 1).to(device)  # (visits, branches, outputs)
        targets, weights = (torch.from_numpy(column).to(device) for column in (examples.targets, examples.weights))
        self.model = Model(scorers, examples.task.calibrated_head(self.left_out_outputs, targets, weights, config))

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
        scorers, choices = {}, {}
        for name, takes in examples.takes.items():
            rows, sizes = examples.rows(name), _sizes(config, len(takes.owners))
            shape = rows.features.shape[1], sizes[-1], len(examples.task.classes)
            scorer = scorers[name] = Scorer(ELM(*shape, seed=seed, activation=config.activation)).to(device)
            _set_scaler(scorer, rows, examples, config)
            key = "" if earlier is None else repr((examples.digest, name, config, seed))
            choice = choices[name] = (earlier or {}).get(key) or search(
                scorer, rows, examples.task, sizes, config.ridge
            )
            if earlier is not None:
                earlier[key] = choice
            network = OSELM(shape[0], choice.hidden, shape[2], choice.ridge, seed, activation=config.activation)
            scorer.network = network.to(device)
        return cls(scorers, choices, examples, config)

    @classmethod
    def resume(cls, model: Model, signatures: Sequence[str], examples: Examples, config: ModelConfig) -> Self:
        """Go on with a model that holds the visits with these signatures. Its scaler, class weights and ridge stay.

        If any of those visits has gone or changed, the networks sum the unchanged ones again, which unlike
        subtracting the others stays exact however many they are.
        """
        choices = {}
        for name, scorer in model.branches.items():
            rows, network = examples.rows(name), scorer.oselm
            examples.task.balance(rows.targets.numpy(), rows.weights.numpy())  # raises if a class has emptied
            choices[name] = search(scorer, rows, examples.task, [network.hidden], network.ridge)
        fit, held = cls(model.branches, choices, examples, config), Counter(signatures)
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
        for name, scorer in self.model.branches.items():
            rows = self._rows[name]
            chosen = rows.of_visits(visits)
            features, classes, weights = (column[chosen].to(scorer.mean.device) for column in rows[:3])
            targets = self.examples.task.encode(classes)
            scorer.oselm.partial_fit(scorer.inputs(features), targets, weights * scorer.class_weights[classes])
        self.learned[visits] = True

    def finish(self) -> Self:
        """Learn whatever is waiting as one chunk."""
        self.learn(self.waiting)
        return self

    def score(self, examples: Examples) -> Scored:
        """The model's answers for other visits."""
        return score(self.model, examples)

    @property
    def left_out(self) -> Scored:
        """Each training visit's answer from networks that never saw its speaker."""
        return self.judge(self.left_out_outputs, self.examples)

    def judge(self, outputs: Tensor, examples: Examples) -> Scored:
        """The answers that follow from the networks' outputs (visits, branches, outputs) for these visits."""
        return _scored(self.model, self.model.head(outputs), examples)


def score(model: Model, examples: Examples) -> Scored:
    """From the recordings themselves: edited copies never enter a test. Other branches than the model's are ignored."""
    takes = {name: t.originals() for name, t in examples.takes.items() if name in model.branches and len(t.owners)}
    return _scored(model, model(takes, len(examples)), examples)


def _scored(model: Model, answers: Tensor, examples: Examples) -> Scored:
    return examples.task.scored(model.head, answers, examples.targets, examples.weights)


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


def _set_scaler(scorer: Scorer, rows: Rows, examples: Examples, config: ModelConfig) -> None:
    class_weights = examples.task.balance(rows.targets.numpy(), rows.weights.numpy())
    scorer.mean, scorer.spread = weighted_moments(rows.features.to(scorer.mean), rows.weights.to(scorer.mean))
    scorer.clip.fill_(config.clip or torch.inf)
    if config.input_scale is not None:
        scorer.gain.fill_(config.input_scale * input_gain(rows.features.shape[1]))
    if config.balanced:
        scorer.class_weights.copy_(torch.from_numpy(class_weights))
