"""Where the search starts: no one way of starting finds every kind of grammar."""

import math
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import replace
from itertools import product

import numpy as np
from numpy.random import Generator

from grammarnn.charts.forest import forest_of
from grammarnn.charts.fused import START
from grammarnn.charts.trees import links, number
from grammarnn.corpora.corpus import Corpus, Strings
from grammarnn.inference.search import COOLING, Search
from grammarnn.models.greibach.collapsed.chain import Chain
from grammarnn.models.greibach.collapsed.particles import PLAIN_LENGTH, sample
from grammarnn.models.greibach.derivations import Counts, Derivations, rule_counts, rules_used
from grammarnn.models.greibach.search import edits, loops, phrases, repeats, series
from grammarnn.models.greibach.search.landscape import Grammars
from grammarnn.models.greibach.search.variational import Fit

SAMPLE_STRINGS, SAMPLE_TOKENS = 150, 2_500
MAX_DENSE_RULES = 6_000
MAX_STATES = 1_500
HOPELESS = 0.04  # of a bound: a start further below it than this will not catch up
#: The share of symbols put in series, and the fewest rules that a named phrase must save.
PHRASINGS = ((1.0, 3.0), (1.0, 1.0), (0.7, 2.0), (0.7, 0.5))
MAX_PHRASES = 30
OVERRUN = 2.5  # of its budget, which a climb over forms of runs may reach
MOST_BEHIND = 0.7  # nats for each rule


def through(strings: Strings, states: np.ndarray) -> Derivations:
    """The regular derivations that pass through these states; each string's first is the start."""
    symbols, arities = states + 1, np.ones_like(states)
    symbols[strings.starts[:-1]], arities[strings.starts[1:] - 1] = START, 0
    return Derivations(symbols, arities)


def _automata(grammars: Grammars, paths: Iterable[np.ndarray]) -> list[Fit]:
    strings = grammars.problem.corpus.strings
    return list(grammars.fits(rule_counts(strings, through(strings, states)) for states in paths))


def markov(grammars: Grammars) -> list[Fit]:
    """Automata whose state is the last token, or the next."""
    strings = grammars.problem.corpus.strings
    return _automata(grammars, (np.roll(strings.tokens, lag) for lag in (1, 0)))


def sequential(grammars: Grammars, budget: float) -> Iterator[Fit]:
    """Grammars grown string by string, shortest first: the way to long rules."""
    problem, stop, size = grammars.problem, grammars.work + budget, 4
    if max(map(len, problem.corpus.sequences)) > PLAIN_LENGTH:
        return
    while (before := grammars.work) < stop:
        population, run = sample(problem, None, size, 1.0, grammars.rng)
        grammars.fitter.work += population.work
        best = population.derivations(int(run.log_weights.argmax()))
        yield grammars.fit(rule_counts(problem.corpus.strings, best))
        size = int(np.clip(size * budget / 8 / (grammars.work - before), 2, 200))


def dense(grammars: Grammars, budget: float) -> Iterator[Fit]:
    """Restarts from random weights on every rule of arity up to two: the way to deep nesting."""
    stop = grammars.work + budget
    for fit in grammars.fits(_random_weights(grammars, budget), gentle=30, wanted=0.85):
        yield fit
        if grammars.work >= stop:
            return


def _random_weights(grammars: Grammars, budget: float) -> Iterator[Counts]:
    rng, stop = grammars.rng, grammars.work + budget
    terminals = np.unique(grammars.problem.corpus.strings.tokens).tolist()
    cubes = 2.0 * (np.diff(grammars.problem.corpus.distinct.starts) ** 3).sum()  # a pair's work
    while grammars.work < stop:
        size, arity = (
            (rng.integers(2, 12), 1) if grammars.problem.regular else (rng.integers(2, 6), 2)
        )
        while size > 1 and (
            len(terminals) * size ** (arity + 1) > MAX_DENSE_RULES
            or (arity - 1) * size**2 * cubes > budget
        ):
            size -= 1
        bodies = [body for n in range(arity + 1) for body in product(range(1, size + 1), repeat=n)]
        rules = list(product(range(size + 1), terminals, bodies))
        counts = rng.exponential(size=len(rules)) * [float(size) ** -len(rule[2]) for rule in rules]
        yield dict(zip(rules, counts.tolist(), strict=True))


