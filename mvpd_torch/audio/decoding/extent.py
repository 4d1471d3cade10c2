"""Where a file's samples begin and end. FFmpeg hides a cut, and reads tags as sound if it knows of no size."""

import re
import struct
from contextlib import suppress

from mvpd_torch.audio.decoding.chunks import BIG_ENDIAN, CAF, RIFF, W64, Chunk, Layout

# By a file's first four bytes: the layout of its chunks, and the one that holds the samples.
_CHUNKED = {
    b"RIFF": (RIFF, b"data"),
    b"RF64": (RIFF, b"data"),
    b"BW64": (RIFF, b"data"),
    b"RIFX": (BIG_ENDIAN, b"data"),
    b"FORM": (BIG_ENDIAN, b"SSND"),
    b"riff": (W64, b"data"),
    b"caff": (CAF, b"data"),
}
_ASF = b"\x30\x26\xb2\x75"
# A program that writes to a pipe, or is stopped, leaves a size that counts no samples or nearly 2 GB and more.
_REAL_SIZES = range(9, 0x7E000000)
_ID3_TAG = re.compile(rb"ID3[\2-\4]\0.[\0-\x7f]{4}[A-Z]{2}[A-Z0-9]", re.DOTALL)
_TAG_CHUNK = re.compile(
    rb"LIST|list|JUNK|junk|PAD |cue |smpl|inst|acid|bext|cart|iXML|axml|_PMX|PEAK|levl|DISP|afsp|id3 |ID3 |"
    rb"NAME|AUTH|ANNO|COMT|MARK|INST|APPL|\(c\) |info|free"
)
_TAG_CHUNKS_WITHIN = 2**14  # bytes of the end


def delimit(content: bytes) -> tuple[bytes, bool]:
    """The file with nothing after its samples that could pass for sound, and whether it was cut short."""
    signature = content[:4]
    with suppress(KeyError, struct.error):  # FFmpeg judges a header that makes no sense here.
        if signature in _CHUNKED:
            return _delimit_chunk(content, *_CHUNKED[signature])
        if signature == b".snd":
            end, cut = _find_end(content, Chunk(signature, *struct.unpack_from(">II", content, 4)), BIG_ENDIAN)
            return content[:end], cut
        if signature == b"#!AM":
            return content[: _start_of_tags(content, 0, RIFF)], False
        if signature == b"OggS":
            return content, _last_ogg_page_end(content) > len(content)
        if signature == _ASF:
            return content, _asf_data_end(content) > len(content)
    return content, False


def _delimit_chunk(content: bytes, layout: Layout, name: bytes) -> tuple[bytes, bool]:
    samples = layout.find(content, name)
    if content.startswith((b"RF64", b"BW64")):
        samples = samples._replace(size=struct.unpack_from("<8xQ", content, layout.find(content, b"ds64").start)[0])
    end, cut = _find_end(content, samples, layout)
    if end == samples.end and samples.size:
        return content, cut
    header = bytearray(content[: samples.start])
    layout.write_size(header, samples.start, end - samples.start)
    if layout.first == RIFF.first:  # The file is itself a chunk, and needs no more than 32 bits for its size.
        layout.write_size(header, 8, end - 8)
    if layout is RIFF:
        header[:4] = b"RIFF"
    return b"".join((header, memoryview(content)[samples.start : end])), cut


def _find_end(content: bytes, samples: Chunk, layout: Layout) -> tuple[int, bool]:
    """Where the samples end, and whether that is too early."""
    if samples.size in _REAL_SIZES and samples.end <= len(content):
        return samples.end, False
    end = max(_start_of_tags(content, samples.start, layout), samples.start)
    # Some writers count the header among the samples, which is no cut.
    return end, samples.size in _REAL_SIZES and samples.size > end


def _start_of_tags(content: bytes, start: int, layout: Layout) -> int:
    """Where the tags after samples of unknown length begin, or else the end of the file."""
    end = len(content)
    if content[-128:].startswith(b"TAG"):
        end -= 128
    if content[end - 32 : end].startswith(b"APETAGEX"):
        size, flags = struct.unpack_from("<12xI4xI", content, end - 32)
        end -= size + 32 * (flags >> 31)
    if tag := _ID3_TAG.search(content, start, end):
        end = tag.start() - 8 * (content[tag.start() - 8 : tag.start() - 4].lower() == b"id3 ")
    # Samples may spell a chunk's name by chance, but not a chain of chunks that ends with the file.
    for name in _TAG_CHUNK.finditer(content, max(start, end - _TAG_CHUNKS_WITHIN), end):
        if any(0 <= end - chunk.end < layout.alignment for chunk in layout.chunks(content, name.start())):
            return name.start()
    return end


def _last_ogg_page_end(content: bytes) -> int:
    lengths = content.rindex(b"OggS") + 27  # A page's header ends with the number of its segments.
    count = sum(content[lengths - 1 : lengths])
    return lengths + count + sum(content[lengths : lengths + count])


def _asf_data_end(content: bytes) -> int:
    (header_size,) = struct.unpack_from("<16xQ", content)
    (data_size,) = struct.unpack("<16xQ", content[header_size : header_size + 24])
    return header_size + data_size
