"""Slow work in a process of its own, so that scoring goes on, and so that its messages reach no log."""

import io
import logging
import multiprocessing
import os
import re
import signal
import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess

import torch

from mvpd_torch.errors import MvpdError, WorseThanPromisedError
from mvpd_torch.progress import log

Say = Callable[[str], None]  # announces the step that begins
Work = Callable[[Say], object]  # it and its result cross between processes

_BAR = re.compile(r"([A-Za-z][^\r\n]*?) .{30} (\d+)/(\d+) \[")  # as `progress_bar` draws one
STOPPED = "the work stopped before its end, and what it had not finished is unchanged; try again"


class BusyError(MvpdError):
    """Another job is running."""


@dataclass(frozen=True)
class Progress:
    step: str
    stage: str = ""  # within the step
    done: int = 0
    total: int = 0  # 0 where the stage cannot be counted


@dataclass(frozen=True)
class Failure:
    message: str
    can_insist: bool = False  # whether the user may have the same work done anyway


@dataclass(frozen=True)
class Job:
    name: str
    progress: Progress
    running: bool = True
    result: object = None
    failure: Failure | None = None


class Jobs:
    """Runs one job at a time, and remembers the latest."""

    def __init__(self) -> None:
        self.latest: Job | None = None
        self._lock = threading.Lock()
        self._process: BaseProcess | None = None

    @property
    def busy(self) -> bool:
        return bool(self.latest and self.latest.running)

    def require_idle(self) -> None:
        if self.busy:
            raise BusyError("the model is being changed just now; try again when that has ended")

    def start(self, name: str, work: Work) -> None:
        with self._lock:
            self.require_idle()
            context = multiprocessing.get_context("spawn")
            receiver, sender = context.Pipe(duplex=False)
            self._process = context.Process(target=_work, args=(work, sender))
            self._process.start()
            sender.close()
            self.latest = job = Job(name, Progress("Starting"))
            threading.Thread(target=self._follow, args=(job, receiver, self._process), daemon=True).start()

    def stop(self) -> None:
        """Every job can be cut short at any moment, and leaves the old state or the new."""
        if self._process:
            self._process.terminate()

    def _follow(self, job: Job, receiver: Connection, process: BaseProcess) -> None:
        with receiver:
            try:
                while isinstance(message := receiver.recv(), Progress):
                    self.latest = job = replace(job, progress=message)
            except EOFError:
                message = Failure(STOPPED)
        ended = replace(job, running=False)
        self.latest = (
            replace(ended, failure=message) if isinstance(message, Failure) else replace(ended, result=message)
        )
        process.join()


class _Reporter(io.TextIOBase):
    """Stands in for a job's terminal. It passes on the progress bars, and drops the messages, which name people."""

    def __init__(self, sender: Connection) -> None:
        self._sender, self._step, self._process = sender, "", os.getpid()

    def say(self, step: str) -> None:
        self._step = step
        self._sender.send(Progress(step))

    def isatty(self) -> bool:
        return True

    def write(self, text: str) -> int:
        if (bar := _BAR.search(text)) and os.getpid() == self._process:
            self._sender.send(Progress(self._step, bar[1].strip(), int(bar[2]), int(bar[3])))
        return len(text)


def _work(work: Work, sender: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the server ends its job itself
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # so that temporary files are removed
    multiprocessing.set_start_method(None, force=True)  # its own workers start as those of a command do
    torch.set_num_threads(max(torch.get_num_threads() - 1, 1))  # a core is left for scoring
    sys.stderr = reporter = _Reporter(sender)
    log.handlers, log.propagate = [logging.NullHandler()], False
    log.setLevel(logging.INFO)  # which turns the bars on
    try:
        sender.send(work(reporter.say))
    except WorseThanPromisedError as error:
        sender.send(Failure(error.finding, can_insist=True))
    except (MvpdError, OSError) as error:
        sender.send(Failure(str(error)))
    except Exception as error:
        sender.send(Failure(f"{STOPPED}. If it fails again, report this fault of the program: {error!r}"))