def _sample(corpus: Corpus, rng: Generator) -> Corpus:
    """A few of the sequences, with a leaning towards short ones."""
    lengths = np.diff(corpus.strings.starts)
    order = np.argsort(lengths * rng.exponential(size=len(lengths)))
    order = order[lengths[order] <= max(PLAIN_LENGTH, lengths.min())][:SAMPLE_STRINGS]
    kept = order[: max(np.searchsorted(np.cumsum(lengths[order]), SAMPLE_TOKENS, "right"), 1)]
    return corpus.subset(kept)


def restarts(grammars: Grammars, budget: float, count: int) -> list[Fit]:
    """The best of a batch of restarts. On a large corpus they are first raced on a sample."""
    problem, rng = grammars.problem, grammars.rng
    corpus = _sample(problem.corpus, rng)
    if len(corpus.sequences) == len(problem.corpus.sequences):
        return _best_restarts(grammars, budget, count)
    small = Grammars(replace(problem, corpus=corpus), rng, accelerator=grammars.accelerator)
    search, fits = Search(small, rng), []
    floor = max(fit.bound for fit in markov(small)) * (1 + HOPELESS)
    for start in _best_restarts(small, budget / 2, count):
        if (best := search.walk(start, budget / 2 / count, COOLING[-1])).bound < floor:
            continue
        chain = Chain(problem, grammars.fitter.derive(best, rng), rng)
        fits.append(grammars.fit(rule_counts(problem.corpus.strings, chain.sweep(0)), gentle=3))
    return [fit for fit in fits if math.isfinite(fit.bound)]


