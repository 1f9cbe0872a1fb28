"""The word-by-word particle filter over the collapsed restaurant process: the baseline.

It is fully adapted: particles are weighted by their probability of the next token, resampled if
the weights have grown uneven, and only then choose how to emit it. The product of the mean
weights is unbiased for the evidence. Its logarithm is nevertheless far too low on a large corpus,
because a particle never revises how it explained the earlier tokens.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from grammarnn.compiled import inner, kernel
from grammarnn.errors import InputError
from grammarnn.inference.estimate import Estimate
from grammarnn.inference.resampling import effective_size, log_mean, systematic
from grammarnn.models.greibach.collapsed.hyperparameters import Pins, pins_of
from grammarnn.models.greibach.collapsed.wordwise import (
    Particles,
    allocate,
    copy_particle,
    emit,
    fresh_chance,
    has_room,
    initialise,
    refresh,
    walk_choices,
)
from grammarnn.models.greibach.prior import Problem

MEMORY = 400_000_000
RESAMPLE_BELOW = 0.5  # of the particles, as effective sample size
FIRST_ROOM = 16
BATCH = 200_000  # particle-tokens between returns to Python, where an interrupt is noticed


class Words(NamedTuple):
    """The corpus as one stream."""

    tokens: np.ndarray
    remaining: np.ndarray  # how many tokens of its sequence follow each


def particle_filter(
    problem: Problem, rng: Generator, particles: int, *, memory: int = MEMORY
) -> Estimate:
    """Estimate the log evidence.

    The population grows with the grammars it holds. Where it would pass `memory` bytes it is
    resampled to fewer particles, which keeps the estimate unbiased.
    """
    if particles < 1:
        raise InputError(f"the filter needs at least one particle, not {particles}")
    strings, pins = problem.corpus.strings, pins_of(problem)
    lengths, length = np.diff(strings.starts), len(strings.tokens)
    words = Words(strings.tokens, np.repeat(strings.starts[1:], lengths) - np.arange(length) - 1)

    def affordable(wanted: int, room: int) -> Particles:
        shape = room, int(lengths.max()), len(problem.corpus.alphabet)
        each = sum(array.nbytes for array in allocate(1, *shape))
        return allocate(max(1, min(wanted, memory // each)), *shape)

    room, done = FIRST_ROOM, 0
    population = affordable(particles, room)
    initialise(population, pins, rng)
    log_weights, effective = np.zeros(len(population.heads)), np.zeros(length)
    while done < length:
        if not has_room(population):
            room += room // 2
            larger = affordable(len(log_weights), room)
            parents, size = np.arange(len(log_weights)), len(larger.heads)
            if size < len(log_weights):
                parents = survivors(log_weights, size, rng)
                log_weights = np.full(size, log_mean(log_weights))
            _inherit(population, parents, larger)
            population = larger
        stop = min(length, done + 1 + BATCH // len(log_weights))
        done = _advance(population, log_weights, pins, words, done, effective[:stop], rng)
    return Estimate(float(log_mean(log_weights)), {"effective_sample_size": effective.tolist()})


def survivors(log_weights: np.ndarray, size: int, rng: Generator) -> np.ndarray:
    """The parents of a smaller population, each chosen in proportion to its weight on average."""
    return rng.choice(systematic(log_weights, rng.random()), size, replace=False)


@inner
def _inherit(source: Particles, parents: np.ndarray, target: Particles) -> None:
    for child, parent in enumerate(parents):
        copy_particle(source, parent, target, child)


@kernel
def _advance(
    particles: Particles,
    log_weights: np.ndarray,
    pins: Pins,
    words: Words,
    start: int,
    effective: np.ndarray,
    rng: Generator,
) -> int:
    """Filter from token `start` until `effective` is filled or room runs out; return how far."""
    size = len(log_weights)
    fresh, chances = np.empty(size), np.empty(size)
    for position in range(start, len(effective)):
        if not has_room(particles):
            return position
        token, remaining = words.tokens[position], words.remaining[position]
        for index in range(size):
            new = fresh[index] = fresh_chance(particles, index, pins, token, remaining)
            chances[index] = walk_choices(particles, index, token, remaining, new, math.inf)[0]
            log_weights[index] += math.log(chances[index])
        effective[position] = effective_size(log_weights)
        if effective[position] < RESAMPLE_BELOW * size:
            for child, parent in enumerate(systematic(log_weights, rng.random())):
                if child != parent:
                    copy_particle(particles, parent, particles, child)
                    fresh[child], chances[child] = fresh[parent], chances[parent]
            log_weights.fill(log_mean(log_weights))
        for index in range(size):
            stop = rng.random() * chances[index]
            _, symbol, table = walk_choices(particles, index, token, remaining, fresh[index], stop)
            emit(particles, index, pins, token, remaining, (symbol, table), rng)
        # The concentrations' posterior moves ever more slowly, and so is refreshed less often.
        if position % (1 + int(math.sqrt(position))) == 0:
            refresh(particles, pins, rng)
    return len(effective)
