"""The sampler, SMC and the importance-weighted bound, against exhaustive enumeration."""

import math
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import torch

from experiments import fragment_enumeration as enumeration
from grammarnn import morphology, read_trees
from grammarnn.inference import iwelbo, smc
from grammarnn.inference.resampling import log_mean
from grammarnn.models.morphology import candidates, variational
from grammarnn.models.morphology.chain import Chain, Particles
from grammarnn.models.morphology.forest import Bank
from grammarnn.models.morphology.prior import MorphologyPrior
from grammarnn.models.morphology.program import StickProgram
from grammarnn.models.morphology.truncation import Truncation
from grammarnn.models.sticks import seeded

RECURSIVE = {"(N (N (N a) -er) -er)": 3, "(N (N a) -er)": 1, "(N a)": 4}
COMPOUNDS = {"(N (N a) (N a))": 3, "(N (V b) -s (N a))": 1, "(V b)": 5}
CHAINS = {"(N (A (V b) -able) -ity)": 1, "(N (A (V c) -able) -ity)": 3, "(V b)": 2}
LOPSIDED = MorphologyPrior(0.3, 1.5, 0.7, 0.8, 2.0)
CASES = {
    "recursive": (RECURSIVE, LOPSIDED),
    "compounds": (COMPOUNDS, LOPSIDED),
    "chains": (CHAINS, MorphologyPrior(0.0, 0.6, 2.0, 3.0, 0.5)),
    "defaults": (RECURSIVE, MorphologyPrior()),
    "adaptor": (RECURSIVE, replace(LOPSIDED, open=0)),
    "inferred": (COMPOUNDS, replace(LOPSIDED, discount=None, concentration=None)),
}


def case(name, **options):
    bank, prior = Bank(read_trees(CASES[name][0])), CASES[name][1]
    return bank, prior, enumeration.enumerate_states(bank.trees, bank.counts, prior, **options)


def state_of(chain):
    tables = chain.analyses.table.tolist()
    return tuple(map(tables.index, tables)), tuple(map(bool, chain.analyses.role))


def sampler_distance(name, sweeps):
    """Total variation from the exact posterior, and what as many independent draws would give."""
    bank, prior, states = case(name)
    rng, seen = np.random.default_rng(1), Counter()
    chain = Chain(bank, prior, rng)
    chain.extend(len(bank.trees))
    for _ in range(sweeps):
        chain.sweep()
        state = state_of(chain)
        if state not in seen and prior.discount is not None:
            assert chain.log_joint() == pytest.approx(math.log(states[state]), abs=1e-9)
        seen[state] += 1
    assert seen.keys() <= states.keys()
    exact = np.array(list(states.values())) / sum(states.values())
    found = np.array([seen[state] for state in states]) / sweeps
    ideal = rng.multinomial(sweeps, exact, 50) / sweeps
    return abs(found - exact).sum() / 2, abs(ideal - exact).sum(1).mean() / 2


@pytest.mark.parametrize("name", CASES)
def test_the_sampler_finds_the_exact_posterior(name):
    distance, noise = sampler_distance(name, 2000 if name == "inferred" else 30_000)
    assert distance < 2 * noise + 0.005


def smc_error(name, size):
    bank, prior, states = case(name)
    rng = np.random.default_rng(2)
    found = smc.run(Particles(bank.shuffled(9, rng), prior, size, 1, rng), rng).log_evidence
    return found - math.log(sum(states.values()))


@pytest.mark.parametrize("name", CASES)
def test_smc_finds_the_exact_evidence(name):
    size, tolerance = (4000, 0.15) if name == "inferred" else (4000, 0.04)
    assert abs(smc_error(name, size)) < tolerance


def guide_weights(name, particles, spread, device):
    """With `spread`, the guide is widened, so that it reaches every seating of its family often."""
    bank, prior, _ = case(name)
    space = Truncation(bank, prior, device)
    program = StickProgram(space)
    with seeded(np.random.default_rng(3), device), torch.no_grad():
        fit = variational.fit(space, 20, lambda *_: None)
        if spread:
            even = 1 / space.first_items.diff()[space.node].double()
            fit = fit._replace(picks=(fit.picks + even) / 2, scale=1.5 * fit.scale)
        return iwelbo.weigh(
            program.model, program.guide, fit._asdict(), particles
        ).log_weights.cpu()


@pytest.mark.parametrize("name", CASES)
def test_the_bound_is_below_the_evidence_and_unbiased_for_its_part(name, device):
    part = math.log(sum(case(name, one_table_each=True)[2].values()))
    assert log_mean(guide_weights(name, 60_000, True, device).numpy()) == pytest.approx(
        part, abs=0.05
    )
    fitted = guide_weights(name, 2000, False, device)
    assert part - 1.0 < fitted.mean() < part + 0.02
    assert log_mean(fitted.numpy()) < math.log(sum(case(name)[2].values()))


def test_the_workflow_reports_both_estimates(device):
    result = morphology(
        RECURSIVE, prior=LOPSIDED, estimator="smc,iwelbo", seed=0, jobs=1, device=device
    )
    evidence, exact = result.model.evidence, math.log(sum(case("recursive")[2].values()))
    assert evidence["smc"]["log_evidence"] == pytest.approx(exact, abs=0.1)
    assert evidence["iwelbo"]["log_evidence"] < exact
    assert [evidence[name]["lower_bound"] for name in ("smc", "iwelbo")] == [False, True]


@pytest.mark.parametrize("inference", ["sampler", "variational"])
def test_an_inferred_discount_follows_the_data(inference):
    rng, sizes = np.random.default_rng(4), [1]
    for _ in range(3000):
        weights = np.array([5 + 0.8 * len(sizes), *(size - 0.8 for size in sizes)])
        if table := rng.choice(len(weights), p=weights / weights.sum()):
            sizes[table - 1] += 1
        else:
            sizes.append(1)
    trees = {f"(N w{index})": size for index, size in enumerate(sizes)}
    options = {"inference": inference, "effort": "quick", "jobs": 1, "seed": 0}
    result = morphology(trees, prior="a=infer,b=infer", **options)
    assert result.model.diagnostics["categories"]["N"]["discount"] == pytest.approx(0.8, abs=0.05)


def test_the_variational_fit_makes_no_tensor_off_its_device(device):
    options = {"inference": "variational", "estimator": "iwelbo", "effort": "quick", "seed": 0}
    expected = morphology(COMPOUNDS, prior="b=infer", device=device, **options).to_json()
    with torch.device("meta"):
        assert (
            morphology(COMPOUNDS, prior="b=infer", device=device, **options).to_json() == expected
        )


def test_a_bushy_tree_keeps_a_bounded_set_of_candidates_with_both_extremes():
    phrase = "(P (D a) (A b) (N c))"
    bank = Bank(read_trees([f"(S {phrase * 6})"]))
    found = candidates.find_candidates(bank, always_store=False)
    at_root = found.inner[found.node == 0]
    assert len(at_root) == candidates.MOST == len(np.unique(at_root, axis=0))
    assert (at_root[0] == -1).all()
    assert (found.inner[at_root[-1], :3] >= 0).all()
