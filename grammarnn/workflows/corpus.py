"""`corpus`: what was read from a researcher's files, what was decided, and what was left out."""

import os
from collections import Counter
from dataclasses import dataclass
from typing import Any, Unpack

from grammarnn.corpora.corpus import Corpus
from grammarnn.corpora.formats import plain_text
from grammarnn.corpora.options import ReadOptions
from grammarnn.corpora.reading import MAX_LISTED, counted
from grammarnn.corpora.sources import CorpusSource, joined, read_any_length, too_long
from grammarnn.corpora.tables import spreadsheet_text
from grammarnn.corpora.text import format_sequence
from grammarnn.errors import notice
lazy from grammarnn.workflows.run_folder import claim


@dataclass(frozen=True, eq=False, repr=False)
class CorpusAsRead(Corpus):
    """A corpus, to be given to any function that takes one. It prints as plain text."""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Corpus) and _content(self) == _content(other)

    def __hash__(self) -> int:
        return hash(_content(self))

    def __str__(self) -> str:
        return plain_text(self.sequences)

    @property
    def labels(self) -> dict[str, int]:
        """How often each occurs, the commonest first."""
        uses = Counter(token for sequence in self.sequences for token in sequence)
        return dict(uses.most_common())

    def to_json(self) -> dict[str, Any]:
        return {
            "sequences": len(self.sequences),
            "tokens": self.tokens,
            "alphabet": len(self.alphabet),
            "labels": self.labels,
            "individuals": self.individuals and dict(Counter(self.individuals)),
            "reading": self.reading and self.reading.to_json(),
            "data": [
                {"tokens": tokens, "individual": individual, "place": place}
                for place, individual, tokens in self._rows()
            ],
        }

    def summary(self) -> str:
        lengths = list(map(len, self.sequences))
        lines = [
            f"{counted(len(lengths), 'sequence')}, {counted(self.tokens, 'token')}, "
            f"{counted(len(self.alphabet), 'label')}; "
            f"lengths {min(lengths):,} to {max(lengths):,}.",
            f"Labels: {_commonest(self.labels)}.",
        ]
        if self.individuals:
            lines.append(f"Sequences by individual: {_commonest(Counter(self.individuals))}.")
        return "\n".join([*(self.reading.lines() if self.reading else ()), *lines])

    def table(self) -> str:
        """A sequence a row, for a spreadsheet."""
        rows = ((place, who, format_sequence(tokens)) for place, who, tokens in self._rows())
        return spreadsheet_text(("place", "individual", "sequence"), rows)

    def _rows(self) -> list[tuple[str | None, str | None, tuple[str, ...]]]:
        absent = [None] * len(self.sequences)
        places, individuals = self.places or absent, self.individuals or absent
        return list(zip(places, individuals, self.sequences, strict=True))


def corpus(
    *sources: CorpusSource,
    out: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    **options: Unpack[ReadOptions],
) -> CorpusAsRead:
    """Read files, folders or a list as every other function would; docs/corpora.md has the options.

    A sequence that is too long for them is read with a warning. `out` keeps the result.
    """
    read = read_any_length(joined(sources), options)
    if refusal := too_long(read):
        notice(refusal)
    result = CorpusAsRead(*_content(read), read.places, read.reading)
    if out is not None:
        settings = read.reading.options if read.reading else {}
        with claim(out, "corpus", settings, overwrite=overwrite) as run:
            run.write_result(result)
            run.write_text("corpus.txt", f"{result}\n")
            run.write_text("corpus.tsv", result.table())
    return result


def _content(corpus: Corpus) -> tuple[Any, Any, Any]:
    return corpus.sequences, corpus.alphabet, corpus.individuals


def _commonest(counts: dict[str, int]) -> str:
    shown = Counter(counts).most_common(MAX_LISTED)
    more = f" and {len(counts) - len(shown):,} more" * (len(counts) > len(shown))
    return ", ".join(f"{name!r} ({count:,})" for name, count in shown) + more
