"""The Pyro program, against closed forms and against the restaurant process run literally."""

import math
import random
from collections import Counter, defaultdict

import numpy as np
import pyro
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from pyro import poutine
from scipy import stats

from grammarnn.charts.greibach import inside
from grammarnn.corpora.corpus import Corpus
from grammarnn.models.greibach.generation import generate
from grammarnn.models.greibach.prior import LOG_CONCENTRATION_SCALE, Prior
from grammarnn.models.greibach.program import Program, Truncation
from grammarnn.models.sticks import LogDirichlet, LogGamma, Picks, seeded

LOPSIDED = Prior(m1=1.6, m2=0.6, p=0.55, rate=0.9, terminals=0.5)
LISTED = [(0, 0, ()), (0, 0, (1,)), (0, 1, (2,)), (1, 1, ()), (1, 0, ()), (2, 0, (1,))]


def tensor(values, device="cpu"):
    return torch.tensor(values, dtype=torch.float64, device=device)


@pytest.fixture
def rng(device):
    generator = np.random.default_rng(0)
    with seeded(generator, device):
        yield generator


@pytest.mark.parametrize("shape", [0.02, 0.7, 30.0])
def test_log_gamma_matches_scipy(shape, rng, device):
    ours, theirs = LogGamma(*tensor([shape, 3.0], device)), stats.loggamma(shape, loc=-math.log(3))
    draws = ours.sample((4000,))
    assert stats.kstest(draws.cpu(), theirs.cdf).pvalue > 1e-3
    np.testing.assert_allclose(ours.log_prob(draws).cpu(), theirs.logpdf(draws.cpu()))


def test_a_dirichlet_of_tiny_concentrations_picks_corners_in_proportion(rng, device):
    concentration = tensor([1e-7, 5.0, 3e-7, 6e-7], device).requires_grad_()
    dirichlet = LogDirichlet(concentration, torch.tensor([True, False, True, True], device=device))
    draws = dirichlet.rsample((4000,))
    corners = draws.argmax(-1).bincount().cpu()[[0, 2, 3]]
    assert stats.chisquare(corners, [400, 1200, 2400]).pvalue > 1e-3
    assert draws.amax(-1).median() == 0
    dirichlet.log_prob(draws).sum().backward()
    assert concentration.grad.isfinite().all()


@given(st.lists(st.floats(0.2, 40), min_size=2, max_size=5))
def test_dirichlet_density_is_in_log_coordinates(concentration):
    point = np.arange(1.0, 1 + len(concentration))
    point /= point.sum()
    present = torch.tensor([*[True] * len(point), False])
    ours = LogDirichlet(tensor([*concentration, 2.0]), present).log_prob(tensor([*point, 0]).log())
    wanted = stats.dirichlet(concentration).logpdf(point) + np.log(point).sum()
    assert ours.item() == pytest.approx(wanted)


def test_picks_follow_each_row_of_weights(rng, device):
    weights = tensor([[0.0, 0.1, 0.9], [0.7, 0.3, 0.0]], device)
    picks = Picks(weights.log(), (50, 40))
    draws = picks.sample()
    counts = torch.stack([row.flatten().bincount(minlength=3) for row in draws])
    torch.testing.assert_close(counts.double() / 2000, weights, atol=0.03, rtol=0)
    torch.testing.assert_close(picks.log_prob(draws), torch.xlogy(counts, weights).sum(-1))


def collapsed_pair(prior, regular, longest, rng):
    """Two strings from one grammar that is never drawn: rules and symbols are reused from urns."""
    m1, m2 = (m or math.exp(rng.gauss(0, LOG_CONCENTRATION_SCALE)) for m in (prior.m1, prior.m2))
    p, rate = prior.p or rng.random(), prior.rate or rng.expovariate(1)
    atoms, terminals, rules = [], [], defaultdict(list)

    def urn(earlier, weight, new):
        reuse = rng.random() * (len(earlier) + weight) < len(earlier)
        earlier.append(rng.choice(earlier) if reuse else new())
        return earlier[-1]

    def new_rule():
        arity, clock = int(regular and rng.random() < p), rng.expovariate(1)
        while not regular and clock < rate:
            arity, clock = arity + 1, clock + rng.expovariate(1)
        weight = 1e99 if prior.terminals == "uniform" else 2 * prior.terminals
        terminal = urn(terminals, weight, lambda: rng.randrange(2))
        return terminal, [urn(atoms, m1, object) for _ in range(arity)]

    def string():
        tokens, stack = (), ["start"]
        while stack and len(tokens) < longest:
            terminal, children = urn(rules[stack[0]], m2, new_rule)
            tokens, stack = (*tokens, terminal), children + stack[1:]
        return None if stack else tokens

    return string(), string()


