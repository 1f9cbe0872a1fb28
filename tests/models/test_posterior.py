"""Posterior predictions against the exact estimator: each is a ratio of two evidences."""

from collections import Counter
from itertools import pairwise

import numpy as np
import pytest

from grammarnn import Corpus, Prior
from grammarnn.models.greibach.derivations import ABSENT, Derivations, Mode
from grammarnn.models.greibach.predictive.posterior import (
    log_left_out,
    log_predictive,
    sample_posterior,
)
from grammarnn.models.greibach.predictive.simulation import restaurants_of, simulate
from grammarnn.models.greibach.prior import Problem
from grammarnn.models.greibach.reference.exact import exact

KNOWN = ["aab", "b", "ab"]
CASES = [(Prior(), True), (Prior(m1=2, m2=3, rate=1.3, terminals=0.5), False)]


def problem_of(texts, prior, regular):
    return Problem(Corpus(tuple(map(tuple, texts)), ("a", "b", "c")), prior, regular)


@pytest.fixture(scope="module", params=CASES, ids=["regular", "context-free"])
def case(request):
    problem = problem_of(KNOWN, *request.param)
    start = Mode(Derivations(*np.full((2, problem.corpus.tokens), ABSENT, np.int32)), 0.0)
    posterior = sample_posterior(problem, [start], 1e12, np.random.default_rng(0), most=500)
    return posterior, lambda texts: exact(problem_of(texts, *request.param)).log_evidence


def test_predictive_probabilities(case):
    posterior, evidence = case
    asked = ["aab", "c", "ba", "aab", "abb"]
    found = log_predictive(posterior, list(map(tuple, asked)), np.random.default_rng(1))
    wanted = [evidence([*KNOWN, text]) - evidence(KNOWN) for text in asked]
    assert found == pytest.approx(wanted, abs=0.2)


def test_leaving_one_out(case):
    posterior, evidence = case
    found = log_left_out(posterior, np.array([2, 0, 1]), np.random.default_rng(2))
    wanted = [evidence(KNOWN) - evidence(KNOWN[:i] + KNOWN[i + 1 :]) for i in (2, 0, 1)]
    assert found == pytest.approx(wanted, abs=0.35)


def test_a_simulated_corpus_comes_from_one_grammar(case):
    posterior, evidence = case
    rng, singles, pairs = np.random.default_rng(3), Counter(), Counter()
    for draw in posterior.draws:
        restaurants = restaurants_of(posterior.seating(draw, rng), posterior.problem.regular)
        for _ in range(6):
            (tokens, starts, _), attempts = simulate(restaurants, 20, 3, rng)
            ended = ("".join("abc"[t] for t in tokens[a:b]) for a, b in pairwise(starts))
            texts = [next(ended) if length else None for length in attempts[:20]]
            singles.update(texts)
            pairs.update(pairwise(texts))
    for texts in (
        ["b"],
        ["c"],
        ["ab"],
        ["ba"],
        ["aab"],
        ["abb"],
        ["c", "c"],
        ["a", "a"],
        ["ab", "ab"],
    ):
        counts, key = (singles, texts[0]) if len(texts) == 1 else (pairs, tuple(texts))
        wanted = evidence(KNOWN + texts) - evidence(KNOWN)
        assert np.log(counts[key] / counts.total()) == pytest.approx(wanted, abs=0.3), texts


def test_children_are_derived_from_left_to_right():
    problem = problem_of(["aabcb"] * 50, Prior(m2=0.01), False)
    draw = Derivations(*np.tile(np.array([[0, 1, 2, 3, 4], [3, 1, 0, 0, 0]], np.int32), 50))
    rng = np.random.default_rng(0)
    seating = sample_posterior(problem, [Mode(draw, 0.0)], 0, rng).seating(draw, rng)
    restaurants = restaurants_of(seating, False)
    assert simulate(restaurants, 3, 5, rng).strings.tokens.tolist() == [0, 0, 1, 2, 1] * 3
    assert not simulate(restaurants, 3, 4, rng).attempts.any()
