"""Slow, direct answers, which share no code with the models."""

import math
from collections import defaultdict
from itertools import product

from experiments.fragment_enumeration import kids


def nodes(tree):
    return [tree, *(node for child in kids(tree) for node in nodes(child))]


def fragments(tree):
    """Every fragment at the top of a tree, with the subtrees that fill its slots."""
    options = [
        [(part[:1], [part]), *fragments(part)] if isinstance(part, tuple) else [(part, [])]
        for part in tree
    ]
    return [
        (tuple(part for part, _ in choice), [rest for _, rests in choice for rest in rests])
        for choice in product(*options)
    ]


def substitution_probability(tree, chances):
    """Under a list of fragments with probabilities."""
    return sum(
        chances[fragment] * math.prod(substitution_probability(rest, chances) for rest in rests)
        for fragment, rests in fragments(tree)
        if fragment in chances
    )


def listed_fragments(counts, start, share):
    """DOP1's fragment probabilities, or GDMN's with `share`."""
    weights, totals = defaultdict(float), defaultdict(float)
    for tree, count in counts.items():
        for node in nodes((start, tree)):
            found = fragments(node)
            for fragment, _ in found:
                weights[fragment] += count / (len(found) if share else 1)
                totals[node[0]] += count / (len(found) if share else 1)
    return {fragment: weight / totals[fragment[0]] for fragment, weight in weights.items()}


def all_trees(rules, category, depth=9):
    return [
        tree
        for rule in rules
        if rule[0] == category and depth
        for tree in product(
            *(
                all_trees(rules, *part, depth - 1) if isinstance(part, tuple) else [part]
                for part in rule
            )
        )
    ]
