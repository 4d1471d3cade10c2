"""From the `data` settings to a corpus."""

from dataclasses import replace
from pathlib import Path

from mvpd_torch.config import VOWEL, DataConfig
from mvpd_torch.corpus.recording import Corpus, Recording
from mvpd_torch.corpus.sources.label_tables import LabelTables
from mvpd_torch.corpus.sources.manifest import UNDATED, Diagnoses, read_manifest
from mvpd_torch.corpus.sources.mapping import Mapping, read_mapping
from mvpd_torch.corpus.sources.mvpd import read_mvpd
from mvpd_torch.corpus.sources.svd import read_svd, svd_tables
from mvpd_torch.corpus.sources.synthetic import MARKER, demo_corpus
from mvpd_torch.corpus.sources.voiced import read_voiced, voiced_headers
from mvpd_torch.corpus.tables.cells import read_kind
from mvpd_torch.errors import MvpdError
from mvpd_torch.reasons import Omission, Reason


def read_corpus(config: DataConfig, diagnoses: Diagnoses = "required") -> Corpus:
    """Every row of the corpus. Rows of a kind that `config` does not ask for are ruled out."""
    if config.root == "" or (config.root is None and config.source != "auto"):
        raise MvpdError("no data was named: give --data PATH or data.root=PATH")
    kinds = [read_kind(str(kind)) for kind in config.kinds] if config.kinds else None
    root = demo_corpus(kinds or ()) if config.root is None else Path(config.root).expanduser()
    if not root.exists():
        raise MvpdError(f"{root}: there is no such file or folder")
    source = _recognise(root) if config.source == "auto" else config.source
    if source == "manifest":
        mapping = read_mapping(Path(config.mapping).expanduser()) if config.mapping else Mapping()
        corpus = read_manifest(root, mapping, diagnoses)
    else:
        kinds = kinds or [VOWEL]
        corpus = _read_folder(source, root, kinds, Path(config.labels).expanduser() if config.labels else None)

    recordings = [_of_kinds(recording, kinds) for recording in corpus.recordings]
    if all(recording.ruled_out for recording in recordings):
        cause = f" ({recordings[0].path}: {recordings[0].ruled_out})" if recordings else ""
        raise MvpdError(f"{root} lists no recording that can be used{cause}")
    folders = {Path(recording.location).parent for recording in recordings}
    return replace(corpus, recordings=recordings, synthetic=any((folder / MARKER).exists() for folder in folders))


def _read_folder(source: str, root: Path, kinds: list[str], labels: Path | None) -> Corpus:
    if source == "svd":
        corpus = read_svd(root if root.is_dir() else root.parent, LabelTables("svd", labels), kinds)
    else:
        corpus = read_voiced(root, LabelTables("voiced", labels)) if source == "voiced" else read_mvpd(root)
    if len(kinds) == 1:
        return corpus
    # As in a manifest with a `kind` column, a speaker's recordings of one date are a visit.
    recordings = [replace(recording, visit=recording.date or UNDATED) for recording in corpus.recordings]
    return Corpus(recordings, corpus.columns | {"visit"})


def _of_kinds(recording: Recording, kinds: list[str] | None) -> Recording:
    if recording.ruled_out or kinds is None or recording.kind in kinds:
        return recording
    return replace(recording, ruled_out=Reason(Omission.UNUSED_KIND, f"{recording.kind} is not in data.kinds"))


def _recognise(root: Path) -> str:
    if not root.is_dir():
        return "svd" if svd_tables(root) else "manifest"
    found = [name for name, signs in (("svd", svd_tables), ("voiced", voiced_headers)) if signs(root)]
    if len(found) > 1:
        raise MvpdError(f"{root} holds both SVD and VOICED: name the folder of one")
    return found[0] if found else "mvpd"
