"""Each way of building words: its counts, Baayen's measures, and a model's productivity scores."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from grammarnn.corpora.trees import Tree, branches, format_tree
from grammarnn.models.morphology.forest import Bank
from grammarnn.models.morphology.scoring import averaged
from grammarnn.workflows.productivity.predictions import (
    Interval,
    Predictor,
    on_novel_stem,
    rank_correlation,
)


class Process(NamedTuple):
    """A rule with branches. Its counts are of the words in which it is outermost."""

    rule: Tree
    number: int
    kind: str  # suffix, prefix, circumfix; or pattern, for compounds, conversion and phrases
    form: str  # -ness
    name: str  # -ness:Adj>N
    types: int
    tokens: int
    hapaxes: int
    example: str | None

    @property
    def base(self) -> str:
        return branches(self.rule)[0][0]


def _described(rule: Tree) -> tuple[str, str, str]:
    parts, slots = rule[1:], branches(rule)
    if len(slots) > 1 or len(parts) == 1:
        form = "+".join(part if isinstance(part, str) else part[0] for part in parts)
        return "pattern", form, f"{form}>{rule[0]}"
    place = parts.index(slots[0])
    before, after = "+".join(parts[:place]), "+".join(parts[place + 1 :])
    before = before and before.removesuffix("-") + "-"
    after = after and "-" + after.removeprefix("-")
    kind = "circumfix" if before and after else "prefix" if before else "suffix"
    form = "...".join(filter(None, (before, after)))
    return kind, form, f"{form}:{slots[0][0]}>{rule[0]}"


def outermost_rules(bank: Bank) -> np.ndarray:
    return bank.forest.rule[bank.forest.children[bank.tops, 0]]


def find_processes(bank: Bank) -> list[Process]:
    """Those with the most types first."""
    rules, top = bank.rules, outermost_rules(bank)
    weights = (None, bank.counts, bank.counts == 1)
    counts = np.stack([np.bincount(top, weight, len(rules)) for weight in weights], 1).astype(int)
    commonest = dict(zip(top[::-1].tolist(), bank.trees[::-1], strict=True))
    found = []
    for number in np.flatnonzero((rules.arity > 0) & (rules.category > 0)).tolist():
        rule, (types, tokens, hapaxes) = rules.trees[number], counts[number].tolist()
        example = format_tree(commonest[number]) if types else None
        found.append(Process(rule, number, *_described(rule), types, tokens, hapaxes, example))
    return sorted(found, key=lambda process: (-process.types, process.name))


@dataclass(frozen=True)
class Affix:
    affix: str
    kind: str
    p: float  # p_star over the probability of the affix on any base
    p_star: float  # the probability of the affix on a novel stem
    frame: float  # p_star without the stem's own probability, which differs between categories
    p_interval: Interval
    p_star_interval: Interval
    types: int
    tokens: int
    hapaxes: int
    baayen_p: float | None  # hapaxes over tokens
    baayen_p_star: float | None  # its share of all hapaxes
    example: str | None


def rank_affixes(predictor: Predictor, processes: Sequence[Process], hapaxes: int) -> list[Affix]:
    """The highest `p_star` first."""
    words, numbers = [on_novel_stem(p.rule) for p in processes], [p.number for p in processes]
    memory, scores = predictor.memory, predictor.means.words(words)
    p_star, stems = np.exp(averaged(scores)), np.log(memory.novel)
    for row, process in zip(scores, processes, strict=True):
        row -= sum(stems[memory.rules.category_numbers[slot[0]]] for slot in branches(process.rule))
    frames = np.exp(averaged(scores))
    anywhere = memory.outermost[numbers].mean(1)
    drawn = np.exp(predictor.spread.words(words))
    p, drawn_p = _ratio(p_star, anywhere), _ratio(drawn, predictor.spread.memory.outermost[numbers])
    p_intervals, p_star_intervals = predictor.intervals(drawn_p), predictor.intervals(drawn)
    affixes = [
        Affix(
            process.name,
            process.kind,
            float(p[index]),
            float(p_star[index]),
            float(frames[index]),
            p_intervals[index],
            p_star_intervals[index],
            process.types,
            process.tokens,
            process.hapaxes,
            process.hapaxes / process.tokens if process.tokens else None,
            process.hapaxes / hapaxes if hapaxes else None,
            process.example,
        )
        for index, process in enumerate(processes)
    ]
    return sorted(affixes, key=lambda affix: -affix.p_star)


def _ratio(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """0 for a rule that is never outermost, its category being no word's."""
    return np.divide(part, whole, out=np.zeros_like(part), where=whole > 0)


def correlate_with_baayen(affixes: Sequence[Affix]) -> dict[str, Any]:
    """Over the suffixes that have a hapax."""
    used = [affix for affix in affixes if affix.kind == "suffix" and affix.hapaxes]
    return {
        "suffixes": len(used),
        "p": rank_correlation([a.p for a in used], [a.hapaxes / a.tokens for a in used]),
        "p_star": rank_correlation([a.p_star for a in used], [a.hapaxes for a in used]),
    }
