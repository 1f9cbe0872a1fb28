"""`score`: the log probability of each line of a file, under a kept run's model."""

import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, Unpack

import numpy as np

from grammarnn.corpora.corpus import Corpus
from grammarnn.corpora.options import Choices, ReadOptions
from grammarnn.corpora.raw_text import read_text
from grammarnn.corpora.sources import CorpusSource, is_path, place_of, read_corpus
from grammarnn.corpora.tables import located
from grammarnn.corpora.text import format_sequence, split_line
from grammarnn.corpora.tree_table import read_entries
from grammarnn.corpora.trees import Tree, format_tree, normalised, parse_tree, rule_of, subtrees
from grammarnn.errors import InputError, check_counts
from grammarnn.workflows import grammar_input
from grammarnn.workflows.run_folder import Folder, KeptRun, read_run
from grammarnn.workflows.segmentation.results import Segmentation
lazy from grammarnn.models.morphology.forest import NOVEL, START, UNKNOWN, ForestBuilder
lazy from grammarnn.models.morphology.memory import Memory
lazy from grammarnn.models.morphology.parsing import Parser
lazy from grammarnn.models.morphology.scoring import averaged, forests
lazy from grammarnn.workflows.prob import prob
lazy from grammarnn.workflows.productivity.predictions import Interval, Predictor
lazy from grammarnn.workflows.productivity.results import Morphology
lazy from grammarnn.workflows.segmentation.segmenter import Segmenter

#: The file of each grammar that other commands keep, by the name that `model` gives it.
GRAMMARS = {
    "fit": {"fitted": "grammar.txt"},
    "compare": {"regular": "regular.pcfg", "context_free": "context_free.pcfg"},
}


@dataclass(frozen=True)
class Score:
    line: int
    text: str
    log_probability: float  # of the posterior mean
    interval: tuple[float, float] | None = None
    note: str | None = None  # novel stems, or why the probability is 0


@dataclass(frozen=True)
class Scores(grammar_input.Listing[Score]):
    def to_json(self) -> list[dict[str, Any]]:
        return list(map(asdict, self.items))

    def __str__(self) -> str:
        rows = ((f"{item.log_probability:.6f}", item.text, item.note) for item in self.items)
        return "\n".join("\t".join(filter(None, row)) for row in rows)


def score(
    run: Folder | Morphology | Segmentation,
    lines: CorpusSource,
    *,
    model: str | None = None,
    seed: int | None = 0,
    device: str = "auto",
    out: Folder | None = None,
    overwrite: bool = False,
    **reading: Unpack[ReadOptions],
) -> Scores:
    """Score a file or a list, under a run folder or the result of `morphology` or `segment`.

    For a morphology run, a line is a tree, or morphs separated by spaces, whose probability is
    summed over their trees. For a run of `fit` or `compare` the lines are a corpus, read with
    `reading`; for one of `segment` they are raw text, read as its own was. `model` picks among a
    run's models; `seed` fixes the intervals' draws.
    """
    check_counts(0, seed=seed)
    grammar_input.check_device(device)
    kept = read_run(run) if isinstance(run, str | os.PathLike) else run
    if isinstance(kept, Segmentation) or (isinstance(kept, KeptRun) and kept.command == "segment"):
        items = _raw_lines(kept, model, lines, reading)
    elif isinstance(kept, KeptRun) and kept.command != "morphology":
        items = _strings(kept, model, _sequences(lines, reading), device)
    else:
        choices = Choices.of(reading)
        choices.refuse("score", "a run of morphology", *(reading.keys() - {"chars"}))
        name, texts = _numbered(lines)
        words: dict[int, Tree | list[str]] = {}
        for number, text in texts.items():
            with located(f"{name} {number}"):
                bracketed = "(" in text or ")" in text
                words[number] = parse_tree(text) if bracketed else _morphs(text, choices.chars)
        items = _words(_memory(kept, model), name, texts, words, seed)
    result = Scores(items)
    grammar_input.keep(result, "score", out, overwrite, model=model, seed=seed)
    return result


def _raw_lines(
    kept: KeptRun | Segmentation, model: str | None, lines: Any, reading: ReadOptions
) -> list[Score]:
    """An empty line has its item too, with probability 0."""
    _picked(model, ["fitted"])
    choices = Choices.of(reading)
    choices.refuse("score", "a run of segment", *(reading.keys() - {"chars", "format"}))
    segmenter = Segmenter.load(kept) if isinstance(kept, KeptRun) else kept.model
    tokens, items = segmenter.spelling.tokens and not choices.chars, []
    format = "counts" if choices.format == "table" else choices.format
    text = read_text(
        lines.sequences if isinstance(lines, Corpus) else lines, tokens=tokens, format=format
    )
    found = segmenter.predict(text.lines, np.random.default_rng(0), boundaries=False)
    for number, (line, spelled) in enumerate(zip(text.lines, text.spellings, strict=True), 1):
        value, _, note = found.get(line, (-np.inf, None, "an empty line"))
        if not note and (unseen := segmenter.unseen(line)):
            note = f"unseen: {grammar_input.some(unseen)}"
        items.append(Score(number, (" " * tokens).join(spelled), value, note=note))
    return items


