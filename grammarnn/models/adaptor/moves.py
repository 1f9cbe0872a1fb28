"""The one Metropolis-Hastings move: give a table a new label, that is, a rule and pointers.

A line is a table that nothing points to, so the same move reparses a line and resamples a cached
tree. The old label is unseated, a new one is drawn with the counts frozen, and the exact
probabilities of seating each correct for the freezing. The target is the exchangeable joint, on
recursive categories too.

A frozen chart cannot send two nodes of one label to the same new table, yet the posterior does. So
a node whose yield an earlier node of the draft has opened a table for may join that table instead,
and every label can be proposed.

A long list (`Xs --> X | X Xs`) would hardly ever be accepted whole. Each of its nodes is pinned
with a fixed chance, and the stretches between pins move one at a time.
"""

import math

import numpy as np
from numpy.random import Generator

from grammarnn.charts.network import END
from grammarnn.compiled import inner
from grammarnn.models.adaptor.casts import integer, truth
from grammarnn.models.adaptor.chart import Chart, Predictive, dish_weight, fill
from grammarnn.models.adaptor.drafts import NO_TABLE, Drafts, Scratch, draw
from grammarnn.models.adaptor.yields import dish_of, has_room
from grammarnn.models.seating import (
    count_customers,
    count_table,
    crowd,
    link,
    new_table_weight,
    tail_weight,
    unlink,
)

PINNED = 0.2
RESERVE = 16  # nodes and dishes of the trie, for each symbol of a move
REJECTED, ACCEPTED, NO_ROOM = range(3)
_PLACES = 256  # a pointer is written as table x this + its place


@inner
def _times(product: float, logged: float, factor: float) -> tuple[float, float]:
    """Multiply the number product x exp(logged), with a logarithm only now and then."""
    product *= factor
    return (product, logged) if product > 1e-150 else (1.0, logged + math.log(product))


@inner
def _chance(model: Predictive, table: int, customers: float) -> float:
    """Of a customer's sitting down at a table that has this many."""
    seating, rule = model.seating, model.seating.rule[table]
    category = model.base.category[rule]
    if customers > 0:
        return (customers - seating.discount[category]) / crowd(seating, category)
    return new_table_weight(seating, model.base, rule) / crowd(seating, category)


@inner
def _count_dish(model: Predictive, table: int, change: int, opens: bool) -> None:
    """Keep the trie in step with a customer's coming or going, where the table is adapted."""
    seating = model.seating
    if seating.discount[model.base.category[seating.rule[table]]] == 1:
        return
    number = integer(seating.dish[table])
    model.yields.dishes[number].customers += change
    if opens:
        model.yields.dishes[number].tables += change
        if change > 0:
            link(seating, table, number)
        else:
            unlink(seating, table, number)


@inner
def _push(model: Predictive, scratch: Scratch, depth: int, table: int, hole: int) -> int:
    for place in range(model.base.arity[model.seating.rule[table]]):
        if model.seating.pointers[table, place] != hole:
            scratch.stack[depth] = table * _PLACES + place
            depth += 1
    return depth


