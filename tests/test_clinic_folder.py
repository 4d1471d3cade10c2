"""The clinic's folder stays an ordinary manifest, whoever else edits it."""

import csv
import io
import os
from concurrent.futures import ThreadPoolExecutor
from datetime import date

import numpy as np
import pytest
from scipy.stats import ttest_ind

from mvpd_torch import MvpdError
from mvpd_torch.clinic.change import Series, change
from mvpd_torch.clinic.folder import Folder
from mvpd_torch.clinic.people import Person, Visit, person_key
from mvpd_torch.clinic.teaching import outgrown
from mvpd_torch.config import DataConfig
from mvpd_torch.corpus.opening import read_corpus
from mvpd_torch.corpus.recording import Recording
from mvpd_torch.dataset.visits import group_into_visits
from tests.helpers import contents

FROM_EXCEL = (
    "\ufeffVoice clinic;;;;;\r\n"
    "File;Patient ID;Diagnosis;Age (years);Date;Notes\r\n"
    'a.wav;0412;bn;47,5;25/03/2024;"hoarse; since\nMay"\r\n'
    ";;;;;a remark between the rows\r\n"
    "b.wav;0412;no;48;01/02/2025;=SUM(A1)\r\n"
    "c.wav;Zoë;;30;01/02/2025;\r\n"
    "d.wav;Zoë;;30;01/02/2025;second\r\n"
)


def add(folder, visit, content, kinds=("a",)):
    folder.add_take(visit.key, content, ".wav", kinds, "USB", False)


def rows(folder):
    mapping = folder.mapping and str(folder.mapping)
    return read_corpus(DataConfig(root=str(folder.manifest), mapping=mapping), "optional").recordings


def grid(text):
    return list(csv.reader(io.StringIO(text, newline=None), delimiter=";"))


@pytest.fixture
def edited(tmp_path):
    (tmp_path / "manifest.csv").write_bytes(FROM_EXCEL.encode())
    for name in "abcd":
        (tmp_path / f"{name}.wav").write_bytes(name.encode())
    return Folder(tmp_path)


def test_a_manifest_from_excel_loses_nothing_and_its_visits_stay_apart(edited):
    keys = set(edited.listing().visits)
    add(edited, edited.begin_visit("412", {"age": 49.5, "date": "2025-06-01"}, new=False), b"new", ["a", "speech"])
    written = edited.manifest.read_bytes().decode()
    assert written.startswith("\ufeff") and written.endswith("\r\n") and ";49,5;" in written
    assert [line[:6] for line in grid(written)[:7]] == grid(FROM_EXCEL)
    assert group_into_visits(rows(edited)) == [[0], [1], [2], [3], [4, 5]] and keys < set(edited.listing().visits)
    assert [len(person.visits) for person in edited.listing().people.values()] == [3, 2]


def test_a_clinics_own_headings_are_kept(tmp_path):
    (tmp_path / "mapping.yaml").write_text("columns: {Datei: path, Nr: speaker, Befund: diagnosis, Geschlecht: sex}")
    (tmp_path / "manifest.csv").write_text("Datei\tNr\tBefund\na.wav\t1\t\n")
    folder = Folder(tmp_path)
    folder.correct(next(iter(folder.listing().visits)), {"diagnosis": "benign", "sex": "f"})
    assert [(row.diagnosis, row.sex) for row in rows(folder)] == [("benign", "f")]


def test_erasing_the_row_that_shows_the_order_of_dates_keeps_the_others_right(edited):
    edited.erase(person_key("412"))
    assert [(row.speaker, row.date) for row in rows(edited)] == [("Zoë", "2025-02-01")] * 2
    assert "a remark" in edited.manifest.read_text() and sorted(f.name for f in edited.path.glob("*.wav")) == [
        "c.wav",
        "d.wav",
    ]


def test_erasing_spares_files_outside_the_folder_and_those_of_other_people(tmp_path):
    folder = Folder(tmp_path / "clinic")
    files = [tmp_path / "outside.wav", folder.path / "shared.wav", folder.path / "own.wav"]
    for file in files:
        file.write_bytes(b"x")
    folder.manifest.write_text("path,speaker\n../outside.wav,A\nshared.wav,A\nown.wav,A\nshared.wav,B\n")
    folder.erase(person_key("A"))
    assert [file.exists() for file in files] == [True, True, False] and [row.speaker for row in rows(folder)] == ["B"]


