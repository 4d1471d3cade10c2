"""`evaluate`: cross-validate, or test on other speakers, and write the report."""

from dataclasses import replace
from os import PathLike, fspath
from pathlib import Path

from mvpd_torch.config import Config
from mvpd_torch.evaluation.cross_validation import cross_validate
from mvpd_torch.evaluation.results import EvaluationResults
from mvpd_torch.evaluation.study import load_corpora, plan_study
from mvpd_torch.evaluation.subgroups import device_numbers
from mvpd_torch.evaluation.summary import summarise
from mvpd_torch.files import write_atomically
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
    held_out, seconds = cross_validate(study, settings)
    answered, results = study.answered, summarise(study, held_out, seconds, settings)
    if "device" in results.subgroups:
        names = [f"{number} is {name}" for name, number in device_numbers(answered).items()]
        log.info("The report numbers the devices, since their names may be people's:%s", listing(names))

    columns = {"threshold": held_out.thresholds.tolist()} if results.positive_class else {}
    columns["repeat"] = [fold.repeat for fold in study.folds for _ in fold.test]
    columns["fold"] = [fold.number for fold in study.folds for _ in fold.test]
    with new_run(folder) as staging:
        write_results(staging, results, settings, list(study.corpora.values()), answered, held_out.model, **columns)
        for name, content in evaluation_files(results, held_out).items():
            write_atomically(staging / name, content)
    return results