@pytest.mark.parametrize(
    ("prior", "regular", "listed", "sticks"),
    [
        (LOPSIDED, True, LISTED, (11, 7)),
        (LOPSIDED, False, [*LISTED, (0, 1, (1, 1))], (11, 7)),
        (Prior(m1=0.4, m2=1.5, p=0.7, rate=0.5, terminals="uniform"), False, [], (5, 11)),
        (Prior(m2=0.1), True, [], (48, 3)),
        (Prior(m1=0.1), False, LISTED, (1, 48)),
    ],
)
def test_sticks_and_restaurants_generate_the_same_pairs_of_strings(
    prior, regular, listed, sticks, rng, device
):
    program = Program(prior, 2, regular=regular, listed=listed, device=device)
    truncation = Truncation(*sticks)
    ours, python = Counter(), random.Random(0)
    for _ in range(12):
        ours.update(map(tuple, generate(program(500, truncation).grammars, 2, rng, longest=3)))
    theirs = Counter(collapsed_pair(prior, regular, 3, python) for _ in range(40_000))
    common = [pair for pair in theirs if theirs[pair] + ours[pair] >= 100]
    table = np.array([[side[pair] for pair in common] for side in (ours, theirs)])
    table = np.column_stack([table, [ours.total(), theirs.total()] - table.sum(1)])
    assert len(common) > 20
    assert stats.chi2_contingency(table).pvalue > 1e-3


def test_the_weights_of_a_left_side_sum_to_what_truncation_leaves(rng, device):
    program = Program(
        Prior(m1=1e-6, m2=3.0, rate=1.0), 2, regular=False, listed=[(0, 0, (1,))], device=device
    )
    _, grammars, left_out = program(50, Truncation(0, 3))
    kept = grammars.log_weights.exp().sum(-1) / 2
    torch.testing.assert_close(kept + left_out[:, 1], torch.ones_like(kept))
    assert left_out[:, 1].mean() > 0.2


def test_truncation_grows_with_the_concentrations(rng, device):
    program = Program(Prior(m1=6.0, m2=0.1), 2, regular=True, device=device)
    truncation = program.adapted()
    assert truncation == (64, 4)
    left_out = program(4000, Truncation(5, 1)).left_out.mean(0)
    tail = (6 / 7) ** 5
    assert left_out.tolist() == pytest.approx([tail, (1 - tail / 2) / 11], rel=0.08)


def test_fifty_non_terminals_at_arity_five(rng, device):
    listed = [(0, 0, (50, 49, 3, 2, 1)), *((symbol, 1, ()) for symbol in (50, 49, 3, 2, 1))]
    program = Program(
        Prior(m1=20.0, m2=1.0, rate=5.0), 2, regular=False, listed=listed, device=device
    )
    with poutine.trace() as recorder:
        _, grammars, _ = program(2, Truncation(4, 8))
    assert max(site["value"].numel() for site in recorder.trace.nodes.values()) < 50_000
    results = inside(grammars, Corpus.of(["abbbbb"]).strings)[:, 0]
    assert (results >= grammars.log_weights[:, :6].sum(-1) * (1 + 1e-9)).all()
    assert results.isfinite().all()


@pytest.mark.parametrize("regular", [True, False])
def test_draws_repeat_and_touch_no_global_state(regular, device):
    state, draws = torch.get_rng_state(), []
    for seed in (1, 1, 2):
        with torch.device("meta"), seeded(np.random.default_rng(seed), device):
            program = Program(Prior(), 3, regular=regular, listed=LISTED, device=device)
            trace = poutine.trace(program).get_trace(3, Truncation())
            draws.append(trace.nodes["_RETURN"]["value"].grammars.log_weights)
            assert trace.log_prob_sum().isfinite()
    assert draws[0].equal(draws[1])
    assert not draws[0].equal(draws[2])
    assert state.equal(torch.get_rng_state())
    assert not list(pyro.get_param_store().keys())


@pytest.mark.parametrize(
    "listed", [[(0, 0, ())] * 2, [(0, 2, ())], [(0, 0, (1, 1))], [(1, 0, (0,))]]
)
def test_a_list_outside_the_model_is_refused(listed):
    with pytest.raises(ValueError, match="listed"):
        Program(Prior(), 2, regular=True, listed=listed)


def test_a_listed_rule_has_its_share_of_the_base_measure():
    program = Program(LOPSIDED, 2, regular=False, listed=[(0, 1, (2, 1, 2)), (0, 0, ())])
    given = {"terminals": [[0.2, 0.8]], "sticks": [[[0.3, 0.7], [0.6, 0.4]]]}
    head = poutine.condition(program.head, {k: tensor(v).log() for k, v in given.items()})(1)
    none, three = stats.poisson(0.9).pmf([0, 3]) * [0.2, 0.8 * 0.3 * 0.42**2]
    wanted = 0.6 * np.array([1 - none - three, none, three])
    np.testing.assert_allclose(head.concentrations[0, 0], wanted)
