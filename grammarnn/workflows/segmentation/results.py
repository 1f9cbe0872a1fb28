"""The result of `segment`."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from grammarnn.corpora.raw_text import Symbols, Text
from grammarnn.workflows.segmentation.gold import Evaluation

if TYPE_CHECKING:  # a dataclass would resolve a lazy import for its field's type
    from grammarnn.workflows.segmentation.segmenter import Segmenter


def cut(symbols: Symbols, boundaries: np.ndarray, threshold: float, joiner: str = "") -> list[str]:
    """The segments between the boundaries whose chance is above the threshold."""
    edges = [0, *np.flatnonzero(boundaries > threshold).tolist(), len(symbols)]
    return [joiner.join(symbols[start:stop]) for start, stop in pairwise(edges) if start < stop]


@dataclass(frozen=True)
class SegmentedText:
    """An entry for every line of the input, in order."""

    segments: list[list[str]] = field(repr=False)
    #: For each line, the share of samples with a boundary after each symbol but the last.
    boundaries: list[list[float]] = field(repr=False)
    counts: Sequence[int] = field(repr=False)
    #: Of each line, where the model was not fitted to the text. None for an empty line.
    log_probabilities: list[float | None] | None = field(repr=False)

    @classmethod
    def of(
        cls,
        text: Text,
        chances: Mapping[Symbols, np.ndarray],
        threshold: float,
        joiner: str,
        log_probabilities: Mapping[Symbols, float] | None = None,
    ) -> SegmentedText:
        shares = [chances[line] if line else np.zeros(0) for line in text.lines]
        return cls(
            [cut(*pair, threshold, joiner) for pair in zip(text.spellings, shares, strict=True)],
            [share[1:].round(4).tolist() for share in shares],
            text.counts,
            None if log_probabilities is None else list(map(log_probabilities.get, text.lines)),
        )

    @property
    def lines(self) -> list[str]:
        return [" ".join(segments) for segments in self.segments]

    @property
    def lexicon(self) -> dict[str, int]:
        """Each segment and its count, the commonest first."""
        totals = Counter[str]()
        for segments, count in zip(self.segments, self.counts, strict=True):
            for segment in segments:
                totals[segment] += count
        return dict(totals.most_common())

    def to_json(self) -> dict[str, Any]:
        document: dict[str, Any] = {"lines": self.lines, "boundaries": self.boundaries}
        if self.log_probabilities is not None:
            pairs = zip(self.log_probabilities, self.counts, strict=True)
            total = sum(value * count for value, count in pairs if value is not None and count)
            document |= {"log_probabilities": self.log_probabilities, "log_probability": total}
        return document

    def __str__(self) -> str:
        return "\n".join(self.lines)


@dataclass(frozen=True)
class Segmentation(SegmentedText):
    model: Segmenter = field(repr=False)
    gold: Evaluation | None
    held_out: SegmentedText | None
    diagnostics: dict[str, Any]
    settings: dict[str, Any]

    def to_json(self) -> dict[str, Any]:
        return super().to_json() | {
            "lexicon": self.lexicon,
            "gold": self.gold and asdict(self.gold),
            "held_out": self.held_out and self.held_out.to_json(),
            "diagnostics": self.diagnostics,
            "settings": self.settings,
        }
