"""What another recorder or room does to a voice, for testing a model.

A test on the edits that a model learned from would flatter it. These are therefore made in other ways than the
training copies: with recursive filters, a room of mirror images, and real codecs.
"""

import io
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import av
import numpy as np
import scipy  # which loads its slow `signal` only when an edit is made
from numpy.random import Generator
from scipy import fft

from mvpd_torch.audio.decoding.files import Audio
from mvpd_torch.audio.gate.search import find_voice
from mvpd_torch.errors import RefusedError

EDITED_SECONDS = 4  # of a take, since real codecs are slow
CODEC_RATE = 48_000  # at which phones record
SPEED_OF_SOUND = 343.0  # metres a second
REVERBERATION_SECONDS = 0.4  # for the echoes to fall by 60 dB
EQ_CENTRES = (125, 250, 500, 1000, 2000, 4000)  # Hz

Step = Callable[[np.ndarray, int, Generator], np.ndarray]


@dataclass(frozen=True)
class Edit:
    description: str
    steps: tuple[Step, ...]

    def apply(self, samples: np.ndarray, rate: int, random: Generator) -> np.ndarray:
        """(time,) -> (time,) in float32, at the same rate and in step with the original."""
        for step in self.steps:
            samples = step(samples, rate, random)
        return samples.astype(np.float32)


def low_cut(samples: np.ndarray, rate: int, random: Generator, *, hertz: float, order: int) -> np.ndarray:
    """A causal Butterworth filter."""
    return scipy.signal.sosfilt(scipy.signal.butter(order, hertz, "highpass", fs=rate, output="sos"), samples)


def equalise(samples: np.ndarray, rate: int, random: Generator, *, decibels: float) -> np.ndarray:
    """A peaking filter for each octave, which raises or lowers it by `decibels`."""
    angles = 2 * np.pi * np.array([centre for centre in EQ_CENTRES if centre < rate / 2]) / rate
    gains = 10 ** (random.choice([-decibels, decibels], len(angles)) / 40)
    widths = np.sin(angles) / (2 * np.sqrt(2))
    zeros, poles = ([1 + width, -2 * np.cos(angles), 1 - width] for width in (widths * gains, widths / gains))
    return scipy.signal.sosfilt((np.array(zeros + poles) / poles[0]).T.copy(), samples)


def add_hum(samples: np.ndarray, rate: int, random: Generator, *, below: float) -> np.ndarray:
    """Mains at about 50 or 60 Hz, and its harmonics up to the seventh."""
    mains = random.choice([50, 60]) + random.uniform(-0.1, 0.1)
    angle = (2 * np.pi * mains / rate * np.arange(len(samples)) % (2 * np.pi)).astype(np.float32)
    hum = np.sum([np.sin(number * angle + random.uniform(0, 2 * np.pi)) / number for number in range(1, 8)], 0)
    return _mix(samples, hum, below)


def add_noise(samples: np.ndarray, rate: int, random: Generator, *, below: float, pink: bool) -> np.ndarray:
    """White noise, or pink noise from 20 Hz up."""
    size = fft.next_fast_len(len(samples), real=True)
    noise = random.standard_normal(size, np.float32)
    if pink:
        hertz = fft.rfftfreq(size, 1 / rate)
        noise = fft.irfft(fft.rfft(noise) * (hertz >= 20) / np.sqrt(hertz.clip(20)), size)
    return _mix(samples, noise[: len(samples)], below)


def reverberate(samples: np.ndarray, rate: int, random: Generator, *, below: float) -> np.ndarray:
    """A box-shaped room, with echoes whose energy is `below` dB under the direct sound's.

    Each echo comes from a mirror image of the mouth in the walls (Allen and Berkley's method).
    """
    sides = random.uniform([3, 3, 2.4], [5, 5, 3])
    mouth = sides * random.uniform(0.3, 0.7, 3)
    microphone = mouth + random.uniform(0.05, 0.2, 3)
    reach = SPEED_OF_SOUND * REVERBERATION_SECONDS / 2  # later echoes hold a thousandth of the energy
    offsets = []
    for side, source, receiver in zip(sides, mouth, microphone, strict=True):
        rooms = np.arange(-int(reach / side), int(reach / side) + 1)
        offsets.append(rooms * side + np.where(rooms % 2, side - source, source) - receiver)
    distances = np.sqrt(sum(offset**2 for offset in np.ix_(*offsets))).ravel()
    direct = distances.min()
    distances = distances[(distances > direct) & (distances < reach)]
    delays = (distances - direct) / SPEED_OF_SOUND
    # With one sign, the dense late echoes would add up to a boom at the lowest frequencies.
    amplitudes = random.choice([-1, 1], len(delays)) * 1e-3 ** (delays / REVERBERATION_SECONDS) / distances
    response = np.bincount(np.round(delays * rate).astype(int), amplitudes)
    response *= 10 ** (-below / 20) / np.linalg.norm(response)
    return samples + scipy.signal.fftconvolve(samples, response.astype(samples.dtype))[: len(samples)]


