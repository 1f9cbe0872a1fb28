"""A network's chart for a batch of strings, in torch: differentiable, and on any device.

Strings are aligned at their ends, and a step moves one symbol further from there. Edges read
nothing, so all paths of them are one matrix. Each row of the chart has its own scale.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from grammarnn.charts.network import CALLED, END, Network

_CYCLE_DOUBLINGS = 40
_MOST_SCALE = 600.0  # nats


class Program(NamedTuple):
    """One program of a network. A row of its chart keeps only the `columns` that are read again."""

    states: int
    doublings: int  # that reach the longest path of edges
    edges: slice
    links: Tensor  # [edges]: source x states + target
    columns: Tensor  # [columns]: states
    slots: np.ndarray  # those that its readers read, calls apart
    reading: Tensor  # [3, readers]: the state, the column after, and the place in `slots`
    calling: Tensor  # [3, calls]: the state, the column after, and the column of the called
    roots: np.ndarray  # [categories]: the column where each of its own is expanded


def program_of(network: Network, number: int, device: str) -> Program:
    own, size = network.programs[number], len(network.roots)
    states, edges = int(own["states"]), slice(int(own["first"]), int(own["last"]))
    readers = network.readers[slice(*network.reader_starts[number, [0, -1]])]
    state, after, slot = (readers[name].astype(np.int64) for name in ("state", "after", "slot"))
    starts = network.roots["state"][network.roots["program"] == number]
    columns, calls = np.union1d(after, starts), slot // size == CALLED
    roots, slots = columns.searchsorted(network.roots["state"]), np.unique(slot[~calls])
    read = np.where(calls, roots[slot % size], slots.searchsorted(slot))
    described = np.stack([state, columns.searchsorted(after), read])
    links = (
        network.edges["source"][edges].astype(np.int64) * states + network.edges["target"][edges]
    )
    links, kept, reading, calling = (
        torch.as_tensor(array, device=device)
        for array in (links, columns, described[:, ~calls], described[:, calls])
    )
    doublings = _CYCLE_DOUBLINGS if own["cyclic"] else states.bit_length()
    return Program(states, doublings, edges, links, kept, slots, reading, calling, roots)


def paths(program: Program, weights: Tensor) -> Tensor:
    """From the weights of the network's edges, that of all paths: [to a state, from a column]."""
    size = program.states
    step = weights.new_zeros(size * size).index_add(0, program.links, weights[program.edges])
    step = step.view(size, size)
    total = torch.eye(size, dtype=step.dtype, device=step.device)[program.columns]
    for _ in range(program.doublings):
        total, step = total + total @ step, step @ step
    return total.T


def inside(
    program: Program, closure: Tensor, reads: Tensor, lengths: Tensor, roots: Tensor
) -> Tensor:
    """The log weight of each string, from its column in `roots`: [strings].

    `closure` is from `paths`. `reads[string, d, k, slot]` weighs the k + 1 symbols that begin d + 1
    from the string's end. A program with calls has a row for each end that a span may have.
    """
    strings, longest, reach, _ = reads.shape
    ends, by_distance = longest if program.calling.shape[1] else 1, reads.unbind(1)
    rows, scales = [closure[END].expand(strings, ends, -1)], [reads.new_zeros(strings, ends)]
    state, after, slot = program.reading
    from_reads, from_calls = closure[state], closure[program.calling[0]]
    for step in range(1, longest + 1):
        ends, back = min(ends, longest - step + 1), min(step, reach)
        weights = torch.stack(by_distance[step - 1 : step - 1 + ends], 1)[:, :, :back]
        scale = scales[-1][:, :ends]
        shift = _stacked(scales[-back:][::-1], ends) - scale[..., None]
        rest = _stacked(rows[-back:][::-1], ends) * shift.clamp(max=_MOST_SCALE).exp()[..., None]
        row = (weights.index_select(3, slot) * rest.index_select(3, after)).sum(2) @ from_reads
        if program.calling.shape[1] and step > 1:
            row = row + _calls(program, rows, scales, ends) @ from_calls
        top = row.detach().amax(-1)
        top = top.where(top > 0, 1.0)
        rows.append(row / top[..., None])
        scales.append(scale + top.log())
    which = torch.arange(strings, device=reads.device)
    value = _stacked(rows, 1)[which, 0, lengths, roots]
    return value.log() + _stacked(scales, 1)[which, 0, lengths]


def _stacked(parts: Sequence[Tensor], ends: int) -> Tensor:
    return torch.stack([part[:, :ends] for part in parts], 2)


def _calls(program: Program, rows: Sequence[Tensor], scales: Sequence[Tensor], ends: int) -> Tensor:
    """Over the lengths of a called span, which never ends its rule: [strings, ends, calls]."""
    step, (_, after, called) = len(rows), program.calling
    spans, shift = (
        _stacked([parts[length][:, step - length :] for length in range(1, step)], ends)
        for parts in (rows, scales)
    )
    shift = shift + _stacked(scales[:0:-1], ends) - scales[-1][:, :ends, None]
    rest = _stacked(rows[:0:-1], ends) * shift.clamp(max=_MOST_SCALE).exp()[..., None]
    return (spans.index_select(3, called) * rest.index_select(3, after)).sum(2)
