from itertools import combinations

import av
import numpy as np
import pytest
import soxr
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from mvpd_torch.audio import Audio, decode, find_voice, read_voice
from mvpd_torch.audio.duplicates import search
from mvpd_torch.audio.duplicates.fingerprint import COLOURS, fingerprint, unpack
from mvpd_torch.audio.duplicates.search import Duplicate, find_duplicates
from mvpd_torch.corpus.sources.synthetic import RATE, vowel


def voices(count, seconds=1.5, seed=0, rate=RATE):
    random = np.random.default_rng(seed)
    return [vowel(random, random.uniform(90, 260), random.normal(0.7), seconds, rate) for _ in range(count)]


def gated(samples, rate=RATE):
    return fingerprint(find_voice(Audio(samples[None].astype(np.float32), rate)).takes[0], rate)


def cropped(samples, place):
    """70% of the samples: the first at `place` 0, and the last at 1."""
    start = round(0.3 * place * len(samples))
    return samples[start : start + round(0.7 * len(samples))]


def encoded(path, samples, rate, container, codec, kilobits):
    samples = soxr.resample(0.5 * samples / np.abs(samples).max(), rate, 48000).astype(np.float32)
    with av.open(str(path), "w", container) as file:
        stream = file.add_stream(codec, 48000, layout="mono", bit_rate=1000 * kilobits)
        frame = av.AudioFrame.from_ndarray(samples[None], "flt", "mono")
        frame.rate = 48000
        file.mux([*stream.encode(frame), *stream.encode(None)])
    return gated(decode(path).samples[0], 48000)


@pytest.fixture(scope="module")
def strangers():
    return [fingerprint(samples, 8000) for samples in voices(300, seed=1, rate=8000)]


@pytest.fixture
def tested(monkeypatch):
    """The number of alignments tested in each round."""
    counts, evidence = [], search.evidence
    monkeypatch.setattr(search, "evidence", lambda tape, frames: counts.append(len(frames)) or evidence(tape, frames))
    return counts


def test_a_fingerprint_is_small_and_unpacks_at_every_length():
    (samples,) = voices(1, 5)
    codes = gated(samples)
    assert codes.dtype == np.int8 and codes.ndim == 1 and len(codes) <= 1000
    for frames in range(30, 60):
        wander, timbre = unpack(fingerprint(samples[: frames * RATE // 100], RATE))
        assert len(wander) == frames - 7 and 0 <= timbre.size - len(wander) < COLOURS


@pytest.mark.parametrize("rate", [8000, 11025, 12345, 22050, 44100, 50000])
def test_whole_copies_are_found_at_any_rate_gain_polarity_and_padding(rate):
    (samples,) = voices(1, seed=rate)
    copy = np.pad(-0.1 * soxr.resample(samples, RATE, rate), (rate // 3, 77))
    assert find_duplicates([gated(samples), gated(copy, rate)]) == [Duplicate(0, 1, True)]


@pytest.mark.parametrize("saved", [("ipod", "aac", 64), ("mp3", "libmp3lame", 32), ("ogg", "libopus", 24)])
def test_cropped_lossy_copies_are_found_among_strangers(saved, strangers, tmp_path):
    originals = voices(6)
    edits = [encoded(tmp_path / "x", cropped(samples, n / 5), RATE, *saved) for n, samples in enumerate(originals)]
    assert find_duplicates([*map(gated, originals), *edits, *strangers]) == [
        Duplicate(n, n + 6, False) for n in range(6)
    ]


def test_a_small_family_gives_every_pair_in_any_order(strangers):
    (samples,) = voices(1)
    family = [samples, samples, cropped(samples, 0), cropped(samples, 0.4), cropped(samples, 1), -cropped(samples, 1)]
    corpus = [*map(gated, family), *strangers]
    expected = [Duplicate(*pair, pair in [(0, 1), (4, 5)]) for pair in combinations(range(6), 2)]
    assert find_duplicates(corpus) == expected
    order = np.random.default_rng(0).permutation(len(corpus))
    found = find_duplicates([corpus[index] for index in order])
    assert sorted(Duplicate(*sorted(order[[a, b]]), whole) for a, b, whole in found) == expected


def test_a_large_family_is_connected_with_linear_work(tested):
    (samples,) = voices(1, 3, rate=8000)
    crops = [fingerprint(samples[start : start + 8000], 8000) for start in range(0, 16000, 161)]
    corpus = crops * 10
    first, second, _ = np.transpose(find_duplicates(corpus))
    assert connected_components(coo_array((first + 1, (first, second)), (len(corpus),) * 2))[0] == 1
    assert len(first) < 6 * len(corpus) and sum(tested) < 4 * len(corpus)


def test_vowels_that_share_pitch_formants_and_tremor_do_not_link():
    class Twin:
        """Draws the same voice every time, and fresh cycles and noise."""

        def __init__(self, seed):
            voice, cycles = np.random.default_rng(0), np.random.default_rng(seed)
            self.uniform, self.lognormal, self.standard_normal = voice.uniform, voice.lognormal, cycles.standard_normal
            self.normal = lambda *shape, size=None: voice.normal(*shape) if size is None else cycles.normal(size=size)

    assert not find_duplicates([fingerprint(vowel(Twin(seed), 200, 0, 2, 8000, 3), 8000) for seed in range(300)])


@pytest.mark.parametrize("vibrato", [0, 0.01])
def test_featureless_tones_link_to_nothing(vibrato, tested):
    random, time = np.random.default_rng(0), np.arange(8000) / 8000
    corpus = []
    for pitch in random.choice([82, 110, 220], 150) + random.normal(0, 0.01, 150):
        phase = 2 * np.pi * pitch * time + vibrato * pitch / 5 * np.sin(2 * np.pi * 5 * time)
        tone = sum(np.sin(harmonic * phase) / harmonic for harmonic in range(1, 7))
        corpus.append(fingerprint(tone + random.normal(0, 1e-3, len(time)), 8000))
    assert not find_duplicates(corpus) and sum(tested) <= 4 * len(corpus)


def test_empty_fingerprints_match_nothing():
    empty, codes = fingerprint(np.ones(100), RATE), gated(*voices(1))
    assert len(empty) == len(fingerprint(np.zeros(RATE), RATE)) == 0
    assert find_duplicates([]) == find_duplicates([empty, empty]) == find_duplicates([codes, empty]) == []
    assert find_duplicates([empty, codes, empty, codes]) == [Duplicate(1, 3, True)]


def test_real_copies_are_found_and_nothing_else(real_data, tmp_path):
    paths = [*sorted(real_data.glob("svd/audio/*.flac"))[:300], *sorted(real_data.glob("voiced/*.hea"))[:60]]
    voices = map(read_voice, (path for path in paths if not path.name.startswith(("139-", "1697"))))  # refused as EGG
    takes = [(voice.takes[0], voice.properties.rate) for voice in voices]
    edits = [
        encoded(tmp_path / "x", cropped(take, n % 3 / 2), rate, "ogg", "libopus", 32)
        for n, (take, rate) in enumerate(takes[::6])
    ]
    found = set(find_duplicates([*(fingerprint(*take) for take in takes), *edits]))
    assert found <= {Duplicate(6 * n, len(takes) + n, False) for n in range(len(edits))}
    assert len(found) >= 0.95 * len(edits)
