import datetime
from dataclasses import replace

import numpy as np
import openpyxl
import pytest

from mvpd_torch import MvpdError
from mvpd_torch.config import DataConfig
from mvpd_torch.corpus.opening import read_corpus
from mvpd_torch.dataset.identity import speaker_conflicts
from mvpd_torch.dataset.screening import screen_controls
from mvpd_torch.dataset.splits import fold_numbers, held_out

CLEAN = (
    "path,speaker,diagnosis,age,sex,date\nsub/a.wav,007,normal,30.5,f,2020-01-02\nsub/b.wav,8,benign,41,m,2021-11-23\n"
)
EXPECTED = [("007", "normal", 30.5, "f", "2020-01-02"), ("8", "benign", 41, "m", "2021-11-23")]


def read(root, **settings):
    return read_corpus(DataConfig(root=str(root), **settings))


def used(corpus):
    return [recording for recording in corpus.recordings if not recording.ruled_out]


def details(corpus):
    return [(r.speaker, r.diagnosis, r.age, r.sex, r.date) for r in used(corpus)]


def written(folder, text, name="m.csv"):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    (folder / name).write_bytes(text.encode() if isinstance(text, str) else text)
    return folder / name


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace(",", ";").replace("30.5", "30,5"),
        "Voice clinic, 2021\n\n" + CLEAN.replace("\n", "\n,,,\n"),
        CLEAN.replace("path,speaker,diagnosis,age,sex", "File name,Speaker ID,DIAGNOSIS,Age,Gender"),
        CLEAN.replace("/", "\\").replace(",f,", ",Female,").replace(",m,", ",M,").replace("benign", "BN"),
        CLEAN.replace("2020-01-02", "02/01/2020").replace("2021-11-23", "23/11/2021"),
        CLEAN.replace("2020-01-02", "1/2/20").replace("2021-11-23", "11/23/21"),
        CLEAN.replace("2020-01-02", "2 Jan 2020").replace("2021-11-23", "44523"),
    ],
    ids=range(11),
)
def test_manifests_as_people_save_them(text, tmp_path):
    corpus = read(written(tmp_path, text))
    assert details(corpus) == EXPECTED
    assert corpus.recordings[0].location == str(tmp_path / "sub/a.wav")


