import numpy as np

from mvpd_torch.audio import decode
from mvpd_torch.config import DataConfig
from mvpd_torch.corpus.opening import read_corpus
from tests.helpers import contents, encode, make_corpus, mvpd, read_csv, rows_of, write_csv
from tests.test_audio import VOICE


def test_inspect_reports_and_writes_a_clean_manifest(manifest, tmp_path):
    rows = rows_of(manifest)[:12]
    rows += [rows[0] | {"speaker": "=twin"}, rows[1] | {"path": "absent.wav", "sex": "m"}]
    outcome = mvpd("inspect", write_csv(tmp_path / "m.csv", rows), "--manifest", tmp_path / "clean.csv")
    for text in (
        "13 usable recordings",
        "normal: 7",
        "16000 Hz: 13",
        "absent.wav: missing",
        "Duplicates",
        "sex f or m",
    ):
        assert text in outcome.out
    assert [line.split()[-1] for line in outcome.out.splitlines() if line.startswith(("detection", "malig"))] == [
        "yes",
        "no",
    ]
    assert read_csv(tmp_path / "clean.csv")[-1]["speaker"] == "'=twin"
    original, clean = (read_corpus(DataConfig(root=str(tmp_path / name))).recordings for name in ("m.csv", "clean.csv"))
    assert clean == original[:-1]
    assert "already exists" in mvpd("inspect", manifest, "--manifest", tmp_path / "m.csv").err


def test_anonymous_copies_can_grow(tmp_path):
    rows = rows_of(make_corpus(tmp_path / "clinic", 4))
    tagged = encode(tmp_path / "clinic/tagged.flac", VOICE, "flac", "flac", tags={"artist": "person000x"})
    rows.append(rows[0] | {"path": tagged})
    originals, copies, key = contents(tmp_path / "clinic"), tmp_path / "copies", tmp_path / "key.csv"

    def copy(rows, key=key):
        return mvpd("inspect", write_csv(tmp_path / "m.csv", rows), "--copy-to", copies, "--key", key)

    assert "outside" in copy(rows, copies / "key.csv").err
    assert "two diagnoses" in copy([*rows, rows[0] | {"diagnosis": "benign"}]).err
    copy(rows[:2])
    first = [entry["participant"] for entry in read_csv(key)]
    rows[1]["diagnosis"] = "malignant"
    assert copy(rows).status == 0
    entries, anonymous = read_csv(key), read_corpus(DataConfig(root=str(copies))).recordings
    assert [entry["participant"] for entry in entries[:2]] == first and entries[4]["participant"] == first[0]
    assert sorted(r.diagnosis for r in anonymous) == sorted(row["diagnosis"] for row in rows)
    assert not any("person" in name or b"person" in content for name, content in contents(copies).items())
    np.testing.assert_array_equal(decode(copies / entries[4]["copy"]).samples, decode(tagged).samples)
    assert contents(tmp_path / "clinic") == originals
