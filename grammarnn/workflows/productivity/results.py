"""What `morphology` returns."""

from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from grammarnn.corpora.trees import Lexicon, format_tree, subtrees
from grammarnn.errors import InputError
from grammarnn.models.morphology.memory import Memory
from grammarnn.workflows.productivity.affixes import Affix
from grammarnn.workflows.productivity.settings import Settings
lazy from grammarnn.models.morphology.generative import generate
lazy from grammarnn.workflows.productivity.report import report

Rows = list[dict[str, Any]]


@dataclass(frozen=True)
class ModelResult:
    name: str
    memory: Memory = field(repr=False)
    lexicon: Lexicon = field(repr=False)
    affixes: list[Affix]
    patterns: list[Affix]  # compounds, conversion and phrases, scored as affixes are
    correlations: dict[str, Any]
    ordering: dict[str, Any]
    competition: Rows
    wug_test: Rows
    diagnostics: dict[str, Any]
    evidence: dict[str, dict[str, Any]]
    generated: list[str] = field(default_factory=list)

    def fragments(self, most: int | None = None, open_slots: bool | None = None) -> Rows:
        """Stored fragments, the heaviest first; with `open_slots`, only those with or without any.

        `weight` is the mean of customers less discounts, `probability` is given the category, and
        `support` is the share of draws that store it. DOP1 and GDMN, which store all, list none.
        """
        memory = self.memory
        if memory.optional:
            return []
        unstored = memory.rules.arity[memory.rule] - (memory.pointers >= 0).sum(1)
        slots, before = unstored, unstored - 1
        while not np.array_equal(slots, before):
            before, slots = slots, unstored + np.append(slots, 0)[memory.pointers].sum(1)
        wanted = memory.category > 0
        if open_slots is not None:
            wanted &= (slots > 0) == open_slots
        weights, numbers = memory.stored.mean(1), np.flatnonzero(wanted)
        numbers = numbers[np.argsort(-weights[numbers], kind="stable")][:most]
        stored = memory.stored[numbers]
        chances, support = (
            (stored / memory.total[memory.category[numbers]]).mean(1),
            (stored > 0).mean(1),
        )
        return [
            {
                "fragment": format_tree(memory.fragment(number)),
                "open_slots": int(slots[number]),
                "weight": float(weights[number]),
                "probability": float(chances[index]),
                "support": float(support[index]),
            }
            for index, number in enumerate(numbers.tolist())
        ]

    def generate(self, size: int, *, novel: bool = True, seed: int | None = None) -> list[str]:
        """Words from the model's Pyro program. With `novel`, only trees that the data lack."""
        if self.memory.optional:
            raise InputError(f"{self.name} has no generative program; use fg, ag, mag or mdpcfg")
        seen = {node for tree in self.lexicon.counts for node in subtrees(tree)} if novel else None
        return list(
            map(format_tree, generate(self.memory, size, np.random.default_rng(seed), seen))
        )

    def to_json(self, top: int) -> dict[str, Any]:
        return {
            "affixes": list(map(asdict, self.affixes)),
            "patterns": list(map(asdict, self.patterns)),
            "correlations": self.correlations,
            "ordering": self.ordering,
            "competition": self.competition,
            "wug_test": self.wug_test,
            "fragments": self.fragments(top, True) + self.fragments(top, False),
            "generated": self.generated,
            "evidence": self.evidence,
            "diagnostics": self.diagnostics,
        }


@dataclass(frozen=True)
class Morphology:
    models: dict[str, ModelResult]
    held_out: dict[str, Any] | None
    settings: Settings
    top: int  # rows of each list in the report, and fragments of each kind in the JSON

    @property
    def model(self) -> ModelResult:
        """The first model asked for."""
        return next(iter(self.models.values()))

    @property
    def affixes(self) -> list[Affix]:
        return self.model.affixes

    @property
    def corpus(self) -> dict[str, int]:
        lexicon = self.model.lexicon
        return {"types": len(lexicon.counts), "tokens": lexicon.tokens, "hapaxes": lexicon.hapaxes}

    def to_json(self) -> dict[str, Any]:
        models = {name: model.to_json(self.top) for name, model in self.models.items()}
        return {
            "model": self.model.name,
            "corpus": self.corpus,
            "affixes": models[self.model.name]["affixes"],
            "models": models,
            "held_out": self.held_out,
            "settings": asdict(self.settings),
        }

    def __str__(self) -> str:
        return report(self)
