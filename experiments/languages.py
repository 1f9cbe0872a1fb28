"""`smc` on 100 strings of each generated language, checked from below and from above.

Each seed draws new strings. From below: the evidence cannot be less than the joint probability of
the generating derivations, or for the regular class of those derivations with the stack as the
state. From above, on the first seed: long SMC runs with no anchor, wherever they agree.
"""

import time
from argparse import ArgumentParser
from collections import Counter
from collections.abc import Mapping

import numpy as np
from joblib import Parallel, delayed

from experiments.reference import header, row
from grammarnn import Comparison, Prior, compare
from grammarnn.corpora.examples import LANGUAGES, Generated, WeightedRules, generate
from grammarnn.inference.pooling import pool
from grammarnn.models.greibach.derivations import Derivations
from grammarnn.models.greibach.joint import log_joint
from grammarnn.models.greibach.particles import sample
from grammarnn.models.greibach.prior import Problem
from grammarnn.models.greibach.seeds import stacks, through

#: Languages with rules of four and five non-terminals.
LONG_RULES: Mapping[str, WeightedRules] = {
    "conditional": {
        "S": {"if X T X F": 0.6, "if X T X E X": 0.4},
        "X": {"x": 0.5, "y": 0.22, "if X T X F": 0.18, "if X T X E X": 0.1},
        "T": {"then": 1},
        "E": {"else": 1},
        "F": {"end": 1},
    },
    "tails": {
        "S": {"a X B C D": 1},
        "X": {"a X B C D": 0.4, "b X D C B B": 0.2, "e": 0.4},
        "B": {"b": 1},
        "C": {"c": 0.7, "a": 0.3},
        "D": {"d": 1},
    },
}
ALL = {**LANGUAGES, **LONG_RULES}


def floors(generated: Generated, prior: Prior) -> tuple[float, float]:
    """Proven lower bounds on the regular and the context-free log evidence."""
    corpus, derivations = generated.corpus, Derivations(generated.symbols, generated.arities)
    numbers: dict[tuple[int, ...], int] = {}
    states = [numbers.setdefault(s, len(numbers)) for s in stacks(corpus.strings, derivations)]
    return (
        log_joint(Problem(corpus, prior, True), through(corpus.strings, np.array(states))),
        log_joint(Problem(corpus, prior, False), derivations),
    )


def _plain(problem: Problem, particles: int, seed: int) -> float:
    return sample(problem, None, particles, 4.0, np.random.default_rng(seed))[1].log_evidence


def _evidences(result: Comparison) -> np.ndarray:
    return np.array([result.regular.log_evidence, result.context_free.log_evidence])


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("languages", nargs="*", default=list(ALL))
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--particles", type=int, default=2000, help="of each run with no anchor")
    parser.add_argument("--iwelbo", action="store_true", help="run it too, on the first seed")
    parser.add_argument("--prior")
    parser.add_argument("--effort", default="normal")
    parser.add_argument("--jobs", type=int)
    options = parser.parse_args()
    prior, firsts = Prior.of(options.prior), {}
    settings = {"prior": prior, "effort": options.effort, "jobs": options.jobs}

    header(
        "Language",
        "Verdicts",
        "Log Bayes factors",
        "Greatest error",
        "Least margin over the floor: regular",
        "context-free",
        "Longest run (s)",
    )
    for name in options.languages:
        results, margins, seconds = [], [], []
        for seed in range(options.seeds):
            generated, start = generate(ALL[name], 100, seed), time.perf_counter()
            results.append(compare(generated.corpus, seed=seed, **settings))
            seconds.append(time.perf_counter() - start)
            margins.append(_evidences(results[-1]) - floors(generated, prior))
        firsts[name] = _evidences(results[0])
        verdicts = Counter(result.verdict for result in results).most_common()
        factors = [result.log_bayes_factor for result in results]
        row(
            name,
            ", ".join(f"{count} {verdict}" for verdict, count in verdicts),
            f"{min(factors):.1f} to {max(factors):.1f}",
            max(result.error for result in results),
            *np.min(margins, axis=0),
            max(seconds),
        )

    header(
        "Language",
        "Class",
        "smc",
        "No anchor, less smc",
        "Range of its 4 seeds",
        "iwelbo, less smc",
    )
    for name, found in firsts.items():
        corpus, gaps = generate(ALL[name], 100, 0).corpus, ["not run"] * 2
        if options.iwelbo:
            gaps = list(_evidences(compare(corpus, estimator="iwelbo", seed=0, **settings)) - found)
        for side, label in enumerate(("regular", "context-free")):
            problem = Problem(corpus, prior, side == 0)
            calls = (delayed(_plain)(problem, options.particles, seed) for seed in range(4))
            plain = Parallel(options.jobs or -1)(calls)
            row(name, label, found[side], pool(plain)[0] - found[side], np.ptp(plain), gaps[side])


if __name__ == "__main__":
    main()
