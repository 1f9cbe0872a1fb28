"""How often `recursion` is supported: on regular sources, and on recursive languages.

Each data set has 100 sequences and its own seed, which also draws a regular source's parameters.
"""

import sys
from argparse import ArgumentParser
from collections import Counter, defaultdict

import numpy as np

from experiments.reference import header, row
from experiments.sources import REGULAR, mislabelled, regular_corpus
from grammarnn import Comparison, Corpus
from grammarnn.compiled import compile_once
from grammarnn.corpora.examples import RECURSIVE, example
from grammarnn.workflows.compare import exercise_kernels, weigh
from grammarnn.workflows.jobs import Jobs, stream
from grammarnn.workflows.settings import checked_settings

GROUPS = {"regular": tuple(REGULAR), "recursive": RECURSIVE, "mislabelled": RECURSIVE}
SIZE, MISLABELLED = 100, 0.05


def data_set(group: str, source: str, seed: int) -> Corpus:
    rng = stream(seed, source)
    if group == "regular":
        return regular_corpus(source, SIZE, rng)
    corpus = example(source, SIZE, int(rng.integers(2**31)))
    return mislabelled(corpus, MISLABELLED, rng) if group == "mislabelled" else corpus


def _lead(result: Comparison) -> float:
    """The lesser lead over flat grammars, where there was a contest."""
    flat = result.nesting.flat
    return min(flat.overall.value, flat.given_lengths.value) if flat else np.nan


def _range(values: list[float]) -> str:
    return (
        f"{np.nanmin(values):.0f} to {np.nanmax(values):.0f}" if np.isfinite(values).any() else ""
    )


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", default=list(GROUPS), help=", ".join(GROUPS))
    parser.add_argument("--sets", type=int, default=100, help="data sets in each group")
    parser.add_argument("--seed", type=int, default=0, help="that of the first data set")
    parser.add_argument("--effort", default="normal")
    parser.add_argument("--jobs", type=int)
    parser.add_argument("--scheduler")
    options = parser.parse_args()
    cases = [
        (group, GROUPS[group][seed % len(GROUPS[group])], seed)
        for seed in range(options.seed, options.seed + options.sets)
        for group in options.groups
    ]
    calls = [
        (data_set(*c), checked_settings("smc", None, options.effort, c[2], "cpu")) for c in cases
    ]
    compile_once(exercise_kernels)
    results = defaultdict(list)
    with Jobs(options.jobs, options.scheduler) as jobs:
        for case, result in zip(cases, jobs.map("sets", weigh, calls), strict=True):
            results[case[:2]].append(result)
            figures = f"{result.log_bayes_factor:.1f} {result.error:.1f} {_lead(result):.1f}"
            print(*case, result.verdict, result.recursion, figures, file=sys.stderr, flush=True)
    words = ("supported", "unresolved", "unsupported")
    header("Group", "Source", "Sets", "Context-free wins", *words, "Log Bayes factor", "Lead")
    for key in sorted(results, key=lambda key: options.groups.index(key[0])):
        found = results[key]
        said = Counter[str](result.recursion for result in found)
        row(
            *key,
            len(found),
            sum(result.verdict == "context-free" for result in found),
            *(said[word] for word in words),
            _range([result.log_bayes_factor for result in found]),
            _range(list(map(_lead, found))),
        )


if __name__ == "__main__":
    main()
