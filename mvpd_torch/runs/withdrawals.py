"""The memory of people who withdrew, which names none of them."""

import hashlib
import secrets
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from mvpd_torch.corpus.recording import id_key
from mvpd_torch.dataset.entry import Entry
from mvpd_torch.errors import MvpdError


@dataclass(frozen=True)
class Withdrawals:
    """Salted hashes of their IDs and audio, so that a later update skips them."""

    salt: str = field(default_factory=lambda: secrets.token_hex(16))
    audio_by_speaker: dict[str, list[str]] = field(default_factory=dict)

    def __contains__(self, speaker: str) -> bool:
        return self._mark(id_key(speaker)) in self.audio_by_speaker

    def adding(self, speaker: str, digests: Collection[str]) -> Self:
        mark = self._mark(id_key(speaker))
        audio = sorted({*self.audio_by_speaker.get(mark, ()), *map(self._mark, digests)})
        return replace(self, audio_by_speaker=self.audio_by_speaker | {mark: audio})

    def readmitting(self, speakers: Sequence[str]) -> Self:
        if unknown := [speaker for speaker in speakers if speaker not in self]:
            raise MvpdError(f"--readmit {unknown[0]}: nobody of that ID has withdrawn from this run")
        marks = {self._mark(id_key(speaker)) for speaker in speakers}
        return replace(self, audio_by_speaker={m: a for m, a in self.audio_by_speaker.items() if m not in marks})

    def cover(self, entries: Sequence[Entry]) -> list[bool]:
        """Whether each has the ID or the audio of someone who withdrew."""
        audio = {mark for marks in self.audio_by_speaker.values() for mark in marks}
        return [
            bool(self.audio_by_speaker)
            and (e.recording.speaker in self or (bool(e.reading.properties) and self._mark(e.reading.digest) in audio))
            for e in entries
        ]

    def _mark(self, text: str) -> str:
        return hashlib.sha256(f"{self.salt} {text!a}".encode()).hexdigest()
