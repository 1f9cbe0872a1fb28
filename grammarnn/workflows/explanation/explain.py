"""All that a comparison says beyond its evidence, as figures and as text."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from textwrap import shorten
from typing import Any

from numpy.random import Generator

from grammarnn.corpora.corpus import Corpus
from grammarnn.corpora.text import format_sequence
from grammarnn.grammars.grammar import Grammar
from grammarnn.models.greibach.derivations import Mode
from grammarnn.models.greibach.prior import Prior, Problem
from grammarnn.workflows.explanation.checks import Check, checks
from grammarnn.workflows.explanation.held_out import HeldOut, hold_out
from grammarnn.workflows.explanation.predictions import (
    Driver,
    Predicted,
    Predictions,
    drivers,
    posterior_of,
    predict,
)
from grammarnn.workflows.explanation.rivals import CHAIN, Rival
from grammarnn.workflows.jobs import Jobs
from grammarnn.workflows.replicates import CLASSES, Replicates

TITLES = {"regular": "Regular grammars", "context_free": "Context-free grammars"}
MISFIT = 0.02  # a check's p-value: the observed figure is beyond every simulated one
SHOWN_DRIVERS, LEAST_DRIVER = 3, 0.05  # so many at most, of at least so many nats


@dataclass(frozen=True)
class Explanation:
    regular: Predictions
    context_free: Predictions
    rivals: tuple[Rival, ...]
    held_out: HeldOut | None
    drivers: tuple[Driver, ...]
    checks: tuple[Check, ...]

    def to_json(self) -> dict[str, Any]:
        """`regular` and `context_free` hold what is to be added to the classes' own keys."""
        held = self.held_out

        def scored(name: str, record: Any) -> dict[str, Any]:
            return asdict(record) | {"held_out": held and asdict(held.scores[name])}

        return {
            **{name: scored(name, getattr(self, name)) for name in CLASSES},
            "rivals": [scored(rival.name, rival) for rival in self.rivals],
            "held_out": held and {"sequences": held.sequences, "tokens": held.tokens},
            "drivers": list(map(asdict, self.drivers)),
            "checks": list(map(asdict, self.checks)),
        }

    def text(self, regular: float, context_free: float) -> str:
        """Paragraphs for the printed report, given the classes' log evidence."""
        parts = self._models(regular, context_free), self._drivers(), self._predictions()
        return "\n\n".join("\n".join(lines) for lines in parts if lines)

    def _models(self, regular: float, context_free: float) -> list[str]:
        chains = [rival for rival in self.rivals if rival.name.startswith(CHAIN)]
        best = max(chains, key=lambda rival: rival.log_evidence)
        shown = [rival for rival in self.rivals if rival is best or rival not in chains[2:]]
        rows = [
            ("regular", TITLES["regular"], f"{regular:.1f}"),
            ("context_free", TITLES["context_free"], f"{context_free:.1f}"),
            *((r.name, r.description, f"{'>= ' * r.bound}{r.log_evidence:.1f}") for r in shown),
        ]
        held = self.held_out
        lines = [f"{'Explanation':42}{'log evidence':>13}"]
        if held:
            lines[0] += f"{'held out':>11}  minus context-free"
        for name, title, evidence in rows:
            lines.append(f"{title:42}{evidence:>13}")
            if held:
                score = held.scores[name]
                lines[-1] += f"{score.log_likelihood:11.1f}"
                if name != "context_free":
                    lines[-1] += f"{score.difference:+9.1f} +/- {score.difference_error:.1f}"
        lines.append(f"Of the orders from 0 to {len(chains) - 1}, {chains.index(best)} is best.")
        if held:
            lines.append(
                f"Held out: the log likelihood of {held.sequences:,} sequences, "
                "after learning from the others."
            )
        return lines

    def _drivers(self) -> list[str]:
        lines = []
        for title, sign in (("context-free", 1), ("regular", -1)):
            ranked = [
                each for each in self.drivers[::sign] if sign * each.log_ratio >= LEAST_DRIVER
            ]
            if ranked:
                lines.append(f"Sequences that favour {title} grammars most, in nats for one copy:")
            lines += [
                f"  {abs(driver.log_ratio):5.1f}  no. {driver.index + 1:<5} "
                + shorten(format_sequence(driver.tokens), 66, placeholder=" ...")
                for driver in ranked[:SHOWN_DRIVERS]
            ]
        return lines

    def _predictions(self) -> list[str]:
        lines = []
        for name, title in TITLES.items():
            side = getattr(self, name)
            lines.append(
                f"{title}: a new string ends with probability {side.termination_probability:.3f}; "
                f"mean length {side.lengths.mean:.1f}, median {side.lengths.median:g}."
            )
            for check in self.checks:
                if (spread := getattr(check, name)).p_value < MISFIT:
                    lines.append(
                        f"  Poor fit. {check.description}: {check.observed:.4g}, "
                        f"simulated {spread.low:.4g} to {spread.high:.4g}."
                    )
        return lines


def _predict(
    problem: Problem, modes: Sequence[Mode], grammar: Grammar, effort: float, rng: Generator
) -> Predicted:
    return predict(posterior_of(problem, modes, effort, rng), grammar, rng)


def explain(
    corpus: Corpus,
    prior: Prior,
    search: Replicates,
    rivals: tuple[Rival, ...],
    effort: float,
    rng: Generator,
    jobs: Jobs,
) -> Explanation:
    """From a finished search of the corpus. `effort` is the work of that search's first round."""
    *streams, rest = rng.spawn(3)
    calls = [
        (Problem(corpus, prior, i == 0), search.modes(i), search.best_grammar(i), effort, stream)
        for i, stream in enumerate(streams)
    ]
    regular, context_free = jobs.map("predictions", _predict, calls)
    return Explanation(
        regular.predictions,
        context_free.predictions,
        rivals,
        hold_out(corpus, prior, rivals, effort, rest, jobs),
        drivers(corpus, regular, context_free),
        checks(corpus.strings, (regular.statistics, context_free.statistics)),
    )
