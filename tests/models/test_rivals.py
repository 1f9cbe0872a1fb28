"""The rivals against brute force, and as distributions over strings."""

import math
from collections import Counter
from itertools import groupby, islice, product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import factorial, gammaln, log_softmax, logsumexp
from scipy.stats import fisk, weibull_min

from grammarnn import Corpus
from grammarnn.models.rivals import context_tree, durations
from grammarnn.models.rivals.choices import integrate, score
from grammarnn.models.rivals.context_tree import variable_order
from grammarnn.models.rivals.lengths import free_length, repetition
from grammarnn.models.rivals.markov import orders, with_ends
from grammarnn.models.rivals.mixture import _evaluate, mixture

GRID = np.arange(-12, 14, 0.02)
ALPHAS, PRIOR = np.exp(GRID), np.exp(log_softmax(-0.5 * (GRID / 1.5) ** 2))
corpora = st.lists(st.text("aaabc", min_size=1, max_size=6), min_size=1, max_size=6)


def strings_of(known, asked=(), alphabet="abcd"):
    counts = Counter(known)
    strings = Corpus(tuple(map(tuple, [*counts, *asked])), tuple(alphabet)).strings
    return strings._replace(counts=np.array([*counts.values()] + [0] * len(asked), float))


def urn(choices):
    """For each concentration, the probability of (context, outcome, options) made one by one."""
    seen, total = Counter(), np.ones_like(ALPHAS)
    for context, outcome, options in choices:
        total *= (seen[context, outcome] + ALPHAS / options) / (seen[context,] + ALPHAS)
        seen.update([(context, outcome), (context,)])
    return total


def chain_choices(texts, order):
    for text in texts:
        for place, outcome in enumerate(text + "$"):
            history = ("^" * order + text)[place : place + order]
            yield (place == 0, history), outcome, 4 if place == 0 else 5


def tree(choices, depth=0):
    """The same, summed over whether each context is split. Histories are of one length."""
    if depth == len(choices[0][0][1]):
        return urn(("", outcome, options) for _, outcome, options in choices)
    parts = {history[-1 - depth] for (_, history), _, _ in choices}
    split = math.prod(
        tree([c for c in choices if c[0][1][-1 - depth] == part], depth + 1) for part in parts
    )
    return (urn(("", outcome, options) for _, outcome, options in choices) + split) / 2


def forest(choices):
    roots = {root for (root, _), _, _ in choices}
    return PRIOR @ math.prod(tree([c for c in choices if c[0][0] == root]) for root in roots)


def duration_probability(lengths):
    shape, scale = np.exp(durations.LOG_SHAPES), np.exp(durations.LOG_SCALES)
    total, weight = np.exp(durations.LOG_PRIOR), durations.CONCENTRATIONS
    for done, length in enumerate(lengths):
        curves = [d(shape, scale=scale) for d in (weibull_min, fisk)]
        with np.errstate(divide="ignore"):
            base = np.concatenate([d.cdf(length) - d.cdf(length - 1) for d in curves])
        total = total * (lengths[:done].count(length) + weight * base) / (done + weight)
    return total.sum()


def markov(strings, alphabet, order):
    return score(next(islice(orders(with_ends(strings, alphabet)), order, None)), strings.counts)


@given(corpora, st.integers(0, 3))
def test_markov_evidence(texts, order):
    wanted = np.log(PRIOR @ urn(chain_choices(texts, order)))
    assert markov(strings_of(texts), 4, order).log_evidence == pytest.approx(wanted, abs=1e-5)


@settings(max_examples=15)
@given(corpora, st.sampled_from([1, 2, 7]))
def test_variable_order_evidence(texts, depth):
    strings = strings_of(texts)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(context_tree, "MAX_DEPTH", depth)
        found = variable_order(with_ends(strings, 4), strings.counts, None).log_evidence
    assert found == pytest.approx(np.log(forest(list(chain_choices(texts, depth)))), abs=1e-5)


@settings(max_examples=6)
@given(corpora)
def test_repetition_and_free_length_evidence(texts):
    runs = [[(token, len(list(run))) for token, run in groupby(text)] for text in texts]
    collapsed = ["".join(token for token, _ in each) for each in runs]
    wanted = PRIOR @ urn((context, a, 4) for context, a, _ in chain_choices(collapsed, 1))
    for symbol in "abc":
        wanted *= duration_probability([n for each in runs for a, n in each if a == symbol])
    assert repetition(strings_of(texts), 4).log_evidence == pytest.approx(np.log(wanted), abs=1e-5)

    fills = [
        ((place + 1 == len(text), ("^" * 7 + text)[place : place + 7]), token, 4)
        for text in texts
        for place, token in enumerate(text)
    ]
    wanted = np.log(forest(fills) * duration_probability(list(map(len, texts))))
    assert free_length(strings_of(texts), 4, None).log_evidence == pytest.approx(wanted, abs=1e-5)


def mixture_evidence(texts, order, chains):
    total = 0.0
    for labels in product(range(chains), repeat=len(texts)):
        parts = [[t for t, k in zip(texts, labels, strict=True) if k == j] for j in range(chains)]
        shares = factorial(list(map(len, parts))).prod() / math.perm(
            len(texts) + chains - 1, len(texts)
        )
        total += shares * PRIOR @ math.prod(urn(chain_choices(part, order)) for part in parts)
    return np.log(total / (2 * chains * (chains + 1)))


