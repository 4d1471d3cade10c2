"""Safetensors files with a kind, a format version and a checksum. No pickle is ever read."""

import json
from collections.abc import Collection
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError, safe_open
from xxhash import xxh3_64

from mvpd_torch.errors import MvpdError
from mvpd_torch.files import replacing

FORMAT_VERSION = 3
_KEY = "mvpd_torch"  # a single metadata key keeps the bytes reproducible

Arrays = dict[str, np.ndarray]


class Contents(NamedTuple):
    arrays: Arrays
    info: dict[str, Any]  # safetensors limits it to 100 MB, so what grows with the data goes among the arrays
    version: int = FORMAT_VERSION


def write_tensors(path: Path, kind: str, arrays: Arrays, info: dict[str, Any]) -> None:
    """The file is whole or absent."""
    arrays, metadata = _packed(kind, arrays, info)
    with replacing(path) as temporary:
        try:
            safetensors.numpy.save_file(arrays, temporary, metadata)
        except SafetensorError as error:
            raise OSError(f"cannot write {path.name}: {error}") from error


def tensor_bytes(kind: str, arrays: Arrays, info: dict[str, Any]) -> bytes:
    """What `write_tensors` would write."""
    return safetensors.numpy.save(*_packed(kind, arrays, info))


def _packed(kind: str, arrays: Arrays, info: dict[str, Any]) -> tuple[Arrays, dict[str, str]]:
    arrays = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    header = {"kind": kind, "format_version": FORMAT_VERSION, "checksum": checksum(arrays, info), "info": info}
    return arrays, {_KEY: json.dumps(header)}


def read_tensors(path: Path, kind: str, only: Collection[str] | None = None) -> Contents:
    """`only` reads just these arrays, if the file has them, and so cannot verify the checksum."""
    if not path.is_file():
        raise MvpdError(f"{path}: there is no such {kind} file")
    try:
        with safe_open(path, "np") as file:
            header = json.loads((file.metadata() or {})[_KEY])
            if header["format_version"] > FORMAT_VERSION:
                raise MvpdError(
                    f"{path} has format {header['format_version']}, which is newer than this version of "
                    f"mvpd_torch reads ({FORMAT_VERSION}); upgrade mvpd_torch"
                )
            if header["kind"] != kind:
                raise MvpdError(f"{path} is a {header['kind']} file, not a {kind} file")
            arrays = {name: file.get_tensor(name) for name in file.keys() if only is None or name in only}  # noqa: SIM118
        if only is not None or header["checksum"] == checksum(arrays, header["info"]):
            return Contents(arrays, header["info"], header["format_version"])
    except MvpdError:
        raise
    except (SafetensorError, ValueError, KeyError, TypeError):
        pass
    raise MvpdError(f"{path} is damaged, or is no {kind} file of mvpd_torch; restore it from a copy")


def checksum(arrays: Arrays, info: dict[str, Any]) -> str:
    total = xxh3_64(json.dumps(info).encode())
    for name, array in sorted(arrays.items()):
        total.update(f"{name} {array.dtype} {array.shape}".encode())
        total.update(array.reshape(-1).view(np.uint8).data)
    return total.hexdigest()
