"""The clinic's folder: an ordinary manifest with its audio.

Every change takes the folder's lock, reads the manifest anew and replaces it in one step, so two tabs or two servers
lose nothing, and a command that reads it meanwhile sees it whole.
"""

import json
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from filelock import FileLock, Timeout

from mvpd_torch.audio import file_digest
from mvpd_torch.clinic.details import CONSENT, with_cells
from mvpd_torch.clinic.people import Listing, Take, Visit, cell_of, person_key
from mvpd_torch.clinic.spreadsheet import Cell, Spreadsheet
from mvpd_torch.clinic.storage import Current, store
from mvpd_torch.corpus.recording import VISIT_DETAILS, Recording, id_key
from mvpd_torch.corpus.sources import mapping as words
from mvpd_torch.corpus.sources.manifest import read_manifest
from mvpd_torch.corpus.sources.synthetic import MARKER
from mvpd_torch.corpus.tables.cells import date_order
from mvpd_torch.errors import MvpdError

RUN = "run"  # the clinic's own
WAIT_SECONDS = 30
_SUFFIXES = re.compile(r"\.(wav|flac|aiff?|mp3|m4a|mp4|aac|ogg|opus|webm|amr|nsp|wma|caf|3gp)")
_BEGUN_FIELDS = ("speaker", "visit", CONSENT, *VISIT_DETAILS, "other_columns")


