"""Reporting all that is wrong with a source at once."""

from pathlib import Path

from mvpd_torch.errors import MvpdError
from mvpd_torch.progress import listing


def require_no_faults(source: Path, faults: list[str], noun: str = "fault") -> None:
    if faults:
        raise MvpdError(f"{source} has {len(faults)} {noun}(s):{listing(faults, len(faults))}")
