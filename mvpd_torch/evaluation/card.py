"""What a finished fit says about itself: the card of its model file, and the results of its run."""

from collections import defaultdict
from dataclasses import replace
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from mvpd_torch import __version__
from mvpd_torch.config import SPEECH, USUAL_ENCODER, Config, FeatureConfig
from mvpd_torch.corpus.traits import ADULTS, UNKNOWN, stage_of_life
from mvpd_torch.dataset.dataset import Dataset
from mvpd_torch.dataset.examples import Examples
from mvpd_torch.evaluation.confounds import confounds
from mvpd_torch.evaluation.evidence import Evidence, evidence_for, why_no_verdict
from mvpd_torch.evaluation.findings import confound_findings, no_verdict_finding
from mvpd_torch.evaluation.results import Size, TrainingResults, TrainingSide, about, at_one_threshold
from mvpd_torch.evaluation.shortfall import shortfalls
from mvpd_torch.evaluation.subgroups import subgroups
from mvpd_torch.intervals import Bootstrap
from mvpd_torch.nn.features import MEASURES, Features
from mvpd_torch.nn.model import Model
from mvpd_torch.reasons import Withholding
from mvpd_torch.runs.card import PERCENTILES, Figures, ModelCard, Performance
from mvpd_torch.runs.evidence import elsewhere, too_few
from mvpd_torch.tasks import MIN_SPEAKERS, Scored, Task
from mvpd_torch.training.fit import Fit

MIN_CONTROLS = 40
LOSSY_SHARE = 0.2  # of every class's visits; with fewer, the model knows too little of lossy sound


def model_card(fit: Fit, dataset: Dataset, config: Config) -> ModelCard:
    evidence = evidence_for(fit, dataset, config)
    worse = _shortfalls_elsewhere(evidence, dataset.task)
    withheld = why_no_verdict(dataset.task, fit.examples.speakers(), evidence.score, evidence.confounds)
    return ModelCard(
        task=dataset.task,
        features=_without_paths(dataset.features),
        activation=next(iter(fit.model.branches.values())).network.activation,
        synthetic=dataset.synthetic,
        speakers=fit.examples.speakers(),
        withheld=withheld or (elsewhere(worse) if worse else None),
        calibrated=False,
        **_about_the_test(fit.model, evidence, fit.score(dataset.test_examples), dataset),
        **_about_the_recordings(dataset),
    )


def calibrated_card(card: ModelCard, model: Model, dataset: Dataset, evidence: Evidence) -> ModelCard:
    """With all that it said about its training recordings replaced by what the local `dataset` shows.

    A model that has been shown to hear more than age and sex need not show it again among a few local people.
    """
    nobody = evidence.scored[:0]
    unproven = evidence.confounds if card.withheld and card.withheld.kind != Withholding.ELSEWHERE else {}
    return replace(
        card,
        synthetic=card.synthetic or dataset.synthetic,
        withheld=why_no_verdict(dataset.task, None, evidence.score, unproven),
        calibrated=True,
        **_about_the_test(model, evidence, nobody, dataset),
        **_about_the_recordings(dataset),
    )


def _about_the_test(model: Model, evidence: Evidence, tested: Scored, dataset: Dataset) -> dict[str, Any]:
    """The fields of a card that say how well the model did. `tested` holds the answers for the test speakers."""
    plain = replace(evidence, scored=evidence.scored.with_one_threshold()), tested.with_one_threshold()
    return {
        "figures": _figures(evidence, tested, dataset),
        "figures_at_one_threshold": _figures(*plain, dataset) if model.head.follows else None,
        "findings": confound_findings(dataset.task, evidence.score, evidence.confounds),
    }


def _about_the_recordings(dataset: Dataset) -> dict[str, Any]:
    """The fields of a card that describe the visits on the dataset's training side."""
    lossy = np.array([any(found.lossy for found in visit.properties) for visit in dataset.train])
    classes = dataset.train_examples.classes
    speech = [e.speech_seconds for visit in dataset.train for e in visit.entries if e.speech_seconds]
    return {
        "kinds": dataset.admission.kinds,
        "lossy": all(lossy[classes == index].mean() >= LOSSY_SHARE for index in set(classes)),
        "stages_of_life": _stages_of_life(dataset),
        "speech_seconds": round(float(np.median(speech)), 1) if speech else None,
        "text": dataset.text if speech else None,
        "control_quantiles": _control_quantiles(dataset),
        "version": __version__,
    }


