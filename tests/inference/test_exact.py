"""The exact references, against each other and against the restaurant process run literally."""

import json
import math
import random
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logsumexp, roots_hermitenorm

from grammarnn import Corpus, InputError, Prior, read_corpus
from grammarnn.corpora.examples import LANGUAGES, generate
from grammarnn.models.greibach.derivations import Derivations
from grammarnn.models.greibach.prior import Problem
from grammarnn.models.greibach.reference.exact import check_size, exact
from grammarnn.models.greibach.reference.joint import log_joint
from tests.inference.tiny import corpora, every_derivation, priors

LOPSIDED = Prior(m1=2.5, m2=0.4, p=0.55, rate=1.3, terminals=0.5)
both_classes = pytest.mark.parametrize("regular", [True, False])


def every_history(problem):
    """The evidence under a pinned prior, one customer at a time, with nothing merged."""
    prior, size = problem.prior, len(problem.corpus.alphabet)

    def right_sides(arity, drawn):
        if not arity:
            yield 1.0, ()
            return
        for symbol in range(1, max(drawn, default=0) + 2):
            chance = (drawn.count(symbol) or prior.m1) / (len(drawn) + prior.m1)
            for rest, right in right_sides(arity - 1, [*drawn, symbol]):
                yield chance * rest, (symbol, *right)

    def go(strings, stack, customers, tables):
        if not strings or not strings[0] or not stack:
            done = not strings or not (strings[0] or stack)
            return done and (go(strings[1:], (0,), customers, tables) if strings else 1.0)
        token, rest = strings[0][0], (strings[0][1:], *strings[1:])
        here = [rule for rule in customers if rule[0] == stack[0]]
        options = [(1.0, rule[2], []) for rule in here if rule[1] == token]
        mu = 1 / size
        if prior.terminals != "uniform":
            served = sum(rule[1] == token for rule in tables)
            mu = (served + prior.terminals) / (len(tables) + size * prior.terminals)
        for arity in range(2 if problem.regular else len(strings[0])):
            poisson = math.exp(-prior.rate) * prior.rate**arity / math.factorial(arity)
            shape = (1 - prior.p, prior.p)[arity] if problem.regular else poisson
            for chance, right in right_sides(arity, [k for rule in tables for k in rule[2]]):
                options.append((prior.m2 * mu * shape * chance, right, [(stack[0], token, right)]))
        return sum(
            weight
            * go(rest, right + stack[1:], [*customers, (stack[0], token, right)], tables + new)
            for weight, right, new in options
        ) / (len(here) + prior.m2)

    return math.log(go(problem.corpus.sequences, (0,), [], []))


def test_published_values(shared):
    for entry in json.loads((shared / "evidence.json").read_text())["exact"]:
        for name, regular in (("regular", True), ("context_free", False)):
            problem = Problem(read_corpus(entry["corpus"]), Prior.of(entry["prior"]), regular)
            assert exact(problem).log_evidence == pytest.approx(entry[name], abs=1e-8)


@given(st.builds(Problem, corpora, priors(free=False), st.booleans()))
def test_equals_the_sum_over_histories(problem):
    assert exact(problem).log_evidence == pytest.approx(every_history(problem), abs=1e-10)


@both_classes
@pytest.mark.parametrize("strings", [["aab", "aab"], ["a", "a", "b", "a", "ab"], ["aaaaa"]])
def test_repeats_are_counted(strings, regular):
    problem = Problem(Corpus.of(strings), LOPSIDED, regular)
    assert exact(problem).log_evidence == pytest.approx(every_history(problem), abs=1e-10)


def hyperprior(key):
    """Gaussian quadrature nodes, and weights that sum to one."""
    if key == "p":
        nodes, weights = np.polynomial.legendre.leggauss(8)
        return (nodes + 1) / 2, weights / 2
    if key == "rate":
        nodes, weights = np.polynomial.legendre.leggauss(40)
        return 8 * (nodes + 1), 8 * weights * np.exp(-8 * (nodes + 1))
    nodes, weights = roots_hermitenorm(60)
    return np.exp(1.5 * nodes).clip(1e-6, 1e6), weights / weights.sum()


