"""Copies of a clinic's recordings under the paper's anonymous names, with the key kept apart."""

import io
import secrets
from pathlib import Path

from scipy.io import wavfile

from mvpd_torch.audio import decode
from mvpd_torch.cohort import speaker_groups
from mvpd_torch.corpus.mvpd import mvpd_name
from mvpd_torch.corpus.recording import speaker_key
from mvpd_torch.corpus.synthetic import MARKER
from mvpd_torch.corpus.table import read_table
from mvpd_torch.errors import MvpdError
from mvpd_torch.files import csv_text, write_atomically
from mvpd_torch.progress import progress_bar
from mvpd_torch.workflows.inspection import Inspection

KEY_COLUMNS = ("speaker", "participant", "original", "copy", "digest")


def anonymise(found: Inspection, folder: Path, key: Path, channel: int | None) -> int:
    """Copy the accepted recordings, and return how many files were written.

    An existing key is extended: people keep their numbers, and a corrected diagnosis renames the copy.
    """
    if key.resolve().is_relative_to(folder.resolve()):
        raise MvpdError(f"--key {key} must lie outside {folder}, or it would be shared with the copies")
    if not key.exists() and folder.exists() and any(folder.iterdir()):
        raise MvpdError(f"--copy-to {folder} is not empty; name a new folder, or give the --key that belongs to it")
    for first, second in found.duplicates():
        if first.diagnosis != second.diagnosis:
            raise MvpdError(f"{first.path} and {second.path} are the same audio with two diagnoses; mend one first")
    entries = list(read_table(key, KEY_COLUMNS).values()) if key.exists() else []
    by_audio = {(speaker_key(entry["speaker"]), entry["digest"]): entry for entry in entries}
    groups = speaker_groups(found.accepted, found.facts).tolist()
    known = {speaker_key(entry["speaker"]): entry["participant"] for entry in entries}
    speakers = [speaker_key(recording.speaker) for recording in found.accepted]
    numbers = {group: known[speaker] for group, speaker in zip(groups, speakers, strict=True) if speaker in known}
    used, names = set(known.values()), {entry["copy"] for entry in entries}

    outdated, wanted = [], {}
    for recording, facts, group, speaker in zip(found.accepted, found.facts, groups, speakers, strict=True):
        while group not in numbers:  # random, so that a number tells nothing about the order of visits
            if (number := str(100_000 + secrets.randbelow(900_000))) not in used:
                numbers[group] = number
                used.add(number)
        entry = by_audio.setdefault((speaker, facts.digest), {"copy": "", "digest": facts.digest})
        name = f"{mvpd_name(recording, numbers[group])}.wav"
        if Path(entry["copy"]).name != name:
            outdated += [entry["copy"]] * bool(entry["copy"])
            places = (name if take == 1 else f"take-{take}/{name}" for take in range(1, len(names) + 2))
            entry["copy"] = next(place for place in places if place not in names)
            names.add(entry["copy"])
        entry |= {"speaker": recording.speaker, "participant": numbers[group], "original": recording.file}
        wanted[entry["copy"]] = recording.file

    if stray := [
        name for name in (*outdated, *wanted) if not (folder / name).resolve().is_relative_to(folder.resolve())
    ]:
        raise MvpdError(f"{key} names {stray[0]}, which lies outside {folder}")
    # The key comes first, so that no copy is ever without it.
    write_atomically(key, csv_text(KEY_COLUMNS, ([entry[c] for c in KEY_COLUMNS] for entry in by_audio.values())))
    for name in set(outdated) - set(wanted):
        (folder / name).unlink(missing_ok=True)
    missing = {name: file for name, file in wanted.items() if not (folder / name).exists()}
    for name in progress_bar("Copying", len(missing), sorted(missing)):
        write_atomically(folder / name, _bare_wav(Path(missing[name]), channel))
        if found.corpus.synthetic:
            (folder / name).with_name(MARKER).touch()
    return len(missing)


def _bare_wav(file: Path, channel: int | None) -> bytes:
    """The exact samples and nothing else: no tag survives."""
    audio, content = decode(file), io.BytesIO()
    samples = audio.samples[channel - 1] if channel and len(audio.samples) > 1 else audio.samples.T
    pcm = (samples * 32768).clip(-32768, 32767).astype("int16")
    wavfile.write(content, audio.rate, pcm if (pcm == samples * 32768).all() else samples)
    return content.getvalue()
