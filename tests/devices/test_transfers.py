"""On a simulated GPU: the CPU's results, and no more waits for longer strings or larger batches."""

import itertools

import numpy as np
import pytest
import torch

from grammarnn import Corpus, Prior, fit, morphology, parse_grammar, prob, read_trees
from grammarnn.charts import greibach
from grammarnn.charts.chart import Chart
from grammarnn.fitting import bridge
from grammarnn.fitting.likelihood import Likelihood
from grammarnn.inference.iwelbo import weigh
from grammarnn.models.greibach.bound.component import Component
from grammarnn.models.greibach.bound.iwelbo import iwelbo
from grammarnn.models.greibach.bound.likelihood import Drawn, Integrated
from grammarnn.models.greibach.bound.listing import Listing, Survey
from grammarnn.models.greibach.collapsed.chain import Chain
from grammarnn.models.greibach.derivations import ABSENT, Derivations, Mode
from grammarnn.models.greibach.prior import Problem
from grammarnn.models.greibach.program import Truncation
from grammarnn.models.morphology import truncation, variational
from grammarnn.models.morphology.forest import Bank
from grammarnn.models.morphology.prior import MorphologyPrior
from grammarnn.models.morphology.program import StickProgram
from grammarnn.models.sticks import seeded
from grammarnn.workflows.productivity.settings import EFFORTS

PAIRS = [f"N{b} N{c}" for b, c in itertools.product(range(8), repeat=2)]
GRAMMARS = {
    "regular": "S -> 'a' S [.2] | S [.3] | [.5]",
    "sparse": "S -> S S [.2] | 'a' [.5] | [.3]",
    "dense": "\n".join(f"N{a} -> 'a' | {' | '.join(PAIRS)}" for a in range(8)),
}
TREES = {"(N (N a) (N a))": 3, "(N (V b) -s (N a))": 1, "(V b)": 5, "(N (V b) -er)": 2}


@pytest.mark.parametrize("name", GRAMMARS)
def test_charts_of_written_grammars(name, gpu):
    chart = Chart(parse_grammar(GRAMMARS[name]))

    def run(device, lengths, batch):
        weights = [[float(weight) for weight in chart.grammar.weights]] * batch
        log_weights = torch.tensor(weights, dtype=torch.float64, device=device).log()
        strings = chart.encode(["a" * length for length in lengths])
        found = chart.inside(log_weights.requires_grad_(), strings)
        assert found.device == log_weights.device
        slopes = torch.autograd.grad(found.sum(), log_weights)[0]
        return found.cpu(), slopes.cpu(), chart.best(log_weights, strings)

    torch.testing.assert_close(run("cuda", [4, 3], 2)[:2], run("cpu", [4, 3], 2)[:2])
    assert gpu.of(run, "cuda", [2], 1) == gpu.of(run, "cuda", [5, 4, 5], 3)


def mode_of(problem):
    nothing = np.full(problem.corpus.tokens, ABSENT, np.int32)
    chain = Chain(problem, Derivations(nothing, 0 * nothing), np.random.default_rng(0))
    return Mode(chain.sweep(20), 0.0)


@pytest.mark.parametrize("integrated", [True, False])
def test_a_batch_of_the_bound_waits_as_often_for_any_particles_and_corpus(
    integrated, gpu, eager, monkeypatch
):
    monkeypatch.setattr("grammarnn.models.greibach.bound.component.IMITATIONS", 1)
    monkeypatch.setattr(Component, "_adapt", lambda _: None)
    monkeypatch.setattr(greibach, "Chart", None)  # the batched chart must manage alone
    rng, waits = np.random.default_rng(0), []
    for texts, particles in ((["ab"] * 30, 2), (["abc", "abcde"] * 20, 5)):
        problem = Problem(Corpus.of(texts), Prior(m2=0.01), False)
        mode = mode_of(problem)
        with seeded(rng, "cuda"):
            listing = Listing(Survey(problem, mode.derivations, 8, rng), "cuda")
            part = Component(listing, [mode, mode], 0, 1.0, rng)
            if integrated:
                model = part.model(Integrated(part.program, problem.corpus, 2, rng))
            else:
                model = part.model(Drawn(part.program, problem.corpus, Truncation(1, 2), rng))
            before = gpu.waits.copy()
            weigh(model, part.guide, part.parameters, particles).log_weights.sum().backward()
            waits.append(gpu.waits - before)
    assert waits[0] == waits[1]


