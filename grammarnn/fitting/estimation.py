"""From a likelihood to a fitted grammar, by each objective, with its diagnostics."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from torch import Tensor

from grammarnn.fitting.climb import FLOOR, NEARLY_SETTLED, Peaks
from grammarnn.fitting.fitted import Fit, FittedRule, Frequency
from grammarnn.fitting.frequencies import agreement, match_frequencies
from grammarnn.fitting.likelihood import Likelihood
from grammarnn.fitting.posterior import posterior
from grammarnn.fitting.restarts import FOR_EVIDENCE, FOR_MAXIMUM, Effort, search
from grammarnn.grammars.branching import Branching
from grammarnn.grammars.numbers import log
from grammarnn.grammars.text import format_form, format_rule

#: A rule that the corpus is expected to use less often than this gets weight 0.
UNUSED = 1e-7
#: A random start must beat the given one by this much, in nats, to replace it.
MARGIN = 1e-3
MAX_ERROR, MIN_DRAWS = 0.5, 100


class Estimation:
    """`report(name, value)` follows the work, and `notice(message)` hears of any doubt."""

    def __init__(
        self,
        likelihood: Likelihood,
        observed: Mapping[str, int],
        restarts: int | None,
        seed: int | None,
        report: Callable[[str, float], None],
        notice: Callable[[str], None],
    ) -> None:
        self._likelihood, self._observed = likelihood, observed
        self._report, self._notice = report, notice
        self._random = np.random.default_rng(seed)
        given = likelihood.tensor(list(map(log, likelihood.grammar.weights))).clamp_min(FLOOR)
        self._given, self._restarts = likelihood.normalise(given), restarts

    def _climb(self, pseudocount: float, effort: Effort) -> tuple[Peaks, int, bool]:
        """The peaks; the one to report; whether the search of them can be trusted."""
        likelihood, start = self._likelihood, self._given[None]
        if not all(part.isfinite().all() for part in likelihood.with_counts(start)):
            # Critical empty rules have no expected counts.
            start = likelihood.normalise(start + likelihood.random(1, self._random) / 10)
        report = partial(self._report, "objective")
        peaks, thorough = search(
            likelihood, start, pseudocount, self._restarts, effort, self._random, report
        )
        if not thorough:
            self._notice(
                f"the highest peaks were each reached from few of {len(peaks.scores)} starts, so a "
                "higher one may have been missed; use more --restarts"
            )
        leader = int(peaks.scores.argmax())
        return peaks, leader if peaks.scores[leader] > peaks.scores[0] + MARGIN else 0, thorough

    def maximum_likelihood(self) -> Fit:
        peaks, leader, _ = self._climb(0.0, FOR_MAXIMUM)
        likelihood, counts = self._likelihood, peaks.counts[leader]
        used = likelihood.totals(counts) > 10 * UNUSED * len(counts)
        kept = peaks.log_weights[leader].masked_fill(counts < UNUSED, -math.inf)
        weights = likelihood.normalise(kept).where(used[likelihood.owners], self._given)
        sides = zip(likelihood.grammar.alternatives.items(), used.tolist(), strict=True)
        if idle := [
            format_form(left) for (left, rules), use in sides if not use and len(rules) > 1
        ]:
            more = " and others" * (len(idle) > 5)
            self._notice(f"no parse uses {', '.join(idle[:5])}{more}, whose weights are not fitted")
        converged = bool(peaks.gaps[leader] <= NEARLY_SETTLED)
        return self._fit("likelihood", weights, converged, peaks.rounds)

    def frequency_matching(self) -> Fit:
        likelihood = self._likelihood
        starts = torch.cat([self._given[None], likelihood.random(8, self._random)])
        weights, converged, iterations = match_frequencies(likelihood, starts, self._observed)
        process = Branching(likelihood.with_weights(weights))
        if 0 < process.termination[0] < 1:  # given termination, the frequencies are the same
            ends = list(map(log, process.termination))
            for rule, _, children, _ in process.births:
                weights[rule] += max(FLOOR, sum(ends[child] for child in children))
        return self._fit("frequencies", likelihood.normalise(weights), converged, iterations)

    def bayesian(self, alpha: float, level: float, particles: int) -> Fit:
        peaks, leader, thorough = self._climb(alpha, FOR_EVIDENCE)
        report = partial(self._report, "log_integral")
        found = posterior(
            self._likelihood, peaks, leader, alpha, level, particles, self._random, report
        )
        draws = found.effective_draws
        settled = draws is None or (
            found.error <= MAX_ERROR and draws >= min(MIN_DRAWS, particles / 4)
        )
        if not settled:
            self._notice("the posterior's replicates disagree; use more --particles and --restarts")
        fitted = self._fit(
            "likelihood", self._likelihood.tensor(found.means).log(), True, peaks.rounds
        )
        intervals = found.intervals.tolist()
        return replace(
            fitted,
            converged=settled and thorough,
            rules=[
                r._replace(interval=tuple(i)) for r, i in zip(fitted.rules, intervals, strict=True)
            ],
            dirichlet=alpha,
            level=level,
            log_evidence=found.log_evidence,
            error=found.error,
            effective_draws=draws,
        )

    def _fit(self, objective: str, log_weights: Tensor, converged: bool, iterations: int) -> Fit:
        likelihood, observed = self._likelihood, self._observed
        if not converged:
            self._notice(f"the fit had not converged after {iterations} iterations")
        grammar = likelihood.with_weights(
            log_weights.masked_fill(log_weights < FLOOR + 1, -math.inf)
        )
        total, counts = likelihood.with_counts(likelihood.tensor([list(map(log, grammar.weights))]))
        after, tokens = agreement(grammar, observed), sum(observed.values())
        return Fit(
            grammar,
            objective,
            float(total),
            likelihood.initial(),
            after.spearman,
            after.p_value,
            agreement(likelihood.grammar, observed).spearman,
            converged,
            iterations,
            [
                FittedRule(format_rule(rule), float(rule.weight), count)
                for rule, count in zip(grammar.rules, counts[0].tolist(), strict=True)
            ],
            [
                Frequency(t, observed.get(t, 0) / tokens, share)
                for t, share in after.expected.items()
            ],
        )
