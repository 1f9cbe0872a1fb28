"""The sampler and its chart, against exhaustive enumeration."""

import math
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from grammarnn.models.adaptor.chain import LONGEST_WHOLE, Chain
from grammarnn.models.adaptor.writing import Writer
from tests.segment.oracles import (
    COLLOC,
    LEFT,
    LETTERS,
    LIST,
    NESTED,
    UNIGRAM,
    Process,
    compiled,
    encoded,
    posterior,
)

CASES = {
    "one level": (UNIGRAM, ["aaaab", "ab"], LONGEST_WHOLE),
    "two levels": (COLLOC, ["aaaa", "ab"], LONGEST_WHOLE),
    "two levels, in stretches": (COLLOC, ["aaab", "a"], 0),
    "a list at the end": (LIST + "1 0.3 0.7 W --> C\n2 W --> C Cs" + LETTERS, ["aaaab", "aa"], 0),
    "recursive, in stretches": (NESTED, ["aabab", "aab"], 0),
}


def started(text, strings, seed=0):
    grammar, model = compiled(text)
    tokens, lines = encoded(model, strings)
    chain = Chain.of(model, tokens, np.random.default_rng(seed))
    chain.start(lines)
    return grammar, chain


def errors(case, sweeps):
    """The greatest in the probability of a segmentation, and of a number of tables."""
    text, strings, longest = CASES[case]
    grammar, chain = started(text, strings)
    *exact, joints = posterior(grammar, strings)
    found = Counter(), Counter()
    for sweep in range(sweeps):
        chain.sweep(longest=longest)
        votes = np.zeros(len(chain.tokens), np.int64)
        chain.vote(chain.tops, votes)
        found[0][tuple(np.flatnonzero(votes).tolist())] += 1 / sweeps
        found[1][int(chain.seating.tables[chain.seating.discount < 1].sum())] += 1 / sweeps
        if sweep % 100 == 0:
            assert np.abs(joints - chain.log_joint()).min() < 1e-9
    assert all(seen.keys() <= true.keys() for seen, true in zip(found, exact, strict=True))
    return [
        max(abs(seen[k] - p) for k, p in true.items())
        for seen, true in zip(found, exact, strict=True)
    ]


@pytest.mark.parametrize("case", CASES)
def test_the_posterior_is_that_of_enumeration(case):
    assert max(errors(case, 4000)) < 0.03


@given(
    st.sampled_from([UNIGRAM, COLLOC, LEFT, NESTED]),
    st.lists(st.text("ab", min_size=1, max_size=5), min_size=1, max_size=3),
)
def test_the_chart_and_the_recogniser_agree_with_the_base_grammar(text, strings):
    grammar, model = compiled(text)
    tokens, lines = encoded(model, strings)
    found = np.exp(Chain.of(model, tokens, np.random.default_rng(0)).log_weights(lines))
    recogniser = model.recogniser(model.extension.starts[0])
    for string, value in zip(strings, found, strict=True):
        exact = sum(chance for chance, _, _ in Process(grammar, frozen=True).corpus([string]))
        assert value == pytest.approx(exact, rel=1e-12)
        assert (recogniser.fault(model.encode([string]).tolist()) is None) == (exact > 0)


def test_a_cycle_of_unary_rules_is_summed():
    _, model = compiled("1 1 W --> a\n3 1 W --> V\n1 1 V --> W\n1 1 V --> b")
    tokens, lines = encoded(model, ["a", "b"])
    found = Chain.of(model, tokens, np.random.default_rng(0)).log_weights(lines)
    assert np.exp(found) == pytest.approx([0.25 / 0.625, 0.375 / 0.625])


def test_a_long_line_has_its_exact_probability():
    _, model = compiled(LIST + "1 1 W --> a\n999 1 W --> b")
    tokens, lines = encoded(model, ["a" * 300, "a" * 1000])
    found = Chain.of(model, tokens, np.random.default_rng(0)).log_weights(lines)
    assert found == pytest.approx([n * math.log(2 / 3000) - math.log(2) for n in (300, 1000)])


@pytest.mark.parametrize("text", [COLLOC, NESTED])
def test_the_counts_stay_those_of_the_trees(text):
    rng = np.random.default_rng(1)
    strings = ["".join(rng.choice(["ab", "a", "aabb"], size)) for size in [3] * 60 + [40]]
    _, chain = started(text, strings)
    for sweep in range(4):
        if sweep == 2 and chain.model.carriers:
            chain.reseed(chain.model.carriers)
        chain.sweep()
    moved, before = chain.snapshot(), chain.log_weights(encoded(chain.model, strings)[1])
    chain._recount()
    for kept, counted in zip(moved, chain.snapshot(), strict=True):
        np.testing.assert_array_equal(kept, counted)
    assert chain.log_weights(encoded(chain.model, strings)[1]) == pytest.approx(before)
    for string, top in zip(strings, chain.tops.tolist(), strict=True):
        leaves = [part.rstrip(")") for part in Writer(chain).tree(top).split() if part[0] != "("]
        assert "".join(leaves) == string


def test_trees_are_written_as_the_grammar_has_them():
    text = "1 1 Ws --> W\n1 1 Ws --> Ws W\n1 0 1e-9 W --> ( C\n1 1 C --> #\n1 1 C --> %"
    _, chain = started(text, ["(#(%(#"])
    for _ in range(5):
        chain.sweep()
    pound, percent = r"(W#2 \( (C #))", r"(W#1 \( (C \%))"
    top = int(chain.tops[0])
    assert Writer(chain).tree(top) == f"(Ws (Ws (Ws {pound}) {percent}) {pound})"
    assert Writer(chain, compact=True).tree(top) == r"(W \( #) (W \( \%) (W \( #)"
    assert list(Writer(chain).rules_and_tables()) == [
        *("2\tWs --> W", "3\tWs --> Ws W", "3\tW --> \\( C", pound, percent),
        *("2\tC --> #", "2\tC --> \\%"),
    ]


def test_only_the_parameters_that_a_grammar_leaves_out_move():
    text = "1 1 Ks --> K\n1 1 Ks --> K Ks\n1 0.5 K --> Ws" + LIST + "W --> Cs" + LETTERS
    grammar, chain = started(text, ["abab"] * 20)
    before = chain.snapshot()
    chain.move_parameters()

    def moved(name):
        changed = getattr(before, name) != getattr(chain.seating, name)
        return [grammar.categories[category] for category in np.flatnonzero(changed)]

    assert (moved("discount"), moved("concentration")) == (["W"], ["K", "W"])
