"""Passes over many lines or tables that move nothing: indexing, drafting, counting and voting."""

import math

import numpy as np
from numpy.random import Generator

from grammarnn.charts.network import END
from grammarnn.compiled import inner
from grammarnn.models.adaptor.casts import integer
from grammarnn.models.adaptor.chart import Chart, Predictive, fill
from grammarnn.models.adaptor.drafts import NO_TABLE, Drafts, Scratch, draw
from grammarnn.models.adaptor.model import Lines, Outline, Words
from grammarnn.models.adaptor.yields import dish_of, has_room
from grammarnn.models.seating import Base, Seating, count_customers, count_table, link


@inner
def index(model: Predictive, words: Words, places: np.ndarray, tables: np.ndarray) -> bool:
    """Fill an empty trie with the grammar's words and these adapted tables, if it has room."""
    seating, yields = model.seating, model.yields
    if not has_room(yields, integer(len(words.tokens)), integer(len(words.slot))):
        return False
    for word in range(len(words.slot)):
        start, stop = words.starts[word], words.starts[word + 1]
        dish = dish_of(yields, words.slot[word], words.tokens, start, stop)
        yields.dishes[dish].rule = words.rule[word]
    for table in tables:
        start, length = integer(places[table].start), integer(places[table].length)
        if not has_room(yields, length, integer(1)):
            return False
        category = model.base.category[seating.rule[table]]
        seating.dish[table] = dish = dish_of(yields, category, model.tokens, start, start + length)
        yields.dishes[dish].customers += seating.size[table]
        yields.dishes[dish].tables += 1
        link(seating, table, dish)
    return True


@inner
def draft(
    model: Predictive,
    drafts: Drafts,
    chart: Chart,
    scratch: Scratch,
    lines: Lines,
    log_weights: np.ndarray,
    tops: np.ndarray,
    rng: Generator,
) -> int:
    """Weigh each line and, if there are `tops` to fill, draft one that is possible.

    Returns how many were done before tables ran out.
    """
    for line in range(len(lines.start)):
        category, start, length = lines.category[line], lines.start[line], lines.length[line]
        value, logs = fill(model, chart, category, start, length, integer(END))
        log_weights[line], height = value if logs else math.log(value), model.seating.cursor[0]
        if len(tops) and log_weights[line] > -math.inf:
            hole = integer(NO_TABLE)
            tops[line] = draw(
                model, drafts, chart, scratch, category, start, length, hole, logs, rng
            )
            if tops[line] < 0:
                model.seating.cursor[0] = height
                return line
    return len(lines.start)


@inner
def count(seating: Seating, base: Base, tops: np.ndarray, stack: np.ndarray) -> None:
    """Into counts of zero, seat a customer at each of `tops` and for each pointer below them."""
    for top in tops:
        stack[0], depth = top, 1
        while depth:
            depth -= 1
            table = stack[depth]
            count_customers(seating, base, table, 1.0)
            if seating.size[table] == 1:
                count_table(seating, base, table, 1.0)
                for place in range(base.arity[seating.rule[table]]):
                    stack[depth], depth = seating.pointers[table, place], depth + 1


@inner
def vote(
    seating: Seating,
    base: Base,
    outline: Outline,
    places: np.ndarray,
    stack: np.ndarray,
    tops: np.ndarray,
    marks: np.ndarray,
    votes: np.ndarray,
) -> None:
    """Add one to each position of the text at which a line's unit begins, or one has just ended."""
    for top in tops:
        start, length = places[top].start, places[top].length
        for position in range(length + 1):
            marks[position] = False
        stack[0], stack[1], depth = top, 0, 2
        while depth:
            depth -= 2
            table, position = stack[depth], stack[depth + 1]
            rule = seating.rule[table]
            if outline.is_unit[base.category[rule]]:
                marks[position] = marks[position + places[table].length] = True
            for place in range(base.arity[rule] if outline.holds_units[base.category[rule]] else 0):
                below = seating.pointers[table, place]
                stack[depth], stack[depth + 1] = below, position + outline.leads[rule, place]
                position, depth = stack[depth + 1] + places[below].length, depth + 2
        for position in range(1, length):
            votes[start + position] += marks[position]
