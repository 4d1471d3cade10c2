"""Who is who, and which files hold the same recording. It is settled once, before any row is left out."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date

import numpy as np

from mvpd_torch.audio.duplicates.search import Duplicate, find_duplicates
from mvpd_torch.corpus.recording import Recording
from mvpd_torch.dataset.entry import Entry

# For recordings from format 1, which have no fingerprint. The outlines of copies at another gain or rate differ by
# about 0.1 dB, and SVD's closest two recordings by 2 dB. Under one ID, a looser limit also admits a lossy pair.
OUTLINE_DB, SAME_SPEAKER_OUTLINE_DB = 0.4, 1.5

AGE_SLACK_YEARS = 2  # an age may be rounded either way, or copied from last year's visit
UNDATED_YEARS = 10  # two visits of unknown dates may lie this far apart


@dataclass(frozen=True)
class Identity:
    """Each list runs over the entries."""

    persons: list[str]  # one name for all who are linked through an ID or through their audio
    originals: list[int]  # one number for the same recording, in any format
    families: list[int]  # the same, with cropped copies too
    duplicates: list[Duplicate]


def identify(entries: Sequence[Entry]) -> Identity:
    duplicates = sorted({*_same_samples(entries), *_same_fingerprints(entries), *_same_outlines(entries)})
    keys = [entry.recording.speaker_key for entry in entries]
    first: dict[str, int] = {}
    same_id = [(first.setdefault(key, index), index) for index, key in enumerate(keys)]
    pairs = [(pair.first, pair.second) for pair in duplicates]
    components = _components(len(entries), pairs + same_id)
    names = {component: key for key, component in sorted(zip(keys, components, strict=True), reverse=True)}
    originals = _components(len(entries), [(pair.first, pair.second) for pair in duplicates if pair.whole])
    return Identity([names[c] for c in components], originals, _components(len(entries), pairs), duplicates)


def cannot_be_one_person(first: Recording, second: Recording) -> bool:
    """Whether the rows differ in sex, or in age by more than their dates explain."""
    if first.sex and second.sex and first.sex != second.sex:
        return True
    if first.age is None or second.age is None:
        return False
    if not (first.date and second.date):
        return abs(second.age - first.age) > UNDATED_YEARS
    years = (date.fromisoformat(second.date) - date.fromisoformat(first.date)).days / 365.25
    return abs(second.age - first.age - years) > AGE_SLACK_YEARS


def speaker_conflicts(recordings: Iterable[Recording]) -> list[str]:
    """A line for each speaker ID that may stand for two people, or that is spelled in two ways."""
    by_key = defaultdict(list)
    for recording in recordings:
        if not recording.ruled_out:
            by_key[recording.speaker_key].append(recording)
    lines = []
    for rows in by_key.values():
        values = {name: sorted({getattr(row, name) for row in rows} - {None}) for name in ("speaker", "sex", "age")}
        years = [int(row.date[:4]) for row in rows if row.date] or [0]
        if values["age"] and values["age"][-1] - values["age"][0] <= max(years) - min(years) + (years != [0]):
            del values["age"]  # the dates explain it
        differing = [f"{name} {' or '.join(map(str, found))}" for name, found in values.items() if len(found) > 1]
        if differing:
            lines.append(f"speaker {rows[0].speaker}: {'; '.join(differing)}")
    return lines


def _same_samples(entries: Sequence[Entry]) -> list[Duplicate]:
    """Refused files link nobody: the same silence may stand in for anyone's missing recording."""
    first: dict[str, int] = {}
    pairs = [(first.setdefault(e.reading.digest, i), i) for i, e in enumerate(entries) if e.reading.properties]
    return [Duplicate(a, b, whole=True) for a, b in pairs if a != b]


def _same_fingerprints(entries: Sequence[Entry]) -> list[Duplicate]:
    distinct = {(entry.reading.digest, entry.recording.kind): index for index, entry in enumerate(entries)}
    owners = [index for index in sorted(distinct.values()) for _ in entries[index].reading.fingerprints]
    found = find_duplicates(
        [take for index in sorted(distinct.values()) for take in entries[index].reading.fingerprints]
    )
    whole_takes: dict[tuple[int, int], int] = defaultdict(int)
    for pair in found:
        whole_takes[owners[pair.first], owners[pair.second]] += pair.whole
    takes = [len(entry.reading.fingerprints) for entry in entries]
    return [Duplicate(a, b, takes[a] == takes[b] <= count) for (a, b), count in whole_takes.items() if a != b]


def _same_outlines(entries: Sequence[Entry]) -> list[Duplicate]:
    known = {index: entry.reading.properties for index, entry in enumerate(entries) if entry.reading.properties}
    if all(entries[index].reading.fingerprints for index in known):
        return []
    from scipy.spatial import KDTree

    indices = list({properties.digest: index for index, properties in known.items()}.values())
    # 0.4 in the last coordinate is 40 ms of duration.
    points = np.array([[*known[index].outline, 10 * np.ptp(known[index].spans[0])] for index in indices])
    old = [place for place, index in enumerate(indices) if not entries[index].reading.fingerprints]
    distances, nearest = KDTree(points).query(points[old], 4, p=np.inf, distance_upper_bound=SAME_SPEAKER_OUTLINE_DB)
    duplicates = []
    for row, column in zip(*np.isfinite(distances).nonzero(), strict=True):
        a, b = sorted([indices[old[row]], indices[nearest[row, column]]])
        relisted = entries[a].reading.fingerprints or entries[b].reading.fingerprints
        same_id = entries[a].recording.speaker_key == entries[b].recording.speaker_key
        if a != b and (distances[row, column] <= OUTLINE_DB or (relisted and same_id)):
            duplicates.append(Duplicate(a, b, whole=True))
    return duplicates


def _components(count: int, pairs: list[tuple[int, int]]) -> list[int]:
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    ends = np.array(pairs, dtype=np.int32).reshape(-1, 2).T
    return connected_components(coo_array((np.ones(len(pairs)), ends), (count, count)), directed=False)[1].tolist()
