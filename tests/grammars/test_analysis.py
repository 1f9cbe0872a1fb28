import math
from fractions import Fraction

import mpmath
import numpy as np
import pytest
import sympy
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from grammarnn import InputError, analyze, parse_grammar
from grammarnn.grammars.branching import Branching
from grammarnn.grammars.generating import generating_function, y, z
from grammarnn.grammars.grammar import Grammar, Nonterminal, Rule, Terminal
from grammarnn.grammars.lengths import coefficients
from tests.grammars.oracles import NONTERMINALS, grammars, sum_over_trees

any_grammar = st.booleans().flatmap(lambda regular: grammars(regular=regular))
HALF = Fraction(1, 2)


def binary(p, stop=None, name="S", leaf="'a'"):
    return f"{name} -> {name} {name} [{p}] | {leaf} [{1 - p if stop is None else stop}]\n"


def fixed_point(grammar, z=1.0):
    values = dict.fromkeys(NONTERMINALS, 0.0)
    for _ in range(20_000):
        old, values = values, dict.fromkeys(NONTERMINALS, 0.0)
        for (left,), right, weight in grammar.rules:
            values[left] += float(weight) * math.prod(old.get(symbol, z) for symbol in right)
        if old == values:
            return values[grammar.start]
    assume(False)


@given(any_grammar)
def test_termination_and_lengths_against_plain_iteration(grammar):
    result, termination = analyze(grammar, lengths=3), fixed_point(grammar)
    assert result.termination_probability == pytest.approx(termination, rel=1e-12)
    by_length = [0.0] * 4
    for word, probability in sum_over_trees(grammar, 3).items():
        by_length[len(word)] += probability
    assert list(map(float, coefficients(grammar, 4))) == pytest.approx(by_length, rel=1e-11)
    assert result.length_distribution == pytest.approx(np.divide(by_length, termination), rel=1e-11)
    slope = fixed_point(grammar, 1 + 1e-30j).imag / 1e-30
    assert result.expected_length == pytest.approx(slope / termination, rel=1e-9)
    cumulative = np.cumsum(coefficients(grammar, result.median_length + 1)).astype(float)
    assert np.append(0, cumulative)[-2] < termination / 2 <= cumulative[-1] + 1e-12


@pytest.mark.parametrize("digits", [3, 8, 12, 17, 30, 100])
def test_near_critical(digits):
    gap = Fraction(1, 10**digits)
    above, below = analyze(binary(HALF + gap)), analyze(binary(HALF - gap))
    assert (above.criticality, below.criticality) == ("supercritical", "subcritical")
    assert above.termination_probability == pytest.approx((HALF - gap) / (HALF + gap), abs=1e-15)
    assert below.termination == 1
    mean = float((HALF + gap) / (2 * gap))
    assert [above.expected_length, below.expected_length] == pytest.approx([mean] * 2, rel=1e-13)
    leaking = analyze(binary(HALF, HALF - gap))
    root = math.sqrt(2 * gap)
    assert leaking.termination_probability == pytest.approx(1 - root, abs=1e-15)
    assert leaking.expected_length == pytest.approx((1 + root) / (2 * root), rel=1e-13)


@pytest.mark.parametrize("leak", [Fraction(0), Fraction(1, 10**200)])
def test_a_tower_of_critical_symbols(leak):
    """Each level takes the square root of the shortfall below it."""
    text = "".join(binary(HALF, name=f"N{level}", leaf=f"N{level + 1}") for level in range(8))
    result = analyze(text + f"N8 -> 'a' [{1 - leak}]")
    assert result.termination_probability == pytest.approx(1 - float(leak) ** (1 / 256), abs=1e-15)
    assert result.criticality == "critical" and (result.expected_length == math.inf) == (not leak)


def tangle(size, p, ring=False, lopsided=False):
    """Many symbols in one cycle. Each has two children with probability p, or else none."""
    random = np.random.default_rng(size)
    symbols = [Nonterminal(f"N{number}") for number in range(size)]
    rules = []
    for number, left in enumerate(symbols):
        following = symbols[(number + 1) % size]
        other = following if ring else symbols[random.integers(size)]
        if lopsided:  # a unary step changes no probability, but makes the row sums uneven
            rules.append(Rule((left,), (other := Nonterminal(f"U{number}"),), Fraction(1)))
            left, other = other, symbols[random.integers(size)]
        rules += [Rule((left,), (following, other), p), Rule((left,), (Terminal("a"),), 1 - p)]
    return Grammar(rules)


@pytest.mark.parametrize(("size", "ring"), [(5, False), (60, False), (500, False), (500, True)])
@pytest.mark.parametrize("gap", [Fraction(0), Fraction(1, 10**10), Fraction(1, 5)])
def test_large_cycles(size, ring, gap):
    process = Branching(tangle(size, HALF + gap, ring))
    assert float(process.termination[0]) == pytest.approx((HALF - gap) / (HALF + gap), abs=1e-15)
    assert process.spectral_radius == pytest.approx(1 + 2 * gap, rel=1e-11)
    mean = float((HALF + gap) / (2 * gap)) if gap else math.inf
    assert float(process.expected_length) == pytest.approx(mean, rel=1e-13)


