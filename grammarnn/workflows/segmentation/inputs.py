"""All that `segment` reads, and its checks that need no sampling."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from grammarnn.corpora.raw_text import Symbols, Text, TextSource, read_text
from grammarnn.corpora.segmented_text import Known, Spelling, read_known, read_segmented
from grammarnn.corpora.tables import located
from grammarnn.errors import InputError


@dataclass(frozen=True)
class Answer:
    """A line whose segments are given."""

    place: str
    string: Symbols
    segments: tuple[str, ...]  # without joiners


@dataclass(frozen=True)
class Inputs:
    text: Text
    held_out: Text | None
    segmented: list[tuple[str, list[Symbols]]]  # places and segments
    known: list[Known]
    gold: list[Answer]

    @cached_property
    def alphabet(self) -> set[str]:
        """Of what the model is fitted to."""
        supervision = [unit.symbols for unit in self.known], self.given
        return {
            s for strings in (self.text.lines, *supervision) for string in strings for s in string
        }

    @cached_property
    def given(self) -> dict[Symbols, np.ndarray]:
        """For each segmented string, the share of its lines with a boundary before each symbol."""
        marks: dict[Symbols, list[list[bool]]] = {}
        for _, segments in self.segmented:
            begins = [place == 0 for segment in segments for place in range(len(segment))]
            marks.setdefault(_joined(segments), []).append([False, *begins[1:]])
        return {string: np.mean(rows, 0) for string, rows in marks.items()}


def _joined(segments: Iterable[Symbols]) -> Symbols:
    return tuple(symbol for segment in segments for symbol in segment)


def read_inputs(
    text: TextSource,
    spelling: Spelling,
    format: str | None,
    held_out: TextSource | None,
    gold: TextSource | None,
    segmented: TextSource | None = None,
    known: TextSource | None = None,
    words: bool = False,
) -> Inputs:
    if not isinstance(spelling.joiner, str) or spelling.joiner != "".join(spelling.joiner.split()):
        raise InputError(f"the joiner is text without spaces, not {spelling.joiner!r}")
    tokens, joiner = spelling
    main = read_text(text, tokens=tokens, format=format, words=words)
    other = (
        None
        if held_out is None
        else read_text(held_out, tokens=tokens, format=format, what="held_out")
    )
    lines = [*main.lines, *(other.lines if other else ())]
    alphabet, given = {symbol for line in lines for symbol in line}, []
    for place, segments in (
        [] if segmented is None else read_segmented(segmented, "segmented", joiner)
    ):
        with located(place):
            parts = [spelling.symbols(segment, alphabet) for segment in segments]
        given.append((place, list(filter(None, parts))))
    units = [] if known is None else list(read_known(known, tokens))
    answers = [] if gold is None else _answers(gold, spelling, lines)
    return Inputs(main, other, given, units, answers)


def _answers(gold: TextSource, spelling: Spelling, lines: Sequence[Symbols]) -> list[Answer]:
    """A gold line is matched with a line of the text by its spelling, wherever that stands."""
    strings, answers = {"".join(line): line for line in lines}, []
    for place, written in read_segmented(gold, "gold", spelling.joiner):
        segments = tuple(filter(None, (part.replace(spelling.joiner, "") for part in written)))
        if (whole := "".join(segments)) not in strings:
            raise InputError(
                f"{place}: {whole[:60]!r} is not a line of the text; gold has spaces between "
                "segments, and no other marks. To score other lines, give them with --held-out"
            )
        answers.append(Answer(place, strings[whole], segments))
    return answers
