"""The result of `calibrate`: rates, p-values, and their wording."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from textwrap import fill
from typing import Any, Self

from scipy.special import betaincinv

from grammarnn.corpora.reading import Reading
from grammarnn.corpora.tables import spreadsheet_text
from grammarnn.workflows.calibration.settings import Design
from grammarnn.workflows.comparison import CorpusSize
from grammarnn.workflows.recursion import Margin

LEVEL = 0.05
NULL_TITLES = {"regular_posterior": "regular posterior", "markov_surrogates": "Markov surrogates"}


@dataclass(frozen=True)
class Outcome:
    """One comparison."""

    sequences: int
    log_bayes_factor: float
    error: float
    verdict: str
    recursion: str

    def __str__(self) -> str:
        figure = f"{self.log_bayes_factor:+.1f} +/- {self.error:.1f}"
        return f"{figure:>18}  {self.verdict:12}  {self.recursion}"


@dataclass(frozen=True)
class Rate:
    """A share of data sets, with its Clopper-Pearson 95% interval."""

    count: int
    sets: int
    rate: float
    low: float
    high: float

    @classmethod
    def of(cls, hits: Sequence[bool]) -> Self:
        count, misses = sum(hits), len(hits) - sum(hits)
        low = float(betaincinv(count, misses + 1, LEVEL / 2)) if count else 0.0
        high = float(betaincinv(count + 1, misses, 1 - LEVEL / 2)) if misses else 1.0
        return cls(count, len(hits), count / len(hits), low, high)

    def __str__(self) -> str:
        return f"{self.count}/{self.sets} ({self.low:.0%} to {self.high:.0%})"


@dataclass(frozen=True)
class Trials:
    """Comparisons of data sets from one source. `discarded` counts the strings drawn again."""

    outcomes: tuple[Outcome, ...]
    discarded: int

    @property
    def context_free(self) -> Rate:
        return Rate.of([outcome.verdict == "context-free" for outcome in self.outcomes])

    @property
    def recursion(self) -> Rate:
        return Rate.of([outcome.recursion == "supported" for outcome in self.outcomes])

    @property
    def redrawn(self) -> float:
        return self.discarded / (self.discarded + sum(each.sequences for each in self.outcomes))

    def p_value(self, observed: Outcome) -> float:
        """The observed factor counts as one more draw, which keeps the test's level."""
        larger = sum(each.log_bayes_factor >= observed.log_bayes_factor for each in self.outcomes)
        return (1 + larger) / (1 + len(self.outcomes))

    def to_json(self) -> dict[str, Any]:
        return {
            "context_free": asdict(self.context_free),
            "recursion": asdict(self.recursion),
            "log_bayes_factors": [outcome.log_bayes_factor for outcome in self.outcomes],
            "redrawn": self.redrawn,
        }

    def __str__(self) -> str:
        return f"{self.context_free!s:22}  {self.recursion!s:22}"


