import itertools
import math
from collections import Counter

import numpy as np
import pytest
from scipy import optimize, special, stats

from grammarnn import InputError, InputWarning, fit, parse_grammar, prob, sample
from grammarnn.fitting.symmetry import symmetries
from tests.grammars.oracles import enumerate_derivations

AMBIGUOUS = "S -> S S [{}] | 'a' S [{}] | 'a' [{}] | 'b' [{}]"
MIXTURE = """
    S -> A [1/3] | B [1/3] | C [1/3]
    A -> 'a' A [1/4] | 'b' A [1/4] | 'c' [1/2]
    B -> 'a' B [1/3] | 'b' B [1/3] | 'c' [1/3]
    C -> 'a' C [1/5] | 'b' C [3/5] | 'c' [1/5]
"""


def exact_posterior(grammar, words, alpha):
    """The log evidence and the posterior means, summed over every parse of the corpus."""
    derivations = enumerate_derivations(grammar, max(map(len, words)) + 1)
    size, totals = len(grammar.rules), Counter({(0,) * len(grammar.rules): 1})
    for word in words:
        uses = Counter(tuple(np.bincount(d, minlength=size)) for d in derivations[tuple(word)])
        totals, earlier = Counter(), totals
        for (old, ways), (new, more) in itertools.product(earlier.items(), uses.items()):
            totals[tuple(np.add(old, new))] += ways * more
    masses, logs = np.array(list(totals)) + alpha, np.log(np.array(list(totals.values()), float))
    means = np.empty(masses.shape)
    for rules in grammar.alternatives.values():
        side = masses[:, rules]
        logs += special.gammaln(side).sum(1) - special.gammaln(side.sum(1))
        logs -= len(rules) * special.gammaln(alpha) - special.gammaln(len(rules) * alpha)
        means[:, rules] = side / side.sum(1, keepdims=True)
    return special.logsumexp(logs), special.softmax(logs) @ means


def test_the_dialogue(device):
    result = fit("example:dialogue", "example:dialogue", seed=0, device=device)
    assert round(result.initial_log_likelihood, 3) == -11.668
    counts = [(6, 7), (1, 7), (2, 7), (2, 7), (3, 7)]
    assert result.log_likelihood == pytest.approx(sum(n * math.log(n / of) for n, of in counts))
    assert round(result.log_likelihood, 3) == -10.424
    assert result.spearman == 1.0 and result.p_value < 1e-9 and result.converged
    assert round(result.initial_spearman, 3) == 0.969
    assert parse_grammar(str(result)) == result.grammar


def test_frequency_matching_reaches_the_frequencies_and_ignores_order(device):
    result = fit(
        "example:dialogue", "example:dialogue", objective="frequencies", seed=0, device=device
    )
    assert [f.expected for f in result.frequencies] == pytest.approx(
        [f.observed for f in result.frequencies], abs=1e-8
    )
    assert result.spearman == 1.0 and result.rules[-1].weight == pytest.approx(0.3)
    critical = fit(
        "S -> S S 'b' [1/2] | 'a' [1/2]",
        ["a", "a a b"],
        objective="frequencies",
        seed=0,
        device=device,
    )
    assert critical.rules[0].weight == pytest.approx(1 / 4, abs=1e-6)


def test_an_unambiguous_grammar_has_a_closed_form():
    result = fit("S -> 'a' S [0.5] | 'b' [0.5]", ["a a b", "b", "a b"], dirichlet=0.5, level=0.9)
    assert result.log_evidence == pytest.approx(special.betaln(3.5, 3.5) - special.betaln(0.5, 0.5))
    assert result.error == 0 and result.rules[0].interval == pytest.approx(
        stats.beta(3.5, 3.5).interval(0.9)
    )


@pytest.mark.parametrize(
    ("text", "words", "alpha"),
    [
        (AMBIGUOUS.format(*["1/4"] * 4), ["aab", "ab", "aaaa", "b", "baa"], 1.0),
        (AMBIGUOUS.format(*["1/4"] * 4), ["aab", "ab", "aaa"], 0.5),
        (
            "S -> A T [1]\nA -> 'a' [.5] | 'a' A [.3] | A 'a' [.2]\nT -> 'b' [.5] | 'c' [.5]",
            ["aab", "aaac", "ab"],
            2.0,
        ),
        (MIXTURE, ["aaaaaac"] * 6 + ["bbbbbbc"] * 4 + ["c"] * 3, 1.0),
        (MIXTURE, ["abc", "c"], 1.0),
    ],
)
def test_the_evidence_is_the_sum_over_parses(text, words, alpha, device):
    evidence, means = exact_posterior(parse_grammar(text), words, alpha)
    result = fit(text, words, chars=True, dirichlet=alpha, seed=0, device=device)
    assert result.converged and 0 < result.error < 0.15
    assert abs(result.log_evidence - evidence) < 3.5 * result.error
    if text != MIXTURE:  # whose exact means average over its labellings
        assert [rule.weight for rule in result.rules] == pytest.approx(means, abs=0.03)


