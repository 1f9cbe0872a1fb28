"""Seating at the tables of a fragment grammar, several customers at a time.

A dish is a 64-bit hash of the fragment. Each table is in the list of its first pointer, or else in
that of its rule. Each function that seats customers returns the change in the log joint
probability.
"""

import math

import numpy as np

from grammarnn.compiled import inner
from grammarnn.models.restaurant import log_rising
from grammarnn.models.seating import (
    Base,
    Seating,
    count_customers,
    count_table,
    crowd,
    link,
    new_table_weight,
    unlink,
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
    return rising(crowd(seating, category), customers)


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
    count_table(seating, base, table, change)
    for place in range(base.arity[rule]):
        if seating.pointers[table, place] >= 0:
            seating.storing_tables[rule, place] += change


@inner
def join_table(seating: Seating, base: Base, table: int, customers: float) -> float:
    category = base.category[seating.rule[table]]
    change = rising(seating.size[table] - seating.discount[category], customers)
    change -= log_crowd(seating, category, customers)
    count_customers(seating, base, table, customers)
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
    seating.dish[table] = dish
    count_customers(seating, base, table, customers)
    _count_table(seating, base, table, 1.0)
    link(seating, table, _list_of(seating, table))
    return change


@inner
def leave_table(seating: Seating, base: Base, table: int, customers: float) -> bool:
    """Whether the table closed. If so, the caller takes its pointers' customers away."""
    count_customers(seating, base, table, -customers)
    if seating.size[table] > 0:
        return False
    _count_table(seating, base, table, -1.0)
    unlink(seating, table, _list_of(seating, table))
    return True
