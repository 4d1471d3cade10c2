"""The entry point: dispatch, and one plain message for each mistake."""

import gc
import io
import os
import signal
import sys
from typing import Any, NoReturn

from mvpd_torch.cli.arguments import parse
from mvpd_torch.cli.console import show_messages
from mvpd_torch.cli.startup import import_quickly
from mvpd_torch.errors import MvpdError
from mvpd_torch.progress import log

INTERRUPTED = 130


def main(argv: list[str]) -> int:
    """Run a command and return its exit status."""
    arguments = parse(argv)
    show_messages()
    try:
        return import_quickly(f"mvpd_torch.cli.{arguments.command}").run(arguments)
    except BrokenPipeError:  # as under `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (MvpdError, OSError) as error:
        log.error("error: %s", error)
    return 1


def run() -> NoReturn:
    os.umask(0o077)  # all that is written may concern patients
    # By default torch's idle threads spin for milliseconds, which slows it many times over on a busy machine.
    os.environ.setdefault("GOMP_SPINCOUNT", "1000")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")  # whatever the code page of a redirect
    interrupted = False

    def interrupt(*_: Any) -> NoReturn:
        nonlocal interrupted
        interrupted = True
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # so that a second Ctrl-C cannot break the clean-up
        raise KeyboardInterrupt

    signal.signal(signal.SIGINT, interrupt)
    signal.signal(signal.SIGTERM, interrupt)
    try:
        status = main(sys.argv[1:])
    except BaseException:
        if not interrupted:  # libraries turn an interruption into exceptions of many kinds
            raise
        log.error("interrupted")
        status = INTERRUPTED
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    gc.freeze()  # spares the interpreter a slow last collection
    sys.exit(status)