class Folder:
    """`mapping` and `audio` are as in `DataConfig`. A `mapping.yaml` in the folder takes the place of the first."""

    def __init__(self, path: Path, mapping: Path | None = None, audio: Path | None = None) -> None:
        self.path = path = path.expanduser().absolute()
        if path.exists() and not path.is_dir():
            raise MvpdError(f"{path} is a file; name the folder that holds, or will hold, manifest.csv")
        self.manifest, self.run = path / "manifest.csv", path / RUN
        # The page replaces and deletes these two, so they have names that nobody gives to an evaluation of their own.
        self.evaluation, self.next_evaluation = path / "latest-evaluation", path / ".next-evaluation"
        if (others := sorted(path.glob("[Mm]anifest.*"))) and not self.manifest.exists():
            raise MvpdError(f'{others[0]} cannot be added to; save it as "CSV UTF-8" under the name manifest.csv')
        self.mapping = path / "mapping.yaml" if (path / "mapping.yaml").exists() else mapping
        self._begun, self._audio, self._older_audio = path / "begun.json", path / "audio", audio
        if not path.exists():
            store(path / ".gitignore", b"*\n")  # so that a folder inside a clone is never committed
        self._parsed: tuple[object, list[Recording]] = None, []
        self.listing = Current([self.manifest, self._begun, *filter(None, [self.mapping])], self._read)

    def __reduce__(self) -> tuple[type["Folder"], tuple[Path, Path | None, Path | None]]:
        """A job in another process opens the folder for itself."""
        return Folder, (self.path, self.mapping, self._older_audio)

    def begin_visit(self, speaker: str, cells: Mapping[str, Cell], new: bool, taken: Collection[str] = ()) -> Visit:
        """Of a `new` person or a known one. The visit is numbered, and `taken` holds names that it must not get."""
        with self._locked() as listing:
            if not new:
                taken = [*taken, *(visit.details.visit or "" for visit in listing.person(person_key(speaker)).visits)]
            elif known := listing.people.get(person_key(speaker)):
                raise MvpdError(f"{known.name} is already enrolled; open them under People, or use another pseudonym")
            number = 1 + max((int(key) for key in map(id_key, taken) if key.isdecimal() and len(key) < 5), default=0)
            visit = Visit(with_cells(Recording("", "", speaker, visit=str(number)), cells), [])
            self._keep_begun([*self._still_begun(listing), visit.details])
        return visit

    def add_take(
        self, visit_key: str, content: bytes, suffix: str, kinds: Sequence[str], device: str | None, synthetic: bool
    ) -> None:
        """Keep one file, with a row for each of the `kinds` that it holds. Sending it again changes nothing."""
        digest = file_digest(content)
        with self._locked() as listing:
            visit = listing.visit(visit_key)
            twins = [t for each in listing.visits.values() for t in each.takes if digest in t.row.path]
            if other := next((take.row for take in twins if take not in visit.takes), None):
                raise MvpdError(f"this very recording is already in a visit of {other.speaker}; check the file")
            name = digest + (suffix.lower() if _SUFFIXES.fullmatch(suffix.lower()) else "")
            file = twins[0].file if twins else self._audio_of(visit.person_key)[synthetic] / name
            sheet = self._open(listing, visit, naming_all=True)
            shared = (
                "speaker",
                "visit",
                CONSENT,
                *VISIT_DETAILS,
                *(() if visit.takes else visit.details.other_columns),
            )
            cells = {column: cell_of(visit.details, column) for column in shared}
            for kind in (kind for kind in kinds if kind not in (take.row.kind for take in twins)):
                sheet.append(cells | {"path": file.relative_to(self.path).as_posix(), "kind": kind, "device": device})
            self._audio.mkdir(mode=0o700, exist_ok=True)
            if synthetic:  # every command then marks whatever it learns from this file
                store(file.with_name(MARKER), b"Synthetic voices. Figures from them say nothing about real people.\n")
            store(file, content)
            try:
                sheet.save()
            except (MvpdError, OSError):
                if not twins:
                    file.unlink()
                raise
            self._keep_begun([row for row in self._still_begun(listing) if row is not visit.details])

    def correct(self, visit_key: str, cells: Mapping[str, Cell]) -> None:
        """Give these cells to every row of the visit."""
        with self._locked() as listing:
            visit = listing.visit(visit_key)
            if not visit.takes:
                begun = self._still_begun(listing)
                return self._keep_begun([with_cells(row, cells) if row is visit.details else row for row in begun])
            sheet = self._open(listing, visit)
            for take in visit.takes:
                for column, cell in cells.items():
                    sheet.set(sheet.rows[take.index], column, cell)
            sheet.save()

    def remove_take(self, take_key: str) -> Visit:
        """What only its row said about the visit is kept. A file is deleted only if the page had put it there."""
        with self._locked() as listing:
            take = listing.take(take_key)
            visit = listing.visit(Visit(take.row, []).key)
            sheet = self._open(listing, visit)
            if others := [other for other in visit.takes if other is not take]:
                sheet.fill_gaps(
                    sheet.rows[others[0].index], sheet.rows[take.index], ("path", "kind", "device", "start", "end")
                )
            else:
                self._keep_begun([*self._still_begun(listing), replace(visit.details, device=None)])
            self._save_without(sheet, listing, [take])
            if take.file.parent in self._audio_of(visit.person_key) and take.file not in _files(self.listing().rows):
                take.file.unlink(missing_ok=True)
        return visit

    def discard_visit(self, visit_key: str) -> None:
        """One that has no recording."""
        with self._locked() as listing:
            if (visit := listing.visit(visit_key)).takes:
                raise MvpdError("this visit has recordings; remove them first")
            self._keep_begun([row for row in self._still_begun(listing) if row is not visit.details])

    def audio_to_erase(self, listing: Listing, key: str) -> tuple[list[Path], list[Path]]:
        """A person's files that `erase` deletes, and those it leaves: outside the folder, or listed for another."""
        theirs = _files([take.row for take in listing.person(key).takes])
        theirs |= {file for place in self._audio_of(key) for file in place.glob("*") if file.name != MARKER}
        others = {file.resolve() for file in _files([r for r in listing.rows if person_key(r.speaker) != key])}
        found, root = sorted(filter(Path.is_file, theirs - {self.manifest})), self.path.resolve()
        erased = [file for file in found if file.resolve().is_relative_to(root) and file.resolve() not in others]
        return erased, [file for file in found if file not in erased]

    def erase(self, key: str) -> None:
        """A person's audio, and last their rows: if this is cut short, the folder still knows whom to erase."""
        with self._locked() as listing:
            takes, sheet = listing.person(key).takes, self._open(listing)
            if takes:
                sheet.save()  # so that no audio goes while the rows cannot
            for file in self.audio_to_erase(listing, key)[0]:
                file.resolve().unlink(missing_ok=True)
                file.unlink(missing_ok=True)
            for place in filter(Path.exists, self._audio_of(key)):
                if {file.name for file in place.iterdir()} <= {MARKER}:
                    (place / MARKER).unlink(missing_ok=True)
                    place.rmdir()
            self._keep_begun([row for row in self._still_begun(listing) if person_key(row.speaker) != key])
            if takes:
                self._save_without(sheet, listing, takes)

    def _audio_of(self, key: str) -> tuple[Path, Path]:
        """Where a person's real and synthetic recordings go."""
        return self._audio / key, self._audio / f"{key}-synthetic"

    def _words(self) -> words.Mapping:
        return words.read_mapping(self.mapping) if self.mapping else words.Mapping()

    def _rows_in(self, manifest: Path) -> list[Recording]:
        """Each version is parsed once, though it is read before a change, to check the change, and after it."""
        version, (known, rows) = (manifest.read_bytes(), self._words()), self._parsed
        if version != known:
            rows = read_manifest(manifest, version[1], "own words", audio=self._older_audio).recordings
            self._parsed = (version, rows) if manifest.read_bytes() == version[0] else self._parsed
        return rows

    def _read(self) -> Listing:
        rows = self._rows_in(self.manifest) if self.manifest.exists() and self.manifest.stat().st_size else []
        try:
            begun = json.loads(self._begun.read_bytes()) if self._begun.exists() else []
            return Listing(rows, [_begun_visit(values) for values in begun])
        except (ValueError, TypeError):
            raise MvpdError(f"{self._begun} is damaged; delete it. It holds only visits with no recording") from None

    @contextmanager
    def _locked(self) -> Iterator[Listing]:
        try:
            held = FileLock(self.path / ".manifest.lock", timeout=WAIT_SECONDS, mode=0o600).acquire()
        except Timeout:
            raise MvpdError(f"another server is changing {self.manifest}; try again in a moment") from None
        with held:
            for file in (self.manifest, self._begun):  # a kill may have left a copy, which names people
                for leftover in self.path.glob(f".{file.name}.{'?' * 8}"):
                    leftover.unlink()
            yield self._read()

    def _open(self, listing: Listing, visit: Visit | None = None, naming_all: bool = False) -> Spreadsheet:
        """With the visit's name written out, since a new date or a first `kind` column would regroup nameless rows."""
        sheet = Spreadsheet(self.manifest, self._words(), self._rows_in)
        everyone = [take for each in listing.visits.values() for take in each.takes]
        for take in everyone if naming_all and not sheet.has("kind") else visit.takes if visit else ():
            sheet.set(sheet.rows[take.index], "visit", take.row.visit)
        return sheet

    def _save_without(self, sheet: Spreadsheet, listing: Listing, takes: Sequence[Take]) -> None:
        rows, order = sheet.rows, date_order(sheet.get(row, "date") for row in sheet.rows)
        sheet.remove([rows[take.index] for take in takes])
        if date_order(sheet.get(row, "date") for row in sheet.rows) != order:  # only they showed which comes first
            for row, recording in zip(rows, listing.rows, strict=True):
                if recording.date:
                    sheet.set(row, "date", recording.date)
        sheet.save()

    def _still_begun(self, listing: Listing) -> list[Recording]:
        return [visit.details for visit in listing.visits.values() if not visit.takes]

    def _keep_begun(self, visits: Sequence[Recording]) -> None:
        if visits:
            store(self._begun, json.dumps([{n: getattr(row, n) for n in _BEGUN_FIELDS} for row in visits]).encode())
        else:
            self._begun.unlink(missing_ok=True)


def _begun_visit(values: dict) -> Recording:
    """Version 0.2.0 kept the consent among the other columns."""
    row = Recording("", "", **values)
    return with_cells(row, row.other_columns)


def _files(rows: Sequence[Recording]) -> set[Path]:
    """A WFDB record is two files."""
    files = {Path(row.location) for row in rows}
    return files | {file.with_suffix(".dat") for file in files if file.suffix == ".hea"}
