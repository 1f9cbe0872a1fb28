"""The collapsed sampler, and a population of its states for sequential Monte Carlo.

Both target the tied model: all the tokens of a word share one analysis, at the same tables.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from grammarnn.models import joint
from grammarnn.models.morphology.draws import Draw, gather
from grammarnn.models.morphology.forest import Bank
from grammarnn.models.morphology.memory import Memory
from grammarnn.models.morphology.parameters import draw_parameters, propose_concentrations
from grammarnn.models.morphology.prior import HYPERPRIOR, MorphologyPrior
from grammarnn.models.morphology.proposal import Analyses, empty_chart, visit
from grammarnn.models.seating import Base, empty_seating

_PARAMETER_STEPS = 10


class Dishes(NamedTuple):
    """Fragments by their hashes, in order."""

    dish: np.ndarray
    rule: np.ndarray
    pointers: np.ndarray  # [dishes, width]: hashes, or 0 for an open slot


def _united(parts: Sequence[Dishes]) -> Dishes:
    dish, rule, pointers = map(np.concatenate, zip(*parts, strict=True))
    dish, first = np.unique(dish, return_index=True)
    return Dishes(dish, rule[first], pointers[first])


class Chain:
    """A seating of the first `seated` words of a bank."""

    def __init__(self, bank: Bank, prior: MorphologyPrior, rng: Generator) -> None:
        rules, nodes = bank.rules, len(bank.words.rule)
        self.bank, self.prior, self.rng, self.seated = bank, prior, rng, 0
        weight, stored, left_open = map(float, (prior.rules, prior.stored, prior.open))
        total, weights = weight * np.bincount(rules.category), np.full(len(rules), weight)
        self.base = Base(rules.category, rules.arity, total, weights, stored, left_open)
        self._inferred = np.tile(prior.inferred, (len(total), 1))
        parameters = draw_parameters(prior, len(total), rng)
        self.seating = empty_seating(self.base, nodes + nodes // 4 + 1, *parameters)
        self.analyses = Analyses(np.zeros(nodes, np.int32), np.zeros(nodes, np.int8))
        self.tried = self.accepted = 0
        self.draws: list[Draw] = []  # their fragments are hashes
        self.dishes: list[Dishes] = []
        self._chart = empty_chart(bank.words)

    def _visit(self, order: np.ndarray) -> float:
        state = self.seating, self.base, self.bank.words, self.analyses, self._chart
        log_weight, accepted = visit(*state, order, self.seated, self.rng)
        self.accepted += accepted
        joint.move_parameters(
            self.seating, self.base, self._inferred, HYPERPRIOR, _PARAMETER_STEPS, self.rng
        )
        return log_weight

    def extend(self, stop: int, moves: int = 0) -> float:
        """Seat the words before `stop`, moving some earlier ones after each. Returns the weight."""
        added = np.arange(self.seated, stop)[:, None]
        moved = self.rng.integers(0, added + 1, (len(added), moves))
        log_weight = self._visit(np.hstack([added, moved]).ravel())
        self.seated, self.tried = stop, self.tried + moved.size
        return log_weight

    def sweep(self) -> None:
        self._visit(np.arange(self.seated))
        self.tried += self.seated

    def log_joint(self) -> float:
        return joint.log_joint(self.seating, self.base) + self.bank.log_start(self.prior.rules)

    def keep(self) -> None:
        """Record the present seating as a posterior draw."""
        seating, live = self.seating, np.flatnonzero(self.seating.size)
        dish, which, tables = np.unique(seating.dish[live], return_inverse=True, return_counts=True)
        example = np.empty(len(dish), np.int64)
        example[which] = live
        pointers = seating.pointers[example]
        hashes = np.where(pointers >= 0, seating.dish[pointers], np.uint64(0))
        self.dishes = [_united([*self.dishes, Dishes(dish, seating.rule[example], hashes)])]
        parameters = seating.discount.copy(), seating.concentration.copy()
        customers = np.bincount(which, seating.size[live])
        self.draws.append(Draw(dish, customers, tables.astype(np.int32), *parameters))

    def become(self, other: Chain) -> None:
        pairs = zip((*self.seating, *self.analyses), (*other.seating, *other.analyses), strict=True)
        for mine, theirs in pairs:
            mine[...] = theirs


def memory_of(chains: Sequence[Chain]) -> Memory:
    """The model that averages over the chains' kept draws, chain by chain."""
    dish, rule, hashes = _united([dishes for chain in chains for dishes in chain.dishes])
    pointers = np.where(hashes > 0, dish.searchsorted(hashes), -1)
    draws = [
        draw._replace(fragment=dish.searchsorted(draw.fragment).astype(np.int32))
        for chain in chains
        for draw in chain.draws
    ]
    return gather(chains[0].bank, chains[0].prior, rule.astype(np.int64), pointers, draws)


class Particles:
    """Takes in one word a step, the most frequent first: a `Population` for `inference.smc`."""

    def __init__(
        self, bank: Bank, prior: MorphologyPrior, size: int, moves: int, rng: Generator
    ) -> None:
        self.size, self.steps, self.log_start = size, len(bank.trees), bank.log_start(prior.rules)
        self._chains, self._moves = [Chain(bank, prior, rng) for _ in range(size)], moves
        # The step at which each category is first met.
        self._firsts = np.full(len(bank.rules.categories), self.steps)
        word = np.repeat(np.arange(self.steps), np.diff(bank.words.starts))
        np.minimum.at(self._firsts, bank.rules.category[bank.words.rule], word)

    def advance(self, start: int, stop: int) -> np.ndarray:
        met = np.flatnonzero((start <= self._firsts) & (self._firsts < stop))
        log_weights = np.zeros(self.size)
        for index, chain in enumerate(self._chains):
            if chain.prior.concentration is None and len(met):
                drawn, log_weights[index] = propose_concentrations(len(met), chain.rng)
                chain.seating.concentration[met] = drawn
            log_weights[index] += chain.extend(stop, self._moves)
        return log_weights

    def inherit(self, parents: np.ndarray) -> None:
        for child, parent in enumerate(parents):
            if child != parent:
                self._chains[child].become(self._chains[parent])

    def moves(self) -> tuple[float, float]:
        return sum(c.tried for c in self._chains), sum(c.accepted for c in self._chains)
