"""Speed and agreement of the charts and the exact analysis, beside other libraries.

    python experiments/grammar_benchmark.py [--tn-pcfg FOLDER] [--cpu-time] [--only PART...]

Peers that are not installed are skipped: torch-struct, hmmlearn, genlm-grammar and nltk, and a copy
of TN-PCFG in FOLDER. A time is the least of several runs, after one that is not counted.
"""

import argparse
import itertools
import math
import os
import subprocess
import sys
import tempfile
import time
import types
import warnings
from collections.abc import Callable, Iterator
from fractions import Fraction
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import torch
from pyro.distributions import Categorical, DiscreteHMM
from torch import Tensor

from grammarnn import Grammar, analyze, fit, format_grammar, parse_grammar, prob, sample
from grammarnn.charts.chart import Chart
from grammarnn.charts.dense import dense_inside
from grammarnn.grammars.grammar import Nonterminal, Rule, Symbol, Terminal
from grammarnn.grammars.interop import to_nltk

Run = Callable[[], Any]


def cpu_time() -> float:
    children = os.times()
    return time.process_time() + children.children_user + children.children_system


def seconds(run: Run, clock: Run, repeats: int = 15, patience: float = 2.0) -> float:
    run()
    times: list[float] = []
    while len(times) < repeats and (len(times) < 2 or sum(times) < patience):
        begun = clock()
        run()
        times.append(clock() - begun)
    return min(times)


def race(title: str, runs: dict[str, Run], clock: Run) -> None:
    """Each run returns its total log likelihood. The first is ours."""
    print(title)
    ours = None
    for name, run in runs.items():
        took = seconds(run, clock)
        ours = ours or took
        print(f"  {name:<44}{1000 * took:9.1f} ms {took / ours:7.1f}x   total {run():.3f}")


def with_gradient(function: Callable[..., Tensor], *inputs: Tensor) -> float:
    leaves = [tensor.detach().requires_grad_() for tensor in inputs]
    total = function(*leaves).sum()
    total.backward()
    return total.item()


def tn_pcfg_settings(folder: Path) -> Iterator[tuple[str, Callable[..., Tensor]]]:
    """Its faster chart, as it comes and with its checkpointing and einsum planning turned off."""
    for name in ("parser", "parser.pcfgs"):  # its own __init__ needs a GPU compiler
        sys.modules[name] = types.ModuleType(name)
        sys.modules[name].__path__ = [str(folder.joinpath(*name.split(".")))]
    module: Any = import_module("parser.pcfgs.pcfg")
    checkpoint = import_module("parser.pcfgs.fn").checkpoint

    def inside(saving: bool, planned: bool, root: Tensor, rules: Tensor, tags: Tensor) -> Tensor:
        module.checkpoint = checkpoint if saving else lambda function: function
        lengths = torch.full(tags.shape[:1], tags.shape[1])
        with torch.backends.opt_einsum.flags(enabled=planned):
            scores = {"unary": tags, "rule": rules, "root": root}
            return module.Faster_PCFG().inside(scores, lengths)["partition"]

    yield "TN-PCFG Faster_PCFG", partial(inside, True, True)
    yield "TN-PCFG, no checkpoints", partial(inside, False, True)
    yield "TN-PCFG, no checkpoints or einsum planning", partial(inside, False, False)


def dense(arguments: argparse.Namespace) -> None:
    charts: dict[str, Callable[..., Tensor]] = {
        "grammarnn": lambda root, rules, tags: dense_inside(root, rules, tags[:, None])
    }
    if arguments.tn_pcfg:
        charts.update(tn_pcfg_settings(arguments.tn_pcfg))
    if find_spec("torch_struct"):
        cky = import_module("torch_struct").CKY()
        charts["torch-struct"] = lambda root, rules, tags: cky.sum((tags, rules, root))
    for phrases, tags, batch in ((30, 60, 16), (10, 10, 64)):
        size = phrases + tags
        inputs = (
            torch.randn(batch, phrases).log_softmax(-1),
            torch.randn(batch, phrases, size * size).log_softmax(-1).unflatten(-1, (size, size)),
            torch.randn(batch, 20, tags) - 5,
        )
        race(
            f"Inside with gradient: {phrases} + {tags} symbols, {batch} grammars, length 20",
            {name: partial(with_gradient, chart, *inputs) for name, chart in charts.items()},
            arguments.clock,
        )


