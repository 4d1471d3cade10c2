"""Messages and progress bars. Both go to standard error, and only once `log` is set to INFO."""

import logging
import sys
from collections.abc import Iterable
from typing import Any

log = logging.getLogger("mvpd_torch")


def progress_bar(description: str, total: int, steps: Iterable[Any] | None = None, hidden: bool = False) -> Any:
    from tqdm import tqdm

    return tqdm(
        steps,
        desc=description,
        total=total,
        disable=hidden or not total or not log.isEnabledFor(logging.INFO),
        # A log file gets a line for each slow stage; a terminal, a bar that vanishes.
        **({"leave": False} if sys.stderr.isatty() else {"delay": 1, "mininterval": 2}),
        bar_format="{desc} {bar:30} {n_fmt}/{total_fmt} [{elapsed}<{remaining}]",
    )


def listing(lines: list[str], limit: int = 20) -> str:
    """Indented lines, to follow a heading."""
    more = [f"... and {len(lines) - limit} more"] if len(lines) > limit else []
    return "".join(f"\n  {' '.join(line.splitlines())}" for line in lines[:limit] + more)
