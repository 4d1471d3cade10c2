"""Which recordings are copies of one another, found from their fingerprints in nearly linear time.

Each peak of a recording's wander is a landmark, signed with the wander and timbre around it. Hash tables pair landmarks
with similar signatures, and each pair proposes an alignment of two recordings, which is then tested over their overlap.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, ndimage

from mvpd_torch.audio.duplicates.fingerprint import COLOURS, FRAME_RATE, radians, unpack

WHOLE = 8  # frames by which each end of a whole copy may differ
SMALL_FAMILY = 6
BATCH = 2**16  # frames worked on at once

REACH = 24  # frames on each side of a landmark that its signature covers
TABLES = 8  # in each round
MIN_ROUNDS, MAX_ROUNDS = 4, 16
MAX_DISTANCE = 24  # bits, of the 128 in a signature

BAND_HZ = 8
BANDS_HZ = np.arange(BAND_HZ / 2, 40, BAND_HZ)
NUDGES = np.linspace(-2, 2, 33)  # frames by which a proposed alignment may move
PERIODS = np.arange(10, 27)  # of a tremor, in frames
CHANCE_ECHO = 0.65  # the correlation that an irregular wander may reach at such a delay
SAME_TIMBRE = 0.06  # one voice can come this close to itself, so a smaller distance proves no more
MIN_OVERLAP = 1 / 3  # of the shorter recording
EVIDENCE = 12.0  # that a link needs, in a corpus of up to 2,000 recordings


class Duplicate(NamedTuple):
    first: int
    second: int
    whole: bool  # both cover the same stretch


def find_duplicates(fingerprints: Sequence[np.ndarray]) -> list[Duplicate]:
    """Sorted pairs of indices, first < second: all pairs of a small family, and enough to connect a large one."""
    order = [index for index, codes in enumerate(fingerprints) if len(codes)]
    order.sort(key=lambda index: fingerprints[index].tobytes())  # makes the result independent of the given order
    if len(order) < 2:
        return []
    tape = Tape.of([fingerprints[index] for index in order])
    families = Families(tape.stops - tape.starts)
    frames, signatures = landmarks(tape)
    owners = tape.owners(frames)
    tried = np.zeros(0, np.int64)
    # A round tests one alignment for each recording, which bounds the work however many recordings are alike.
    for seed in range(MAX_ROUNDS):
        pairs, distances = similar_landmarks(signatures, owners, families.names, seed)
        new = ~np.isin(_alignment_keys(frames[pairs], owners[pairs]), tried)
        pairs = pairs[new][_closest(owners[pairs[new]], distances[new])]
        tried = np.append(tried, _alignment_keys(frames[pairs], owners[pairs]))
        links = pairs[evidence(tape, frames[pairs]) > needed_evidence(len(order))]
        for (a, b), (frame_a, frame_b) in zip(owners[links], frames[links] - tape.starts[owners[links]], strict=True):
            families.join(a, b, frame_a - frame_b)
        if seed + 1 >= MIN_ROUNDS and not len(links):
            break
    return sorted(
        Duplicate(min(order[a], order[b]), max(order[a], order[b]), whole) for a, b, whole in families.pairs()
    )


def needed_evidence(recordings: int) -> float:
    """The strongest coincidence grows by about 4 with ten times the recordings, and so does the bar."""
    return EVIDENCE + 4 * max(np.log10(recordings / 2000), 0)


class Tape(NamedTuple):
    """All fingerprints end to end, with silence between them, so that one number names any frame of any recording."""

    wander: np.ndarray  # (frames,)
    timbre: np.ndarray  # (frames / COLOURS, COLOURS)
    starts: np.ndarray  # (recordings,)
    stops: np.ndarray  # (recordings,)

    @classmethod
    def of(cls, fingerprints: Sequence[np.ndarray]) -> "Tape":
        parts = [unpack(codes) for codes in fingerprints]
        edges = np.cumsum([REACH, *(timbre.size + REACH for _, timbre in parts)])
        wanders, timbres = np.zeros((2, edges[-1]), np.int8)
        for start, (wander, timbre) in zip(edges.tolist(), parts, strict=False):
            wanders[start : start + len(wander)] = wander
            timbres[start : start + timbre.size] = timbre.ravel()
        return cls(wanders, timbres.reshape(-1, COLOURS), edges[:-1], edges[:-1] + [len(part) for part, _ in parts])

    def owners(self, frames: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.starts, frames + REACH // 2) - 1

    def timbre_at(self, frames: np.ndarray) -> np.ndarray:
        """(...,) -> (..., COLOURS), interpolated and of unit length."""
        step, rest = np.divmod(frames - COLOURS // 2, COLOURS)
        share = ((rest[..., None] + 0.5) / COLOURS).astype(np.float32)
        timbre = (1 - share) * self.timbre[step] + share * self.timbre[step + 1]
        return timbre / np.sqrt(np.einsum("...c,...c", timbre, timbre) + 1e-9)[..., None]


class Families:
    """Recordings joined by links, with where each starts on its family's common time axis."""

    def __init__(self, lengths: np.ndarray) -> None:
        self.lengths = lengths
        self.names = np.arange(len(lengths))
        self.starts = np.zeros(len(lengths), int)
        self.members = [[index] for index in range(len(lengths))]

    def join(self, a: int, b: int, delay: int) -> None:
        """Record that `b` starts `delay` frames after `a`."""
        if self.names[a] == self.names[b]:
            return
        if len(self.members[self.names[a]]) < len(self.members[self.names[b]]):
            a, b, delay = b, a, -delay
        moved, self.members[self.names[b]] = self.members[self.names[b]], []
        self.members[self.names[a]] += moved
        self.starts[moved] += self.starts[a] + delay - self.starts[b]
        self.names[moved] = self.names[a]

    def pairs(self) -> Iterator[tuple[int, int, bool]]:
        """Each member with the next few, in an order that puts whole copies side by side."""
        starts, stops = self.starts.tolist(), (self.starts + self.lengths).tolist()
        for members in self.members:
            members = sorted(members, key=lambda member: (round(starts[member] / WHOLE), stops[member], member))
            for place, a in enumerate(members):
                for b in members[place + 1 : place + SMALL_FAMILY]:
                    yield a, b, max(abs(starts[a] - starts[b]), abs(stops[a] - stops[b])) <= WHOLE


