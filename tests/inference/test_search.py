"""Variational fits, the moves between them, and what the search finds."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from experiments.languages import ALL, floors
from grammarnn import Corpus, Prior
from grammarnn.corpora.examples import generate
from grammarnn.models.greibach.derivations import Derivations, rule_counts
from grammarnn.models.greibach.prior import Problem
from grammarnn.models.greibach.reference.joint import log_joint
from grammarnn.models.greibach.search import edits, seeds, variational
from grammarnn.models.greibach.search.explorer import Explorer
from grammarnn.models.greibach.search.landscape import Grammars

PINNED = Prior(2.5, 0.4, 0.55, 1.3, 0.5)


def generating_fit(name, size=100, regular=False):
    corpus, *parts = generate(ALL[name], size, 0)
    grammars = Grammars(Problem(corpus, PINNED, regular), np.random.default_rng(0))
    derivations = Derivations(*parts)
    return grammars, grammars.fit(rule_counts(corpus.strings, derivations)), derivations


@pytest.mark.parametrize("name", ["reber", "anbn", "tails"])
def test_an_unambiguous_grammar_is_bounded_by_its_joint_probability(name):
    grammars, fit, derivations = generating_fit(name, regular=name == "reber")
    assert fit.bound == pytest.approx(log_joint(grammars.problem, derivations), abs=0.15)


def test_a_long_nested_string_does_not_underflow():
    opened = np.random.default_rng(0).integers(20, size=300).tolist()
    corpus = Corpus.of([[*(f"({k}" for k in opened), "x", *(f"){k}" for k in opened[::-1])]])
    symbols = [0, *[1] * 300, *(2 + k for k in opened[::-1])]
    derivations = Derivations(np.array(symbols), np.array([2] * 300 + [0] * 301))
    grammars = Grammars(Problem(corpus, PINNED, False), np.random.default_rng(0))
    fit = grammars.fit(rule_counts(corpus.strings, derivations))
    assert fit.bound == pytest.approx(log_joint(grammars.problem, derivations), abs=3)


def test_a_fit_drops_rules_that_it_does_not_need():
    grammars, fit, _ = generating_fit("reber", regular=True)
    others = range(1, edits.unused_symbol(fit.counts))
    padded = edits.widen(fit.counts, lambda r: [(r[0], r[1], (k,)) for k in others], 0.01)
    assert len(padded) > 4 * len(fit.counts)
    assert grammars.identity(grammars.fit(padded, 3)) == grammars.identity(fit)


def test_a_costly_fit_on_the_cubic_chart_ends_early_with_a_grammar_of_the_corpus(monkeypatch):
    corpus, rng = generate(ALL["arithmetic"], 100, 0).corpus, np.random.default_rng(0)
    bodies = [(), (1,), (2,), (1, 1), (1, 2), (2, 1), (2, 2)]
    rules = product(range(3), range(len(corpus.alphabet)), bodies)
    start = {rule: rng.exponential() for rule in rules}
    free, held = (Grammars(Problem(corpus, PINNED, False), rng) for _ in range(2))
    converged = free.fit(start, 30)
    monkeypatch.setattr(variational, "MAX_FIT", free.work / 3)
    early = held.fit(start, 30)
    assert 0.25 < held.work / free.work < 0.45
    assert -np.inf < early.bound < converged.bound
    assert sum(early.counts.values()) == pytest.approx(corpus.tokens, abs=0.5)


def test_identity_ignores_names_and_nothing_else():
    grammars, fit, _ = generating_fit("arithmetic")
    renamed = grammars.fit(edits.rename(fit.counts, {1: 7, 2: 1}))
    assert grammars.identity(renamed) == grammars.identity(fit)
    assert grammars.identity(grammars.fit(edits.rename(fit.counts, {2: 1}))) != grammars.identity(
        fit
    )


def test_a_merge_undoes_a_split_and_fusing_undoes_lifting():
    grammars, fit, _ = generating_fit("reber")
    twin = edits.unused_symbol(fit.counts)
    merged = edits.absorb(edits.split(fit.counts, [2], None, grammars.rng), twin, 2, 1.0)
    assert merged.keys() == fit.counts.keys()
    counts = {(0, 0, (1,)): 9.0, (1, 1, (1,)): 4.0, (1, 0, (2,)): 9.0, (2, 1, ()): 9.0}
    lifted, twins = edits.lift(counts, [1], 2)
    assert lifted.keys() - counts.keys() == {(0, 0, (3, 2)), (3, 1, (3,)), (3, 0, ())}
    assert {(0, 0, (4,)), (4, 1, (4,)), (4, 0, (2,))} <= edits.fuse(lifted, twins[1], 2, 1).keys()


@settings(max_examples=6)
@given(st.sampled_from(["arithmetic", "reber", "conditional"]), st.integers(0, 99))
def test_every_move_leaves_a_grammar_of_the_corpus(name, seed):
    grammars, fit, _ = generating_fit(name, size=12)
    grammars.rng, corpus = np.random.default_rng(seed), grammars.problem.corpus
    reached = [*grammars.attempts(fit, ((m, -1e9) for m in grammars.moves(fit, [fit]).values()))]
    assert any(reached)
    for counts in (other.counts for other in reached if other):
        emitted = np.bincount([rule[1] for rule in counts], list(counts.values()))
        assert emitted == pytest.approx(np.bincount(corpus.strings.tokens), abs=0.05)
        assert edits.sizes(counts)[0] == pytest.approx(12, abs=0.05)


def test_the_stack_of_each_token():
    strings = Corpus.of(["aabb", "ab"]).strings
    derivations = Derivations(np.array([0, 1, 2, 3, 0, 2]), np.array([2, 1, 0, 0, 1, 0]))
    assert seeds.stacks(strings, derivations) == [(0,), (1, 3), (2, 3), (3,), (0,), (2,)]


@pytest.mark.parametrize("name", ["mirror", "conditional", "tails"])
def test_the_search_reaches_the_generating_grammar_and_its_unrolling(name):
    generated, rng = generate(ALL[name], 100, 3), np.random.default_rng(0)
    regular, free = (Explorer(Problem(generated.corpus, PINNED, r), rng) for r in (True, False))
    free.restart(1.5e9)
    regular.restart(1e7)
    regular.learn_from(free.search.elite, 2e8)
    least = floors(generated, PINNED)
    assert regular.search.best.bound > least[0] - 1
    assert free.search.best.bound > least[1] - 1


def test_runs_of_a_peaked_length_are_found_to_be_one_long_rule():
    rng = np.random.default_rng(0)
    corpus = Corpus.of(["x" + "a" * (1 + n) + "y" for n in rng.geometric(0.6, (300, 6)).sum(1)])
    regular, free = (Explorer(Problem(corpus, PINNED, r), rng) for r in (True, False))
    regular.restart(2e8)
    free.search.offer(Grammars(free.problem, rng).fit(regular.search.best.counts))
    free.learn_from(regular.search.elite, 6e8)
    assert max(len(right) for _, _, right in free.search.best.counts) >= 5
    assert free.search.best.bound > regular.search.best.bound + 3


@pytest.mark.parametrize(("size", "hot"), [(900, True), (100, False)])
def test_only_a_large_corpus_far_beyond_the_automata_is_annealed_hot(size, hot, monkeypatch):
    grammars, fit, _ = generating_fit("anbn", size)
    explorer, heats = Explorer(grammars.problem, grammars.rng), []
    explorer.search.offer(fit)
    race = explorer.search.race

    def watched(starts, budget, heat=1.0):
        heats.append(heat)
        return race(starts, budget, heat)

    monkeypatch.setattr(explorer.search, "race", watched)
    explorer.learn_from(seeds.markov(grammars), 5e7)
    assert (heats[-1] > 2) == hot
    assert explorer.search.best.bound >= fit.bound
    explorer.learn_from([fit], 5e7)  # as if an automaton were as good
    assert heats[-1] == 1
