"""The result of `compare`: the figures, the verdict that follows from them, and their wording."""

import math
from dataclasses import asdict, dataclass, field
from textwrap import fill, indent
from typing import Any, Literal

from grammarnn.corpora.reading import Reading
from grammarnn.grammars.grammar import Grammar
from grammarnn.grammars.text import format_grammar
from grammarnn.workflows.effort import THRESHOLD, TOLERANCE
from grammarnn.workflows.explanation.explain import Explanation
from grammarnn.workflows.explanation.rivals import Rival
from grammarnn.workflows.recursion import Margin, Nesting, Recursion, judge
from grammarnn.workflows.settings import Settings

Verdict = Literal["regular", "context-free", "unresolved"]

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


def bayes_factor(regular: Evidence, context_free: Evidence) -> Margin:
    """The classes' errors add in quadrature, so that a search that fails in both still counts."""
    error = math.hypot(regular.error, context_free.error)
    return Margin(context_free.log_evidence - regular.log_evidence, error)


@dataclass(frozen=True)
class Comparison:
    """How well each class of grammars explains a corpus, and what that means."""

    regular: Evidence
    context_free: Evidence
    corpus: CorpusSize
    settings: Settings
    rounds: int
    nesting: Nesting
    rivals: tuple[Rival, ...]
    explanation: Explanation | None = None  # left out only by the comparisons within `calibrate`
    reading: Reading | None = field(default=None, compare=False)

    @property
    def _factor(self) -> Margin:
        return bayes_factor(self.regular, self.context_free)

    @property
    def log_bayes_factor(self) -> float:
        """Context-free over regular."""
        return self._factor.value

    @property
    def error(self) -> float:
        return self._factor.error

    @property
    def converged(self) -> bool:
        """Whether the replicates agree. Only with `smc` and `exact` does that make them right."""
        return self.error <= TOLERANCE

    @property
    def verdict(self) -> Verdict:
        if self.settings.estimator in WITH_VERDICT:
            if self._factor.clear:
                return "context-free"
            if self._factor.reversed.clear:
                return "regular"
        return "unresolved"

    def _judged(self) -> tuple[Recursion, str]:
        if self.settings.estimator not in WITH_VERDICT:
            return "unresolved", "Recursion is judged only where there is a verdict."
        rival = max(self.rivals, key=lambda rival: rival.log_evidence)
        lead = Margin(self.context_free.log_evidence - rival.log_evidence, self.context_free.error)
        return judge(self._factor, self.nesting, rival.description, lead)

    @property
    def recursion(self) -> Recursion:
        """Whether nesting is what explains the corpus."""
        return self._judged()[0]

    @property
    def recursion_meaning(self) -> str:
        return self._judged()[1]

    def to_json(self) -> dict[str, Any]:
        more = self.explanation.to_json() if self.explanation else {}
        return {
            "verdict": self.verdict,
            "log_bayes_factor": self.log_bayes_factor,
            "error": self.error,
            "converged": self.converged,
            "recursion": self.recursion,
            "meaning": self.meaning,
            "recursion_meaning": self.recursion_meaning,
            "nesting": self.nesting.to_json(),
            "regular": self.regular.to_json() | more.pop("regular", {}),
            "context_free": self.context_free.to_json() | more.pop("context_free", {}),
            **more,
            "corpus": asdict(self.corpus),
            "reading": self.reading and self.reading.to_json(),
            **asdict(self.settings),
            "rounds": self.rounds,
        }

    @property
    def meaning(self) -> str:
        """The verdict in words."""
        if self.settings.estimator not in WITH_VERDICT:
            return (
                f"The replicates of {self.settings.estimator} all err on the low side, by an "
                "amount that the error does not show. Use the smc estimator for a verdict."
            )
        if self.verdict == "regular" and self.context_free.error > THRESHOLD:
            return (
                "Regular grammars explain these sequences better than any context-free grammar "
                "that was found. The searches ended far apart, so a better one may exist."
            )
        if self.verdict != "unresolved":
            return f"{self.verdict.capitalize()} grammars explain these sequences better."
        if abs(self.log_bayes_factor) + 2 * self.error <= THRESHOLD or self.converged:
            return "Neither class is clearly better on these sequences. More of them may decide it."
        advice = "" if self.settings.effort == "thorough" else " More effort may decide it."
        return f"Independent replicates disagree too much to say which class is better.{advice}"

    def __str__(self) -> str:
        size, settings = self.corpus, self.settings
        classes = {"regular": self.regular, "context-free": self.context_free}
        lines = [
            f"Verdict: {self.verdict}",
            fill(self.meaning, 88),
            "",
            f"Recursion: {self.recursion}",
            fill(f"{self.recursion_meaning} {self.nesting}", 88),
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
        if self.explanation:
            evidences = self.regular.log_evidence, self.context_free.log_evidence
            lines += ["", self.explanation.text(*evidences)]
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
