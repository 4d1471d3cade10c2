import argparse
from collections import Counter
from dataclasses import replace

from mvpd_torch.cli.arguments import data_settings
from mvpd_torch.cli.console import show
from mvpd_torch.config import Config, DataConfig
from mvpd_torch.report.text import counted
from mvpd_torch.workflows.features import write_feature_table


def run(arguments: argparse.Namespace) -> int:
    config = Config(data=DataConfig(**data_settings(arguments)))
    if arguments.overrides:
        from mvpd_torch.cli.jobs import read_config  # Hydra is slow to import

        config = read_config(arguments)
    config = replace(config, trainer=replace(config.trainer, accelerator=arguments.device))
    results = write_feature_table(arguments.out, config.with_data(None))
    lacking = Counter(found.refusal.kind for found in results if found.refusal)
    show(
        f"Measured {len(results) - lacking.total()} of {len(results)} recordings, and wrote {arguments.out}",
        f"Without values: {counted(lacking)}. The column `reason` says why." if lacking else "",
    )
    return 0
