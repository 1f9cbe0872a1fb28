"""A stand-in for a CUDA device, which finds device mistakes on a computer that has none.

Tensors stay in the CPU's memory, so results are real. Those made on "cuda" have their storage
marked, and report that device. What CUDA would refuse is then an error: mixing them with unmarked
tensors, handing them to NumPy, multiplying integer matrices. What would make the host wait for the
device is counted. It says nothing of CUDA's own arithmetic, memory or speed.
"""

from collections import Counter
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from unittest.mock import patch

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

CUDA, MEMORY = torch.device("cuda:0"), 40 * 2**30
INDEXING = {"index", "index_put", "index_put_", "_index_put_impl_"}
PRODUCTS = {"mm", "bmm", "mv", "dot", "addmm", "baddbmm"}
WAITING = {"_local_scalar_dense", "nonzero", "equal", "allclose", "masked_select", "bincount"}
WAITING |= {"_unique2", "unique_dim", "repeat_interleave", "_linalg_check_errors", "_linalg_eigh"}


@dataclass
class Traffic:
    """`waits` counts, by operation, each copy between host and device and each read of a value."""

    waits: Counter = field(default_factory=Counter)
    launches: int = 0
    free: int = MEMORY

    def of(self, function, *arguments, **options):
        """The waits of one call."""
        before = self.waits.copy()
        function(*arguments, **options)
        return self.waits - before


def marked(tensor):
    with torch._C.DisableTorchFunction():
        return getattr(tensor.untyped_storage(), "on_gpu", False)


def _mark(tensor, value=True):
    with torch._C.DisableTorchFunction():
        tensor.untyped_storage().on_gpu = value
    return tensor


def _tensors(values):
    for value in values:
        if isinstance(value, torch.Tensor):
            yield value
        elif isinstance(value, list | tuple):
            yield from _tensors(value)


class _Kernels(TorchDispatchMode):
    """Marks the results of operations on marked tensors, in the backward pass too."""

    def __init__(self, traffic):
        super().__init__()
        self.traffic, self.destination, self.in_engine = traffic, None, False
        self.call = ""  # the function being served

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        kwargs, name = kwargs or {}, func.overloadpacket.__name__
        if self.destination is not None:
            result = func(*args, **kwargs)
            return _mark(result, self.destination) if name == "clone" else result
        inputs = list(_tensors([*args, *kwargs.values()]))
        on_gpu = [tensor for tensor in inputs if marked(tensor)]
        if not inputs and self.in_engine:  # such as the zeros that stand for an unused output
            return _mark(func(*args, **kwargs))
        if not on_gpu:
            return func(*args, **kwargs)
        waits, strangers = name in WAITING, [t for t in inputs if t.dim() and not marked(t)]
        if name in INDEXING and marked(args[0]):
            indices = list(_tensors(args[1]))
            fills = name != "index" and len(indices) == 1 and args[2].numel() == 1
            waits = any((i.dtype == torch.bool and not fills) or not marked(i) for i in indices)
            strangers = [t for t in strangers if not any(t is index for index in indices)]
        if name == "index_fill_" and self.call == "__setitem__" and marked(args[0]):
            waits, strangers = not marked(args[2]), []  # an assignment moves its own index
        if name == "copy_":
            waits = marked(args[0]) != marked(args[1]) and args[1].dim() > 0
        elif strangers or (
            func._schema.is_mutable and inputs[0] is args[0] and not marked(args[0])
        ):
            raise RuntimeError(f"{name}: expected all tensors to be on the same device")
        if name in PRODUCTS and not inputs[0].is_floating_point():
            raise RuntimeError(f"{name} is not implemented for integers on CUDA")
        if waits:
            self.traffic.waits[name] += 1
        self.traffic.launches += not func.is_view and name != "_unsafe_view"
        result = func(*args, **kwargs)
        for tensor in _tensors([result] if name != "copy_" else []):
            _mark(tensor)
        return result


