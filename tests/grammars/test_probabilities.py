import itertools
import math
from collections import Counter
from fractions import Fraction

import nltk
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from grammarnn import InputError, InputWarning, analyze, parse_grammar, prob, read_grammar, sample
from grammarnn.grammars.conditioning import condition
from grammarnn.grammars.interop import to_nltk
from grammarnn.grammars.machines import Action, Machine, parse_machine
from grammarnn.grammars.search import bounds
from grammarnn.workflows import prob as workflow
from tests.grammars.oracles import (
    SHORT_STRINGS,
    enumerate_derivations,
    grammars,
    growing_grammars,
    run_by_priority,
    sum_over_trees,
)

pytestmark = pytest.mark.filterwarnings("ignore:the grammar has no terminal")
any_grammar = st.booleans().flatmap(lambda regular: grammars(regular=regular))


def floats(grammar, words, **options):
    return [found.probability for found in prob(grammar, words, **options)]


@given(grammars(silent=False))
def test_fractions_are_those_of_enumeration(grammar):
    truth = enumerate_derivations(grammar, 4)
    expected = [sum(truth.get(word, {}).values()) for word in SHORT_STRINGS]
    assert [found.exact for found in prob(grammar, SHORT_STRINGS)] == expected


@pytest.mark.parametrize("spent", [(), ("FRACTION_BUDGET",), ("FRACTION_BUDGET", "DECIMAL_BUDGET")])
@settings(max_examples=20)
@given(any_grammar)
def test_strings_and_prefixes_by_every_method(spent, grammar):
    truth = sum_over_trees(grammar, 4)
    with pytest.MonkeyPatch.context() as patch:
        for name in spent:
            patch.setattr(workflow, name, 0)
        whole = floats(grammar, SHORT_STRINGS)
        prefixes = dict(
            zip(SHORT_STRINGS, floats(grammar, SHORT_STRINGS, prefix=True), strict=True)
        )
    assert whole == pytest.approx([truth.get(word, 0) for word in SHORT_STRINGS], rel=1e-12, abs=0)
    for word in SHORT_STRINGS[:15]:
        parts = truth.get(word, 0) + prefixes[*word, "a"] + prefixes[*word, "b"]
        assert prefixes[word] == pytest.approx(parts, rel=1e-12, abs=0)


def test_prefixes_of_a_critical_left_recursive_grammar():
    grammar = parse_grammar("S -> S S [1/2] | 'a' [1/3] | 'b' [1/6]")
    [found] = prob(grammar, "a b", prefix=True)
    assert found.exact == Fraction(1, 2) * Fraction(2, 3) * Fraction(1, 3)
    assert float(condition(grammar, "a b .*").probability) == pytest.approx(found.probability)


def test_a_cycle_that_floats_round_to_one():
    rare = Fraction(1, 10**60)
    text = f"S -> A [{1 - rare}] | 'a' E [{rare}]\nA -> S [1]\nE -> E E E [1/2] | [1/2]"
    assert floats(text, "a") == pytest.approx([(math.sqrt(5) - 1) / 2], rel=1e-14)


def test_long_strings_keep_their_logarithm():
    [regular] = prob("S -> 'a' S [0.1] | 'b' [0.9]", [["a"] * 20_000 + ["b"]])
    assert regular.log_probability == pytest.approx(20_000 * math.log(0.1) + math.log(0.9), 1e-14)
    [nested] = prob("S -> 'a' S 'b' [0.001] | [0.999]", [["a"] * 500 + ["b"] * 500])
    assert nested.exact == Fraction(999, 1000**501) and nested.probability == 0


def test_nltk_agrees_on_sums_and_best_parses():
    grammar = parse_grammar("""
        S -> NP VP [1]
        NP -> NP PP [0.3] | 'we' [0.2] | 'fish' [0.4] | 'nets' [0.1]
        VP -> V NP [0.55] | VP PP [0.35] | V [0.1]
        PP -> 'with' NP [1]
        V -> 'fish' [0.3] | 'catch' [0.7]
    """)
    for text in ("we fish", "we catch fish with nets with fish", "fish with nets fish fish"):
        trees = list(nltk.InsideChartParser(to_nltk(grammar)).parse(text.split()))
        [found] = prob(grammar, text, best=True, parses=5, seed=0)
        assert found.probability == pytest.approx(sum(tree.prob() for tree in trees), rel=1e-13)
        assert found.best_parse.log_probability == pytest.approx(math.log(trees[0].prob()))
        known = {tree.pformat(margin=1000) for tree in trees}
        assert {parse.tree for parse in (found.best_parse, *found.sampled_parses)} <= known


@given(growing_grammars())
def test_context_sensitive_probabilities_are_exact(grammar):
    truth, found = run_by_priority(grammar, 4), prob(grammar, SHORT_STRINGS)
    assert [float(p.exact) for p in found] == pytest.approx(
        [truth.get(w, 0) for w in SHORT_STRINGS]
    )


