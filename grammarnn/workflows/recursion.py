"""What a context-free win means: nesting, or only a shorter way to write a regular language."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.random import Generator

from grammarnn.grammars.grammar import Grammar
from grammarnn.grammars.text import format_grammar
from grammarnn.inference.pooling import pool
from grammarnn.models.greibach.derivations import Mode
from grammarnn.models.greibach.predictive.posterior import sample_posterior
from grammarnn.models.greibach.prior import Problem
from grammarnn.models.greibach.search.flat import Contest, contest
from grammarnn.models.greibach.search.nesting import embeds, stack_depths
from grammarnn.models.greibach.search.writing import grammar_of
from grammarnn.workflows.effort import THRESHOLD
from grammarnn.workflows.jobs import Jobs
from grammarnn.workflows.replicates import Replicates

Recursion = Literal["supported", "unsupported", "unresolved"]

DRAWS, FLAT = 0.03, 0.6  # shares of a replicate's work: for the draws, and at most for a contest
SELDOM = 0.02  # of the sequences


class Margin(NamedTuple):
    """Nats by which one explanation leads another."""

    value: float
    error: float
    least: float | None = None  # the worst replicate of the one, less the best of the other

    @property
    def clear(self) -> bool:
        """One outstanding replicate widens the error, but cannot undo a lead that all have."""
        return max(self.value - 2 * self.error, self.least or 0.0) > THRESHOLD

    @property
    def absent(self) -> bool:
        return self.value + 2 * self.error <= THRESHOLD

    @property
    def reversed(self) -> Margin:
        return Margin(-self.value, self.error)

    def __str__(self) -> str:
        text = f"{self.value:.1f} +/- {self.error:.1f} nats"
        if self.clear and not self._replace(least=None).clear:
            text += f" (at least {self.least:.1f} between any two replicates)"
        return text


@dataclass(frozen=True)
class FlatTest:
    """How far the best context-free grammar leads the best one without centre-embedding."""

    overall: Margin
    given_lengths: Margin
    grammar: Grammar


@dataclass(frozen=True)
class Nesting:
    """The context-free posterior's derivations. `flat` is None unless that class has won."""

    share: float  # of the sequences, that use centre-embedded recursion
    stack_depths: tuple[float, ...]  # shares of the sequences whose stack reaches 1, 2, ... symbols
    flat: FlatTest | None

    @property
    def mean_stack_depth(self) -> float:
        return sum(depth * share for depth, share in enumerate(self.stack_depths, 1))

    def to_json(self) -> dict[str, Any]:
        flat = self.flat
        return {
            "share": self.share,
            "stack_depths": list(self.stack_depths),
            "mean_stack_depth": self.mean_stack_depth,
            "greatest_stack_depth": len(self.stack_depths),
            "margin": flat and flat.overall.value,
            "error": flat and flat.overall.error,
            "margin_given_lengths": flat and flat.given_lengths.value,
            "error_given_lengths": flat and flat.given_lengths.error,
            "least_margin": flat and flat.overall.least,
            "least_margin_given_lengths": flat and flat.given_lengths.least,
            "flat_grammar": flat and format_grammar(flat.grammar),
        }

    def __str__(self) -> str:
        return (
            f"Under the context-free posterior {self.share:.0%} of the sequences use "
            f"centre-embedded recursion. A sequence's stack reaches {self.mean_stack_depth:.1f} "
            f"symbols on average, and {len(self.stack_depths)} at most."
        )


def _usage(
    problem: Problem, modes: Sequence[Mode], budget: float, rng: Generator
) -> tuple[float, tuple[float, ...]]:
    strings, draws = problem.corpus.strings, sample_posterior(problem, modes, budget, rng).draws
    depths = np.concatenate([stack_depths(strings, draw) for draw in draws])
    share = float(np.mean([embeds(strings, draw) for draw in draws]))
    return share, tuple((np.bincount(depths)[1:] / len(depths)).tolist())


def lead_of(own: Sequence[float], flat: Sequence[float]) -> Margin:
    return Margin(*pool(own, flat), float(min(own) - max(flat)))


def _pooled(contests: Sequence[Contest], alphabet: Sequence[str]) -> FlatTest:
    overall, given_lengths = (
        lead_of([each.own[k] for each in contests], [each.flat[k] for each in contests])
        for k in range(2)
    )
    best = max(contests, key=lambda each: each.flat[0]).best_flat
    return FlatTest(overall, given_lengths, grammar_of(best.counts, alphabet))


def examine(
    problem: Problem, search: Replicates, won: bool, work: float, rng: Generator, jobs: Jobs
) -> Nesting:
    """From a finished search, which gave each class of each replicate this much work."""
    calls: list[tuple[Any, ...]] = [
        (contest, problem, own[0], [automata[0], *own], FLAT * work, rng.spawn(1)[0])
        for automata, own in zip(search.fits(0), search.fits(1), strict=True)
        if won
    ]
    calls.append((_usage, problem, search.modes(1), DRAWS * work, rng))
    *contests, (share, depths) = jobs.map("recursion", operator.call, calls)
    return Nesting(share, depths, _pooled(contests, problem.corpus.alphabet) if won else None)


def judge(
    factor: Margin, nesting: Nesting, rival: str, over_rival: Margin
) -> tuple[Recursion, str]:
    """Whether nesting explains a corpus, and why, from the log Bayes factor and the best rival."""
    if factor.reversed.clear:
        return "unsupported", "Nothing found calls for nesting, since regular grammars do better."
    if not factor.clear or nesting.flat is None:
        if factor.absent and nesting.share < SELDOM:
            return "unsupported", (
                "Context-free grammars do no better than regular ones, and hardly use recursion."
            )
        return "unresolved", "Context-free grammars have not won, so recursion is not shown."
    overall, given_lengths = nesting.flat.overall, nesting.flat.given_lengths
    if overall.absent or overall.value < THRESHOLD / 2:
        return "unsupported", (
            "The win is compactness, not nesting. A context-free grammar with no centre-embedded "
            "recursion does as well: its language is regular, and it is only shorter than an "
            "automaton, as when it names a phrase, a run or a length."
        )
    if given_lengths.absent:
        return "unsupported", (
            "The win is not nesting. Recursion only helps the grammar to match the sequences' "
            "lengths: given those, a grammar without it does as well."
        )
    if over_rival.absent:
        return "unsupported", (
            f"The win is not nesting. A process without any ({rival}) explains the sequences "
            "as well as context-free grammars do, or better."
        )
    leads = (
        f"Its lead over the best grammar with that recursion removed or unrolled is {overall}, "
        f"or {given_lengths} given the sequences' lengths. The class's lead over the best rival "
        f"({rival}) is {over_rival}."
    )
    if nesting.share < SELDOM / 4:
        return (
            "unresolved",
            f"The best grammar can centre-embed, but hardly any parse does. {leads}",
        )
    if overall.clear and given_lengths.clear and over_rival.clear:
        return "supported", f"The win is nesting: the best grammar centre-embeds. {leads}"
    return "unresolved", (
        f"The win may be nesting or only compactness. The best grammar centre-embeds. {leads} "
        f"Each must exceed {THRESHOLD:g} by twice its error."
    )
