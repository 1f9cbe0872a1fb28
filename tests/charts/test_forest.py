"""Expected counts on fixed trees, against a sum over every labelling."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from grammarnn import Corpus
from grammarnn.charts.forest import expect_in, forest_of, plan_for, suffix_trie
from grammarnn.charts.fused_outside import expect
from grammarnn.charts.fused_tables import pack

SYMBOLS = 2
trees = st.recursive(
    st.tuples(st.sampled_from("ab"), st.just(())),
    lambda below: st.tuples(st.sampled_from("ab"), st.lists(below, min_size=1, max_size=3)),
    max_leaves=3,
)


def preorder(tree):
    return [tree, *(node for child in tree[1] for node in preorder(child))]


def labellings(tree, left):
    """The rules of every derivation of this shape from `left`."""
    for right in product(range(1, SYMBOLS + 1), repeat=len(tree[1])):
        for below in product(*map(list, map(labellings, tree[1], right, strict=True))):
            yield [(left, "ab".index(tree[0]), right), *(rule for part in below for rule in part)]


def lopsided(arity, seed, kept=0.85):
    rng = np.random.default_rng(seed)
    bodies = [b for n in range(arity + 1) for b in product(range(1, SYMBOLS + 1), repeat=n)]
    rules = [rule for rule in product(range(SYMBOLS + 1), range(2), bodies) if rng.random() < kept]
    tables, order = pack(rules, 2)
    tables.rules["weight"] = np.exp(-6 * rng.random(len(rules)))
    return tables, [rules[index] for index in order]


def on_forest(forest, tables):
    counts = np.ones(len(tables.rules))
    return expect_in(forest, plan_for(forest, tables, counts), tables, counts), counts


@given(
    st.lists(trees.filter(lambda t: len(preorder(t)) < 8), min_size=1, max_size=3),
    st.integers(0, 99),
)
def test_equals_the_sum_over_labellings(shapes, seed):
    shapes = [*shapes, shapes[0]]
    tables, rules = lopsided(3, seed)
    weights = dict(zip(rules, tables.rules["weight"], strict=True))
    total, counts = 0.0, dict.fromkeys(rules, 0.0)
    for tree in shapes:
        possible = [used for used in labellings(tree, 0) if all(rule in weights for rule in used)]
        chances = np.array([np.prod([weights[rule] for rule in used]) for used in possible])
        total += np.log(chances.sum()) if possible else -np.inf
        for used, chance in zip(possible, chances, strict=True):
            for rule in used:
                counts[rule] += chance / chances.sum()
    corpus = Corpus(tuple(tuple(node[0] for node in preorder(t)) for t in shapes), ("a", "b"))
    arities = np.array([len(node[1]) for tree in shapes for node in preorder(tree)], np.int32)
    found, expected = on_forest(forest_of(corpus.strings, arities), tables)
    assert found == pytest.approx(total, abs=1e-9)
    if total > -np.inf:
        assert expected == pytest.approx(list(counts.values()), abs=1e-9)


def test_the_suffix_trie_agrees_with_the_chart_on_long_strings():
    rng = np.random.default_rng(0)
    tail = "".join(rng.choice(["a", "b"], 1000))
    strings = Corpus.of([tail, "ab" + tail, tail, tail[400:], "b"]).distinct
    tables, _ = lopsided(1, 1, kept=1)
    counts, each = np.empty(len(tables.rules)), np.empty(len(strings.counts))
    expect(tables, strings, counts, each)
    trie = suffix_trie(strings)
    found, expected = on_forest(trie, tables)
    assert len(trie.nodes) < 1010
    assert found == pytest.approx(each @ strings.counts, abs=1e-7)
    assert found < -2000
    assert expected == pytest.approx(counts, rel=1e-9)
