"""The one quality gate: every recording passes it before it is learned or scored."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soxr
from xxhash import xxh3_128

from mvpd_torch.audio import spectrum
from mvpd_torch.audio.channels import live_channels, same_sound
from mvpd_torch.audio.decoding import Audio, check_limits, decode
from mvpd_torch.audio.span import centred, sustained_spans
from mvpd_torch.errors import RefusedError

MIN_SECONDS = 0.25
SHORT_SECONDS = 0.5
ANALYSED_SECONDS = 30
SILENT = 2e-4  # peak to peak: a few steps of 16-bit audio
CLIPPED_SHARE = 0.002


@dataclass(frozen=True)
class Facts:
    """What is known of an accepted recording without its samples."""

    digest: str  # of the decoded samples, so the same in every lossless format
    fingerprint: list[float]  # close for copies that differ in gain, rate or padding
    rate: int
    source_rate: int  # below `rate` if the recording was upsampled
    seconds: float
    span: list[float]  # start and end of what is analysed, in seconds
    level: float  # of the span, in dB relative to full scale
    lossy: bool
    cautions: list[str]


@dataclass(frozen=True)
class Voice:
    samples: np.ndarray  # (time,): the voiced span, with zero mean and unit RMS
    facts: Facts
    channel: int  # counted from 1

    def at(self, rate: int) -> np.ndarray:
        return self.samples if rate == self.facts.rate else soxr.resample(self.samples, self.facts.rate, rate)


def read_voice(path: Path, channel: int | None = None) -> Voice:
    return find_voice(decode(path), channel)


def find_voice(audio: Audio, channel: int | None = None) -> Voice:
    """The sustained vowel in `audio`, or a RefusedError. `channel` counts from 1; mono audio ignores it."""
    count, length = audio.samples.shape
    if not count or not length:
        raise RefusedError("empty: there are no samples")
    check_limits(count, length, audio.rate)
    if channel is not None and count > 1:
        if not 1 <= channel <= count:
            raise RefusedError(f"no such channel: {channel}, and the recording has channels 1 to {count}")
        return _voice_in(audio, channel - 1)
    if count > 1:
        _swing(audio.samples)

    voice, refusals = None, []
    for index in live_channels(audio.samples):
        try:
            found = _voice_in(audio, index)
        except RefusedError as refusal:
            refusals.append(refusal)
            continue
        voice = voice or found
        span = slice(*(round(seconds * audio.rate) for seconds in voice.facts.span))
        first, other = audio.samples[voice.channel - 1, span], audio.samples[index, span]
        if found is not voice and not same_sound(first, other, audio.rate):
            raise RefusedError(
                "channels differ: they hold different signals, such as a microphone and an EGG; "
                "name the microphone with --channel"
            )
    if voice is None:
        raise refusals[0]
    return voice


def _voice_in(audio: Audio, index: int) -> Voice:
    samples, rate = audio.samples[index], audio.rate
    swing = _swing(samples)
    if swing < 1e-20:
        raise RefusedError("silent: the signal never changes")
    scaled = samples * np.float32(1 / swing)
    faults = []
    for span in sustained_spans(scaled, rate):
        span = slice(span.start, min(span.stop, span.start + ANALYSED_SECONDS * rate))
        seconds = (span.stop - span.start) / rate
        if seconds < MIN_SECONDS:
            continue
        voiced = centred(scaled[span])
        rms = float(np.sqrt(np.einsum("t,t", voiced, voiced) / len(voiced)))
        voiced *= np.float32(1 / rms)
        spectra = spectrum.power_spectra(voiced, rate)
        if fault := spectrum.why_not_a_voice(spectra):
            faults.append(fault)
            continue
        cautions = {
            "clipped: the recording level was too high": _flat_share(samples[span]) > CLIPPED_SHARE,
            f"short: only {seconds:.2f} s of voice": seconds < SHORT_SECONDS,
            "truncated: the file ends before its stated length": audio.truncated,
        }
        facts = Facts(
            digest=xxh3_128(np.ascontiguousarray(samples).data).hexdigest(),
            fingerprint=spectrum.fingerprint(voiced, spectra).astype(float).round(3).tolist(),
            rate=rate,
            source_rate=spectrum.source_rate(spectra, rate),
            seconds=len(samples) / rate,
            span=[span.start / rate, span.stop / rate],
            level=float(20 * np.log10(rms * swing)),
            lossy=audio.lossy,
            cautions=[caution for caution, applies in cautions.items() if applies],
        )
        return Voice(voiced, facts, index + 1)
    if swing < SILENT:
        raise RefusedError("silent: nothing rises above the noise floor")
    if faults:
        raise RefusedError(f"no voice: the recording holds {faults[0]}")
    raise RefusedError(f"too short: no sound lasts {MIN_SECONDS} s")


def _swing(samples: np.ndarray) -> float:
    """Peak to peak, which also shows whether every sample is finite."""
    swing = float(samples.max()) - float(samples.min())
    if not np.isfinite(swing):
        raise RefusedError("non-finite: the samples include NaN or infinity")
    return swing


def _flat_share(samples: np.ndarray) -> float:
    """The share of samples that stay at an extreme. Merely touching full scale is no clipping."""
    extreme = (samples == samples.max()) | (samples == samples.min())
    return np.count_nonzero(extreme[1:] & extreme[:-1]) / len(samples)
