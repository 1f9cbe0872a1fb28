"""Every command, as a Python function and as a new process, on a small input and a large one."""

import argparse
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np

import grammarnn
from experiments.benchmark import inputs
from experiments.benchmark.grammars import random_grammar, to_genlm
from experiments.benchmark.timing import Run, run_command, seconds
from experiments.reference import header, row
from grammarnn.corpora.examples import example


class Case(NamedTuple):
    """`arguments` and `options` serve both the function and the command."""

    about: str
    arguments: tuple[Any, ...]
    options: Mapping[str, Any]
    peer: tuple[str, Run] | None = None
    words: tuple[Any, ...] | None = None  # the command's arguments, if they differ


def corpus(folder: Path, large: bool) -> Case:
    rows = 500_000 if large else 1000
    path = inputs.write(folder / "calls.csv", inputs.call_table(rows))

    def with_pandas() -> object:
        table = import_module("pandas").read_csv(path, keep_default_na=False)
        table = table.sort_values(["individual", "start"])
        pause = table["start"] - table.groupby("individual")["end"].shift()
        return table.groupby((~(pause <= 2)).cumsum())["label"].agg(list)

    peer = ("pandas", with_pandas) if find_spec("pandas") else None
    return Case(f"{rows:,} rows of CSV", (path,), {"gap": 2}, peer)


def analyze(folder: Path, large: bool) -> Case:
    grammar = random_grammar(np.random.default_rng(1), 1000 if large else 3, 10, [0, 1, 2])
    path = inputs.write(folder / "grammar.txt", [grammarnn.format_grammar(grammar)])
    peer = ("genlm-grammar", lambda: to_genlm(grammar).treesum()) if find_spec("genlm") else None
    return Case(f"{len(grammar.rules):,} rules", (path,), {}, peer)


def prob(folder: Path, large: bool) -> Case:
    strings, grammar = inputs.sentences(2000 if large else 10, 40), inputs.PHRASES

    def with_genlm() -> object:
        peer = to_genlm(grammarnn.parse_grammar(grammar))
        return [peer(tuple(string.split())) for string in strings]

    peer = ("genlm-grammar", with_genlm) if find_spec("genlm") else None
    words = (grammar, "--files", inputs.write(folder / "strings.txt", strings))
    return Case(f"{len(strings):,} strings", (grammar, strings), {}, peer, words)


def sample(folder: Path, large: bool) -> Case:
    count = 100_000 if large else 100
    words = (inputs.PHRASES, "-n", count)
    return Case(f"{count:,} strings", (inputs.PHRASES, count), {"seed": 0}, words=words)


def fit(folder: Path, large: bool) -> Case:
    strings = inputs.sentences(10_000 if large else 100, 40)
    path = inputs.write(folder / "strings.txt", strings)
    return Case(f"{len(strings):,} strings", (inputs.PHRASES, path), {"seed": 0})


def compare(folder: Path, large: bool) -> Case:
    strings = inputs.sentences(500 if large else 50, 20)
    path = inputs.write(folder / "strings.txt", strings)
    return Case(f"{len(strings):,} strings, quick", (path,), {"effort": "quick", "seed": 0})


def calibrate(folder: Path, large: bool) -> Case | None:
    path = inputs.write(folder / "strings.txt", map(" ".join, example("anbn", 30, 1).sequences))
    options = {"sets": 2, "grid": "m1=1", "seed": 0}
    return None if large else Case("30 strings, 6 comparisons", (path,), options)


def _trees(folder: Path, large: bool) -> tuple[str, Path]:
    words = inputs.derived_words(100_000 if large else 1000)
    return f"{len(words):,} trees", inputs.write(folder / "trees.tsv", inputs.trees(words))


def _kept(folder: Path, path: Path) -> Path:
    grammarnn.morphology(path, effort="quick", seed=0, out=folder / "run")
    return folder / "run"


def morphology(folder: Path, large: bool) -> Case:
    about, path = _trees(folder, large)
    return Case(about, (path,), {"seed": 0})


def score(folder: Path, large: bool) -> Case:
    about, path = _trees(folder, large)
    return Case(about, (_kept(folder, path), path), {})


def report(folder: Path, large: bool) -> Case:
    about, path = _trees(folder, large)
    return Case(about, (_kept(folder, path),), {})


def morphynet(folder: Path, large: bool) -> Case:
    words = inputs.derived_words(500_000 if large else 1000)
    links = inputs.derivations(words)
    counts = (f"{''.join(word)} {count}" for word, count in words.items())
    paths = inputs.write(folder / "links.tsv", links), inputs.write(folder / "counts.txt", counts)
    return Case(f"{len(links):,} links", paths, {})


def segment(folder: Path, large: bool) -> Case:
    words = inputs.derived_words(10_000 if large else 1000)
    path = inputs.write(folder / "words.txt", map("".join, words))
    options = {"grammar": "morphs", "sweeps": 50, "seed": 0}
    return Case(f"{len(words):,} words, 50 sweeps", (path,), options)


CASES: tuple[Callable[[Path, bool], Case | None], ...] = (
    *(corpus, analyze, prob, sample, fit),
    *(compare, calibrate, morphology, score, report, morphynet, segment),
)
#: Commands with no work to do, and their exit status.
PROMPT = (("--help", 0), ("example dyck", 0), ("compare missing.txt", 2), ("analyze S->[2", 2))


def _cells(name: str, case: Case, large: bool, options: argparse.Namespace) -> Iterator[object]:
    yield from (f"`{name}`", case.about)
    call = partial(getattr(grammarnn, name), *case.arguments, **case.options)
    if not large:
        call()  # which may compile kernels
    ours = seconds(call, options.clock, repeats=1 if options.quick else 5)
    flags = (f"--{key}={value}" for key, value in case.options.items())
    yield from (f"{ours:.3g}", *run_command(name, *(case.words or case.arguments), *flags)[1])
    if case.peer:
        yield f"{case.peer[0]}: {seconds(case.peer[1], options.clock) / ours:.3g}x"
    else:
        yield ""


def run(options: argparse.Namespace) -> None:
    header("Command", "Input", "Function, s", "Command, s", "CPU s", "GB", "A peer's time")
    for line, status in PROMPT:
        if options.only in line:
            row(f"`{line}`", "", "", *run_command(*line.split(), status=status)[1], "")
    for make in (make for make in CASES if options.only in make.__name__):
        for large in (False,) if options.quick else (False, True):
            with TemporaryDirectory() as folder:
                if case := make(Path(folder), large):
                    row(*_cells(make.__name__, case, large, options))
