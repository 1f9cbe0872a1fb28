"""Choosing the device that tensors live on, how much to give it at once, and when that pays."""

import math
import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

lazy import torch

from grammarnn.errors import InputError, notice

#: A GPU's bytes for each CPU-sized batch, which takes a small part of them: workers share it.
BYTES_PER_BATCH = 2**31


def resolve_device(name: str, *, suits_gpu: bool = True) -> str:
    """The torch device that `auto`, `cpu`, `cuda` or `cuda:N` stands for on this computer.

    For work that does not suit a GPU, `auto` is the CPU.
    """
    wanted = str(name).strip().lower()
    if wanted == "cpu" or (wanted == "auto" and not suits_gpu):
        return "cpu"
    match = re.fullmatch(r"auto|cuda(?::([0-9]+))?", wanted)
    if not match:
        raise InputError(f"device {name!r} is not one of auto, cpu, cuda, cuda:N")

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


def _is_cuda(device: str | torch.device) -> bool:
    return str(device).startswith("cuda")


def batch_limit(device: str | torch.device, on_cpu: int) -> int:
    """How large a batch may be on a device, given how large it may be on the CPU.

    It is the same while half of a GPU's memory is free, so that a seed repeats its result, and is
    halved each time that the free memory is.
    """
    if not _is_cuda(device):
        return on_cpu
    free, total = torch.cuda.mem_get_info(device)
    free += torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    halvings = max(math.ceil(math.log2(total / max(free, 1))) - 1, 0)
    return max(1, on_cpu * total // BYTES_PER_BATCH >> halvings)


@contextmanager
def repeatable(device: str | torch.device) -> Iterator[None]:
    """Have CUDA add up scattered terms in a fixed order, which by default it does not."""
    if not _is_cuda(device) or torch.are_deterministic_algorithms_enabled():
        yield
        return
    torch.use_deterministic_algorithms(True, warn_only=True)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*deterministic")
            yield
    finally:
        torch.use_deterministic_algorithms(False)


class Load(NamedTuple):
    """What a batch asks of a device."""

    launches: float  # of kernels
    elements: float  # read or written
    memory: float  # elements held at once, when it is divided as finely as it can be


#: Elements that a batch of strings may hold on the CPU.
CHART_ELEMENTS = 2**23


@dataclass
class Accelerator:
    """A device that takes batches off the CPU's kernels, where it should be the quicker.

    Costs are in the unit of `charts.fused.cost`, about a nanosecond. They are assumed and not
    timed, so that a seed repeats its result; scripts/check_gpu.py prints a device's own.
    """

    device: str
    launch: float = 7000.0
    element: float = 0.005  # 1.6 TB/s, as on a data-centre GPU
    usable: bool = True
    room: int = 0  # elements, when the device was last asked

    @classmethod
    def of(cls, device: str | torch.device) -> Accelerator | None:
        return cls(str(device)) if _is_cuda(device) else None

    def work(self, load: Load) -> float:
        return self.launch * load.launches + self.element * load.elements

    def pays(self, load: Callable[[int], Load], on_cpu: float) -> bool:
        """Whether a batch fits, and takes less work than this. `load` is told the room for it."""
        if not self.usable or (self.room and self.work(load(self.room)) >= on_cpu):
            return False
        with self.attempt():
            self.room = batch_limit(self.device, CHART_ELEMENTS)
            return (asked := load(self.room)).memory <= self.room and self.work(asked) < on_cpu
        return False

    @contextmanager
    def attempt(self) -> Iterator[None]:
        """Leave the block, with a warning, if the device is full, absent or admits no more users.

        It is tried again only if it was full.
        """
        try:
            yield
        except (RuntimeError, AssertionError) as error:  # the second, from a build without CUDA
            full = isinstance(error, torch.OutOfMemoryError)
            if not full and not re.search("CUDA|NVIDIA", str(error)):
                raise
            self.usable = full
            cause = re.split(r"\. |\n", str(error))[0]
            notice(f"{self.device} refused work, which the CPU does: {cause}", UserWarning)