def _best_restarts(grammars: Grammars, budget: float, count: int) -> list[Fit]:
    fits: list[Fit] = []
    for batch in (sequential(grammars, budget / 2), dense(grammars, budget / 2)):
        different = {
            grammars.identity(fit): fit for fit in batch if math.isfinite(fit.bound)
        }.values()
        fits += sorted(different, key=lambda fit: -fit.bound)[: count // 2]
    return fits


def repeating(grammars: Grammars, fit: Fit, budget: float) -> list[Fit]:
    """The best new bracketing of each token's runs, and of a loop, unless it is hopeless.

    From a form of runs that is the best so far it climbs through neighbours, even past the budget.
    """
    strings, rng, start = grammars.problem.corpus.strings, grammars.rng, grammars.work
    derivations, floor = grammars.fitter.derive(fit, rng), fit.bound * (1 + HOPELESS)
    found: dict[int | None, Fit] = {}
    tried: set[repeats.Form] = set()

    def weigh(token: int | None, edited: Derivations, least: float | None = None) -> Fit:
        best = found[token].bound if token in found else floor
        rival = grammars.fit(rule_counts(strings, edited), 2, least or best)
        change = abs(_branching(rival) - _branching(fit)) / len(strings.tokens)
        if rival.bound > best and (change > 0.01 or rival.bound > fit.bound + 1):
            found[token] = rival
        return rival

    def counted(form: repeats.Form, least: float | None = None) -> Fit:
        tried.add(form)
        grammars.fitter.work += repeats.WORK * len(strings.tokens)
        return weigh(form.token, repeats.repeat_runs(strings, derivations, form, rng), least)

    def climb(form: repeats.Form, bound: float) -> None:
        for other in form.neighbours():
            allowed = other not in tried and grammars.work < start + OVERRUN * budget
            if allowed and (reached := counted(other, bound).bound) > bound:
                return climb(other, reached)

    while grammars.work < start + budget:
        grammars.fitter.work += 100_000
        token = repeats.repeated_token(strings, rng) if rng.random() < 0.7 else None
        if token is None:
            grammars.fitter.work += loops.WORK * len(strings.tokens)
            if edited := loops.count_turns(derivations, rng):
                weigh(None, edited)
        elif (form := repeats.random_form(strings, derivations, token, rng)) and form not in tried:
            rival = counted(form)
            if rival is found.get(token):
                climb(form, rival.bound)
    return list(found.values())


def _phrasings(grammars: Grammars, fit: Fit) -> Iterator[Derivations]:
    strings, rng = grammars.problem.corpus.strings, grammars.rng
    for share, least in PHRASINGS:
        plain = grammars.fitter.derive(fit, rng)
        yield series.in_series(plain, share, rng)
        named, count = phrases.name_phrases(strings, plain, MAX_PHRASES, least, rng)
        grammars.fitter.work += (count + 1) * phrases.WORK * len(strings.tokens)
        if not count:
            continue
        chains = named.symbols > plain.symbols.max()
        yield series.in_series(named, share, rng, chains)
        # The automaton was fitted to tokens, so its states may not suit phrases. In their place:
        # all that is left of the string, or only the next phrase.
        tree = links(named.arities.astype(np.int32))
        own = strings.tokens + (np.roll(named.symbols * chains, -1).astype(np.int64) << 32)
        for states in (number(tree, own, own, True), own):
            states = named.symbols.max() + 1 + np.unique(states, return_inverse=True)[1]
            if states.max() <= MAX_STATES:
                symbols = np.where(chains | (named.symbols == START), named.symbols, states)
                yield series.in_series(named._replace(symbols=symbols), share, rng, chains)


def phrased(grammars: Grammars, fit: Fit, budget: float) -> list[Fit]:
    """An automaton with phrases named and its pieces put in series, unless that is hopeless."""
    problem, stop = grammars.problem, grammars.work + budget
    strings, found = problem.corpus.strings, []
    for derivations in _phrasings(grammars, fit):
        # These grammars are hardly ambiguous, so their trees alone show what they are worth.
        shaped = Grammars(problem, grammars.rng, forest_of(strings, derivations.arities))
        found.append(shaped.fit(edits.minimise(rule_counts(strings, derivations)), 0))
        grammars.fitter.work += shaped.work + 2 * series.WORK * len(strings.tokens)
        if grammars.work > stop and len(found) > 1:
            break
    floor = fit.bound - MOST_BEHIND * len(fit.counts)
    changed = [f for f in found if f.bound > floor and _branching(f) > _branching(fit)]
    fits = grammars.fits([f.counts for f in sorted(changed, key=lambda f: -f.bound)[:2]], 0)
    return [fit for fit in fits if math.isfinite(fit.bound)]


def _branching(fit: Fit) -> float:
    return sum(count * (len(rule[2]) - 1) for rule, count in fit.counts.items() if rule[2])


def stacks(strings: Strings, derivations: Derivations) -> list[tuple[int, ...]]:
    """The stack, top first, from which each token is emitted."""
    result = []
    stack: tuple[int, ...] = (START,)
    for _, _, right in rules_used(strings, derivations):
        result.append(stack)
        stack = (*right, *stack[1:]) or (START,)
    return result


#: What an automaton may keep of a stack.
_VIEWS: tuple[Callable[[tuple[int, ...]], Hashable], ...] = (
    lambda stack: stack,
    lambda stack: stack[:1],
    lambda stack: stack[:2],
    lambda stack: stack[:3],
    lambda stack: (stack[0], stack[-1], len(stack) > 1),
    lambda stack: (stack[0], len(stack)),
    lambda stack: (stack[0], min(len(stack), 3)),
    lambda stack: (stack[0], min(len(stack), 8)),
    lambda stack: (stack[:2], len(stack)),
)


def unrolled(grammars: Grammars, derivations: Derivations) -> list[Fit]:
    """Automata whose state is the stack of context-free derivations, or a part of it."""
    strings = grammars.problem.corpus.strings
    paths, by_token = {}, stacks(strings, derivations)
    for view in _VIEWS:
        numbers: dict[Hashable, int] = {}
        states = np.array([numbers.setdefault(view(stack), len(numbers)) for stack in by_token])
        if len(numbers) <= MAX_STATES:
            paths[states.tobytes()] = states
    return _automata(grammars, paths.values())