@pytest.mark.parametrize("size", [4, 30, 300])
@pytest.mark.parametrize("side", [-1, 0, 1])
def test_criticality_is_exact_where_floats_cannot_tell(size, side):
    """One symbol's weight is moved by 1e-25, in a grammar whose rows do not sum to 1."""
    grammar = tangle(size, HALF, lopsided=True)
    weights, shift = list(grammar.weights), side * Fraction(1, 10**25)
    weights[1:3] = HALF + shift, HALF - shift
    rules = [
        Rule(left, right * (1 + (left[0].name == "N0")), w)
        for (left, right, _), w in zip(grammar.rules, weights, strict=True)
    ]
    rules[0] = rules[0]._replace(weight=HALF)
    process = Branching(Grammar([*rules, Rule(rules[0].left, (), HALF)]))
    assert process.criticality == ["subcritical", "critical", "supercritical"][side + 1]


def test_a_large_cycle_nearer_to_critical_than_floats_can_tell():
    gap = Fraction(1, 10**20)
    process = Branching(tangle(120, HALF + gap))
    assert float(process.expected_length) == pytest.approx(float((HALF + gap) / (2 * gap)), 1e-13)


def test_a_long_rule():
    text = "S -> " + "A B " * 20 + "[1]\nA -> 'a' [1/3] | [1/6]\nB -> 'b' 'b' [1/7] | 'b' [4/7]"
    assert analyze(text).mean == 20 * (Fraction(2, 3) + Fraction(6, 5))


def test_ten_thousand_rules_in_a_chain_with_a_tiny_answer():
    lines = [f"N{i} -> 'a' N{i + 1} [1/4] | N{i} 'b' [1/2]" for i in range(5000)]
    result = analyze([*lines, "N5000 -> [1]"], lengths=0).to_json()
    assert result["log_termination_probability"] == pytest.approx(5000 * math.log(0.5), rel=1e-14)
    assert result["expected_length"] == pytest.approx(10_000, rel=1e-13)


def test_an_irrational_termination_probability_to_many_digits():
    found = analyze("S -> S S S [1/2] | 'a' [1/2]").termination
    with mpmath.workdps(50):
        assert abs(mpmath.mpf(str(found)) - 1 / mpmath.phi) < 1e-30
    assert analyze(binary(Fraction(2, 3))).termination == HALF


@pytest.mark.parametrize("text", ["S -> S [1]", "S -> 'a' S [1]", "S -> S S [1] | 'a' [0]"])
def test_a_grammar_that_never_halts(text):
    result = analyze(text, generating_function=True)
    assert (result.termination, result.expected_length, result.useless_symbols) == (0, None, ["S"])


def test_critical_symbols_that_do_not_lengthen_a_string():
    silent = analyze(
        "S -> 'a' E [1/2] | 'a' 'a' C Fail [1/2]\n"
        + binary(HALF, None, "E", "")
        + binary(HALF, None, "C")
    )
    assert (silent.criticality, silent.termination, silent.mean) == ("critical", HALF, 1)
    assert silent.useless_symbols == ["C", "Fail"] and not silent.self_embedding


def test_a_far_median_is_found_or_said_to_be_beyond_the_search():
    geometric = "S -> 'a' S [{}] | [{}]"
    result = analyze(geometric.format("999/1000", "1/1000"))
    assert result.median_length == math.ceil(math.log(0.5) / math.log(0.999)) - 1
    result = analyze(geometric.format("999999/1000000", "1/1000000"))
    assert (result.median_length, result.median_above, result.mean) == (None, 10_000, 999_999)


@pytest.mark.parametrize(
    ("text", "symbols"),
    [
        ("S -> 'a' S 'b' | ", ["S"]),
        ("S -> 'a' S | S 'b' | ", ["S"]),
        ("S -> X\nX -> 'a' Y | 'c'\nY -> X 'b'", ["X", "Y"]),
        ("S -> S S | 'a'", ["S"]),
        ("S -> A B\nA -> 'a' A | \nB -> B 'b' | ", []),
        ("S -> E S 'b' | \nE -> E E | ", []),
        ("S -> 'a' S 'b' [0] | 'a' [1]", []),
    ],
)
def test_self_embedding(text, symbols):
    assert Branching(parse_grammar(text)).self_embedding == symbols


@settings(max_examples=25)
@given(any_grammar)
def test_the_generating_function_solves_its_equation(grammar):
    try:
        function = generating_function(grammar)
    except InputError as error:
        assert "too large" in str(error)
        assume(False)
    point = {z: 0.4, y: fixed_point(grammar, 0.4)}
    terms = [float(term.subs(point)) for term in sympy.Add.make_args(function.equation)]
    assert abs(sum(terms)) < 1e-12 * sum(map(abs, terms)) and function.equation.has(y)
    if function.closed_form is not None:
        assert float(function.closed_form.subs(point)) == pytest.approx(point[y], rel=1e-7)
