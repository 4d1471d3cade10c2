import numpy as np
import pytest
import torch
from lightning.pytorch import Trainer
from lightning.pytorch.callbacks import ModelCheckpoint

from mvpd_torch import ChunkDataModule, MvpdError, OSELMModule, VoiceDataModule
from mvpd_torch.training.fit import Fit
from tests.helpers import assert_same_model

pytestmark = pytest.mark.filterwarnings("ignore:::lightning")


def data(seed=0, rows=100, signal=1.0):
    random = np.random.default_rng(seed)
    labels = random.random(rows) < 0.3
    return ChunkDataModule(random.normal(size=(rows, 6)) + signal * labels[:, None], labels, chunk_size=10)


def trainer(device="cpu", **options):
    quiet = {"logger": False, "enable_progress_bar": False, "enable_checkpointing": "callbacks" in options}
    return Trainer(**{"accelerator": torch.device(device).type, "devices": 1} | quiet | options)


def assert_learned_once(module):
    expected = Fit.start(data().train_examples, module.config, 0).finish().model
    torch.testing.assert_close(module.fit.model.cpu().state_dict(), expected.state_dict(), atol=1e-6, rtol=1e-6)


@pytest.mark.parametrize(
    "options", [{}, {"min_epochs": 3}, {"limit_train_batches": 3}, {"precision": "bf16-mixed"}], ids=str
)
@pytest.mark.parametrize("ridge", ["auto", 0])
def test_every_row_is_learned_once(options, ridge, device):
    module = OSELMModule(hidden=20, ridge=ridge)
    for _ in range(2):
        trainer(device, **options).fit(module, data())
        assert_learned_once(module)


@pytest.mark.parametrize("hidden", [20, 100])
def test_resuming_from_the_middle(hidden, device, tmp_path):
    saver = ModelCheckpoint(tmp_path, "{step}", every_n_train_steps=1, save_top_k=-1)
    stopped = OSELMModule(hidden=np.int64(hidden))
    trainer(device, max_steps=4, callbacks=[saver]).fit(stopped, data())
    with pytest.raises(MvpdError, match="not finished"):
        _ = stopped.fit
    checkpoint = tmp_path / "step=4.ckpt"
    assert torch.load(checkpoint, weights_only=True)["oselm"]["learned"].sum() == 40

    resumed = OSELMModule(hidden=hidden)
    trainer(device, max_epochs=1).fit(resumed, data(), ckpt_path=checkpoint)
    assert_learned_once(resumed)
    loaded = OSELMModule.load_from_checkpoint(checkpoint)
    trainer(device, max_epochs=1).fit(loaded, data())
    assert_learned_once(loaded)
    with pytest.raises(MvpdError, match="other rows"):
        trainer(device).fit(OSELMModule(hidden=hidden), data(seed=1), ckpt_path=checkpoint)


def test_trainers_that_would_corrupt_the_fit_are_refused():
    with pytest.raises(MvpdError, match="precision"):
        trainer(precision="bf16-true").fit(OSELMModule(), data())
    with pytest.raises(Exception, match="several devices"):
        trainer(devices=2, strategy="ddp_fork").fit(OSELMModule(), data())


def test_a_plain_trainer_makes_the_model_of_the_command(manifest, run, tmp_path):
    voices, module = VoiceDataModule(manifest), OSELMModule(hidden=200)
    own = trainer()
    own.fit(module, voices)
    assert own.test(module, voices, verbose=False)[0]["test/auc"] > 0.9
    module.detector(voices).save(tmp_path / "m.safetensors")
    assert_same_model(tmp_path / "m.safetensors", run)


def test_a_finished_checkpoint_gives_its_detector(manifest, run, tmp_path):
    voices, own = VoiceDataModule(manifest), trainer()
    own.fit(OSELMModule(hidden=200), voices)
    own.save_checkpoint(tmp_path / "done.ckpt")
    OSELMModule.load_from_checkpoint(tmp_path / "done.ckpt").detector(voices).save(tmp_path / "m.safetensors")
    assert_same_model(tmp_path / "m.safetensors", run)
