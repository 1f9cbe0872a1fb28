"""Choosing what a guide lists, from posterior draws near a mode.

The guide lists the rules that nearly every draw uses, and names their non-terminals. The other
rules stay in the remainders, where no one choice of them is favoured. Nothing here can bias the
bound: a poor choice only loosens it.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from pyro import poutine
from torch import Tensor

from grammarnn.charts.fused import EMPTY, START, Tables
from grammarnn.charts.fused_tables import Rule
from grammarnn.models.greibach.bound.naming import UNNAMED, by_size, match
from grammarnn.models.greibach.collapsed.chain import Chain
from grammarnn.models.greibach.derivations import Counts, Derivations, rule_counts
from grammarnn.models.greibach.prior import Problem
from grammarnn.models.greibach.program import Program
from grammarnn.models.sticks import LogDirichlet, breaks

USUALLY = 0.95
#: Where derivations vary, a rule with fewer uses may be there by the chain's inertia or by chance.
SETTLED = 4
DRAWS = 128


class _State(NamedTuple):
    """One posterior draw."""

    symbols: np.ndarray
    counts: Counts
    masses: np.ndarray  # Q
    hyper: tuple[float, float, float]
    terminals: np.ndarray  # mu


def _counts(tables: Tables) -> Iterator[tuple[Rule, float]]:
    pairs = tables.pairs[["head", "tail"]][: tables.header["pairs"][0]].tolist()
    for terminal, (first, stop, _) in enumerate(tables.terminals.tolist()):
        for left, body, count in tables.rules[first:stop].tolist():
            right = []
            while body < 0:
                head, body = pairs[~body]
                right.append(head)
            if count > 0:
                yield (left, terminal, (*right, body) if body != EMPTY else ()), count


def _state(chain: Chain, sweeps: int) -> _State:
    symbols, (tables, hyper, _) = chain.sweep(sweeps).symbols, chain.seating
    masses, bases = tables.symbols["mass"][: symbols.max() + 1].copy(), tables.terminals["base"]
    return _State(symbols, dict(_counts(tables)), masses, hyper[0].item(), bases / bases.sum())


def _renamed(counts: Counts, names: Sequence[int]) -> Counts:
    """The counts under new names; rules that differ only in unnamed non-terminals are pooled."""
    renamed: Counts = {}
    for (left, terminal, right), count in counts.items():
        rule = names[left], terminal, tuple(names[child] for child in right)
        renamed[rule] = renamed.get(rule, 0.0) + count
    return renamed


def _usual(draws: Sequence[Counts], least: float) -> list[Rule]:
    seen = Counter(rule for counts in draws for rule, count in counts.items() if count >= least)
    usual = (rule for rule, times in seen.items() if times >= USUALLY * len(draws))
    return [rule for rule in usual if UNNAMED not in (rule[0], *rule[2])]


class Survey:
    """Draws from so many `sweeps` of a chain, and the `rules` worth listing.

    Those are named as in `labels`, the start's left sides. They are `complete` if most draws need
    no other rule.
    """

    def __init__(self, problem: Problem, start: Derivations, sweeps: float, rng: Generator) -> None:
        chain, draws = Chain(problem, start, rng), int(np.clip(sweeps, 8, DRAWS))
        self.problem, self.labels = problem, by_size(start.symbols)
        self.states = [_state(chain, max(1, int(sweeps / draws))) for _ in range(draws)]
        counts = [
            _renamed(state.counts, match(self.labels, state.symbols)) for state in self.states
        ]
        rules = _usual(counts, 1)
        self.complete = bool(np.mean([draw.keys() <= set(rules) for draw in counts]) >= USUALLY)
        self.rules = rules if self.complete else _usual(counts, SETTLED)

    def holds(self, derivations: Derivations) -> bool:
        """Whether these derivations use all the rules, and so lie within their guide's reach."""
        counts = rule_counts(self.problem.corpus.strings, derivations)
        used = _renamed(counts, match(self.labels, derivations.symbols))
        return all(rule in used for rule in self.rules)


class Listing:
    """A `program` that lists a survey's rules or, if `bare`, none.

    `labels` marks the tokens that each named non-terminal emitted at the survey's start. If the
    rules hold no non-terminal, Q's first stick is named without a label.
    """

    def __init__(self, survey: Survey, device: str, *, bare: bool = False) -> None:
        problem, labels, rules = survey.problem, survey.labels, [] if bare else survey.rules
        self.corpus, self.complete = problem.corpus, survey.complete and not bare
        self._states = survey.states
        used = {symbol for left, _, right in rules for symbol in (left, *right)}
        kept = sorted({START, *used})
        names = np.zeros(labels.max() + 1, int)
        names[kept] = range(len(kept))
        self.labels = names[labels]
        self.program = Program(
            problem.prior,
            len(problem.corpus.alphabet),
            regular=problem.regular,
            listed=list(_renamed(dict.fromkeys(rules, 1.0), names.tolist())),
            named=max(len(kept) - 1, 1),
            device=device,
        )

    def draws(self) -> dict[str, Tensor]:
        """The chain's states as values of the program's sites; the weights are drawn afresh."""
        program = self.program
        prior, tensor = program.prior, program.full((), 0.0).new_tensor
        counts = np.zeros((len(self._states), *program.present.shape))
        masses = np.zeros((len(self._states), self.labels.max() + 1))
        columns = dict(zip(program.listed, program.places[1].tolist(), strict=True))
        for index, state in enumerate(self._states):
            names = np.array(match(self.labels, state.symbols))
            masses[index, names[names > START] - 1] = state.masses[names > START]
            for rule, count in _renamed(state.counts, names.tolist()).items():
                if rule[0] != UNNAMED:
                    counts[index, rule[0], columns.get(rule, 0)] += count
        # The tail of Q comes last, and stands in for a non-terminal that a draw lacks.
        masses = np.where(masses > 0, masses, np.maximum(1 - masses.sum(1, keepdims=True), 1e-15))
        rests = masses[:, :0:-1].cumsum(1)[:, ::-1]
        sticks = tensor(np.stack([masses[:, :-1], rests], -1)).log().log_softmax(-1)
        m1, m2, arity = tensor([state.hyper for state in self._states]).T
        blind = LogDirichlet(breaks(m1, [program.named - self.labels.max()])).sample()
        draws = {"sticks": torch.cat([sticks, blind], 1)}
        if prior.m1 is None:
            draws["m1"] = m1.log()
        if prior.m2 is None:
            draws["m2"] = m2.log()
        if (prior.p if program.regular else prior.rate) is None:
            draws["arity"] = (
                torch.stack([arity, 1 - arity], -1) if program.regular else arity
            ).log()
        if prior.terminals != "uniform":
            draws["terminals"] = tensor(np.array([state.terminals for state in self._states])).log()
        base = poutine.condition(program.base, draws)(len(self._states))
        posterior = LogDirichlet(program.concentrations(base) + tensor(counts), program.present)
        return {**draws, "weights": posterior.sample()}