def landmarks(tape: Tape) -> tuple[np.ndarray, np.ndarray]:
    """The frames where the wander peaks (landmarks,), and their signatures (2, landmarks).

    A signature holds the signs of 64 random projections of the wander, and of 64 of the timbre.
    """
    random = np.random.default_rng(0)
    offsets = np.arange(-REACH, REACH + 1)
    # The peak itself is the same at every landmark, so it is left out.
    taper = np.cos(np.pi / 2 * offsets / (REACH + 1)) * (np.abs(offsets) > 1)
    wander_planes = (random.normal(size=(64, len(offsets))) * taper).T.astype(np.float32)
    timbre_planes = random.normal(size=(COLOURS, 64)).astype(np.float32)
    cuts = np.append(tape.starts[np.unique(tape.starts // BATCH, return_index=True)[1]], len(tape.wander))
    frames, signatures = [], []
    for start, stop in pairwise(cuts):
        wander = radians(tape.wander[start - REACH : stop])
        around = sliding_window_view(_smoothed(_levelled(wander, wander**2), 3), len(offsets))
        before, centre, after = around[:, REACH - 1 : REACH + 2].T
        peaks = np.flatnonzero((centre > 0) & (centre > before) & (centre >= after))
        signs = np.stack([around[peaks] @ wander_planes > 0, tape.timbre_at(start + peaks) @ timbre_planes > 0])
        frames.append(start + peaks)
        signatures.append(np.packbits(signs).view("<u8").reshape(2, -1))
    return np.concatenate(frames), np.concatenate(signatures, axis=1)


def similar_landmarks(
    signatures: np.ndarray, owners: np.ndarray, families: np.ndarray, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of landmarks from different families (pairs, 2), and how many bits their signatures differ by (pairs,).

    Each table sorts the landmarks by a hash of some of their bits. However full a bucket is, only neighbours in it are
    compared, and each recording keeps only its closest pair.
    """
    random = np.random.default_rng(seed)
    width = max(len(owners).bit_length(), 16)  # more landmarks get more bits, which keeps the buckets small
    indices, low_bits = np.arange(len(owners), dtype=np.uint64), np.uint64(2**width - 1)
    found, distances = [], []
    for _ in range(TABLES):
        keys = np.zeros_like(indices)
        for word, count in zip(signatures, (width - 5, width + 3), strict=True):
            keys += word & np.packbits(random.permutation(64) < count).view("<u8")
            keys ^= keys >> 32
            keys *= np.uint64(0x9E3779B97F4A7C15)
        keys = np.sort(keys & ~low_bits | indices)
        for step in (1, 2):
            shared = np.flatnonzero(keys[step:] ^ keys[:-step] <= low_bits)
            a, b = (keys[shared] & low_bits).astype(int), (keys[shared + step] & low_bits).astype(int)
            distance = np.bitwise_count(signatures.take(a, axis=1) ^ signatures.take(b, axis=1)).sum(axis=0, dtype=int)
            near = np.flatnonzero(distance <= MAX_DISTANCE)
            near = near[families[owners[a[near]]] != families[owners[b[near]]]]
            pairs = np.column_stack([a[near], b[near]])
            closest = _closest(owners[pairs], distance[near])
            found.append(pairs[closest])
            distances.append(distance[near[closest]])
    return np.concatenate(found), np.concatenate(distances)


def _closest(owners: np.ndarray, distances: np.ndarray) -> np.ndarray:
    """The rows of `owners` (pairs, 2) that have the least distance for one of their recordings."""
    ranks = distances << 32 | np.arange(len(distances))
    best = np.full(owners.max(initial=0) + 1, np.iinfo(np.int64).max)
    for side in owners.T:
        np.minimum.at(best, side, ranks)
    return np.flatnonzero((best[owners[:, 0]] == ranks) | (best[owners[:, 1]] == ranks))


def evidence(tape: Tape, frames: np.ndarray) -> np.ndarray:
    """How strongly each pair of frames (pairs, 2) aligns two copies, (pairs,): roughly a log-likelihood ratio."""
    owners = tape.owners(frames)
    starts = frames - (frames - tape.starts[owners]).min(axis=1, keepdims=True)
    lengths = (tape.stops[owners] - starts).min(axis=1)
    enough = lengths >= MIN_OVERLAP * (tape.stops[owners] - tape.starts[owners]).min(axis=1)
    sizes = 64 * (lengths // 64 + 1)
    result = np.full(len(frames), -np.inf)
    for size in np.unique(sizes[enough]).tolist():
        alike = np.flatnonzero(enough & (sizes == size))
        for rows in np.array_split(alike, len(alike) * size // BATCH + 1):
            first, length = starts[rows].T[..., None], lengths[rows, None]
            wander = radians(tape.wander.take(first + np.arange(size), mode="clip") * (np.arange(size) < length))
            timbre = tape.timbre_at(first + (length * np.linspace(0.1, 0.9, 5)).astype(int))
            distance = np.median(np.linalg.norm(timbre[0] - timbre[1], axis=-1), axis=-1)
            likeness = -3 * np.log(5 * distance.clip(SAME_TIMBRE) + 0.1)  # at most 3; about -5 for another voice
            result[rows] = likeness + _agreement(wander, lengths[rows])
    return result


def _agreement(wander: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The information that two contours share, summed over bands of modulation: (2, pairs, frames) -> (pairs,).

    A codec spoils the fast bands and spares the slow ones. Frames beyond `lengths` (pairs,) are zero.
    """
    spectra = fft.rfft(_levelled(wander, wander[0] ** 2 + wander[1] ** 2))
    hertz = fft.rfftfreq(wander.shape[-1], 1 / FRAME_RATE)[:, None]
    angles = 2 * np.pi * hertz / FRAME_RATE
    shifts = np.exp(1j * angles * NUDGES).astype(np.complex64)
    cross = spectra[0] * spectra[1].conj()
    shared = 2 * (cross * shifts.T[(cross @ shifts).real.argmax(axis=1)]).real
    power = (np.abs(spectra) ** 2).sum(axis=0) + 1e-9

    bands = np.maximum(1 - np.abs(hertz - BANDS_HZ) / BAND_HZ, 0)
    correlation = np.clip(shared @ bands / (power @ bands), 0, 1)
    bins = (power @ bands) ** 2 / (power**2 @ bands) * lengths[:, None] / wander.shape[-1]  # those that hold power
    information = -(bins * np.log(1.003 - correlation**2)).sum(axis=1)

    # Two voices may share a regular tremor. Unlike copies, they then agree as well when one is a period late.
    overlaps = np.maximum(1 - PERIODS / lengths[:, None], 0.7)
    echo = (shared @ np.cos(angles * PERIODS) / overlaps).max(axis=1) / power.sum(axis=1)
    return information * np.clip((1 - echo) / (1 - CHANCE_ECHO), 0, 1)


def _levelled(wander: np.ndarray, power: np.ndarray) -> np.ndarray:
    """Divided by the local size of `power`, so that an onset or a break counts no more than the rest."""
    return wander / np.sqrt(_smoothed(power, 13) + 1e-5)


def _smoothed(values: np.ndarray, width: int) -> np.ndarray:
    return ndimage.convolve1d(values, np.hanning(width + 2)[1:-1], mode="constant")


def _alignment_keys(frames: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """(pairs, 2) twice -> (pairs,): the same for all pairs of landmarks that align two recordings alike."""
    return owners[:, 0] << 36 | (frames[:, 1] - frames[:, 0]) // 2
