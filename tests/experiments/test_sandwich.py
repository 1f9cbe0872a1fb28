"""Both bounds against exact values, and every move against exact posterior samples."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax

from grammarnn.errors import InputError
from grammarnn.inference.conditional import conditional_parents
from grammarnn.models.greibach.bidirectional.prefixes import workspace
from grammarnn.models.greibach.bidirectional.reversible import move
from grammarnn.models.greibach.bidirectional.sandwich import (
    exact_seating,
    run_steps,
    sandwich,
    schedule,
)
from grammarnn.models.greibach.collapsed.filter import particle_filter
from grammarnn.models.greibach.collapsed.hyperparameters import pins_of
from grammarnn.models.greibach.collapsed.seating import read_out
from grammarnn.models.greibach.derivations import Derivations, rule_counts
from grammarnn.models.greibach.predictive import urns
from grammarnn.models.greibach.predictive.urns import prior_corpus
from grammarnn.models.greibach.prior import Prior
from grammarnn.models.greibach.reference.exact import exact

LOPSIDED = Prior(m1=2.0, m2=0.7, p=0.7, rate=1.1, terminals=0.6)
classes = pytest.mark.parametrize("regular", [True, False])


def tiny(prior, regular, rng):
    return prior_corpus(prior, regular, rng, strings=2, alphabet=2, least_mean=3.5, longest=5)


@classes
@pytest.mark.parametrize("prior", [Prior(), LOPSIDED])
def test_the_sandwich_closes_on_the_exact_evidence(prior, regular):
    rng = np.random.default_rng(0)
    simulated = tiny(prior, regular, rng)
    truth, bounds = exact(simulated.problem).log_evidence, sandwich(simulated, 1e5, rng)
    assert [bounds.lower, bounds.upper] == pytest.approx([truth, truth], abs=0.4)


@classes
@pytest.mark.parametrize("growth", [0.0, 1.0])
def test_many_particles_find_the_exact_evidence_with_any_steps(regular, growth):
    rng = np.random.default_rng(1)
    simulated = tiny(LOPSIDED, regular, rng)
    steps = schedule(simulated.problem, 10, growth)
    found = [run_steps(simulated, steps, 2000, rng, upper=upper) for upper in (False, True) * 2]
    assert np.mean(found) == pytest.approx(exact(simulated.problem).log_evidence, abs=0.05)


@classes
def test_strings_that_need_windows_agree_with_the_word_filter(regular):
    rng, prior = np.random.default_rng(6), Prior(m1=1.0, m2=3.0, p=0.9, rate=0.9)
    drawn = prior_corpus(prior, regular, rng, strings=2, alphabet=3, least_mean=13, longest=18)
    steps = schedule(drawn.problem, 60, 0.3)
    found = [run_steps(drawn, steps, 800, rng, upper=upper) for upper in (False, True)]
    expected = particle_filter(drawn.problem, rng, 30_000).log_evidence
    assert np.mean(found) == pytest.approx(expected, abs=0.25)


@classes
def test_few_particles_err_low_forwards_and_high_backwards_but_without_bias(regular):
    """The mean estimate is the evidence forwards; backwards the same holds of reciprocals."""
    rng, known, errors = np.random.default_rng(2), {}, []
    prior = Prior(m1=2.0, m2=0.7, p=0.7, rate=1.0, terminals="uniform")
    for _ in range(400):
        drawn = prior_corpus(prior, regular, rng, strings=2, alphabet=2, least_mean=2.5, longest=3)
        problem = drawn.problem
        if problem not in known:
            known[problem] = exact(problem).log_evidence
        steps = schedule(problem, 12, 1.0)
        errors.append([run_steps(drawn, steps, 2, rng, upper=u) - known[problem] for u in (0, 1)])
    low, high = np.transpose(errors)
    assert low.mean() < -0.03 < 0.03 < high.mean()
    assert np.exp(low).mean() == pytest.approx(1, abs=0.1)
    assert np.exp(-high).mean() == pytest.approx(1, abs=0.1)


def features(simulated, population):
    tokens = simulated.problem.corpus.tokens
    derivations = Derivations(*(column[:tokens] for column in read_out(population, 0)))
    counts = rule_counts(simulated.problem.corpus.strings, derivations)
    return [
        len(set(derivations.symbols)),
        len(counts),
        max(counts.values()),
        sum(left in right for left, _, right in counts),
        (derivations.arities > 1).sum(),
        population.tables.symbols["mass"].max(),
        *np.log([*population.hyper[0, 0]]),
    ]


@classes
@pytest.mark.parametrize("prior", [Prior(), LOPSIDED])
def test_moves_leave_the_exact_posterior_as_it_is(prior, regular):
    rng, changes = np.random.default_rng(3), []
    for _ in range(400):
        drawn = prior_corpus(prior, regular, rng, strings=4, alphabet=2, least_mean=4, longest=12)
        problem, population = drawn.problem, exact_seating(drawn, 64, rng)
        work = workspace(problem.corpus.strings, pins_of(problem), 200)
        before = features(drawn, population)
        move(population, np.zeros(1, np.int64), work, problem.corpus.tokens, 300, rng)
        changes.append(np.subtract(features(drawn, population), before))
    spread = np.std(changes, axis=0)
    assert spread[:4].min() > 0.5
    assert (abs(np.mean(changes, axis=0)) <= 3.5 * spread / np.sqrt(len(changes))).all()


@given(st.lists(st.floats(-800, 5), min_size=2, max_size=8), st.integers(0, 99))
def test_the_held_particle_survives_and_parents_are_their_own_parents(log_weights, seed):
    parents = conditional_parents(np.array(log_weights), np.random.default_rng(seed))
    assert parents[0] == 0
    assert (parents[parents] == parents).all()


def test_conditional_resampling_is_tilted_by_the_held_particles_offspring():
    rng, log_weights = np.random.default_rng(4), np.log([0.3, 0.05, 0.45, 0.2])
    draws = Counter(int((conditional_parents(log_weights, rng) == 0).sum()) for _ in range(2000))
    expected = 4 * softmax(log_weights)[0]  # 1.2: two offspring a fifth of the time, untilted
    assert draws[2] / 2000 == pytest.approx(2 * 0.2 / expected, abs=0.035)


def test_a_drawn_corpus_passes_its_test_or_is_refused(monkeypatch):
    rng, sizes = np.random.default_rng(5), {"strings": 30, "alphabet": 12, "longest": 20}
    corpus = prior_corpus(Prior(), False, rng, least_mean=6, **sizes).problem.corpus
    assert (len(corpus.sequences), len(corpus.alphabet)) == (30, 12)
    assert corpus.tokens >= 180
    assert max(map(len, corpus.sequences)) <= 20
    monkeypatch.setattr(urns, "MOST_ATTEMPTS", 20)
    with pytest.raises(InputError, match="mean length of 21"):
        prior_corpus(Prior(), True, rng, least_mean=21, **sizes)
