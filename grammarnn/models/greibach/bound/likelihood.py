"""p(corpus | head) for the importance-weighted bound, with the derivations that it rests on."""

from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn.functional import pad

from grammarnn.charts import greibach as charts
from grammarnn.charts.fused_tables import pack
from grammarnn.charts.greibach import Parses
from grammarnn.corpora.corpus import Corpus, Strings
from grammarnn.models.greibach.bound.remainder import Given, Plan, integrate
from grammarnn.models.greibach.collapsed.gibbs import scratch_for
from grammarnn.models.greibach.collapsed.seating import FRESH, Seating, allocate
from grammarnn.models.greibach.program import Head, Program, Truncation
from grammarnn.models.sticks import stick_weights


class Likelihood(NamedTuple):
    """For each particle, an estimate whose mean is at most p(corpus | head)."""

    log_value: Tensor  # [particles], differentiable
    parses: Parses  # drawn with it, in proportion to their part of it
    left_out: Tensor  # [particles, 2], as in `Draw`


class Drawn:
    """Draws the remainders by truncated sticks, and parses the corpus with each whole grammar.

    With no truncation given, the remainders are left out altogether.
    """

    def __init__(
        self, program: Program, corpus: Corpus, truncation: Truncation | None, rng: Generator
    ) -> None:
        self.program, self.corpus, self.truncation, self.rng = program, corpus, truncation, rng

    def __call__(self, head: Head) -> Likelihood:
        if self.truncation is None:
            grammars = self.program.listed_grammars(head)
            left_out = self.program.full([len(head.log_weights), 2], 1.0)
        else:
            _, grammars, left_out = self.program.complete(head, self.truncation)
        distinct = self.corpus.distinct
        counts = torch.as_tensor(distinct.counts, device=self.program.device)
        log_value = (charts.inside(grammars, distinct) * counts).sum(-1)
        parses = charts.sample(grammars, self.corpus.strings, self.rng)
        return Likelihood(log_value, parses, left_out)


class Integrated:
    """Integrates the remainders out with the filter of `remainder.py`, on the CPU."""

    def __init__(self, program: Program, corpus: Corpus, size: int, rng: Generator) -> None:
        self.program, self.rng, self._scratch = program, rng, scratch_for(corpus.strings)
        self._population, slots = _population(program, corpus.strings, size)
        tokens = np.array([terminal for _, terminal, _ in program.listed], np.int64)
        self._plan = Plan(corpus.strings, program.regular, slots, tokens)

    def __call__(self, head: Head) -> Likelihood:
        base, remainders = head.base, head.log_weights[..., 0]
        unlisted = head.concentrations[..., 0].log()
        tensors = (
            torch.stack([base.m1, base.m2], -1),
            base.arity,
            base.terminals,
            pad(stick_weights(base.sticks).roll(1, -1), (1, 0)),
            head.log_weights[:, *self.program.places],
            torch.cat([remainders[:, :1], pad(remainders[:, 1:], (1, 0))], -1),
            torch.cat([unlisted[:, :1], base.m2[:, None], unlisted[:, 1:]], -1),
        )
        given = Given(*(np.array(tensor.numpy(force=True), order="C") for tensor in tensors))
        slopes = Given(*map(np.zeros_like, given))
        values, symbols, arities = integrate(
            self._population, self._plan, given, slopes, self._scratch, self.rng
        )
        log_value = base.m1.new_tensor(values)
        for tensor, slope in zip(tensors, slopes, strict=True):
            log_value = log_value + ((tensor - tensor.detach()) * tensor.new_tensor(slope)).sum(-1)
        left_out = self.program.full([len(values), 2], 0.0)
        return Likelihood(log_value, Parses(symbols - (symbols > FRESH), arities), left_out)


def _population(program: Program, strings: Strings, size: int) -> tuple[Seating, np.ndarray]:
    """Seatings of which the first holds the listed rules for good; and those rules' slots."""
    extra = [a for _, a, right in program.listed for _ in range(1 + len(right))]
    room = np.concatenate([strings.tokens, extra, [0] * program.named]).astype(np.int32)
    seating = allocate(strings._replace(tokens=room), program.alphabet, 1 + size, 2 * len(room))
    rules = [
        (left + (left > 0), terminal, tuple(child + 1 for child in right))
        for left, terminal, right in program.listed
    ]
    packed, order = pack(rules, program.alphabet)
    slots = np.empty(len(rules), np.int64)
    header, terminals, entries, symbols, pairs = (array[0] for array in seating.tables)
    sizes = packed.terminals["stop"] - packed.terminals["first"]
    slots[order] = np.arange(len(rules)) + (terminals["first"] - packed.terminals["first"]).repeat(
        sizes
    )
    entries[slots[order]] = packed.rules
    terminals["stop"] += sizes
    header["symbols"], header["pairs"] = program.named + 2, len(packed.pairs)
    symbols["uses"][FRESH + 1 : program.named + 2] = 1
    for field in ("head", "tail", "tail_uses"):
        pairs[field][: len(packed.pairs)] = packed.pairs[field]
    pairs["uses"][: len(packed.pairs)] = 1
    return seating, slots
