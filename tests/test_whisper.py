"""Whisper's first layers against transformers' own, and how their weights are found."""

import pytest
import torch
from safetensors.torch import load_file, save_file
from torch.nn.utils.rnn import pad_sequence

from mvpd_torch.dataset.encoder_weights import FILE, load_encoder
from mvpd_torch.errors import MvpdError
from mvpd_torch.nn.features.track import Track
from mvpd_torch.nn.features.whisper import (
    ENCODER_FAMILIES,
    USUAL_FAMILY,
    Encoder,
    MelPower,
    WhisperFeatures,
    whisper_scale,
)
from tests.test_features import RATE, assert_same, voice
from tests.tiny_whisper import WIDTH, put_in_hub_cache, save_whisper

LAYERS = USUAL_FAMILY.layers
PINNED = {
    "layers_2_3": [1.2393, -0.4685, -0.3355, 0.1095, -0.4952, 0.0138, -0.6428],
    "layer_2": [1.0548, -0.4746, -0.2375, 0.1202, -1.7715, -1.717, -2.293],  # as version 0.2.0 computed it
}


@pytest.fixture(scope="module")
def weights(tmp_path_factory):
    return load_encoder(str(save_whisper(tmp_path_factory.mktemp("whisper")))).tensors


@pytest.fixture
def features(weights, device):
    return WhisperFeatures(weights, RATE).to(device)


@pytest.mark.parametrize(("architecture", "mels"), [("WhisperModel", 80), ("WhisperForConditionalGeneration", 128)])
def test_the_encoder_matches_transformers(tmp_path, device, architecture, mels):
    transformers = pytest.importorskip("transformers")
    sizes = {"d_model": WIDTH, "num_mel_bins": mels, "encoder_ffn_dim": 4 * WIDTH, "decoder_ffn_dim": 8}
    layers = {"encoder_layers": LAYERS + 1, "decoder_layers": 1, "encoder_attention_heads": 2}
    torch.manual_seed(0)
    model = getattr(transformers, architecture)(
        transformers.WhisperConfig(**sizes, **layers, decoder_attention_heads=2)
    )
    reference = model.get_encoder().eval().requires_grad_(False)
    for parameter in reference.parameters():  # biases start at zero, which would hide a missing one
        parameter += 0.05 * torch.randn_like(parameter)
    model.save_pretrained(tmp_path)

    spectra = torch.randn(1, mels, 3000)
    expected = reference(spectra, output_hidden_states=True).hidden_states[1 : LAYERS + 1]
    found = Encoder(load_encoder(str(tmp_path)).tensors, LAYERS).to(device)(spectra.mT.to(device), LAYERS)
    assert_same(torch.cat(found).cpu(), torch.cat(expected), 1e-4 if device.type == "cpu" else 0.02)


@pytest.mark.parametrize("mels", [80, 128])
def test_the_spectra_match_transformers_within_the_band(mels):
    extractor = pytest.importorskip("transformers").WhisperFeatureExtractor(feature_size=mels)
    signal = voice()
    expected = extractor(signal.numpy(), sampling_rate=RATE, return_tensors="pt").input_features[0].T
    centred = signal[None, 120:, None]  # its third frame starts here
    actual = whisper_scale(MelPower(RATE, mels)(Track(centred, torch.tensor([RATE - 120]), RATE)).values[0])
    within = int(0.94 * mels)
    assert_same(actual[:, :within], expected[2 : 2 + len(actual), :within], 1e-3)


def test_batch_mates_and_padding_change_nothing(features, device):
    voices = [voice(3.3).to(device), voice(0.2, 90).to(device), 1e-4 * voice(1.777, 260).to(device)]
    batch = pad_sequence([*voices, torch.full((9000,), torch.nan, device=device)], True, torch.nan)
    together = features(batch, torch.tensor([*map(len, voices), 9000]))
    assert_same(together[:3], torch.cat([features(one) for one in voices]))
    assert together[3].isnan().all()


@pytest.mark.parametrize(("gain", "offset"), [(1e-6, 0), (3e4, 0), (-1, 0), (0.1, 0.5)])
def test_gain_polarity_and_offset_change_nothing(features, device, gain, offset):
    signal = voice().to(device)
    assert_same(features(gain * signal + offset), features(signal))


@pytest.mark.parametrize("seconds", [0.5, 1.3, 60])
def test_duration_does_not_enter(features, device, seconds):
    period = voice(0.01, f0=200, vibrato=0).to(device)
    assert_same(features(period.repeat(round(100 * seconds))), features(period.repeat(300)))


