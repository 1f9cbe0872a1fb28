"""Check a device against the CPU, and time both. Exits with status 1 if any figure differs.

    python scripts/check_gpu.py                       # the first GPU
    python scripts/check_gpu.py --device cpu --quick  # the same tensor code, with no GPU

The corpus is english_pos if the folder GRAMMARNN_SHARED has it, and otherwise a generated one.
Batches are sent to the device whether or not they would pay, except in the last two rows.
"""

import argparse
import itertools
import os
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from grammarnn import Corpus, InputError, Prior, fit, parse_grammar, read_trees, segment
from grammarnn.charts import population
from grammarnn.charts.chart import Chart
from grammarnn.charts.forest import forest_of
from grammarnn.charts.layout import select
from grammarnn.charts.matrices import matrices_of
from grammarnn.compiled import compile_once
from grammarnn.corpora.examples import LANGUAGES, generate
from grammarnn.corpora.sources import read_corpus
from grammarnn.devices import Accelerator, repeatable, resolve_device
from grammarnn.models.greibach.bound.iwelbo import iwelbo
from grammarnn.models.greibach.collapsed.blocks import Blocks
from grammarnn.models.greibach.collapsed.evidence import unanchored
from grammarnn.models.greibach.derivations import Mode
from grammarnn.models.greibach.prior import Problem
from grammarnn.models.greibach.reference.exact import exact
from grammarnn.models.greibach.search import edits, seeds
from grammarnn.models.greibach.search.ascent import ascend
from grammarnn.models.greibach.search.batched_ascent import ascend_all
from grammarnn.models.greibach.search.batched_fitter import BatchedFitter
from grammarnn.models.greibach.search.landscape import Grammars
from grammarnn.models.greibach.search.variational import Climb, Fit, Request
from grammarnn.models.morphology import variational
from grammarnn.models.morphology.forest import Bank
from grammarnn.models.morphology.prior import MorphologyPrior
from grammarnn.models.morphology.truncation import Truncation
from grammarnn.models.sticks import seeded
from grammarnn.workflows.compare import exercise_kernels
from grammarnn.workflows.jobs import Jobs
from grammarnn.workflows.monitor import Monitor
from grammarnn.workflows.replicates import Replicates

LAST_START = 300  # seconds, after which no further case begins
TINY = Problem(Corpus.of(["aab", "ab", "b"]), Prior(1.5, 2, 0.55, 1.3, 0.5), False)


class Case(NamedTuple):
    name: str
    on_cpu: Callable[[], Any]  # each returns figures
    on_device: Callable[[], Any]
    tolerance: float = 1e-6  # for a relative difference, or an absolute one in figures below 1
    repeated: bool = True  # run twice: to warm it up, and to see that the figures repeat


def written(device: str, quick: bool) -> Iterator[Case]:
    """The charts under `fit` and `prob`, and a whole fit."""
    size, strings, length = (8, 2, 4) if quick else (24, 32, 30)
    pairs = " | ".join(f"N{b} N{c}" for b, c in itertools.product(range(size), repeat=2))
    texts = {
        "regular": "S -> 'a' S | 'b' T | 'a' | 'b'\nT -> 'a' T | 'b' S | 'b' | 'a'",
        "sparse": "S -> S S | 'a' S 'b' | 'a' | 'b'",
        "dense": "\n".join(f"N{a} -> 'a' | 'b' | {pairs}" for a in range(size)),
    }
    rng = np.random.default_rng(0)
    words = rng.choice(["a", "b"], (strings, length)).tolist()

    def counts(chart: Chart, logits: np.ndarray, name: str) -> np.ndarray:
        log_weights = torch.as_tensor(logits, device=name).requires_grad_()
        with repeatable(name):
            found = chart.inside(log_weights, chart.encode(words))
            found.sum().backward()
        assert log_weights.grad is not None
        return torch.cat([found, log_weights.grad], 1).numpy(force=True)

    for kind, text in texts.items():
        grammar = parse_grammar(text)
        logits = -rng.exponential(size=(4, len(grammar.rules)))
        plain = partial(counts, Chart(grammar, compiled=False), logits, device)
        yield Case(f"{kind} chart", partial(counts, Chart(grammar), logits, "cpu"), plain)

    def fitted(name: str) -> float:
        return fit("example:dialogue", "example:dialogue", seed=0, device=name).log_likelihood

    yield Case("fit", partial(fitted, "cpu"), partial(fitted, device))


