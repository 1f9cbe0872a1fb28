"""A fitted model, which segments and scores new text, and the file that keeps it."""

import math
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple
from zipfile import BadZipFile

import numpy as np
from numpy.random import Generator
from scipy.special import logsumexp

from grammarnn.compiled import compile_once
from grammarnn.corpora.raw_text import Symbols
from grammarnn.corpora.segmented_text import Spelling
from grammarnn.errors import InputError
from grammarnn.grammars.adaptor import AdaptorGrammar
from grammarnn.models.adaptor.chain import Chain, Snapshot
from grammarnn.models.adaptor.model import Lines, Model, build_model
from grammarnn.models.adaptor.prior import AdaptorPrior
from grammarnn.models.adaptor.writing import Writer
from grammarnn.workflows import records
from grammarnn.workflows.checkpoints import replacing
from grammarnn.workflows.run_folder import KeptRun
from grammarnn.workflows.segmentation.fitting import exercise_kernels
from grammarnn.workflows.segmentation.grammar import Derivations
from grammarnn.workflows.segmentation.problem import end_to_end

MODEL = "model.npz"
DRAWS = 64  # derivations of a new line, shared among the seatings


class Prediction(NamedTuple):
    log_probability: float
    boundaries: np.ndarray  # the chance of one before each symbol
    fault: str | None = None  # why the grammar cannot derive the line


@dataclass(frozen=True, eq=False)
class Segmenter:
    """The last seating of each chain. A line's probability is the mean of their predictions."""

    grammar: AdaptorGrammar
    prior: AdaptorPrior
    units: tuple[int, ...]
    supervised: bool
    spelling: Spelling
    tokens: np.ndarray  # of the text that the seatings point into
    seatings: tuple[Snapshot, ...]
    given: dict[Symbols, np.ndarray]  # the boundaries of the lines that came segmented

    @cached_property
    def model(self) -> Model:
        return build_model(self.grammar, self.prior, self.units, self.supervised)

    def save(self, folder: Path) -> None:
        with replacing(folder / MODEL) as stream:
            records.dump(self, stream)

    @classmethod
    def load(cls, run: KeptRun) -> Segmenter:
        if MODEL not in run.files or run.command != "segment":
            raise InputError(f"{run.path}: this run of {run.command} keeps no model that segments")
        try:
            with open(run.path / MODEL, "rb") as stream:
                kept = records.load(stream)
        except OSError, ValueError, KeyError, EOFError, BadZipFile, zlib.error:
            kept = None
        if not isinstance(kept, cls):
            raise InputError(f"{run.path / MODEL}: missing or damaged; fit the model again")
        return kept

    def unseen(self, string: Symbols) -> list[str]:
        return [symbol for symbol in dict.fromkeys(string) if symbol not in self._terminals]

    @cached_property
    def _terminals(self) -> frozenset[str]:
        return frozenset(self.grammar.terminals)

    def _possible(
        self, strings: Iterable[Symbols]
    ) -> tuple[dict[Symbols, int], dict[Symbols, str]]:
        """The category that derives each string, or why none does."""
        derivations, categories, faults = Derivations(self.model, novel=True), {}, {}
        for string in dict.fromkeys(strings):
            try:
                if string:
                    categories[string] = derivations.category(string, self.model.extension.starts)
            except InputError as error:
                faults[string] = str(error)
        return categories, faults

    def _chains(
        self, categories: dict[Symbols, int], rng: Generator
    ) -> Iterator[tuple[Chain, Lines]]:
        tokens = np.concatenate([self.tokens, self.model.encode(categories)])
        lines = end_to_end(list(categories.values()), categories, len(self.tokens))
        for seating in self.seatings if categories else ():
            compile_once(exercise_kernels)
            yield Chain.of(self.model, tokens, rng, seating), lines

    def predict(
        self, strings: Iterable[Symbols], rng: Generator, boundaries: bool = True
    ) -> dict[Symbols, Prediction]:
        """For each string that is not empty."""
        categories, faults = self._possible(strings)
        draws = -(-DRAWS // len(self.seatings))
        votes, weights = np.zeros(len(self.tokens) + sum(map(len, categories)), np.int64), []
        for chain, lines in self._chains(categories, rng):
            weights.append(chain.log_weights(lines))
            chain.predict(lines, draws * boundaries, votes)
        found = {s: Prediction(-math.inf, np.zeros(len(s)), fault) for s, fault in faults.items()}
        if categories:
            shares = np.split(votes / (draws * len(weights)), lines.start)[1:]
            means = logsumexp(weights, 0) - math.log(len(weights))
            for string, mean, share in zip(categories, means.tolist(), shares, strict=True):
                found[string] = Prediction(mean, self.given.get(string, share))
        return found

    def parses(
        self, strings: Sequence[Symbols], rng: Generator, compact: bool
    ) -> Iterator[list[str]]:
        """For each seating, a derivation of each string, or `()` if it has none."""
        categories, _ = self._possible(strings)
        for chain, lines in self._chains(categories, rng):
            tops, writer = chain.draft(lines).tolist(), Writer(chain, compact)
            trees = {s: writer.tree(top, iter(s)) for s, top in zip(categories, tops, strict=True)}
            yield [trees.get(string, "()") for string in strings]
