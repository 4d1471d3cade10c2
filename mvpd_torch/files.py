"""Listing recordings, and writing files that are whole or absent."""

import csv
import io
import json
import os
import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import platformdirs

# Recordings may have any name, so a folder's listing drops only what is known to be something else.
_CLUTTER = re.compile(
    r"^\.|^~\$|^RECORDS$|\.(db|ini|lnk|txt|md|log|csv|tsv|xlsx?|ods|docx?|pdf|json|ya?ml|xml|html|"
    r"png|jpe?g|svg|zip|textgrid|safetensors)$",
    re.IGNORECASE,
)
_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")


def candidate_files(folder: Path) -> list[Path]:
    """Every file at any depth that may be a recording, in a stable order."""
    found, seen = [], set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        seen.add(os.path.realpath(parent))
        folders[:] = [
            name
            for name in sorted(folders)
            if not name.startswith((".", "__MACOSX")) and os.path.realpath(Path(parent, name)) not in seen
        ]
        signals = {name.removesuffix(".hea") + ".dat" for name in names if name.endswith(".hea")}
        found += [Path(parent, name) for name in sorted(set(names) - signals) if not _CLUTTER.search(name)]
    return found


def cache_folder() -> Path:
    return Path(os.environ.get("MVPD_CACHE_DIR") or platformdirs.user_cache_dir("mvpd_torch")).expanduser()


def write_atomically(path: Path, content: bytes | str) -> None:
    with replacing(path) as temporary:
        temporary.write_bytes(content.encode(errors="replace") if isinstance(content, str) else content)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A file that only its owner can read, and that replaces `path` in one step if the block ends well."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    descriptor, temporary = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    try:
        os.close(descriptor)
        yield Path(temporary)
        Path(temporary).replace(path)
    finally:
        Path(temporary).unlink(missing_ok=True)


def csv_text(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    """A CSV table. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    for row in (header, *rows):
        cells = (cell.replace("\r", "\n") if isinstance(cell, str) else cell for cell in row)
        writer.writerow(f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell for cell in cells)
    return text.getvalue()


def unescape_cell(cell: str) -> str:
    """Undo the apostrophe of `csv_text`."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell, 1) else cell


def json_text(values: Any) -> str:
    """Strict JSON, with NaN and infinity as null."""
    return json.dumps(json.loads(json.dumps(values, default=as_json), parse_constant=lambda _: None), indent=2) + "\n"


def as_json(value: Any) -> Any:
    """For `json.dumps`: an object as its `to_json` gives it, or else as its fields."""
    return value.to_json() if hasattr(value, "to_json") else vars(value)
