"""The search's moves: random edits of a fitted grammar, aimed where they are likely to pay."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
from numpy.random import Generator

from grammarnn.charts.fused import START
from grammarnn.charts.fused_tables import Rule
from grammarnn.charts.trees import links
from grammarnn.compiled import kernel
from grammarnn.models.greibach.collapsed.chain import Chain
from grammarnn.models.greibach.collapsed.particles import PLAIN_LENGTH
from grammarnn.models.greibach.derivations import (
    ABSENT,
    Counts,
    Derivations,
    distinct_rules,
    rule_counts,
)
from grammarnn.models.greibach.search import edits, loops, phrases, repeats, series
from grammarnn.models.greibach.search.variational import Fit, Fitter

RARE = 4  # uses of a rule, times the square of its arity: a long one has more to earn
Start = tuple[Counts, int] | None  # counts, and how many gentle steps they need


@kernel
def _merge_gains(profiles: np.ndarray, rule_cost: float) -> np.ndarray:
    """The gain in log probability from pooling each two rows of counts."""
    totals = profiles.sum(1)
    gains = np.zeros((len(totals), len(totals)))
    for column in profiles.T:
        users = np.flatnonzero(column)
        for a in users:
            for b in users:
                x, y = column[a] + 0.5, column[b] + 0.5
                gains[a, b] += (
                    rule_cost + math.lgamma(x + y - 0.5) - math.lgamma(x) - math.lgamma(y)
                )
    for row, x in enumerate(totals):
        for other, y in enumerate(totals):
            gains[row, other] += math.lgamma(x + 1) + math.lgamma(y + 1) - math.lgamma(x + y + 1)
    return gains


def _rare(numbers: np.ndarray, arities: np.ndarray) -> np.ndarray:
    """The rare rules, given the number and the arity of each token's rule."""
    uses = np.bincount(numbers)
    limits = np.empty_like(uses)
    limits[numbers] = RARE * np.maximum(arities, 1) ** 2
    return np.flatnonzero(uses <= limits)