def test_bounds_tighten_with_the_budget():
    """The stack is a fair random walk, which comes back surely but slowly."""
    walk = "S -> Y{l} [1]\nY{l} -> Y{l l} [1/2] | Y [1/2]\nY{} -> 'a' [1/3] | 'b' [2/3]"
    found = [prob(walk, "a", budget=budget)[0] for budget in (3, 30, 300, 3000)]
    for loose, tight in itertools.pairwise(found):
        assert loose.probability < tight.probability < 1 / 3 < tight.upper < loose.upper
    assert found[-1].upper - found[-1].probability < 1e-3
    result = analyze(walk, budget=100)
    assert result.termination_probability is None and 0.95 < result.termination_bounds[0] < 1


def test_an_endless_sure_branch_does_not_take_the_whole_budget():
    text = "S -> X X [9/10] | A A [1/10]\nX X -> X X X [1]\nA A -> B [1]\nB -> 'a' [1]"
    assert bounds(parse_grammar(text), ("a",), 100).floats() == pytest.approx((0.1, 1))


def simulate(machine, steps):
    """The outputs of every run of at most so many steps, and the mass still running."""
    running, outputs = {(machine.start, 0, (">",)): Fraction(1)}, Counter()
    for _ in range(steps):
        running, earlier = Counter(), running
        for ((state, head, tape), mass), bit in itertools.product(earlier.items(), (0, 1)):
            cells = [*tape, "_"] if head == len(tape) else list(tape)
            if action := machine.transitions.get((state, cells[head], bit)):
                cells[head] = action.write
                if action.state == machine.halt:
                    outputs[tuple(cell for cell in cells[1:] if cell != "_")] += mass / 2
                else:
                    place = head + (1 if action.move == "R" else -1)
                    running[action.state, place, tuple(cells)] += mass / 2
    return outputs, sum(running.values())


@st.composite
def machines(draw):
    states = st.sampled_from(["start", "other", "halt"])
    actions = st.builds(Action, st.sampled_from("ab_"), st.sampled_from("LR"), states)
    transitions = {}
    for state, bit in itertools.product(["start", "other"], (0, 1)):
        transitions[state, ">", bit] = Action(">", "R", ["other", "start"][bit])
        transitions |= {(state, symbol, bit): draw(actions) for symbol in "ab_"}
    del transitions["other", "b", 1]
    return Machine(transitions)


@settings(max_examples=25)
@given(machines())
def test_a_machines_grammar_runs_like_the_machine(machine):
    outputs, running = simulate(machine, 12)
    for word in SHORT_STRINGS[:7]:
        lower, upper = bounds(machine.to_grammar(), word, 400).floats()
        assert lower <= outputs[word] + running + 1e-15 and outputs[word] <= upper + 1e-15
        assert lower >= outputs[word] - 0.05


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("s a 2 -> a R s", "the bit is"),
        ("s a 0 -> a N s", "the move is"),
        ("s a 0 -> > R s", "end mark"),
        ("s > 0 -> > R h", "a second transition"),
        ("h a 0 -> a R s", "halting state"),
        ("s a -> a R s", "expected STATE"),
    ],
)
def test_a_malformed_machine(line, cause):
    with pytest.raises(InputError, match=f"m.txt, line 3: .*{cause}"):
        parse_machine(f"%machine s h\ns > * -> > R s\n{line}", "m.txt")


@pytest.mark.filterwarnings("ignore::grammarnn.InputWarning")
@pytest.mark.parametrize(
    "text",
    [
        "S -> S 'b' A [.5] | 'a' [.1] | A [.2]\nA -> A A [.7] | 'b' [.1] | [.2]",
        "S -> A B [1]\nA B -> B A [.3] | 'a' B [.5]\nB -> 'b' [.6] | B 'b' [.4]\nA -> 'a' [.9]",
        "S -> X{k} [1]\nX{k} -> 'a' X{j k} [.7] | 'b' [.2]\nX{j} -> X 'b' [.6] | [.4]",
    ],
)
def test_samples_follow_the_probabilities(text):
    draws, drawn = 5000, sample(text, 5000, seed=1)
    termination = analyze(text).termination_probability
    for string, count in Counter(drawn).most_common(6):
        expected = draws * floats(text, string)[0] / termination
        assert abs(count - expected) < 4 * math.sqrt(expected)
    assert list(sample(text, 5000, seed=1)) == list(drawn) != list(sample(text, 5000, seed=2))


def test_sampling_says_what_it_left_out():
    with pytest.warns(InputWarning, match="passed 5 steps"):
        drawn = sample("example:catalan", 2000, max_steps=5, seed=0)
    assert set(map(len, drawn.sequences)) == {1, 3, 5}
    assert drawn.cut_off / (2000 + drawn.cut_off) == pytest.approx(5 / 16, abs=0.04)
    with pytest.warns(InputWarning, match="ends with probability 0.25"):
        sample("S -> S S [0.8] | 'a' [0.2]", 3)


@pytest.mark.parametrize(
    "text",
    ["S -> S S [1]", "S -> S{l} 'a' S{k} [1]", "S -> A A [1]\nA A -> A 'a' A A [1]\nB B -> [1]"],
)
def test_a_grammar_that_never_halts_stops_every_command(text):
    grammar = read_grammar(text)
    assert (analyze(grammar, budget=500).termination_bounds or [0])[0] == 0
    assert floats(grammar, "a", budget=500) == [0]
    with pytest.raises(InputError, match=r"no string|gave up"):
        sample(grammar, 1000)
