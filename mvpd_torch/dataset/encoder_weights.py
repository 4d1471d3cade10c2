"""Finding a pretrained encoder's weights, in a folder or on the Hugging Face hub."""

import hashlib
from pathlib import Path
from typing import NamedTuple

from safetensors import SafetensorError, safe_open
from torch import Tensor

from mvpd_torch.errors import MvpdError, NoEncoderError
from mvpd_torch.nn.features.whisper import HEAD_WIDTH, USUAL_FAMILY, weight_shapes
from mvpd_torch.progress import log

FILE = "model.safetensors"
FIRST_TENSOR = "conv1.weight"  # its name shows where the encoder lies in the file, and its shape the model's size


class EncoderWeights(NamedTuple):
    tensors: dict[str, Tensor]  # in float32
    digest: str  # the SHA-256 of their names, shapes and values


def load_encoder(name: str, expected: str | None = None, layers: int = USUAL_FAMILY.layers) -> EncoderWeights:
    """The part of a Whisper that `WhisperFeatures` runs, from a folder or by a name such as openai/whisper-base.

    Weights whose digest is not the `expected` one are refused.
    """
    folder = Path(name).expanduser()
    file = folder / FILE if folder.is_dir() else _from_hub(name)
    try:
        tensors = _read(file, layers)
    except (OSError, SafetensorError, ValueError) as error:
        raise MvpdError(
            f"{file}: cannot read a Whisper encoder ({error}); "
            f"name a Whisper such as openai/whisper-base, or a folder that holds its {FILE}"
        ) from None
    digest = hashlib.sha256()
    for key, tensor in sorted(tensors.items()):
        digest.update(f"{key}{list(tensor.shape)}".encode())
        digest.update(tensor.numpy().data)
    if expected not in (None, digest.hexdigest()):
        raise MvpdError(
            f"{name} holds other weights than those that the model was trained with; name the right Whisper, or its "
            "folder, with --encoder"
        )
    return EncoderWeights(tensors, digest.hexdigest())


def _read(file: Path, layers: int) -> dict[str, Tensor]:
    with safe_open(file, "pt") as stored:
        keys = stored.keys()
        prefix = next((prefix for prefix in ("model.encoder.", "encoder.") if prefix + FIRST_TENSOR in keys), "")
        width, mels, *_ = stored.get_tensor(prefix + FIRST_TENSOR).shape
        shapes = weight_shapes(width, mels, layers)
        tensors = {key: stored.get_tensor(prefix + key).float().clone() for key in shapes}
    if width % HEAD_WIDTH or any(tensors[key].shape != shape for key, shape in shapes.items()):
        raise ValueError("its tensors have other shapes")
    if not all(tensor.isfinite().all() for tensor in tensors.values()):
        raise ValueError("its weights are not finite")
    return tensors


def _from_hub(name: str) -> Path:
    """The file in the hub's cache on this computer. The network is used only if it is not there yet."""
    import huggingface_hub  # slow to import, and a vowel needs none of it

    try:
        if isinstance(cached := huggingface_hub.try_to_load_from_cache(name, FILE), str):
            return Path(cached)
        log.info("Downloading %s, which hears the speech. This is needed only once, and no audio is sent.", name)
        huggingface_hub.constants.HF_HUB_DISABLE_TELEMETRY = True
        return Path(huggingface_hub.hf_hub_download(name, FILE))
    except Exception as error:  # the hub's errors share no base class with those of its HTTP client
        raise NoEncoderError(
            f"speech is heard by {name}, which is no folder and could not be downloaded from the Hugging Face hub "
            f"({type(error).__name__}). Without a network, either name a folder that holds its {FILE}, with "
            "features.encoder=FOLDER in training or --encoder FOLDER afterwards, or train with features=offline"
        ) from error
