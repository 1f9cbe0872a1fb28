"""SMC by blocks of strings, against the CPU's kernels and against enumeration."""

from collections import Counter
from functools import partial

import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import chisquare

from grammarnn import Corpus, Prior
from grammarnn.charts import population
from grammarnn.charts.matrices import Shape
from grammarnn.devices import Accelerator
from grammarnn.inference import smc
from grammarnn.models.greibach.collapsed import blocks, particles
from grammarnn.models.greibach.collapsed.blocks import Blocks
from grammarnn.models.greibach.collapsed.chain import settle
from grammarnn.models.greibach.derivations import ABSENT, Derivations
from grammarnn.models.greibach.prior import Problem
from grammarnn.models.greibach.reference.exact import exact
from grammarnn.models.greibach.reference.joint import log_joint
from tests.inference.tiny import every_derivation

LOPSIDED = Prior(1.5, 2, 0.55, 1.3, 0.5)
both_classes = pytest.mark.parametrize("regular", [True, False])


def on(device):
    return partial(Blocks, Accelerator(device, 0.0, 0.0))


def seated(texts, regular, size, device):
    """Particles that have taken in the corpus on the CPU, each with a grammar of its own."""
    problem, rng = Problem(Corpus.of(texts), LOPSIDED, regular), np.random.default_rng(0)
    found = on(device)(problem, None, size, 1.0, 200, rng)
    particles.Particles.advance(found, 0, found.steps)
    return problem, found


@both_classes
@pytest.mark.parametrize("limit", [2**23, 3000])
def test_totals_are_the_kernels_however_the_batch_is_divided(regular, limit, device, monkeypatch):
    monkeypatch.setattr(population, "batch_limit", lambda *_: limit)
    problem, found = seated(["abcabca", "b", "cab", "aabbccaab", "ba"], regular, 5, device)
    with monkeypatch.context() as patched:
        patched.setattr(blocks, "inside", None)  # the device must manage alone
        totals, nodes = found.draw(problem.corpus.strings)
    found._accelerator.usable = False
    np.testing.assert_allclose(totals, found.draw(problem.corpus.strings)[0], rtol=1e-12)
    children = np.add.reduceat(nodes["arity"], problem.corpus.strings.starts[:-1], 1)
    assert (children == [6, 0, 2, 8, 1]).all() and (nodes["arity"].max() > 1) != regular


def named(derivations):
    names = {0: 0}
    symbols = [names.setdefault(symbol, len(names)) for symbol in derivations.symbols.tolist()]
    return (*symbols, *derivations.arities.tolist())


def test_moves_on_a_block_sample_the_posterior(device):
    size = 500
    problem, found = seated(["aaa", "aa", "aa"], False, size, device)
    every = list(every_derivation(problem.corpus))
    chances = softmax([log_joint(problem, each) for each in every])
    seen = Counter()
    for sweep in range(16):
        for index in range(size):
            settle(found._state, index, found._plan.pins, 1, found._rng)
        found.move(np.array([2, 0, 1]))
        if sweep % 5 == 0 < sweep:
            seen.update(named(found.derivations(index)) for index in range(size))
    counts = [seen[named(each)] for each in every]
    assert chisquare(counts, chances * seen.total()).pvalue > 1e-3
    assert 0.3 < found.moves()[1] / found.moves()[0] < 0.99


@pytest.mark.parametrize(
    ("m2", "symbols", "self_taught", "tolerance"),
    [
        (0.7, [ABSENT] * 9, 5.0, 0.15),
        (3, [0, 1, ABSENT, ABSENT, ABSENT, 0, 2, ABSENT, ABSENT], 5.0, 0.2),
        (3, [0, 1, 0, 2, 3, 0, 4, 0, 5], 5.0, 0.35),
        (3, [0, 1, 0, 2, 3, 0, 4, 0, 5], -1e-9, 0.35),
    ],
)
def test_blocks_of_two_strings_find_the_exact_evidence(
    m2, symbols, self_taught, tolerance, device, monkeypatch
):
    """By the median, since a poor anchor's weights have a heavy tail."""
    monkeypatch.setattr(smc, "_BLOCKS", 2)
    monkeypatch.setattr(particles, "SELF_TAUGHT", self_taught)
    monkeypatch.setattr(particles.Particles, "advance", None)
    prior, rng = Prior(10, m2, 0.55, 1.3, "uniform"), np.random.default_rng(0)
    problem = Problem(Corpus.of(["ab", "aaa", "ab", "ba"]), prior, False)
    anchor = Derivations(np.int32(symbols), np.int32([1, 0, 1, 1, 0, 1, 0, 1, 0]))
    runs = [particles.sample(problem, anchor, 600, 1.0, rng, on(device)) for _ in range(3)]
    assert runs[0][0]._plan.self_taught.any() == (self_taught < 0)
    assert np.median([run.log_evidence for _, run in runs]) == pytest.approx(
        exact(problem).log_evidence, abs=tolerance
    )


@both_classes
def test_a_block_waits_as_often_whatever_its_size(regular, gpu):
    waits = []
    for texts, size in ((["ab"], 2), (["abababab", "aab", "ba"], 5)):
        problem, found = seated(texts, regular, size, "cuda")
        strings, before = problem.corpus.strings, gpu.launches
        waits.append(gpu.of(found.draw, strings))
    shape = Shape.of(found.grammars)
    estimate = population.load(shape, strings, population.SAMPLE, 2**27).launches
    assert waits[0] == waits[1] and gpu.launches - before == pytest.approx(estimate, rel=0.25)
