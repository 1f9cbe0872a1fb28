import itertools
import math
import re
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from grammarnn import Automaton, InputError, analyze, format_grammar, parse_grammar, prob
from grammarnn.grammars.automata import parse_expression
from grammarnn.grammars.conditioning import condition
from grammarnn.grammars.constructions import context_sensitive_form, fair_coins, normalise
from grammarnn.grammars.hierarchy import classify
from grammarnn.grammars.matrices import matrix_form
from grammarnn.grammars.search import bounds
from grammarnn.workflows.grammar_input import read_grammar
from tests.grammars.oracles import SHORT_STRINGS, grammars, growing_grammars, sum_over_trees

pytestmark = pytest.mark.filterwarnings("ignore:the grammar has no terminal")
any_grammar = st.booleans().flatmap(lambda regular: grammars(regular=regular))
expressions = st.recursive(
    st.sampled_from(["a", "b", ".", "ab"]),
    lambda inner: (
        st.builds("({}|{})".format, inner, inner)
        | st.builds("{}{}".format, inner, inner)
        | st.builds(
            "({}){}".format, inner, st.sampled_from(["*", "+", "?", "{2}", "{2,}", "{0,2}"])
        )
    ),
    max_leaves=5,
)


def values(grammar, words=SHORT_STRINGS):
    return [found.value for found in prob(grammar, words)]


@settings(max_examples=20)
@given(any_grammar)
def test_normalising_divides_by_the_termination_probability(grammar):
    termination, normalised = analyze(grammar).termination_probability, normalise(grammar)
    assert analyze(normalised).termination_probability == pytest.approx(1, abs=1e-12)
    expected = [float(value) / termination for value in values(grammar)]
    assert list(map(float, values(normalised))) == pytest.approx(expected, rel=1e-12)


@given(grammars(regular=True))
def test_matrices_give_the_same_fractions(grammar):
    form = matrix_form(grammar)
    assert [form.probability(word) for word in SHORT_STRINGS[:9]] == values(grammar)[:9]


@settings(max_examples=20)
@given(any_grammar)
def test_fair_coins_keep_the_distribution_and_the_class(grammar):
    coins = fair_coins(grammar)
    for rules in coins.alternatives.values():
        assert [coins.weights[rule] for rule in rules] in ([1], [Fraction(1, 2)] * 2)
    assert classify(coins) == classify(grammar)
    assert list(map(float, values(coins))) == pytest.approx(
        list(map(float, values(grammar))), 1e-14
    )


@settings(max_examples=25)
@given(growing_grammars())
def test_rewritten_forms_keep_a_context_sensitive_distribution(grammar):
    strict, words = context_sensitive_form(grammar), SHORT_STRINGS[:15]
    for left, right, _ in strict.rules:
        assert any(
            right[:k] == left[:k] and right[len(right) - len(left) + k + 1 :] == left[k + 1 :]
            for k in range(len(left))
            if len(left[k]) == 2
        )
    assert values(strict, words) == values(fair_coins(grammar), words) == values(grammar, words)


def test_fair_coins_for_an_indexed_grammar():
    grammar = read_grammar("example:tortoise-and-hare")
    assert bounds(fair_coins(grammar), ("a",) * 3) == bounds(grammar, ("a",) * 3)


@given(expressions)
def test_expressions_accept_what_re_accepts(expression):
    moves, finals = parse_expression(expression, "ab").determinise()
    for word in SHORT_STRINGS:
        state = 0
        for token in word:
            state = None if state is None else moves[state].get(token)
        assert (state in finals) == bool(re.fullmatch(expression, "".join(word)))


@given(any_grammar, expressions)
def test_conditioning_keeps_the_odds_within_the_set(grammar, expression):
    truth = sum_over_trees(grammar, 4)
    inside = [truth.get(w, 0) * bool(re.fullmatch(expression, "".join(w))) for w in SHORT_STRINGS]
    try:
        conditioned, mass = condition(grammar, expression)
    except InputError as error:
        assert "not a terminal" in str(error) or not any(inside)
        return
    reread = parse_grammar(format_grammar(conditioned))
    assert [float(v) * float(mass) for v in values(reread)] == pytest.approx(inside, rel=1e-11)
    assert analyze(reread).termination_probability == pytest.approx(1, abs=1e-12)
    if classify(grammar) == "regular":
        assert classify(conditioned) == "regular" and isinstance(mass, Fraction)


def test_conditioning_on_an_automaton_counts_each_string_once():
    """The automaton accepts a string with several b's in several ways."""
    loops = [(state, token, state) for state, token in itertools.product("pq", "ab")]
    has_b = Automaton([*loops, ("p", "b", "q")], "p", ["q"])
    conditioned, mass = condition(parse_grammar("S -> 'a' S [1/2] | 'b' S [1/6] | [1/3]"), has_b)
    assert mass == Fraction(1, 3) and values(conditioned, ["b b", "a"]) == [Fraction(1, 36), 0]


def test_conditioning_a_critical_grammar():
    """P(length is 1 mod 4) = (y(1) + y(i) / i) / 2, for the Catalan generating function y."""
    mass = condition(read_grammar("example:catalan"), "a (aaaa)*").probability
    assert float(mass) == pytest.approx(math.sqrt(2) / 2, abs=1e-15)


@pytest.mark.parametrize(
    ("expression", "cause"),
    [
        ("(a", "not closed"),
        ("a)", "has no ("),
        ("*a", "nothing to repeat"),
        ("a{3,2}", "not a count"),
        ("c", "not a terminal"),
        ("a a", "derives no string"),
        ("a{99999999}", "more than 10,000 states"),
    ],
)
def test_a_bad_condition(expression, cause):
    with pytest.raises(InputError, match=re.escape(cause)):
        condition(read_grammar("example:catalan"), expression)
