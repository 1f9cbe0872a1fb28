"""The chart of `forest` for many grammars at once, as matrix products.

A node stands with its later siblings for a body: a symbol if it is the last, else a pair of its
symbol and what follows. So it reads two nodes, its first child and its next sibling, and both lie
one layer down. A layer's nodes are grouped into tiles that share a terminal, and so a matrix.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from grammarnn.charts.forest import Forest
from grammarnn.charts.fused import EMPTY, START
from grammarnn.charts.matrices import Matrices, Shape
from grammarnn.devices import Load

KERNELS = (11, 22)  # for each layer, with no pairs and with some


def load(shape: Shape, tokens: int, longest: int) -> Load:
    """What `Layers.expect` asks of a device, for trees of so many tokens in all and at most."""
    tiles = min(2 * shape.alphabet * longest, tokens) * shape.symbols * shape.rows
    nodes = 1.5 * tokens * shape.rows * (2 if shape.pairs else 1)
    elements = nodes * (16 + shape.rows / 4) + tiles * (6 + shape.alphabet / 8)
    memory = shape.grammars * (nodes + 2 * tiles + 3 * shape.size)
    return Load(longest * KERNELS[shape.pairs > 0] + 20, shape.grammars * elements, memory)


class _Layer(NamedTuple):
    """Slots, tile by tile. A link of one past the next layer's last slot is to nothing."""

    terminals: np.ndarray  # [tiles]
    uses: np.ndarray  # 0 in a slot that only fills its tile
    links: np.ndarray  # [2, slots]: to the first child, and to the next sibling


def _tiled(terminals: np.ndarray) -> tuple[np.ndarray, np.ndarray, int]:
    """Each tile's terminal, each node's slot, and the number of slots."""
    kinds, kind, sizes = np.unique(terminals, return_inverse=True, return_counts=True)
    width = -(-len(terminals) // (2 * len(kinds)))
    tiles, order = -(-sizes // width), np.argsort(kind, kind="stable")
    gaps = width * (tiles.cumsum() - tiles) - (sizes.cumsum() - sizes)
    return kinds.repeat(tiles), np.argsort(order) + gaps[kind], width * int(tiles.sum())


def _unfolded(forest: Forest) -> list[_Layer]:
    """From the roots down, with a copy of a shared subtree for each different tree that has it."""
    kinds = forest.kinds[forest.nodes["kind"]]
    nodes = np.flatnonzero(kinds["root"])
    uses, entries, later = forest.nodes["uses"][nodes], 0 * nodes, 0 * nodes
    layers, (terminals, slots, size) = [], _tiled(kinds["terminal"][nodes])
    while len(nodes):
        arities, weights = kinds["arity"][nodes], np.zeros(size)
        weights[slots] = uses
        sides, sources = np.nonzero([arities, later])
        entries = np.where(sides, entries[sources] + 1, forest.nodes["children"][nodes[sources]])
        later, uses = np.where(sides, later[sources], arities[sources]) - 1, uses[sources]
        nodes, links = forest.children[entries], np.zeros((2, size), np.int64)
        layers.append(_Layer(terminals, weights, links))
        if len(nodes):
            sources, (terminals, slots, size) = slots[sources], _tiled(kinds["terminal"][nodes])
            links[:] = size
            links[sides, sources] = slots
    return layers


class Layers:
    """A forest laid out on a device."""

    def __init__(self, forest: Forest, alphabet: int, device: str | torch.device) -> None:
        layers = _unfolded(forest)[::-1]
        terminals, uses, links = (
            torch.as_tensor(np.concatenate(column, -1), device=device)
            for column in zip(*layers, strict=True)
        )
        self._tiles = [len(layer.terminals) for layer in layers]
        self._emits = (terminals[:, None] == torch.arange(alphabet, device=device)).double()
        self._uses, self._links = uses, links.split([len(layer.uses) for layer in layers], 1)
        sizes = [0, *(len(layer.uses) for layer in layers)]
        self._joins = [(each.links[1] < n).any() for each, n in zip(layers, sizes, strict=False)]

    @torch.enable_grad()
    def expect(self, matrices: Matrices) -> tuple[Tensor, Tensor]:
        """The log probability of the strings and shapes [grammars], and its gradient in `rules`."""
        rules, shape = matrices.rules.detach().requires_grad_(), matrices.shape
        emitting = (self._emits @ rules.flatten(2)).unflatten(2, (shape.symbols, shape.rows))
        inner = torch.arange(shape.symbols, device=rules.device) != START
        *tiles, _ = (emitting * inner[:, None]).split(self._tiles, 1)
        nothing = rules.new_zeros(shape.grammars, 1, shape.rows)
        nothing[..., EMPTY].fill_(1)
        below, scales = nothing, []
        for tile, (child, sibling), joins in zip(tiles, self._links, self._joins, strict=False):
            bodies = _emitted(tile, below, child)
            if joins:
                tails = below.index_select(1, sibling) @ matrices.tails.mT
                last = (sibling == below.shape[1] - 1)[:, None]
                bodies = torch.cat([bodies * last, bodies @ matrices.heads.mT * tails], 2)
            elif shape.pairs:
                bodies = torch.nn.functional.pad(bodies, (0, shape.pairs))
            scales.append(bodies.detach().sum(2).clamp(min=1e-300))
            below = torch.cat([bodies / scales[-1][..., None], nothing], 1)
        roots = _emitted(emitting[:, -self._tiles[-1] :], below, self._links[-1][0])[..., START]
        total = torch.cat([*scales, roots], 1).where(self._uses > 0, 1).log() @ self._uses
        return total.detach(), torch.autograd.grad(total.sum(), rules)[0]


def _emitted(tiles: Tensor, below: Tensor, child: Tensor) -> Tensor:
    """[grammars, slots, symbols], from rules [grammars, tiles, symbols, rows]."""
    bodies = below.index_select(1, child).unflatten(1, (tiles.shape[1], -1))
    return (bodies @ tiles.mT).flatten(1, 2)
