"""Running `train` and `evaluate` as Hydra jobs. The only file that imports Hydra."""

import argparse
import math
import os
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import hydra
import torch
from hydra.core.config_store import ConfigStore
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from mvpd_torch.cli.arguments import data_settings
from mvpd_torch.cli.console import show, show_messages
from mvpd_torch.config import Config
from mvpd_torch.errors import MvpdError
from mvpd_torch.evaluation.results import Results
from mvpd_torch.progress import log
from mvpd_torch.runs.run_folder import discard_if_empty, require_no_run
from mvpd_torch.workflows.outputs import new_folder_name
from mvpd_torch.workflows.shared import Shared
from mvpd_torch.workflows.sweep import JOB, Job, record_job, summarise

Outcome = Results | Exception
Workflow = Callable[..., Results]  # `train` or `evaluate`


def launch(
    arguments: argparse.Namespace,
    workflow: Workflow,
    describe: Callable[[Any], str],
    describe_sweep: Callable[[list[str], list[Job]], str],
) -> int:
    out = arguments.out or new_folder_name(arguments.command)
    require_no_run(out)
    existed = out.exists()
    single: list[Outcome] = []
    try:
        _run_hydra(arguments, out, partial(_job, workflow, Shared(), out, single))
        if single:
            if isinstance(single[0], Exception):
                raise single[0]
            show(describe(single[0]), f"Run folder: {out}")
        if not (out / "multirun.yaml").exists():
            return 0
        swept, jobs = summarise(out)
    finally:
        _tidy(out, existed)
    failures = [f"Job {job.name} failed: {job.error}" for job in jobs if job.error]
    show(describe_sweep(swept, [job for job in jobs if not job.error]), *failures, f"Sweep folder: {out}")
    return 1 if failures else 0


def _tidy(out: Path, existed: bool) -> None:
    """Hydra makes folders before their jobs run. Remove those that came to nothing, so that `--out` can be reused."""
    if (out / "multirun.yaml").exists():
        for job in out.glob("[0-9]*"):
            discard_if_empty(job)
        if not any(out.glob(f"*/{JOB}")):
            (out / "multirun.yaml").unlink()
    if not existed:
        discard_if_empty(out)


def _run_hydra(arguments: argparse.Namespace, out: Path, job: Callable[[DictConfig], float]) -> None:
    flags = {f"data.{key}": value for key, value in data_settings(arguments).items()}
    if getattr(arguments, "external", None) is not None:
        flags["evaluation.external"] = arguments.external
    flags |= dict.fromkeys(("hydra.run.dir", "hydra.sweep.dir"), str(out.absolute()))
    # Paths would break the override grammar, so flags travel as a config node.
    node = OmegaConf.create()
    for key, value in flags.items():
        OmegaConf.update(node, key, value.replace("${", r"\${") if isinstance(value, str) else value)
    ConfigStore.instance().store("schema", Config)
    ConfigStore.instance().store("flags", node)
    OmegaConf.register_new_resolver("cores", torch.get_num_threads, replace=True)

    package = Path(__file__).parents[1]
    conf = package / "conf" if (package / "conf").is_dir() else package.parent / "conf"
    argv = ["mvpd", *["--multirun"] * arguments.multirun, *arguments.overrides]
    try:
        _check_overrides(arguments.overrides, flags)
        with patch.object(sys, "argv", argv), patch.dict(os.environ, HYDRA_FULL_ERROR="1"):
            hydra.main(str(conf), "config", version_base="1.3")(job)()
    except (HydraException, OmegaConfBaseException) as error:
        raise MvpdError(_explain(error)) from error


def _job(workflow: Workflow, shared: Shared, out: Path, single: list[Outcome], settings: DictConfig) -> float:
    """Returns the training-side score, for sweepers to maximise; NaN if the job failed.

    It never raises, so one failure cannot end a sweep. A run that is no sweep leaves its outcome in `single`.
    """
    show_messages()  # a launcher's worker is a new process
    context = HydraConfig.get()
    in_sweep = context.mode == RunMode.MULTIRUN
    if in_sweep:
        out = out.absolute() / str(context.sweep.subdir)
        log.info("Job %s: %s", context.job.num, " ".join(context.overrides.task))
    outcome: Outcome
    try:
        outcome = _work(workflow, settings, out, shared)
    except OmegaConfBaseException as error:
        outcome = MvpdError(_explain(error))
    except Exception as error:
        outcome = error
    if in_sweep:
        overrides = dict(override.lstrip("+").partition("=")[::2] for override in context.overrides.task)
        record_job(out, overrides, str(outcome) or repr(outcome) if isinstance(outcome, Exception) else None)
    else:
        single.append(outcome)
    return math.nan if isinstance(outcome, Exception) else outcome.training_score


def _work(workflow: Workflow, settings: DictConfig, out: Path, shared: Shared) -> Results:
    config = OmegaConf.to_object(settings)
    assert isinstance(config, Config)
    if config.trainer.threads:
        torch.set_num_threads(config.trainer.threads)
    return workflow(None, out, config, shared=shared)


def _check_overrides(overrides: list[str], flags: dict[str, Any]) -> None:
    """Refuse a bad value before any job starts."""
    settings = Config().flat()
    for text in (text for text in overrides if "=" in text and not text.startswith("-")):
        override = OverridesParser.create().parse_override(text)
        key = override.key_or_group
        if key in flags:
            raise MvpdError(f"{key} is set by a flag (--data, --out and so on); remove {text}")
        if key in settings and not override.is_interval_sweep() and "${" not in text:
            for value in override.sweep_iterator() if override.is_sweep_override() else [override.value()]:
                config = OmegaConf.structured(Config)
                OmegaConf.update(config, key, value)
                OmegaConf.to_object(config)


def _explain(error: Exception) -> str:
    cause = error.__cause__ if isinstance(error.__cause__, OmegaConfBaseException) else error
    message = str(cause).split("Config search path")[0].split("    full_key")[0].split("To append")[0].strip()
    if "hydra/launcher" in message:
        message += '\nInstall the launcher with: pip install ".[joblib]" or ".[submitit]"'
    key = getattr(cause, "full_key", None)
    return f"{f'{key}: ' if key else ''}{message}\nSee --help for the settings; a path goes after --data."
