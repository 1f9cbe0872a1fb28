import itertools
import math
from collections import Counter

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from grammarnn.charts.chart import Chart
from grammarnn.charts.dense import dense_inside
from grammarnn.charts.equations import PrecisionWarning
from grammarnn.errors import InputError
from grammarnn.grammars.grammar import Grammar, Nonterminal, Rule, Terminal
from grammarnn.grammars.text import parse_grammar
from tests.grammars.oracles import (
    SHORT_STRINGS,
    enumerate_derivations,
    grammars,
    replay,
    sum_over_trees,
)

both_paths = pytest.mark.parametrize("compiled", [True, False])
any_grammar = st.booleans().flatmap(lambda regular: grammars(regular=regular))
plain_grammar = st.booleans().flatmap(lambda regular: grammars(regular=regular, silent=False))


def logs(grammar, device="cpu"):
    weights = torch.tensor([float(w) for w in grammar.weights], dtype=torch.float64, device=device)
    return weights.log().requires_grad_()


@both_paths
@given(any_grammar)
def test_inside_is_the_sum_over_trees_for_each_weight_vector(compiled, device, grammar):
    chart = Chart(grammar, compiled=compiled)
    first = logs(grammar, device).detach()
    second = first - torch.arange(len(first), device=device) % 3
    second[1] = -math.inf
    found = chart.inside(torch.stack([first, second]), chart.encode(SHORT_STRINGS))
    for row, log_weights in zip(found, (first, second), strict=True):
        truth = sum_over_trees(grammar, 4, log_weights.exp().tolist())
        expected = [truth.get(word, 0.0) for word in SHORT_STRINGS]
        assert row.exp().tolist() == pytest.approx(expected, rel=1e-10, abs=0)


@both_paths
@given(plain_grammar)
def test_gradient_is_the_expected_count(compiled, device, grammar):
    chart, log_weights = Chart(grammar, compiled=compiled), logs(grammar, device)
    upstream = torch.linspace(-1, 2, len(SHORT_STRINGS), dtype=torch.float64)
    chart.inside(log_weights, chart.encode(SHORT_STRINGS)).backward(upstream.to(device))
    expected = np.zeros(len(grammar.rules))
    for word, derivations in enumerate_derivations(grammar, 4).items():
        scale = float(upstream[SHORT_STRINGS.index(word)]) / sum(derivations.values())
        for rules, weight in derivations.items():
            np.add.at(expected, list(rules), scale * weight)
    assert log_weights.grad.numpy(force=True) == pytest.approx(expected, abs=1e-10)


@pytest.mark.parametrize("prefix", [False, True])
@settings(max_examples=15)
@given(any_grammar)
def test_gradient_through_empty_rules_and_cycles(prefix, grammar):
    chart = Chart(grammar, prefix=prefix)
    strings = chart.encode(SHORT_STRINGS[prefix:15])

    def possible(log_weights):
        return chart.inside(log_weights - 0.1, strings).nan_to_num(neginf=0.0)

    assert torch.autograd.gradcheck(possible, logs(grammar), fast_mode=True)


@both_paths
@given(any_grammar)
def test_best_parse_is_the_heaviest_tree(compiled, device, grammar):
    chart, truth = Chart(grammar, compiled=compiled), sum_over_trees(grammar, 4, best=True)
    [found] = chart.best(logs(grammar, device), chart.encode(SHORT_STRINGS))
    for word, rules in zip(SHORT_STRINGS, found, strict=True):
        assert (rules is None) == (word not in truth)
        if rules is not None:
            assert replay(grammar, rules) == word
            assert math.prod(grammar.weights[r] for r in rules) == pytest.approx(truth[word], 1e-10)


@both_paths
@pytest.mark.parametrize(
    "text",
    [
        "S -> S S [.2] | A [.3] | 'a' [.1] | [.4]\nA -> S [.3] | 'a' A 'b' [.6] | 'b' [.1]",
        "S -> 'a' S [.2] | A [.7] | [.1]\nA -> S [.3] | 'a' A [.1] | 'b' [.2] | 'a' 'b' S [.4]",
    ],
)
def test_sampled_parses_follow_the_posterior(compiled, text, device):
    grammar, word, draws = parse_grammar(text), ("a", "a", "b"), 6000
    chart = Chart(grammar, compiled=compiled)
    [[found]] = chart.sample(
        logs(grammar, device), chart.encode([word]), np.random.default_rng(0), draws
    )
    total = sum_over_trees(grammar, 3)[word]
    for rules, count in Counter(map(tuple, found)).most_common(8):
        expected = draws * math.prod(grammar.weights[rule] for rule in rules) / total
        assert replay(grammar, rules) == word
        assert abs(count - expected) < 4 * math.sqrt(expected)


