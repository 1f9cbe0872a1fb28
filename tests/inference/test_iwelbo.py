"""The importance-weighted bound, against exact evidences and a conjugate model."""

import json
import math
from dataclasses import replace

import numpy as np
import pyro
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from pyro import poutine
from pyro.distributions import Normal
from scipy.stats import norm

from grammarnn import Corpus, Prior
from grammarnn.corpora.examples import LANGUAGES, generate
from grammarnn.inference.iwelbo import Weighed, imitate, train
from grammarnn.inference.pooling import pool
from grammarnn.models.greibach.bound.iwelbo import iwelbo
from grammarnn.models.greibach.bound.likelihood import Drawn, Integrated
from grammarnn.models.greibach.bound.naming import log_naming
from grammarnn.models.greibach.collapsed.chain import Chain
from grammarnn.models.greibach.collapsed.evidence import unanchored
from grammarnn.models.greibach.derivations import ABSENT, Derivations, Mode
from grammarnn.models.greibach.prior import Problem
from grammarnn.models.greibach.program import Program, Truncation
from grammarnn.models.greibach.reference.exact import exact
from grammarnn.models.greibach.reference.joint import log_joint
from grammarnn.models.greibach.search.explorer import Explorer
from grammarnn.models.sticks import seeded

LOPSIDED = Prior(m1=2.5, m2=0.4, p=0.55, rate=1.3, terminals=0.5)
both_classes = pytest.mark.parametrize("regular", [True, False])


@pytest.fixture
def rng(device):
    generator = np.random.default_rng(0)
    with seeded(generator, device):
        yield generator


def modes_of(problem, rng, count=1):
    nothing = np.full(problem.corpus.tokens, ABSENT, np.int32)
    chain = Chain(problem, Derivations(nothing, 0 * nothing), rng)
    return [Mode(chain.sweep(20), 0.0) for _ in range(count)]


def pooled(problem, modes, rng, effort, replicates, device):
    runs = [iwelbo(problem, modes, rng, device=device, effort=effort) for _ in range(replicates)]
    return pool([run.log_evidence for run in runs])[0]


def normal_model(particles):
    with pyro.plate("particles", particles):
        mean = pyro.sample("mean", Normal(0.0, 2.0))
        pyro.sample("noise", Normal(0.0, 1.0))
        pyro.sample("datum", Normal(mean, 0.5), obs=torch.tensor(3.0))


def normal_guide(parameters, particles):
    with pyro.plate("particles", particles):
        pyro.sample("mean", Normal(parameters["loc"], parameters["log_scale"].exp()))


def test_training_finds_a_conjugate_posterior_from_far_away(rng):
    parameters = {"loc": torch.tensor(-3.0), "log_scale": torch.tensor(0.5)}
    parameters = {name: value.requires_grad_() for name, value in parameters.items()}
    traces = train(normal_model, normal_guide, parameters, 4, 400, 0.1)
    assert np.mean(traces["bound"][:5]) < -10
    assert traces["bound"][-1] == pytest.approx(norm(0, 4.25**0.5).logpdf(3), abs=0.01)
    assert traces["effective_sample_size"][-1] == pytest.approx(4, abs=0.01)
    assert parameters["loc"].item() == pytest.approx(3 * 4 / 4.25, abs=0.01)
    assert parameters["log_scale"].item() == pytest.approx(-math.log(4.25) / 2, abs=0.01)


def test_imitation_is_maximum_likelihood():
    parameters = {name: torch.zeros((), requires_grad=True) for name in ("loc", "log_scale")}
    imitate(normal_guide, parameters, {"mean": torch.tensor([2.0, 8.0])}, 60)
    assert [value.item() for value in parameters.values()] == pytest.approx([5, math.log(3)], 0.01)


def test_the_cap_only_ever_lowers_and_spares_even_weights():
    even, spiked = torch.zeros(10_000), torch.zeros(10_000)
    spiked[0] = math.log(5000)
    assert Weighed(even, None).capped_bound == pytest.approx(0, abs=1e-6)
    assert Weighed(spiked, None).bound > 0.4
    assert 0 < Weighed(spiked, None).capped_bound < 0.02


