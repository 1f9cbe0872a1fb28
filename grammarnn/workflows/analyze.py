"""`analyze`: a grammar's class, termination probability, criticality and lengths."""

import math
import os
from dataclasses import dataclass, field, replace
from decimal import Decimal
from typing import TYPE_CHECKING, Any, Literal

from grammarnn.collector import uncollected
from grammarnn.errors import InputError, check_counts, notice
from grammarnn.grammars import constructions
from grammarnn.grammars.automata import Automaton
from grammarnn.grammars.branching import Branching, Criticality
from grammarnn.grammars.grammar import Grammar
from grammarnn.grammars.hierarchy import GrammarClass, classify, is_context_free
from grammarnn.grammars.lengths import length_distribution
from grammarnn.grammars.matrices import MatrixForm, matrix_form
from grammarnn.grammars.numbers import Number, fraction_text, log, number_text
from grammarnn.grammars.search import bounds
from grammarnn.grammars.text import format_grammar
from grammarnn.workflows import grammar_input
from grammarnn.workflows.grammar_input import GrammarSource, some
lazy from grammarnn.grammars import generating

if TYPE_CHECKING:  # a dataclass would resolve a lazy import for its field's type
    from grammarnn.grammars.generating import GeneratingFunction

Rewrite = Literal["text", "normalised", "fair-coins", "context-sensitive", "matrices"]
REWRITES: dict[str, Any] = {
    "text": lambda grammar: grammar,
    "normalised": constructions.normalise,
    "fair-coins": constructions.fair_coins,
    "context-sensitive": constructions.context_sensitive_form,
    "matrices": matrix_form,
}
LENGTHS, MAX_LENGTHS, MAX_SERIES = 20, 100_000, 100
#: Bounds that are this close stand for the termination probability.
AGREEMENT = 1e-12


@dataclass(frozen=True)
class Analysis:
    """Lengths are given termination. None is unknown or undefined; a mean may be `math.inf`."""

    grammar: Grammar = field(repr=False)
    grammar_class: GrammarClass
    termination: Number | None  # a `Fraction` if it is exact
    termination_bounds: tuple[float, float] | None = None  # only above context-free
    criticality: Criticality | None = None
    spectral_radius: float | None = None
    mean: Number | float | None = None
    median_length: int | None = None
    median_above: int | None = None  # where the search for the median stopped without it
    length_distribution: list[float] = field(default_factory=list)
    self_embedding_symbols: list[str] | None = None
    useless_symbols: list[str] | None = None
    generating_function: GeneratingFunction | None = None
    series: list[Number] = field(default_factory=list)
    rewritten: Grammar | MatrixForm | None = None

    @property
    def termination_probability(self) -> float | None:
        return None if self.termination is None else float(self.termination)

    @property
    def expected_length(self) -> float | None:
        return None if self.mean is None else float(self.mean if self.mean < 1e308 else math.inf)

    @property
    def self_embedding(self) -> bool | None:
        return None if self.self_embedding_symbols is None else bool(self.self_embedding_symbols)

    def to_json(self) -> dict[str, Any]:
        document: dict[str, Any] = {
            "class": self.grammar_class,
            "rules": len(self.grammar.rules),
            "termination_probability": self.termination_probability,
            "log_termination_probability": None
            if self.termination is None
            else log(self.termination),
            "termination_exact": fraction_text(self.termination),
            "expected_length": self.expected_length,
            "expected_length_exact": fraction_text(self.mean),
            "expected_length_infinite": None if self.mean is None else self.mean == math.inf,
        }
        names = (
            "termination_bounds criticality spectral_radius median_length median_above "
            "length_distribution self_embedding self_embedding_symbols useless_symbols"
        )
        document |= {name: getattr(self, name) for name in names.split()}
        if function := self.generating_function:
            document["generating_function"] = {
                "equation": str(function.equation),
                "closed_form": None if function.closed_form is None else str(function.closed_form),
                "rational": function.rational,
                "series": [fraction_text(value) or str(float(value)) for value in self.series],
            }
        if isinstance(self.rewritten, Grammar):
            document["grammar"] = format_grammar(self.rewritten)
        elif self.rewritten:
            document["matrices"] = self.rewritten.to_json()
        return document

    def __str__(self) -> str:
        if isinstance(self.rewritten, Grammar):
            return format_grammar(self.rewritten).rstrip()
        if self.rewritten:
            return str(self.rewritten)
        rows: dict[str, object] = {
            "class": self.grammar_class,
            "rules": f"{len(self.grammar.rules):,}",
        }
        lower, upper = self.termination_bounds or (0, 0)
        if lower < upper:
            rows["termination probability"] = f"between {lower!r} and {upper!r}"
        elif self.termination is not None:
            rows["termination probability"] = number_text(self.termination)
        if self.criticality:
            rows["criticality"] = (
                f"{self.criticality} (spectral radius {self.spectral_radius:.12g})"
            )
            rows["self-embedding"] = some(self.self_embedding_symbols or []) or "no"
        if self.useless_symbols:
            rows["useless symbols"] = some(self.useless_symbols)
        if self.mean is not None:
            mean = self.mean
            rows["mean length, if it ends"] = (
                "infinite" if isinstance(mean, float) else number_text(mean)
            )
        if self.length_distribution:
            above = f"more than {self.median_above}"
            rows["median length"] = above if self.median_length is None else self.median_length
            rows |= {
                f"P(length = {n})": f"{p:.6g}" for n, p in enumerate(self.length_distribution) if p
            }
        if function := self.generating_function:
            rows["generating function"] = f"{function.equation} = 0"
            if function.closed_form is not None:
                rows["closed form"] = f"y = {function.closed_form}"
            rows["series"] = ", ".join(fraction_text(v) or f"{float(v):.12g}" for v in self.series)
        return "\n".join(f"{label:<25}{value}" for label, value in rows.items())


