"""What is made of a fit: votes for each line, a summary, and the files of a kept run."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.random import Generator

from grammarnn.corpora.raw_text import Symbols, Text
from grammarnn.corpora.tables import spreadsheet_text
from grammarnn.models.adaptor.chain import Chain
from grammarnn.models.adaptor.writing import Writer
from grammarnn.workflows.run_folder import RunFolder
from grammarnn.workflows.segmentation.fitting import Fitted
from grammarnn.workflows.segmentation.problem import Problem


def _shares(problem: Problem, fitted: Fitted) -> np.ndarray:
    """[chains, positions of the text's strings]"""
    own = len(problem.strings)
    copies = np.repeat(problem.copies[:own], problem.distinct.length[:own])
    return fitted.shares[:, : len(copies)] / copies


def voted(problem: Problem, fitted: Fitted) -> dict[Symbols, np.ndarray]:
    """The chance of a boundary before each symbol of each string."""
    parts = np.split(
        _shares(problem, fitted).mean(0), problem.distinct.start[1 : len(problem.strings)]
    )
    return dict(zip(problem.strings, parts, strict=True))


def summary(problem: Problem, fitted: Fitted, threshold: float) -> dict[str, Any]:
    """`agreement` is the F1 between the boundaries of two chains, over all pairs."""
    grammar, chains = problem.model.grammar, len(fitted.chains)
    marking = (_shares(problem, fitted) > threshold).sum(0)
    pairs = (chains - 1) * marking.sum()
    parts = ("tables", "customers", "discount", "concentration")
    means = {name: np.mean([getattr(own[-1], name) for own in fitted.chains], 0) for name in parts}
    return fitted.diagnostics | {
        "agreement": float(marking @ (marking - 1) / pairs) if pairs else None,
        "categories": {
            name: {part: float(means[part][category]) for part in parts}
            for category, name in enumerate(grammar.categories)
            if grammar.adapted(category)
        },
    }


def write_samples(run: RunFolder, name: str, samples: Iterable[Iterable[str]]) -> None:
    """A line for each item, and an empty one after each sample."""
    if run.staging:
        with open(run.staging / name, "w", encoding="utf-8", newline="\n") as file:
            for sample in samples:
                file.writelines(f"{line}\n" for line in (*sample, ""))


def keep_fit(
    run: RunFolder,
    problem: Problem,
    fitted: Fitted,
    text: Text,
    parses: bool,
    compact: bool,
    rng: Generator,
) -> None:
    first = dict(zip(problem.strings, problem.first_copies.tolist(), strict=True))

    def trees(chain: Chain) -> Iterator[str]:
        writer, seen = Writer(chain, compact), dict[Symbols, int]()
        copies = dict(zip(problem.strings, problem.copies.tolist(), strict=False))
        for line in text.lines:
            seen[line] = seen.get(line, -1) + 1
            if line in first:
                yield writer.tree(int(chain.tops[first[line] + seen[line] % copies[line]]))
            else:
                yield "()"

    model, tokens = problem.model, problem.tokens
    if parses:
        chains = (Chain.of(model, tokens, rng, kept) for own in fitted.chains for kept in own)
        write_samples(run, "parses.txt", map(trees, chains))
    last = Writer(Chain.of(model, tokens, rng, fitted.chains[0][-1]))
    run.write_text("grammar.txt", "\n".join(last.rules_and_tables()))
    rows = (list(row.values()) for row in fitted.trace)
    run.write_text("trace.tsv", spreadsheet_text(list(fitted.trace[0]), rows))