def _morphs(text: str, chars: bool) -> list[str]:
    morphs = normalised(text).split()
    return list("".join(morphs)) if chars else morphs


def _sequences(lines: Any, reading: ReadOptions) -> list[tuple[int, Sequence[str]]]:
    """Each sequence and its line. A list may hold empty strings, which a corpus would skip."""
    if not isinstance(lines, str | os.PathLike | Corpus):
        lines, choices = list(lines), Choices.of(reading)
        if not any(map(is_path, lines)) and choices.given().keys() <= {"chars"}:
            texts = enumerate(map(_text, lines), 1)
            if choices.chars:
                return [(number, list("".join(text.split()))) for number, text in texts]
            pairs = zip(texts, lines, strict=True)
            return [(n, split_line(text) if isinstance(x, str) else x) for (n, text), x in pairs]
    corpus = read_corpus(lines, **reading)
    return [
        (int(place_of(corpus, index).rpartition(" ")[2]), tokens)
        for index, tokens in enumerate(corpus.sequences)
    ]


def _numbered(lines: Any) -> tuple[str, dict[int, str]]:
    """How messages name a place, and the text of each line that is not blank."""
    if not isinstance(lines, str | os.PathLike):
        items = lines.sequences if isinstance(lines, Corpus) else lines
        return "item", {number: _text(item) for number, item in enumerate(items, 1)}
    texts = {entry.line: entry.text for entry in read_entries(lines)}
    if not texts:
        raise InputError(f"{os.fspath(lines)}, line 1: empty: there is nothing to score")
    return f"{os.fspath(lines)}, line", texts


def _text(item: str | Sequence[str]) -> str:
    if isinstance(item, str):
        return item.strip()
    if not isinstance(item, Sequence) or not all(isinstance(part, str) for part in item):
        raise InputError(f"{item!r} is neither text nor a list of morphs")
    return " ".join(item)


def _picked(model: str | None, names: Sequence[str]) -> str:
    wanted = names[0] if model is None else model.lower().replace("-", "_")
    if wanted not in names:
        raise InputError(f"the run has no model {model!r}; it keeps {', '.join(names)}")
    return wanted


def _strings(
    kept: KeptRun, model: str | None, lines: list[tuple[int, Sequence[str]]], device: str
) -> list[Score]:
    if kept.command not in GRAMMARS:
        cause = f"a run of {kept.command} keeps no model"
        raise InputError(
            f"{kept.path}: {cause}; score takes one of morphology, segment, fit or compare"
        )
    files = GRAMMARS[kept.command]
    if model is None and kept.command == "compare":
        model = "context_free" if kept.result.get("verdict") == "context-free" else "regular"
    name = _picked(model, list(files))
    found = prob(kept.path / files[name], [tokens for _, tokens in lines], device=device).items
    return [
        Score(line, format_sequence(tokens), item.log_probability, note=f"under the {name} grammar")
        for (line, tokens), item in zip(lines, found, strict=True)
    ]


def _memory(kept: KeptRun | Morphology, model: str | None) -> Memory:
    if not isinstance(kept, KeptRun):
        return kept.models[_picked(model, list(kept.models))].memory
    names = [name for name in kept.settings.get("models", ()) if f"{name}.npz" in kept.files]
    if not names:
        raise InputError(f"{kept.path}: the run lists no fitted model")
    return Memory.load(kept.path / f"{_picked(model, names)}.npz")


def _words(
    memory: Memory,
    name: str,
    texts: dict[int, str],
    words: dict[int, Tree | list[str]],
    seed: int | None,
) -> list[Score]:

    rules, parser = memory.rules, Parser(memory.rules)

    def add(builder: ForestBuilder, number: int) -> int:
        if isinstance(word := words[number], tuple):
            return builder.add_tree((START, word))
        with located(f"{name} {number}"):
            return parser.add(builder, word)

    def note(word: Tree | list[str], possible: bool) -> str | None:
        if isinstance(word, list):
            unseen = parser.unknown(word)
        else:
            kinds = {rule: rules.number(rule) for rule in map(rule_of, subtrees(word))}
            unseen = [format_tree(r) for r in kinds if kinds[r] == (NOVEL if possible else UNKNOWN)]
        if unseen:
            return f"{'novel stem' if possible else 'not in the model'}: {', '.join(unseen)}"
        return None if possible else "the model derives no such word"

    predictor = Predictor(memory, np.random.default_rng(seed))
    items: list[tuple[float, Interval]] = []
    for forest, roots in forests(rules, list(words), add):
        means = averaged(predictor.means.inside(forest)[roots]).tolist()
        intervals = predictor.intervals(predictor.spread.inside(forest)[roots])
        items += zip(means, intervals, strict=True)
    return [
        Score(
            number,
            texts[number],
            mean,
            interval if mean > -np.inf else None,
            note(word, mean > -np.inf),
        )
        for (number, word), (mean, interval) in zip(words.items(), items, strict=True)
    ]