class Neighbourhood:
    """The moves out of one fit. What they need to know of it is worked out once."""

    def __init__(self, fitter: Fitter, fit: Fit, others: Sequence[Fit], rng: Generator) -> None:
        self._fitter, self._fit, self._others, self._rng = fitter, fit, others, rng
        self._counts, self._rules = fit.counts, list(fit.counts)
        self._sizes = edits.sizes(fit.counts)
        self._symbols = [symbol for symbol in self._sizes if symbol != START]

    def moves(self) -> dict[str, Callable[[], Start]]:
        moves = [] if self._fitter.shaped else [self.shake, self.reseat, self.graft]
        if self._symbols:
            moves += [self.split, self.clone, self.peel, self.delete, self.prune]
            moves += [self.rewire, self.reroute]
        if len(self._symbols) > 1:
            moves += [self.merge, self.absorb, self.resplit, self.redirect]
        if self._symbols and not (self._fitter.problem.regular or self._fitter.shaped):
            moves += [self.lift, self.share, self.fuse, self.reshape, self.repeat]
            moves += [self.loop, self.serialise, self.name, self.factor]
        return {move.__name__: move for move in moves}

    def _any[Option](self, options: Sequence[Option]) -> Option:
        return options[int(self._rng.random() * len(options))]

    def _pick(self, weights: list[float]) -> int:
        cumulative = np.cumsum(weights)
        return int(np.searchsorted(cumulative, self._rng.random() * cumulative[-1]))

    def _symbol(self, power: float) -> int:
        return self._symbols[self._pick([self._sizes[k] ** power for k in self._symbols])]

    def _rule(self, power: float, arity: int = 0) -> Rule:
        weights = [n**power * (len(rule[2]) >= arity) for rule, n in self._counts.items()]
        return self._rules[self._pick(weights)]

    def _region(self, counts: Counts, first: int, size: int) -> list[int]:
        """Symbols grown from one along much-used rules."""
        region = [first]
        while len(region) < size:
            edges = [
                (k, n)
                for (left, _, right), n in counts.items()
                if left in region
                for k in right
                if k not in region
            ]
            if not edges:
                break
            region.append(edges[self._pick([n for _, n in edges])][0])
        return region

    def _ranked(self, key: Callable[[Rule], object], rule_cost: float) -> np.ndarray:
        columns: dict[object, int] = {}
        cells = [(rule[0], columns.setdefault(key(rule), len(columns))) for rule in self._rules]
        profiles = np.zeros((len(self._sizes), len(columns)))
        np.add.at(profiles, tuple(np.array(cells).T), list(self._counts.values()))
        gains = _merge_gains(profiles, rule_cost)
        pairs = np.transpose(np.triu_indices(len(gains) - 1, 1)) + 1
        return pairs[np.argsort(-gains[pairs[:, 0], pairs[:, 1]], kind="stable")]

    @cached_property
    def _by_rules(self) -> np.ndarray:
        cost = math.log(len(self._sizes) * len(self._fitter.problem.corpus.alphabet))
        return self._ranked(lambda r: (r[1], tuple([-1 if k == r[0] else k for k in r[2]])), cost)

    @cached_property
    def _by_terminals(self) -> np.ndarray:
        return self._ranked(lambda rule: rule[1], 3.0)

    def _alike(self) -> tuple[int, int]:
        """Two symbols that behave alike, in either order."""
        pairs = self._by_rules if self._rng.random() < 0.5 else self._by_terminals
        reach = min(len(pairs), 6 * len(self._sizes))
        first, second = pairs[int(reach * self._rng.random() ** 2)].tolist()
        return self._any(((first, second), (second, first)))

    @cached_property
    def _derivations(self) -> Derivations:
        return self._fitter.derive(self._fit, self._rng)

    @cached_property
    def _rule_numbers(self) -> np.ndarray:
        return distinct_rules(self._fitter.problem.corpus.strings, self._derivations)[1]

    def split(self) -> Start:
        return edits.split(self._counts, [self._symbol(0.5)], None, self._rng), 4

    def clone(self) -> Start:
        size = 1 + self._rng.geometric(0.4)
        region = self._region(self._counts, self._symbol(0.5), size)
        leak = self._any((0.0, 0.05, None))
        return edits.split(self._counts, region, leak, self._rng), 6

    def peel(self) -> Start:
        rule = self._rule(0.5, arity=1)
        place = int(self._rng.integers(len(rule[2])))
        return edits.peel(self._counts, rule, place, self._rng.random() < 0.5), 2

    def merge(self) -> Start:
        return edits.absorb(self._counts, *self._alike(), 1.0), 1

    def absorb(self) -> Start:
        return edits.absorb(self._counts, *self._alike(), 0.02), 1

    def resplit(self) -> Start:
        gone, heir = self._alike()
        return edits.split(edits.absorb(self._counts, gone, heir, 1.0), [heir], None, self._rng), 4

    def delete(self) -> Start:
        gone = self._rule(-0.3)
        return {rule: n for rule, n in self._counts.items() if rule != gone}, 1

    def prune(self) -> Start:
        """Starve a symbol, or the rare rules, so that whatever can take over does."""
        symbol = self._symbol(-0.3)
        return {r: n * 1e-3 if symbol in r[2] else n for r, n in self._counts.items()}, 1

    def redirect(self) -> Start:
        old, new = self._alike()
        users = [rule for rule in self._rules if old in rule[2]]
        if not users:
            return None
        left, a, right = gone = self._any(users)
        moved = (left, a, tuple([new if k == old else k for k in right]))
        entries = [(rule, n * 1e-3 if rule == gone else n) for rule, n in self._counts.items()]
        own = [((new, b, body), 1e-2) for owner, b, body in self._rules if owner == old]
        return edits.gather([*entries, *own, (moved, self._counts[gone])]), 2

    def rewire(self) -> Start:
        """Offer a symbol's rules every other last symbol."""
        symbol = self._symbol(0.3) if self._rng.random() < 0.95 else START

        def variants(rule: Rule) -> list[Rule]:
            left, a, right = rule
            if left != symbol:
                return []
            return [(left, a, right[:-1]), *((left, a, (*right[:-1], k)) for k in self._symbols)]

        return edits.widen(
            self._counts, variants, self._any((0.1, 1.0, 10.0)) / len(self._symbols)
        ), 5

    def reroute(self) -> Start:
        """Offer a symbol in place of the others, after the terminals that lead to it."""
        symbol = self._symbol(0.0)
        terminals = {a for _, a, right in self._rules if symbol in right}

        def variants(rule: Rule) -> list[Rule]:
            left, a, right = rule
            places = range(len(right) if a in terminals else 0)
            return [(left, a, (*right[:i], symbol, *right[i + 1 :])) for i in places]

        return edits.widen(self._counts, variants, self._any((0.03, 0.3))), 5

    def reshape(self) -> Start:
        """Offer a rule with any one symbol added or removed."""
        chosen = left, a, right = self._rule(0.3)
        place = int(self._rng.integers(len(right) + 1))
        bodies = [(*right[:place], k, *right[place:]) for k in self._symbols]
        bodies += [right[:i] + right[i + 1 :] for i in range(len(right))]
        if len(bodies) > 12:
            bodies = [bodies[i] for i in self._rng.choice(len(bodies), 12, replace=False)]
        bodies += [right[: i + 1] + right[i:] for i in range(len(right))]
        rules = [(left, a, body) for body in bodies]
        return edits.widen(self._counts, lambda rule: rules if rule == chosen else [], 0.3), 5

    def _lifted(self, counts: Counts, symbol: int, size: int) -> tuple[Counts, dict[int, int]]:
        region = self._region(counts, symbol, size + 1)
        return edits.lift(counts, region[:size] if len(region) > size else region[:-1], region[-1])

    def lift(self) -> Start:
        counts, twins = self._lifted(self._counts, self._symbol(0.3), self._rng.geometric(0.6))
        return (counts, 1) if twins else None

    def share(self) -> Start:
        """Lift two like walks, and make them one constituent."""
        if len(self._symbols) < 2:
            return None
        first, second = self._alike()
        size = self._rng.geometric(0.6)
        counts, ours = self._lifted(self._counts, first, size)
        theirs = {second: second}
        if self._rng.random() < 0.6:
            counts, theirs = self._lifted(counts, second, size)
        names = dict(zip(ours.values(), theirs.values(), strict=False))
        return (edits.rename(counts, names), 2) if names else None

    def fuse(self) -> Start:
        right = self._rule(0.0, arity=2)[2]
        if len(right) < 2:
            return None
        place = self._rng.integers(len(right) - 1)
        return edits.fuse(self._counts, right[place], right[place + 1], self._rng.geometric(0.5)), 1

    def straighten(self) -> Start:
        """Make every subtree of one symbol a chain."""
        strings, (symbols, arities) = self._fitter.problem.corpus.strings, self._derivations
        ends = links(arities).ends
        roots = np.flatnonzero(symbols == self._symbol(0.5))
        depth = np.bincount(roots + 1, minlength=len(ends) + 1)
        inside = np.cumsum(depth - np.bincount(ends[roots], minlength=len(depth))) > 0
        chained = inside[:-1] | inside[1:]
        symbols = np.where(inside[:-1], len(self._sizes) + np.roll(strings.tokens, 1), symbols)
        return rule_counts(strings, Derivations(symbols, np.where(chained, inside[1:], arities))), 1

    def repeat(self) -> Start:
        strings = self._fitter.problem.corpus.strings
        self._fitter.work += 100 * len(strings.tokens)
        if (token := repeats.repeated_token(strings, self._rng)) is None:
            return None
        if (form := repeats.random_form(strings, self._derivations, token, self._rng)) is None:
            return None
        edited = repeats.repeat_runs(strings, self._derivations, form, self._rng)
        return rule_counts(strings, edited), 2

    def loop(self) -> Start:
        strings = self._fitter.problem.corpus.strings
        self._fitter.work += loops.WORK * len(strings.tokens)
        derivations = loops.count_turns(self._derivations, self._rng)
        return derivations and (rule_counts(strings, derivations), 2)

    def serialise(self) -> Start:
        strings = self._fitter.problem.corpus.strings
        self._fitter.work += series.WORK * len(strings.tokens)
        edited = series.in_series(self._derivations, self._any((0.3, 0.7, 1.0)), self._rng)
        return edits.minimise(rule_counts(strings, edited)), 0

    def name(self) -> Start:
        strings = self._fitter.problem.corpus.strings
        self._fitter.work += (phrases.WORK + series.WORK) * len(strings.tokens)
        named, count = phrases.name_phrases(strings, self._derivations, 1, -1.0, self._rng)
        if not count:
            return None
        chains = named.symbols > self._derivations.symbols.max()
        edited = series.in_series(named, self._any((0.0, 1.0)), self._rng, chains)
        return edits.minimise(rule_counts(strings, edited)), 0

    def factor(self) -> Start:
        """Let one symbol emit a token for some steps that differ only in what follows.

        A step's exceptions would each need a longer rule, so their strings are derived afresh.
        """
        if not (groups := phrases.like_steps(self._counts)):
            return None
        strings, before = self._fitter.problem.corpus.strings, self._derivations
        token, steps = self._any(groups)
        chosen = self._rng.permutation(steps)[: 1 + self._rng.geometric(0.6)]
        uses = np.isin(before.symbols, chosen)
        edited = phrases.name_token(before, uses & (strings.tokens == token))
        numbers = distinct_rules(strings, edited)[1]
        rare = np.isin(numbers, _rare(numbers, edited.arities))
        exceptions = rare & (uses | (edited.arities != before.arities))
        self._fitter.work += 150 * len(strings.tokens)
        return rule_counts(strings, self._rederived(edited, exceptions) or edited), 1

    def shake(self) -> Start:
        """A few sweeps of the collapsed sampler, which may invent any rule."""
        problem = self._fitter.problem
        if len(problem.corpus.sequences) == 1 and problem.corpus.tokens > PLAIN_LENGTH:
            return None
        chain = Chain(problem, self._derivations, self._rng)
        derivations = chain.sweep(int(self._rng.geometric(0.25)))
        self._fitter.work += chain.work + 300 * problem.corpus.tokens + 300_000
        return rule_counts(problem.corpus.strings, derivations), 1

    def reseat(self) -> Start:
        """Take out every string that uses some rare rules, and derive those strings afresh."""
        numbers = self._rule_numbers
        rare = self._rng.permutation(_rare(numbers, self._derivations.arities))
        chosen = np.isin(numbers, rare[: self._rng.geometric(0.35)])
        derivations = self._rederived(self._derivations, chosen)
        return derivations and (rule_counts(self._fitter.problem.corpus.strings, derivations), 0)

    def _rederived(self, derivations: Derivations, marked: np.ndarray) -> Derivations | None:
        """New derivations for the strings with a marked token, unless that is none or all."""
        problem, (symbols, arities) = self._fitter.problem, derivations
        starts = problem.corpus.strings.starts
        taken = np.logical_or.reduceat(marked, starts[:-1])
        if taken.all() or not taken.any():
            return None
        kept = Derivations(np.where(taken.repeat(np.diff(starts)), ABSENT, symbols), arities)
        chain = Chain(problem, kept, self._rng)
        derivations = chain.sweep(10, np.flatnonzero(taken))
        self._fitter.work += chain.work + 200 * problem.corpus.tokens + 500_000
        return derivations

    def graft(self) -> Start:
        """Relabel the tokens that another good grammar gives to one of its regions."""
        if not self._others:
            return None
        donor = self._any(self._others)
        if len(edits.sizes(donor.counts)) < 2:
            return None
        first = int(self._rng.integers(1, edits.unused_symbol(donor.counts)))
        region = self._region(donor.counts, first, self._rng.geometric(0.25))
        theirs, ours = self._fitter.derive(donor, self._rng), self._derivations
        taken = np.isin(theirs.symbols, region)
        symbols = np.where(taken, theirs.symbols + len(self._sizes), ours.symbols)
        corpus = self._fitter.problem.corpus
        self._fitter.work += 150 * corpus.tokens
        return rule_counts(corpus.strings, Derivations(symbols, ours.arities)), 2