def regular(arguments: argparse.Namespace) -> None:
    """A hidden Markov model, which grammarnn is given as the grammar of all its arcs."""
    states, alphabet = 16, [f"t{token}" for token in range(20)]
    tokens = torch.randint(len(alphabet), (1000, 30))
    shapes = ((states,), (states, states), (states, len(alphabet)))
    model = [torch.randn(shape, dtype=torch.float64).log_softmax(-1) for shape in shapes]
    symbols = [Nonterminal(f"N{state}") for state in range(states + 1)]
    arcs = itertools.product(symbols, symbols[1:], map(Terminal, alphabet))
    rules = [Rule((left,), (token, right), 0) for left, right, token in arcs]
    chart = Chart(Grammar(rules + [Rule((left,), (), 0) for left in symbols[1:]]), alphabet)
    strings = chart.encode([[alphabet[token] for token in row] for row in tokens.tolist()])

    def ours(first: Tensor, moves: Tensor, emissions: Tensor) -> Tensor:
        weights = torch.cat([(first[:, None] + moves).logsumexp(0)[None], moves])[..., None]
        return chart.inside(torch.cat([(weights + emissions).flatten(), 0 * first]), strings)

    def pyro(first: Tensor, moves: Tensor, emissions: Tensor) -> Tensor:
        return DiscreteHMM(first, moves, Categorical(logits=emissions)).log_prob(tokens)

    runs: dict[str, Run] = {
        "grammarnn": partial(with_gradient, ours, *model),
        "Pyro DiscreteHMM, float32": partial(with_gradient, pyro, *(x.float() for x in model)),
    }
    for method in ("scaling", "log") if find_spec("hmmlearn") else ():
        hmm = import_module("hmmlearn.hmm").CategoricalHMM(states, implementation=method)
        first, hmm.transmat_, hmm.emissionprob_ = (x.exp().numpy() for x in model)
        hmm.startprob_, hmm.n_features = first @ hmm.transmat_, len(alphabet)
        step = partial(hmm._do_estep, tokens.view(-1, 1).numpy(), [30] * 1000)
        runs[f"hmmlearn expected counts, {method}"] = partial(lambda step: step()[1], step)
    race(
        "Regular chart with gradient: 16 states, 20 tokens, 1,000 strings of 30",
        runs,
        arguments.clock,
    )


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
            command = [sys.executable, "-m", "grammarnn", "analyze", str(path)]
            runs: list[Run] = [
                partial(analyze, parse_grammar(text)),
                partial(analyze, path),
                partial(subprocess.run, command, check=True, capture_output=True),
            ]
            print(
                f"  {name:<44}"
                + "".join(f"{seconds(run, arguments.clock, 2):7.2f} s" for run in runs)
            )


def agreement(_: argparse.Namespace) -> None:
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


def recovery(_: argparse.Namespace) -> None:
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


def main() -> None:
    parts = {part.__name__: part for part in (dense, regular, large, agreement, recovery)}
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--tn-pcfg", type=Path, metavar="FOLDER")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument(
        "--cpu-time", dest="clock", action="store_const", const=cpu_time, default=time.perf_counter
    )
    parser.add_argument("--only", nargs="+", choices=list(parts), default=list(parts)[:-1])
    arguments = parser.parse_args()
    torch.set_num_threads(arguments.threads)
    torch.manual_seed(0)
    warnings.simplefilter("ignore")
    for name in arguments.only:
        parts[name](arguments)


if __name__ == "__main__":
    main()
