"""The result of `compare`: the figures, the verdict that follows from them, and their wording."""

import math
from dataclasses import asdict, dataclass
from textwrap import fill, indent
from typing import Any, Literal

from grammarnn.grammars.grammar import Grammar
from grammarnn.grammars.text import format_grammar
from grammarnn.models.greibach.prior import Prior

Verdict = Literal["regular", "context-free", "unresolved"]

THRESHOLD = 3.0  # nats: odds of 20 to 1
TOLERANCE = 0.5  # an error in the log Bayes factor that is not worth more work
WITH_VERDICT = ("smc", "exact")
SHOWN_RULES = 60


@dataclass(frozen=True)
class Evidence:
    """One class's log evidence, pooled over `replicates`, and the best grammar that was found."""

    log_evidence: float
    error: float
    replicates: tuple[float, ...]
    truncated_mass: float
    grammar: Grammar

    def to_json(self) -> dict[str, Any]:
        return {
            "log_evidence": self.log_evidence,
            "error": self.error,
            "replicates": list(self.replicates),
            "truncated_mass": self.truncated_mass,
            "non_terminals": len(self.grammar.alternatives),
            "rules": len(self.grammar.rules),
            "grammar": format_grammar(self.grammar),
        }


@dataclass(frozen=True)
class CorpusSize:
    sequences: int
    tokens: int
    alphabet: int


@dataclass(frozen=True)
class Settings:
    """What repeats a run."""

    estimator: str
    prior: Prior
    effort: str
    seed: int
    device: str


@dataclass(frozen=True)
class Comparison:
    """How well each class of grammars explains a corpus."""

    regular: Evidence
    context_free: Evidence
    corpus: CorpusSize
    settings: Settings
    rounds: int

    @property
    def log_bayes_factor(self) -> float:
        """Context-free over regular."""
        return self.context_free.log_evidence - self.regular.log_evidence

    @property
    def error(self) -> float:
        """The classes' errors in quadrature, so that a search that fails in both still counts."""
        return math.hypot(self.regular.error, self.context_free.error)

    @property
    def converged(self) -> bool:
        """Whether the replicates agree. Only with `smc` and `exact` does that make them right."""
        return self.error <= TOLERANCE

    @property
    def verdict(self) -> Verdict:
        if self.settings.estimator in WITH_VERDICT:
            if self.log_bayes_factor - 2 * self.error > THRESHOLD:
                return "context-free"
            if self.log_bayes_factor + 2 * self.error < -THRESHOLD:
                return "regular"
        return "unresolved"

    @property
    def recursion(self) -> Literal["supported", "unsupported", "unresolved"]:
        """Whether nesting explains the corpus. The evidence alone can only rule that out."""
        return "unsupported" if self.verdict == "regular" else "unresolved"

    def to_json(self) -> dict[str, Any]:
        return {
            "verdict": self.verdict,
            "log_bayes_factor": self.log_bayes_factor,
            "error": self.error,
            "converged": self.converged,
            "recursion": self.recursion,
            "regular": self.regular.to_json(),
            "context_free": self.context_free.to_json(),
            "corpus": asdict(self.corpus),
            **asdict(self.settings),
            "rounds": self.rounds,
        }

    def _meaning(self) -> str:
        if self.settings.estimator not in WITH_VERDICT:
            return (
                f"The replicates of {self.settings.estimator} all err on the low side, by an "
                "amount that the error does not show. Use the smc estimator for a verdict."
            )
        if self.verdict == "regular":
            return (
                "Regular grammars explain these sequences better: nothing here calls for nesting."
            )
        if self.verdict == "context-free":
            return (
                "Context-free grammars explain these sequences better. That may be because the "
                "sequences nest, or only because such a grammar can be shorter, by reusing a "
                "phrase: read the grammar before claiming recursion."
            )
        if abs(self.log_bayes_factor) + 2 * self.error <= THRESHOLD or self.converged:
            return "Neither class is clearly better on these sequences. More of them may decide it."
        advice = "" if self.settings.effort == "thorough" else " More effort may decide it."
        return f"Independent replicates disagree too much to say which class is better.{advice}"

    def __str__(self) -> str:
        size, settings = self.corpus, self.settings
        classes = {"regular": self.regular, "context-free": self.context_free}
        lines = [
            f"Verdict: {self.verdict}",
            fill(self._meaning(), 88),
            "",
            f"Log Bayes factor, context-free over regular: {self.log_bayes_factor:+.2f} "
            f"+/- {self.error:.2f}",
            f"(a verdict needs it beyond +/-{THRESHOLD:g}, odds of 20 to 1, by twice its error)",
            "",
            f"{'':12}  log evidence   error  replicates",
        ]
        for name, side in classes.items():
            values = " ".join(f"{value:.1f}" for value in side.replicates)
            lines.append(f"{name:12}  {side.log_evidence:12.2f}  {side.error:6.2f}  {values}")
        if left_out := max(side.truncated_mass for side in classes.values()):
            lines.append(f"Truncation left out at most {left_out:.1e} of the sticks' mass.")
        lines += [
            "",
            f"Sequences: {size.sequences:,}. Tokens: {size.tokens:,}. Alphabet: {size.alphabet:,}. "
            f"Estimator {settings.estimator}, effort {settings.effort}, seed {settings.seed}.",
        ]
        for name, side in classes.items():
            rules = format_grammar(side.grammar).splitlines()
            lines += ["", f"Best {name} grammar:", indent("\n".join(rules[:SHOWN_RULES]), "  ")]
            if len(rules) > SHOWN_RULES:
                lines.append(
                    f"  ... and {len(rules) - SHOWN_RULES} more rules: see --json or --out"
                )
        return "\n".join(lines)
