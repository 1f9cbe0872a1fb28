"""Trees as nested tuples, and their bracketed text.

`(N (Adj cool) -ness)` is `("N", ("Adj", "cool"), "-ness")`. A category with no children, as
`("Adj",)`, is an open slot: so a fragment, and a rule, are trees too.
"""

import re
import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from grammarnn.errors import InputError

Tree = tuple[Any, ...]

MAX_DEPTH, MAX_NODES, MAX_CHILDREN = 100, 500, 32

_TOKEN = re.compile(r"[()]|[^\s()]+")


@dataclass(frozen=True)
class Lexicon:
    """Distinct trees and their counts."""

    counts: Mapping[Tree, int]

    @property
    def tokens(self) -> int:
        return sum(self.counts.values())

    @property
    def hapaxes(self) -> int:
        return sum(count == 1 for count in self.counts.values())

    def to_json(self) -> list[dict[str, Any]]:
        return [{"count": count, "tree": format_tree(tree)} for tree, count in self.counts.items()]

    def __str__(self) -> str:
        rows = (f"{count}\t{format_tree(tree)}" for tree, count in self.counts.items())
        return "\n".join(["count\ttree", *rows])


def normalised(text: str) -> str:
    """One spelling for each accented letter."""
    return unicodedata.normalize("NFC", text)


def parse_tree(text: str) -> Tree:
    """The tree that brackets spell. An outermost pair with no category is dropped."""
    tokens = _TOKEN.findall(normalised(text))
    if tokens[:1] != ["("]:
        raise InputError(f"{text.strip()[:40]!r} is not a tree such as (N (Adj cool) -ness)")
    if surplus := tokens.count("(") - tokens.count(")"):
        cause = f"{surplus} '(' never closed" if surplus > 0 else f"{-surplus} ')' too many"
        raise InputError(f"unbalanced brackets: {cause}")
    if tokens.count("(") > MAX_NODES:
        raise InputError(f"the tree has more than the limit of {MAX_NODES} nodes")
    stack: list[list[Any]] = [[]]
    for token in tokens:
        if stack[0]:
            raise InputError(f"{token!r} follows the tree's last bracket; write one tree a line")
        if token == "(":
            stack.append([])
            if len(stack) > MAX_DEPTH + 1:
                raise InputError(f"the tree is deeper than the limit of {MAX_DEPTH}")
        elif token == ")":
            items = stack.pop()
            stack[-1].append(_node(items, outermost=len(stack) == 1))
        else:
            stack[-1].append(token)
    return stack[0][0]


def _node(items: list[Any], outermost: bool) -> Tree:
    if outermost and len(items) == 1 and isinstance(items[0], tuple):
        return items[0]
    if not items or not isinstance(items[0], str):
        raise InputError("a '(' is not followed by a category")
    if len(items) == 1:
        raise InputError(f"({items[0]}) needs both a category and a morph, as in (N dog)")
    if len(items) > MAX_CHILDREN + 1:
        raise InputError(f"({items[0]} ...) has more than the limit of {MAX_CHILDREN} children")
    return tuple(items)


def format_tree(tree: Tree) -> str:
    """An open slot is written `(Adj _)`."""
    parts = [part if isinstance(part, str) else format_tree(part) for part in tree]
    return f"({' '.join(parts)})" if len(parts) > 1 else f"({parts[0]} _)"


def branches(tree: Tree) -> list[Tree]:
    """The children that are not morphs."""
    return [child for child in tree[1:] if not isinstance(child, str)]


def rule_of(tree: Tree) -> Tree:
    """The top of a tree, with each branch left open."""
    return tuple([part if isinstance(part, str) else part[:1] for part in tree])


def grafted(tree: Tree, replacements: list[Tree]) -> Tree:
    """The tree with its branches replaced, in order."""
    rest = iter(replacements)
    return tuple([part if isinstance(part, str) else next(rest) for part in tree])


def subtrees(tree: Tree) -> Iterator[Tree]:
    """Every node, parents first."""
    yield tree
    for child in branches(tree):
        yield from subtrees(child)


def is_stem(tree: Tree) -> bool:
    return len(tree) == 2 and isinstance(tree[1], str)
