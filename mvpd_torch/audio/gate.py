"""The one quality gate: every recording passes it before it is learned or scored."""

from pathlib import Path

import numpy as np
from xxhash import xxh3_128

from mvpd_torch.audio import spectrum
from mvpd_torch.audio.channels import live_channels, same_sound
from mvpd_torch.audio.decoding import Audio, check_limits, decode
from mvpd_torch.audio.span import centred, sustained_spans
from mvpd_torch.audio.voice import AudioProperties, Voice
from mvpd_torch.errors import RefusedError
from mvpd_torch.reasons import Caution, Reason, Refusal

MIN_SECONDS = 0.25
SHORT_SECONDS = 0.5
ANALYSED_SECONDS = 30
SILENT = 2e-4  # peak to peak: a few steps of 16-bit audio
CLIPPED_SHARE = 0.002


def read_voice(path: Path, channel: int | None = None) -> Voice:
    return find_voice(decode(path), channel)


def find_voice(audio: Audio, channel: int | None = None) -> Voice:
    """The sustained vowel in `audio`, or a RefusedError. `channel` counts from 1; mono audio ignores it."""
    count, length = audio.samples.shape
    if not count or not length:
        raise RefusedError(Refusal.EMPTY, "there are no samples")
    check_limits(count, length, audio.rate)
    if channel is not None and count > 1:
        if not 1 <= channel <= count:
            raise RefusedError(Refusal.NO_SUCH_CHANNEL, f"{channel}, and the recording has channels 1 to {count}")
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
        span = slice(*(round(seconds * audio.rate) for seconds in voice.properties.spans[0]))
        first, other = audio.samples[voice.channel - 1, span], audio.samples[index, span]
        if found is not voice and not same_sound(first, other, audio.rate):
            raise RefusedError(
                Refusal.CHANNELS_DIFFER,
                "they hold different signals, such as a microphone and an EGG; name the microphone with --channel",
            )
    if voice is None:
        raise refusals[0]
    return voice


def _voice_in(audio: Audio, index: int) -> Voice:
    samples, rate = audio.samples[index], audio.rate
    swing = _swing(samples)
    if swing < 1e-20:
        raise RefusedError(Refusal.SILENT, "the signal never changes")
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
            Reason(Caution.CLIPPED, "the recording level was too high"): _flat_share(samples[span]) > CLIPPED_SHARE,
            Reason(Caution.SHORT, f"only {seconds:.2f} s of voice"): seconds < SHORT_SECONDS,
            Reason(Caution.TRUNCATED, "the file ends before its stated length"): audio.truncated,
        }
        properties = AudioProperties(
            digest=xxh3_128(np.ascontiguousarray(samples).data).hexdigest(),
            outline=spectrum.outline(voiced, spectra).astype(float).round(3).tolist(),
            rate=rate,
            source_rate=spectrum.source_rate(spectra, rate),
            seconds=len(samples) / rate,
            spans=[(span.start / rate, span.stop / rate)],
            level=float(20 * np.log10(rms * swing)),
            codec=audio.codec,
            lossy=audio.lossy,
            cautions=[caution for caution, applies in cautions.items() if applies],
        )
        return Voice([voiced], properties, index + 1)
    if swing < SILENT:
        raise RefusedError(Refusal.SILENT, "nothing rises above the noise floor")
    if faults:
        raise RefusedError(Refusal.NO_VOICE, f"the recording holds {faults[0]}")
    raise RefusedError(Refusal.TOO_SHORT, f"no sound lasts {MIN_SECONDS} s")


def _swing(samples: np.ndarray) -> float:
    """Peak to peak, which also shows whether every sample is finite."""
    swing = float(samples.max()) - float(samples.min())
    if not np.isfinite(swing):
        raise RefusedError(Refusal.NON_FINITE, "the samples include NaN or infinity")
    return swing


def _flat_share(samples: np.ndarray) -> float:
    """The share of samples that stay at an extreme. Merely touching full scale is no clipping."""
    extreme = (samples == samples.max()) | (samples == samples.min())
    return np.count_nonzero(extreme[1:] & extreme[:-1]) / len(samples)
