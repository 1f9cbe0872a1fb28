import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import logsumexp

from grammarnn import Corpus, Prior, read_corpus
from grammarnn.models.greibach.collapsed import filter as filtering
from grammarnn.models.greibach.collapsed.filter import particle_filter
from grammarnn.models.greibach.prior import Problem
from grammarnn.models.greibach.reference.exact import exact

PRIORS = [Prior(), Prior(2.5, 0.4, 0.55, 1.3, 0.5), Prior(m1=0.3, rate=1.6, terminals="uniform")]


def pooled(problem, runs, particles, **options):
    rng = np.random.default_rng(0)
    estimates = [particle_filter(problem, rng, particles, **options) for _ in range(runs)]
    return logsumexp([estimate.log_evidence for estimate in estimates]) - np.log(runs)


@pytest.mark.parametrize("regular", [True, False])
@pytest.mark.parametrize("prior", PRIORS)
def test_agrees_with_exact(prior, regular):
    problem = Problem(Corpus.of(["aabc", "ba", "aabc", "c", "bab"]), prior, regular)
    assert pooled(problem, 20, 10_000) == pytest.approx(exact(problem).log_evidence, abs=0.06)


@settings(max_examples=20)
@given(
    st.lists(st.text("aab", min_size=1, max_size=4), min_size=1, max_size=3),
    st.sampled_from(PRIORS),
    st.booleans(),
)
def test_agrees_with_exact_on_random_corpora(strings, prior, regular):
    problem = Problem(Corpus.of(strings), prior, regular)
    assert pooled(problem, 5, 10_000) == pytest.approx(exact(problem).log_evidence, abs=0.06)


@pytest.mark.parametrize("memory", [filtering.MEMORY, 1500])
def test_few_particles_are_unbiased_while_they_grow_and_shrink(monkeypatch, memory):
    monkeypatch.setattr(filtering, "FIRST_ROOM", 2)
    problem = Problem(Corpus.of(["aab", "ab", "aab", "b"]), Prior(), False)
    mean = pooled(problem, 2000, 8, memory=memory)
    assert mean == pytest.approx(exact(problem).log_evidence, abs=0.05)


def test_survivors_follow_the_weights():
    weights, rng = np.array([0.05, 0.6, 0.1, 0.25]), np.random.default_rng(0)
    parents = np.concatenate([filtering.survivors(np.log(weights), 2, rng) for _ in range(3000)])
    assert np.bincount(parents) / 6000 == pytest.approx(weights, abs=0.02)


def test_memory_is_bounded_when_every_token_opens_a_table():
    problem = Problem(Corpus.of(["ab" * 50] * 10), Prior(m1=1, m2=1e6), True)
    particle_filter(problem, np.random.default_rng(0), 1)
    tracemalloc.start()
    estimate = particle_filter(problem, np.random.default_rng(0), 500, memory=1_000_000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    sizes = estimate.traces["effective_sample_size"]
    assert peak < 2_500_000
    assert sizes[0] == pytest.approx(500)
    assert sizes[-1] < 30


@pytest.mark.parametrize("regular", [True, False])
def test_one_long_sequence_matches_the_base_measure(regular):
    """With a huge m2 no rule is reused, and only the tree's shape is left to sum over."""
    length, p, rate = (2000 if regular else 12), 0.9, 0.7
    problem = Problem(Corpus.of(["a" * length]), Prior(1e6, 1e6, p, rate), regular)
    geometric = (length - 1) * np.log(p) + np.log(1 - p)
    borel = -rate * length + np.log(rate * length / np.arange(2, length + 1)).sum()
    estimate = particle_filter(problem, np.random.default_rng(0), 10 if regular else 50_000)
    assert estimate.log_evidence == pytest.approx(geometric if regular else borel, abs=0.03)


def test_a_seed_repeats_the_run_and_its_trace():
    problem = Problem(read_corpus("example:dyck"), Prior(), False)
    first, again, other = (
        particle_filter(problem, np.random.default_rng(s), 50) for s in (1, 1, 2)
    )
    sizes = first.traces["effective_sample_size"]
    assert first == again != other
    assert len(sizes) == problem.corpus.tokens
    assert 1 <= min(sizes) < 25 < max(sizes) <= 50 + 1e-9
