"""Results go to standard output and messages to standard error, both as plain text."""

import logging
import sys
from typing import TYPE_CHECKING

from mvpd_torch.progress import log
from mvpd_torch.report.text import NAMES, counted, number, printable, span, table

if TYPE_CHECKING:
    from mvpd_torch.evaluation.results import Results


class _Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print(printable(record.getMessage()), file=sys.stderr)


def show_messages() -> None:
    log.handlers, log.propagate = [_Messages()], False
    log.setLevel(logging.INFO)


def show(*paragraphs: str) -> None:
    print(printable("\n\n".join(filter(None, paragraphs))))


def metrics_table(results: "Results") -> str:
    """The closing table of `train` and `evaluate`."""
    positive = results.positive_class
    title = f"{results.task}: the positive class is {positive}" if positive else results.title
    if results.synthetic:
        title += " (SYNTHETIC voices: these figures say nothing about real people)"
    if not results.tested.visits:
        return f"{title}\nEveryone was learned, so there are no test figures."
    rows = ([NAMES[key], number(estimate.value), span(estimate)] for key, estimate in results.intervals.items())
    text = (
        f"{title}\nTested speakers: {counted(results.tested.speakers)}\n\n{table(['', 'Value', '95% interval'], rows)}"
    )
    if not results.at_one_threshold:
        return text
    rows = ([NAMES[key], number(estimate.value), span(estimate)] for key, estimate in results.at_one_threshold.items())
    plain = table(["With one threshold for everyone", "Value", "95% interval"], rows)
    return f"{text}\n\nThese decisions allow for each person's age and sex, which go with the class.\n\n{plain}"
