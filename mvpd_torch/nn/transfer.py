"""Sending tensors to a device."""

import torch
from torch import Tensor


def send(tensor: Tensor, device: torch.device) -> Tensor:
    """The same as `tensor.to(device)`, but the host does not wait for the work that a GPU has queued."""
    if device.type == "cuda" and tensor.device.type == "cpu" and not torch.compiler.is_compiling():
        return tensor.contiguous().pin_memory().to(device, non_blocking=True)
    return tensor.to(device)
