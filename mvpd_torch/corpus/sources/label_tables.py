"""The model-labelled tables that sort SVD's and VOICED's diagnoses into the paper's groups."""

from pathlib import Path

from mvpd_torch.corpus.recording import DIAGNOSIS_CODES
from mvpd_torch.corpus.tables.table import plain, read_table
from mvpd_torch.errors import MvpdError

GROUPS, SESSIONS = "diagnosis-groups.csv", "svd-excluded-sessions.csv"


class LabelTables:
    """The packaged tables, each replaced by the file of the same name in `override` if there is one."""

    def __init__(self, corpus: str, override: Path | None) -> None:
        given = {name: override / name for name in (GROUPS, SESSIONS) if override and (override / name).is_file()}
        if override and not given:
            raise MvpdError(f"data.labels: {override} must be a folder that holds {GROUPS} or {SESSIONS}")
        groups, sessions = (given.get(name, Path(__file__).parents[1] / "labels" / name) for name in (GROUPS, SESSIONS))
        self._groups = {}
        for number, row in read_table(groups, ("corpus", "diagnosis", "group", "reason")).items():
            if plain(row["group"]) not in (*DIAGNOSIS_CODES.values(), "excluded"):
                raise MvpdError(f"{groups}, row {number}: {row['group']!r} is neither a diagnosis nor excluded")
            if plain(row["corpus"]) == corpus:
                self._groups[plain(row["diagnosis"])] = plain(row["group"]), row["reason"]
        self.excluded_sessions = {
            row["session"]: row["reason"] for row in read_table(sessions, ("session", "reason")).values()
        }

    def group(self, diagnosis: str) -> tuple[str, str]:
        """The group or "excluded", and the reason. An unknown diagnosis raises ValueError."""
        if plain(diagnosis) not in self._groups:
            raise ValueError(f"the diagnosis {diagnosis!r} is not in {GROUPS}; add it to a copy (data.labels)")
        return self._groups[plain(diagnosis)]