@both_classes
@pytest.mark.parametrize("integrated", [True, False])
def test_named_and_listed_weights_average_to_the_evidence(regular, integrated, rng, device):
    """With the prior as the guide, any labels and any list of rules must give the evidence."""
    prior = Prior(m1=0.7, m2=1.5, p=0.6, rate=0.9, terminals=2.0)
    problem, labels = Problem(Corpus.of(["aab", "ab"]), prior, regular), np.array([0, 2, 1, 0, 1])
    listed = [(0, 0, (1,)), (1, 1, ()), (2, 0, (1,)), *([] if regular else [(0, 0, (2, 1))])]
    program = Program(prior, 2, regular=regular, listed=listed, device=device)
    with torch.no_grad():
        head = program.head(40_000 if integrated else 6000)
        if integrated:
            likelihood = Integrated(program, problem.corpus, 3, rng)(head)
        else:
            likelihood = Drawn(program, problem.corpus, Truncation(5, 9), rng)(head)
    naming = log_naming(labels, likelihood.parses.symbols, head.base.sticks)
    ratios = (likelihood.log_value + naming - exact(problem).log_evidence).exp()
    error = ratios.std().item() / math.sqrt(len(ratios))
    assert error < (0.05 if integrated else 0.2)
    assert ratios.mean().item() == pytest.approx(1, abs=3.5 * error)


@both_classes
def test_the_filter_has_the_gradient_of_its_own_likelihood(regular, rng, device):
    """Along a random direction in each site, against a central difference of the mean."""
    corpus, size = Corpus.of(["aab", "ab", "bab"]), 2000
    listed = [(0, 0, (1,)), (1, 1, ())]
    program = Program(Prior(), 2, regular=regular, listed=listed, device=device)
    filtered = Integrated(program, corpus, 12, rng)
    point = {
        "m1": [0.3],
        "m2": [-0.4],
        "arity": [[-0.5, -1.0]] if regular else [-0.3],
        "terminals": [[-0.3, -1.2]],
        "sticks": [[[-1.2, -0.3]]],
        "weights": [[[-0.5, -1.0], [-0.2, -1.6]]],
    }

    def log_mean(site, step):
        values = {name: program.full((), 0.0).new_tensor(value) for name, value in point.items()}
        direction = torch.zeros_like(values[site])
        direction.view(-1)[0] = 1
        values[site] = values[site] + step * direction
        values = {name: value.expand(size, *value.shape[1:]) for name, value in values.items()}
        values |= {name: values[name].log_softmax(-1) for name in values if values[name].dim() > 1}
        return filtered(poutine.condition(program.head, values)(size)).log_value.logsumexp(0)

    for site in point:
        step = torch.zeros((), dtype=torch.float64, device=device, requires_grad=True)
        log_mean(site, step).backward()
        difference = (log_mean(site, 0.3) - log_mean(site, -0.3)).item() / 0.6
        assert step.grad.item() == pytest.approx(difference, abs=0.1), site


def test_exact_entries(shared, rng, device):
    for entry in json.loads((shared / "evidence.json").read_text())["exact"]:
        corpus = Corpus.of(text.split() for text in entry["corpus"])
        for name in ("regular", "context_free"):
            problem = Problem(corpus, Prior.of(entry["prior"]), name == "regular")
            found = pooled(problem, modes_of(problem, rng, 3), rng, 0.1, 3, device)
            assert -0.3 < found - entry[name] < 0.05, (entry, name)


@settings(max_examples=8)
@given(
    texts=st.lists(st.text("aab", min_size=1, max_size=3), min_size=1, max_size=3),
    prior=st.sampled_from([Prior(), replace(LOPSIDED, m2=None), Prior(m1=30.0, m2=1e-4)]),
    regular=st.booleans(),
)
def test_random_tiny_corpora_with_hyperparameters_integrated(texts, prior, regular, device):
    problem, rng = Problem(Corpus.of(texts), prior, regular), np.random.default_rng(0)
    estimate = iwelbo(problem, modes_of(problem, rng, 2), rng, device=device, effort=0.2)
    assert -0.3 < estimate.log_evidence - exact(problem).log_evidence < 0.12


