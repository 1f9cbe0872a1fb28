"""The exact analysis on large grammars, and its agreement with genlm-grammar and NLTK."""

import argparse
import itertools
import math
import tempfile
from collections.abc import Callable
from fractions import Fraction
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from experiments.benchmark.timing import Run, run_command, seconds
from grammarnn import Grammar, analyze, fit, format_grammar, parse_grammar, prob, sample
from grammarnn.grammars.grammar import Nonterminal, Rule, Symbol, Terminal
from grammarnn.grammars.interop import to_nltk


def random_grammar(
    random: np.random.Generator, size: int, each: int, arities: list[int], tokens: int = 50
) -> Grammar:
    """`size` symbols of `each` rules, one of them a token; -1 among `arities` is an empty rule."""
    symbols = [Nonterminal(f"N{number}") for number in range(size)]
    rules = []
    for left in symbols:
        shares = np.round(random.dirichlet(np.full(each, 3.0)) * (10**6 - 2 * each)).astype(int) + 1
        shares[0] += 10**6 - shares.sum()
        for place, share in enumerate(shares.tolist()):
            arity = int(random.choice(arities)) if place else 0
            right: list[Symbol] = [symbols[i] for i in random.integers(size, size=max(arity, 0))]
            if arity == 0 or (arity > 0 and random.random() < 0.7):
                right.insert(random.integers(arity + 1), Terminal(f"t{random.integers(tokens)}"))
            rules.append(Rule((left,), tuple(right), Fraction(share, 10**6)))
    return Grammar(rules)


def large(arguments: argparse.Namespace) -> None:
    random = np.random.default_rng(0)
    ring = (f"N{i} -> 'a' N{(i + 1) % 5000} N{i} [0.5] | 'a' [0.5]" for i in range(5000))
    chain = (f"N{i} -> 'a' N{i + 1} N{i} [0.6] | 'a' [0.4]" for i in range(4999))
    shapes = {
        "100 symbols, supercritical": (100, 100, [0, 1, 2, 3]),
        "1,000 symbols, subcritical": (1000, 10, [0, 1, 2]),
        "1,000 symbols, supercritical": (1000, 10, [0, 1, 2, 3]),
        "1,000 symbols, with empty rules": (1000, 10, [-1, 0, 1, 2, 3]),
        "1,000 symbols, one child at most": (1000, 10, [1]),
        "5,000 symbols, supercritical": (5000, 2, [2, 3]),
    }
    texts = {name: format_grammar(random_grammar(random, *shape)) for name, shape in shapes.items()}
    texts["5,000 symbols in a critical ring"] = "\n".join(ring)
    texts["5,000 symbols in a chain"] = "\n".join([*chain, "N4999 -> 'a' [0.5] | 'b' [0.5]"])
    print(f"{'A whole analysis of 10,000 rules':<46}{'Grammar':>9}{'text':>9}{'command':>9}")
    with tempfile.TemporaryDirectory() as folder:
        for name, text in texts.items():
            (path := Path(folder, "grammar.txt")).write_text(text)
            runs: list[Run] = [
                partial(analyze, parse_grammar(text)),
                partial(analyze, path),
                partial(run_command, "analyze", path),
            ]
            print(
                f"  {name:<44}"
                + "".join(f"{seconds(run, arguments.clock, 2):7.2f} s" for run in runs)
            )


def agreement() -> None:
    print("Error in the termination probability of S -> 'a' S S [p] | 'a' [1 - p]")
    for digits in (math.inf, 12, 6, 2):
        p = Fraction(1, 2) + (Fraction(1, 10 ** int(digits)) if digits < math.inf else 0)
        grammar = parse_grammar(f"S -> 'a' S S [{p}] | 'a' [{1 - p}]")
        found = {"grammarnn": analyze(grammar).termination_probability or 0.0}
        if find_spec("genlm"):
            found["genlm-grammar"] = to_genlm(grammar).treesum()
        errors = (f"{name} {abs(value - (1 - p) / p):.0e}" for name, value in found.items())
        print(f"  p = {float(p)!r:<18}" + "   ".join(errors))
    random = np.random.default_rng(0)
    words = [word for size in range(1, 5) for word in itertools.product(["t0", "t1"], repeat=size)]
    gaps: dict[str, list[float]] = {"genlm-grammar": [], "NLTK": []}
    for arities in [[0, 1, 2, 3], [-1, 0, 1, 2]] * 20:
        grammar = random_grammar(random, 3, 4, arities, tokens=2)
        peers: dict[str, Callable[[Any], float]] = {}
        if find_spec("genlm"):
            peers["genlm-grammar"] = to_genlm(grammar)
        plain = all(len(r.right) > 1 or Terminal in map(type, r.right) for r in grammar.rules)
        if find_spec("nltk") and plain:  # its chart cannot sum empty rules or unary cycles
            peers["NLTK"] = partial(nltk_probability, grammar)
        for word, ours in zip(words, prob(grammar, words), strict=True):
            for name, peer in peers.items() if set(word) <= set(grammar.terminals) else ():
                gaps[name].append(abs(peer(word) - ours.probability) / (ours.probability or 1))
    print("Largest relative difference in string probability, on 40 random grammars")
    for name, differences in gaps.items():
        if differences:
            print(f"  {name:<16}{max(differences):.0e} over {len(differences):,} strings")


def recovery() -> None:
    """Weights drawn from the prior must lie in a 95% interval 95% of the time."""
    random, runs, inside = np.random.default_rng(0), 40, 0
    grammar = parse_grammar("S -> S S | 'a' S | 'a' | 'b'")
    for seed in range(runs):
        truth = random.dirichlet([5] * 4)
        while 2 * truth[0] + truth[1] > 0.9:  # 1 would be critical
            truth = random.dirichlet([5] * 4)
        corpus = sample(grammar.with_weights(truth.tolist()), 100, seed=seed).sequences
        rules = fit(grammar, corpus, dirichlet=5, seed=seed).rules
        intervals = np.array([rule.interval for rule in rules])
        inside += int(((intervals[:, 0] < truth) & (truth < intervals[:, 1])).sum())
    print(f"Weights of an ambiguous grammar within their 95% intervals: {inside} of {4 * runs}")


def merged(grammar: Grammar) -> Grammar:
    """Rules that repeat made one, since NLTK counts a tree once."""
    weights: dict[Any, Fraction] = {}
    for rule, weight in zip(grammar.rules, grammar.weights, strict=True):
        weights[rule[:2]] = weights.get(rule[:2], Fraction(0)) + weight
    return Grammar(Rule(left, right, weight) for (left, right), weight in weights.items())


def nltk_probability(grammar: Grammar, word: tuple[str, ...]) -> float:
    parser = import_module("nltk").InsideChartParser(to_nltk(merged(grammar)))
    return sum(tree.prob() for tree in parser.parse(word))


def to_genlm(grammar: Grammar) -> Any:
    genlm = import_module("genlm.grammar")
    converted = genlm.CFG(genlm.Float, grammar.start.name, set(grammar.terminals))
    for left, right, weight in grammar.rules:
        converted.add(float(weight), left[0].name, *(symbol.name for symbol in right))
    return converted


def run(arguments: argparse.Namespace) -> None:
    large(arguments)
    agreement()
    recovery()
