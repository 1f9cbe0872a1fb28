"""The collapsed state of a fragment grammar: a Pitman-Yor restaurant for each category.

A table serves a base rule and, for each branch, an open slot or a pointer to a table of that
branch's restaurant. A pointer is one customer there. With `Base.open` at 0 every branch is a
pointer, which is the adaptor grammar. Nothing here knows where the trees come from.

Each function that seats customers returns the change in the log joint probability.
"""

import math
from typing import NamedTuple

import numpy as np

from grammarnn.compiled import inner
from grammarnn.models.restaurant import log_rising


class Base(NamedTuple):
    """The base grammar and its priors."""

    category: np.ndarray  # [rules]
    arity: np.ndarray  # [rules]
    total: np.ndarray  # [categories]: the sum of its rules' Dirichlet weights
    weight: float  # of each rule
    stored: float
    open: float


class Seating(NamedTuple):
    size: np.ndarray  # [tables]: customers; 0 where the table is free
    rule: np.ndarray  # [tables]
    pointers: np.ndarray  # [tables, width]: a table, or -1
    dish: np.ndarray  # [tables]: a 64-bit hash, equal for tables that serve the same fragment
    # Each table is in one linked list: that of its first pointer, or else that of its rule.
    heads: np.ndarray  # [tables + rules]
    following: np.ndarray  # [tables]
    preceding: np.ndarray  # [tables]
    cursor: np.ndarray  # [1]: where the search for a free table goes on
    customers: np.ndarray  # [categories]
    tables: np.ndarray  # [categories]
    rule_tables: np.ndarray  # [rules]
    storing_tables: np.ndarray  # [rules, width]
    discount: np.ndarray  # [categories]
    concentration: np.ndarray  # [categories]


def empty_seating(
    base: Base, capacity: int, discount: np.ndarray, concentration: np.ndarray
) -> Seating:
    rules, categories, width = len(base.arity), len(base.total), int(base.arity.max())
    return Seating(
        np.zeros(capacity),
        np.zeros(capacity, np.int32),
        np.full((capacity, width), -1, np.int32),
        np.zeros(capacity, np.uint64),
        np.full(capacity + rules, -1, np.int32),
        np.zeros(capacity, np.int32),
        np.zeros(capacity, np.int32),
        np.zeros(1, np.int64),
        np.zeros(categories),
        np.zeros(categories),
        np.zeros(rules),
        np.zeros((rules, width)),
        discount,
        concentration,
    )


@inner
def rising(start: float, steps: float) -> float:
    """`log_rising`, by a plain product where that is quicker."""
    if steps > 8:
        return log_rising(start, steps)
    product = 1.0
    for step in range(int(steps)):
        product *= start + step
    return math.log(product)


@inner
def log_crowd(seating: Seating, category: int, customers: float) -> float:
    """The denominator for this many more customers."""
    return rising(seating.customers[category] + seating.concentration[category], customers)


@inner
def new_table_weight(seating: Seating, base: Base, rule: int) -> float:
    """(b + a tables) times the base grammar's probability of the rule."""
    category = base.category[rule]
    tables = seating.tables[category]
    tail = seating.concentration[category] + seating.discount[category] * tables
    return tail * (seating.rule_tables[rule] + base.weight) / (tables + base.total[category])


@inner
def branch_chance(seating: Seating, base: Base, rule: int, place: int, stores: bool) -> float:
    """The probability that a new table stores this branch, or that it leaves it open."""
    tables, storing = seating.rule_tables[rule], seating.storing_tables[rule, place]
    weight = storing + base.stored if stores else tables - storing + base.open
    return weight / (tables + base.stored + base.open)


@inner
def first_pointer(seating: Seating, table: int) -> int:
    """The place of the first branch that a table stores, or -1."""
    for place in range(seating.pointers.shape[1]):
        if seating.pointers[table, place] >= 0:
            return place
    return -1


@inner
def _list_of(seating: Seating, table: int) -> int:
    place = first_pointer(seating, table)
    return seating.pointers[table, place] if place >= 0 else len(seating.size) + seating.rule[table]


@inner
def free_table(seating: Seating) -> int:
    table = seating.cursor[0]
    while seating.size[table] > 0:
        table = (table + 1) % len(seating.size)
    seating.cursor[0] = table
    return table


@inner
def _mixed(code: np.uint64) -> np.uint64:
    """SplitMix64."""
    code += np.uint64(0x9E3779B97F4A7C15)
    code = (code ^ (code >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    code = (code ^ (code >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return code ^ (code >> np.uint64(31))


@inner
def _count_table(seating: Seating, base: Base, table: int, change: float) -> None:
    rule = seating.rule[table]
    seating.tables[base.category[rule]] += change
    seating.rule_tables[rule] += change
    for place in range(base.arity[rule]):
        if seating.pointers[table, place] >= 0:
            seating.storing_tables[rule, place] += change


@inner
def join_table(seating: Seating, base: Base, table: int, customers: float) -> float:
    category = base.category[seating.rule[table]]
    change = rising(seating.size[table] - seating.discount[category], customers)
    change -= log_crowd(seating, category, customers)
    seating.size[table] += customers
    seating.customers[category] += customers
    return change


@inner
def open_table(seating: Seating, base: Base, table: int, customers: float) -> float:
    """Open a free table, whose rule and pointers are set and whose pointers are seated."""
    rule = seating.rule[table]
    category = base.category[rule]
    weight, dish = new_table_weight(seating, base, rule), _mixed(np.uint64(rule))
    for place in range(base.arity[rule]):
        pointer = seating.pointers[table, place]
        weight *= branch_chance(seating, base, rule, place, pointer >= 0)
        dish = _mixed(_mixed(dish) + (seating.dish[pointer] if pointer >= 0 else np.uint64(0)))
    change = math.log(weight) + rising(1 - seating.discount[category], customers - 1)
    change -= log_crowd(seating, category, customers)
    seating.size[table], seating.dish[table] = customers, dish
    seating.customers[category] += customers
    _count_table(seating, base, table, 1.0)
    home = _list_of(seating, table)
    head = seating.heads[home]
    seating.following[table], seating.preceding[table], seating.heads[home] = head, -1, table
    if head >= 0:
        seating.preceding[head] = table
    return change


@inner
def leave_table(seating: Seating, base: Base, table: int, customers: float) -> bool:
    """Whether the table closed. If so, the caller takes its pointers' customers away."""
    seating.size[table] -= customers
    seating.customers[base.category[seating.rule[table]]] -= customers
    if seating.size[table] > 0:
        return False
    _count_table(seating, base, table, -1.0)
    before, after = seating.preceding[table], seating.following[table]
    if before >= 0:
        seating.following[before] = after
    else:
        seating.heads[_list_of(seating, table)] = after
    if after >= 0:
        seating.preceding[after] = before
    return True
