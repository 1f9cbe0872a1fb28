"""Rebracketing runs of one token as `B -> a X X ... X`, with `X -> a X | a`.

One long rule then gives the run a peaked, negative binomial length, for which an automaton needs
a chain of states. Song is full of such runs, and no path of small edits leads from one form to the
other.
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from grammarnn.charts.fused import START
from grammarnn.charts.trees import links
from grammarnn.compiled import kernel
from grammarnn.corpora.corpus import Strings
from grammarnn.models.greibach.derivations import Derivations

MAX_PARTS = 12
RARE = 0.05  # of a token's runs
WORK = 150  # for each token


class Form(NamedTuple):
    """One way to count a token's runs."""

    token: int
    skip: int  # where the long rule stands, from a run's first token
    state: int | None  # if given, only runs where the grammar is in this state
    shortest: int  # only runs with at least this many tokens left to count
    parts: int
    peaked: bool  # X has a second state, so that its own length need not be geometric
    onward: bool  # what follows a run hangs from its last part, so one long rule serves all

    def neighbours(self) -> list[Form]:
        """Parts that are peaked themselves need be fewer, so that change comes with another."""
        step = 1 if self.peaked else -1
        forms = [
            self._replace(state=None, shortest=1),
            self._replace(onward=not self.onward),
            *(self._replace(peaked=not self.peaked, parts=self.parts + n) for n in (step, 0)),
            *(self._replace(parts=self.parts + n) for n in (-1, 1)),
        ]
        return [form for form in forms if 2 <= form.parts <= MAX_PARTS]


@kernel
def _ends(tokens: np.ndarray, arities: np.ndarray, heads: np.ndarray, token: int) -> np.ndarray:
    """How far the token goes on repeating after each head, within the head's own subtree."""
    ends = heads.copy()
    for index, head in enumerate(heads):
        pending = arities[head]
        while pending > 0 and tokens[ends[index] + 1] == token:
            ends[index] += 1
            pending += arities[ends[index]] - 1
    return ends


@kernel
def _divide(
    derivations: Derivations, heads: np.ndarray, ends: np.ndarray, parts: np.ndarray, rng: Generator
) -> None:
    symbols, arities = derivations
    repeated = symbols.max() + 1
    for index, head in enumerate(heads):
        end, left = ends[index], parts[index]
        arities[head] = left + arities[head : end + 1].sum() - (end - head)
        for position in range(head + 1, end + 1):
            closes = position == end or rng.random() * (end - position) < left - 1
            symbols[position], arities[position] = repeated, not closes
            left -= closes


def _again(strings: Strings) -> np.ndarray:
    again = strings.tokens == np.roll(strings.tokens, 1)
    again[strings.starts[:-1]] = False
    return again


def repeated_token(strings: Strings, rng: Generator) -> int | None:
    """A token, drawn by the square root of how often it comes at least four times running."""
    again = _again(strings)
    weights = np.bincount(strings.tokens[again & np.roll(again, 1) & np.roll(again, 2)]) ** 0.5
    return int(rng.choice(len(weights), p=weights / weights.sum())) if len(weights) else None


def _runs(
    strings: Strings, arities: np.ndarray, token: int, skip: int
) -> tuple[np.ndarray, np.ndarray]:
    """Where the long rule would stand in each run, and the last token that it would count."""
    firsts = np.flatnonzero((strings.tokens == token) & ~_again(strings))
    ends = _ends(strings.tokens, arities, firsts, token)
    if skip < 0:
        follows = arities[firsts - 1] > 0
        return firsts[follows] - 1, ends[follows]
    heads = np.minimum(firsts + skip, ends)
    return heads, _ends(strings.tokens, arities, heads, token)


def random_form(
    strings: Strings, derivations: Derivations, token: int, rng: Generator
) -> Form | None:
    """A form with a number of parts that suits the runs which it counts."""
    firsts, ends = _runs(strings, derivations.arities, token, 0)
    # Runs that outlast a common length may be of another kind: then only the excess is counted.
    skip = int(rng.choice([0, -1, 1 + rng.choice(ends - firsts)], p=[0.5, 0.2, 0.3]))
    heads, ends = _runs(strings, derivations.arities, token, skip)
    lengths, states = ends - heads, derivations.symbols[heads]
    if lengths.max(initial=0) < 2:
        return None
    example = rng.choice(len(heads), p=lengths / lengths.sum())
    state = int(states[example]) if rng.random() < 0.25 else None
    shortest = 1 + int(lengths[example] * rng.random() if rng.random() < 0.25 else 0)
    lengths = lengths[_counted(lengths, states, state, shortest)]
    mean, variance = lengths.mean(), lengths.var()
    parts = int(np.clip(mean**2 / (mean + variance) + rng.normal(0.3, 0.7), 2, MAX_PARTS))
    return Form(token, skip, state, shortest, parts, rng.random() < 0.7, rng.random() < 0.5)


def _counted(
    lengths: np.ndarray, states: np.ndarray, state: int | None, shortest: int
) -> np.ndarray:
    return (lengths >= shortest) & (state is None or states == state)


def _hand_down(derivations: Derivations, nodes: np.ndarray, kept: np.ndarray | int) -> Derivations:
    """Each node keeps so many children. The last of those takes the rest, under a new symbol."""
    symbols, arities = derivations.symbols.copy(), derivations.arities.copy()
    tree, rest = links(arities.astype(np.int32)), arities[nodes] - kept
    heirs = tree.children[tree.starts[nodes] + kept - 1]
    arities[nodes] -= rest
    arities[heirs] += rest
    symbols[heirs] += symbols.max()
    return Derivations(symbols, arities)


def _gathered(
    derivations: Derivations, heads: np.ndarray, movable: np.ndarray
) -> tuple[Derivations, np.ndarray]:
    """A run in a rare state steps to the usual one, and so needs no long rule of its own."""
    states = derivations.symbols[heads]
    uses = np.bincount(states)
    if (usual := uses.argmax()) == START:  # no rule leads to it
        movable = np.zeros_like(movable)
    rare = movable & (uses[states] <= RARE * len(heads)) & (states != usual)
    edited = _hand_down(derivations, heads[rare], 1)
    edited.symbols[heads[rare] + 1] = usual
    return edited, heads + rare


def repeat_runs(
    strings: Strings, derivations: Derivations, form: Form, rng: Generator
) -> Derivations:
    """The derivations with runs rebracketed, in a form drawn for them or a neighbour of one."""
    heads, ends = _runs(strings, derivations.arities, form.token, form.skip)
    counted = _counted(ends - heads, derivations.symbols[heads], form.state, form.shortest)
    heads, ends = heads[counted], ends[counted]
    edited, heads = _gathered(derivations, heads, (ends - heads > 1) & (form.skip >= 0))
    parts = np.where(ends - heads < form.parts, 1, form.parts)  # one rule for all the short runs
    known = edited.symbols.max()
    _divide(edited, heads, ends, parts, rng)
    if form.peaked:
        edited.symbols[1:] += ((edited.symbols > known) & (edited.arities == 1))[:-1]
    return _hand_down(edited, heads, parts) if form.onward else edited
