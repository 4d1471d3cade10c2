"""The chunks of WAV, AIFF and their kin. Each is a name, a size and a body."""

import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

_MAX_CHUNKS = 1000
_NAME = re.compile(rb"\w{3}[\w ]")


class Chunk(NamedTuple):
    name: bytes
    start: int  # of the body
    size: int  # as stated, so the body may reach past the end of the file

    @property
    def end(self) -> int:
        return self.start + self.size


@dataclass(frozen=True)
class Layout:
    """How a format lays out its chunks."""

    heading: str  # a chunk's name and size, as `struct` spells them
    first: int  # where the first chunk lies
    alignment: int = 2
    size_counts_heading: bool = False

    def chunks(self, content: bytes, at: int | None = None) -> Iterator[Chunk]:
        at = self.first if at is None else at
        heading_size = struct.calcsize(self.heading)
        for _ in range(_MAX_CHUNKS):
            if at + heading_size > len(content):
                return
            name, size = struct.unpack_from(self.heading, content, at)
            chunk = Chunk(name, at + heading_size, max(size - heading_size * self.size_counts_heading, 0))
            yield chunk
            # Some writers leave out the padding, and the next name then follows at once.
            at = chunk.end + (
                0 if _NAME.fullmatch(content[chunk.end : chunk.end + 4]) else -chunk.size % self.alignment
            )

    def find(self, content: bytes, name: bytes) -> Chunk:
        """Raises KeyError if there is no such chunk."""
        for chunk in self.chunks(content):
            if chunk.name == name:
                return chunk
        raise KeyError(name)

    def write_size(self, header: bytearray, start: int, size: int) -> None:
        """Set the size of the chunk whose body begins at `start`."""
        field = self.heading[0] + self.heading[-1]
        size += struct.calcsize(self.heading) * self.size_counts_heading
        struct.pack_into(field, header, start - struct.calcsize(field), size)


RIFF = Layout("<4sI", first=12)
BIG_ENDIAN = Layout(">4sI", first=12)  # AIFF and RIFX
W64 = Layout("<4s12xQ", first=40, alignment=8, size_counts_heading=True)
CAF = Layout(">4sQ", first=8, alignment=1)