def training_results(fit: Fit, dataset: Dataset, config: Config, card: ModelCard, seconds: float) -> TrainingResults:
    test, network = dataset.test_examples, next(iter(fit.model.branches.values())).oselm
    scored, left_out, draws, rival = fit.score(test), fit.left_out.metrics(), None, None
    if test:
        draws = Bootstrap(test.persons, test.weights, config.evaluation.resamples, config.seed).draw(scored.score)
        visits = dataset.train + dataset.test
        if found := confounds(visits, Examples.of(visits, dataset.task, [])).get("age_and_sex"):
            (table, system), learned = found, np.arange(len(visits)) < len(dataset.train)
            rival = system(table[learned], table[~learned]).metrics()[scored.HEADLINE]
    no_skill = [no_verdict_finding(card.withheld)] if card.withheld else []
    return TrainingResults(
        **about(dataset),
        synthetic=dataset.synthetic,
        intervals=scored.estimates(test.persons, draws),
        at_one_threshold=at_one_threshold(scored, test.persons) if fit.model.head.follows else {},
        counts=dataset.task.counts(scored),
        tested=Size.of(dataset.test, dataset),
        findings=no_skill + card.findings,
        training_score=left_out[scored.HEADLINE],
        threshold=fit.model.head.decision_threshold,
        learning_seconds=seconds,
        training=TrainingSide(**vars(Size.of(dataset.train, dataset)), left_out=left_out),
        age_and_sex_score=rival,
        hidden=network.hidden,
        ridge=network.ridge,
        chunk_size=config.data.chunk_size,
    )


def _without_paths(features: FeatureConfig) -> FeatureConfig:
    """An encoder's folder may name a person. The digest tells whether the usual name leads to the same weights."""
    return replace(features, encoder=USUAL_ENCODER) if Path(features.encoder or "").is_absolute() else features


def _figures(evidence: Evidence, tested: Scored, dataset: Dataset) -> Figures:
    """`tested` holds the answers for the test speakers. Visits from elsewhere take the place of all others."""
    visits, held_out, source = evidence.visits, evidence.scored, evidence.source
    speakers = dataset.speakers(dataset.test)
    if (rows := _standing_for_elsewhere(evidence, dataset.task)).any():
        visits, held_out = list(compress(visits, rows)), held_out[rows]
        source = "the speakers who were added after it had done worse on them, each held out"
    if rows.any() or min(speakers.values()) < MIN_SPEAKERS:  # two people always correlate perfectly
        overall = Performance(source, dataset.speakers(visits), held_out.metrics())
    else:
        overall = Performance("test speakers", speakers, tested.metrics())
    tables = subgroups(visits, held_out, dataset.task)
    groups: dict[str, list[Performance]] = {
        trait: [Performance(row.group, row.speakers, row.metrics) for row in tables[trait] if row.group != UNKNOWN]
        for trait in ("sex", "age")
        if trait in tables
    }
    return Figures(overall, groups)


def _standing_for_elsewhere(evidence: Evidence, task: Task) -> np.ndarray:
    """(answers,): those of the visits from elsewhere and, for a class that they lack, everyone's."""
    rows = evidence.from_elsewhere
    classes = task.class_indices(evidence.scored.truth)
    return rows | (rows.any() & ~np.isin(classes, classes[rows]))


def _shortfalls_elsewhere(evidence: Evidence, task: Task) -> list[str]:
    """Where the visits from elsewhere still do clearly worse than the others, now that they are learned."""
    rows = evidence.from_elsewhere
    scored, persons = evidence.scored, evidence.persons
    if rows.all() or not rows.any():
        return []
    others = Performance("", task.speakers(scored.truth[~rows], persons[~rows]), scored[~rows].metrics())
    return shortfalls(scored[rows], persons[rows], others, task)


def _stages_of_life(dataset: Dataset) -> list[str]:
    """Those of which the model learned enough people, or failing any the commonest."""
    by_stage = defaultdict(list)
    for visit in dataset.train:
        by_stage[stage_of_life(visit.details.age)].append(visit)
    learned = [stage for stage, visits in by_stage.items() if not too_few(dataset.speakers(visits), MIN_SPEAKERS)]
    return sorted(learned) or [max(by_stage, key=lambda stage: len(by_stage[stage]))]


def _control_quantiles(dataset: Dataset) -> dict[str, dict[str, list[float]]]:
    """Each voice measure at `PERCENTILES` of the adult training controls: of each sex that has enough, and of all."""
    vowel, found = dataset.branches[0], {}
    if vowel.kind == SPEECH or "measures" not in vowel.features.families:
        return {}
    names = Features(vowel.features).names
    healthy = [v for v in dataset.train if v.details.diagnosis == "normal" and stage_of_life(v.details.age) == ADULTS]
    for group, sexes in {"all": ("f", "m", None), "f": ("f",), "m": ("m",)}.items():
        visits = [visit for visit in healthy if visit.details.sex in sexes]
        controls = Examples.of(visits, dataset.task, [vowel.name])
        controls = controls[controls.having(vowel.name)]
        if len(set(controls.persons)) >= MIN_CONTROLS:
            table, persons = controls.table(), controls.person_numbers
            by_speaker = {n: np.bincount(persons, table[:, names.index(n)]) / np.bincount(persons) for n in MEASURES}
            found[group] = {n: np.percentile(values, PERCENTILES).round(3).tolist() for n, values in by_speaker.items()}
    return found
