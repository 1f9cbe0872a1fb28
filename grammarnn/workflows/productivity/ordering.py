"""Suffix ordering: do the suffixes that come late in the data come second for a model too?

The data's side is Plag and Baayen's mean rank: a suffix's place, averaged over orders of all the
suffixes that contradict as few attested pairs as local search can manage. The model's side is the
log odds that the suffix is the second rather than the first of a word's two outermost:
on any base, and on a novel stem.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.random import Generator

from grammarnn.corpora.trees import Tree, grafted
from grammarnn.models.morphology.forest import Bank
from grammarnn.models.morphology.scoring import averaged
from grammarnn.workflows.productivity.affixes import Process
from grammarnn.workflows.productivity.predictions import Predictor, on_novel_stem, rank_correlation

MAX_SUFFIXES = 100
_ORDERS = 40


def attested_pairs(bank: Bank, processes: Sequence[Process]) -> Counter[tuple[Process, Process]]:
    """How many distinct subtrees have one affix directly outside another: (inner, outer)."""
    affixes = {process.number: process for process in processes if process.kind != "pattern"}
    rule, children = bank.forest.rule, bank.forest.children
    pairs = Counter(zip(rule[children[:, 0]].tolist(), rule.tolist(), strict=True))
    return Counter(
        {
            (affixes[inner], affixes[outer]): types
            for (inner, outer), types in pairs.items()
            if inner in affixes and outer in affixes
        }
    )


def mean_ranks(precedes: np.ndarray, rng: Generator) -> np.ndarray:
    """From random orders, move one suffix at a time to a place with the fewest contradictions."""
    size, gain = len(precedes), precedes.astype(int) - precedes.T
    total = np.zeros(size)
    for _ in range(_ORDERS):
        order, improved = rng.permutation(size).tolist(), True
        while improved:
            improved = False
            for suffix in rng.permutation(size).tolist():
                present = order.index(suffix)
                order.pop(present)
                costs = np.concatenate([[0], np.cumsum(gain[suffix, order])])
                best = np.flatnonzero(costs == costs.min())
                improved |= bool(costs[present] > costs.min())
                order.insert(best[rng.integers(len(best))], suffix)
        total[order] += np.arange(1, size + 1)
    return total / _ORDERS


class Ordering:
    """Suffixes are taken by form, whatever their categories: those in the most attested pairs."""

    def __init__(self, bank: Bank, processes: Sequence[Process], rng: Generator) -> None:
        pairs = dict.fromkeys(
            (inner.form, outer.form)
            for inner, outer in attested_pairs(bank, processes)
            if inner.kind == outer.kind == "suffix" and inner.form != outer.form
        )
        partners = Counter(form for pair in pairs for form in pair)
        self.forms = [form for form, _ in partners.most_common(MAX_SUFFIXES)]
        places = {form: place for place, form in enumerate(self.forms)}
        precedes = np.zeros((len(places), len(places)), bool)
        for first, second in pairs:
            if first in places and second in places:
                precedes[places[first], places[second]] = True
        self.ranks = mean_ranks(precedes, rng)
        suffixes = [p for p in processes if p.kind == "suffix" and p.form in places]
        makers = defaultdict(list)
        for suffix in suffixes:
            makers[suffix.rule[0]].append(suffix)
        possible = [(a, b) for b in suffixes for a in makers[b.base] if a.form != b.form]
        self._words = [grafted(second.rule, [first.rule]) for first, second in possible]
        self._novel = [on_novel_stem(first.rule, second.rule) for first, second in possible]
        self._places = np.array([[places[p.form] for p in pair] for pair in possible], int)

    def _log_odds(self, predictor: Predictor, words: list[Tree]) -> tuple[np.ndarray, float | None]:
        """A suffix that the categories allow in one place only has infinite log odds."""
        chances = np.exp(averaged(predictor.means.words(words)))
        places = self._places.reshape(-1, 2).T
        first, second = (np.bincount(place, chances, len(self.forms)) for place in places)
        with np.errstate(divide="ignore", invalid="ignore"):
            log_odds = np.log(second) - np.log(first)
        known = ~np.isnan(log_odds)
        return log_odds, rank_correlation(self.ranks[known].tolist(), log_odds[known].tolist())

    def under(self, predictor: Predictor) -> dict[str, Any]:
        log_odds, spearman = self._log_odds(predictor, self._words)
        novel_log_odds, novel_spearman = self._log_odds(predictor, self._novel)
        return {
            "spearman": spearman,
            "novel_spearman": novel_spearman,
            "suffixes": [
                {
                    "suffix": self.forms[place],
                    "mean_rank": float(self.ranks[place]),
                    "log_odds": float(log_odds[place]),
                    "novel_log_odds": float(novel_log_odds[place]),
                }
                for place in np.argsort(self.ranks)
            ],
        }
