"""A clinic's own words for columns, diagnoses, sexes and consent, on top of the built-in ones."""

from dataclasses import dataclass, field
from pathlib import Path

import yaml

from mvpd_torch.corpus.recording import COLUMNS, CONSENTED, DIAGNOSIS_CODES
from mvpd_torch.corpus.tables.table import plain
from mvpd_torch.errors import MvpdError

_BUILT_IN = {
    "columns": {name: name for name in COLUMNS}
    | dict.fromkeys(("file", "filename", "filepath"), "path")
    | dict.fromkeys(("speakerid", "patientid", "participant", "participantid"), "speaker")
    | {"gender": "sex", "ethnicity": "race", "ageyears": "age", "recordingdate": "date"}
    | dict.fromkeys(("starts", "startsec", "startseconds"), "start")
    | dict.fromkeys(("ends", "endsec", "endseconds"), "end")
    | dict.fromkeys(("consented", "consentgiven", "consentyn", "informedconsent", "researchconsent"), "consent"),
    "diagnoses": DIAGNOSIS_CODES | {name: name for name in DIAGNOSIS_CODES.values()},
    "sexes": dict.fromkeys(("f", "female", "w", "woman"), "f")
    | dict.fromkeys(("m", "male", "man"), "m")
    | dict.fromkeys(("x", "other", "diverse", "nonbinary"), ""),
    "consents": dict.fromkeys(("yes", "y", "true", "1", "consented", "given", "granted", "agreed", "signed"), CONSENTED)
    | dict.fromkeys(("ya", "ja", "oui", "si", "sí", "sì", "sim", "wahr", "vrai"), CONSENTED)
    | {"no": "no"},
}


@dataclass(frozen=True)
class Mapping:
    """Each table is keyed by the `plain` form of a word."""

    columns: dict[str, str] = field(default_factory=_BUILT_IN["columns"].copy)
    diagnoses: dict[str, str] = field(default_factory=_BUILT_IN["diagnoses"].copy)
    sexes: dict[str, str] = field(default_factory=_BUILT_IN["sexes"].copy)
    consents: dict[str, str] = field(default_factory=_BUILT_IN["consents"].copy)
    dates: str | None = None  # "day-first" or "month-first"


def read_mapping(path: Path) -> Mapping:
    try:
        # BaseLoader keeps every value as text: to YAML, the code `no` would otherwise mean false.
        given = yaml.load(path.read_bytes(), yaml.BaseLoader) or {}
    except (OSError, yaml.YAMLError) as error:
        raise MvpdError(f"cannot read the mapping {path}: {error}") from error
    if not isinstance(given, dict) or set(given) - {*_BUILT_IN, "dates"}:
        raise MvpdError(f"{path}: a mapping has only the sections columns, diagnoses, sexes, consents and dates")
    if given.get("dates") not in (None, "day-first", "month-first"):
        raise MvpdError(f"{path}: dates must be day-first or month-first")
    tables = {}
    for section, built_in in _BUILT_IN.items():
        entries = given.get(section) or {}
        if not isinstance(entries, dict):
            raise MvpdError(f"{path}: {section} needs lines of the form `your word: our word`")
        own: dict[str, str] = {}
        for theirs, ours in entries.items():
            meant = built_in.get(plain(str(ours)))
            if meant is None:
                known = ", ".join(filter(None, dict.fromkeys(built_in.values())))
                raise MvpdError(f"{path}: {theirs!r} maps to {ours!r}, which is none of {known}")
            if own.setdefault(plain(theirs), meant) != meant:
                raise MvpdError(f"{path}: {theirs!r} differs from another entry only in case or punctuation")
            own[plain(theirs)] = meant
        # A column that the user names replaces any other that would stand for the same thing.
        kept = {k: v for k, v in built_in.items() if section != "columns" or v not in own.values()}
        tables[section] = kept | own
    return Mapping(**tables, dates=given.get("dates"))
