"""One visit that is to get a result: its recordings, and what is known of the person."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from mvpd_torch.audio import Audio, Source
from mvpd_torch.config import SPEECH
from mvpd_torch.corpus.recording import MAX_AGE, Recording
from mvpd_torch.dataset.clips import Request
from mvpd_torch.errors import MvpdError


@dataclass(frozen=True)
class VisitRequest:
    person: Recording  # only its details count
    rows: list[Recording]  # one for each request: they name the recordings in messages
    requests: list[Request]
    kinds_are_stated: bool  # otherwise each file is searched for several kinds, and need not hold them all

    @classmethod
    def listed(cls, rows: Sequence[Recording]) -> Self:
        """From a visit's rows of a manifest, which are `completed`."""
        return cls(rows[0], list(rows), list(map(Request.of, rows)), kinds_are_stated=True)

    @classmethod
    def unlisted(
        cls, sources: Sequence[Source | Audio], kinds: Sequence[str], age: float | None = None, sex: str | None = None
    ) -> Self:
        """Each recording is searched for the first held sound among the `kinds`, and for speech if that is one."""
        if age is not None and not 0 <= age <= MAX_AGE:
            raise MvpdError(f"the age {age:g} is not valid: give the years, from 0 to {MAX_AGE}")
        if sex not in (None, "f", "m"):
            raise MvpdError(f"the sex {sex!r} is not valid: give f or m, or leave it out")
        searched = [kind for kind in kinds if kind != SPEECH][:1] + [kind for kind in kinds if kind == SPEECH]
        rows, requests = [], []
        for number, source in enumerate(sources, start=1):
            name = f"recording {number}" if isinstance(source, bytes | Audio) else os.fspath(source)
            rows += [Recording(name, name, "", kind=kind) for kind in searched]
            requests += [Request(source, kind) for kind in searched]
        return cls(Recording("", "", "", age=age, sex=sex), rows, requests, kinds_are_stated=False)
