"""The held-out answers of the model, its comparators and the confounds, all on the same folds."""

import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import torch

from mvpd_torch.config import Config
from mvpd_torch.dataset.examples import Examples
from mvpd_torch.dataset.extractor import pick_device
from mvpd_torch.errors import MvpdError
from mvpd_torch.evaluation.comparators import comparators_of, paper_recipe
from mvpd_torch.evaluation.confounds import System, confounds, regression, shuffled_targets
from mvpd_torch.evaluation.folds import Fold
from mvpd_torch.evaluation.importance import input_groups
from mvpd_torch.evaluation.kinds import parts_of, using_only
from mvpd_torch.evaluation.learning_curve import learn_in_stages
from mvpd_torch.evaluation.robustness import answers_under_edits, familiar
from mvpd_torch.evaluation.study import Study
from mvpd_torch.nn.heads import TwoClassHead
from mvpd_torch.nn.model import Model
from mvpd_torch.progress import log, progress_bar
from mvpd_torch.tasks import Scored
from mvpd_torch.training.fit import Fit

SHUFFLED_SPEAKERS = 1000  # more would only take longer to learn nothing

Answers = dict[str, Scored]


@dataclass(frozen=True)
class HeldOut:
    """Of one fold, or of all. Every `Scored` runs over the test visits, in the order of the folds."""

    model: Scored
    comparators: Answers
    confounds: Answers
    alone: Answers  # by kind
    without: Answers  # by kind
    shuffled_inputs: Answers  # by family and measure
    under_edits: Answers  # from `answers_under_edits`
    stages: dict[float, Scored]  # from `learn_in_stages`
    stage_speakers: dict[float, float]
    unfamiliar: np.ndarray  # (answers,): whether `predict` would refuse the visit as unlike what the model learned
    thresholds: np.ndarray  # (answers,): each person's own, with two classes
    threshold: float  # for someone of unknown age and sex
    follows_age_or_sex: float  # the share of the folds whose decisions do
    training_score: float  # the left-out score inside the training side


def cross_validate(study: Study, config: Config) -> tuple[HeldOut, dict[str, float]]:
    """The answers, and the seconds that each system took."""
    tester = _Tester(study, config)
    folds = [tester.test(fold) for fold in progress_bar("Folds", len(study.folds), study.folds)]
    model = Scored.joined([fold.model for fold in folds])
    if np.isnan(model.score(model.weights)):  # no site has two classes, so pairs have to cross the folds
        model = model.pooled()

    def joined(parts: Sequence) -> Any:
        if isinstance(parts[0], dict):
            return {key: joined([part[key] for part in parts]) for key in parts[0] if all(key in p for p in parts)}
        if isinstance(parts[0], Scored):
            return Scored.joined(parts).in_folds_of(model)
        return np.concatenate(parts) if isinstance(parts[0], np.ndarray) else float(np.mean(parts))

    return HeldOut(**joined([vars(fold) for fold in folds])), tester.seconds


class _Tester:
    def __init__(self, study: Study, config: Config) -> None:
        self.seconds: dict[str, float] = defaultdict(float)
        self._config, self._device = config, pick_device(config.trainer.accelerator)
        self._examples, self._edited = study.examples(), study.edited_examples()
        self._originals, table = self._examples.originals(), self._examples.with_table(self._examples.table())
        self._kinds, self._inputs = parts_of(study.dataset.branches), input_groups(study.dataset.branches)
        self._confounds = confounds(study.visits, self._examples)
        self._comparators: dict[str, tuple[Examples, System]] = {
            system.__name__: (features, partial(system, seed=config.seed))  # type: ignore[call-arg]
            for system in comparators_of(table.task)
            if (features := study.paper_examples() if system is paper_recipe else table)
        }

    def test(self, fold: Fold) -> HeldOut:
        test, seed = self._originals[fold.test], [self._config.seed, fold.repeat, fold.number]
        start = time.perf_counter()
        fit = self._start(self._examples[fold.train])
        stages, stage_speakers = learn_in_stages(fit, test, self._config.seed)
        scored, left_out, random = stages[1], fit.left_out, np.random.default_rng(seed)
        self.seconds["model"] += time.perf_counter() - start

        checks = dict(self._confounds)
        if "age_and_sex" in checks:  # the voice enters by its left-out score, so this too learns the training side
            voice = np.zeros((len(self._examples), scored.evidence().shape[1]))
            voice[fold.train], voice[fold.test] = left_out.evidence(), scored.evidence()
            both = np.column_stack([checks["age_and_sex"][0].table(), voice])
            checks["age_sex_and_voice"] = self._examples.with_table(both), regression
        checks["shuffled_labels"] = self._originals, partial(self._on_shuffled_labels, seed)
        return HeldOut(
            scored,
            self._answers(self._comparators, fold),
            self._answers(checks, fold),
            {name: using_only(fit.model, test, branches) for name, branches in self._kinds.items()},
            {name: using_only(fit.model, test, {*test.takes} - {*ours}) for name, ours in self._kinds.items()},
            {name: fit.score(inputs.shuffled(test, random)) for name, inputs in self._inputs.items()},
            answers_under_edits(fit.model, self._edited[fold.test]),
            stages,
            dict(stage_speakers),
            ~familiar(fit.model, test).having(*test.takes),
            _thresholds(fit.model, test),
            fit.model.head.decision_threshold,
            float(bool(fit.model.head.follows)),
            float(left_out.score(left_out.weights)),
        )

    def _start(self, train: Examples) -> Fit:
        return Fit.start(train, self._config.model, self._config.seed, self._device)

    def _on_shuffled_labels(self, seed: list[int], train: Examples, test: Examples) -> Scored:
        """Shuffling within each side keeps the folds stratified."""
        sides = train.sample(SHUFFLED_SPEAKERS, self._config.seed), test
        nonsense, asked = (replace(side, targets=shuffled_targets(side, seed)) for side in sides)
        return self._start(nonsense).finish().score(asked)

    def _answers(self, systems: dict[str, tuple[Examples, System]], fold: Fold) -> Answers:
        answers = {}
        for name, (features, system) in list(systems.items()):
            start = time.perf_counter()
            try:
                answers[name] = system(features[fold.train], features[fold.test])
            except MvpdError as error:  # shuffled labels, say, can leave a rare kind of recording with one class
                log.info("%s is left out of the comparison: %s", name, error)
                del systems[name]
            self.seconds[name] += time.perf_counter() - start
        return answers


def _thresholds(model: Model, test: Examples) -> np.ndarray:
    if not isinstance(head := model.head, TwoClassHead):
        return np.full(len(test), np.nan)
    outputs = model.outputs(test.present_takes(), len(test))
    return head.thresholds(head.situations(outputs, torch.from_numpy(test.ages_and_sexes))).cpu().numpy()
