"""Strings of given lengths from a corpus's own Markov chain.

The chain has the corpus's relative frequencies, ends included, and is conditioned on ending at the
wanted length. A surrogate therefore begins, goes on and ends only as some sequence does.
"""

from itertools import islice

import numpy as np
from numpy.random import Generator

from grammarnn.corpora.corpus import Strings
from grammarnn.models.rivals.markov import orders, with_ends


def surrogates(strings: Strings, alphabet: int, order: int, rng: Generator) -> Strings:
    """For each of the strings, a new one of the same length."""
    steps = with_ends(strings, alphabet)
    _, rows, cells, row_of_cell, _ = next(islice(orders(steps), order, None))
    counts = np.bincount(cells, strings.counts[steps.owners])
    log_steps = np.log(counts / np.bincount(row_of_cell, counts)[row_of_cell])
    emitted, targets = np.empty((2, len(counts)), int)
    emitted[cells], targets[cells] = steps.outcomes, np.roll(rows, -1)
    ends, edges = emitted == alphabet, np.flatnonzero(np.diff(row_of_cell, prepend=-1, append=-1))
    lengths = np.diff(strings.starts)

    # finishing[n] is each context's log probability of exactly n more tokens.
    finishing = [np.logaddexp.reduceat(np.where(ends, log_steps, -np.inf), edges[:-1])]
    log_steps[ends] = -np.inf
    for _ in range(lengths.max()):
        finishing.append(np.logaddexp.reduceat(log_steps + finishing[-1][targets], edges[:-1]))

    tokens, states = np.empty_like(strings.tokens), np.full(len(lengths), rows[0])
    for left in range(lengths.max(), 0, -1):
        totals = np.where(np.isfinite(finishing[left]), finishing[left], 0.0)[row_of_cell]
        sums = np.append(0, np.cumsum(np.exp(log_steps + finishing[left - 1][targets] - totals)))
        going = np.flatnonzero(lengths >= left)
        low, high = sums[edges[states[going]]], sums[edges[states[going] + 1]]
        points = np.minimum(rng.uniform(low, high), np.nextafter(high, 0))
        chosen = np.searchsorted(sums, points, side="right") - 1
        tokens[strings.starts[going + 1] - left], states[going] = emitted[chosen], targets[chosen]
    return strings._replace(tokens=tokens)
