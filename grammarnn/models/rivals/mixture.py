"""A mixture of Markov chains: each string comes from one of K, as when individuals are pooled.

    P(K) = 1 / (K (K + 1))      order 1 or 2, with probability 1/2      shares ~ Dirichlet(1)

The chains share one concentration. The evidence is bounded from below by the best order and K, with
independent guesses at each string's chain, and everything else integrated given those.
"""

from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.sparse import csr_array
from scipy.special import digamma, entr, gammaln, softmax

from grammarnn.corpora.corpus import Strings
from grammarnn.models.rivals.choices import Choices, Posterior, Score, Table, integrate
from grammarnn.models.rivals.markov import orders, with_ends

ORDERS = (1, 2)
SIZES = (2, 3, 4, 6, 9, 14, 21, 32)
RESTARTS, GENTLE_STEPS, PROPER_STEPS = 2, 20, 10


class Mixture(NamedTuple):
    score: Score
    chains: int
    order: int


class _Fit(NamedTuple):
    bound: float
    tables: list[Table]
    sizes: np.ndarray
    posterior: Posterior


def _evaluate(choices: Choices, counts: np.ndarray, guesses: np.ndarray) -> _Fit:
    """The bound for guesses [strings, chains], of which only chains that win a string are kept."""
    known = np.flatnonzero(counts)
    guesses = guesses[:, np.unique(guesses[known].argmax(axis=1))]
    guesses = np.where(guesses < 1e-6, 0.0, guesses)
    guesses[counts == 0] = 1.0
    guesses /= guesses.sum(axis=1, keepdims=True)
    chains, winners = guesses.shape[1], guesses[known].argmax(axis=1)
    # Once each chain is sure of one string, the K! renamings of the guesses have nothing in common.
    for chain in range(chains):
        own = known[winners == chain]
        guesses[own[np.argmax(counts[own] * np.log(guesses[own, chain]))]] = np.eye(chains)[chain]
    tables, sizes = [Table(choices, counts * column) for column in guesses.T], counts @ guesses
    posterior = integrate(lambda alphas: np.sum([t.log_likelihood(alphas) for t in tables], axis=0))
    log_shares = gammaln(chains) + gammaln(1 + sizes).sum() - gammaln(chains + sizes.sum())
    log_prior = gammaln(chains + 1) - np.log(chains * (chains + 1) * len(ORDERS))
    bound = posterior.log_evidence + log_shares + log_prior + counts @ entr(guesses).sum(axis=1)
    return _Fit(float(bound), tables, sizes, posterior)


def _guess(
    choices: Choices, counts: np.ndarray, chains: int, concentration: float, rng: Generator
) -> np.ndarray:
    """Expectation maximisation from a random start, and then ascent of the bound itself."""
    uses = csr_array((np.ones(len(choices.cells)), (choices.owners, choices.cells)))
    by_cell, rows = uses.T.tocsr(), choices.row_of_cell
    firsts = np.flatnonzero(np.diff(rows, prepend=-1))
    guesses = rng.dirichlet(np.full(chains, 0.3), len(counts))
    for step in range(GENTLE_STEPS + PROPER_STEPS):
        log, alpha = (
            (np.log, 1 + concentration) if step < GENTLE_STEPS else (digamma, concentration)
        )
        cells = by_cell @ (counts[:, None] * guesses)
        logs = log(cells + alpha / choices.options[rows, None])
        logs -= log(np.add.reduceat(cells, firsts) + alpha)[rows]
        guesses = softmax(uses @ logs + log(1 + counts @ guesses), axis=1)
    return guesses


def _best(choices: Choices, counts: np.ndarray, rng: Generator) -> _Fit:
    """More and more chains, until two sizes running have gained nothing."""
    best, misses = _evaluate(choices, counts, np.ones((len(counts), 1))), 0
    for chains in SIZES:
        alpha, misses = (
            best.posterior.concentrations[best.posterior.log_weights.argmax()],
            misses + 1,
        )
        for _ in range(RESTARTS):
            fit = _evaluate(choices, counts, _guess(choices, counts, chains, alpha, rng))
            if fit.bound > best.bound + 1e-6:
                best, misses = fit, 0
        if misses == 2:
            break
    return best


def mixture(strings: Strings, alphabet: int, rng: Generator) -> Mixture:
    """A lower bound on the evidence, and the predictions of the fit that gives it."""
    chains = list(islice(orders(with_ends(strings, alphabet)), max(ORDERS) + 1))
    fits = {order: _best(chains[order], strings.counts, rng) for order in ORDERS}
    order = max(fits, key=lambda key: fits[key].bound)
    bound, tables, sizes, (_, concentrations, log_weights) = fits[order]
    logs = np.array([table.log_predictive(strings.counts == 0, concentrations) for table in tables])
    logs += log_weights + np.log((1 + sizes) / (1 + sizes).sum())[:, None, None]
    return Mixture(Score(bound, np.logaddexp.reduce(logs, axis=(0, 2))), len(tables), order)