@pytest.mark.parametrize(
    ("texts", "gap"),
    [
        (["abcd" * 6, "abcd" * 4, "adcb" * 5, "adcb" * 7], 0.1),
        (["abc" * 5, "ab" * 7, "a" * 12, "a" * 12, "a"], 2),
        (["ab", "b", "aab", "ba"], 1e-4),
    ],
)
def test_mixture_is_a_close_lower_bound(texts, gap):
    found = mixture(strings_of(texts), 4, np.random.default_rng(0))
    wanted = mixture_evidence(texts, found.order, found.chains)
    assert wanted - gap < found.score.log_evidence < wanted + 1e-5


@settings(max_examples=15)
@given(corpora.filter(lambda texts: len(texts) < 5), st.integers(0, 99))
def test_no_guess_lifts_the_mixture_above_its_evidence(texts, seed):
    strings = strings_of(texts)
    guesses = np.random.default_rng(seed).dirichlet([2, 1, 2], len(strings.counts))
    fit = _evaluate(next(islice(orders(with_ends(strings, 4)), 1, None)), strings.counts, guesses)
    assert fit.bound < mixture_evidence(texts, 1, len(fit.tables)) + 1e-5


def test_the_bound_counts_doubt_about_a_string_once():
    texts = ["abc" * 5, "acb" * 5] + ["d"] * 6
    strings, guesses = strings_of(texts), np.array([[1, 0], [0, 1], [0.45, 0.55]])
    fit = _evaluate(next(islice(orders(with_ends(strings, 4)), 1, None)), strings.counts, guesses)
    assert 0 < mixture_evidence(texts, 1, 2) - fit.bound < 4  # the guesses' entropy is 4.1


def test_mixture_finds_pooled_individuals():
    rng = np.random.default_rng(1)
    texts = [
        "".join(rng.choice(list("abcd"), 30, p=np.roll([0.55, 0.25, 0.1, 0.1], who)))
        for who in rng.integers(3, size=90)
    ]
    strings = strings_of(texts)
    found = mixture(strings, 4, rng)
    assert found.chains == 3
    assert found.score.log_evidence > max(markov(strings, 4, k).log_evidence for k in range(3)) + 50


TREES = 2000
MODELS = {
    "order 0": lambda s, size, rng: markov(s, size, 0),
    "order 2": lambda s, size, rng: markov(s, size, 2),
    "variable": lambda s, size, rng: variable_order(with_ends(s, size), s.counts, rng, trees=TREES),
    "repetition": lambda s, size, rng: repetition(s, size),
    "free length": lambda s, size, rng: free_length(s, size, rng, trees=TREES),
    "mixture": lambda s, size, rng: mixture(s, size, rng).score,
}


@pytest.mark.parametrize("name", MODELS)
def test_probabilities_sum_to_one(name):
    every = ["".join(text) for length in range(1, 8) for text in product("ab", repeat=length)]
    strings = strings_of(["a"] * 300 + ["b", "ab", "aab", "ba"] * 20, every, "ab")
    total = np.exp(MODELS[name](strings, 2, np.random.default_rng(0)).log_predictive).sum()
    assert 0.99 < total < 1 + 1e-9


@pytest.mark.parametrize("name", list(MODELS)[:-1])
def test_a_prediction_is_a_ratio_of_evidences(name):
    known, asked = ["aab", "aab", "abab", "c", "aaabc", "abab"], ["abababab", "aab", "daad"]
    model, rng = MODELS[name], np.random.default_rng(0)
    found = model(strings_of(known, asked), 4, rng)
    assert found.log_evidence == pytest.approx(model(strings_of(known), 4, rng).log_evidence)
    wanted = [model(strings_of([*known, text]), 4, rng).log_evidence for text in asked]
    tolerance = 0.2 if name in ("variable", "free length") else 1e-4
    assert found.log_evidence + found.log_predictive == pytest.approx(wanted, abs=tolerance)


@pytest.mark.parametrize("width", [1e-3, 0.03, 2.0])
def test_quadrature_finds_a_narrow_peak(width):
    found = integrate(lambda alphas: -0.5 * ((np.log(alphas) - 1.25) / width) ** 2).log_evidence
    variance = width**2 + 1.5**2
    assert found == pytest.approx(np.log(width / variance**0.5) - 1.25**2 / variance / 2, abs=1e-6)


@pytest.mark.parametrize("source", ["fixed", "peaked", "heavy", "even"])
def test_durations_come_near_the_true_distribution(source):
    support = np.arange(1, 2001)
    logs = {
        "fixed": np.where(support == 37, 0.0, -np.inf),
        "peaked": support * np.log(12.0) - gammaln(support + 1),
        "heavy": -2 * np.log(support),
        "even": np.where(support % 2, -np.inf, -support / 6),
    }[source]
    logs -= logsumexp(logs)
    lengths = np.random.default_rng(0).choice(support, 400, p=np.exp(logs))
    found = durations.durations(np.arange(400), lengths, np.ones(400)).log_evidence
    assert -70 < found - logs[lengths - 1].sum() < 3
