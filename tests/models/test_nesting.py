"""Centre-embedding in grammars and derivations, and the edits of trees that the search makes."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from experiments.languages import ALL
from grammarnn import Corpus, Prior
from grammarnn.charts.stack_automaton import stack_automaton
from grammarnn.corpora.examples import LANGUAGES, RECURSIVE, generate
from grammarnn.inference.pooling import pool
from grammarnn.models.greibach.derivations import Derivations, rule_counts
from grammarnn.models.greibach.prior import Problem
from grammarnn.models.greibach.reference.joint import log_joint
from grammarnn.models.greibach.search import (
    edits,
    flat,
    loops,
    nesting,
    phrases,
    repeats,
    seeds,
    series,
    variational,
)
from grammarnn.models.greibach.search.ascent import ascend
from grammarnn.models.greibach.search.explorer import Explorer
from grammarnn.models.greibach.search.moves import Neighbourhood
from grammarnn.models.greibach.search.variational import Fit, Fitter

PINNED = Prior(2.5, 0.4, 0.55, 1.3, 0.5)
RUNS = {"S": {"b X": 1}, "X": {"a X X": 0.4, "a": 0.6}}
PHRASES = {"S": {"x P Q P": 2, "y Q P": 1}, "P": {"a Q Q": 1, "b": 2}, "Q": {"c Q": 1, "d": 3}}


def drawn(grammar, size=100, seed=0):
    corpus, *parts = generate(grammar, size, seed)
    return corpus, Derivations(*parts)


def spans(arities, start):
    """Each node of the tree at `start` as (node, end), found by recursion."""
    found, end = [], start + 1
    for _ in range(arities[start]):
        found += (below := spans(arities, end))
        end = below[-1][1]
    return [*found, (start, end)]


@pytest.mark.parametrize(
    ("grammar", "is_flat"),
    [
        *((rules, name not in RECURSIVE) for name, rules in LANGUAGES.items()),
        (PHRASES, True),
        (RUNS, True),
    ],
)
def test_which_grammars_are_flat(grammar, is_flat):
    corpus, derivations = drawn(grammar)
    assert nesting.is_flat(rule_counts(corpus.strings, derivations)) == is_flat
    assert nesting.embeds(corpus.strings, derivations).any() != is_flat


def test_recursion_through_a_step_taken_twice_is_an_exception():
    counts = {(0, 0, (1,)): 50, (1, 0, (2, 3)): 52, (2, 1, ()): 50, (3, 2, ()): 52}
    assert nesting.is_flat(counts | {(2, 1, (1,)): 2})
    assert not nesting.is_flat(counts | {(2, 1, (1,)): 2, (2, 0, (1,)): 1})


@settings(max_examples=25)
@given(st.sampled_from([*ALL.values(), RUNS]), st.integers(0, 999))
def test_embedding_and_depth_follow_their_definitions(grammar, seed):
    corpus, derivations = drawn(grammar, 6, seed)
    strings, (symbols, arities) = corpus.strings, derivations
    wanted = [
        any(
            symbols[a] == symbols[b] and a < b and d < c and len(set(strings.tokens[a:c])) > 1
            for (a, c), (b, d) in product(spans(arities, start), repeat=2)
        )
        for start in strings.starts[:-1]
    ]
    assert nesting.embeds(strings, derivations).tolist() == wanted
    depths = np.split([*map(len, seeds.stacks(strings, derivations))], strings.starts[1:-1])
    assert nesting.stack_depths(strings, derivations).tolist() == [*map(max, depths)]


@settings(max_examples=40)
@given(st.sampled_from([*ALL.values(), PHRASES, RUNS]), st.integers(0, 999), st.integers(0, 3))
def test_every_edit_leaves_one_tree_for_each_string(grammar, seed, depth):
    corpus, derivations = drawn(grammar, 30, seed)
    strings, rng = corpus.strings, np.random.default_rng(seed)
    cut = nesting.cut(strings, nesting.unrolled(strings, derivations, depth))
    assert nesting.is_flat(rule_counts(strings, cut))
    named = phrases.name_phrases(strings, derivations, 3, -9.0, rng)[0]
    counted = loops.count_turns(derivations, rng) or derivations
    edited = [derivations, cut, named, counted, series.in_series(named, 0.8, rng)]
    for token in np.unique(strings.tokens):
        for start in edited[-5:]:
            if form := repeats.random_form(strings, start, token, rng):
                forms = form, *form.neighbours()
                edited += [repeats.repeat_runs(strings, start, each, rng) for each in forms]
    edited.append(phrases.name_token(counted, rng.random(corpus.tokens) < 0.5))
    for symbols, arities in edited:
        assert arities.min() >= 0
        assert [spans(arities, at)[-1][1] for at in strings.starts[:-1]] == [*strings.starts[1:]]
        assert np.flatnonzero(symbols == 0).tolist() == [*strings.starts[:-1]]


def test_cutting_forgets_the_count_and_unrolling_keeps_it():
    corpus, derivations = drawn(LANGUAGES["anbn"])
    strings = corpus.strings
    cut = nesting.cut(strings, derivations)
    assert (cut.arities[cut.symbols == 1] == 1).all()
    assert (1, (2,)) in {rule[1:] for rule in rule_counts(strings, cut)}  # B -> b B
    unrolled = nesting.unrolled(strings, derivations, 1000)
    assert (unrolled.arities == derivations.arities).all()
    assert not nesting.embeds(strings, unrolled).any()


def test_minimising_merges_copies_and_nothing_else():
    counts = {(0, 0, (1, 2, 5)): 9, (1, 1, (3,)): 9, (2, 1, (4,)): 9, (5, 1, (6,)): 9}
    counts |= {(3, 2, ()): 9, (4, 2, ()): 9, (6, 0, ()): 9}
    assert sorted(edits.minimise(counts).values()) == [9, 9, 9, 18, 18]


def test_a_fit_on_the_stack_automaton_equals_one_on_the_chart(monkeypatch):
    corpus, derivations = drawn(PHRASES | {"Q": {"c Q": 1, "d": 3, "c": 1, "b Q": 1}}, 300)
    start = Fit(rule_counts(corpus.strings, derivations), 0.0)
    fitter = Fitter(Problem(corpus, PINNED, False))
    assert fitter.automaton(start.counts)
    linear = fitter.fit(start)
    monkeypatch.setattr(fitter, "automaton", lambda *_: None)
    cubic = fitter.fit(start)
    assert linear.bound == pytest.approx(cubic.bound, abs=1e-6)
    assert linear.counts == pytest.approx(cubic.counts)
    assert linear.bound > log_joint(fitter.problem, derivations) + 5  # it is ambiguous
    assert stack_automaton([(0, 0, (1,)), (1, 0, (1, 1)), (1, 0, ())], 1e9) is None


def test_rules_kept_apart_follow_each_other_but_do_not_nest():
    # 0 -> x 1, and 1 -> ( 1 2 | w, and 2 -> ) 1 | .
    rules = [(0, "x", (1,)), (1, "(", (1, 2)), (1, "w", ()), (2, ")", (1,)), (2, ".", ())]
    steps, origins = stack_automaton(rules, 100, {1})
    assert [step[1] for step in steps] == [rules[index][1] for index in origins]
    paths = [("", (0,))]
    for text, state in paths:
        if len(text) < 8:
            paths += [(text + a, after) for left, a, after in steps if (left,) == state]
    assert sorted(text for text, state in paths if not state) == sorted(
        ["xw", "x(w.", "x(w)w", "x(w)(w.", "x(w)(w)w"]
    )


@pytest.mark.parametrize(("odd", "charts"), [(["x(w)", "x(ww)"], False), (["x((w))"], True)])
def test_rare_recursion_needs_the_chart_only_where_it_nests(odd, charts, monkeypatch):
    corpus = Corpus.of(["x" + "w" * n for n in range(1, 40)] * 4 + odd)
    x, w, opening, closing = map(corpus.alphabet.index, "xw()")
    common = {(0, x, (1,)): 150.0, (1, w, (1,)): 3000.0, (1, w, ()): 150.0}
    start = Fit(common | {(1, opening, (1, 2)): 2.0, (2, closing, ()): 2.0}, 0.0)
    fitter, shaped = Fitter(Problem(corpus, PINNED, False)), []
    monkeypatch.setattr(
        variational, "ascend", lambda *given: shaped.append(given[1].shaped) or ascend(*given)
    )
    found = fitter.fit(start)
    assert shaped[0] and shaped[-1] != charts
    monkeypatch.setattr(fitter, "automaton", lambda *_: None)
    assert -np.inf < found.bound == pytest.approx(fitter.fit(start).bound, abs=1e-6)


def test_a_start_that_spreads_its_weight_over_many_rules_may_nest_them():
    corpus = Corpus.of(["a" * n for n in range(1, 60)])
    bodies = [body for n in range(3) for body in product((1, 2), repeat=n)]
    counts = {(left, 0, body): 0.03 for left in range(3) for body in bodies}
    assert Fitter(Problem(corpus, PINNED, False)).automaton(counts) is None


def test_the_chance_of_the_lengths_is_taken_out():
    corpus = Corpus.of(["ab", "aabb", "aabb", "aaaabbbb"])
    counts = {(0, 0, (2,)): 1, (0, 0, (1, 2)): 3, (1, 0, (2,)): 3, (1, 0, (1, 2)): 2, (2, 1, ()): 9}
    lengths = np.log([1 / 4, 3 / 4 * 0.6, 3 / 4 * 0.6, 3 / 4 * 0.4**2 * 0.6]).sum()
    assert flat._given_lengths(Fit(counts, -30.0), corpus) == pytest.approx(-30 - lengths)


def test_paired_replicates_share_their_error():
    values = np.array([-100.0, -140.0, -120.0, -104.0])
    assert pool(values, values - 7) == pytest.approx((7, 0))
    assert pool(values, [-150.0] * 4) == pytest.approx(np.add(pool(values), (150, 0)))


def searched(corpus, work):
    rng = np.random.default_rng(0)
    regular, free = (Explorer(Problem(corpus, Prior(), r), rng) for r in (True, False))
    regular.restart(work)
    free.restart(work)
    free.learn_from(regular.search.elite, work)
    return regular.search.best, free.search.best


def test_reused_phrases_are_found():
    rng = np.random.default_rng(5)
    stock = ["".join(rng.choice(list("abcdefgh"), 5)) for _ in range(4)]
    templates = [rng.integers(4, size=4) for _ in range(8)]
    corpus = Corpus.of("".join(stock[k] for k in templates[i % 8]) for i in range(80))
    regular, free = searched(corpus, 3e8)
    assert nesting.is_flat(free.counts)
    assert len(free.counts) <= 8 + 4 * 5 + 4  # a rule for each template, and for each token
    assert free.bound > regular.bound + 50


def test_steps_that_emit_one_token_come_to_share_a_symbol():
    ends = {"P": {"p": 1}, "Q": {"q": 2, "r": 1}, "A": {"a A": 1, "b": 1}}
    apart = {"S": {"x A U": 1, "y A V": 2}, "U": {"h P": 1}, "V": {"h Q": 1}, **ends}
    together = {"S": {"x A H P": 1, "y A H Q": 2}, "H": {"h": 1}, **ends}
    corpus, derivations = drawn(apart)
    fitter = Fitter(Problem(corpus, PINNED, False))
    fit = fitter.fit(Fit(rule_counts(corpus.strings, derivations), 0.0))
    counts, _ = Neighbourhood(fitter, fit, [], np.random.default_rng(0)).factor()
    shapes = sorted((corpus.alphabet[a], len(right)) for _, a, right in counts)
    written = [rule.split() for rules in together.values() for rule in rules]
    assert shapes == sorted((a, len(right)) for a, *right in written)
    assert len(edits.sizes(counts)) == len(together)


def test_a_peaked_number_of_phrases_is_found_to_be_one_long_rule():
    rng = np.random.default_rng(0)
    corpus = Corpus.of(["x" + "abc" * n + "y" for n in rng.geometric(0.6, (200, 6)).sum(1)])
    regular, free = searched(corpus, 3e8)
    assert max(len(right) for _, _, right in free.counts) >= 4
    assert free.bound > regular.bound + 10


def test_one_long_rule_serves_every_way_into_a_run_and_out_of_it():
    rng = np.random.default_rng(0)
    before = rng.choice(["x", "", "w", "wx"], 400, p=[0.96, 0.02, 0.01, 0.01])
    runs, after = 1 + rng.geometric(0.6, (400, 6)).sum(1), rng.choice(["", "y", "zy"], 400)
    corpus = Corpus.of(a + "a" * n + b for a, n, b in zip(before, runs, after, strict=True))
    strings = corpus.strings
    chain = seeds.through(strings, np.roll(strings.tokens, 1))
    form = repeats.Form(corpus.alphabet.index("a"), 0, None, 1, 5, peaked=False, onward=True)
    counts = rule_counts(strings, repeats.repeat_runs(strings, chain, form, rng))
    assert [n for (_, _, right), n in counts.items() if len(right) > 3] == [400]
