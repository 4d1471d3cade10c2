import re
import zipfile

import openpyxl
import pytest

from mvpd_torch.config import DataConfig
from mvpd_torch.corpus.opening import read_corpus
from mvpd_torch.corpus.sources.svd import svd_tables
from mvpd_torch.corpus.tables import table
from mvpd_torch.corpus.tables.table import SURPLUS, read_table
from mvpd_torch.errors import MvpdError

HEADER = ["path", "speaker", "diagnosis", "age"]
NAMES = {name: name for name in [*HEADER, "rsi"]}
ROWS = [["a.wav", "1", "benign", "40"], ["b.wav", "1", "benign", "40"]]
SVD = "AufnahmeID,AufnahmeTyp,AufnahmeDatum,Diagnose,SprecherID,Geburtsdatum,Geschlecht,Pathologien\n"
SESSION = "9001,n,2001-05-05,,7,1960-05-06,w,\n"


def workbook(*sheets, merge=()):
    book = openpyxl.Workbook()
    for number, rows in enumerate(sheets):
        sheet = book.create_sheet(f"More{number}") if number else book.active
        for row in rows:
            sheet.append(row)
    for cells in merge:
        book.active.merge_cells(cells)
    return book


@pytest.fixture
def read(tmp_path):
    """Reads text or a workbook, with any replacements in the workbook's XML, as a dictionary for each row."""

    def read(content, *edits, names=NAMES):
        path = tmp_path / ("m.csv" if isinstance(content, str) else "m.xlsx")
        if isinstance(content, str):
            path.write_text(content)
        else:
            content.save(tmp_path / "saved")
            with zipfile.ZipFile(tmp_path / "saved") as saved, zipfile.ZipFile(path, "w") as edited:
                for name in saved.namelist():
                    xml = saved.read(name).decode()
                    for pattern, replacement in edits:
                        xml = re.sub(pattern, replacement, xml)
                    edited.writestr(name, xml)
        rows = list(read_table(path, HEADER[:3], names).values())
        assert not any(row.pop(SURPLUS) for row in rows)
        return rows

    return read


def values(rows):
    return [list(row.values()) for row in rows]


@pytest.mark.parametrize(
    ("rows", "merge"),
    [
        ([HEADER, ROWS[0], ["b.wav"]], ["B2:B3", "C2:C3", "D2:D3"]),
        ([["Diagnosis"], HEADER, *ROWS], ["A1:H1"]),
        ([HEADER, ROWS[0], [], ["b.wav", "1", None, 40]], ["C2:C9"]),
        ([HEADER, ROWS[0], [], ROWS[1]], ["A2:A3", "B2:B3", "C2:C3", "D2:D3"]),
        ([[*HEADER[:3], "Details"], [None, None, None, "Age"], *ROWS], ["A1:A2", "B1:B2", "C1:C2"]),
        ([HEADER, *ROWS], ["D1:E1", "D2:F2"]),
    ],
    ids=["down", "title", "over empty rows", "tall rows", "header of two rows", "wide column"],
)
def test_merged_cells_give_the_plain_table(rows, merge, read):
    assert values(read(workbook(rows, merge=merge))) == ROWS


def test_a_value_merged_across_belongs_to_each_column(read):
    assert read(workbook([[*HEADER, "rsi"], ROWS[0]], merge=["D2:E2"]))[0]["rsi"] == "40"


def test_two_values_under_a_merged_heading_are_ambiguous(read):
    with pytest.raises(MvpdError, match=r"row 2.*under age; give each column a heading"):
        read(workbook([HEADER, [*ROWS[0], 41]], merge=["D1:E1"]))


def test_formulas(read):
    def stored(value, kind="n"):
        return r'<c r="D2"><f>(.*?)</f><v ?(/>|></v>)', rf'<c r="D2" t="{kind}"><f>\1</f><v>{value}</v>'

    book, calculated = workbook([HEADER, [*ROWS[0][:3], "=20+20"]]), ('fullCalcOnLoad="1"', "")
    for edits in ([], [stored(0)]):
        with pytest.raises(MvpdError, match=r"cell D2 of sheet 'Sheet' holds a formula.*save it"):
            read(book, *edits)
    assert read(book, stored(40))[0]["age"] == "40"
    assert read(book, stored(0), calculated)[0]["age"] == "0"
    assert read(book, stored("", "str"), calculated)[0]["age"] == ""


def test_cells_without_a_value_stop_only_where_they_are_read(read):
    book = workbook([["=TODAY()"], [*HEADER, "Sum"], [*ROWS[0], "=1+1"], [*ROWS[1], "#DIV/0!"]], [["=1+1"]])
    assert [row["Sum"] for row in read(book)] == ["", ""]
    book.active["B4"] = "#REF!"
    with pytest.raises(MvpdError, match=r"cell B4 .* #REF!"):
        read(book)
    with pytest.raises(MvpdError, match=r"cell D1 .* formula"):
        read(workbook([[*HEADER[:3], '="age"'], *ROWS]))


