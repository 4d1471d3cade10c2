"""From the held-out answers of a study to its results."""

import hashlib
import platform
from collections.abc import Mapping
from datetime import date
from importlib.metadata import version

import numpy as np

from mvpd_torch import __version__
from mvpd_torch.config import Config
from mvpd_torch.dataset.examples import Examples
from mvpd_torch.dataset.texts import known_text, of_another_text
from mvpd_torch.evaluation.calibration import calibration, decision_curve, predictive_values
from mvpd_torch.evaluation.comparison import compare
from mvpd_torch.evaluation.cross_validation import HeldOut
from mvpd_torch.evaluation.evidence import why_no_verdict
from mvpd_torch.evaluation.findings import (
    calibration_findings,
    findings,
    refusal_findings,
    robustness_findings,
    text_findings,
    threshold_findings,
)
from mvpd_torch.evaluation.folds import tested
from mvpd_torch.evaluation.importance import Importance
from mvpd_torch.evaluation.kinds import kind_figures
from mvpd_torch.evaluation.learning_curve import learning_curve
from mvpd_torch.evaluation.participants import flow, participants
from mvpd_torch.evaluation.results import EvaluationResults, Provenance, Size, about, at_one_threshold
from mvpd_torch.evaluation.robustness import robustness
from mvpd_torch.evaluation.study import Study
from mvpd_torch.evaluation.subgroups import by_diagnosis, score_speakers, subgroups
from mvpd_torch.intervals import Bootstrap, Estimate
from mvpd_torch.tasks import ScoredSeveralClasses, ScoredTwoClasses


def summarise(study: Study, held_out: HeldOut, seconds: Mapping[str, float], config: Config) -> EvaluationResults:
    dataset, task, scored, visits = study.dataset, study.dataset.task, held_out.model, study.answered
    answered, repeats = Examples.of(visits, task, []), study.design.repeats
    persons = answered.persons
    bootstrap = Bootstrap(persons, scored.weights, config.evaluation.resamples, config.seed)
    estimates, others = compare(scored, held_out.comparators | held_out.confounds, seconds, answered, bootstrap)
    confounds = {name: found for name, found in others.items() if name not in held_out.comparators}
    size = Size.of([study.visits[index] for index in np.unique(tested(study.folds))], dataset)
    synthetic = any(corpus.synthetic for corpus in study.corpora.values())
    edits = robustness(held_out.under_edits, persons)
    waived = np.array([all(entry.reading.waived for entry in visit.entries) for visit in visits])
    refused = round((held_out.unfamiliar | waived).sum() / repeats)

    yes_or_no = scored.of_the_label() if isinstance(scored, ScoredSeveralClasses) else scored
    calibrated = calibration(yes_or_no, persons) if isinstance(yes_or_no, ScoredTwoClasses) else None
    score, contributors = estimates[scored.HEADLINE], score_speakers(scored, persons, task)
    withheld = why_no_verdict(task, dataset.speakers(dataset.visits), score, confounds)

    found = ["These figures come from synthetic voices and say nothing about real people."] if synthetic else []
    found += findings(task, withheld, score, confounds, size.speakers, contributors)
    found += calibration_findings(calibrated) + refusal_findings(refused, size.visits) + robustness_findings(edits)
    found += threshold_findings(estimates) if len(study.corpora) > 1 or study.site else []
    if len(study.corpora) > 1:
        spoken = [entry for visit in visits for entry in visit.entries if entry.speech_seconds]
        found += text_findings(len(of_another_text(spoken, known_text(dataset.visits))), len(spoken))
    if shared_ids := study.speaker_ids_in_both():
        found.append(
            f"{shared_ids} speaker IDs occur in both corpora. If they are the same people, this test is not external."
        )
    draws = bootstrap.draw(scored.score)
    falls = {name: Estimate.of_draws(draws - bootstrap.draw(s.score)) for name, s in held_out.shuffled_inputs.items()}
    return EvaluationResults(
        **about(dataset),
        synthetic=synthetic,
        intervals=estimates,
        at_one_threshold=at_one_threshold(scored, persons) if held_out.follows_age_or_sex else {},
        counts=task.counts(scored, repeats),
        tested=size,
        findings=found,
        training_score=held_out.training_score,
        threshold=held_out.threshold,
        learning_seconds=seconds["model"],
        design=study.design,
        score_speakers=contributors,
        wanted_sensitivity=config.model.sensitivity,
        comparisons={name: others[name] for name in held_out.comparators},
        confounds=confounds,
        by_kind={
            name: kind_figures(scored, alone, held_out.without[name], persons, bootstrap)
            for name, alone in held_out.alone.items()
        },
        robustness=edits,
        predict_would_refuse=refused,
        calibration=calibrated,
        predictive_values=(
            predictive_values(scored, estimates, config.evaluation.prevalence)
            if isinstance(scored, ScoredTwoClasses)
            else None
        ),
        decision_curve=decision_curve(scored, config.evaluation.prevalence)
        if isinstance(scored, ScoredTwoClasses)
        else [],
        importance=Importance.of(falls),
        learning_curve=learning_curve(held_out.stages, held_out.stage_speakers, persons, bootstrap),
        subgroups=subgroups(visits, scored, task, study.site),
        by_diagnosis=by_diagnosis(visits, scored, task),
        participants={name: participants(corpus) for name, corpus in study.corpora.items()},
        flow={name: flow(corpus) for name, corpus in study.corpora.items()},
        provenance=_provenance(study, config),
        speaker_ids_in_both=shared_ids,
    )


def _provenance(study: Study, config: Config) -> Provenance:
    task = study.dataset.task
    content = sorted(f"{found.digest} {task.value(v.details)}" for v in study.visits for found in v.properties)
    libraries = {name: version(name) for name in ("torch", "torchaudio", "numpy", "scikit-learn", "av")}
    versions = {"mvpd_torch": __version__, "Python": platform.python_version()} | libraries
    data_hash = hashlib.sha256("\n".join(content).encode()).hexdigest()
    return Provenance(date.today().isoformat(), versions, data_hash, config.flat())
