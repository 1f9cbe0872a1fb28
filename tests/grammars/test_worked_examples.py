"""The values that Icard (2020) states, by the number of the example or proposition."""

import math
import random
from collections import Counter
from fractions import Fraction

import pytest
import sympy

from grammarnn import analyze, parse_grammar, prob, read_grammar, sample
from grammarnn.grammars.constructions import context_sensitive_form, fair_coins, finite_support
from grammarnn.grammars.generating import generating_function, y, z

ROOT_TWO = math.sqrt(2)
GEOMETRIC = "S -> 'a' S [1/2] | 'a' [1/2]"
EXAMPLE_17 = "S -> 'a' Y [1/2] | 'a' [1/2]\nY -> Y Y [1/4] | 'a' [1/4] | [1/2]"
PROPOSITION_24 = """
    S{} -> 'a' [1/2] | 'a' Y{l} [1/2]
    Y{l} -> Y{l l} [1/4] | Y [1/2] | 'a' [1/4]
    Y{} -> [1]
"""


def powers(grammar, lengths, **options):
    return prob(grammar, [["a"] * length for length in lengths], **options)


def close(value):
    return pytest.approx(value, rel=1e-14, abs=0)


def test_example_5_is_geometric():
    assert [p.exact for p in powers(GEOMETRIC, range(1, 9))] == [
        Fraction(1, 2**k) for k in range(1, 9)
    ]
    assert (
        sympy.cancel(generating_function(parse_grammar(GEOMETRIC)).closed_form - z / (2 - z)) == 0
    )


def test_examples_3_6_13_and_18_are_catalan():
    expected = [Fraction(math.comb(2 * k, k), (k + 1) * 2 ** (2 * k + 1)) for k in range(12)]
    assert [p.exact for p in powers("example:catalan", range(1, 24, 2))] == expected
    function = generating_function(read_grammar("example:catalan"))
    assert function.series(24)[1::2] == expected and not any(function.series(24)[::2])
    assert sympy.simplify(function.closed_form - (1 - sympy.sqrt(1 - z**2)) / z) == 0
    assert function.equation == z * y**2 - 2 * y + z and not function.rational


@pytest.mark.parametrize("name", ["indexed", "unrestricted", "machine"])
def test_example_7_and_propositions_23_and_27_double(name):
    for length, found in enumerate(powers(f"example:doubling-{name}", range(18), budget=4000)):
        expected = 1 / length if length in (2, 4, 8, 16) else 0
        assert found.probability <= expected <= (found.upper or found.probability)
        assert (found.upper or found.probability) - found.probability < 1e-12
    with pytest.warns(UserWarning, match="passed 300 steps"):
        drawn = sample(f"example:doubling-{name}", 600, seed=0, max_steps=300)
    lengths = Counter(map(len, drawn.sequences))
    assert all(length.bit_count() == 1 for length in lengths)
    assert lengths[2] / lengths[4] == pytest.approx(2, rel=0.25)


def test_proposition_27_doubles_without_shortening():
    """Every symbol of the form is one a in the end. D doubles what it passes, and B returns."""
    grammar = parse_grammar("""
        S -> L R [1]
        L -> F [1/2] | K D [1/2]
        D A -> A A D [1]
        D R -> B A R [1]
        A B -> B A [1]
        K B -> L A [1]
        F A -> 'a' F [1]
        F R -> 'a' 'a' [1]
    """)
    assert analyze(grammar, budget=50).grammar_class == "context-sensitive"
    expected = [Fraction(1, n) if n in (2, 4, 8, 16) else 0 for n in range(18)]
    assert [p.exact for p in powers(grammar, range(18))] == expected


def race(generator):
    tortoise, hare = 1, 0
    while hare < tortoise <= 9:
        tortoise += 1
        if generator.random() < 1 / 4:
            hare += generator.randint(1, 7)
    return tortoise - 1


def test_examples_8_and_19_tortoise_and_hare():
    generator, runs = random.Random(0), 100_000
    simulated = Counter(race(generator) for _ in range(runs))
    for steps, found in enumerate(powers("example:tortoise-and-hare", range(9))):
        expected = runs * found.exact
        assert abs(simulated[steps] - expected) <= 4 * math.sqrt(expected)
    assert analyze("example:tortoise-and-hare", budget=100).grammar_class == "linear-indexed"


def test_example_9_is_one_over_pi():
    """A grammar gives the law of t; the three balanced runs of 2t flips are a closed form."""
    geometric = "S -> G G F [1]\nG -> 'a' G [1/4] | [3/4]\nF -> 'a' [5/9] | [4/9]"
    total = 0.0
    for t, found in enumerate(powers(geometric, range(25))):
        balanced = math.comb(2 * t, t) / 4**t
        total += found.probability * balanced**3
    assert total == pytest.approx(1 / math.pi, abs=1e-14)


