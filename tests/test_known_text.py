"""Speech of another text than the learned one: recognising it, and leaving it out of results and updates."""

import json
import shutil

import numpy as np
import pytest
import torch
from torch.nn.functional import normalize

from mvpd_torch import Config, load
from mvpd_torch.corpus.sources import synthetic_speech
from mvpd_torch.corpus.sources.synthetic import write_wav
from mvpd_torch.dataset.loading import load_dataset
from mvpd_torch.dataset.texts import known_text, of_another_text
from mvpd_torch.nn.features.sketch import MOMENTS, WIDTH
from mvpd_torch.nn.known_text import KnownText
from tests.helpers import learned, make_visits, mvpd, rows_of, write_csv

SMALL = ("model.hidden=100", "split.test_fraction=0")


def sketches(text, count, seed=0):
    """Takes of a text of 24 sounds, which everyone says a little differently."""
    sounds = torch.randn(24, WIDTH, generator=torch.Generator().manual_seed(text)).repeat_interleave(MOMENTS // 24, 0)
    noise = torch.randn(count, MOMENTS, WIDTH, generator=torch.Generator().manual_seed(1000 + text + 100 * seed))
    return (300 * normalize(sounds + noise, dim=2)).flatten(1).to(torch.int8)


def fitted(takes, persons=None):
    text = KnownText()
    text.fit(takes, torch.arange(len(takes)) if persons is None else persons)
    return text


def test_new_takes_of_the_text_pass_and_another_text_does_not():
    text = fitted(sketches(1, 30))
    assert not text.rejects(sketches(1, 50, seed=1)).any() and text.rejects(sketches(2, 50)).all()


def test_a_model_of_many_texts_accepts_them_all():
    texts = range(1, 9)
    text = fitted(torch.cat([sketches(number, 10) for number in texts]))
    assert text.rejects(torch.cat([sketches(number, 20, seed=1) for number in texts])).float().mean() < 0.05


def test_where_everyone_says_something_else_nothing_is_another_text():
    text = fitted(torch.cat([sketches(number, 1) for number in range(40)]))
    assert text.rejects(torch.cat([sketches(number, 1) for number in range(40, 140)])).float().mean() < 0.1


def test_what_one_person_alone_said_is_not_stored():
    secret, persons = sketches(2, 10), torch.arange(40).clamp(max=30)
    text = fitted(torch.cat([sketches(1, 30), secret]), persons)
    moments = normalize(secret.double().view(-1, WIDTH), dim=1)
    assert (moments @ text.centres.T).max() < 0.5 < text(sketches(1, 5, seed=1)).min()


def another_text(path, seed, severity=0.0):
    """Syllables with other vowels."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(synthetic_speech, "BACK", np.array([[300, 700, 2200, 4500]]))
        patch.setattr(synthetic_speech, "FRONT", np.array([[900, 2000, 3600, 4500]]))
        patch.setattr(synthetic_speech, "NASAL", np.array([600, 1700, 3000, 4500]))
        write_wav(path, synthetic_speech.speech(np.random.default_rng(seed), 120 + seed % 100, severity, 2))
    return path


@pytest.fixture(scope="module")
def spoken(tmp_path_factory):
    folder = tmp_path_factory.mktemp("spoken")
    assert (
        mvpd("train", "--data", make_visits(folder, 40), "--out", folder / "run", "--text", "Ba be", *SMALL).status == 0
    )
    return folder / "run"


def test_another_text_is_left_out_and_the_result_says_so(spoken, tmp_path):
    vowel, own, other = spoken.parent / "person002x.wav", spoken.parent / "speech002.wav", tmp_path / "other.wav"
    detector = load(spoken)
    both, alone = detector.predict_visit([vowel, another_text(other, 1)]), detector.predict_visit(vowel)
    assert both.kinds == ["a"] and both.probability == alone.probability
    assert "another text" in [caution.kind for caution in both.cautions] and "Ba be" in str(both.notes)
    assert detector.predict_visit([vowel, own]).kinds == ["a", "speech"]
    (row,) = json.loads(mvpd("predict", spoken, other, "--format", "json").out)
    assert row["status"] == "refused" and row["reason"].startswith("another text") and not row["label"]


def test_update_refit_and_forget_do_not_mix_it_in(spoken, tmp_path):
    run, rows = shutil.copytree(spoken, tmp_path / "run"), rows_of(make_visits(tmp_path / "later", 2, first=100))
    rows[1]["path"] = another_text(tmp_path / "other.wav", 1)
    later = write_csv(tmp_path / "m.csv", rows)
    assert "1 another text" in mvpd("update", run, "--data", later).out
    assert "Nothing new" in mvpd("update", run, "--data", later).out
    for command in (["update", run, "--refit"], ["forget", run, "--speaker", "person002x"]):
        assert mvpd(*command).status == 0
        assert [e.recording.kind for e in learned(run) if e.recording.speaker == "person100x"] == ["a"]
        assert len([e for e in learned(run) if e.recording.speaker == "person101x"]) == 2


def test_calibrate_renews_the_text(spoken, tmp_path):
    rows = rows_of(make_visits(tmp_path / "local", 30, first=100))
    for number, row in enumerate(rows[1::2]):
        another_text(row["path"], number, 3.0 * (number % 2))
    local, out = write_csv(tmp_path / "m.csv", rows), tmp_path / "local.safetensors"
    assert mvpd("calibrate", spoken, "--data", local, "--out", out, "--text", "Do re").status == 0
    detector = load(out)
    assert detector.predict_visit(another_text(tmp_path / "other.wav", 77)).kinds == ["speech"]
    assert detector.predict_visit(spoken.parent / "speech002.wav").refusal.kind == "another text"
    assert detector.card.text == "Do re"


def test_german_and_english_are_told_apart_both_ways(real_whisper, real_data, tmp_path):
    def speakers(name, step):
        rows = [row for row in rows_of(real_data / name) if row["kind"] == "speech"][::step]
        manifest = write_csv(tmp_path / name, rows)
        return load_dataset(Config().with_data(manifest)).visits

    def rejected(visits, text):
        return len(of_another_text([visit.entries[0] for visit in visits], text)) / len(visits)

    german, english = speakers("svd-vowel-speech.csv", 4), speakers("pvqd.csv", 2)
    for own, other in ((german, english), (english, german)):
        text = known_text(own[::2])
        assert rejected(own[1::2], text) <= 0.05 and rejected(other, text) >= 0.95
