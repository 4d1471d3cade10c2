"""`export`: a vowel model as an ONNX file."""

from importlib.util import find_spec
from os import PathLike
from pathlib import Path

from mvpd_torch.errors import MvpdError
from mvpd_torch.files import write_atomically
from mvpd_torch.inference.detector import load
from mvpd_torch.runs.card import ModelCard


def export(model: str | PathLike[str], out: str | PathLike[str]) -> ModelCard:
    """Do what `mvpd export` does.

    Args:
        model: a `model.safetensors`, or its run folder.
        out: the file to write, whose name must end in `.onnx`. An earlier export of that name is replaced.

    Returns:
        What the model says about itself.
    """
    file = Path(out).expanduser()
    if file.suffix.lower() != ".onnx" or file.is_dir():  # so that a slip cannot replace a model or a recording
        raise MvpdError(f"--out {file}: name a file that ends in .onnx")
    if not (find_spec("onnx") and find_spec("onnxscript")):
        raise MvpdError('export needs the onnx extra; run pip install ".[onnx]"')
    from mvpd_torch.inference.onnx_file import onnx_bytes

    detector = load(model)
    try:
        content = onnx_bytes(detector)
    except MvpdError as error:
        raise MvpdError(f"{model}: {error}") from None
    write_atomically(file, content)
    return detector.card
