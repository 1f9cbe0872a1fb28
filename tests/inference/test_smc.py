"""The collapsed sampler and SMC, against enumeration."""

import json
from collections import Counter

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from scipy.special import logsumexp, softmax
from scipy.stats import chisquare

from grammarnn import Corpus, Prior
from grammarnn.corpora.examples import LANGUAGES, generate
from grammarnn.inference.resampling import effective_size, log_mean, systematic
from grammarnn.models.greibach.collapsed import particles
from grammarnn.models.greibach.collapsed.anchor import log_anchor_weight
from grammarnn.models.greibach.collapsed.cells import distance, log_shares
from grammarnn.models.greibach.collapsed.chain import Chain
from grammarnn.models.greibach.collapsed.evidence import divided, smc_evidence, unanchored
from grammarnn.models.greibach.collapsed.particles import sample
from grammarnn.models.greibach.derivations import ABSENT, Derivations, Mode
from grammarnn.models.greibach.prior import Problem
from grammarnn.models.greibach.reference.exact import exact
from grammarnn.models.greibach.reference.joint import log_joint
from grammarnn.models.greibach.search.explorer import Explorer
from grammarnn.models.restaurant import draw_tables
from tests.inference.tiny import corpora, every_derivation, priors

LOPSIDED = Prior(2.5, 0.4, 0.55, 1.3, 0.5)
both_classes = pytest.mark.parametrize("regular", [True, False])
problems = st.builds(Problem, corpora, priors(free=True), st.booleans())


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def derivations(symbols, arities):
    return Derivations(np.array(symbols, np.int32), np.array(arities, np.int32))


def possible(problem):
    listed = every_derivation(problem.corpus)
    return [z for z in listed if not problem.regular or z.arities.max() < 2]


def estimate(problem, rng):
    """As `compare` does it: search, then pool four replicates."""
    explorer = Explorer(problem, rng)
    explorer.restart(2e7)
    values = [smc_evidence(problem, explorer.modes(), 1.5e8, rng).log_evidence for _ in range(4)]
    return log_mean(np.array(values))


def test_exact_entries(shared, rng):
    for entry in json.loads((shared / "evidence.json").read_text())["exact"]:
        corpus = Corpus.of(line.split() for line in entry["corpus"])
        for name in ("regular", "context_free"):
            problem = Problem(corpus, Prior.of(entry["prior"]), name == "regular")
            assert estimate(problem, rng) == pytest.approx(entry[name], abs=0.05), entry


@settings(max_examples=12, phases=[Phase.generate])
@given(problems)
def test_random_tiny_corpora_with_hyperparameters_pinned_or_not(problem):
    found = estimate(problem, np.random.default_rng(1))
    assert found == pytest.approx(exact(problem).log_evidence, abs=0.05)


@both_classes
def test_default_hyperpriors(regular, rng):
    problem = Problem(Corpus.of(["aab", "ba", "b", "aab"]), Prior(), regular)
    assert estimate(problem, rng) == pytest.approx(exact(problem).log_evidence, abs=0.05)


@pytest.mark.parametrize(
    "pins", ["terminals=0.001", "rate=8,p=0.99", "rate=0.01,p=0.01", "m1=0.01", "m2=0.01"]
)
@both_classes
def test_the_most_extreme_pins(pins, regular, rng):
    problem = Problem(Corpus.of(["abab", "ba"]), Prior.of(pins), regular)
    assert estimate(problem, rng) == pytest.approx(exact(problem).log_evidence, abs=0.3)


def test_long_rules_are_weighed_by_the_poisson_and_not_by_the_chart(rng):
    problem = Problem(Corpus.of(["abbbbbb"]), Prior(1, 1, 0.5, 2.5, "uniform"), False)
    found = unanchored(problem, 30_000, rng).log_evidence
    assert found == pytest.approx(exact(problem).log_evidence, abs=0.05)


