"""Productivity as prediction: fit on a tenth of the tokens, and forecast the new words in the rest.

A model gives an affix's unseen words some probability in all. That is shared among the unseen
bases by their own probabilities, and each such word is counted with its chance of occurring at
least once. Baayen's measure forecasts new words at the rate of the hapaxes.
"""

from typing import Any

import numpy as np
from numpy.random import Generator

from grammarnn.corpora.trees import Lexicon, rule_of, subtrees
from grammarnn.errors import InputError
from grammarnn.models.morphology.forest import NOVEL, UNKNOWN, Bank
from grammarnn.models.morphology.memory import Memory
from grammarnn.models.morphology.scoring import Scorer, averaged
from grammarnn.workflows.productivity.affixes import find_processes, outermost_rules
from grammarnn.workflows.productivity.predictions import rank_correlation

SHARE = 0.1


class Split:
    def __init__(self, lexicon: Lexicon, rng: Generator) -> None:
        trees, counts = list(lexicon.counts), np.array(list(lexicon.counts.values()))
        seen = rng.binomial(counts, SHARE)
        if not seen.any() or not (rest := counts - seen).any():
            raise InputError(f"{lexicon.tokens} tokens are too few to fit on a tenth of them")
        self.bank = Bank(Lexicon({t: n for t, n in zip(trees, seen.tolist(), strict=True) if n}))
        rules = self.bank.rules
        self.affixes = [p for p in find_processes(self.bank) if p.kind != "pattern" and p.tokens]
        new = [rules.number(rule_of(trees[index])) for index in np.flatnonzero(seen == 0)]
        brought = np.bincount([number for number in new if number >= 0], minlength=len(rules))
        self.observed = brought[[affix.number for affix in self.affixes]]
        # No model can score an affix, or a category of word, that the tenth lacks.
        categories = {tree[0] for tree in self.bank.trees}
        lowest = np.array([min(rules.number(rule_of(node)) for node in subtrees(t)) for t in trees])
        scored = (lowest > UNKNOWN) & (rest > 0) & [tree[0] in categories for tree in trees]
        self._trees = [trees[index] for index in np.flatnonzero(scored)]
        self._counts, self._new = rest[scored], seen[scored] == 0
        self.sizes = {
            "training_tokens": int(seen.sum()),
            "training_types": len(self.bank.trees),
            "test_tokens": int(rest.sum()),
            "new_words": len(new),
            "unscored_tokens": int(rest[~scored].sum()),
            "novel_stem_tokens": int(rest[scored & (lowest == NOVEL)].sum()),
        }

    def _forecast(self, scorer: Scorer) -> np.ndarray:
        bank, forest, tokens = self.bank, self.bank.forest, self.sizes["test_tokens"]
        chances, top = np.exp(averaged(scorer.inside(forest))), outermost_rules(bank)
        seen = np.bincount(top, chances[bank.tops], len(bank.rules))
        unseen = (scorer.memory.outermost.mean(1) - seen).clip(min=0)
        bases = forest.children[forest.children[bank.tops, 0], 0]
        members = {
            name: np.flatnonzero(forest.category == number)
            for number, name in enumerate(bank.rules.categories)
        }
        forecast = []
        for affix in self.affixes:
            known, taken = members[affix.base], bases[top == affix.number]
            free = chances[known[~np.isin(known, taken)]]
            unlisted = max(1 - chances[known].sum(), 1e-12)  # bases so rare that none recurs
            rate = tokens * unseen[affix.number] / (free.sum() + unlisted)
            forecast.append(rate * unlisted - np.expm1(-rate * free).sum())
        return np.array(forecast)

    def _judged(self, forecast: np.ndarray) -> dict[str, Any]:
        """Half a word is added to every count, so that a forecast of none can be scored."""
        observed, smoothed = self.observed, forecast + 0.5
        some = bool(observed.sum())
        return {
            "spearman": rank_correlation(forecast.tolist(), observed.tolist()),
            "log_error": float(np.abs(np.log(smoothed / (observed + 0.5))).mean())
            if some
            else None,
            "affix_log_likelihood": (
                float(np.average(np.log(smoothed / smoothed.sum()), weights=observed))
                if some
                else None
            ),
            "predicted": forecast.tolist(),
        }

    def test(self, memory: Memory) -> dict[str, Any]:
        """For a model fitted to `bank`. Log likelihoods are means, by token and by new word."""
        scorer = Scorer(memory)
        scores = averaged(scorer.words(self._trees))
        return {
            "log_likelihood": float(np.average(scores, weights=self._counts))
            if len(scores)
            else None,
            "new_word_log_likelihood": float(scores[self._new].mean()) if self._new.any() else None,
        } | self._judged(self._forecast(scorer))

    def summary(self, tests: dict[str, dict[str, Any]]) -> dict[str, Any]:
        """The models' tests, with Baayen's measure beside them."""
        scale = self.sizes["test_tokens"] / self.sizes["training_tokens"]
        baayen = self._judged(scale * np.array([affix.hapaxes for affix in self.affixes]))
        tests = tests | {
            "baayen": {"log_likelihood": None, "new_word_log_likelihood": None} | baayen
        }
        return self.sizes | {
            "scores": {
                name: {key: value for key, value in test.items() if key != "predicted"}
                for name, test in tests.items()
            },
            "affixes": [
                {"affix": affix.name, "observed": int(self.observed[index])}
                | {name: test["predicted"][index] for name, test in tests.items()}
                for index, affix in enumerate(self.affixes)
            ],
        }