def test_the_end_of_a_long_take_is_heard(features, device):
    start = voice(1).repeat(31).to(device)
    same, other = (features(torch.cat([start, voice(1, f0).repeat(9).to(device)])) for f0 in (140, 260))
    assert (same - other).abs().max() > 0.05


@pytest.mark.parametrize("rate", [8000, 8001, 11025, 44100])
def test_any_rate_gives_what_resampled_audio_would(weights, device, rate):
    signal = voice(rate=rate, breath=0)
    result = WhisperFeatures(weights, rate).to(device)(torch.stack([signal, 0 * signal]).to(device)).cpu()
    assert result.isfinite().all()
    assert (result[0] - WhisperFeatures(weights, RATE)(voice(breath=0))).abs().mean() < 0.01


def test_it_names_its_features_and_stores_no_weights(features, device):
    assert features(voice().to(device)).shape == (1, len(set(features.names)))
    assert not features.state_dict()


def test_bad_input_is_explained(weights):
    with pytest.raises(MvpdError, match="too short"):
        WhisperFeatures(weights, RATE)(torch.zeros(2, 8000), torch.tensor([8000, 100]))
    with pytest.raises(MvpdError, match="sample_rate=4000"):
        WhisperFeatures(weights, 4000)


@pytest.mark.parametrize(("changed", "same"), [("layer_norm.weight", True), ("layers.1.fc2.bias", False)])
def test_the_digest_covers_exactly_the_tensors_in_use(tmp_path, changed, same):
    before = load_encoder(str(save_whisper(tmp_path / "before")))
    tensors = load_file(tmp_path / "before" / FILE)
    tensors[f"model.encoder.{changed}"][0] += 1e-3
    save_file(tensors, tmp_path / FILE)
    assert (load_encoder(str(tmp_path)).digest == before.digest) == same
    assert (changed not in before.tensors) == same


@pytest.mark.parametrize(
    "replaced",
    [
        {"conv1.weight": None},
        {"conv1.weight": torch.zeros(3)},
        {"layers.1.fc1.bias": None},
        {"layers.1.fc1.bias": torch.zeros(3)},
        {"conv2.bias": torch.full((WIDTH,), torch.nan)},
    ],
)
def test_another_model_is_refused(tmp_path, weights, replaced):
    save_file({name: tensor for name, tensor in (weights | replaced).items() if tensor is not None}, tmp_path / FILE)
    with pytest.raises(MvpdError, match="cannot read a Whisper encoder"):
        load_encoder(str(tmp_path))


@pytest.mark.parametrize("file", [FILE, "pytorch_model.bin"])
def test_a_folder_without_safetensors_is_refused(tmp_path, file):
    (tmp_path / file).write_text("This is no model.")
    with pytest.raises(MvpdError, match=f"a folder that holds its {FILE}"):
        load_encoder(str(tmp_path))


def test_cached_weights_need_no_network(no_hub, tmp_path):
    folder = put_in_hub_cache(tmp_path, "clinic/whisper")
    assert load_encoder("clinic/whisper").digest == load_encoder(str(folder)).digest


@pytest.mark.parametrize("name", ["clinic/whisper", "no/such/folder"])
def test_a_failed_download_names_both_remedies(no_hub, name):
    with pytest.raises(MvpdError, match=r"a folder that holds.*features=offline"):
        load_encoder(name)


def test_a_download_sends_no_telemetry(no_hub, tmp_path, monkeypatch):
    def download(name, file):
        assert no_hub.constants.HF_HUB_DISABLE_TELEMETRY
        return save_whisper(tmp_path) / file

    monkeypatch.setattr(no_hub, "hf_hub_download", download)
    assert load_encoder("clinic/whisper").tensors


def test_a_model_of_version_0_2_0_still_accepts_the_real_weights(real_whisper):
    digest = load_encoder("openai/whisper-base", layers=ENCODER_FAMILIES["layer_2"].layers).digest
    assert digest == "5089f8b9da6a92ed1e0cdb921538fc44547654125ebbbf4449c14445381fc80a"


@pytest.mark.parametrize(("family", "expected"), PINNED.items())
def test_a_family_keeps_the_values_that_stored_models_learned(weights, family, expected):
    found = WhisperFeatures(weights, RATE, ENCODER_FAMILIES[family])(torch.cat([voice(2), voice(1.3, 260)]))
    assert_same(found[0, ::37], torch.tensor(expected), 1e-3)


def test_the_real_model_hears_breathiness(real_whisper):
    clear, again, breathy = WhisperFeatures(real_whisper.tensors, RATE)(
        torch.stack([voice(), voice(f0=141), voice(breath=0.5)])
    )
    assert (clear - again).norm() < (clear - breathy).norm() / 2