@pytest.mark.parametrize("key", ["m1", "m2", "p", "rate"])
def test_a_free_hyperparameter_averages_the_pinned_evidence(key):
    def evidence(value):
        prior = replace(LOPSIDED, **{key: value})
        return exact(Problem(Corpus.of(["aab", "ab", "b"]), prior, key == "p")).log_evidence

    nodes, weights = hyperprior(key)
    average = logsumexp([evidence(node) for node in nodes], b=weights)
    assert evidence(None) == pytest.approx(average, abs=1e-6)


def simulate(regular, strings, rng):
    """Whether a grammar drawn under the default hyperpriors generates these strings first."""
    m1, m2 = rng.lognormvariate(0, 1.5), rng.lognormvariate(0, 1.5)
    p, rate, mu = rng.random(), rng.expovariate(1), rng.random()
    drawn, uses = [], {}

    def polya(urn, concentration, fresh):
        old = rng.random() * (len(urn) + concentration) < len(urn)
        urn.append(rng.choice(urn) if old else fresh())
        return urn[-1]

    def new_rule():
        arity = int(regular and rng.random() < p)
        elapsed = 0.0
        while not regular and (elapsed := elapsed + rng.expovariate(1)) < rate:
            arity += 1
        return "ab"[rng.random() < mu], [polya(drawn, m1, object) for _ in range(arity)]

    for string in strings:
        stack = ["start"]
        for token in string:
            if not stack:
                return False
            emitted, right = polya(uses.setdefault(stack[0], []), m2, new_rule)
            if emitted != token:
                return False
            stack = right + stack[1:]
        if stack:
            return False
    return True


@both_classes
@pytest.mark.parametrize("strings", [["aaa"], ["ab", "ab"], ["a", "b", "a"]])
def test_default_hyperpriors_against_forward_simulation(strings, regular):
    rng, draws = random.Random(0), 100_000
    corpus = Corpus(tuple(map(tuple, strings)), ("a", "b"))
    expected = draws * math.exp(exact(Problem(corpus, Prior(), regular)).log_evidence)
    hits = sum(simulate(regular, strings, rng) for _ in range(draws))
    assert expected > 500
    assert abs(hits - expected) < 4 * math.sqrt(expected)


@both_classes
@pytest.mark.parametrize("strings", [["ab" * 1000], ["a"] * 1000, ["a" * 14], ["ab"] * 12])
def test_large_corpora_are_refused(strings, regular):
    for function in (check_size, exact):
        with pytest.raises(InputError, match="too large for the exact estimator"):
            function(Problem(Corpus.of(strings), Prior(), regular))


@given(st.builds(Problem, corpora, priors(free=True), st.booleans()))
def test_joints_sum_to_the_evidence(problem):
    joints = [log_joint(problem, derivations) for derivations in every_derivation(problem.corpus)]
    assert logsumexp(joints) == pytest.approx(exact(problem).log_evidence, abs=1e-7)


@given(st.sampled_from(sorted(LANGUAGES)), st.integers(0, 99), priors(free=True), st.booleans())
def test_the_bound_is_just_below_the_joint(name, seed, prior, regular):
    corpus, *columns = generate(LANGUAGES[name], 3, seed)
    derivations = Derivations(*columns)
    problem = Problem(corpus, prior, regular and derivations.arities.max() < 2)
    joint, bound = log_joint(problem, derivations), log_joint(problem, derivations, listed=0)
    assert joint - 0.25 < bound <= joint + 1e-9


@pytest.mark.parametrize("prior", [Prior(), LOPSIDED, Prior(m2=30)])
def test_the_bound_is_tight_for_rules_used_many_times(prior):
    corpus, *columns = generate({"S": {"a X X": 1}, "X": {"b": 1}}, 150, 0)
    problem, derivations = Problem(corpus, prior, False), Derivations(*columns)
    assert 0 < log_joint(problem, derivations) - log_joint(problem, derivations, listed=0) < 0.3


@pytest.mark.parametrize(
    ("symbols", "arities"),
    [([0, 1, 0], [0, 1, 0]), ([0, 1, 0], [2, 0, 0]), ([0, 0, 0], [1, 0, 0]), ([0, 1], [1, 0])],
)
def test_what_is_not_a_derivation_is_refused(symbols, arities):
    problem = Problem(Corpus.of(["ab", "a"]), LOPSIDED, False)
    with pytest.raises(ValueError, match=r"token|tree"):
        log_joint(problem, Derivations(np.array(symbols), np.array(arities)))
