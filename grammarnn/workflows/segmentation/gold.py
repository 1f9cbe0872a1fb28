"""Precision, recall and F1 of tokens, boundaries and the lexicon, against a gold standard."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

Segments = Sequence[str]


@dataclass(frozen=True)
class Match:
    """Shares, from 0 to 1. One whose denominator is 0 is 0."""

    precision: float
    recall: float
    f1: float

    @classmethod
    def of(cls, found: set, true: set) -> Match:
        hits = len(found & true)
        return cls(
            *(hits / (n or 1) for n in (len(found), len(true), (len(found) + len(true)) / 2))
        )

    def __str__(self) -> str:
        precision, recall, f1 = (100 * share for share in vars(self).values())
        return f"precision {precision:5.1f}  recall {recall:5.1f}  F1 {f1:5.1f}"


@dataclass(frozen=True)
class Agreement:
    """A token is right if both its edges are. The edges of a line are not boundaries."""

    token: Match
    boundary: Match
    lexicon: Match

    @classmethod
    def of(cls, found: Sequence[Segments], true: Sequence[Segments]) -> Agreement:
        return cls(*map(Match.of, _parts(found), _parts(true), strict=True))


@dataclass(frozen=True)
class Evaluation(Agreement):
    lines: int
    split_everywhere: Agreement

    def __str__(self) -> str:
        rows = (
            f"  {name:9}{vars(self)[name]}   splitting everywhere: F1 {100 * baseline.f1:5.1f}"
            for name, baseline in vars(self.split_everywhere).items()
        )
        return "\n".join([f"Against {self.lines:,} gold lines:", *rows])


def evaluate(
    found: Sequence[Segments], true: Sequence[Segments], symbols: Sequence[Segments]
) -> Evaluation:
    baseline = Agreement.of(symbols, true)
    return Evaluation(**vars(Agreement.of(found, true)), lines=len(true), split_everywhere=baseline)


def _parts(lines: Sequence[Segments]) -> tuple[set, set, set]:
    tokens = {
        (number, *span)
        for number, segments in enumerate(lines)
        for span in pairwise(accumulate(map(len, segments), initial=0))
    }
    boundaries = {(number, start) for number, start, _ in tokens if start}
    return tokens, boundaries, {segment for segments in lines for segment in segments}
