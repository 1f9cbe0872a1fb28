"""A generated corpus as the Raven selection tables of an imaginary field season."""

from collections.abc import Iterator, Sequence
from os import PathLike
from pathlib import Path

import numpy as np

from grammarnn.corpora.corpus import Corpus
from grammarnn.errors import InputError

BIRDS, DAYS = ("blue", "red"), 2
NOISE, NOISY = "noise", 0.15  # the label of what is no call, and the share of bouts with one
HEADER = (
    *("Selection", "View", "Channel", "Begin Time (s)", "End Time (s)"),
    *("Low Freq (Hz)", "High Freq (Hz)", "Annotation", "Bird"),
)


def _rows(
    bouts: Sequence[Sequence[str]], alphabet: Sequence[str], bird: str, rng: np.random.Generator
) -> Iterator[Sequence[str]]:
    """Pauses are under a second within a bout, and over 4 seconds between bouts."""
    time, number = 0.0, 0
    for bout in bouts:
        time += rng.uniform(4, 30)
        labels = list(bout)
        if rng.random() < NOISY:
            labels.insert(rng.integers(len(labels)), NOISE)
        for label in labels:
            start, number = time + rng.uniform(0.05, 0.25), number + 1
            time = start + rng.uniform(0.08, 0.3)
            low = rng.uniform(50, 200) + (label != NOISE and 2000 + 600 * alphabet.index(label))
            measures = f"{start:.4f}", f"{time:.4f}", f"{low:.1f}", f"{low + 1500:.1f}"
            yield str(number), "Spectrogram 1", "1", *measures, label, bird


def write_raven_tables(corpus: Corpus, folder: str | PathLike[str], seed: int) -> list[Path]:
    """A table for each bird and day. With `gap=2, drop="noise"` they read back as the corpus."""
    rng, texts = np.random.default_rng(seed), {}
    recordings = [(bird, day) for bird in BIRDS for day in range(1, DAYS + 1)]
    parts = np.array_split(np.arange(len(corpus.sequences)), len(recordings))
    for (bird, day), part in zip(recordings, parts, strict=True):
        if rows := list(_rows(corpus.subset(part).sequences, corpus.alphabet, bird, rng)):
            path = Path(folder).expanduser() / f"{bird}_day{day}.Table.1.selections.txt"
            texts[path] = "".join("\t".join(row) + "\n" for row in (HEADER, *rows))
    try:
        if taken := [path for path in texts if path.exists()]:
            raise InputError(f"{taken[0]}: already exists; use another folder")
        for path, text in texts.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, encoding="utf-8")
    except OSError as error:
        raise InputError(f"{folder}: cannot be written to: {error.strerror}") from None
    return list(texts)
