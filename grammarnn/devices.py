"""Choosing the device that tensors live on, how much to give it at once, and when that pays."""

import math
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, NamedTuple

from grammarnn.errors import InputError

if TYPE_CHECKING:
    import torch

#: Free bytes for each CPU-sized batch. One takes at most an eighth, which leaves room for workers.
BYTES_PER_BATCH = 2**31
MOST_BATCHES = 16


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


def _is_cuda(device: "str | torch.device") -> bool:
    return str(device).startswith("cuda")


def batch_limit(device: "str | torch.device", on_cpu: int) -> int:
    """How large a batch may be on a device, given how large it may be on the CPU.

    Free memory is rounded down to a power of two, so that a little more or less of it does not
    change the batches, nor with them a seed's result.
    """
    if not _is_cuda(device):
        return on_cpu
    from torch import cuda

    idle = cuda.memory_reserved(device) - cuda.memory_allocated(device)
    batches = max(cuda.mem_get_info(device)[0] + idle, 1) / BYTES_PER_BATCH
    return max(1, int(on_cpu * min(2.0 ** math.floor(math.log2(batches)), MOST_BATCHES)))


@contextmanager
def repeatable(device: "str | torch.device") -> Iterator[None]:
    """Have CUDA add up scattered terms in a fixed order, which by default it does not."""
    import torch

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


class Accelerator(NamedTuple):
    """A device that takes batches off the CPU's kernels, where it should be the quicker.

    Costs are in the unit of `charts.fused.cost`, about a nanosecond. They are assumed and not
    timed, so that a seed repeats its result; scripts/check_gpu.py prints a device's own.
    """

    device: str
    launch: float = 7000.0
    element: float = 0.02  # 400 GB/s: a data-centre GPU, shared by four busy workers

    @classmethod
    def of(cls, device: "str | torch.device") -> "Accelerator | None":
        return cls(str(device)) if _is_cuda(device) else None

    def work(self, load: Load) -> float:
        return self.launch * load.launches + self.element * load.elements

    def pays(self, load: Load, on_cpu: float) -> bool:
        """Whether a batch fits the device, and takes less work there than this."""
        if self.work(load) >= on_cpu:
            return False
        with self.attempt():
            return load.memory <= batch_limit(self.device, CHART_ELEMENTS)
        return False

    @contextmanager
    def attempt(self) -> Iterator[None]:
        """Leave the block, with a warning, if the device is full or admits no further process."""
        import torch

        try:
            yield
        except RuntimeError as error:
            if not isinstance(error, torch.OutOfMemoryError) and "CUDA" not in str(error):
                raise
            cause = re.split(r"\. |\n", str(error))[0]
            warnings.warn(f"{self.device} refused work, which the CPU does: {cause}", stacklevel=3)
