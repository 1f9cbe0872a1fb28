"""The collapsed state of an adaptor or fragment grammar: a Pitman-Yor restaurant a category.

A table serves a base rule and, for each branch, an open slot or a pointer to a table of that
branch's restaurant. A pointer is one customer there. With `Base.open` at 0 every branch is a
pointer, which is the adaptor grammar. A category whose discount is 1 remembers nothing: each of its
customers has a table. Nothing here knows whether the data are trees or strings.
"""

from typing import NamedTuple

import numpy as np

from grammarnn.compiled import inner


class Base(NamedTuple):
    """The base grammar and its priors."""

    category: np.ndarray  # [rules]
    arity: np.ndarray  # [rules]: its branches, which are the non-terminals on its right side
    total: np.ndarray  # [categories]: the sum of its rules' Dirichlet weights
    weight: np.ndarray  # [rules]
    stored: float = 1.0  # the Beta prior on storing a branch or leaving it open
    open: float = 0.0
    learning: float = 1.0  # 0 holds the rules' probabilities in proportion to their weights


class Seating(NamedTuple):
    size: np.ndarray  # [tables]: customers; 0 where the table is free
    rule: np.ndarray  # [tables]
    pointers: np.ndarray  # [tables, width]: a table, or -1
    dish: np.ndarray  # [tables]: a number that is equal for tables that serve the same thing
    # A table can be in one linked list, through which a chart finds the tables that fit.
    heads: np.ndarray  # [lists]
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
    """With a list for each table and then for each rule."""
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
def tail_weight(seating: Seating, category: int) -> float:
    """b + a tables: the weight of a new table, beside size - a for each that is open."""
    return seating.concentration[category] + seating.discount[category] * seating.tables[category]


@inner
def crowd(seating: Seating, category: int) -> float:
    """b + customers: the sum of those weights."""
    return seating.customers[category] + seating.concentration[category]


@inner
def rule_weight(seating: Seating, base: Base, rule: int) -> float:
    return base.learning * seating.rule_tables[rule] + base.weight[rule]


@inner
def rules_total(seating: Seating, base: Base, category: int) -> float:
    return base.learning * seating.tables[category] + base.total[category]


@inner
def new_table_weight(seating: Seating, base: Base, rule: int) -> float:
    """`tail_weight` times the base grammar's probability of the rule."""
    category = base.category[rule]
    weight = tail_weight(seating, category) * rule_weight(seating, base, rule)
    return weight / rules_total(seating, base, category)


@inner
def count_customers(seating: Seating, base: Base, table: int, change: float) -> None:
    seating.size[table] += change
    seating.customers[base.category[seating.rule[table]]] += change


@inner
def count_table(seating: Seating, base: Base, table: int, change: float) -> None:
    rule = seating.rule[table]
    seating.tables[base.category[rule]] += change
    seating.rule_tables[rule] += change


@inner
def link(seating: Seating, table: int, home: int) -> None:
    head = seating.heads[home]
    seating.following[table], seating.preceding[table], seating.heads[home] = head, -1, table
    if head >= 0:
        seating.preceding[head] = table


@inner
def unlink(seating: Seating, table: int, home: int) -> None:
    before, after = seating.preceding[table], seating.following[table]
    if before >= 0:
        seating.following[before] = after
    else:
        seating.heads[home] = after
    if after >= 0:
        seating.preceding[after] = before
