import argparse

from mvpd_torch.cli.console import show
from mvpd_torch.inference.statements import SYNTHETIC
from mvpd_torch.progress import log
from mvpd_torch.workflows.export import export


def run(arguments: argparse.Namespace) -> int:
    card = export(arguments.model, arguments.out)
    if card.synthetic:
        log.info("This is a %s.", SYNTHETIC)
    if card.withheld:
        log.info("Its `unfamiliar` output is always true, because %s.", card.withheld.detail)
    show(
        f"Wrote {arguments.out}",
        "It takes one vowel at 16 kHz, and has only part of the quality gate.\n"
        "Trust no answer whose `unfamiliar` output is true.",
    )
    return 0
