"""A small random encoder that stands in for Whisper, so that the quick tests download nothing."""

import torch
from safetensors.torch import save_file

from mvpd_torch.nn.features.whisper import weight_shapes

WIDTH = 128


def save_whisper(folder, seed=0, mels=80):
    """A folder with the encoder, and a tensor that nothing needs."""
    generator = torch.Generator().manual_seed(seed)
    shapes = weight_shapes(WIDTH, mels) | {"layer_norm.weight": (WIDTH,)}
    tensors = {f"model.encoder.{name}": 0.1 * torch.randn(shape, generator=generator) for name, shape in shapes.items()}
    tensors["model.encoder.embed_positions.weight"] *= 0.1
    folder.mkdir(parents=True, exist_ok=True)
    save_file(tensors, folder / "model.safetensors")
    return folder


def put_in_hub_cache(cache, name):
    """As if the hub had been asked for this name before."""
    repository, commit = cache / f"models--{name.replace('/', '--')}", "0" * 40
    folder = save_whisper(repository / "snapshots" / commit)
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text(commit)
    return folder
