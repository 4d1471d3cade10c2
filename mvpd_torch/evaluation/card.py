"""What a finished fit says about itself: the card of its model file, and the results of its run."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from mvpd_torch import __version__
from mvpd_torch.config import SPEECH, USUAL_ENCODER, Config, FeatureConfig
from mvpd_torch.dataset.dataset import Dataset
from mvpd_torch.dataset.examples import Examples
from mvpd_torch.dataset.visits import Visit
from mvpd_torch.evaluation.comparison import Comparison, compare
from mvpd_torch.evaluation.confounds import confounds
from mvpd_torch.evaluation.findings import confound_findings, is_only_age_and_sex
from mvpd_torch.evaluation.folds import repeated_folds, tested
from mvpd_torch.evaluation.results import Size, TrainingResults, TrainingSide, about
from mvpd_torch.evaluation.subgroups import UNKNOWN, subgroups
from mvpd_torch.intervals import Bootstrap
from mvpd_torch.nn.features import MEASURES, Features
from mvpd_torch.runs.card import PERCENTILES, ModelCard, Performance
from mvpd_torch.tasks import MIN_SPEAKERS, Scored
from mvpd_torch.training.fit import Fit

MIN_CONTROLS = 40
LOSSY_SHARE = 0.2  # of every class's visits; with fewer, the model knows too little of lossy sound
RESAMPLES = 200


def model_card(fit: Fit, dataset: Dataset, seed: int) -> ModelCard:
    left_out, test = fit.left_out, fit.score(dataset.test_examples)
    if min(dataset.speakers(dataset.test).values()) >= MIN_SPEAKERS:  # two people always correlate perfectly
        performance = Performance("test speakers", dataset.speakers(dataset.test), test.metrics())
    else:
        performance = Performance(
            "training speakers, each left out in turn", fit.examples.speakers(), left_out.metrics()
        )

    # The test speakers alone are too few for subgroups and confounds, so the left-out training speakers join them.
    visits, held_out = dataset.train + dataset.test, Scored.joined([left_out, test])
    tables = subgroups(visits, held_out, dataset.task)
    lossy = np.array([any(found.lossy for found in visit.properties) for visit in dataset.train])
    classes, persons = fit.examples.classes, np.array([visit.person for visit in visits])
    score, compared = held_out.estimates(persons)[held_out.HEADLINE], _confounds(visits, held_out, dataset, seed)
    speech = [e.speech_seconds for visit in dataset.train for e in visit.entries if e.speech_seconds]
    return ModelCard(
        task=dataset.task,
        kinds=dataset.admission.kinds,
        features=_without_paths(dataset.features),
        activation=next(iter(fit.model.branches.values())).network.activation,
        synthetic=dataset.synthetic,
        lossy=all(lossy[classes == index].mean() >= LOSSY_SHARE for index in set(classes)),
        speakers=fit.examples.speakers(),
        performance=performance,
        subgroups={
            trait: [Performance(row.group, row.speakers, row.metrics) for row in tables[trait] if row.group != UNKNOWN]
            for trait in ("sex", "age")
            if trait in tables
        },
        beats_chance=score.low > held_out.CHANCE and not is_only_age_and_sex(dataset.task, compared),
        findings=confound_findings(dataset.task, score, compared),
        speech_seconds=round(float(np.median(speech)), 1) if speech else None,
        control_quantiles=_control_quantiles(dataset),
        version=__version__,
    )


def training_results(fit: Fit, dataset: Dataset, config: Config, card: ModelCard, seconds: float) -> TrainingResults:
    test, network = dataset.test_examples, next(iter(fit.model.branches.values())).oselm
    scored, left_out, draws, rival = fit.score(test), fit.left_out.metrics(), None, None
    if test:
        draws = Bootstrap(test.persons, test.weights, config.evaluation.resamples, config.seed).draw(scored.score)
        visits = dataset.train + dataset.test
        if found := confounds(visits, Examples.of(visits, dataset.task, [])).get("age_and_sex"):
            (table, system), learned = found, np.arange(len(visits)) < len(dataset.train)
            rival = system(table[learned], table[~learned]).metrics()[scored.HEADLINE]
    no_skill = [] if card.beats_chance else ["The model is not shown to be better than chance."]
    return TrainingResults(
        **about(dataset),
        synthetic=dataset.synthetic,
        intervals=scored.estimates(test.persons, draws),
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


def _confounds(visits: Sequence[Visit], held_out: Scored, dataset: Dataset, seed: int) -> dict[str, Comparison]:
    """The confound checks of `evaluate`, from one round of cross-validation."""
    examples = Examples.of(visits, dataset.task, [])
    if min(examples.speakers().values()) < MIN_SPEAKERS:
        return {}
    folds = repeated_folds(examples, MIN_SPEAKERS, 1, seed)
    others = {
        name: Scored.joined([system(table[fold.train], table[fold.test]) for fold in folds])
        for name, (table, system) in confounds(visits, examples).items()
    }
    order = tested(folds)
    bootstrap = Bootstrap(examples.persons[order], examples.weights[order], RESAMPLES, seed)
    return compare(held_out.pooled()[order], others, {}, examples[order], bootstrap)[1]


def _control_quantiles(dataset: Dataset) -> dict[str, dict[str, list[float]]]:
    """Each voice measure at `PERCENTILES` of the training controls: of each sex that has enough, and of all."""
    vowel, found = dataset.branches[0], {}
    if vowel.kind == SPEECH or "measures" not in vowel.features.families:
        return {}
    names = Features(vowel.features).names
    for group, sexes in {"all": ("f", "m", None), "f": ("f",), "m": ("m",)}.items():
        visits = [v for v in dataset.train if v.details.diagnosis == "normal" and v.details.sex in sexes]
        controls = Examples.of(visits, dataset.task, [vowel.name])
        controls = controls[controls.having(vowel.name)]
        if len(set(controls.persons)) >= MIN_CONTROLS:
            table, persons = controls.table(), controls.person_numbers
            by_speaker = {n: np.bincount(persons, table[:, names.index(n)]) / np.bincount(persons) for n in MEASURES}
            found[group] = {n: np.percentile(values, PERCENTILES).round(3).tolist() for n, values in by_speaker.items()}
    return found
