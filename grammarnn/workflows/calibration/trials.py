"""A calibration's comparisons, each of them one job."""

import math
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from numpy.random import Generator

from grammarnn.corpora.corpus import Corpus
from grammarnn.models.greibach.prior import Prior, Problem
from grammarnn.workflows.calibration import sources
from grammarnn.workflows.calibration.results import Calibration, Outcome, Trials
from grammarnn.workflows.calibration.settings import Design
from grammarnn.workflows.calibration.sources import DataSet
from grammarnn.workflows.compare import weigh
from grammarnn.workflows.comparison import CorpusSize
from grammarnn.workflows.effort import EFFORTS, normal_work
from grammarnn.workflows.jobs import Jobs
from grammarnn.workflows.monitor import Monitor
from grammarnn.workflows.replicates import Replicates
from grammarnn.workflows.settings import Settings

LEAST_SEARCH = 1.0  # for the automata: normal effort, since a poor fit would be an easy null
OVERHEAD = 2e9  # work beside `normal_work`, which is most of a comparison on a small corpus


class _Trial(NamedTuple):
    """The data are `source(corpus, *given)`, and are about as large as `corpus`."""

    part: str
    name: Any
    settings: Settings
    corpus: Corpus
    source: Callable[..., DataSet] = DataSet
    given: tuple[Any, ...] = ()


def _compare(trial: _Trial) -> tuple[Outcome, int]:
    corpus, discarded = trial.source(trial.corpus, *trial.given)
    result = weigh(corpus, trial.settings)
    figures = result.log_bayes_factor, result.error, result.verdict, result.recursion
    return Outcome(len(corpus.sequences), *figures), discarded


def _individuals(corpus: Corpus) -> dict[str, Corpus]:
    """Each one's sequences, over its own alphabet; nothing unless there are several."""
    sequences = defaultdict(list)
    for name, sequence in zip(corpus.individuals or (), corpus.sequences, strict=False):
        sequences[name].append(sequence)
    return {name: Corpus.of(own) for name, own in sequences.items() if len(sequences) > 1}


def _announce(corpus: Corpus, repeats: int, others: Sequence[Corpus], effort: str) -> None:
    """Work is counted in about nanoseconds, and only each comparison's first round is certain."""
    count, rounds = repeats + len(others), EFFORTS[effort].rounds
    work = repeats * normal_work(corpus) + sum(map(normal_work, others)) + count * OVERHEAD
    minutes = math.ceil(2 * EFFORTS[effort].replicates * rounds[0] * work / 60e9)
    print(
        f"grammarnn: {count:,} comparisons at {effort} effort, which need about {minutes:,} min "
        "of processor time or more, shared among the cores",
        file=sys.stderr,
    )


def _nulls(
    corpus: Corpus, design: Design, settings: Settings, rng: Generator, jobs: Jobs, monitor: Monitor
) -> Iterator[_Trial]:
    effort = EFFORTS[design.effort]
    search = Replicates(corpus, design.prior, effort.replicates, _seed(rng), jobs, monitor)
    search.search(max(effort.rounds[0], LEAST_SEARCH))
    problem, modes, stream = Problem(corpus, design.prior, True), search.modes(0), rng.spawn(1)[0]
    draws = jobs.once("draws", lambda: sources.regular_draws(problem, modes, design.sets, stream))
    for name, source, models in (
        ("regular_posterior", sources.from_posterior, draws),
        ("markov_surrogates", sources.from_markov_chain, [design.order] * design.sets),
    ):
        for given in zip(models, rng.spawn(design.sets), strict=True):
            yield _Trial("nulls", name, replace(settings, seed=_seed(rng)), corpus, source, given)


def _seed(rng: Generator) -> int:
    return int(rng.integers(2**31))


def run_trials(
    corpus: Corpus,
    design: Design,
    priors: Mapping[str, Prior],
    power: Sequence[DataSet],
    rng: Generator,
    jobs: Jobs,
    monitor: Monitor,
) -> Calibration:
    """Every comparison has the same effort. Those of real data also have the run's own seed."""
    settings = Settings("smc", design.prior, design.effort, design.seed, "cpu")
    individuals = _individuals(corpus)
    others = [*individuals.values(), *(data.corpus for data in power)]
    _announce(corpus, 1 + 2 * design.sets + len(priors), others, design.effort)
    trials = [
        _Trial("observed", "", settings, corpus),
        *(_Trial("priors", name, replace(settings, prior=p), corpus) for name, p in priors.items()),
        *_nulls(corpus, design, settings, rng, jobs, monitor),
        *(_Trial("individuals", name, settings, own) for name, own in individuals.items()),
    ]
    for made, discarded in power:
        seeded = replace(settings, seed=_seed(rng))
        trials.append(_Trial("power", len(made.sequences), seeded, made, DataSet, (discarded,)))
    monitor.stage("comparisons", len(trials))
    found: dict[str, dict[Any, Trials]] = defaultdict(dict)
    results = jobs.map("comparisons", _compare, [(trial,) for trial in trials])
    for (part, name, *_), (outcome, discarded) in zip(trials, results, strict=True):
        before = found[part].get(name, Trials((), 0))
        found[part][name] = Trials((*before.outcomes, outcome), before.discarded + discarded)
        if part in ("nulls", "power"):
            tag = f"log_bayes_factor/{part}/{name}"
            monitor.scalar(tag, outcome.log_bayes_factor, len(before.outcomes))
        monitor.advance()
    return Calibration(
        found["observed"][""].outcomes[0],
        found["nulls"],
        found["power"],
        {name: only.outcomes[0] for name, only in found["priors"].items()},
        {name: only.outcomes[0] for name, only in found["individuals"].items()},
        CorpusSize(len(corpus.sequences), corpus.tokens, len(corpus.alphabet)),
        sources.length_limit(corpus),
        design,
        corpus.reading,
    )
