"""Fits in batches, against the CPU's kernels."""

from itertools import islice

import numpy as np
import pytest

from experiments.languages import ALL
from grammarnn import Corpus, Prior
from grammarnn.charts.forest import forest_of
from grammarnn.corpora.examples import generate
from grammarnn.devices import Accelerator
from grammarnn.inference.search import Move, Search
from grammarnn.models.greibach.derivations import Derivations, rule_counts
from grammarnn.models.greibach.prior import Problem
from grammarnn.models.greibach.search import batched_ascent, edits, seeds, variational
from grammarnn.models.greibach.search.batched_fitter import BatchedFitter
from grammarnn.models.greibach.search.landscape import Grammars
from grammarnn.models.greibach.search.variational import NOTHING, Climb, Fit, Fitter, Request

PRIORS = {"free": Prior(), "pinned": Prior(2.5, 0.4, 0.55, 1.3, "uniform")}


def free_of_charge(device):
    return Accelerator(device, 0.0, 0.0)


def case(kind, prior, size=14):
    """Ambiguous grammars of unequal sizes, on the chart or on a forest of this kind."""
    corpus, *parts = generate(ALL["reber" if kind == "trie" else "arithmetic"], 3 * size, 0)
    short = np.flatnonzero(np.diff(corpus.strings.starts) < 12)[:size]
    kept = np.isin(np.arange(3 * size), short).repeat(np.diff(corpus.strings.starts))
    corpus, trees = corpus.subset(short), Derivations(*(part[kept] for part in parts))
    counts, rng = rule_counts(corpus.strings, trees), np.random.default_rng(0)
    if kind == "automaton":
        corpus = Corpus.of(["abbc", "abc", "bbbbb", "bbb", "abbbbc", "abc"])
        rules = [(0, 0, (1, 2)), (0, 1, (1, 3)), (1, 1, (1,)), (1, 1, ()), (2, 2, ()), (3, 1, ())]
        counts = dict.fromkeys([*rules, (3, 1, (3,))], 2.0)
    once = edits.split(counts, [1], None, rng)
    twice = edits.split(once, [2, 3], 0.05, rng)
    requests = [
        Request(Fit(once, 0.0), 4),
        Request(Fit(twice, 0.0, (0.3, 2.0)), 0),
        NOTHING,
        Request(Fit(twice, 0.0), 12),
        Request(Fit(once, 0.0), 1, target=0.0),
    ]
    shapes = forest_of(corpus.strings, trees.arities) if kind == "trees" else None
    return Problem(corpus, PRIORS[prior], kind == "trie"), shapes, requests


def outcomes(fitter, requests):
    return [(fit, fitter.work) for fit in fitter.fits(requests)]


def assert_alike(found, wanted, slack=1e-9):
    for (ours, our_work), (theirs, their_work) in zip(found, wanted, strict=True):
        assert ours.bound == pytest.approx(theirs.bound, abs=1e-6)
        assert ours.counts == pytest.approx(theirs.counts, abs=1e-5)
        assert ours.concentrations == pytest.approx(theirs.concentrations)
        assert our_work == pytest.approx(their_work, rel=slack)


@pytest.mark.parametrize("prior", PRIORS)
@pytest.mark.parametrize("kind", ["trie", "trees", "automaton", "chart"])
def test_a_batch_takes_the_kernels_steps_for_the_kernels_work(kind, prior, device, monkeypatch):
    problem, shapes, requests = case(kind, prior)
    if kind == "automaton":
        monkeypatch.setattr(
            Fitter,
            "automaton",
            lambda _, counts, __: variational.stack_automaton([*counts], 1e4),
        )
    evidence = Climb(Fitter(problem, shapes), requests[0]).ascent.evidence
    assert evidence.shaped == (kind != "chart")
    assert (np.bincount(evidence.origins).max() > 1) == (kind == "automaton")
    wanted = outcomes(Fitter(problem, shapes), requests)
    monkeypatch.setattr(variational, "ascend", None)  # the device must manage alone
    found = outcomes(BatchedFitter(problem, shapes, free_of_charge(device)), requests)
    # At a fixed point, rounding decides whether a step counts as downhill and is taken again.
    assert_alike(found, wanted, slack=0.05 if prior == "pinned" else 1e-9)


