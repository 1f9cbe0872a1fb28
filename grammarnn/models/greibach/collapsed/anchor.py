"""An anchor's weight p(strings, derivations): a sum over tables, by importance sampling."""

import math

import numpy as np
from numpy.random import Generator
from scipy.special import gammaln, logsumexp

from grammarnn.compiled import kernel
from grammarnn.inference.resampling import log_mean
from grammarnn.models.greibach.collapsed.chain import seated
from grammarnn.models.greibach.collapsed.gibbs import refresh, tally
from grammarnn.models.greibach.collapsed.hyperparameters import (
    Pins,
    integrate_concentration,
    log_shapes,
    pins_of,
)
from grammarnn.models.greibach.collapsed.seating import Seating, base_weights, member
from grammarnn.models.greibach.derivations import Derivations
from grammarnn.models.greibach.prior import Problem
from grammarnn.models.restaurant import draw_tables

_COMPONENTS = 64


@kernel
def _base_weights(population: Seating, slots: np.ndarray, pins: Pins, rng: Generator) -> np.ndarray:
    """Posterior draws of m2 H(rule) for the rules in these slots: [_COMPONENTS, rules]."""
    seating, alphas = member(population, 0), np.empty((_COMPONENTS, len(slots)))
    tables = seating.tables
    tokens = np.searchsorted(np.array([entry.stop for entry in tables.terminals]), slots, "right")
    for alpha in alphas:
        for _ in range(3):
            refresh(seating, pins, rng)
        for index, slot in enumerate(slots):
            alpha[index] = max(
                base_weights(tables, tokens[index], tables.rules[slot].body)[0], 1e-300
            )
    return alphas


@kernel
def _seatings(
    population: Seating, slots: np.ndarray, alphas: np.ndarray, pins: Pins, rng: Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Tables for each row of `alphas`, and their log probability short of the factor for m2."""
    tables = member(population, 0).tables
    drawn, scores, served = (
        np.empty_like(alphas),
        np.empty(len(alphas)),
        np.zeros(len(tables.rules)),
    )
    by_children = {0.0: 0.0}
    for row, alpha in enumerate(alphas):
        for index, slot in enumerate(slots):
            served[slot] = drawn[row, index] = draw_tables(
                tables.rules[slot].weight, alpha[index], rng
            )
        sums = tally(tables, served)
        children = sums.mentions.sum()
        if children not in by_children:
            atoms = np.full(1, float(np.count_nonzero(sums.mentions)))
            by_children[children] = integrate_concentration(pins.m1, atoms, np.full(1, children))[0]
        scores[row] = log_shapes(pins, sums) + by_children[children]
    return drawn, scores


def log_anchor_weight(
    problem: Problem, derivations: Derivations, rng: Generator, draws: int = 4 * _COMPONENTS * 8
) -> float:
    """The log of an unbiased estimate, for derivations taken up to renaming of non-terminals.

    Given the base measure, tables are independent. The proposal mixes posterior draws of the base
    measure, which cover the tails of a small problem, with their centre, which suits a large one.
    """
    pins = pins_of(problem)
    population = seated(problem, derivations, 1, 2 * problem.corpus.tokens, rng)
    weights = population.tables.rules["weight"][0]
    slots = np.flatnonzero(weights)
    alphas = _base_weights(population, slots, pins, rng)
    alphas = np.vstack([alphas, np.exp(np.log(alphas).mean(0))])
    repeats = np.append(np.ones(_COMPONENTS, int), 3 * _COMPONENTS) * math.ceil(
        draws / _COMPONENTS / 4
    )
    drawn, scores = _seatings(population, slots, alphas.repeat(repeats, 0), pins, rng)
    # The Stirling numbers that count seatings are in both the target and the proposal.
    norms = (gammaln(alphas + weights[slots]) - gammaln(alphas)).sum(1)
    proposal = logsumexp(drawn @ np.log(alphas).T - norms, axis=1, b=repeats / repeats.sum())
    totals, which = np.unique(drawn.sum(1), return_inverse=True)
    sizes = population.tables.symbols["count"][0]
    scores += integrate_concentration(pins.m2, totals, sizes[sizes > 0].astype(float))[which]
    return log_mean(scores - proposal)
