"""Running `train` or `evaluate` once, or as a sweep."""

import argparse
import math
from collections.abc import Callable
from contextlib import chdir
from functools import partial
from pathlib import Path
from typing import Any

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from mvpd_torch.cli.console import show, show_messages
from mvpd_torch.cli.jobs.resuming import COMMAND, Command, command_to_run
from mvpd_torch.cli.jobs.settings import CONFIG, Plan, as_config, explained, hydra_session, make_plan, parsed
from mvpd_torch.errors import MvpdError
from mvpd_torch.evaluation.results import Results
from mvpd_torch.progress import log
from mvpd_torch.runs.run_folder import discard_if_empty, locked
from mvpd_torch.workflows.outputs import new_folder_name
from mvpd_torch.workflows.shared import Shared
from mvpd_torch.workflows.sweep import JOB, Job, earlier_score, folder_for, record_job, summarise

Workflow = Callable[..., Results]  # `train` or `evaluate`
Work = Callable[[Path, DictConfig], Results]  # from the run folder to write, and the settings
FAILED = -math.inf  # as a job's score. NaN or an exception would end Optuna's search


def launch(
    arguments: argparse.Namespace,
    workflow: Workflow,
    describe: Callable[[Any], str],
    describe_sweep: Callable[[list[str], list[Job]], str],
) -> int:
    out = arguments.out or new_folder_name(arguments.command)
    hydra_options, arguments.overrides = _hydra_options(arguments.overrides)
    command, folder = command_to_run(arguments, out), out.absolute()
    flags = command.flags | dict.fromkeys(("hydra.run.dir", "hydra.sweep.dir"), str(folder))
    existed = folder.exists()
    try:
        with chdir(command.directory), hydra_session(flags) as hydra:
            plan = make_plan(command.name, command.overrides, flags, command.multirun)
            work = partial(_work, workflow, Shared(in_sweep=plan.sweeping))
            if hydra_options.cfg:
                hydra.show_cfg(CONFIG, plan.overrides, hydra_options.cfg, hydra_options.package, hydra_options.resolve)
                return 0
            if not plan.sweeping:
                if arguments.resume:
                    raise MvpdError("--resume finishes a sweep, and this is a single run; remove it, or add -m")
                show(describe(_once(hydra, plan, work, folder)), f"Run folder: {out}")
                return 0
            swept, jobs = _sweep(hydra, plan, work, command, folder)
    finally:
        if not existed:
            discard_if_empty(folder)
    failures = [f"Job {job.name} failed: {job.error}" for job in jobs if job.error]
    done = [job for job in jobs if not job.error]
    show(describe_sweep(swept, done) if done else "", *failures, f"Sweep folder: {out}")
    return 1 if failures else 0


def _hydra_options(rest: list[str]) -> tuple[argparse.Namespace, list[str]]:
    """Hydra's flags for showing the settings and for adding a folder of one's own, and the remaining overrides."""
    parser = argparse.ArgumentParser("mvpd", add_help=False, allow_abbrev=False)
    parser.add_argument("--cfg", "-c", choices=("job", "hydra", "all"))
    parser.add_argument("--package", "-p")
    parser.add_argument("--resolve", action="store_true")
    parser.add_argument("--config-dir", "-cd", type=Path)
    options, overrides = parser.parse_known_args(rest)
    if options.config_dir:
        overrides.append(f"hydra.searchpath=[{f'file://{options.config_dir.absolute()}'!r}]")
    return options, overrides


def _once(hydra: Any, plan: Plan, work: Work, folder: Path) -> Results:
    def job(settings: DictConfig) -> Results | Exception:
        try:
            return work(folder, settings)
        except Exception as error:  # Hydra would print a line of its own before the message
            return error

    outcome = hydra.run(CONFIG, job, plan.overrides).return_value
    if isinstance(outcome, Exception):
        raise outcome
    return outcome


def _sweep(hydra: Any, plan: Plan, work: Work, command: Command, folder: Path) -> tuple[list[str], list[Job]]:
    """Run the jobs that have no result yet. However that ends, the folder's summary shows what is finished."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with locked(folder):
        command.save(folder)
        try:
            hydra.multirun(CONFIG, partial(_job, work, folder), plan.overrides)
        except BaseException:
            if _tidy(folder):
                summarise(folder)
                log.info("To finish this sweep: mvpd %s --resume --out %s", command.name, folder)
            raise
        _tidy(folder)
        swept, jobs = summarise(folder)
        if all(job.error for job in jobs):  # Optuna names a best job even then
            (folder / "optimization_results.yaml").unlink(missing_ok=True)
        return swept, jobs


def _tidy(folder: Path) -> bool:
    """Whether any job has begun. If none has, nothing is left that would keep `--out` from being used again."""
    for job in folder.glob("[0-9]*"):  # Hydra makes a folder even for a job that has nothing to do
        discard_if_empty(job)
    begun = any(folder.glob(f"*/{JOB}"))
    for name in () if begun else ("multirun.yaml", COMMAND):
        (folder / name).unlink(missing_ok=True)
    return begun


def _job(work: Work, sweep: Path, settings: DictConfig) -> float:
    """Returns the training-side score, for sweepers to maximise. A failure is recorded, and ends no sweep."""
    show_messages()  # a launcher's worker is a new process
    context = HydraConfig.get()
    overrides = {
        override.key_or_group: value if isinstance(value := override.value(), str) else str(override.get_value_string())
        for override in parsed(list(context.overrides.task))
        if not override.is_delete()
    }
    title = f"Job {context.job.num}: {' '.join(f'{key}={value}' for key, value in overrides.items())}"
    score = earlier_score(sweep, overrides)
    log.info("%s", title if score is None else f"{title} (already done)")
    if score is None:
        folder = folder_for(sweep, str(context.sweep.subdir), overrides)
        record_job(folder, overrides)
        try:
            score = work(folder, settings).training_score
        except Exception as error:
            if _is_interruption(error):
                raise KeyboardInterrupt from error
            record_job(folder, overrides, str(error) or repr(error))
            return FAILED
    return FAILED if math.isnan(score) else score


def _is_interruption(error: BaseException | None) -> bool:
    """A library's clean-up may fail while Ctrl-C passes through it, and raise its own error instead."""
    return error is not None and (isinstance(error, KeyboardInterrupt) or _is_interruption(error.__context__))


def _work(workflow: Workflow, shared: Shared, folder: Path, settings: DictConfig) -> Results:
    with explained():
        config = as_config(settings)
    return workflow(None, folder, config, shared=shared)
