"""From a command line to overrides that Hydra accepts, with every mistake found before a job starts."""

import argparse
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch
from hydra import compose, initialize_config_dir
from hydra.core.config_store import ConfigStore
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, Transformer
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from mvpd_torch.cli.arguments import data_settings
from mvpd_torch.cli.jobs.unused import why_unused
from mvpd_torch.cli.jobs.words import escaped, is_worded, quoted
from mvpd_torch.config import Config
from mvpd_torch.errors import MvpdError
from mvpd_torch.workflows.sweep import PROBLEM_KEYS

CONFIG = "config"  # the primary file in conf/
_KEYS = {
    key
    for name, value in asdict(Config()).items()
    for key in ([f"{name}.{field}" for field in value] if isinstance(value, dict) else [name])
}
Flags = dict[str, str | int]  # the settings that were given as flags, by key


@dataclass(frozen=True)
class Plan:
    overrides: list[str]  # in Hydra's grammar
    sweeping: bool


def flags_of(arguments: argparse.Namespace) -> Flags:
    flags = {f"data.{key}": value for key, value in data_settings(arguments).items()}
    external = getattr(arguments, "external", None)
    return flags if external is None else flags | {"evaluation.external": external}


def read_config(arguments: argparse.Namespace) -> Config:
    """The settings of a command that runs once, and not as a job."""
    flags = flags_of(arguments)
    with hydra_session(flags):
        plan = make_plan(arguments.command, arguments.overrides, flags, multirun=False)
        if plan.sweeping or any(override.is_sweep_override() for override in parsed(plan.overrides)):
            raise MvpdError(f"{arguments.command} runs no sweep; give each setting one value")
        return as_config(compose(CONFIG, plan.overrides))


@contextmanager
def hydra_session(flags: Flags) -> Iterator[Any]:
    """Hydra's own runner. `hydra.main` would read `sys.argv`, exit on a mistake, and fail on Python 3.14."""
    node = OmegaConf.create()  # paths would break the override grammar, so flags travel as a config node
    for key, value in flags.items():
        OmegaConf.update(node, key, escaped(value) if isinstance(value, str) else value)
    ConfigStore.instance().store("schema", Config)
    ConfigStore.instance().store("flags", node)
    OmegaConf.register_new_resolver("cores", torch.get_num_threads, replace=True)
    package = Path(__file__).parents[2]
    conf = package / "conf" if (package / "conf").is_dir() else package.parent / "conf"
    with explained(), initialize_config_dir(str(conf), "mvpd", version_base="1.3"):
        yield GlobalHydra.instance().hydra


@contextmanager
def explained() -> Iterator[None]:
    """Turn the errors of Hydra and OmegaConf into one plain message."""
    try:
        yield
    except (HydraException, OmegaConfBaseException) as error:
        cause = error.__cause__ if isinstance(error.__cause__, OmegaConfBaseException) else error
        message = str(cause).split("Config search path")[0].split("    full_key")[0].split("To append")[0].strip()
        message = message.expandtabs(2)
        if "hydra/launcher" in message:
            message += '\nInstall the launcher with: pip install ".[joblib]" or ".[submitit]"'
        if "hydra/sweeper" in message:
            message += '\nInstall Optuna with: pip install ".[optuna]"'
        if "does not support sweep type" in message:
            message = "A range of real numbers cannot be tried one by one; list values, or add hydra/sweeper=optuna"
        key = getattr(cause, "full_key", None)
        advice = "See --help for the settings; a path goes after --data."
        raise MvpdError(f"{f'{key}: ' if key else ''}{message}\n{advice}") from error


def as_config(settings: DictConfig) -> Config:
    config = OmegaConf.to_object(settings)
    assert isinstance(config, Config)
    if config.trainer.threads:
        torch.set_num_threads(config.trainer.threads)
    return config


def make_plan(command: str, typed: list[str], flags: Flags, multirun: bool) -> Plan:
    """Within `hydra_session`: the overrides to run with, from those that the user typed."""
    for text in typed:
        if "=" not in text and not text.startswith("~"):
            raise MvpdError(
                f"{text} is not understood: a setting is written key=value, in quotes if it holds a space; "
                "see --help for the settings and flags"
            )
    loader = GlobalHydra.instance().config_loader()
    # Composed as for a sweep, this has every setting that is neither swept nor in the user's words.
    base = loader.load_configuration(CONFIG, [text for text in typed if not is_worded(text)], RunMode.MULTIRUN)
    searching = base.hydra.runtime.choices["hydra/sweeper"] == "optuna"
    sweeping = multirun or searching or base.hydra.mode == RunMode.MULTIRUN
    overrides = [quoted(text, sweeping) for text in typed]
    listed = [f"{key}={values}" for key, values in (base.hydra.sweeper.get("params") or {}).items()] if sweeping else []
    given = {override.key_or_group: override for override in parsed(listed + overrides)}
    _check(command, given, base, flags)
    return Plan(overrides + (_for_optuna(given, base) if searching else []), sweeping)


def parsed(overrides: list[str]) -> list[Override]:
    return OverridesParser.create().parse_overrides(overrides)


def _check(command: str, given: dict[str, Override], base: DictConfig, flags: Flags) -> None:
    def values(key: str) -> list[Any]:
        return _values(given[key]) if key in given else [OmegaConf.select(base, key)]

    for key, override in given.items():
        if key in flags:
            raise MvpdError(f"{key} is set by a flag (--data, --out and so on); remove {override.input_line}")
        if key not in _KEYS:
            if override.is_add() and not key.startswith("hydra") and key not in base.hydra.runtime.choices:
                raise MvpdError(f"there is no setting {key}; see --help for the settings")
            continue  # a group, or a setting of Hydra's
        if reason := why_unused(command, key, values):
            raise MvpdError(f"{key} would have no effect: {reason}. Remove {override.input_line}")
        for value in (value for value in values(key) if "${" not in str(value)):
            config = OmegaConf.structured(Config)
            OmegaConf.update(config, key, value)
            OmegaConf.to_object(config)


def _values(override: Override) -> list[Any]:
    """All that a job may be given, or the ends of an interval."""
    if override.is_interval_sweep():
        return [override.value().start, override.value().end]  # type: ignore[union-attr]
    if not override.is_sweep_override():
        return [override.value()]
    texts = override.sweep_iterator(Transformer.str)
    return [each.value() for each in parsed([f"{override.key_or_group}={text}" for text in texts])]


def _for_optuna(given: dict[str, Override], base: DictConfig) -> list[str]:
    """It minimises by default, and its sampler has no seed, without which a search could not be resumed."""
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    for key, override in given.items():
        if key in PROBLEM_KEYS and override.is_sweep_override():
            raise MvpdError(f"Optuna would find the easiest {key}, not the best model; run a search for each {key}")
        if key == "hydra.sweeper.direction" and override.value() != "maximize":
            raise MvpdError(f"a higher score is always better; remove {override.input_line}")
    added = ["hydra.sweeper.direction=maximize"]
    if base.hydra.sweeper.sampler.get("seed", 0) is None:
        added.append(f"hydra.sweeper.sampler.seed={base.seed}")
    return added
