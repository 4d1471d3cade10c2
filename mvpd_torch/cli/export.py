import argparse

from mvpd_torch.cli.console import show
from mvpd_torch.inference.prediction import SYNTHETIC
from mvpd_torch.progress import log
from mvpd_torch.workflows.export import export


def run(arguments: argparse.Namespace) -> int:
    if export(arguments.model, arguments.out).synthetic:
        log.info("This is a %s.", SYNTHETIC)
    show(
        f"Wrote {arguments.out}",
        "It takes one vowel at 16 kHz, and has only part of the quality gate.\n"
        "Trust no answer whose `unfamiliar` output is true.",
    )
    return 0
