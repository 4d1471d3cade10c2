"""Copies of a clinic's recordings under the paper's anonymous names, with the key kept apart."""

import io
import secrets
import shutil
from dataclasses import replace
from os import PathLike
from pathlib import Path

from scipy.io import wavfile

from mvpd_torch.audio import Audio
from mvpd_torch.config import Config
from mvpd_torch.corpus.opening import read_corpus
from mvpd_torch.corpus.recording import Recording, id_key
from mvpd_torch.corpus.sources.mvpd import mvpd_name
from mvpd_torch.corpus.sources.synthetic import MARKER
from mvpd_torch.corpus.tables.table import Row, read_table
from mvpd_torch.dataset.consent import declines
from mvpd_torch.dataset.dataset import Dataset
from mvpd_torch.dataset.entry import Entry
from mvpd_torch.dataset.loading import entries_of, requests_for
from mvpd_torch.dataset.reader import FILES_PER_BATCH, Reader
from mvpd_torch.errors import MvpdError
from mvpd_torch.files import csv_text, write_atomically
from mvpd_torch.progress import progress_bar
from mvpd_torch.reasons import Omission
from mvpd_torch.workflows.inspect import Inspection, inspection

KEY_COLUMNS = ("speaker", "participant", "original", "copy", "digest")
_UNNAMED = ".unnamed"  # holds the copies until everyone's number is settled


def anonymise(
    data: str | PathLike[str], folder: Path, key: Path, config: Config | None = None
) -> tuple[Inspection, int]:
    """Inspect a corpus and copy its usable recordings. Returns the inspection, and how many files were written.

    An existing key is extended: people keep their numbers, and a corrected diagnosis renames the copy.
    """
    config, unnamed = (config or Config()).with_data(data), folder / _UNNAMED
    if key.resolve().is_relative_to(folder.resolve()):
        raise MvpdError(f"--key {key} must lie outside {folder}, or it would be shared with the copies")
    if not key.exists() and folder.exists() and set(folder.iterdir()) - {unnamed}:
        raise MvpdError(f"--copy-to {folder} is not empty; name a new folder, or give the --key that belongs to it")
    rows = list(read_table(key, KEY_COLUMNS).values()) if key.exists() else []
    corpus = read_corpus(config.data, diagnoses="optional")
    try:
        found = inspection(corpus, _read_and_copy(corpus.recordings, unnamed, config.data.channel), config)
        if conflict := next((e for e in found.dataset.excluded if e.reason.kind == Omission.CONFLICT), None):
            raise MvpdError(f"{conflict.recording.path} has two diagnoses ({conflict.reason.detail}); mend one first")
        outdated, wanted = _name_copies(found.dataset, rows)
        if stray := [n for n in (*outdated, *wanted) if not (folder / n).resolve().is_relative_to(folder.resolve())]:
            raise MvpdError(f"{key} names {stray[0]}, which lies outside {folder}")
        # The key comes first, so that no copy is ever without it.
        write_atomically(key, csv_text(KEY_COLUMNS, ([row[column] for column in KEY_COLUMNS] for row in rows)))
        for name in set(outdated) - set(wanted):
            (folder / name).unlink(missing_ok=True)
        missing = sorted(name for name in wanted if not (folder / name).exists())
        for name in missing:
            write_atomically(folder / name, (unnamed / wanted[name]).read_bytes())
            if corpus.synthetic:
                (folder / name).with_name(MARKER).touch()
    finally:
        shutil.rmtree(unnamed, ignore_errors=True)
    return found, len(missing)


def _read_and_copy(recordings: list[Recording], unnamed: Path, channel: int | None) -> list[Entry]:
    """Each accepted recording is written under its digest while its samples are at hand."""
    entries, starts = [], range(0, len(recordings), FILES_PER_BATCH)
    for start in progress_bar("Copying", len(starts), starts):
        some = recordings[start : start + FILES_PER_BATCH]
        clips = Reader(channel, keep_audio=True, quiet=True).read(requests_for(some))
        for clip in clips:
            if clip.audio and clip.reading.properties:
                write_atomically(unnamed / clip.reading.digest, _bare_wav(clip.audio, channel))
        entries += entries_of(some, (clip.reading for clip in clips))
    return entries


def _name_copies(dataset: Dataset, rows: list[Row]) -> tuple[list[str], dict[str, str]]:
    """Brings the key's `rows` up to date. Returns the names that must go, and the digest of each wanted name."""
    by_audio = {(id_key(row["speaker"]), row["digest"]): row for row in rows}
    known = {id_key(row["speaker"]): row["participant"] for row in rows}
    numbers = {v.person: known[v.details.speaker_key] for v in dataset.visits if v.details.speaker_key in known}
    used, names, outdated, wanted = set(known.values()), {row["copy"] for row in rows}, [], {}
    for visit, entry in ((v, entry) for v in dataset.visits for entry in v.entries):
        while visit.person not in numbers:  # random, so that a number tells nothing about the order of visits
            if (number := str(100_000 + secrets.randbelow(900_000))) not in used:
                numbers[visit.person] = number
                used.add(number)
        recording, digest = entry.recording, entry.reading.digest
        if not (row := by_audio.get((recording.speaker_key, digest))):
            rows.append(row := {"copy": "", "digest": digest})
        name = f"{mvpd_name(replace(visit.details, kind=recording.kind), numbers[visit.person])}.wav"
        if Path(row["copy"]).name != name:
            outdated += [row["copy"]] if row["copy"] else []
            places = (name if take == 1 else f"take-{take}/{name}" for take in range(1, len(names) + 2))
            row["copy"] = next(place for place in places if place not in names)
            names.add(row["copy"])
        row |= {"speaker": recording.speaker, "participant": numbers[visit.person], "original": recording.location}
        wanted[row["copy"]] = digest
    declined = {entry.recording.speaker_key for entry in dataset.entries if declines(entry.recording)}
    return outdated + [row["copy"] for row in rows if id_key(row["speaker"]) in declined], wanted


def _bare_wav(audio: Audio, channel: int | None) -> bytes:
    """The exact samples and nothing else: no tag survives."""
    content = io.BytesIO()
    samples = audio.samples[channel - 1] if channel and len(audio.samples) > 1 else audio.samples.T
    pcm = (samples * 32768).clip(-32768, 32767).astype("int16")
    wavfile.write(content, audio.rate, pcm if (pcm == samples * 32768).all() else samples)
    return content.getvalue()
