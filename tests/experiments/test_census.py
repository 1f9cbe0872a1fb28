"""The prior study's figures against the exact analysis, the urn process and closed forms."""

import math

import numpy as np
import pytest
from scipy.stats import poisson

from grammarnn import analyze
from grammarnn.corpora.corpus import Corpus
from grammarnn.corpora.examples import LANGUAGES, generate
from grammarnn.models.greibach.collapsed.hyperparameters import Pins
from grammarnn.models.greibach.derivations import Derivations
from grammarnn.models.greibach.predictive import census
from grammarnn.models.greibach.predictive.arities import (
    at_most_one,
    posterior_all_pass,
    prior_all_pass,
)
from grammarnn.models.greibach.predictive.posterior import Posterior
from grammarnn.models.greibach.predictive.simulation import restaurants_of, simulate
from grammarnn.models.greibach.predictive.skeletons import (
    draw_skeleton,
    extinction,
    length_chances,
    posterior_skeleton,
)
from grammarnn.models.greibach.prior import Prior, Problem

LOPSIDED = Prior(m1=0.7, m2=2.0, p=0.65, rate=0.9)
classes = pytest.mark.parametrize("regular", [True, False])


def as_text(skeleton):
    stops, starts, weights, bodies, heads, tails = (field.tolist() for field in skeleton)

    def body(row):
        pair = row - len(stops)
        return f"N{row}" if pair < 0 else f"N{heads[pair]} {body(tails[pair])}"

    lines = []
    for left, stop in enumerate(stops):
        rights = {"": stop}
        for rule in range(starts[left], starts[left + 1]):
            rights[body(bodies[rule])] = rights.get(body(bodies[rule]), 0) + weights[rule]
        lines += [f"N{left} -> 'a' {right} [{weight:.18f}]" for right, weight in rights.items()]
    return "\n".join(lines)


def test_lengths_and_extinction_equal_the_exact_analysis():
    rng, found, pins = np.random.default_rng(0), [], Pins(False, 0.5, 1.0, 1.3, 1.0)
    for _ in range(8):
        skeleton, chances = draw_skeleton(pins, np.zeros(0), rng), np.zeros(13)
        found.append(extinction(skeleton, length_chances(skeleton, chances)))
        result = analyze(as_text(skeleton), lengths=12).to_json()
        assert found[-1] == pytest.approx(result["termination_probability"], abs=1e-8)
        expected = np.array(result["length_distribution"][1:]) * found[-1]
        assert chances[:-1] == pytest.approx(expected, abs=1e-9)
        assert chances.sum() == pytest.approx(1)
    assert min(found) < 0.5 < 0.999 < max(found)


@classes
def test_simulated_lengths_agree_with_their_own_grammar_and_not_with_another(regular):
    taken = census.prior_census(LOPSIDED, regular, 300, 3000, np.random.default_rng(1))
    assert census.agreement(taken).min() > 0.01 / 300
    assert np.median(census.agreement(taken._replace(counts=taken.counts[::-1].copy()))) < 1e-6
    assert (taken.extinction >= census.summarise(taken.chances).ended - 1e-12).all()


@classes
def test_the_sticks_give_the_lengths_of_the_urn_process(regular):
    rng = np.random.default_rng(2)
    plain = census.plain_counts(LOPSIDED, regular, 2500, 4, rng) / 4
    exact = census.prior_census(LOPSIDED, regular, 10_000, 4, rng)

    def features(table):  # the last shows how much one grammar's strings are alike
        shares = table.cumsum(1)[:, [0, 1, 3, 9, 99]]
        return np.c_[shares, (table**2).sum(1)]

    ours, theirs = features(exact.counts / 4), features(plain)
    errors = np.sqrt(ours.var(0) / len(ours) + theirs.var(0) / len(theirs))
    assert (abs(ours.mean(0) - theirs.mean(0)) < 3.5 * errors).all()


@pytest.mark.parametrize(
    ("regular", "symbols", "arities"),
    [(True, [0, 1, 2, 1, 0], [1, 1, 1, 0, 0]), (False, [0, 1, 2, 1, 0], [3, 0, 0, 0, 0])],
)
def test_posterior_grammars_give_the_lengths_of_the_urns_that_follow_the_data(
    regular, symbols, arities
):
    rng, draw = np.random.default_rng(5), Derivations(*np.array([symbols, arities], np.int32))
    posterior = Posterior(Problem(Corpus.of(["abab", "a"]), LOPSIDED, regular), [draw])
    seated, exact = restaurants_of(posterior.seating(draw, rng), regular), np.zeros((1000, 9))
    for chances in exact:
        length_chances(posterior_skeleton(seated, rng), chances)
    firsts = [simulate(seated, 1, 8, rng).attempts[0] for _ in range(6000)]
    assert exact.mean(0) == pytest.approx(np.roll(np.bincount(firsts), -1) / 6000, abs=0.025)


def test_a_summary_is_given_that_the_string_is_short():
    summary = census.summarise(np.array([[1, 0, 3, 4], [0, 0, 0, 5]]))
    assert [column[0] for column in summary] == [2.5, 0.75, 3, 0.5]
    assert np.isnan(summary.mean[1])
    assert summary.ended[1] == 0


@pytest.mark.parametrize(
    ("m2", "rate", "uses"),
    [(1, 0.4, []), (10, 0.9, []), (0.3, 2.5, [3, 50, 1]), (1, 1, [300, 5, 280, 4])],
)
def test_the_chance_of_a_low_mean_arity_matches_dirichlet_draws(m2, rate, uses):
    shapes = m2 * poisson.pmf(np.arange(16), rate)
    shapes[: len(uses)] += uses
    means = np.random.default_rng(3).dirichlet(shapes, 40_000) @ (np.arange(16) - 1)
    assert at_most_one(m2, rate, uses) == pytest.approx(np.mean(means <= 0), abs=0.008)


def test_a_single_rule_passes_when_it_stops_among_those_that_do_not_chain():
    stopping = math.exp(-0.8)
    assert at_most_one(1e-6, 0.8) == pytest.approx(stopping / (1 - 0.8 * stopping), abs=1e-5)
    assert prior_all_pass(1, 0.4, [0, 3]) == pytest.approx(at_most_one(1, 0.4) ** np.array([1, 4]))


@pytest.mark.parametrize(("language", "passes"), [("anbn", 0), ("abn", 1)])
def test_the_posterior_has_the_lengths_and_arities_of_its_language(language, passes):
    corpus, symbols, arities = generate(LANGUAGES[language], 100, 0)
    posterior = Posterior(Problem(corpus, Prior(), False), [Derivations(symbols, arities)] * 4)
    rng = np.random.default_rng(4)
    taken = census.posterior_census(posterior, 40, 200, rng)
    summary = census.summarise(taken.chances)
    assert taken.extinction.mean() > 0.99
    assert summary.mean.mean() == pytest.approx(corpus.tokens / 100, rel=0.08)
    chances = posterior_all_pass(posterior, [0, 1, 1000], rng)
    assert (chances[0] > 0.3, chances[2] < 1e-6) == (passes, True)
