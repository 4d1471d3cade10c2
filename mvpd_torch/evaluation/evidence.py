"""The test on which a model file's figures rest, and whether it allows the model to give verdicts."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from mvpd_torch.config import Config
from mvpd_torch.dataset.dataset import Dataset
from mvpd_torch.dataset.entry import Origin
from mvpd_torch.dataset.examples import Examples
from mvpd_torch.dataset.visits import Visit
from mvpd_torch.errors import MvpdError
from mvpd_torch.evaluation.comparison import Comparison, compare
from mvpd_torch.evaluation.confounds import confounds
from mvpd_torch.evaluation.folds import Fold, repeated_folds, tested, usual_repeats
from mvpd_torch.intervals import Bootstrap, Estimate
from mvpd_torch.nn.model import Model
from mvpd_torch.reasons import Reason
from mvpd_torch.runs.evidence import AGE_AND_SEX, CHANCE, TOO_FEW, too_few
from mvpd_torch.tasks import MIN_SPEAKERS, Scored, Task
from mvpd_torch.training.calibration import calibrated_head
from mvpd_torch.training.fit import Fit, score

QUICK_RESAMPLES = 200
CALIBRATION_REPEATS = 10  # a fold of a few dozen people holds few pairs, and a head is quick to fit
# Leaving one speaker out and cross-validating differ by about 0.4 / sqrt(speakers) in the score. A lower bound that
# is nearer to chance than this many times 1 / sqrt(speakers) could lie on the other side in `evaluate`.
CLOSE = 1.5


@dataclass(frozen=True)
class Evidence:
    """Answers for people whom the model that gave them had not learned."""

    source: str  # who they were
    visits: list[Visit]  # one for each answer
    scored: Scored
    score: Estimate
    confounds: dict[str, Comparison]

    @property
    def persons(self) -> np.ndarray:
        return np.array([visit.person for visit in self.visits])

    @property
    def from_elsewhere(self) -> np.ndarray:
        return np.array([visit.origin == Origin.ELSEWHERE for visit in self.visits])


def why_no_verdict(
    task: Task, speakers: Mapping[str, int] | None, score: Estimate, confounds: Mapping[str, Comparison]
) -> Reason | None:
    """The one rule for reports and model files. An undefined figure shows nothing.

    `speakers` are those who were learned, or None if the test is of scores that none of its people helped to fit.
    """
    chance = task.SCORED.CHANCE
    if speakers and too_few(speakers):
        return TOO_FEW
    if not score.low > chance:
        return CHANCE
    rival, matched = confounds.get("age_and_sex"), confounds.get("matched")
    if not (rival and matched and rival.score.low > chance) or matched.score.low > chance:
        return None
    return AGE_AND_SEX if rival.rivals_the_model or math.isnan(matched.score.value) else None


def evidence_for(fit: Fit, dataset: Dataset, config: Config) -> Evidence:
    """From the fit's own left-out answers or, where those leave a doubt, from the very folds of `evaluate`."""
    quick = _left_out(fit, dataset, config.seed)
    if too_few(fit.examples.speakers()) or not _is_close(quick, dataset.task):
        return quick
    try:
        return _cross_validated(dataset, config, fit)
    except MvpdError:  # a fold may have too few rows for these settings, and then `evaluate` gives no report either
        return quick


def calibration_evidence(model: Model, dataset: Dataset, config: Config) -> Evidence:
    """For networks that have learned none of the dataset, with a head that is fitted within each fold."""
    everyone = dataset.examples(dataset.visits)
    folds = repeated_folds(everyone, MIN_SPEAKERS, CALIBRATION_REPEATS, config.seed)
    answers = [
        score(Model(model.branches, calibrated_head(model, everyone[fold.train])), everyone[fold.test])
        for fold in folds
    ]
    source = "local speakers who were held out of its calibration"
    scored = Scored.joined(answers)
    return _compared(source, dataset.visits, everyone, folds, scored, config.evaluation.resamples, config.seed)


def _is_close(evidence: Evidence, task: Task) -> bool:
    bounds = [evidence.score.low]
    rival, matched = evidence.confounds.get("age_and_sex"), evidence.confounds.get("matched")
    if rival and matched and rival.score.value > task.SCORED.TELLING:
        bounds.append(matched.score.low)
    speakers = len({visit.person for visit in evidence.visits})
    return any(abs(bound - task.SCORED.CHANCE) < CLOSE / math.sqrt(speakers) for bound in bounds)


def _left_out(fit: Fit, dataset: Dataset, seed: int) -> Evidence:
    """The test speakers alone are too few for subgroups and confounds, so the left-out training speakers join them."""
    visits = dataset.train + dataset.test
    scored = Scored.joined([fit.left_out, fit.score(dataset.test_examples)]).pooled()
    everyone = Examples.of(visits, dataset.task, [])
    source = "speakers who were each left out of training"
    if min(everyone.speakers().values()) < MIN_SPEAKERS:
        return Evidence(source, visits, scored, scored.estimates(everyone.persons)[scored.HEADLINE], {})
    folds = repeated_folds(everyone, MIN_SPEAKERS, 1, seed)
    return _compared(source, visits, everyone, folds, scored[tested(folds)], QUICK_RESAMPLES, seed)


def _cross_validated(dataset: Dataset, config: Config, fit: Fit) -> Evidence:
    everyone, settings = dataset.examples(dataset.visits), config.evaluation
    folds = repeated_folds(everyone, settings.folds, settings.repeats or usual_repeats(everyone), config.seed)
    answers = [
        Fit.start(everyone[fold.train], config.model, config.seed, fit.model.device).finish().score(everyone[fold.test])
        for fold in folds
    ]
    source = "speakers who were held out in cross-validation"
    return _compared(source, dataset.visits, everyone, folds, Scored.joined(answers), settings.resamples, config.seed)


def _compared(
    source: str,
    visits: Sequence[Visit],
    everyone: Examples,
    folds: Sequence[Fold],
    scored: Scored,
    resamples: int,
    seed: int,
) -> Evidence:
    """`scored` runs over the test visits of the folds."""
    others = {
        name: Scored.joined([system(table[fold.train], table[fold.test]) for fold in folds])
        for name, (table, system) in confounds(visits, everyone).items()
    }
    answered = [visits[index] for index in tested(folds)]
    persons = np.array([visit.person for visit in answered])
    bootstrap = Bootstrap(persons, scored.weights, resamples, seed)
    estimates, compared = compare(scored, others, {}, Examples.of(answered, everyone.task, []), bootstrap)
    return Evidence(source, answered, scored, estimates[scored.HEADLINE], compared)
