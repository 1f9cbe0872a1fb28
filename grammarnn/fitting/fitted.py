"""What `fit` returns."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from grammarnn.grammars.grammar import Grammar
from grammarnn.grammars.text import format_grammar


class FittedRule(NamedTuple):
    rule: str
    weight: float
    expected_count: float
    interval: tuple[float, float] | None = None


class Frequency(NamedTuple):
    token: str
    observed: float
    expected: float


@dataclass(frozen=True)
class Fit:
    """Under a prior, `grammar` has the posterior means, and the other figures are for it."""

    grammar: Grammar = field(repr=False)
    objective: str
    log_likelihood: float
    initial_log_likelihood: float
    spearman: float | None  # None where the ranks are all tied or the frequencies undefined
    p_value: float | None
    initial_spearman: float | None
    converged: bool
    iterations: int
    rules: list[FittedRule] = field(repr=False)
    frequencies: list[Frequency] = field(repr=False)
    dirichlet: float | None = None
    level: float | None = None
    log_evidence: float | None = None
    error: float | None = None  # the standard error of `log_evidence`; 0 if that is exact
    effective_draws: float | None = None  # behind the intervals; None if they are exact

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {
            "grammar": format_grammar(self.grammar),
            "rules": [rule._asdict() for rule in self.rules],
            "frequencies": [frequency._asdict() for frequency in self.frequencies],
        }

    def __str__(self) -> str:
        """The grammar, with the figures as comments, so that it can be saved and read again."""
        notes = [
            f"log likelihood {self.log_likelihood:.6f} (from {self.initial_log_likelihood:.6f})"
        ]
        if self.spearman is not None:
            p_value = "" if self.p_value is None else f", p = {self.p_value:.3g}"
            notes.append(f"Spearman correlation of token frequencies {self.spearman:.4f}{p_value}")
        if self.log_evidence is not None:
            error = "exact" if self.effective_draws is None else f"standard error {self.error:.2g}"
            notes.append(
                f"log evidence {self.log_evidence:.4f} ({error}), Dirichlet({self.dirichlet:g})"
            )
            notes.append(f"posterior means, and {100 * (self.level or 0):g}% intervals")
        if not self.converged:
            notes.append(f"not converged after {self.iterations} iterations")
        lines = format_grammar(self.grammar).splitlines()
        width = max(map(len, lines))
        for place, rule in enumerate(self.rules, start=len(lines) - len(self.rules)):
            if rule.interval and rule.interval[0] < 1:
                lines[place] = "{:<{}}  # {:.4g} to {:.4g}".format(
                    lines[place], width, *rule.interval
                )
        return "\n".join([*(f"# {note}" for note in notes), *lines])
