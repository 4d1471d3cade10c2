"""From the `data` settings to a corpus."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from mvpd_torch.config import VOWEL, DataConfig
from mvpd_torch.corpus.recording import Corpus, Recording
from mvpd_torch.corpus.sources.label_tables import LabelTables
from mvpd_torch.corpus.sources.manifest import UNDATED, Diagnoses, read_manifest
from mvpd_torch.corpus.sources.mapping import Mapping, read_mapping
from mvpd_torch.corpus.sources.mvpd import has_mvpd_names, read_mvpd
from mvpd_torch.corpus.sources.svd import read_svd, svd_tables
from mvpd_torch.corpus.sources.synthetic import MARKER, demo_corpus
from mvpd_torch.corpus.sources.voiced import QUESTIONS, read_voiced, voiced_headers
from mvpd_torch.corpus.tables.cells import read_kind
from mvpd_torch.corpus.tables.table import plain
from mvpd_torch.errors import MissingColumnError, MvpdError
from mvpd_torch.reasons import Omission, Reason

MANIFEST = "manifest.csv"  # a folder that holds one, such as a clinic's, can be named in its place


def read_corpus(config: DataConfig, diagnoses: Diagnoses = "required", needed: Collection[str] = ()) -> Corpus:
    """Every row of the corpus. Rows of a kind that `config` does not ask for are ruled out.

    `needed` are columns that must be there, as `column_named` gives them.
    """
    if config.root == "" or (config.root is None and config.source != "auto"):
        raise MvpdError("no data was named: give --data PATH or data.root=PATH")
    kinds = [read_kind(str(kind)) for kind in config.kinds] if config.kinds else None
    root = demo_corpus(kinds or ()) if config.root is None else Path(config.root).expanduser()
    if not root.exists():
        raise MvpdError(f"{root}: there is no such file or folder")
    source = _recognise(root) if config.source == "auto" else config.source
    if source == "manifest":
        root = root / MANIFEST if root.is_dir() else root
        corpus = read_manifest(root, _mapping(config), diagnoses, needed, _path(config.audio))
    elif config.audio:
        raise MvpdError(f"--audio says where a manifest's files are, but {root} is no manifest")
    else:
        kinds = kinds or [VOWEL]
        corpus = _read_folder(source, root, kinds, _path(config.labels))
        if lacking := [name for name in needed if name not in corpus.columns]:
            known = sorted(corpus.columns - {"path", "speaker", "kind", "visit"})
            raise MissingColumnError(f"{root} has no column {lacking[0]}; its columns are {', '.join(known)}", lacking)

    recordings = [_of_kinds(recording, kinds) for recording in corpus.recordings]
    if all(recording.ruled_out for recording in recordings):
        cause = f" ({recordings[0].path}: {recordings[0].ruled_out})" if recordings else ""
        raise MvpdError(f"{root} lists no recording that can be used{cause}")
    folders = {Path(recording.location).parent for recording in recordings}
    synthetic = any((folder / MARKER).exists() for folder in folders)
    return replace(corpus, recordings=recordings, synthetic=synthetic, text=config.text or corpus.text)


def column_named(name: str, config: DataConfig) -> str:
    """Our own name for a heading such as `Gender`, or else the name as it was given."""
    return _mapping(config).columns.get(plain(name)) or (plain(name) if plain(name) in QUESTIONS else name)


def _mapping(config: DataConfig) -> Mapping:
    return read_mapping(Path(config.mapping).expanduser()) if config.mapping else Mapping()


def _path(text: str | None) -> Path | None:
    return Path(text).expanduser() if text else None


def _read_folder(source: str, root: Path, kinds: list[str], labels: Path | None) -> Corpus:
    if source == "svd":
        corpus = read_svd(root if root.is_dir() else root.parent, LabelTables("svd", labels), kinds)
    else:
        corpus = read_voiced(root, LabelTables("voiced", labels)) if source == "voiced" else read_mvpd(root)
    if len(kinds) == 1:
        return corpus
    # As in a manifest with a `kind` column, a speaker's recordings of one date are a visit.
    recordings = [replace(recording, visit=recording.date or UNDATED) for recording in corpus.recordings]
    return replace(corpus, recordings=recordings, columns=corpus.columns | {"visit"})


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
    return found[0] if found else "manifest" if (root / MANIFEST).is_file() and not has_mvpd_names(root) else "mvpd"
