"""Seating all the tokens of one word together, and the Metropolis-Hastings move on that.

A chart weighs each node's choices (a table that fits, or a new one) with the counts frozen. The
word is then seated from the top down by those weights, and the exact probability of each step
corrects them. A table that the word opens can serve it again further on: where its rule recurs,
the chart below is refilled. So every analysis can be proposed, on recursive categories too.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from grammarnn.compiled import inner
from grammarnn.models.morphology.forest import Words
from grammarnn.models.morphology.seating import (
    branch_chance,
    first_pointer,
    free_table,
    join_table,
    leave_table,
    log_crowd,
    open_table,
    rising,
)
from grammarnn.models.seating import Base, Seating, new_table_weight

SLOT, POINTER = 0, 1  # a node is reached with all the word's tokens, or by one customer


class Analyses(NamedTuple):
    table: np.ndarray  # [nodes]
    role: np.ndarray  # [nodes]: SLOT or POINTER


class Chart(NamedTuple):
    """Scratch space for one word. Nodes are counted from the word's first; weights are logs."""

    room: np.ndarray  # [nodes of all words]: where the node's matches start
    bounds: np.ndarray  # [nodes, 2]: the range of each node's matches
    table: np.ndarray  # [matches]
    slots: np.ndarray  # [matches]: the weight of what fills the table's open slots
    joining: np.ndarray  # [matches, role]
    inside: np.ndarray  # [nodes, role]
    opening: np.ndarray  # [nodes, role]
    storing: np.ndarray  # [nodes]: the chance that a new table above stores this node
    stack: np.ndarray  # [nodes]
    opened: np.ndarray  # [nodes]: the rules of the tables that the word has opened
    kept: np.ndarray  # [nodes, 2]: the analysis that a rejected move goes back to


def empty_chart(words: Words) -> Chart:
    nodes = int(np.diff(words.starts).max())
    most = np.bincount(words.rule)[words.rule]  # a rule has no more tables than nodes
    room = np.cumsum(most) - most
    room -= np.repeat(room[words.starts[:-1]], np.diff(words.starts))
    matches = int((room + most).max())
    return Chart(
        room.astype(np.int32),
        np.zeros((nodes, 2), np.int64),
        np.zeros(matches, np.int64),
        np.zeros(matches),
        np.zeros((matches, 2)),
        np.zeros((nodes, 2)),
        np.zeros((nodes, 2)),
        np.zeros(nodes),
        np.zeros(nodes, np.int64),
        np.zeros(nodes, np.int64),
        np.zeros((nodes, 2), np.int64),
    )


@inner
def _find(chart: Chart, local: int, table: int) -> int:
    for match in range(chart.bounds[local, 0], chart.bounds[local, 1]):
        if chart.table[match] == table:
            return match
    return -1


@inner
def _match(seating: Seating, words: Words, chart: Chart, first: int, node: int, end: int) -> int:
    """List the tables that fit a node from `end` on, given its children's; return the new end."""
    rule, width = words.rule[node], words.children.shape[1]
    for anchor in range(-1, width):  # the place of the first pointer; -1 for tables with none
        low, high = -1, 0
        if anchor >= 0:
            if words.children[node, anchor] < 0:
                break
            below = words.children[node, anchor] - first
            low, high = chart.bounds[below, 0], chart.bounds[below, 1]
        for held in range(low, high):
            table = seating.heads[chart.table[held] if held >= 0 else len(seating.size) + rule]
            while table >= 0:
                if seating.rule[table] == rule and first_pointer(seating, table) == anchor:
                    slots = 0.0
                    for place in range(width):
                        child, pointer = words.children[node, place], seating.pointers[table, place]
                        if child < 0:
                            break
                        if pointer < 0:
                            slots += chart.inside[child - first, SLOT]
                        else:
                            match = (
                                held if place == anchor else _find(chart, child - first, pointer)
                            )
                            slots += chart.slots[match] if match >= 0 else -math.inf
                    if slots > -math.inf:
                        chart.table[end], chart.slots[end] = table, slots
                        end += 1
                table = seating.following[table]
    return end


@inner
def _fill(seating: Seating, base: Base, words: Words, chart: Chart, word: int, root: int) -> None:
    """Weigh the choices at `root` and at every node below it."""
    first, last = words.starts[word], root
    while base.arity[words.rule[last]]:
        last = words.children[last, base.arity[words.rule[last]] - 1]
    for node in range(last, root - 1, -1):
        local, rule, start = node - first, words.rule[node], chart.room[node]
        end = _match(seating, words, chart, first, node, start)
        chart.bounds[local, 0], chart.bounds[local, 1] = start, end
        new = math.log(new_table_weight(seating, base, rule))
        for place in range(base.arity[rule]):
            child = words.children[node, place] - first
            top = chart.inside[child, POINTER]
            stores, leaves = branch_chance(seating, base, rule, place, True), 0.0
            if base.open > 0:
                top = max(top, chart.inside[child, SLOT])
                stores *= math.exp(chart.inside[child, POINTER] - top)
                leaves = branch_chance(seating, base, rule, place, False)
                leaves *= math.exp(chart.inside[child, SLOT] - top)
            chart.storing[child] = stores / (stores + leaves)
            new += top + math.log(stores + leaves)
        category = base.category[rule]
        discount = seating.discount[category]
        for role in range(POINTER + 1 if local else SLOT + 1):
            customers = words.counts[word] if role == SLOT else 1.0
            crowd = log_crowd(seating, category, customers)
            top = opening = new + rising(1 - discount, customers - 1) - crowd
            for match in range(start, end):
                joining = rising(seating.size[chart.table[match]] - discount, customers)
                chart.joining[match, role] = joining - crowd + chart.slots[match]
                top = max(top, chart.joining[match, role])
            total = math.exp(opening - top)
            for match in range(start, end):
                total += math.exp(chart.joining[match, role] - top)
            chart.opening[local, role], chart.inside[local, role] = opening, top + math.log(total)


