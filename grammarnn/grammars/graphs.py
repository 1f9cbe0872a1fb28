"""The graph searches that every analysis starts from. None recurses."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

Successors = Sequence[Iterable[int]] | Mapping[int, Iterable[int]]


def derivable(clauses: Iterable[tuple[int, Sequence[int]]]) -> list[int]:
    """The heads that follow from clauses `head if all of body`, in the order that they follow."""
    heads: list[int] = []
    missing: list[int] = []
    waiting = defaultdict(list)
    found: dict[int, None] = {}
    for position, (head, body) in enumerate(clauses):
        heads.append(head)
        missing.append(len(body))
        for member in body:
            waiting[member].append(position)
        if not body:
            found[head] = None
    order = list(found)
    for member in order:
        for position in waiting.get(member, ()):
            missing[position] -= 1
            if not missing[position] and heads[position] not in found:
                found[heads[position]] = None
                order.append(heads[position])
    return order


def reachable(successors: Successors, roots: Iterable[int]) -> list[int]:
    """The roots and what they lead to, nearest first."""
    order = list(dict.fromkeys(roots))
    seen = set(order)
    for node in order:
        for successor in successors[node]:
            if successor not in seen:
                seen.add(successor)
                order.append(successor)
    return order


def ancestors(clauses: Iterable[tuple[int, Sequence[int]]], seeds: Iterable[int]) -> set[int]:
    """The seeds, and every head with one of these in its body."""
    heads = defaultdict(list)
    for head, body in clauses:
        for member in body:
            heads[member].append(head)
    return set(reachable(heads, seeds))


def components(successors: Successors, roots: Iterable[int]) -> list[list[int]]:
    """The strongly connected components below the roots, each after all that it leads to."""
    found: list[list[int]] = []
    low: dict[int, float] = {}
    open_nodes: list[int] = []
    for root in roots:
        if root in low:
            continue
        low[root] = 0
        open_nodes.append(root)
        path = [(root, 0, iter(successors[root]))]
        while path:
            node, place, remaining = path[-1]
            for successor in remaining:
                if successor not in low:
                    low[successor] = len(open_nodes)
                    path.append((successor, len(open_nodes), iter(successors[successor])))
                    open_nodes.append(successor)
                    break
                if low[successor] < low[node]:
                    low[node] = low[successor]
            else:
                path.pop()
                if low[node] == place:
                    found.append(open_nodes[place:])
                    del open_nodes[place:]
                    for member in found[-1]:
                        low[member] = float("inf")
                elif low[node] < low[path[-1][0]]:
                    low[path[-1][0]] = low[node]
    return found