class _Calls(TorchFunctionMode):
    """Serves the calls that name a device, or that move data between devices."""

    def __init__(self, kernels):
        super().__init__()
        self.kernels, self.waits = kernels, kernels.traffic.waits

    def _moved(self, tensor, on_gpu, name):
        if marked(tensor) == on_gpu:
            return tensor
        if name:
            self.waits[name] += 1
        return _Move.apply(tensor, self.kernels, on_gpu)

    def __torch_function__(self, func, types, args=(), kwargs=None):
        in_engine, self.kernels.in_engine = self.kernels.in_engine, False
        try:
            return self._serve(func, args, dict(kwargs or {}))
        finally:
            self.kernels.in_engine = in_engine

    def _serve(self, func, args, kwargs):
        name = self.kernels.call = getattr(func, "__name__", "")
        on_gpu = bool(args) and isinstance(args[0], torch.Tensor) and marked(args[0])
        if name == "__get__" and on_gpu:
            answers = {"device": CUDA, "is_cuda": True, "is_cpu": False}
            if func.__self__.__name__ in answers:
                return answers[func.__self__.__name__]
        if on_gpu and name in ("numpy", "__array__") and not kwargs.get("force"):
            raise TypeError("can't convert cuda:0 device type tensor to numpy")
        if on_gpu and name in ("numpy", "tolist", "cpu"):
            return func(self._moved(args[0], False, name), *args[1:], **kwargs)
        if name == "to":
            device, dtype, *_ = torch._C._nn._parse_to(*args[1:], **kwargs)
            if isinstance(args[-1], torch.Tensor) and len(args) > 1 and marked(args[-1]):
                device = CUDA
            cast = args[0].to(dtype or args[0].dtype)
            return cast if device is None else self._moved(cast, device.type == "cuda", name)
        wanted = kwargs.get("device")
        if wanted is not None and func is not torch.device and torch.device(wanted).type != "meta":
            on_gpu, kwargs["device"] = torch.device(wanted).type == "cuda", "cpu"
        elif name != "new_tensor":
            return func(*args, **kwargs)
        copied = name in ("tensor", "as_tensor", "new_tensor")
        return self._moved(func(*args, **kwargs), on_gpu, name if copied else None)


class _Move(torch.autograd.Function):
    @staticmethod
    def forward(context, tensor, kernels, on_gpu):
        context.back, kernels.destination = (kernels, not on_gpu), on_gpu
        try:
            return tensor.clone()
        finally:
            kernels.destination = None

    @staticmethod
    def backward(context, slope):
        return _Move.apply(slope, *context.back), None, None


@contextmanager
def simulated_gpu():
    """Within this block the computer has one CUDA device. Yields its `Traffic`."""
    traffic, run_backward = Traffic(), torch.autograd._engine_run_backward
    kernels = _Kernels(traffic)

    def backward(outputs, *arguments, **options):
        kernels.in_engine = marked(outputs[0])
        with _Calls(kernels):  # a mode is off while it serves a call, as it does `backward`
            return run_backward(outputs, *arguments, **options)

    answers = {
        "is_available": lambda: True,
        "device_count": lambda: 1,
        "current_device": lambda: 0,
        "get_device_name": lambda _: "a simulated GPU",
        "init": lambda: None,
        "synchronize": lambda *_: None,
        "default_generators": (torch.default_generator,),
        "mem_get_info": lambda *_: (traffic.free, MEMORY),
        "memory_reserved": lambda *_: 0,
        "memory_allocated": lambda *_: 0,
    }
    with ExitStack() as stack:
        stack.enter_context(patch.multiple(torch.cuda, **answers))
        # Optimisers ask the accelerator for its stream, which only a real driver has.
        stack.enter_context(patch("torch.accelerator.current_accelerator", return_value=None))
        stack.enter_context(patch.object(torch.autograd, "_engine_run_backward", backward))
        stack.enter_context(kernels)
        stack.enter_context(_Calls(kernels))
        yield traffic
