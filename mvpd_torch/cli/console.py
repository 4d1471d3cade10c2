"""Results go to standard output and messages to standard error, both as plain text."""

import logging
import sys
from collections.abc import Mapping
from typing import Any

from mvpd_torch.progress import log
from mvpd_torch.report.text import NAMES, counted, number, printable, span, table


class _Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print(printable(record.getMessage()), file=sys.stderr)


def show_messages() -> None:
    log.handlers, log.propagate = [_Messages()], False
    log.setLevel(logging.INFO)


def show(*paragraphs: str) -> None:
    print(printable("\n\n".join(filter(None, paragraphs))))


def headline(results: Mapping[str, Any]) -> str:
    """The closing table of `train` and `evaluate`."""
    title = f"{results['task']}: the positive class is {results['positive_class']}"
    title += " (SYNTHETIC voices: these figures say nothing about real people)" * results["synthetic"]
    if not results["recordings"]:
        return f"{title}\nEveryone was learned, so there are no test figures."
    rows = ([name, number(results[key]), span(results["intervals"][key])] for key, name in NAMES.items())
    return f"{title}\nTested speakers: {counted(results['speakers'])}\n\n{table(['', 'Value', '95% interval'], rows)}"
