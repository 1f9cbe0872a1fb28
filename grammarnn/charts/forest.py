"""Expected rule counts when the derivations' shapes are given and only their symbols are not.

This takes linear time, and each different subtree is visited once. The shapes of a regular
grammar's derivations are always known: its forest is the trie of the strings' suffixes.

A node's *kind* is its terminal, its arity and whether it is a root. Its *context* is its kind and
its children's. A rule is tried at a node only if each of its symbols can stand at these kinds.
"""

import math
from typing import NamedTuple

import numpy as np

from grammarnn.charts.fused import EMPTY, START, Tables
from grammarnn.charts.trees import links, number
from grammarnn.compiled import inner, kernel
from grammarnn.corpora.corpus import Strings

KIND = np.dtype([("terminal", "i4"), ("arity", "i4"), ("root", "i4")])
NODE = np.dtype([("kind", "i4"), ("context", "i4"), ("children", "i4"), ("uses", "f8")], align=True)
SMALL = 2.0**-100


class Forest(NamedTuple):
    """Different subtrees, children first. Those of node n start at `nodes[n].children`."""

    kinds: np.ndarray
    nodes: np.ndarray
    children: np.ndarray
    examples: np.ndarray  # a node of each context


class Plan(NamedTuple):
    """Which rules apply in each context, and the memory that they work in."""

    rows: np.ndarray  # where each node's values start: one for each symbol that can stand there
    child_rows: np.ndarray  # the same for each entry of `Forest.children`
    starts: np.ndarray  # where each context's steps start
    steps: np.ndarray  # for each rule: its slot, then the place in its row of each of its symbols
    inside: np.ndarray
    outside: np.ndarray
    gains: np.ndarray


def forest_of(strings: Strings, arities: np.ndarray) -> Forest:
    """The forest of one derivation for each string, given by its tokens' arities."""
    tree, lengths = links(arities.astype(np.int32)), np.diff(strings.starts)
    roots = np.zeros(len(arities), np.int64)
    roots[strings.starts[:-1]] = 1
    codes = (strings.tokens.astype(np.int64) << 32) + (arities << 1) + roots
    _, firsts, kind = np.unique(codes, return_index=True, return_inverse=True)
    kinds = np.zeros(len(firsts), KIND)
    kinds["terminal"], kinds["arity"], kinds["root"] = (
        strings.tokens[firsts],
        arities[firsts],
        roots[firsts],
    )
    _, places, subtree = np.unique(
        number(tree, kind, kind, True), return_index=True, return_inverse=True
    )
    context = np.unique(number(tree, kind, kind, False)[places], return_inverse=True)[1]
    order = np.lexsort((context, tree.heights[places]))  # like nodes together: fewer surprises
    places, node = places[order], np.argsort(order)[subtree]
    nodes = np.zeros(len(places), NODE)
    nodes["kind"], nodes["context"] = kind[places], context[order]
    nodes["uses"] = np.bincount(node, strings.counts.repeat(lengths))
    nodes["children"] = np.cumsum(arities[places]) - arities[places]
    entries = np.arange(arities[places].sum()) + (tree.starts[places] - nodes["children"]).repeat(
        arities[places]
    )
    examples = np.unique(nodes["context"], return_index=True)[1]
    return Forest(kinds, nodes, node[tree.children[entries]], examples)


def suffix_trie(strings: Strings) -> Forest:
    arities = np.ones(len(strings.tokens), np.int32)
    arities[strings.starts[1:] - 1] = 0
    return forest_of(strings, arities)


@inner
def _spell(tables: Tables, body: int, symbols: np.ndarray) -> int:
    """Write a body's symbols, as many as there is room for; return its arity."""
    arity = 0
    while body != EMPTY:
        head, body = (
            (tables.pairs[~body].head, tables.pairs[~body].tail) if body < 0 else (body, EMPTY)
        )
        symbols[min(arity, len(symbols) - 1)] = head
        arity += 1
    return arity


