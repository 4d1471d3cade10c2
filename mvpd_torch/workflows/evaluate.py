"""`evaluate`: cross-validate, or test on another corpus, and write the report."""

import hashlib
import platform
from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from importlib.metadata import version
from pathlib import Path

import numpy as np

from mvpd_torch import __version__
from mvpd_torch.cohort import Cohort, copies
from mvpd_torch.config import PAPER_FEATURES, Config
from mvpd_torch.corpus.recording import Exclusion, speaker_key
from mvpd_torch.errors import MvpdError
from mvpd_torch.evaluation import results as numbers
from mvpd_torch.evaluation import subgroups
from mvpd_torch.evaluation.cross_validation import Fold, HeldOut, cross_validate, repeated_folds
from mvpd_torch.evaluation.findings import findings
from mvpd_torch.evaluation.results import Results
from mvpd_torch.extraction import pick_device
from mvpd_torch.files import write_atomically
from mvpd_torch.metrics import Bootstrap
from mvpd_torch.progress import log
from mvpd_torch.report.evaluation import evaluation_files
from mvpd_torch.storage.run_folder import new_run
from mvpd_torch.study import Study, admit, examine_recordings, load_study
from mvpd_torch.workflows.outputs import write_results


def evaluate(study: Study, config: Config, out: Path) -> Results:
    settings = config.evaluation
    if settings.external is None:
        studies, cohort = {"whole": study}, study.cohort
        folds = repeated_folds(cohort.rows, settings.folds, settings.repeats, config.seed)
        design = f"{settings.repeats} × {settings.folds}-fold cross-validation, stratified and grouped by speaker"
    else:
        study, external = _in_common_band(study, config)
        studies, cohort = {"training": study, "external": external}, study.cohort + external.cohort
        folds = [Fold(0, 0, *np.split(np.arange(len(cohort)), [len(study.cohort)]))]
        design = "Trained on one corpus, then frozen and tested on another"
    config = replace(config, features=study.features)
    log.info("%s: %d recordings", design, len(cohort))
    held_out = cross_validate(
        cohort, _paper_features(cohort, config), folds, config, pick_device(config.trainer.accelerator)
    )
    results = _results(cohort, held_out, studies, config, design)

    sizes = [len(fold.test) for fold in folds]
    columns: dict[str, Sequence[float]] = {
        "threshold": held_out.thresholds,
        "repeat": [f.repeat for f in folds],
        "fold": [f.number for f in folds],
    }
    excluded = [exclusion for part in studies.values() for exclusion in part.excluded]
    with new_run(out) as staging:
        by_row = {name: np.repeat(values, sizes).tolist() for name, values in columns.items()}
        write_results(staging, results, config, cohort[held_out.rows], held_out.systems["model"], excluded, **by_row)
        for name, content in evaluation_files(results, held_out.systems).items():
            write_atomically(staging / name, content)
    return results


def _results(cohort: Cohort, held_out: HeldOut, studies: dict[str, Study], config: Config, design: str) -> Results:
    scored, tested = held_out.systems["model"], cohort[held_out.rows]
    distinct, repeats = cohort[np.unique(held_out.rows)], held_out.folds[-1].repeat + 1
    groups = cohort.rows.groups[held_out.rows]
    bootstrap = Bootstrap(groups, scored.weights, config.evaluation.resamples, config.seed)
    draws, comparisons = numbers.compare(held_out.systems, held_out.seconds, tested, bootstrap)
    results = numbers.headline(distinct, scored, draws, any(study.synthetic for study in studies.values())) | {
        "counts": {name: count / repeats for name, count in scored.counts().items()},
        "design": {"description": design, "folds": len(held_out.folds) // repeats, "repeats": repeats},
        "training_score": held_out.training_score,
        "threshold": float(np.mean(held_out.thresholds)),
        "wanted_sensitivity": config.model.sensitivity,
        "band_hz": config.features.band,
        "learning_seconds": held_out.seconds["model"],
        **comparisons,
        "calibration": numbers.calibration(scored, len(set(groups))),
        "predictive_values": numbers.predictive_values(scored, draws, config),
        "subgroups": subgroups.subgroups(tested, scored),
        "by_diagnosis": subgroups.by_diagnosis(tested, scored),
        "participants": {name: subgroups.participants(study.cohort) for name, study in studies.items()},
        "flow": {name: subgroups.flow(study.cohort, study.excluded) for name, study in studies.items()},
        "provenance": _provenance(cohort, config),
    }
    speakers = [{speaker_key(r.speaker) for r in study.cohort.recordings} for study in studies.values()]
    results["speaker_ids_in_both"] = len(speakers[0] & speakers[1]) if len(speakers) > 1 else 0
    return results | {"findings": findings(results)}


def _in_common_band(study: Study, config: Config) -> tuple[Study, Study]:
    """The training and the external study. Whoever has audio in both is left out of the external one."""
    device = pick_device(config.trainer.accelerator)
    external = load_study(
        replace(config.data, source="auto", root=config.evaluation.external), config.task, study.features, device
    )
    if external.features != study.features:
        study = load_study(config.data, config.task, external.features, device)
    known, cohort = len(study.cohort), external.cohort
    pairs = copies(study.cohort.facts + cohort.facts)
    overlap = np.isin(cohort.rows.groups, [cohort.rows.groups[b - known] for a, b in pairs if a < known <= b])
    dropped = [Exclusion.of(r, "in the training corpus too") for r in cohort[overlap].recordings]
    if dropped:
        log.info("Left out: %d external recordings of speakers whose audio is in the training corpus too", len(dropped))
    cohort.task.require_speakers(cohort[~overlap].recordings)
    return study, replace(external, cohort=cohort[~overlap], excluded=external.excluded + dropped)


def _paper_features(cohort: Cohort, config: Config) -> np.ndarray:
    features = replace(PAPER_FEATURES, sample_rate=min(PAPER_FEATURES.sample_rate, config.features.sample_rate))
    device = pick_device(config.trainer.accelerator)
    outcomes = examine_recordings(cohort.recordings, features, config.data.channel, device)
    again, refused = admit(cohort.task, cohort.recordings, outcomes, features)
    if refused:
        raise MvpdError(f"{refused[0].path} changed while it was being evaluated ({refused[0].reason}); run again")
    return again.features


def _provenance(cohort: Cohort, config: Config) -> Results:
    content = sorted(f"{facts.digest} {r.diagnosis}" for r, facts in zip(cohort.recordings, cohort.facts, strict=True))
    libraries = {name: version(name) for name in ("torch", "torchaudio", "numpy", "scikit-learn", "av")}
    return {
        "date": date.today().isoformat(),
        "versions": {"mvpd_torch": __version__, "Python": platform.python_version()} | libraries,
        "data_hash": hashlib.sha256("\n".join(content).encode()).hexdigest(),
        "config": config.flat(),
    }
