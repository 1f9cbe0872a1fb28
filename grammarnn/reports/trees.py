"""Trees, drawn side by side with their leaves on one line."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from grammarnn.corpora.trees import Tree
from grammarnn.reports.sheet import BLUE, FAINT, MUTED, ORANGE, PAGE_WIDTH, Sheet, width

LEAVES = 30
LEVEL, SMALL, GAP = 19.0, 7.0, 26.0
BREAK = (np.nan, np.nan)


class Shown(NamedTuple):
    tree: Tree
    below: Sequence[str] = ()  # a word for each leaf
    note: str = ""


def greibach_tree(tokens: Sequence[str], symbols: Sequence[str], arities: Sequence[int]) -> Tree:
    """The tree of a derivation in preorder, as far as its first `LEAVES` tokens."""
    done: list[Tree] = []
    for token, symbol, arity in reversed(list(zip(tokens, symbols, arities, strict=True))[:LEAVES]):
        children = [done.pop() for _ in range(min(arity, len(done)))]
        done.append((symbol, token, *children))
    return done[0]


class _Node(NamedTuple):
    text: str
    x: float
    depth: int
    children: list[_Node]

    def all(self) -> Iterator[_Node]:
        yield self
        for child in self.children:
            yield from child.all()


def _placed(sheet: Sheet, tree: Tree | str, edge: list[float], depth: int, least: float) -> _Node:
    """`edge` holds how far the leaves have come. Each has room for any label above it alone."""
    if isinstance(tree, str):
        text = sheet.label(tree, 20)
        room = max(width(text), least) + 6
        edge[0] += room
        return _Node(text, edge[0] - room / 2, depth, [])
    text = sheet.label(tree[0])
    least = max(width(text, SMALL), least if len(tree) == 2 else 12)
    children = [_placed(sheet, child, edge, depth + 1, least) for child in tree[1:]]
    return _Node(text, (children[0].x + children[-1].x) / 2, depth, children)


def _draw(sheet: Sheet, root: _Node, shown: Shown, x: float, floor: float, level: float) -> None:
    nodes = list(root.all())
    top = floor - level * max(node.depth for node in nodes)
    branches, drops = [], [BREAK]
    for node in nodes:
        y = top + node.depth * level
        for child in node.children:
            branches += [(x + node.x, y + 4.5), (x + child.x, y + level - 5), BREAK]
        if node.children:
            sheet.text(x + node.x, y, node.text, ORANGE, SMALL)
        else:
            drops += [(x + node.x, y - 5), (x + node.x, floor - 5), BREAK]
            sheet.text(x + node.x, floor + 2, node.text)
    sheet.line(drops, FAINT)
    sheet.line(branches, MUTED, 0.6)
    for leaf, word in zip((node for node in nodes if not node.children), shown.below, strict=False):
        sheet.text(x + leaf.x, floor + 14, word, BLUE, 6)
    if shown.note:
        sheet.text(x + 3, floor + (26 if shown.below else 15), shown.note, MUTED, SMALL, at=0)


def diagram(trees: Sequence[Shown], sheet: Sheet) -> None:
    shelves: list[list[tuple[_Node, Shown, float]]] = [[]]
    x = 0.0
    for shown in trees:
        edge = [0.0]
        root = _placed(sheet, shown.tree, edge, 0, 12)
        wide = max(edge[0], width(shown.note, SMALL))
        if x and x + wide > PAGE_WIDTH:
            shelves.append([])
            x = 0.0
        shelves[-1].append((root, shown, x))
        x += wide + GAP
    floor = 0.0
    for shelf in shelves:
        depth = max(node.depth for root, _, _ in shelf for node in root.all())
        level = LEVEL if depth <= 10 else 14.0
        floor += depth * level + 44
        for root, shown, x in shelf:
            _draw(sheet, root, shown, x, floor, level)
