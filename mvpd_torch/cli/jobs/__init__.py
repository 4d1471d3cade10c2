"""Running commands with Hydra's settings, sweepers and launchers. Nothing outside this package imports Hydra."""

from mvpd_torch.cli.jobs.launching import launch
from mvpd_torch.cli.jobs.settings import read_config

__all__ = ["launch", "read_config"]
