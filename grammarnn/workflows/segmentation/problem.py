"""The strings that a model is fitted to: the text's different lines, and the supervision."""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from grammarnn.corpora.raw_text import MAX_SYMBOLS, Symbols, Text
from grammarnn.corpora.segmented_text import PREFIX, SUFFIX, Known
from grammarnn.corpora.tables import located
from grammarnn.errors import InputError
from grammarnn.models.adaptor.extension import KNOWN, SEGMENTED, SEPARATOR
from grammarnn.models.adaptor.model import Lines, Model
from grammarnn.workflows.segmentation.grammar import Derivations


@dataclass(frozen=True)
class Problem:
    model: Model
    strings: list[Symbols]  # the text's, which come first
    tokens: np.ndarray
    distinct: Lines
    copies: np.ndarray

    @property
    def lines(self) -> Lines:
        """Copies of a string share its tokens."""
        return Lines(*(np.repeat(part, self.copies) for part in self.distinct))

    @property
    def symbols(self) -> int:
        return int(self.distinct.length @ self.copies)

    @property
    def first_copies(self) -> np.ndarray:
        return (np.cumsum(self.copies) - self.copies)[: len(self.strings)]


def end_to_end(categories: Sequence[int], strings: Iterable[Symbols], start: int = 0) -> Lines:
    lengths = np.array([len(string) for string in strings], np.int64)
    return Lines(np.array(categories, np.int64), start + np.cumsum(lengths) - lengths, lengths)


def pose(
    model: Model,
    text: Text,
    counts: str,
    segmented: Collection[tuple[str, Sequence[Symbols]]],
    known: Collection[Known],
) -> Problem:
    """`segmented` holds places and segments. A line that cannot be derived raises InputError."""
    derivations, names, totals = (
        Derivations(model, novel=False),
        model.grammar.categories,
        Counter[Symbols](),
    )
    found: dict[Symbols, int] = {}
    for index, (line, count) in enumerate(zip(text.lines, text.counts, strict=True)):
        if line and line not in found:
            with located(text.place(index)):
                found[line] = derivations.category(line, model.extension.starts)
        totals[line] += count if line else 0
    if not +totals:
        raise InputError(f"{text.place(0)}: every count is 0")
    items = {(found[line], line): _copies(total, counts) for line, total in (+totals).items()}
    strings = [line for _, line in items]
    for place, segments in segmented:
        string = tuple(symbol for segment in segments for symbol in (*segment, SEPARATOR))
        with located(place):
            item = derivations.category(string, [names.index(SEGMENTED)]), string
        items[item] = items.get(item, 0) + 1 if counts == "tokens" else 1
    for place, string, kind in known:
        with located(place):
            items[derivations.category(string, [_category_of(model, kind)]), string] = 1
    if sum(len(string) * copies for (_, string), copies in items.items()) > MAX_SYMBOLS:
        raise InputError(
            f"{text.place(0)}: with its counts, the text is past the limit of {MAX_SYMBOLS:,} "
            "symbols; give --counts log or --counts types"
        )
    categories, listed = zip(*items, strict=True)
    copies = np.array(list(items.values()))
    return Problem(model, strings, model.encode(listed), end_to_end(categories, listed), copies)


def _copies(total: int, counts: str) -> int:
    return {"tokens": total, "log": round(math.log2(total + 1)), "types": 1}[counts]


def _category_of(model: Model, kind: str | None) -> int:
    """The category whose line is one customer of this kind of unit, or of any."""
    names = model.grammar.categories
    units = {names[unit]: unit for unit in model.extension.units}
    if kind is None:
        return names.index(KNOWN)
    for name in (kind, *([f"{kind}Morph"] if kind in (PREFIX, SUFFIX) else [])):
        if name in units:
            return model.extension.known(units[name])
    raise InputError(f"{kind!r} is not one of this grammar's units, {', '.join(units)}")
