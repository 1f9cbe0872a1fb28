"""The simulated GPU refuses what CUDA refuses, and counts what would make the host wait."""

import numpy as np
import pytest
import torch

from grammarnn.devices import Accelerator, Load, batch_limit, repeatable

MISTAKES = {
    "a tensor made without a device": lambda x: x + torch.ones(3),
    "a list of both": lambda x: torch.cat([torch.ones(3), x]),
    "a write to the host": lambda x: torch.ones(3).add_(x),
    "an index on the device": lambda x: torch.ones(3)[x.long()],
    "a gather by the host": lambda x: x.gather(0, torch.zeros(1, dtype=torch.int64)),
    "a fill by the host": lambda x: x.index_fill_(0, torch.zeros(1, dtype=torch.int64), 2.0),
    "a view, as an array": lambda x: x[1:].numpy(),
    "an argument of NumPy's": lambda x: np.asarray(x.exp()),
    "a product of integers": lambda x: x.long() @ x.long(),
    "a gradient, as an array": lambda x: torch.autograd.grad(x.requires_grad_().sum(), x)[
        0
    ].numpy(),
}
WAITS = {
    "item": lambda x: x.sum().item(),
    "truth": lambda x: bool(x[0] > 0),
    "list": lambda x: x.tolist(),
    "array": lambda x: x.numpy(force=True),
    "cpu": lambda x: x.cpu(),
    "to": lambda x: x.to("cpu"),
    "nonzero": lambda x: x.nonzero(),
    "mask": lambda x: x[x > 0],
    "upload": lambda x: x.new_tensor([1.0]),
    "index on the host": lambda x: x[[0, 1]],
    "assignment by the host": lambda x: x.__setitem__([0, 1], 2.0),
}


@pytest.mark.parametrize("mistake", MISTAKES)
def test_mistakes_are_errors(mistake, gpu):
    MISTAKES[mistake](torch.ones(3))
    with pytest.raises((RuntimeError, TypeError), match=r"(?i)device|cuda"):
        MISTAKES[mistake](torch.ones(3, device="cuda"))


@pytest.mark.parametrize("wait", WAITS)
def test_waits_are_counted(wait, gpu):
    assert gpu.of(WAITS[wait], torch.ones(3)).total() == 0
    assert gpu.of(WAITS[wait], torch.ones(3, device="cuda")).total() == 1


def test_a_custom_backward_pass_is_watched_too(gpu):
    class Careless(torch.autograd.Function):
        forward = staticmethod(lambda _, x: x * 2)
        backward = staticmethod(lambda _, slope: torch.from_numpy(2 * slope.numpy()))

    with pytest.raises(TypeError, match="cuda"):
        Careless.apply(torch.ones(3, device="cuda", requires_grad=True)).sum().backward()


def test_batches_follow_free_memory_in_coarse_steps(gpu):
    limits = []
    for gigabytes in (40, 20.1, 19.9, 10.1, 1, 0):
        gpu.free = int(gigabytes * 2**30)
        limits.append(batch_limit("cuda", 800))
        assert batch_limit("cpu", 800) == 800
    assert limits == [16_000, 16_000, 8000, 8000, 500, 1]


def test_a_batch_must_be_quicker_and_fit(gpu):
    accelerator, load = Accelerator("cuda", 10.0, 0.5), lambda _: Load(3, 100, 2**25)
    assert accelerator.pays(load, 81) and not accelerator.pays(load, 80)
    gpu.free = 2**31
    assert not accelerator.pays(load, 1e9)


def test_only_a_refusal_by_the_device_is_survived():
    for error in (torch.OutOfMemoryError("full"), RuntimeError("CUDA error: device is busy")):
        with pytest.warns(UserWarning, match="cuda refused"), Accelerator("cuda").attempt():
            raise error
    with pytest.raises(RuntimeError, match="shape"), Accelerator("cuda").attempt():
        raise RuntimeError("shape mismatch")


def test_sums_on_cuda_are_ordered_only_while_a_run_lasts():
    with repeatable("cuda:1"):
        assert torch.are_deterministic_algorithms_enabled()
    with repeatable("cpu"):
        assert not torch.are_deterministic_algorithms_enabled()