def transcode(samples: np.ndarray, rate: int, random: Generator, *, codec: str, bit_rate: int) -> np.ndarray:
    """To an MP4 file in memory and back."""
    scale = 2 * np.abs(samples).max() or 1.0  # codecs clip at one
    wide = scipy.signal.resample_poly(samples / scale, CODEC_RATE, rate).astype(np.float32)
    frame = av.AudioFrame.from_ndarray(wide[None], format="flt", layout="mono")
    frame.sample_rate, frame.pts = CODEC_RATE, 0
    file = io.BytesIO()
    with av.open(file, "w", "mp4") as output:
        stream = output.add_stream(codec, CODEC_RATE, layout="mono", bit_rate=bit_rate)
        assert isinstance(stream, av.AudioStream)
        output.mux([*stream.encode(frame), *stream.encode(None)])
    with av.open(file, "r", "mp4") as source:
        decoded = np.concatenate([part.to_ndarray()[0] for part in source.decode(audio=0)])
    decoded = np.pad(decoded, (0, len(wide)))[: len(wide)]  # the file's length is rounded to milliseconds
    return scale * scipy.signal.resample_poly(decoded, rate, CODEC_RATE)[: len(samples)]


def _mix(samples: np.ndarray, background: np.ndarray, below: float) -> np.ndarray:
    return samples + background * (10 ** (-below / 20) * samples.std() / background.std())


def _edit(description: str, *steps: Step) -> Edit:
    return Edit(description, steps)


EDITS = {
    "low_cut": _edit("A gentle low cut at 50 Hz", partial(low_cut, hertz=50, order=2)),
    "steep_low_cut": _edit("A steep low cut at 130 Hz", partial(low_cut, hertz=130, order=8)),
    "hum": _edit("Mains hum 30 dB below the voice", partial(add_hum, below=30)),
    "hiss": _edit("White noise 30 dB below the voice", partial(add_noise, below=30, pink=False)),
    "noise": _edit("Pink noise 30 dB below the voice", partial(add_noise, below=30, pink=True)),
    "loud_noise": _edit("Pink noise 20 dB below the voice", partial(add_noise, below=20, pink=True)),
    "room": _edit("A small room, with echoes 12 dB below the voice", partial(reverberate, below=12)),
    "eq": _edit("A microphone that raises or lowers each octave by 3 dB", partial(equalise, decibels=3)),
    "aac": _edit("AAC at 48 kb/s", partial(transcode, codec="aac", bit_rate=48_000)),
    "opus": _edit("Opus at 24 kb/s", partial(transcode, codec="libopus", bit_rate=24_000)),
    "office": _edit(
        "An office: echoes 15 dB and noise 35 dB below the voice, 2 dB of EQ and a low cut at 100 Hz",
        partial(reverberate, below=15),
        partial(add_noise, below=35, pink=True),
        partial(equalise, decibels=2),
        partial(low_cut, hertz=100, order=2),
    ),
}


def edited_versions(take: np.ndarray, rate: int, kind: str, seed: int) -> list[np.ndarray]:
    """The middle of a take (time,) as it is and under each edit, each as the gate then passes it, or else empty."""
    excerpt = take[max(len(take) - EDITED_SECONDS * rate, 0) // 2 :][: EDITED_SECONDS * rate]
    random, passed = np.random.default_rng(seed), []
    for samples in (excerpt, *(edit.apply(excerpt, rate, random) for edit in EDITS.values())):
        try:
            passed.append(max(find_voice(Audio(samples[None], rate), kind=kind).takes, key=len))
        except RefusedError:
            passed.append(samples[:0])
    return passed