@both_classes
@pytest.mark.parametrize(
    "symbols",
    [
        [0, 1, 0, 1, 1, 0, 1],
        [0, 1, 0, 2, 1, 0, 1],
        [0, 1, 0, 2, 3, 0, 4],  # every step is some non-terminal's last
        [0, 1, ABSENT, ABSENT, ABSENT, 0, 2],
    ],
)
def test_any_anchor_is_unbiased(symbols, regular, rng):
    problem = Problem(Corpus.of(["ab", "aab", "ab"]), Prior(1.5, 2, 0.55, 1.3, 0.5), regular)
    anchor = derivations(symbols, [1, 0, 1, 1, 0, 1, 0])
    # The median, since a poor anchor's weights have a heavy tail.
    values = [sample(problem, anchor, 4000, 1.0, rng)[1].log_evidence for _ in range(24)]
    assert np.median(values) == pytest.approx(exact(problem).log_evidence, abs=0.08)


@both_classes
def test_strings_drawn_beside_their_own_anchors_are_unbiased(regular, rng, monkeypatch):
    monkeypatch.setattr(particles, "SELF_TAUGHT", -np.inf)
    problem = Problem(Corpus.of(["ab", "aab", "ab"]), Prior(1.5, 2, 0.55, 1.3, 0.5), regular)
    anchor = derivations([0, 1, 0, 2, 1, 0, 3], [1, 0, 1, 1, 0, 1, 0])
    values = [sample(problem, anchor, 4000, 1.0, rng)[1].log_evidence for _ in range(8)]
    assert log_mean(np.array(values)) == pytest.approx(exact(problem).log_evidence, abs=0.08)


@both_classes
def test_one_long_string_is_explained_by_the_grammar_that_it_teaches(regular, rng):
    problem = Problem(Corpus.of(["abc" * 50]), Prior(), regular)
    anchor = derivations([0, *[1, 2, 3] * 49, 1, 2], [1] * 149 + [0])
    found = smc_evidence(problem, [Mode(anchor, 0.0)], 1e8, rng).log_evidence
    assert -0.5 < found - log_joint(problem, anchor) < 4


@given(problems, st.integers(0, 10**6))
def test_an_anchor_weighs_its_joint_probability(problem, pick):
    listed = possible(problem)
    anchor = listed[pick % len(listed)]
    found = log_anchor_weight(problem, anchor, np.random.default_rng(2))
    assert found == pytest.approx(log_joint(problem, anchor), abs=0.05)


@pytest.mark.parametrize("prior", [Prior(), LOPSIDED])
def test_a_large_anchor_weighs_just_more_than_the_proven_bound(prior, rng):
    corpus, *parts = generate(LANGUAGES["arithmetic"], 100, 0)
    problem, anchor = Problem(corpus, prior, False), Derivations(*parts)
    assert -0.03 < log_anchor_weight(problem, anchor, rng) - log_joint(problem, anchor) < 0.4


def pattern(found):
    names = {}
    return tuple(names.setdefault(k, len(names)) for k in found.symbols), tuple(found.arities)


@both_classes
@pytest.mark.parametrize("prior", [Prior(), LOPSIDED])
def test_the_chain_samples_the_posterior(prior, regular, rng):
    problem = Problem(Corpus.of(["aaab", "ab"]), prior, regular)
    listed = possible(problem)
    chain, draws = Chain(problem, listed[0], rng), 3000
    seen = Counter(pattern(chain.sweep(8)) for _ in range(draws))
    observed = np.array([seen[pattern(z)] for z in listed])
    expected = draws * softmax([log_joint(problem, z) for z in listed])
    cells = np.where(expected > 8, np.arange(len(listed)), expected.argmin())
    merged = (np.bincount(cells, counts)[np.unique(cells)] for counts in (observed, expected))
    assert chisquare(*merged).pvalue > 1e-3


@pytest.mark.parametrize("rest", [None, -5.0])
def test_one_grammar_under_two_anchors_is_counted_once(rest, rng):
    corpus, symbols, arities = generate(LANGUAGES["reber"], 60, 0)
    problem, anchor = Problem(corpus, LOPSIDED, True), Derivations(symbols, arities)
    renamed = Derivations(np.where(symbols > 0, 9 - symbols, 0), arities)
    once = divided(problem, [Mode(anchor, 0.0)], [200], rng).log_evidence
    sizes = [200] * (2 if rest is None else 3)
    twice = divided(problem, [Mode(anchor, 0.0), Mode(renamed, -0.5)], sizes, rng, rest)
    assert twice.log_evidence == pytest.approx(once, abs=0.1)


