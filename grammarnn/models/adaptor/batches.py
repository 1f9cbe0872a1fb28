"""Lines and candidates' labels in batches on a device, with what can be read at each place."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np
import torch
from torch import Tensor

from grammarnn.charts.network_batch import Program, program_of
from grammarnn.devices import CHART_ELEMENTS, batch_limit
from grammarnn.errors import InputError
from grammarnn.models.adaptor.candidates import Candidates
from grammarnn.models.adaptor.model import Lines, Model
from grammarnn.models.morphology.forest import ranges

MAX_READS, MAX_STATES, MAX_ELEMENTS = 60_000_000, 3_000, 2**27
_SIDES: tuple[Literal["left", "right"], ...] = ("left", "right")


class Reads(NamedTuple):
    place: Tensor  # in the batch's `reads`, flattened
    item: Tensor  # the dish, or the word


class Batch(NamedTuple):
    program: Program
    shape: tuple[int, int, int, int]  # of its `reads`
    strings: Tensor  # which of the dishes and lines, numbered in that order
    lengths: Tensor
    roots: Tensor
    dishes: Reads
    words: Reads
    owners: Tensor  # [dish reads]: as `strings`


def make_batches(model: Model, found: Candidates, lines: Lines, device: str) -> list[Batch]:
    """Inner categories come first. A batch has strings of one category and of like lengths."""
    strings = Lines(*map(np.concatenate, zip(found.dishes, lines, strict=True)))
    edges = np.flatnonzero(np.diff(strings.category, prepend=-1, append=-1))
    batches, total = [], 0
    for first, last in pairwise(edges):
        number = model.network.roots[strings.category[first]]["program"]
        program = program_of(model.network, number, device)
        _check(program.states <= MAX_STATES)
        order = first + np.argsort(-strings.length[first:last], kind="stable")
        for members in _groups(program, order, strings.length, found.found.shape[1], device):
            batches.append(_batch(program, found, strings, members, device))
            total += len(batches[-1].owners)
            _check(total <= MAX_READS)
    return batches


def _check(fits: bool) -> None:
    if not fits:
        raise InputError(
            "the text and grammar are too large for a variational fit; use the sampler"
        )


def _groups(
    program: Program, order: np.ndarray, lengths: np.ndarray, reach: int, device: str
) -> Iterator[np.ndarray]:
    limit, calls = batch_limit(device, CHART_ELEMENTS), program.calling.shape[1]
    width = program.reading.shape[1] + len(program.columns)
    while len(order):
        longest = int(lengths[order[0]])
        each = longest * min(longest, reach) * width
        each = each * longest + longest**3 * (calls + len(program.columns)) // 6 if calls else each
        _check(each <= MAX_ELEMENTS)
        size = min(max(1, limit // each), int((3 * lengths[order] >= 2 * longest).sum()))
        yield order[:size]
        order = order[size:]


def _batch(
    program: Program, found: Candidates, strings: Lines, members: np.ndarray, device: str
) -> Batch:
    start, length = strings.start[members], strings.length[members]
    longest = int(length.max())
    shape = len(members), longest, min(longest, found.found.shape[1]), len(program.slots)
    row, distance = np.repeat(np.arange(len(members)), length), ranges(0 * length, length)
    here = found.found[(start + length - 1)[row] - distance, : shape[2]]
    at, reach = np.nonzero((here >= 0) & (np.arange(shape[2]) <= distance[:, None]))
    items = np.flatnonzero(np.isin(found.slot, program.slots))
    items = items[np.argsort(found.string[items], kind="stable")]
    low, high = (found.string[items].searchsorted(here[at, reach], side) for side in _SIDES)
    item, at, reach = items[ranges(low, high - low)], *np.repeat([at, reach], high - low, 1)
    slot, dishes = program.slots.searchsorted(found.slot[item]), len(found.dishes.start)
    place, cached = np.ravel_multi_index((row[at], distance[at], reach, slot), shape), item < dishes

    def tensor(array: np.ndarray) -> Tensor:
        return torch.as_tensor(array, device=device)

    return Batch(
        program,
        shape,
        tensor(members),
        tensor(length),
        tensor(program.roots[strings.category[members]]),
        Reads(tensor(place[cached]), tensor(item[cached])),
        Reads(tensor(place[~cached]), tensor(item[~cached] - dishes)),
        tensor(members[row[at[cached]]]),
    )
