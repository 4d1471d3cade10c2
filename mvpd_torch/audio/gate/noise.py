"""Whether the room is too loud, where a recording shows it."""

import numpy as np

from mvpd_torch.audio.gate import timbre
from mvpd_torch.audio.gate.held import ALIKE
from mvpd_torch.audio.gate.sound import Sound
from mvpd_torch.audio.gate.span import block_size
from mvpd_torch.audio.gate.spectrum import is_as_low_as_hum, power_spectra
from mvpd_torch.audio.gate.timeline import Timeline

# Lengths count blocks of 20 ms, and levels are in dB relative to the voice.
LOWEST_SNR = 24
LOWEST_SNR_AFTER = 22  # noise that is heard only after the voice may be partly breath
PART_BLOCKS = 4
TONE_BLOCKS = 3 * PART_BLOCKS
DRIFT = 2  # the three parts of room tone agree within this, and those of a breath, an onset or an echo do not
DIGITAL_SILENCE = -90  # no microphone is this quiet
LOUDEST_ROOM = -5  # anything louder cannot be told from the voice
BAND_BINS = 32  # 400 Hz
BANDS = 18  # up to 7.2 kHz
SOFT_FRAMES = 0.25  # the quantile of the voice's frames that shows what lies beneath it
UNDERCUT = 8  # nothing lasting can be this much quieter than the room


def too_noisy(timeline: Timeline, takes: list[slice], fading: int = 0) -> float | None:
    """The signal-to-noise ratio in dB of the spans `takes`, if it can be measured and is too low.

    The noise is the quietest steady stretch of the recording, provided that it is no voice, is no passing sound such as
    a breath, and does not start within `fading` blocks of the last loud part of a take.
    """
    voiced = np.zeros(len(timeline.power), bool)
    for take in takes:
        voiced[timeline.blocks(take)] = True
    power = timeline.power / timeline.power[voiced].mean()
    level = 10 * np.log10(power + 1e-20)
    if np.convolve(level, np.ones(TONE_BLOCKS), "valid").min() > TONE_BLOCKS * LOUDEST_ROOM:
        return None  # the recording is trimmed to the voice
    steady = _steady_levels(level)
    for blocks in map(timeline.blocks, takes):  # a lull between the loud parts of one take is a break in the voice
        loud = blocks.start + np.flatnonzero(level[blocks] > 0)
        steady[loud.min(initial=len(level)) : loud.max(initial=0) + fading] = np.inf
    start = int(steady.argmin())
    if steady[start] > LOUDEST_ROOM:
        return None
    tone = slice(start, start + TONE_BLOCKS)
    ratio = -float(10 * np.log10(power[tone].mean()))
    heard_before = steady[: timeline.blocks(takes[-1]).start].min(initial=np.inf) < steady[start] + DRIFT
    if ratio >= (LOWEST_SNR if heard_before else LOWEST_SNR_AFTER):
        return None
    quiet = level < -ratio - UNDERCUT
    is_passing = (
        np.count_nonzero(quiet & (level > DIGITAL_SILENCE)) >= TONE_BLOCKS // 2
        or _pauses_before_voice(quiet, tone, voiced)
        or _gives_way(timeline, tone, voiced)
    )
    return None if is_passing or _is_voice(timeline, tone, voiced) else ratio


def _steady_levels(level: np.ndarray) -> np.ndarray:
    """The mean of each TONE_BLOCKS of `level` (blocks,), or infinity where they drift or hold digital silence."""
    windows = level[np.arange(len(level) - TONE_BLOCKS + 1)[:, None] + np.arange(TONE_BLOCKS)]
    parts = windows.reshape(-1, 3, PART_BLOCKS).mean(axis=2)
    steady = (np.ptp(parts, axis=1) < DRIFT) & (windows.min(axis=1) > DIGITAL_SILENCE)
    return np.where(steady, parts.mean(axis=1), np.inf)


def _pauses_before_voice(quiet: np.ndarray, tone: slice, voiced: np.ndarray) -> bool:
    """Whether `quiet` (blocks,) blocks part the blocks `tone` from the nearest `voiced` (blocks,) one."""
    voice = np.flatnonzero(voiced)
    nearest = voice[abs(voice - tone.start).argmin()]
    between = quiet[min(nearest, tone.stop) : max(nearest, tone.start)]
    return bool(between.sum() >= PART_BLOCKS)


def _gives_way(timeline: Timeline, tone: slice, voiced: np.ndarray) -> bool:
    """Whether the noise in the blocks `tone` stops for the voice that `voiced` (blocks,) marks, as a breath does.

    A room goes on beneath the voice, so that no band is much weaker there.
    """
    rate = timeline.rate
    noise = _band_power(timeline.samples[timeline.samples_of(tone)], rate).mean(axis=0)
    blocks = timeline.samples[: len(voiced) * block_size(rate)].reshape(len(voiced), -1)
    voice = np.quantile(_band_power(blocks[voiced].ravel(), rate), SOFT_FRAMES, axis=0)
    return bool((noise > 10 ** (UNDERCUT / 10) * voice).any())


def _band_power(samples: np.ndarray, rate: int) -> np.ndarray:
    """(time,) -> (frames, bands) of 400 Hz."""
    spectra = power_spectra(samples, rate)
    bands = min(spectra.shape[1] // BAND_BINS, BANDS)
    return spectra[:, : bands * BAND_BINS].reshape(len(spectra), bands, -1).sum(axis=2)


def _is_voice(timeline: Timeline, tone: slice, voiced: np.ndarray) -> bool:
    """Whether the blocks `tone` are a soft stretch of the vowel that `voiced` (blocks,) marks, or another voice."""
    if timbre.distance(timeline.levels[tone].mean(axis=0, keepdims=True), timeline.levels[voiced])[0] < ALIKE:
        return True
    sound = Sound.of(timeline.samples, timeline.rate, timeline.samples_of(tone))
    return not sound.why_not_a_voice and not is_as_low_as_hum(sound.average)