@both_paths
@pytest.mark.parametrize("ending", ["'a' B [1e-200] | 'b' [1]", "'a' B 'a' [1e-200] | 'b' [1]"])
def test_a_thousand_tokens_on_the_unlikely_branch(compiled, ending, device):
    """Every span of a's is far likelier under A, which cannot finish the string."""
    grammar = parse_grammar(
        f"S -> 'c' A [.5] | 'd' B [.5]\nA -> 'a' A [.9] | 'b' [.1]\nB -> {ending}"
    )
    nested = "B 'a'" in ending
    uses = (499 if compiled else 60) if nested else 998
    word = ["d", *"a" * uses, "b", *"a" * uses * nested]
    chart, log_weights = Chart(grammar, compiled=compiled), logs(grammar, device)
    found = chart.inside(log_weights, chart.encode([word, [*word, "c"], ["z"]]))
    assert chart.regular != nested
    assert found.tolist() == pytest.approx(
        [math.log(0.5) + uses * math.log(1e-200), -math.inf, -math.inf], rel=1e-12
    )
    found.sum().backward()
    assert log_weights.grad.tolist() == pytest.approx([0, 1, 0, 0, uses, 1], abs=1e-6)


def test_catalan_numbers_far_below_the_smallest_float(device):
    chart = Chart(parse_grammar("S -> S S [.001] | 'a' [.999]"))
    log_weights, n = logs(chart.grammar, device), 300
    found = chart.inside(log_weights, chart.encode([["a"] * (n + 1)]))
    catalan = math.log(math.comb(2 * n, n) // (n + 1))
    assert found.item() == pytest.approx(catalan + n * math.log(0.001) + (n + 1) * math.log(0.999))
    found.backward()
    assert log_weights.grad.tolist() == pytest.approx([n, n + 1], rel=1e-10)


def test_long_sparse_rules_need_no_dense_tensor(device):
    random = np.random.default_rng(0)
    symbols = [Nonterminal(f"N{number}") for number in range(50)]
    rules = [
        Rule((left,), (Terminal(random.choice(["a", "b"])), *(symbols[c] for c in children)), 0.1)
        for left in symbols
        for arity in (0, 0, 1, 2, 5, 7)
        for children in [random.integers(50, size=arity)]
    ]
    words = [random.choice(["a", "b"], size).tolist() for size in (12, 3, 9, 12)]
    log_weights = torch.tensor(random.normal(size=(2, 3, len(rules))) * 5, requires_grad=True)
    results = []
    for compiled in (True, False):
        chart = Chart(Grammar(rules), compiled=compiled)
        found = chart.inside(log_weights.to(device), chart.encode(words))
        results.append((found, *torch.autograd.grad(found.sum(), log_weights)))
    assert results[0][0].shape == (2, 3, 4) and results[0][0].isfinite().any()
    torch.testing.assert_close(*results)


@pytest.mark.parametrize("states", [3, 8, 19])
def test_a_dense_automaton_is_a_product_of_matrices(states):
    symbols = [Nonterminal(f"N{number}") for number in range(states)]
    arcs = itertools.product("ab", symbols, symbols)
    rules = [Rule((left,), (Terminal(token), right), 0) for token, left, right in arcs]
    chart = Chart(Grammar([*rules, Rule(tuple(symbols[-1:]), (), 0)]))
    generator = torch.Generator().manual_seed(states)
    moves = 4 * torch.randn(2, states, states, dtype=torch.float64, generator=generator)
    moves.requires_grad_()
    words, counts = ["abbab", "ba"], torch.tensor([2.0, 5.0], dtype=torch.float64)
    strings = chart.encode(words)._replace(counts=counts.numpy())
    found = chart.inside(torch.cat([moves.flatten(), torch.zeros(1)]), strings)
    products = (
        torch.linalg.multi_dot([moves["ab".index(t)].exp() for t in word]) for word in words
    )
    expected = torch.stack([product[0, -1].log() for product in products])
    torch.testing.assert_close(found, expected)
    for upstream in (-3 * counts, torch.ones_like(counts)):
        gradients = (
            torch.autograd.grad(x, moves, upstream, retain_graph=True) for x in (found, expected)
        )
        torch.testing.assert_close(*gradients)


def dense_reference(root, rules, tags):
    """One string, by the textbook recursion in log space."""
    size, length = len(root), len(tags)
    spans = {(i, i + 1): torch.cat([torch.full((size,), -1e30), tags[i]]) for i in range(length)}
    for width in range(2, length + 1):
        for i, j in zip(range(length), range(width, length + 1), strict=False):
            pairs = torch.stack([spans[i, k][:, None] + spans[k, j] for k in range(i + 1, j)])
            phrases = (rules[:, None] + pairs).logsumexp((1, 2, 3))
            spans[i, j] = torch.cat([phrases, torch.full((tags.shape[1],), -1e30)])
    return (root + spans[0, length][:size]).logsumexp(0)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("spread", [1, 40, 1000])
def test_dense_chart_however_lopsided(dtype, spread, device):
    generator = torch.Generator().manual_seed(spread)
    root, rules, tags = inputs = [
        (spread * torch.randn(shape, generator=generator)).to(dtype).requires_grad_()
        for shape in [(2, 3), (2, 3, 5, 5), (2, 3, 7, 2)]
    ]
    lengths = [7, 2, 5]
    found = dense_inside(*(x.to(device) for x in (*inputs, torch.tensor(lengths)))).cpu()
    expected = torch.stack(
        [
            dense_reference(root[b].double(), rules[b].double(), tags[b, s, :length].double())
            for b in range(2)
            for s, length in enumerate(lengths)
        ]
    )
    torch.testing.assert_close(found.flatten(), expected.to(dtype))
    gradients = [torch.autograd.grad(total.sum(), inputs) for total in (found, expected)]
    torch.testing.assert_close(*gradients, rtol=1e-3, atol=1e-3 if dtype == torch.float32 else 1e-9)


def test_a_written_dense_grammar_takes_the_dense_chart(device):
    symbols = [Nonterminal(f"N{number}") for number in range(8)]
    rules = [Rule((a,), (b, c), 0.01) for a, b, c in itertools.product(symbols, repeat=3)][:-9]
    rules += [Rule((a,), (Terminal(token),), 0.01) for a in symbols for token in "ab"]
    chart, sparse = Chart(Grammar(rules)), Chart(Grammar(rules))
    assert chart._dense is not None
    sparse._dense = None
    generator = torch.Generator().manual_seed(0)
    log_weights = torch.randn(2, len(rules), dtype=torch.float64, generator=generator)
    log_weights.requires_grad_()
    for words in (["abba", "", "b", "ab", "babab"], ["ab", "axb"]):
        found = [c.inside(log_weights.to(device), c.encode(words)) for c in (chart, sparse)]
        torch.testing.assert_close(*found)
        torch.testing.assert_close(*(torch.autograd.grad(f.sum(), log_weights) for f in found))


@both_paths
@pytest.mark.parametrize(
    "text", ["S -> S S [.2] | 'a' [.5] | [.3]", "S -> 'a' S [.2] | S [.3] | [.5]"]
)
def test_no_tensor_is_made_on_the_default_device(compiled, text):
    grammar = parse_grammar(text)
    with torch.device("meta"):
        chart, log_weights = Chart(grammar, compiled=compiled), logs(grammar)
        strings = chart.encode(["aaa"])
        found = chart.inside(log_weights, strings)
        found.backward()
        [[rules]] = chart.best(log_weights, strings)
    assert found.exp().item() == pytest.approx(sum_over_trees(grammar, 3)["a", "a", "a"])
    assert replay(grammar, rules) == ("a", "a", "a")


def test_a_divergent_cycle_is_not_silent(device):
    chart = Chart(parse_grammar("S -> S [.5] | 'a' [.5]"))
    with pytest.warns(PrecisionWarning):
        found = chart.inside(
            torch.tensor([[0.1, 0.0], [-1.0, 0.0]], device=device), chart.encode(["a"])
        )
    assert found[0].isnan() and found[1].item() == pytest.approx(-math.log1p(-math.exp(-1)))


def test_a_string_past_the_limit_is_refused():
    chart = Chart(parse_grammar("S -> S S [.5] | 'a' [.5]"))
    with pytest.raises(InputError, match="5,001 tokens"):
        chart.inside(logs(chart.grammar), chart.encode(["a" * 5001]))
