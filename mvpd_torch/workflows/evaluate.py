"""`evaluate`: cross-validate, or test on other speakers, and write the report."""

import hashlib
import platform
from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from importlib.metadata import version
from os import PathLike, fspath
from pathlib import Path

import numpy as np

from mvpd_torch import __version__
from mvpd_torch.config import Config
from mvpd_torch.dataset.visits import Visit
from mvpd_torch.evaluation.calibration import calibration, predictive_values
from mvpd_torch.evaluation.comparison import compare
from mvpd_torch.evaluation.cross_validation import COMPARATORS, HeldOut, cross_validate
from mvpd_torch.evaluation.findings import findings, refusal_findings, robustness_findings
from mvpd_torch.evaluation.folds import tested
from mvpd_torch.evaluation.kinds import kind_figures
from mvpd_torch.evaluation.participants import flow, participants
from mvpd_torch.evaluation.results import EvaluationResults, Provenance, Size, about
from mvpd_torch.evaluation.robustness import robustness
from mvpd_torch.evaluation.study import Study, load_corpora, plan_study
from mvpd_torch.evaluation.subgroups import by_diagnosis, device_numbers, subgroups
from mvpd_torch.files import write_atomically
from mvpd_torch.intervals import Bootstrap
from mvpd_torch.progress import listing, log
from mvpd_torch.report.evaluation import evaluation_files
from mvpd_torch.runs.run_folder import new_run, require_no_run
from mvpd_torch.workflows.outputs import new_folder_name, write_results
from mvpd_torch.workflows.shared import Shared, data_key, remembered


def evaluate(
    data: str | PathLike[str] | None = None,
    out: str | PathLike[str] | None = None,
    config: Config | None = None,
    *,
    external: str | PathLike[str] | None = None,
    shared: Shared | None = None,
) -> EvaluationResults:
    """Do what `mvpd evaluate` does.

    Args:
        data: a manifest or a folder. By default `config.data.root`, or else the synthetic demo corpus.
        out: the folder for `report.html` and its tables. By default a new one under `outputs`.
        config: the settings, by default `Config()`.
        external: a second corpus. The model then learns all of `data` and is tested on this one.
        shared: lets several calls reuse each other's work.

    Returns:
        The figures that `metrics.json` holds.
    """
    settings, shared = (config or Config()).with_data(data), shared or Shared()
    if external is not None:
        settings = replace(settings, evaluation=replace(settings.evaluation, external=fspath(external)))
    folder = Path(out).expanduser() if out else new_folder_name("evaluate")
    require_no_run(folder)
    study = plan_study(
        remembered(shared.datasets, ("evaluate", data_key(settings)), lambda: load_corpora(settings)), settings
    )
    settings = replace(settings, features=study.dataset.features)
    log.info("%s: %d visits", study.design.description, len(study.visits))
    held_out = cross_validate(study, settings)
    answered = [study.visits[index] for index in tested(study.folds)]
    results = _results(study, held_out, answered, settings)
    if "device" in results.subgroups:
        names = [f"{number} is {name}" for name, number in device_numbers(answered).items()]
        log.info("The report numbers the devices, since their names may be people's:%s", listing(names))

    columns: dict[str, Sequence[float]] = {
        "threshold": held_out.thresholds,
        "repeat": [fold.repeat for fold in study.folds],
        "fold": [fold.number for fold in study.folds],
    }
    by_answer = {name: np.array(values)[held_out.model.folds].tolist() for name, values in columns.items()}
    with new_run(folder) as staging:
        write_results(staging, results, settings, list(study.corpora.values()), answered, held_out.model, **by_answer)
        for name, content in evaluation_files(results, held_out.model, held_out.others).items():
            write_atomically(staging / name, content)
    return results


def _results(study: Study, held_out: HeldOut, answered: list[Visit], config: Config) -> EvaluationResults:
    dataset, scored, persons = study.dataset, held_out.model, np.array([visit.person for visit in answered])
    bootstrap = Bootstrap(persons, scored.weights, config.evaluation.resamples, config.seed)
    estimates, others = compare(scored, held_out.others, held_out.seconds, answered, bootstrap)
    confounds = {name: found for name, found in others.items() if name not in COMPARATORS}
    size = Size.of([study.visits[index] for index in np.unique(tested(study.folds))], dataset)
    synthetic = any(corpus.synthetic for corpus in study.corpora.values())
    found = findings(estimates["auc"], confounds, size.speakers, synthetic)
    edits = robustness(held_out.under_edits, scored.labels, scored.weights, persons)
    waived = np.array([all(entry.reading.waived for entry in visit.entries) for visit in answered])
    refused = round((held_out.unfamiliar | waived).sum() / study.design.repeats)
    found += refusal_findings(refused, size.visits) + robustness_findings(edits)
    if shared_ids := study.speaker_ids_in_both():
        found.append(
            f"{shared_ids} speaker IDs occur in both corpora. If they are the same people, this test is not external."
        )
    return EvaluationResults(
        **about(dataset),
        synthetic=synthetic,
        intervals=estimates,
        counts={name: count / study.design.repeats for name, count in scored.counts().items()},
        tested=size,
        findings=found,
        training_score=held_out.training_score,
        threshold=float(np.mean(held_out.thresholds)),
        learning_seconds=held_out.seconds["model"],
        design=study.design,
        wanted_sensitivity=config.model.sensitivity,
        comparisons={name: found for name, found in others.items() if name in COMPARATORS},
        confounds=confounds,
        by_kind=kind_figures(scored, held_out.by_kind, persons, bootstrap),
        robustness=edits,
        predict_would_refuse=refused,
        calibration=calibration(scored, len(set(persons))),
        predictive_values=predictive_values(scored, estimates, config.evaluation.prevalence),
        subgroups=subgroups(answered, scored, dataset.task),
        by_diagnosis=by_diagnosis(answered, scored, dataset.task),
        participants={name: participants(corpus) for name, corpus in study.corpora.items()},
        flow={name: flow(corpus) for name, corpus in study.corpora.items()},
        provenance=_provenance(study.visits, config),
        speaker_ids_in_both=shared_ids,
    )


def _provenance(visits: Sequence[Visit], config: Config) -> Provenance:
    content = sorted(f"{found.digest} {visit.details.diagnosis}" for visit in visits for found in visit.properties)
    libraries = {name: version(name) for name in ("torch", "torchaudio", "numpy", "scikit-learn", "av")}
    versions = {"mvpd_torch": __version__, "Python": platform.python_version()} | libraries
    data_hash = hashlib.sha256("\n".join(content).encode()).hexdigest()
    return Provenance(date.today().isoformat(), versions, data_hash, config.flat())