def words(device: str, quick: bool) -> Iterator[Case]:
    """One step has no randomness. Later ones draw from the device's own generator."""
    source = shared("morphology/english-derivations.tsv") or "example:lexicon"
    bank = Bank(read_trees({"(N (N a) -er)": 3, "(N a)": 4} if quick else source))
    spaces = {name: Truncation(bank, MorphologyPrior(), name) for name in ("cpu", device)}

    def changes(name: str, steps: int) -> list[float]:
        seen: list[float] = []
        with seeded(np.random.default_rng(0), name):
            variational.fit(spaces[name], steps, lambda _, change: seen.append(change))
        return seen

    for steps, tolerance in ((1, 1e-6), (3 if quick else 10, 0.05)):
        runs = (partial(changes, name, steps) for name in ("cpu", device))
        yield Case(f"morphology, to step {steps}", next(runs), next(runs), tolerance)


def text(device: str, quick: bool) -> Iterator[Case]:
    """A whole variational `segment`, whose fit has no randomness."""
    generated = generate(LANGUAGES["reber"], 3 if quick else 5000, 0).corpus.sequences
    brent = None if quick else shared("segmentation/br-phono.txt")
    lines = brent or ["".join(sequence) for sequence in generated]
    options: dict[str, Any] = {"inference": "variational", "sweeps": 2 if quick else 20, "seed": 0}

    def fitted(name: str) -> float:
        result = segment(lines, "colloc", chains=1, device=name, **options)
        return result.diagnostics["log_predictive"]

    yield Case("segment", partial(fitted, "cpu"), partial(fitted, device))


def batches(corpus: Corpus, device: str, quick: bool) -> Iterator[Case]:
    """Batches of a search's fits, and of SMC's charts, around a Markov chain with some nesting."""
    problem, rng = Problem(corpus, Prior(), False), np.random.default_rng(0)
    grammars, forced = Grammars(problem, rng), Accelerator(device, 0.0, 0.0)
    chain = seeds.markov(grammars)[0]
    nested = grammars.fit(edits.lift(edits.lift(chain.counts, [1], 2)[0], [2, 3], 1)[0], 0, 0.0)
    anchor, width = grammars.fitter.derive(nested, rng), 2 if quick else 16
    kinds = {"automata": None, "trees": forest_of(corpus.strings, anchor.arities), "charts": None}
    for kind, shapes in kinds.items():
        fitter, counts = BatchedFitter(problem, shapes, forced), nested.counts
        if kind == "charts":  # recursion, which no automaton can stand in for
            counts = {**counts, (1, next(a for left, a, _ in counts if left == 1), (1, 1)): 1.0}
        starts = [
            edits.split(chain.counts if kind == "automata" else counts, [1 + k % 3], None, rng)
            for k in range(width)
        ]

        def bounds(batched: bool, fitter: BatchedFitter = fitter, starts: Any = starts) -> Any:
            climbs = [Climb(fitter, Request(Fit(start, 0.0), 4)) for start in starts]
            ascents = [climb.ascent._replace(steps=(2, 2)) for climb in climbs if climb.ascent]
            if batched:
                return ascend_all(ascents, fitter.chart(ascents), device).bounds
            return [ascend(*ascent)[0] for ascent in ascents]

        yield Case(f"{width} fits on {kind}", partial(bounds, False), partial(bounds, True))

    size, block = 3 if quick else 128, select(corpus.strings, np.arange(3 if quick else 16))
    unusable = Accelerator(device, usable=False)
    particles = Blocks(unusable, problem, anchor, size, 1.0, 2 * corpus.tokens, rng)

    def totals() -> np.ndarray:
        matrices = population.sent(matrices_of(particles.grammars), device)
        return population.Parser(matrices.shape, block, device).sample(matrices, rng)[0][0]

    name = f"{size} particles x {len(block.counts)} strings"
    yield Case(name, lambda: particles.draw(block)[0], totals)


def evidences(device: str, quick: bool) -> Iterator[Case]:
    """The CPU's figure is the exact one."""
    forced, size = partial(Blocks, Accelerator(device, 0.0, 0.0)), 500 if quick else 20_000
    grammars = Grammars(TINY, np.random.default_rng(0))
    mode = Mode(grammars.fitter.derive(seeds.markov(grammars)[0], grammars.rng), 0.0)

    def by_smc() -> float:
        return unanchored(TINY, size, np.random.default_rng(0), forced).log_evidence

    def by_bound() -> float:
        rng, effort = np.random.default_rng(0), 0.02 if quick else 0.5
        return iwelbo(TINY, [mode], rng, device=device, effort=effort).log_evidence

    for name, run in (("smc", by_smc), ("iwelbo", by_bound)):
        tolerance = 0.05 if quick else 0.01
        yield Case(f"{name}, against exact", lambda: exact(TINY).log_evidence, run, tolerance)


