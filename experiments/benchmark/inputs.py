"""Generated inputs of any size, so that the benchmark needs no data and nothing is tuned to it."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from string import ascii_lowercase

import numpy as np

from grammarnn import sample

#: Ambiguous, with a mean length of 10.
PHRASES = """
S -> NP VP [0.9] | S 'and' S [0.1]
NP -> 'the' N [0.5] | 'she' [0.25] | NP PP [0.25]
N -> 'cat' [0.4] | 'bird' [0.3] | 'old' N [0.3]
VP -> 'saw' NP [0.5] | 'sang' [0.25] | VP PP [0.25]
PP -> 'with' NP [0.6] | 'near' NP [0.4]
"""


def write(path: Path, lines: Iterable[str]) -> Path:
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    return path


def sentences(count: int, longest: int) -> list[str]:
    drawn = sample(PHRASES, 10 * count, seed=0).sequences
    return [" ".join(tokens) for tokens in drawn if len(tokens) <= longest][:count]


def call_table(rows: int) -> list[str]:
    """A CSV file with a call a row, from 20 birds."""
    rng = np.random.default_rng(0)
    starts = np.cumsum(0.2 + rng.exponential(0.6, rows))
    birds, calls = np.sort(rng.integers(20, size=rows)), rng.integers(26, size=rows)
    lines = (
        f"bird{bird},{start:.3f},{start + 0.1:.3f},{ascii_lowercase[call]}"
        for bird, start, call in zip(birds, starts, calls, strict=True)
    )
    return ["individual,start,end,label", *lines]


def derived_words(tokens: int) -> Counter[tuple[str, ...]]:
    """A stem and up to three suffixes each, with Zipfian frequencies."""
    rng, letters = np.random.default_rng(0), list(ascii_lowercase)
    stems = ["".join(rng.choice(letters, rng.integers(3, 7))) for _ in range(tokens // 10)]
    suffixes = ["".join(rng.choice(letters, rng.integers(2, 4))) for _ in range(30)]

    def zipfian(items: list[str], size: int) -> list[str]:
        weights = 1 / np.arange(3, len(items) + 3)
        return rng.choice(items, size, p=weights / weights.sum()).tolist()

    parts = zip(zipfian(stems, tokens), *(zipfian(suffixes, tokens) for _ in range(3)), strict=True)
    sizes = 1 + rng.binomial(3, 0.3, tokens)
    return Counter(word[:size] for word, size in zip(parts, sizes, strict=True))


def trees(words: Counter[tuple[str, ...]]) -> list[str]:
    lines = ["count\ttree"]
    for (stem, *suffixes), count in words.items():
        tree = f"({_category(stem)} {stem})"
        for suffix in suffixes:
            tree = f"({_category(suffix)} {tree} -{suffix})"
        lines.append(f"{count}\t{tree}")
    return lines


def derivations(words: Counter[tuple[str, ...]]) -> list[str]:
    """The same words as MorphyNet lists them: each from its base by one suffix."""
    steps = {word[:size] for word in words for size in range(2, len(word) + 1)}
    return [
        "\t".join(
            ("".join(w[:-1]), "".join(w), _category(w[-2]), _category(w[-1]), w[-1], "suffix")
        )
        for w in sorted(steps)
    ]


def _category(morph: str) -> str:
    return "NVJ"[ord(morph[0]) % 3]