def test_an_ambiguous_grammars_weights_are_recovered():
    truth = [0.15, 0.3, 0.2, 0.35]
    corpus = sample(AMBIGUOUS.format(*truth), 600, seed=0).sequences
    start = AMBIGUOUS.format(0.4, 0.05, 0.5, 0.05)
    result = fit(start, corpus, dirichlet=1, seed=0, particles=512)
    for weight, rule in zip(truth, result.rules, strict=True):
        assert rule.interval[0] < weight < rule.interval[1] < rule.interval[0] + 0.1
    best = fit(start, corpus, seed=0)
    assert [rule.weight for rule in best.rules] == pytest.approx(truth, abs=0.04)
    assert best.log_likelihood == pytest.approx(
        sum(p.log_probability for p in prob(best.grammar, corpus))
    )


def test_maximum_likelihood_through_critical_empty_rules(device):
    """With weights (p, q, r), P() = e solves e = p e^2 + r, and P(a) = q / (1 - 2 p e)."""

    def loss(logits):
        p, q, r = special.softmax([0, *logits])
        root = math.sqrt(1 - 4 * p * r)
        return -math.log((1 - root) / (2 * p) * (q / root) ** 2 * p * (q / root) ** 2 / root)

    result = fit(
        "S -> 'x' T [1]\nT -> T T [1/2] | 'a' [0] | [1/2]",
        ["x", "x a", "x a", "x a a"],
        restarts=0,
        seed=0,
        device=device,
    )
    assert result.initial_log_likelihood == -math.inf and result.converged
    assert result.log_likelihood == pytest.approx(-optimize.minimize(loss, [0, 0]).fun, abs=1e-5)


def test_a_sparse_prior_is_refused_only_where_it_would_be_inexact():
    with pytest.raises(InputError, match="or more"):
        fit(AMBIGUOUS.format(*["1/4"] * 4), ["a b"], dirichlet=0.1)
    result = fit("example:catalan", ["a a a a a"], dirichlet=0.01)
    ratio = special.betaln(2.01, 3.01) - special.betaln(0.01, 0.01)
    assert result.log_evidence == pytest.approx(math.log(2) + ratio)


def test_restarts_leave_a_symmetric_saddle(device):
    text = "S -> A | B\nA -> 'a' A | 'b' A | 'c'\nB -> 'a' B | 'b' B | 'c'"
    words = ["aaaac", "bbbbc"]
    stuck, free = (
        fit(parse_grammar(text), words, chars=True, restarts=n, seed=0, device=device)
        for n in (0, 7)
    )
    assert free.log_likelihood == pytest.approx(2 * math.log(0.5 * 0.8**4 * 0.2), abs=1e-5)
    assert stuck.log_likelihood < free.log_likelihood - 4


def test_restarts_go_on_where_there_are_many_peaks():
    """Three states must share seven tokens, and most starts settle on a poor way to."""
    arcs = " | ".join(f"'{token}' H{state}" for token in "BTPSXVE" for state in range(3))
    grammar = parse_grammar(
        "S -> H0 | H1 | H2\n" + "".join(f"H{i} -> {arcs} |\n" for i in range(3))
    )
    found = [fit(grammar, "example:reber", seed=seed).log_likelihood for seed in range(2)]
    with pytest.warns(InputWarning, match="a higher one may have been missed"):
        hasty = fit(grammar, "example:reber", seed=0, restarts=3)
    assert hasty.log_likelihood + 1 < found[0] == pytest.approx(found[1])


def test_renamings_include_those_that_move_several_symbols_at_once():
    grammar = parse_grammar("S -> A | B\nA -> X A | \nB -> Y B | \nX -> 'a' | 'b'\nY -> 'a' | 'b'")
    assert symmetries(grammar, {6, 7, 8, 9}) == [[6, 7, 8, 9], [8, 9, 6, 7]]


def test_a_context_sensitive_grammar_is_fitted_too(device):
    result = fit(
        "example:anbncn", ["abc", "aaabbbccc", "abc"], chars=True, dirichlet=1, device=device
    )
    assert result.log_evidence == pytest.approx(special.betaln(3, 4))
    assert result.rules[0].weight == pytest.approx(3 / 7)


def test_a_left_side_that_the_corpus_never_uses_is_named():
    with pytest.warns(InputWarning, match="no parse uses B"):
        result = fit("S -> 'a' [.5] | 'b' B [.5]\nB -> 'b' [.9] | 'c' [.1]", ["a"])
    assert [rule.weight for rule in result.rules] == [1, 0, 0.9, 0.1]


def test_a_sequence_that_cannot_be_derived_is_named(tmp_path):
    (tmp_path / "c.txt").write_text("a\n\na a\na a a\na a a a\n")
    with pytest.raises(InputError, match=r"c.txt, line 3: .* derive 'a a', nor line 5$"):
        fit("example:catalan", tmp_path / "c.txt")
    with pytest.raises(InputError, match=r"sequence 2: .* derive 'a z'; it has no terminal 'z'"):
        fit("example:catalan", ["a", "a z"])
