"""Places for the nodes of a small graph, and routes for its labelled arrows."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

STARTS, ITERATIONS = 24, 60
CURL = 0.85  # below 1, far nodes are drawn nearer, so that a long chain bends
BENDS = (0.0, 0.2, -0.2, 0.4, -0.4, 0.65, -0.65, 0.9, -0.9)
ALONG = np.linspace(0, 1, 33)
LABEL_AT = [16, 14, 18, 12, 20, 10, 22]  # positions in ALONG


class Route(NamedTuple):
    points: np.ndarray  # complex, from the centre of one node to that of the other
    label: complex


def _crossings(points: np.ndarray, edges: list[tuple[int, int]]) -> np.ndarray:
    """For each row of positions, how many pairs of straight edges cross."""
    start, end = (points[:, ends, None] for ends in np.transpose(edges))
    sides = [(np.conj(end - start) * (other.mT - start)).imag for other in (start, end)]
    parted = sides[0] * sides[1] < -1e-3
    return (parted & parted.mT).sum((1, 2)) / 2


def place(count: int, lengths: dict[tuple[int, int], float]) -> np.ndarray:
    """Complex positions whose distances follow those along the edges: stress majorisation.

    The graph is connected. It comes out wider than high, with node 0 towards the left.
    """
    apart = np.where(np.eye(count), 0.0, np.inf)
    for (a, b), length in lengths.items():
        apart[a, b] = apart[b, a] = min(apart[a, b], length)
    for via in range(count):
        apart = np.minimum(apart, apart[:, via, None] + apart[via])
    unit = max(lengths.values())
    apart = np.minimum(apart, unit * (apart / unit) ** CURL)
    weights = np.divide(1, apart**2, out=np.zeros_like(apart), where=apart > 0)
    inverse = np.linalg.pinv(np.diag(weights.sum(1)) - weights, 1e-10)
    points = np.random.default_rng(0).normal(size=(STARTS, count, 2)) @ np.array([1, 1j])
    for _ in range(ITERATIONS):
        gaps = points[:, :, None] - points[:, None]
        points = (weights * apart * gaps / (abs(gaps) + 1e-9)).sum(2) @ inverse
    stress = (weights * (abs(gaps) - apart) ** 2).sum((1, 2))
    best, room = points[(stress + _crossings(points, list(lengths))).argmin()], 0.85 * unit
    for _ in range(ITERATIONS):  # a crowded graph is spread until its labels fit
        gaps = best[:, None] - best
        best = best + 0.3 * (gaps / (abs(gaps) + 1e-9) * (room - abs(gaps)).clip(0)).sum(1)
    best = best * np.exp(-0.5j * np.angle((best**2).sum()))
    return -best if best[0].real > 0 else best


def _curves(start: complex, end: complex) -> np.ndarray:
    """The routes to choose from, [routes, points], the plainest first."""
    t, s = ALONG, 1 - ALONG
    if start == end:
        loop = 3 * 46 * (s**2 * t * np.exp(-0.6j) + s * t**2 * np.exp(0.6j))
        return start + np.outer(-1j * np.exp(2j * np.pi * np.arange(12) / 12), loop)
    return start + (end - start) * (t + 2j * np.outer(BENDS, s * t))


def _overlap(gaps: np.ndarray, reach: np.ndarray | complex) -> np.ndarray:
    """How deep points lie in boxes, summed over the last axis. `reach` is half of their size."""
    across, down = 1 - abs(gaps.real) / np.real(reach), 1 - abs(gaps.imag) / np.imag(reach)
    return np.sqrt(np.minimum(across, down).clip(0)).sum(-1)


def route(
    nodes: np.ndarray, radius: float, arrows: Sequence[tuple[int, int]], labels: np.ndarray
) -> list[Route]:
    """Each arrow in turn bends to keep clear of the rest. `labels` are sizes, as complex."""
    routes: dict[int, Route] = {}
    for index in 2 * list(range(len(arrows))):
        routes.pop(index, None)
        start, end = arrows[index]
        curves, half = _curves(nodes[start], nodes[end]), labels[index] / 2
        lines = np.array([each.points[6:-6:2] for each in routes.values()], complex).ravel()
        placed = np.array([each.label for each in routes.values()], complex)
        halves = labels[list(routes)] / 2
        inner, spots = curves[:, 6:-6:2, None], curves[:, LABEL_AT, None]
        if start == end:  # beyond the loop, which it would otherwise hide
            out = (curves[:, 16] - nodes[start])[:, None, None]
            out /= abs(out)
            spots = spots[:, :1] + out * (abs(out.real) * half.real + abs(out.imag) * half.imag)
        to_nodes = abs(curves[..., None] - np.delete(nodes, [start, end]))
        costs = (
            3 * (radius + 7 - to_nodes).clip(0).sum((1, 2))
            + 0.5 * (7 - abs(inner - lines)).clip(0).sum((1, 2))
            + 5 * _overlap(inner - placed, halves + 2 + 2j).sum(1)
            + (start != end) * np.arange(len(curves)) * 1.5
        )[:, None] + (
            80 * _overlap(spots - nodes, half + (radius + 3) * (1 + 1j))
            + 80 * _overlap(spots - placed, half + halves + 2 + 1j)
            + 5 * _overlap(spots - lines, half + 2 + 2j)
            + np.arange(spots.shape[1]) * 0.7
        )
        curve, spot = np.unravel_index(costs.argmin(), costs.shape)
        routes[index] = Route(curves[curve], spots[curve, spot, 0])
    return [routes[index] for index in range(len(arrows))]