def test_removing_a_take_keeps_what_only_its_row_said(tmp_path):
    (tmp_path / "manifest.csv").write_text(
        "path,speaker,visit,diagnosis,notes\na.wav,A,1,benign,left fold\nb.wav,A,1,,\n"
    )
    folder = Folder(tmp_path)
    for _ in range(2):
        visit = folder.remove_take(next(iter(folder.listing().takes)))
        details = folder.listing().visit(visit.key).details
        assert (details.diagnosis, details.other_columns["notes"]) == ("benign", "left fold")
    add(folder, visit, b"again")
    assert [(row.diagnosis, row.visit) for row in rows(folder)] == [("benign", "1")]
    assert "left fold" in folder.manifest.read_text() and not (tmp_path / "begun.json").exists()


def test_servers_that_write_at_once_lose_nothing(tmp_path):
    def work(number):
        folder = Folder(tmp_path)
        visit = folder.begin_visit(f"P{number}", {}, new=True)
        for take in range(4):
            add(folder, visit, f"{number} {take}".encode())
        folder.correct(visit.key, {"age": float(number)})

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(work, range(6)))
    found = sorted((row.speaker, row.age, (tmp_path / row.path).read_text()) for row in rows(Folder(tmp_path)))
    assert found == [(f"P{number}", number, f"{number} {take}") for number in range(6) for take in range(4)]


def test_ids_are_never_paths_or_formulas_and_files_are_private(tmp_path):
    before, names = os.umask(0o022), ["../../x", "=1+1", 'a,"b"', "CON"]
    try:
        folder = Folder(tmp_path / "clinic")
        for name in names:
            folder.add_take(folder.begin_visit(name, {}, new=True).key, name.encode(), "./../x", ["a"], "@mic", False)
    finally:
        os.umask(before)
    assert [(row.speaker, row.device) for row in rows(folder)] == [(name, "@mic") for name in names]
    assert ",=" not in folder.manifest.read_text() and ",@" not in folder.manifest.read_text()
    assert all(row.path.replace("/", "").isalnum() for row in rows(folder))
    assert {path.stat().st_mode & 0o077 for path in tmp_path.rglob("*")} == {0}


def test_a_take_that_is_sent_twice_is_kept_once_and_never_for_two_people(tmp_path):
    folder = Folder(tmp_path)
    first, second = (folder.begin_visit(name, {}, new=True) for name in "AB")
    for _ in range(2):
        add(folder, first, b"same")
    with pytest.raises(MvpdError, match="already in a visit of A"):
        add(folder, second, b"same")
    assert len(rows(folder)) == 1


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        (".~lock.manifest.csv#", b"", "open in a spreadsheet"),
        ("manifest.csv", FROM_EXCEL[1:].encode("cp1252"), "CSV UTF-8"),
        ("manifest.csv", FROM_EXCEL.replace(";30;", ";thirty;").encode(), "thirty"),
    ],
)
def test_a_manifest_that_is_open_or_faulty_is_left_alone(edited, name, content, message):
    visit = next(iter(edited.listing().visits.values()))
    (edited.path / name).write_bytes(content)
    before = contents(edited.path)
    for attempt in (lambda: add(edited, visit, b"new"), lambda: edited.erase(visit.person_key)):
        with pytest.raises(MvpdError, match=message):
            attempt()
    assert contents(edited.path) == before | {".manifest.lock": b""}


def test_a_workbook_is_not_passed_over(tmp_path):
    (tmp_path / "manifest.xlsx").touch()
    with pytest.raises(MvpdError, match="CSV UTF-8"):
        Folder(tmp_path)


def test_a_change_is_marked_only_beyond_the_variation_between_takes():
    random, marks = np.random.default_rng(0), {0: [], 8: []}
    for shift in [0, 8] * 400:
        earlier, later = random.normal(size=3), random.normal(shift, size=random.integers(1, 4))
        found = change(Series(earlier.mean(), list(earlier)), Series(later.mean(), list(later)))
        beyond_range = abs(later.mean() - earlier.mean()) > max(np.ptp(earlier), np.ptp(later))
        assert found.marked == (ttest_ind(earlier, later).pvalue < 0.05 and beyond_range)
        marks[shift].append(found.marked)
    assert np.mean(marks[0]) < 0.07 and np.mean(marks[8]) > 0.9
    assert not change(Series(0, [0]), Series(100, [100])).marked


def test_a_growing_model_is_fitted_anew_each_time_it_has_grown_by_half():
    assert [size + 1 for size in range(10, 100) if outgrown(size, 1)] == [12, 18, 26, 39, 58, 87]


def test_someone_who_comes_twice_a_year_grows_older():
    days = ("2024-01-01", "2024-07-01")
    person = Person([Visit(Recording("", "", "P1", age=40, date=day), []) for day in days])
    assert person.age_on(date(2025, 1, 2)) == 41 and person.age_on(date(2024, 12, 1)) == 40