@kernel
def plan_for(forest: Forest, tables: Tables, alive: np.ndarray) -> Plan:
    """The plan for the rule slots where `alive` is positive."""
    kinds, nodes = forest.kinds, forest.nodes
    body = np.zeros(1 + max([kind.arity for kind in kinds]), np.int64)
    places, widths = np.full((len(kinds), len(tables.symbols)), -1), np.zeros(len(kinds), np.int64)
    fitting, bounds = [0][:0], [0]
    for index, kind in enumerate(kinds):
        for slot in range(
            tables.terminals[kind.terminal].first, tables.terminals[kind.terminal].stop
        ):
            rule = tables.rules[slot]
            if (
                alive[slot] > 0
                and (rule.left == START) == kind.root
                and _spell(tables, rule.body, body) == kind.arity
            ):
                fitting.append(slot)
                if places[index, rule.left] < 0:
                    places[index, rule.left] = widths[index]
                    widths[index] += 1
        bounds.append(len(fitting))
    steps, starts = [0][:0], np.zeros(len(forest.examples) + 1, np.uint64)
    for context, example in enumerate(forest.examples):
        node = nodes[example]
        for slot in fitting[bounds[node.kind] : bounds[node.kind + 1]]:
            arity, possible = _spell(tables, tables.rules[slot].body, body), True
            for place in range(arity):
                body[place] = places[
                    nodes[forest.children[node.children + place]].kind, body[place]
                ]
                possible &= body[place] >= 0
            if possible:
                steps.append(slot)
                steps.append(places[node.kind, tables.rules[slot].left])
                for place in range(arity):
                    steps.append(body[place])
        starts[context + 1] = len(steps)
    rows = np.zeros(len(nodes) + 1, np.uint64)
    for index, node in enumerate(nodes):
        rows[index + 1] = rows[index] + np.uint64(widths[node.kind])
    values = np.empty((2, np.int64(rows[-1])))
    listed = np.array(steps).astype(np.uint32)
    return Plan(
        rows, rows[forest.children], starts, listed, values[0], values[1], np.empty(len(nodes))
    )


@inner
def _product(plan: Plan, step: np.uint64, first: np.uint64, arity: int) -> float:
    product = 1.0
    for place in range(np.uint64(arity)):
        product *= plan.inside[
            plan.child_rows[first + place] + plan.steps[step + place + np.uint64(2)]
        ]
    return product


@inner
def _inside(forest: Forest, plan: Plan, tables: Tables) -> float:
    one, two, total, steps, inside = np.uint64(1), np.uint64(2), 0.0, plan.steps, plan.inside
    for index in range(np.uint64(len(inside))):
        inside[index] = plan.outside[index] = 0.0
    for index in range(np.uint64(len(forest.nodes))):
        node, row, whole = forest.nodes[index], plan.rows[index], 0.0
        kind, context, first = (
            forest.kinds[np.uint64(node.kind)],
            np.uint64(node.context),
            np.uint64(node.children),
        )
        step, stop = plan.starts[context], plan.starts[context + one]
        child = plan.child_rows[first] if kind.arity else row
        while step < stop:
            below = (
                inside[child + steps[step + two]]
                if kind.arity == 1
                else _product(plan, step, first, kind.arity)
            )
            value = tables.rules[steps[step]].weight * below
            inside[row + steps[step + one]] += value
            whole += value
            step += two + np.uint64(kind.arity)
        plan.gains[index] = 1.0
        if whole < SMALL or kind.root:
            if whole < 1e-300:
                return -math.inf
            plan.gains[index] = 1 / whole
            total += node.uses * math.log(whole)
            for at in range(row, plan.rows[index + one]):
                inside[at] /= whole
            if kind.root:
                plan.outside[row] = node.uses
    return total


@inner
def expect_in(forest: Forest, plan: Plan, tables: Tables, counts: np.ndarray) -> float:
    """Write each rule's expected count; return the log probability of the strings and shapes."""
    total = _inside(forest, plan, tables)
    for slot in range(len(counts)):
        counts[slot] = 0.0
    one, two, steps, inside, outside = (
        np.uint64(1),
        np.uint64(2),
        plan.steps,
        plan.inside,
        plan.outside,
    )
    for backwards in range(len(forest.nodes) if total > -math.inf else 0):
        index = np.uint64(len(forest.nodes) - 1 - backwards)
        node, row, gain = forest.nodes[index], plan.rows[index], plan.gains[index]
        arity, context, first = (
            forest.kinds[np.uint64(node.kind)].arity,
            np.uint64(node.context),
            np.uint64(node.children),
        )
        step, stop = plan.starts[context], plan.starts[context + one]
        child = plan.child_rows[first] if arity else row
        while step < stop:
            flow = gain * tables.rules[steps[step]].weight * outside[row + steps[step + one]]
            if arity == 1:
                outside[child + steps[step + two]] += flow
                counts[steps[step]] += flow * inside[child + steps[step + two]]
            else:
                count = flow * _product(plan, step, first, arity)
                counts[steps[step]] += count
                for place in range(np.uint64(arity if count > 0 else 0)):
                    at = plan.child_rows[first + place] + steps[step + two + place]
                    outside[at] += count / inside[at]
            step += two + np.uint64(arity)
    return total


@inner
def forest_cost(forest: Forest, plan: Plan) -> float:
    """The work of `expect_in`, in the unit of `fused.cost`."""
    steps = 0.0
    for node in forest.nodes:
        steps += plan.starts[node.context + 1] - plan.starts[node.context]
    return 0.75 * steps + 6 * len(forest.nodes)