def test_every_order_of_the_sticks_is_counted_once(rng, device):
    """Nearly all the posterior is on the generating derivations. Their 6! orders are 6.6 nats."""
    corpus, *columns = generate(LANGUAGES["reber"], 100, 0)
    problem, mode = Problem(corpus, Prior(), True), Mode(Derivations(*columns), 0.0)
    renamed = Derivations(np.where(columns[0] > 0, 9 - columns[0], 0), columns[1])
    modes = [mode, Mode(renamed, 0.0)]
    estimate = iwelbo(problem, modes, rng, device=device, effort=0.4)
    assert estimate.log_evidence == pytest.approx(log_joint(problem, mode.derivations), abs=0.3)
    assert 0 < estimate.truncated_mass <= 3e-3
    assert len(estimate.traces["bound"]) == len(estimate.traces["effective_sample_size"]) > 5


def test_separate_modes_add_up(rng, device):
    """The strings nest in two ways, between which no chain moves."""
    corpus = Corpus.of(["abc"] * 40)
    problem = Problem(corpus, Prior(m1=1.0, m2=0.01, rate=1.4, terminals="uniform"), False)
    symbols = np.tile(np.array([0, 1, 2], np.int32), 40)
    ways = [Derivations(symbols, np.tile(np.int32(way), 40)) for way in ([1, 1, 0], [2, 0, 0])]
    joints = [log_joint(problem, way) for way in ways]
    estimate = iwelbo(problem, [Mode(way, 0.0) for way in ways], rng, device=device)
    assert np.logaddexp(*joints) > max(joints) + 0.3
    assert estimate.log_evidence == pytest.approx(np.logaddexp(*joints), abs=0.12)


def test_a_regular_grammar_of_a_recursive_language_agrees_with_smc(rng, device):
    problem = Problem(generate(LANGUAGES["dyck"], 12, 3).corpus, LOPSIDED, True)
    wanted = unanchored(problem, 8000, rng).log_evidence
    explorer = Explorer(problem, rng)
    explorer.restart(2e8)
    assert -1.5 < pooled(problem, explorer.modes(), rng, 0.5, 4, device) - wanted < 0.5


@pytest.mark.parametrize("texts", [["ab"] * 30, ["aab", "ba", "b"]])
@both_classes
def test_runs_repeat_and_touch_no_global_state(texts, regular, device):
    problem, state = Problem(Corpus.of(texts), Prior(), regular), torch.get_rng_state()
    modes = modes_of(problem, np.random.default_rng(0))
    torch.set_default_device("meta")
    try:
        first, again, other = (
            iwelbo(problem, modes, np.random.default_rng(seed), device=device, effort=0.02)
            for seed in (1, 1, 2)
        )
    finally:
        torch.set_default_device(None)
    assert first == again != other
    assert state.equal(torch.get_rng_state())
    assert not list(pyro.get_param_store().keys())


def test_a_poor_mode_is_outbid_by_a_guide_that_lists_nothing(rng, device):
    """With so small an m2 no chain leaves the one-state automaton, whose joint is far too low."""
    corpus = Corpus.of(["abab", "ab", "ababab"] * 8)
    problem = Problem(corpus, Prior(m1=1.0, m2=1e-6, p=0.8, terminals="uniform"), True)
    symbols, arities = np.ones(corpus.tokens, np.int32), np.ones(corpus.tokens, np.int32)
    symbols[corpus.strings.starts[:-1]] = arities[corpus.strings.starts[1:] - 1] = 0
    mode = Mode(Derivations(symbols, arities), 0.0)
    estimate = iwelbo(problem, [mode], rng, device=device, effort=0.3)
    assert estimate.log_evidence > log_joint(problem, mode.derivations) + 10