@pytest.mark.parametrize("kind", ["trees", "chart"])
def test_a_grammar_that_lacks_a_string_spoils_no_other(kind, device):
    problem, shapes, requests = case(kind, "free", 5)
    lacking = {rule: n for rule, n in requests[0].start.counts.items() if rule[2]}
    requests = [Request(Fit(lacking, 0.0)), requests[-1]]
    wanted = outcomes(Fitter(problem, shapes), requests)
    assert wanted[0][0].bound == -np.inf < wanted[1][0].bound
    assert_alike(outcomes(BatchedFitter(problem, shapes, free_of_charge(device)), requests), wanted)


@pytest.mark.parametrize("kind", ["trie", "trees", "chart"])
def test_steps_never_wait_and_launch_what_the_estimate_says(kind, gpu, monkeypatch):
    monkeypatch.setattr(batched_ascent, "ASK_EVERY", 100)
    traffic = []
    for size, width, steps in ((3, 1, 1), (14, 2, 1), (14, 2, 2)):
        problem, shapes, requests = case(kind, "free", size)
        fitter = BatchedFitter(problem, shapes, Accelerator("cuda"))
        ascents = [
            Climb(fitter, each).ascent._replace(steps=(0, steps)) for each in requests[:width]
        ]
        chart, before = fitter.chart(ascents), gpu.launches
        waits = gpu.of(batched_ascent.ascend_all, ascents, chart, "cuda")
        traffic.append((waits, gpu.launches - before))
    assert traffic[0][0] == traffic[1][0] == traffic[2][0]
    assert traffic[2][1] - traffic[1][1] == pytest.approx(
        fitter.load(ascents, 2**27).launches, rel=0.25
    )


def test_small_batches_stay_on_the_cpu(gpu):
    problem, shapes, requests = case("chart", "free")
    wanted = outcomes(Fitter(problem, shapes), requests)
    assert outcomes(BatchedFitter(problem, shapes, Accelerator("cuda")), requests) == wanted
    assert not gpu.launches


def test_a_missing_device_is_asked_once_and_changes_no_result():
    problem, shapes, requests = case("chart", "free")
    with pytest.warns(UserWarning, match="cuda:99 refused") as heard:
        found = outcomes(BatchedFitter(problem, shapes, free_of_charge("cuda:99")), requests)
    assert found == outcomes(Fitter(problem, shapes), requests) and len(heard) == 1


def test_a_walk_that_reads_ahead_keeps_to_its_budget_and_finds_the_grammar(device):
    """The state that a token leads to must be split, for the ends to agree."""
    problem = Problem(Corpus.of(["axa", "bxb"] * 30), Prior(), True)
    grammars = Grammars(problem, np.random.default_rng(0), accelerator=free_of_charge(device))
    start, search = seeds.markov(grammars)[0], Search(grammars, grammars.rng)
    before = grammars.work
    assert search.walk(start, 8e6, 1.5).bound > start.bound + 25
    assert 8e6 <= grammars.work - before < 1e7


class Coins:
    """A landscape whose tries are read `width` at a time, and succeed one time in five."""

    work = 0.0

    def __init__(self, width):
        self.width, self.rng = width, np.random.default_rng(0)

    def moves(self, fit, donors):
        return {"cheap": Move(lambda: 1.0), "dear": Move(lambda: 30.0, share=3.0)}

    def attempts(self, fit, tries):
        while batch := [*islice(tries, self.width)]:
            for move, _ in batch:
                self.work += move.propose()
                yield fit if self.rng.random() < 0.2 else None

    def identity(self, fit):
        return 0


@pytest.mark.parametrize("width", [1, 9])
def test_moves_keep_their_shares_however_far_a_walk_reads_ahead(width):
    search = Search(Coins(width), np.random.default_rng(0))
    search.walk(Fit({}, 0.0), 4000, 1.0)
    assert search.found.spent == pytest.approx({"cheap": 1000, "dear": 1000}, rel=0.02)