def test_a_workbook(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet()
    sheet.append(["Our patients"])
    sheet.append(["Path", "Speaker", "Diagnosis", "Age", "Sex", "Date"])
    sheet.append(["a.wav", 7, "normal", 30.5, "f", datetime.datetime(2020, 1, 2)])
    sheet.append(["b.wav", 8.0, "benign", 41, "m", datetime.date(2021, 11, 23)])
    sheet["B3"].number_format = "000"
    book.save(tmp_path / "m.xlsx")
    assert details(read(tmp_path / "m.xlsx")) == EXPECTED


def test_a_clinics_own_words(tmp_path):
    text = CLEAN.replace("speaker,diagnosis", "Pat.-Nr.,Befund").replace("normal", "o.B.").replace("benign", "Polyp")
    with pytest.raises(MvpdError, match=r"no column for speaker, diagnosis.*Befund"):
        read(written(tmp_path, text))
    mapping = "columns: {Pat.-Nr.: speaker, Befund: diagnosis}\ndiagnoses: {o.B.: no, polyp: benign}"
    assert details(read(tmp_path / "m.csv", mapping=str(written(tmp_path, mapping, "m.yaml")))) == EXPECTED


def test_every_bad_row_is_reported_at_once(tmp_path):
    bad = "c.wav,9,polyp,4o,f,\nd.wav,,benign?,40,f,01/02/2020\ne.wav,9,normal,40,5,f,2020-01-01\n"
    with pytest.raises(MvpdError) as error:
        read(written(tmp_path, CLEAN + bad))
    for fault in (
        "4: diagnosis 'polyp'",
        "4: age '4o'",
        "5: speaker is empty",
        "5: diagnosis",
        "5: date",
        "6: more cells",
    ):
        assert f"row {fault}" in str(error.value)


@pytest.mark.parametrize(
    ("content", "cause"),
    [(CLEAN.encode("utf-16"), "UTF-8"), (CLEAN.replace("sex", "Age"), "stand for age"), ("", "no column"),
     (CLEAN.replace("007", '"007'), "unclosed quote"), (CLEAN.split("\n")[0], "no recording")],
    ids=range(5),
)  # fmt: skip
def test_an_unusable_manifest_names_the_cause(content, cause, tmp_path):
    with pytest.raises(MvpdError, match=cause):
        read(written(tmp_path, content))


def test_mvpd_folders(tmp_path):
    names = ["in-156–28-m-ind-5a.wav", "deep/er/NO-0156-40-F-MLY-5A.WAV", "ml—3−60‐m-chi-5a (2).flac", "notes.wav"]
    for name in [*names, "._in-156-28-m-ind-5a.wav", "Thumbs.db", "no-4-30-f-oth-5i.wav"]:
        written(tmp_path, "", name)
    corpus = read(tmp_path)
    assert {(r.speaker, r.diagnosis, r.age, r.sex, r.race) for r in used(corpus)} == {
        ("156", "inflammatory", 28, "m", "Indian"),
        ("0156", "normal", 40, "f", "Malay"),
        ("3", "malignant", 60, "m", "Chinese"),
    }
    assert [r.ruled_out.kind for r in corpus.recordings if r.ruled_out] == ["kind not used", "not an MVPD name"]
    assert speaker_conflicts(corpus.recordings) == ["speaker 156: speaker 0156 or 156; sex f or m; age 28.0 or 40.0"]
    written(tmp_path, "", "zz-1-30-m-mly-5a.wav")
    with pytest.raises(MvpdError, match="'zz'"):
        read(tmp_path)


def test_screening_applies_to_controls_only(tmp_path):
    rows = [
        "a,normal,18,7,12",
        "b,normal,61,0,0",
        "c,normal,30,8,0",
        "d,normal,30,0,13",
        "e,normal,30,,0",
        "f,bn,70,30,30",
    ]
    file = written(tmp_path, "path,speaker,diagnosis,age,VHI-10,RSI\n" + "\n".join(f"x,{row}" for row in rows))
    assert [reason is None for reason in screen_controls(read(file).recordings)] == [True, *[False] * 4, True]


def test_svd_archives_and_label_overrides(tmp_path):
    header = "AufnahmeID,AufnahmeTyp,AufnahmeDatum,SprecherID,Geburtsdatum,Geschlecht,Pathologien\n"
    sessions = {
        9001: "p,2001-05-05,1,1960-05-06,w,Laryngitis",
        9002: 'p,2000-05-05,1,1960-05-06,w,"Laryngitis, Cyste"',
        9003: 'p,2000-01-01,2,1960-01-01,m,"Cyste, Chordektomie"',
        9004: "p,2000-01-01,3,1960-01-01,m,Balbuties",
        9005: "n,2000-01-01,4,1990-01-01,m,",
    }
    written(tmp_path, header + "\n".join(f"{key},{row}" for key, row in sessions.items()), "svd/a/overview.csv")
    for session in sessions:
        for name in ("a_n.nsp", "a_h.nsp", "a_n-egg.egg"):
            written(tmp_path, "", f"svd/a/{session}/vowels/{session}-{name}")
    assert details(read(tmp_path / "svd")) == [("1", "benign", 39, "f", "2000-05-05")]
    written(tmp_path, "session,reason\n9002,unsure\n", "labels/svd-excluded-sessions.csv")
    assert details(read(tmp_path / "svd", labels=str(tmp_path / "labels")))[0][1] == "inflammatory"


@pytest.mark.parametrize("seed", range(5))
def test_splits_keep_speakers_whole_and_classes_in_proportion(seed):
    random = np.random.default_rng(seed)
    speakers = random.permutation(np.repeat(np.arange(100), random.integers(1, 5, 100)))
    groups, labels = speakers.astype(str), speakers < 30
    tested = held_out(groups, labels, 0.2, seed)
    test, folds = np.isin(groups, list(tested)), fold_numbers(groups, labels, 5, seed, 0)
    for side in (test, *(folds == fold for fold in range(5))):
        assert not set(groups[side]) & set(groups[~side])
        assert (len(set(groups[side & labels])), len(set(groups[side & ~labels]))) == (6, 14)
    assert held_out(groups[::-1], labels[::-1], 0.2, seed) == tested
    assert held_out(groups, labels, 0.2, seed + 1) != tested


def test_the_svd_rule_gives_the_cohort(real_data):
    download, cohort = (used(read(real_data / name)) for name in ("svd", "svd-cohort.csv"))
    assert {replace(r, path="") for r in download} == {replace(r, path="") for r in cohort}


def test_voiced_as_downloaded(real_data):
    recordings = {r.speaker: r for r in read(real_data / "voiced").recordings}
    assert len(recordings) == 208 and sum(r.diagnosis == "normal" for r in recordings.values()) == 57
    assert (recordings["voice006"].age, recordings["voice006"].rsi) == (41, None)  # its questionnaire is another's


def test_a_stray_quote_in_an_ignored_column_loses_no_rows(tmp_path):
    text = 'path,speaker,diagnosis,notes\na,1,no,"two\nlines, quoted"\nb,2,no,"hoarse\nc,3,bn,\n'
    with pytest.raises(MvpdError, match="row 3: an unclosed quote"):
        read(written(tmp_path, text))


@pytest.mark.parametrize(
    "cell",
    ["#REF!", "#NAME?", "#DIV/0!", "#BEZUG!", "########", "8.80101E+11", '"8,80101E+11"', "1E+12", "880101000000"],
)
def test_an_id_that_a_spreadsheet_destroyed_is_refused(cell, tmp_path):
    with pytest.raises(MvpdError, match=r"row 2: speaker .* destroyed this ID"):
        read(written(tmp_path, CLEAN.replace("007", cell)))


def test_long_ids_are_refused_only_if_all_lost_their_last_digits(tmp_path):
    def manifest(*ids):
        return written(tmp_path, "path,speaker,diagnosis\n" + "".join(f"a,{id},no\n" for id in ids))

    sound = ["#12", "12E3", "880101145523", "1234567890123450", "1234567890123461", "1234567890123470"]
    assert [r.speaker for r in read(manifest(*sound)).recordings] == sound
    with pytest.raises(MvpdError, match="destroyed"):
        read(manifest("1234567890123450", "1234567890123460", "1234567890123470"))


def test_what_makes_a_visit(tmp_path):
    def visits(header, *rows):
        text = "\n".join([f"path,speaker,diagnosis,{header}", *(f"x,1,no,{row}" for row in rows)])
        return [(r.visit, r.kind) for r in read(written(tmp_path, text)).recordings]

    assert visits("date", "2020-01-02") == [(None, "a")]
    assert visits("date,kind", "2020-01-02,/A/", "2020-01-02,A high", ",Sentence") == [
        ("2020-01-02", "a"),
        ("2020-01-02", "a_high"),
        ("undated", "speech"),
    ]
    assert visits("Visit,notes", "pre,hoarse", ",") == [("pre", "a"), (None, "a")]


def test_only_an_empty_diagnosis_means_not_yet_known(tmp_path):
    for cell in ("", "NA"):
        assert read(written(tmp_path, CLEAN.replace("normal", cell))).recordings[0].diagnosis is None
    for cell in ("none", "-", "unknown"):
        with pytest.raises(MvpdError, match="leave it empty"):
            read(written(tmp_path, CLEAN.replace("normal", cell)))


def test_a_visit_number_saved_with_a_point_is_the_same_visit(tmp_path):
    text = "path,speaker,diagnosis,visit\na.wav,1,normal,2.0\nb.wav,1,normal,2\nc.wav,1,normal,2.10\n"
    assert [row.visit for row in read(written(tmp_path, text)).recordings] == ["2", "2", "2.10"]


def test_a_folder_stands_for_its_manifest(tmp_path):
    manifest = written(tmp_path, CLEAN, "manifest.csv")
    assert read(tmp_path) == read(manifest)
