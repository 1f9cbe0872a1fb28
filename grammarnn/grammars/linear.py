"""Solving x = M x + b for a sparse non-negative matrix M, in any kind of number or in floats."""

import heapq
from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
lazy from scipy.sparse import csr_array, linalg

from grammarnn.grammars.numbers import Budget

Vector = dict[int, Any]

DENSE_SIZE = 400
KRYLOV_STEPS, RESTARTS = 200, 3
#: Successes of BiCGSTAB after which a failure is put down to the matrix being singular.
WELL_MIXED = 25


class Diverges(ArithmeticError):
    """The spectral radius is 1 or more, as far as the arithmetic in use can tell."""


class Elimination:
    """Gaussian elimination, sparsest pivot first. It subtracts only in a pivot, 1 - M[k, k]."""

    def __init__(self, matrix: Mapping[int, Vector], budget: Budget) -> None:
        rows: dict[int, Vector] = defaultdict(dict, {i: dict(row) for i, row in matrix.items()})
        users: dict[int, set[int]] = defaultdict(set)
        for i, row in matrix.items():
            for j in row:
                users[j].add(i)
        self._rank: dict[int, int] = {}
        self._pivots: Vector = {}
        self._lower: dict[int, Vector] = defaultdict(dict)
        self._upper: dict[int, Vector] = defaultdict(dict)
        queue = sorted((len(rows[k]) * len(users[k]), k) for k in {*rows, *users})
        while queue:
            listed, k = heapq.heappop(queue)
            row = rows[k]
            if (fill := len(row) * len(users[k])) > listed:
                heapq.heappush(queue, (fill, k))
                continue
            self._rank[k] = len(self._rank)
            pivot = 1
            if k in row:
                self._pivots[k] = pivot = 1 - row.pop(k)
                users[k].remove(k)
                if pivot <= 0:
                    raise Diverges
            for j, entry in row.items():
                users[j].remove(k)
                self._upper[j][k] = entry
            for i in users[k]:
                target = rows[i]
                self._lower[k][i] = factor = target.pop(k) / pivot
                budget.spend(2 * len(row) + 1, factor)
                for j, entry in row.items():
                    target[j] = target.get(j, 0) + factor * entry
                    users[j].add(i)
        self._order = list(self._rank)
        self.entries = sum(map(len, (*self._lower.values(), *self._upper.values())))

    def solve(self, vector: Vector) -> Vector:
        """Absent entries are zero, and cost nothing."""
        x, rank = dict(vector), self._rank
        for sign, columns in ((1, self._lower), (-1, self._upper)):
            queue = sorted(sign * rank[k] for k in x if k in rank)
            while queue:
                k = self._order[sign * heapq.heappop(queue)]
                if sign < 0 and k in self._pivots:
                    x[k] = x[k] / self._pivots[k]
                for i, entry in columns.get(k, {}).items():
                    if i not in x:
                        heapq.heappush(queue, sign * rank[i])
                    x[i] = x.get(i, 0) + entry * x[k]
        return x


class FloatSolver:
    """For matrices of one pattern. Well-mixed ones suit BiCGSTAB; once it fails, sparse LU."""

    def __init__(self, size: int, rows: np.ndarray, columns: np.ndarray) -> None:
        self._size, self._iterate, self._successes = size, True, 0
        self._rows, self._columns = (np.append(index, np.arange(size)) for index in (rows, columns))

    def inverse(self, entries: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
        """The map from b to x, where M has these entries. It raises `Diverges` if singular."""
        size, entries = self._size, np.append(-entries, np.ones(self._size))
        if not np.isfinite(entries).all():
            raise Diverges
        if size <= DENSE_SIZE:
            dense = np.bincount(self._rows * size + self._columns, entries).reshape(size, size)
            return lambda vector: _checked(lambda: np.linalg.solve(dense, vector))
        matrix = csr_array((entries, (self._rows, self._columns)))
        factors: list[Any] = []

        def solve(vector: np.ndarray) -> np.ndarray:
            x, gap = np.zeros(size), vector
            for _ in range(min(self._successes + 1, RESTARTS) if self._iterate else 0):
                x = x + linalg.bicgstab(matrix, gap, rtol=1e-11, maxiter=KRYLOV_STEPS)[0]
                gap = vector - matrix @ x
                if np.abs(gap).max() <= 1e-9 * np.abs(vector).max() + 1e-14 * np.abs(x).max():
                    self._successes += 1
                    return x
            if self._successes >= WELL_MIXED:  # so it is nearly singular, and LU would be dense
                raise Diverges
            self._iterate = False
            if not factors:
                factors.append(linalg.splu(matrix.tocsc(), permc_spec="MMD_AT_PLUS_A"))
            return factors[0].solve(vector)

        return lambda vector: _checked(lambda: solve(vector))


def _checked(solve: Callable[[], np.ndarray]) -> np.ndarray:
    try:
        with np.errstate(all="ignore"):
            x = solve()
    except np.linalg.LinAlgError, RuntimeError:
        raise Diverges from None
    if not np.isfinite(x).all():
        raise Diverges
    return x