@dataclass(frozen=True)
class Calibration:
    """What the comparison says about data whose source is known. The mappings keep their order."""

    observed: Outcome
    nulls: dict[str, Trials]
    power: dict[int, Trials]  # by the number of sequences
    sensitivity: dict[str, Outcome]  # by the prior's pins
    individuals: dict[str, Outcome]
    corpus: CorpusSize
    length_limit: int
    design: Design
    reading: Reading | None = field(default=None, compare=False, repr=False)

    @property
    def false_positive_rate(self) -> float:
        """The share of verdicts of `context-free`, under the null that gives more of them."""
        return max(null.context_free.rate for null in self.nulls.values())

    @property
    def recursion_false_positive_rate(self) -> float:
        return max(null.recursion.rate for null in self.nulls.values())

    @property
    def p_value(self) -> float:
        """The larger of the two, since either null would explain the factor."""
        return max(null.p_value(self.observed) for null in self.nulls.values())

    @property
    def individuals_summed(self) -> Margin | None:
        """The log Bayes factor if each individual has a grammar of its own, all of one class."""
        each = self.individuals.values()
        total = math.fsum(one.log_bayes_factor for one in each)
        return Margin(total, math.hypot(*(one.error for one in each))) if each else None

    def _description(self, null: str) -> str:
        if null == "markov_surrogates":
            return f"The corpus's Markov chain of order {self.design.order}, at the same lengths"
        return "One automaton from the regular class's posterior for each data set"

    @property
    def meaning(self) -> str:
        sets = self.design.sets
        factor = f"{self.observed.log_bayes_factor:+.1f}, at {self.design.effort} effort,"
        standing = [n for n, null in self.nulls.items() if null.p_value(self.observed) > LEVEL]
        if 1 / (1 + sets) > LEVEL:
            text = f"With {sets} data sets from each source, no p-value can reach {LEVEL}."
        elif standing:
            sources = " and ".join(f"the {NULL_TITLES[name]}" for name in standing)
            text = (
                f"The log Bayes factor of {factor} is not unusually large for data from {sources}, "
                "so a finite-state source is not ruled out."
            )
        else:
            text = (
                f"The log Bayes factor of {factor} is larger than is to be expected from either "
                "finite-state source."
            )
            if self.p_value == 1 / (1 + sets):
                text += f" None of the data sets reached it: {sets} of each allow no lower p-value."
            if self.observed.verdict != "context-free":
                text += " It is still too small for a verdict of context-free."
        if self.nulls["regular_posterior"].recursion.low > LEVEL:
            text += (
                " The fitted automata imitate nesting, to the depth that the corpus shows, well "
                "enough for their own data to support recursion. Finite data cannot tell such a "
                "bounded imitation from unbounded nesting, except by which is simpler."
            )
        elif max(null.context_free.low for null in self.nulls.values()) > LEVEL:
            text += (
                " Finite-state data like these often get a verdict of context-free, so that "
                "verdict alone shows little here."
            )
        return text

    def to_json(self) -> dict[str, Any]:
        settings = asdict(self.design)
        sizes = [{"sequences": size, **trials.to_json()} for size, trials in self.power.items()]
        summed = self.individuals_summed
        return {
            "false_positive_rate": self.false_positive_rate,
            "recursion_false_positive_rate": self.recursion_false_positive_rate,
            "p_value": self.p_value,
            "meaning": self.meaning,
            "observed": asdict(self.observed),
            "nulls": [
                {
                    "name": name,
                    "description": self._description(name),
                    "p_value": null.p_value(self.observed),
                    **null.to_json(),
                }
                for name, null in self.nulls.items()
            ],
            "power": {"grammar": self.design.power, "sizes": sizes} if sizes else None,
            "sensitivity": [{"prior": k, **asdict(v)} for k, v in self.sensitivity.items()],
            "individuals": [{"name": k, **asdict(v)} for k, v in self.individuals.items()],
            "individuals_summed": summed and {"log_bayes_factor": summed[0], "error": summed[1]},
            "corpus": asdict(self.corpus),
            "reading": self.reading and self.reading.to_json(),
            "length_limit": self.length_limit,
            **{key: settings[key] for key in ("prior", "effort", "seed", "sets", "order")},
        }

    def table(self) -> str:
        """Every comparison, a row each, for a spreadsheet."""
        rows = [
            ("observed", "", self.observed),
            *((name, "", each) for name, null in self.nulls.items() for each in null.outcomes),
            *(("power", "", each) for trials in self.power.values() for each in trials.outcomes),
            *(("sensitivity", *item) for item in self.sensitivity.items()),
            *(("individual", *item) for item in self.individuals.items()),
        ]
        header = "data", "name", *asdict(self.observed)
        return spreadsheet_text(header, ((*row[:2], *asdict(row[2]).values()) for row in rows))

    def __str__(self) -> str:
        design, rates = self.design, f"{'context-free':22}  {'recursion supported':22}"
        heading = f"{'log Bayes factor':>18}  {'verdict':12}  recursion"
        nulls = (
            (NULL_TITLES[name], f"{null}  {null.p_value(self.observed):.3f}")
            for name, null in self.nulls.items()
        )
        individuals = ((f"{k} ({v.sequences:,})", v) for k, v in self.individuals.items())
        power = ((size, f"{found}  {found.redrawn:.1%}") for size, found in self.power.items())
        summed = self.individuals_summed
        parts = [
            f"p-value: {self.p_value:.3f}\nFalse-positive rate: {self.false_positive_rate:.2f} "
            f"for the verdict, {self.recursion_false_positive_rate:.2f} for recursion\n"
            + fill(self.meaning, 88),
            _columns("", heading, [("The corpus", self.observed)]),
            _columns("Finite-state source", f"{rates}  p-value", nulls)
            + f"\nIntervals are 95%. {self.nulls['regular_posterior'].redrawn:.1%} of the "
            f"automata's strings passed {self.length_limit:,} tokens and were drawn again.",
            _columns("Power, by sequences", f"{rates}  drawn again", power),
            _columns("Prior", heading, self.sensitivity.items()),
            _columns("Individual (sequences)", heading, individuals)
            + (f"\nWith a grammar for each, the factors sum to {summed}." if summed else ""),
            f"Every comparison had {design.effort} effort. Seed {design.seed}.",
        ]
        return "\n\n".join(filter(None, parts))


def _columns(title: str, heading: str, rows: Iterable[tuple[object, object]]) -> str:
    """Named rows under a heading, or nothing if there are none."""
    texts = [(title, heading), *((str(name), str(row)) for name, row in rows)]
    width = max(len(name) for name, _ in texts)
    return "\n".join(f"{name:{width}}  {row}".rstrip() for name, row in texts) * (len(texts) > 1)