@inner
def _pointed(model: Predictive, pointer: int) -> int:
    return model.seating.pointers[pointer // _PLACES, pointer % _PLACES]


@inner
def _seat(model: Predictive, scratch: Scratch, top: int, hole: int) -> float:
    """Seat the label of `top`. Returns the log probability of all but its own rule."""
    seating, base, product, logged = model.seating, model.base, 1.0, 0.0
    seating.rule_tables[seating.rule[top]] += 1
    depth = _push(model, scratch, integer(0), top, hole)
    while depth:
        depth -= 1
        table = _pointed(model, scratch.stack[depth])
        opens = seating.size[table] == 0
        product, logged = _times(product, logged, _chance(model, table, seating.size[table]))
        count_customers(seating, base, table, 1.0)
        _count_dish(model, table, integer(1), opens)
        if opens:
            count_table(seating, base, table, 1.0)
            depth = _push(model, scratch, depth, table, hole)
    return logged + math.log(product)


@inner
def _unseat(
    model: Predictive, scratch: Scratch, top: int, hole: int, closed: int
) -> tuple[float, int]:
    """The inverse of `_seat`. It lists the tables that close from `closed` on, and says how far."""
    seating, base, product, logged = model.seating, model.base, 1.0, 0.0
    depth = _push(model, scratch, integer(0), top, hole)
    while depth:
        depth -= 1
        table = _pointed(model, scratch.stack[depth])
        count_customers(seating, base, table, -1.0)
        closes = seating.size[table] == 0
        _count_dish(model, table, integer(-1), closes)
        if closes:
            count_table(seating, base, table, -1.0)
            scratch.closed[closed], closed = table, closed + 1
            depth = _push(model, scratch, depth, table, hole)
        product, logged = _times(product, logged, _chance(model, table, seating.size[table]))
    seating.rule_tables[seating.rule[top]] -= 1
    return logged + math.log(product), closed


@inner
def _weigh(
    model: Predictive,
    drafts: Drafts,
    chart: Chart,
    scratch: Scratch,
    top: int,
    hole: int,
    drawing: bool,
    rng: Generator,
) -> float:
    """The log weight with which an unseated label is proposed, but for its own rule.

    When `drawing`, this is also where nodes choose whether to join the draft's earlier tables.
    """
    seating, dishes, places = model.seating, model.yields.dishes, drafts.places
    product, logged, opened = 1.0, 0.0, 0
    depth = _push(model, scratch, integer(0), top, hole)
    while depth:
        depth -= 1
        pointer = scratch.stack[depth]
        if pointer < 0:  # a table is complete, and others may join it
            table, dish = ~pointer, dishes[seating.dish[~pointer]]
            seating.following[table], dish.fresh, places[table].uses = dish.fresh, table, 1
            scratch.opened[opened], opened = table, opened + 1
            continue
        table = _pointed(model, pointer)
        category = integer(model.base.category[seating.rule[table]])
        adapted = seating.discount[category] < 1
        if adapted and dishes[seating.dish[table]].fresh >= 0:
            number, joining = integer(seating.dish[table]), 0.0
            other = dishes[number].fresh
            while other >= 0:
                joining += _chance(model, other, np.float64(places[other].uses))
                other = seating.following[other]
            start, length = integer(places[table].start), integer(places[table].length)
            value, logs = fill(model, chart, category, start, length, integer(END))
            frozen = math.log(tail_weight(seating, category) / crowd(seating, category))
            frozen += value if logs else math.log(value)
            frozen = np.logaddexp(frozen, dish_weight(model, number, truth(True)))
            total = np.logaddexp(frozen, math.log(joining))
            logged += frozen - total
            point, other = rng.random() * math.exp(total) if drawing else 1.0, dishes[number].fresh
            while drawing and other >= 0 and point >= 0:
                point -= _chance(model, other, np.float64(places[other].uses))
                if point < 0:
                    table = seating.pointers[pointer // _PLACES, pointer % _PLACES] = other
                other = seating.following[other]
        customers = seating.size[table] + places[table].uses
        product, logged = _times(product, logged, _chance(model, table, customers))
        if places[table].uses:
            places[table].uses += 1
        elif not customers:
            if adapted:
                scratch.stack[depth], depth = ~table, depth + 1
            depth = _push(model, scratch, depth, table, hole)
    for index in range(opened):
        table = scratch.opened[index]
        dishes[seating.dish[table]].fresh, places[table].uses = -1, 0
    return logged + math.log(product)


@inner
def _name_dishes(model: Predictive, drafts: Drafts, first: int, last: int) -> bool:
    """Find the dish of each adapted table in `free[first:last]`, if the trie has room."""
    seating = model.seating
    for index in range(first, last):
        table = drafts.free[index]
        category, place = integer(model.base.category[seating.rule[table]]), drafts.places[table]
        if seating.discount[category] < 1:
            start, length = integer(place.start), integer(place.length)
            if not has_room(model.yields, length, integer(1)):
                return False
            seating.dish[table] = dish_of(
                model.yields, category, model.tokens, start, start + length
            )
    return True


@inner
def _last_branch(model: Predictive, table: int) -> int:
    arity = model.base.arity[model.seating.rule[table]]
    return model.seating.pointers[table, arity - 1] if arity else NO_TABLE


@inner
def _following(model: Predictive, table: int) -> int:
    """The next node of a list, or NO_TABLE."""
    seating, base = model.seating, model.base
    rule, last = seating.rule[table], _last_branch(model, table)
    same = last >= 0 and base.category[seating.rule[last]] == base.category[rule]
    return last if same else NO_TABLE


@inner
def _items(model: Predictive, table: int, hole: int) -> int:
    items = 0
    while table != hole:
        table, items = _following(model, table), items + 1
    return items


@inner
def _relabel(
    model: Predictive,
    drafts: Drafts,
    chart: Chart,
    scratch: Scratch,
    table: int,
    hole: int,
    pinned: float,
    rng: Generator,
) -> int:
    """Move the label of a table, down to `hole` if there is one."""
    seating, places = model.seating, drafts.places
    category, height = integer(model.base.category[seating.rule[table]]), seating.cursor[0]
    start, length, goal = integer(places[table].start), integer(places[table].length), END
    if hole >= 0:
        length, goal = length - places[hole].length, model.network.roots[category].state
    before, closed = _unseat(model, scratch, table, hole, integer(0))
    _, logs = fill(model, chart, category, start, length, integer(goal))
    draft = draw(model, drafts, chart, scratch, category, start, length, hole, logs, rng)
    outcome = NO_ROOM
    if draft >= 0 and _name_dishes(model, drafts, seating.cursor[0], height - 1):
        ratio = _weigh(model, drafts, chart, scratch, table, hole, truth(False), rng) - before
        ratio -= _weigh(model, drafts, chart, scratch, draft, hole, truth(True), rng)
        ratio = model.power * (ratio + _seat(model, scratch, draft, hole))
        if pinned:
            ratio += (_items(model, draft, hole) - _items(model, table, hole)) * math.log1p(-pinned)
        outcome = ACCEPTED if ratio >= 0 or rng.random() < math.exp(ratio) else REJECTED
    if outcome == ACCEPTED:
        seating.rule[table] = seating.rule[draft]
        for place in range(model.base.arity[seating.rule[draft]]):
            seating.pointers[table, place] = seating.pointers[draft, place]
    else:
        if outcome == REJECTED:
            _unseat(model, scratch, draft, hole, closed)
        _seat(model, scratch, table, hole)
    drawn = height - seating.cursor[0]
    for index in range(drawn + closed):
        spare = (
            drafts.free[height - drawn + index] if index < drawn else scratch.closed[index - drawn]
        )
        if seating.size[spare] == 0:
            drafts.free[seating.cursor[0]] = spare
            seating.cursor[0] += 1
    return outcome


@inner
def relabel(
    model: Predictive,
    drafts: Drafts,
    chart: Chart,
    scratch: Scratch,
    tables: np.ndarray,
    depths: np.ndarray,
    longest: int,
    outcomes: np.ndarray,
    rng: Generator,
) -> int:
    """Move each of `tables`, and return how many were done before room ran out.

    One whose yield is past `longest` moves in stretches, if its category is always `depths` first
    pointers above a list. If not, it moves whole, and then a list that ends it moves in stretches.
    `outcomes` counts the moves that were REJECTED and ACCEPTED.
    """
    seating = model.seating
    for done in range(len(tables)):
        table = integer(tables[done])
        reserve = integer(drafts.places[table].length) * RESERVE
        if not has_room(model.yields, reserve, reserve):  # found before a proposal is at stake
            return done
        depth = depths[model.base.category[seating.rule[table]]]
        long = drafts.places[table].length > longest
        pinned = PINNED if long and depth >= 0 else 0.0
        for _ in range(depth if pinned else 0):
            table = seating.pointers[table, 0]
        while table >= 0:
            hole = _following(model, table) if pinned else NO_TABLE
            while hole >= 0 and rng.random() >= pinned:
                hole = _following(model, hole)
            outcome = _relabel(model, drafts, chart, scratch, table, hole, pinned, rng)
            if outcome == NO_ROOM:
                return done
            outcomes[outcome] += 1
            if long and not pinned:
                hole, pinned = _last_branch(model, table), PINNED
                if hole >= 0 and depths[model.base.category[seating.rule[hole]]] != 0:
                    break
            table = hole
    return len(tables)