@uncollected()
def analyze(
    grammar: GrammarSource,
    *,
    given: str | Automaton | None = None,
    lengths: int = LENGTHS,
    generating_function: bool = False,
    rewrite: Rewrite | None = None,
    exact: bool = False,
    budget: int | None = None,
    device: str = "auto",
    out: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
) -> Analysis:
    """Analyse a grammar, or with `given` the grammar conditioned on that regular set.

    `lengths` is the longest length whose probability is listed. `rewrite` also builds the grammar
    in another form. `exact` keeps long fractions. Above context-free, the termination probability
    is bounded by expanding `budget` sentential forms.
    """
    check_counts(0, lengths=lengths)
    check_counts(1, budget=budget)
    grammar_input.check_device(device)
    if lengths > MAX_LENGTHS:
        raise InputError(f"lengths is limited to {MAX_LENGTHS:,}")
    if rewrite is not None and rewrite not in REWRITES:
        raise InputError(f"rewrite is one of {', '.join(REWRITES)}, not {rewrite!r}")
    read = grammar_input.read_conditioned(grammar, given)
    extras: dict[str, Any] = {"rewritten": rewrite and REWRITES[rewrite](read)}
    if generating_function:
        extras["generating_function"] = function = generating.generating_function(read)
        extras["series"] = function.series(min(lengths, MAX_SERIES) + 1)
    found = _context_free(read, lengths, exact) if is_context_free(read) else _general(read, budget)
    result = replace(found, **extras)
    grammar_input.keep(result, "analyze", out, overwrite, lengths=lengths, budget=budget)
    return result


def _context_free(grammar: Grammar, lengths: int, exact: bool) -> Analysis:
    process = Branching(grammar, exact=exact)
    termination, used = process.termination[0], {birth.parent for birth in process.useful}
    result = Analysis(
        grammar,
        classify(grammar),
        termination,
        criticality=process.criticality,
        spectral_radius=1.0 if process.criticality == "critical" else process.spectral_radius,
        mean=process.expected_length,
        self_embedding_symbols=process.self_embedding,
        useless_symbols=[name for i, name in enumerate(grammar.nonterminals) if i not in used],
    )
    if not termination:
        return result
    if termination < 1e-30:  # its lengths' probabilities could underflow
        grammar, termination = constructions.normalise(process), Decimal(1)
    probabilities, median, searched = length_distribution(grammar, float(termination), lengths)
    if len(probabilities) <= lengths:
        notice(f"the grammar is too large to list more than {len(probabilities):,} lengths")
    above = searched if median is None else None
    return replace(
        result, length_distribution=probabilities, median_length=median, median_above=above
    )


def _general(grammar: Grammar, budget: int | None) -> Analysis:
    found = bounds(grammar, None, budget)
    lower, upper = found.floats()
    termination: Number | None = found.lower
    if not found.closed:
        termination = Decimal(lower) if upper - lower <= AGREEMENT * upper else None
    return Analysis(grammar, classify(grammar), termination, (lower, upper))