@pytest.mark.parametrize(("texts", "regular"), [(["ab"] * 30, True), (["aab", "ba"], False)])
def test_the_bound_is_the_cpus(texts, regular, gpu, monkeypatch):
    monkeypatch.setattr("grammarnn.models.greibach.bound.component.IMITATIONS", 2)
    problem = Problem(Corpus.of(texts), Prior(m1=0.1), regular)
    here, there = (
        iwelbo(problem, [mode_of(problem)], np.random.default_rng(1), device=name, effort=0.002)
        for name in ("cpu", "cuda")
    )
    assert there.log_evidence == pytest.approx(here.log_evidence) and gpu.launches


def test_the_morphology_fit_waits_once_a_round_and_its_bound_once_a_batch(gpu):
    space = truncation.Truncation(Bank(read_trees(TREES)), MorphologyPrior(), "cuda")
    program, seen = StickProgram(space), []
    with seeded(np.random.default_rng(0), "cuda"):
        waits = gpu.of(variational.fit, space, 5, lambda step, _: seen.append(step))
        fitted = variational.fit(space, 1, lambda *_: None)._asdict()
        assert gpu.of(weigh, program.model, program.guide, fitted, 7).total() == 1
    assert waits.total() == 1 and seen == [0, 1, 2, 3, 4]


@pytest.mark.filterwarnings("ignore:fg has not converged")
def test_morphology_is_the_cpus(gpu, monkeypatch):
    monkeypatch.setitem(EFFORTS, "quick", EFFORTS["quick"]._replace(steps=1, draws=1))
    monkeypatch.setattr("grammarnn.workflows.productivity.fitting.CHAINS", 2)
    options = {"inference": "variational", "effort": "quick", "prior": "b=infer", "seed": 0}
    here, there = (morphology(TREES, device=name, **options).to_json() for name in ("cpu", "cuda"))
    assert here["affixes"] == there["affixes"] != [] and gpu.launches


@pytest.mark.parametrize("options", [{"dirichlet": 1}, {"objective": "frequencies"}])
def test_a_fit_is_the_cpus(options, gpu, monkeypatch):
    monkeypatch.setattr(bridge, "MOVES", 1)
    monkeypatch.setattr(bridge, "LEAPFROGS", 1)
    text = "S -> 'a' S [.5] | 'a' 'a' [.2] | 'a' [.3]"
    options = {**options, "restarts": 1, "particles": 64}
    here, there = (
        fit(text, ["a a", "a"], seed=0, device=name, **options) for name in ("cpu", "cuda")
    )
    assert there.log_likelihood == pytest.approx(here.log_likelihood) and gpu.launches
    assert there.log_evidence == pytest.approx(here.log_evidence)


@pytest.mark.filterwarnings("ignore:fg has not converged")
def test_auto_leaves_small_steps_on_the_cpu(gpu):
    fit(GRAMMARS["sparse"], ["a a"], restarts=0)
    prob(GRAMMARS["sparse"], ["a a"], best=True)
    morphology(TREES, inference="variational", effort="quick", seed=0)
    dense = parse_grammar(GRAMMARS["dense"])
    assert Likelihood(dense, [("a",) * 30], "auto").device == "cpu"
    assert not gpu.launches
    assert Likelihood(dense, [("a",) * n for n in range(200, 500)], "auto").device == "cuda"