def test_cells_read_as_they_show(read):
    note = "first\nthen, this, that, and, more, besides, too, also, again"
    book = workbook([[*HEADER, "Smoker", "Jitter", "Note"], ["a.wav", 7, "benign", "#N/A", True, 0.07, note]])
    book.active["B2"].number_format, book.active["F2"].number_format = "000", "0.0%"
    assert values(read(book)) == [["a.wav", "007", "benign", "#N/A", "TRUE", "7%", note]]


@pytest.mark.parametrize(
    "header",
    [
        ["Datei", "speaker", "diagnosis", "age"],
        ["Finding", "path", "speaker"],
        ["path", "speaker", "age"],
    ],
)
@pytest.mark.parametrize("order", [1, -1])
def test_a_sheet_with_another_heading_is_not_dropped(header, order, read):
    with pytest.raises(MvpdError, match=r"looks like more of the table.*no column for (path|diagnosis); join"):
        read(workbook(*[[HEADER, *ROWS], [["Title"], header, ROWS[0]]][::order]))


@pytest.mark.parametrize(
    "other",
    [
        [],
        [HEADER],
        [["Notes"], ["Ask about the diagnosis"]],
        [["Column", "Meaning"], ["path", "The file"], ["speaker", "The person"], ["diagnosis", "The finding"]],
        [["diagnosis", "code"], ["benign", "bn"]],
        [["speaker", "diagnosis", "age"], ["1", "benign", "40"]],
    ],
    ids=["empty", "template", "notes", "legend", "codes", "people"],
)
@pytest.mark.parametrize("order", [1, -1])
def test_other_sheets_are_ignored(other, order, read):
    assert values(read(workbook(*[[HEADER, *ROWS], other][::order]))) == ROWS


def test_a_hidden_table_is_named_as_hidden(read):
    book = workbook([HEADER, *ROWS], [HEADER, ROWS[0]])
    book["More1"].sheet_state = "hidden"
    with pytest.raises(MvpdError, match=r"'Sheet' and 'More1' \(hidden\) both hold"):
        read(book)


def test_only_rows_with_content_count_towards_the_limit(read, monkeypatch):
    monkeypatch.setattr(table, "MAX_ROWS", 10)
    book = workbook([HEADER, *ROWS])
    book.active["A20"].number_format = "000"
    assert values(read(book)) == ROWS
    book.active["A20"] = "c.wav"
    with pytest.raises(MvpdError, match="more than 10 rows"):
        read(book)


def test_other_columns_keep_their_own_headings(read):
    text = "Datei,speaker,diagnosis, Room   no. ,,Room no.,path,Path,(surplus)\na,1,no,12,x,13,y,z,w\n,,,14\n"
    names = {"datei": "path", "speaker": "speaker", "diagnosis": "diagnosis"}
    assert read(text, names=names) == [{"path": "a", "speaker": "1", "diagnosis": "no", "Room no.": "12"}]


@pytest.mark.parametrize("name", ["summary.csv", "Tabelle (1).CSV"])
@pytest.mark.parametrize(
    "text", [SVD + SESSION, "\ufeff" + (SVD + SESSION).replace(",", ";")], ids=["plain", "resaved"]
)
def test_an_svd_table_is_known_by_its_header(name, text, tmp_path):
    (tmp_path / name).write_text(text, encoding="utf-8")
    (tmp_path / "9001-a_n.nsp").touch()
    (tmp_path / "other.csv").write_bytes(bytes(range(256)) * 1000)
    (tmp_path / "folder.csv").mkdir()
    for root in (tmp_path, tmp_path / name):
        assert svd_tables(root) == [tmp_path / name]
        assert [recording.speaker for recording in read_corpus(DataConfig(root=str(root))).recordings] == ["7"]


@pytest.mark.parametrize("name", ["summary.csv", "overview.csv"])
@pytest.mark.parametrize(
    "text", ["path,speaker,diagnosis\na,1,no\n", f"path,speaker,diagnosis,{SVD}a,1,no,{SESSION}"], ids=["own", "built"]
)
def test_a_manifest_is_no_svd_table_under_any_name(name, text, tmp_path):
    (tmp_path / name).write_text(text)
    assert svd_tables(tmp_path) == svd_tables(tmp_path / name) == []
    assert read_corpus(DataConfig(root=str(tmp_path / name))).recordings[0].speaker == "1"


def test_an_svd_table_in_another_encoding_gets_the_remedy(tmp_path):
    (tmp_path / "summary.csv").write_text(SVD + SESSION.replace(",,", ",Ödem,"), encoding="cp1252")
    with pytest.raises(MvpdError, match="CSV UTF-8"):
        read_corpus(DataConfig(root=str(tmp_path)))
