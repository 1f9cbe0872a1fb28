"""The charts with their gradients, beside TN-PCFG, torch-struct, Pyro and hmmlearn."""

import argparse
import itertools
import sys
import types
from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
from pyro.distributions import Categorical, DiscreteHMM
from torch import Tensor

from experiments.benchmark.timing import Clock, Run, seconds
from grammarnn import Grammar
from grammarnn.charts.chart import Chart
from grammarnn.charts.dense import dense_inside
from grammarnn.grammars.grammar import Nonterminal, Rule, Terminal


def race(title: str, runs: dict[str, Run], clock: Clock) -> None:
    """Each run returns its total log likelihood. The first is ours."""
    print(title)
    ours = None
    for name, run in runs.items():
        total, took = run(), seconds(run, clock)  # the first call may compile
        ours = ours or took
        print(f"  {name:<44}{1000 * took:9.1f} ms {took / ours:7.1f}x   total {total:.3f}")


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


def run(arguments: argparse.Namespace) -> None:
    torch.set_num_threads(1)
    torch.manual_seed(0)
    dense(arguments)
    regular(arguments)