def comparisons(corpus: Corpus, device: str, quick: bool) -> Iterator[Case]:
    """A short round of `compare`. Searches that part ways end at different grammars."""

    def run(name: str, cores: int | None) -> list[float]:
        effort, count = (0.002, 1) if quick else (0.15, 4)
        with Jobs(1 if quick else cores) as jobs:
            search = Replicates(corpus, Prior(), count, 0, jobs, Monitor(silent=True))
            search.search(effort, device=name)
            sides = search.estimate("smc", effort, name)
        return [max(estimate.log_evidence for estimate in side) for side in sides]

    for title, cores in (("two cores", 2), ("all cores", None))[quick:]:
        runs = partial(run, "cpu", cores), partial(run, device, None)
        yield Case(f"compare, against {title}", *runs, 0.02, False)


def shared(name: str) -> Path | None:
    folder = os.environ.get("GRAMMARNN_SHARED")
    return next(Path(folder, "data").glob(name), None) if folder else None


def timed(run: Callable[[], Any]) -> tuple[np.ndarray, float]:
    """Figures are read back to the host, which waits for the device."""
    start = time.perf_counter()
    return np.array(run(), float), time.perf_counter() - start


def costs(device: str, quick: bool) -> str:
    """What `devices.Accelerator` assumes, as measured."""
    small, large = (
        torch.ones(size, dtype=torch.float64, device=device)
        for size in (1, 2**10 if quick else 2**25)
    )
    for _ in range(2):
        launch = timed(lambda: [small.neg_() for _ in range(1000)][-1].item())[1] / 1000
        element = (
            timed(lambda: [large.neg_() for _ in range(20)][-1][0].item())[1] / 40 / len(large)
        )
    return (
        f"a launch takes {1e9 * launch:.0f} ns (assumed: {Accelerator.launch:g}), "
        f"and an element {1e9 * element:.3f} ns (assumed: {Accelerator.element:g})"
    )


def check(case: Case) -> bool:
    first = [timed(run)[0] for run in (case.on_cpu, case.on_device) if case.repeated]
    (wanted, here), (found, there) = timed(case.on_cpu), timed(case.on_device)
    difference = (abs(found - wanted) / np.maximum(abs(wanted), 1)).max()
    verdict = "ok" if difference <= case.tolerance else "DIFFERS"
    if verdict == "ok" and first and not np.array_equal(first[1], found):
        verdict = "DOES NOT REPEAT"
    figures = f"{here:9.3f} {there:9.3f} {here / there:8.2f}x {difference:11.1e}"
    print(f"{case.name:30} {figures}  {verdict}", flush=True)
    return verdict == "ok"


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--device", default="cuda", help="cuda (the default), cuda:N or cpu")
    parser.add_argument("--quick", action="store_true", help="tiny cases, whose times mean little")
    options = parser.parse_args(arguments)
    try:
        device, quick = resolve_device(options.device), options.quick
    except InputError as error:
        parser.error(str(error))
    started, path = time.monotonic(), None if quick else shared("sequences/english_pos.*")
    if not quick:
        compile_once(exercise_kernels)
    generated = generate(LANGUAGES["arithmetic"], 6 if quick else 1000, 0).corpus
    corpus = read_corpus(path) if path else generated
    name = "the CPU" if device == "cpu" else torch.cuda.get_device_name(device)
    print(f"PyTorch {torch.__version__} on {name}, with {os.cpu_count()} cores")
    print(f"{costs(device, quick)}\ncorpus: {path or 'generated'}, {corpus.tokens} tokens\n")
    print(f"{'':30} {'CPU, s':>9} {'device, s':>9} {'speed-up':>9} {'difference':>11}")
    cases = itertools.chain(
        *(part(device, quick) for part in (written, words, text, evidences)),
        *(part(corpus, device, quick) for part in (batches, comparisons)),
    )
    results = []
    with warnings.catch_warnings():
        warnings.filterwarnings("error", ".* refused work")
        for case in cases:
            if time.monotonic() - started < LAST_START:
                results.append(check(case))
            else:
                print(f"{case.name:30} skipped for lack of time")
    return int(not all(results))


if __name__ == "__main__":
    sys.exit(main())
