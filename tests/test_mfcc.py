"""MFCC against the paper's steps, written again in NumPy."""

import numpy as np
import pytest
import torch

from mvpd_torch.errors import MvpdError
from mvpd_torch.nn.features import MFCC


def paper_mfcc(signal, sample_rate=16000, n_mfcc=13, n_fft=512, win_length=400, hop_length=160, n_mels=40, f_max=None):
    emphasised = np.append(signal[0], signal[1:] - 0.95 * signal[:-1])
    starts = np.arange(0, len(signal) - n_fft + 1, hop_length) + (n_fft - win_length) // 2
    frames = emphasised[starts[:, None] + np.arange(win_length)] * np.hamming(win_length)
    power = np.abs(np.fft.rfft(frames, n_fft)) ** 2
    mels = np.linspace(0, 2595 * np.log10(1 + (f_max or sample_rate / 2) / 700), n_mels + 2)
    corners = 700 * (10 ** (mels / 2595) - 1)
    frequencies = np.fft.rfftfreq(n_fft, 1 / sample_rate)
    filters = np.array([np.interp(frequencies, corners[m : m + 3], [0, 1, 0]) for m in range(n_mels)])
    dct = np.sqrt(2 / n_mels) * np.cos(np.pi / n_mels * np.outer(np.arange(n_mfcc), np.arange(n_mels) + 0.5))
    dct[0] /= np.sqrt(2)
    return dct @ np.log(filters @ power.T)


def noise(*shape):
    return 0.1 * torch.randn(shape, generator=torch.Generator().manual_seed(0))


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"sample_rate": 8000, "n_fft": 256, "win_length": 200, "hop_length": 80, "f_max": 3600},
        {"sample_rate": 44100, "n_mfcc": 20, "n_fft": 1024, "win_length": 1024, "n_mels": 26},
    ],
)
def test_equals_the_papers_steps(device, settings):
    clips = noise(2, 8000)
    result = MFCC(**settings).to(device)(clips.to(device)).cpu()
    expected = [paper_mfcc(clip.double().numpy(), **settings) for clip in clips]
    np.testing.assert_allclose(result, expected, atol=2e-3)


def test_a_clip_ignores_its_batch_mates_and_tiles(device):
    clips = noise(9, 80000).to(device)
    clips[0] *= 1e-6
    clips[1, 5] = torch.nan
    clips[2] = 0
    mfcc = MFCC().to(device)
    together = mfcc(clips)
    for index in (0, 2, 8):
        torch.testing.assert_close(together[index], mfcc(clips[index]), atol=1e-3, rtol=0)


def test_gain_moves_only_the_first_coefficient(device):
    clip = torch.cat([noise(4000), torch.zeros(4000)]).to(device)
    mfcc = MFCC().to(device)
    change = mfcc(clip * 1e-4) - mfcc(clip)
    np.testing.assert_allclose(change[0].cpu(), np.sqrt(40) * np.log(1e-8), atol=1e-3)
    assert change[1:].abs().max() < 1e-3


@pytest.mark.parametrize(
    ("dtype", "scale", "zero"), [(torch.int16, 2**15, 0), (torch.int32, 2**31, 0), (torch.uint8, 128, 128)]
)
def test_integer_pcm_is_scaled(dtype, scale, zero):
    clip = (noise(4000) * 128).round() / 128
    torch.testing.assert_close(MFCC()((clip * scale + zero).to(dtype)), MFCC()(clip))


def test_leading_axes_are_kept():
    assert MFCC()(noise(2, 3, 832).double()).shape == (2, 3, 13, 3)


@pytest.mark.parametrize(
    ("waveforms", "message"),
    [
        (torch.zeros(2, 511), "too short"),
        (torch.zeros(16000, 2), "time as the last axis"),
        (torch.zeros(0, 16000), "empty"),
        (torch.zeros(16000, dtype=torch.bool), "not audio"),
        (np.zeros(16000), "pass a tensor"),
    ],
)
def test_bad_input_is_explained(waveforms, message):
    with pytest.raises(MvpdError, match=message):
        MFCC()(waveforms)


@pytest.mark.parametrize(
    "setting", [{"n_mels": 200}, {"n_mfcc": 41}, {"win_length": 513}, {"hop_length": 0}, {"f_max": 8001}]
)
def test_a_bad_setting_is_named(setting):
    with pytest.raises(MvpdError, match=next(iter(setting))):
        MFCC(**setting)


def test_exports_for_any_length():
    mfcc, free = MFCC(), torch.export.Dim.DYNAMIC
    exported = torch.export.export(mfcc, (noise(2, 4000),), dynamic_shapes=({0: free, 1: free},))
    torch.testing.assert_close(exported.module()(noise(3, 9000)), mfcc(noise(3, 9000)))