@inner
def _choose(chart: Chart, local: int, role: int, point: float) -> int:
    """A match, or -1 for a new table."""
    for match in range(chart.bounds[local, 0], chart.bounds[local, 1]):
        point -= math.exp(chart.joining[match, role] - chart.inside[local, role])
        if point < 0:
            return match
    return -1


@inner
def _seat(
    seating: Seating,
    base: Base,
    words: Words,
    analyses: Analyses,
    chart: Chart,
    word: int,
    replay: bool,
    rng: Generator,
) -> float:
    """Seat a word as drawn, or as `analyses` has it. Returns log (probability / proposal's)."""
    first, ratio, opened = words.starts[word], 0.0, 0
    analyses.role[first] = SLOT
    for root in range(first, words.starts[word + 1]):
        depth, chart.stack[0] = (1 if analyses.role[root] == SLOT else 0), root
        while depth:
            entry = chart.stack[depth - 1]  # ~node once a new table waits for its pointers
            node = max(entry, ~entry)
            local, rule, role = node - first, words.rule[node], analyses.role[node]
            customers = words.counts[word] if role == SLOT else 1.0
            if entry < 0:
                table = analyses.table[node] if replay else free_table(seating)
                analyses.table[node], seating.rule[table] = table, rule
                for place in range(words.children.shape[1]):
                    child = words.children[node, place]
                    stored = child >= 0 and analyses.role[child] == POINTER
                    seating.pointers[table, place] = analyses.table[child] if stored else -1
                ratio += open_table(seating, base, table, customers)
                if words.repeats[node]:
                    chart.opened[opened], opened = rule, opened + 1
                depth -= 1
                continue
            for earlier in range(opened):
                if chart.opened[earlier] == rule:
                    _fill(seating, base, words, chart, word, node)
                    break
            if replay:
                match = _find(chart, local, analyses.table[node])
            else:
                match = _choose(chart, local, role, rng.random())
            ratio += chart.inside[local, role]
            if match >= 0:
                analyses.table[node] = chart.table[match]
                ratio += join_table(seating, base, chart.table[match], customers)
                ratio -= chart.joining[match, role]
                depth -= 1
                continue
            ratio -= chart.opening[local, role]
            chart.stack[depth - 1] = ~node
            for place in range(base.arity[rule]):
                child = words.children[node, place]
                chance = chart.storing[child - first]
                if not replay:
                    analyses.role[child] = POINTER if rng.random() < chance else SLOT
                if analyses.role[child] == POINTER:
                    chart.stack[depth] = child
                    depth += 1
                ratio -= math.log(chance if analyses.role[child] == POINTER else 1 - chance)
        for place in range(base.arity[words.rule[root]]):
            child = words.children[root, place]
            pointer = seating.pointers[analyses.table[root], place]
            analyses.role[child] = POINTER if pointer >= 0 else SLOT
            if pointer >= 0:
                analyses.table[child] = pointer
    return ratio


@inner
def _unseat(
    seating: Seating, base: Base, words: Words, analyses: Analyses, chart: Chart, word: int
) -> None:
    first, orphaned = words.starts[word], chart.stack
    for node in range(first, words.starts[word + 1]):
        closed = False
        if analyses.role[node] == SLOT:
            closed = leave_table(seating, base, analyses.table[node], words.counts[word])
        elif orphaned[node - first]:
            closed = leave_table(seating, base, analyses.table[node], 1.0)
        for place in range(base.arity[words.rule[node]]):
            orphaned[words.children[node, place] - first] = closed


@inner
def visit(
    seating: Seating,
    base: Base,
    words: Words,
    analyses: Analyses,
    chart: Chart,
    order: np.ndarray,
    seated: int,
    rng: Generator,
) -> tuple[float, int]:
    """Move each word of `order` that is among the first `seated`, and add the next as it comes.

    Returns the log importance weight of the additions, and the number of moves accepted.
    """
    log_weight, accepted = 0.0, 0
    for word in order:
        first, last = words.starts[word], words.starts[word + 1]
        recurs, old = False, 0.0
        for node in range(first, last):
            recurs |= words.repeats[node]
            chart.kept[node - first, 0] = analyses.table[node]
            chart.kept[node - first, 1] = analyses.role[node]
        # Stage 0 weighs the present analysis, 1 proposes another, and 2 goes back if that fails.
        for stage in range(0 if word < seated else 1, 3):
            if word < seated:
                _unseat(seating, base, words, analyses, chart, word)
            if stage == 0 or recurs or word == seated:
                _fill(seating, base, words, chart, word, first)
            for node in range(first, last if stage == 2 else first):
                analyses.table[node] = chart.kept[node - first, 0]
                analyses.role[node] = chart.kept[node - first, 1]
            ratio = _seat(seating, base, words, analyses, chart, word, stage != 1, rng)
            if word == seated:
                log_weight, seated = log_weight + ratio, seated + 1
                break
            if stage == 1 and rng.random() < math.exp(ratio - old):
                accepted += 1
                break
            old = ratio
    return log_weight, accepted