def test_separate_grammars_add_up(rng):
    problem = Problem(Corpus.of(["abc"] * 60), Prior(1, 0.01, 0.5, 1.0, "uniform"), False)
    chain, flat = (derivations([0, 1, 2] * 60, shape * 60) for shape in ([1, 1, 0], [2, 0, 0]))
    wanted = logsumexp([log_joint(problem, chain), log_joint(problem, flat)])
    found = divided(problem, [Mode(chain, 0.0), Mode(flat, 0.0)], [300, 300], rng)
    assert found.log_evidence == pytest.approx(wanted, abs=0.05)
    assert wanted > log_joint(problem, chain) + 0.3


def test_shares_sum_to_one_and_ignore_names():
    listed = list(every_derivation(Corpus.of(["aab", "ba"])))
    modes = [Mode(z, -index) for index, z in enumerate(listed[::3])]
    for z in listed:
        renamed = Derivations(np.where(z.symbols > 0, 50 - z.symbols, 0), z.arities)
        assert [distance(renamed, other) < 1e-9 for other in listed] == [o is z for o in listed]
        assert logsumexp(log_shares(z, modes, rest=-2.0)) == pytest.approx(0, abs=1e-12)


def test_a_population_that_outgrows_its_memory_is_given_more(rng):
    # With m1 and m2 this large, every token has a new rule and a new non-terminal.
    problem = Problem(Corpus.of(["aaaa"] * 100), Prior(1e6, 1e6, 0.75, 1.0, "uniform"), True)
    wanted = 100 * (3 * np.log(0.75) + np.log(0.25))
    assert unanchored(problem, 8, rng).log_evidence == pytest.approx(wanted, abs=0.05)


@both_classes
def test_a_thousand_tokens_do_not_underflow(regular, rng):
    # One rule is never drawn twice, so the string's probability is known: a Galton-Watson tree's.
    size, rate = 1000, 0.6
    problem = Problem(
        Corpus.of(["ab" * (size // 2)]), Prior(1e6, 1e6, 0.4, rate, "uniform"), regular
    )
    shape = (size - 1) * np.log(0.4) + np.log(0.6)
    if not regular:
        shape = (
            (size - 1) * np.log(rate * size) - rate * size - np.log(np.arange(1, size + 1)).sum()
        )
    found = unanchored(problem, 8, rng).log_evidence
    assert found == pytest.approx(shape - size * np.log(2), abs=0.05 if regular else 4)


@pytest.mark.parametrize(("customers", "alpha"), [(2, 0.3), (7, 4.0), (3000, 0.05), (200, 30.0)])
def test_tables_are_drawn_as_customers_would_open_them(customers, alpha, rng):
    chances = alpha / (alpha + np.arange(customers))
    drawn = np.array([draw_tables(float(customers), alpha, rng) for _ in range(4000)])
    variance = (chances * (1 - chances)).sum()
    assert drawn.mean() == pytest.approx(chances.sum(), abs=4 * (variance / 4000) ** 0.5)
    assert drawn.var() == pytest.approx(variance, rel=0.15)


@given(
    st.lists(st.floats(-30, 0) | st.just(-np.inf), max_size=12), st.floats(0, 1, exclude_max=True)
)
def test_resampling_rounds_each_expected_count(others, uniform):
    log_weights = np.array([*others, -3.0])
    parents = systematic(log_weights, uniform)
    offspring = np.bincount(parents, minlength=len(parents))
    assert np.abs(offspring - len(parents) * softmax(log_weights)).max() < 1 + 1e-9
    assert not offspring[log_weights == -np.inf].any()
    assert (parents[parents] == parents).all()
    assert 1 - 1e-9 < effective_size(log_weights) < len(parents) + 1e-9