def test_example_10_thirds_from_fair_coins():
    thirds = parse_grammar("S -> 'x' [1/3] | 'y' [1/3] | 'z' [1/3]")
    coins = fair_coins(thirds)
    assert len(coins.nonterminals) == 3 and set(coins.weights) == {Fraction(1, 2)}
    assert [p.exact for p in prob(coins, list("xyz"))] == [Fraction(1, 3)] * 3


def test_von_neumann_makes_a_fair_coin():
    biased = """
        S -> H [2/7] | T [5/7]
        H -> S [2/7] | 'x' [5/7]
        T -> 'y' [2/7] | S [5/7]
    """
    assert [p.exact for p in prob(biased, ["x", "y"])] == [Fraction(1, 2)] * 2


def test_examples_4_and_11_beta_binomial():
    n, alpha, beta = 6, 2, 5

    def beta_function(a, b):
        return Fraction(math.factorial(a - 1) * math.factorial(b - 1), math.factorial(a + b - 1))

    expected = [
        math.comb(n, k) * beta_function(alpha + k, beta + n - k) / beta_function(alpha, beta)
        for k in range(n + 1)
    ]
    grammar = fair_coins(finite_support({("a",) * k: p for k, p in enumerate(expected)}))
    result = analyze(grammar)
    assert (result.grammar_class, result.mean) == ("regular", Fraction(n * alpha, alpha + beta))
    assert [p.exact for p in powers(grammar, range(n + 2))] == [*expected, 0]


def test_examples_2_and_12_negative_binomial():
    q, t = Fraction(2, 7), 3
    lines = [f"X{n} -> 'a' X{n} [{1 - q}] | {f'X{n + 1}' * (n < t)} [{q}]" for n in range(t + 1)]
    expected = [math.comb(t + k, k) * q ** (t + 1) * (1 - q) ** k for k in range(15)]
    assert [p.exact for p in powers(lines, range(15))] == expected
    result = analyze(lines, generating_function=True, lengths=14)
    assert result.series == expected and result.mean == (t + 1) * (1 - q) / q
    assert sympy.cancel(result.generating_function.closed_form - (2 / (7 - 5 * z)) ** 4) == 0


def test_example_14_two_less_root_two():
    assert prob("S -> S S [1/4] | 'a' [1/4] | [1/2]", "")[0].probability == close(2 - ROOT_TWO)


def test_example_15_golden_ratio():
    golden = "S -> S S S [1/2] | [1/2]"
    assert prob(golden, "")[0].probability == close(2 / (1 + math.sqrt(5)))
    assert generating_function(parse_grammar(golden)).equation == y**2 + y - 1


def test_example_16_quintic():
    quintic = parse_grammar("S -> S S S S S [1/6] | 'a' [1/2] | [1/3]")
    least = min(root for root in sympy.real_roots(y**5 - 6 * y + 2) if root > 0)
    [found] = prob(quintic, "")
    assert found.probability == close(float(least)) and found.exact is None
    function = generating_function(quintic)
    assert function.equation == y**5 - 6 * y + 3 * z + 2 and function.closed_form is None


def test_example_17_and_proposition_19():
    assert [p.probability for p in powers(EXAMPLE_17, [0, 1])] == [0, close((3 - ROOT_TWO) / 2)]
    [found] = prob(EXAMPLE_17, "a", given="a | a a")
    assert found.probability == close((20 - 2 * ROOT_TWO) / 21)


def test_proposition_24_linear_indexed():
    assert analyze(PROPOSITION_24).grammar_class == "linear-indexed"
    one, two, three = powers(PROPOSITION_24, [1, 2, 3], budget=2000)
    assert (one.probability, one.upper) == (close((3 - ROOT_TWO) / 2),) * 2
    assert (two.probability, two.upper) == (close((ROOT_TWO - 1) / 2),) * 2
    assert three.probability == 0


def test_the_mixture_that_only_an_indexed_grammar_defines():
    lines = ["M{} -> S [1/2] | D{l l} [1/2]", PROPOSITION_24]
    lines += ["D{l} -> D{l l} [1/2] | Z{l} [1/2]", "Z{l} -> Z Z [1]", "Z{} -> 'a' [1]"]
    found = [p.probability for p in powers(lines, [1, 2, 4, 8])]
    assert found == close([(3 - ROOT_TWO) / 4, (ROOT_TWO - 1) / 4, 1 / 4, 1 / 8])


def test_lemma_25_and_proposition_30():
    strict = context_sensitive_form(read_grammar("example:anbncn"))
    for grammar in ("example:anbncn", strict):
        found = prob(grammar, ["abc", "aaabbbccc", "aabcbc"], chars=True)
        assert [p.exact for p in found] == [Fraction(1, 2), Fraction(1, 8), 0]
