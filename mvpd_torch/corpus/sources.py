"""From the `data` settings to a corpus."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from mvpd_torch.config import DataConfig
from mvpd_torch.corpus.label_tables import LabelTables
from mvpd_torch.corpus.manifest import read_manifest
from mvpd_torch.corpus.mapping import Mapping, read_mapping
from mvpd_torch.corpus.mvpd import read_mvpd
from mvpd_torch.corpus.recording import Corpus, Recording, speaker_key
from mvpd_torch.corpus.screening import screen_controls
from mvpd_torch.corpus.svd import read_svd, svd_tables
from mvpd_torch.corpus.synthetic import MARKER, demo_corpus
from mvpd_torch.corpus.voiced import read_voiced, voiced_headers
from mvpd_torch.errors import MvpdError


def read_corpus(config: DataConfig) -> Corpus:
    if config.root == "" or (config.root is None and config.source != "auto"):
        raise MvpdError("no data was named: give --data PATH or data.root=PATH")
    root = demo_corpus() if config.root is None else Path(config.root).expanduser()
    if not root.exists():
        raise MvpdError(f"{root}: there is no such file or folder")
    source = _recognise(root) if config.source == "auto" else config.source
    labels = Path(config.labels).expanduser() if config.labels else None
    if source == "manifest":
        corpus = read_manifest(root, read_mapping(Path(config.mapping).expanduser()) if config.mapping else Mapping())
    elif source == "svd":
        corpus = read_svd(root if root.is_dir() else root.parent, LabelTables("svd", labels))
    elif source == "voiced":
        corpus = read_voiced(root, LabelTables("voiced", labels))
    else:
        corpus = read_mvpd(root)
    if not corpus.recordings:
        raise MvpdError(f"{root} lists no recording that can be used")
    folders = {Path(recording.file).parent for recording in corpus.recordings}
    corpus = replace(corpus, synthetic=any((folder / MARKER).exists() for folder in folders))
    return screen_controls(corpus) if config.screen_controls else corpus


def speaker_conflicts(recordings: list[Recording]) -> list[str]:
    """A line for each speaker ID that may stand for two people, or that is spelled in two ways."""
    by_key = defaultdict(list)
    for recording in recordings:
        by_key[speaker_key(recording.speaker)].append(recording)
    lines = []
    for takes in by_key.values():
        values = {name: sorted({getattr(take, name) for take in takes} - {None}) for name in ("speaker", "sex", "age")}
        years = [int(take.date[:4]) for take in takes if take.date] or [0]
        if values["age"] and values["age"][-1] - values["age"][0] <= max(years) - min(years) + (years != [0]):
            del values["age"]  # the dates explain it
        differing = [f"{name} {' or '.join(map(str, found))}" for name, found in values.items() if len(found) > 1]
        if differing:
            lines.append(f"speaker {takes[0].speaker}: {'; '.join(differing)}")
    return lines


def _recognise(root: Path) -> str:
    if not root.is_dir():
        return "svd" if svd_tables(root) else "manifest"
    found = [name for name, signs in (("svd", svd_tables), ("voiced", voiced_headers)) if signs(root)]
    if len(found) > 1:
        raise MvpdError(f"{root} holds both SVD and VOICED: name the folder of one")
    return found[0] if found else "mvpd"
