"""Choosing the device that tensors live on."""

import re

from grammarnn.errors import InputError


def resolve_device(name: str) -> str:
    """The torch device that `auto`, `cpu`, `cuda` or `cuda:N` stands for on this computer."""
    wanted = str(name).strip().lower()
    if wanted == "cpu":
        return wanted
    match = re.fullmatch(r"auto|cuda(?::([0-9]+))?", wanted)
    if not match:
        raise InputError(f"device {name!r} is not one of auto, cpu, cuda, cuda:N")

    import torch

    count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    if wanted == "auto":
        return "cuda" if count else "cpu"
    if not count:
        raise InputError(f"device {name!r}: PyTorch finds no CUDA device; use cpu or auto")
    if match[1] is None:
        return "cuda"
    if int(match[1]) >= count:
        raise InputError(f"device {name!r}: the last CUDA device is cuda:{count - 1}")
    return f"cuda:{int(match[1])}"
