"""A context-free grammar as a railway: a block for each non-terminal, a track for each rule."""

from collections import defaultdict
from collections.abc import Set

from grammarnn.models.greibach.search.nesting import cycles
from grammarnn.reports.automaton import percent
from grammarnn.reports.sheet import (
    INK,
    MUTED,
    ORANGE,
    PAGE_WIDTH,
    PALE_ORANGE,
    Sheet,
    width,
)
from grammarnn.reports.usage import Usage, UsedRule

BLOCKS, TRACKS, CHILDREN = 12, 6, 7
ROW, HIGH, PILL, GAP, LEAD = 18.0, 13.0, 25.0, 6.0, 66.0

Blocks = dict[int, list[UsedRule]]


def busiest(usage: Usage) -> Blocks:
    """The start and the most used non-terminals, each with its likeliest rules."""
    blocks: Blocks = defaultdict(list)
    for rule in sorted(usage.rules, key=lambda rule: -rule.weight):
        blocks[rule.left].append(rule)
    ranked = sorted(blocks, key=lambda left: (left != 0, -sum(r.uses for r in blocks[left])))
    return {left: blocks[left][:TRACKS] for left in sorted(ranked[:BLOCKS])}


def embedding(usage: Usage, sequences: int) -> set[tuple[int, int]]:
    """The steps from a symbol to a child that the test of recursion counts as centre-embedding."""
    tokens: dict[str, int] = {}
    counts = {
        (r.left, tokens.setdefault(r.token, len(tokens)), r.children): r.uses * sequences
        for r in usage.rules
    }
    return set(cycles(counts).inward)


def _pill(sheet: Sheet, x: float, y: float, name: str, marked: bool = False) -> None:
    sheet.box((x, y), (PILL, HIGH), ORANGE if marked else PALE_ORANGE, ORANGE, HIGH / 2)
    sheet.text(x, y, name, "white" if marked else INK, 7)


def _length(sheet: Sheet, rule: UsedRule) -> float:
    token = max(width(sheet.label(rule.token)) + 7, HIGH)
    return LEAD + token + min(len(rule.children), CHILDREN) * (PILL + GAP)


def _track(
    sheet: Sheet, x: float, y: float, rule: UsedRule, usage: Usage, inward: Set[tuple[int, int]]
) -> None:
    token = _length(sheet, rule._replace(children=())) - LEAD
    sheet.line([(x + PILL + GAP, y), (x + _length(sheet, rule) - 2, y)])
    sheet.box((x + LEAD - 16, y), (23, 9), "white")
    sheet.text(x + LEAD - 16, y, percent(rule.weight), MUTED, 6.5)
    sheet.box((x + LEAD + token / 2, y), (token, HIGH), "white", INK, 1)
    sheet.text(x + LEAD + token / 2, y, sheet.label(rule.token))
    for place, child in enumerate(rule.children[:CHILDREN], 1):
        centre, more = (
            x + LEAD + token + place * (PILL + GAP) - PILL / 2,
            len(rule.children) - place,
        )
        if place == CHILDREN and more:
            _pill(sheet, centre, y, f"+{more + 1}")
        else:
            _pill(sheet, centre, y, usage.names[child], more > 0 and (rule.left, child) in inward)


def diagram(usage: Usage, blocks: Blocks, inward: Set[tuple[int, int]], sheet: Sheet) -> None:
    """The blocks run down columns, of which a small grammar has one."""
    wide = max(_length(sheet, rule) for rules in blocks.values() for rule in rules) + 22
    heights = [(len(rules) + 0.5) * ROW for rules in blocks.values()]
    tall = max(sum(heights) / max(PAGE_WIDTH // wide, 1), 12 * ROW)
    x = y = 0.0
    for (left, rules), height in zip(blocks.items(), heights, strict=True):
        if y >= tall:
            x, y = x + wide, 0.0
        fork = x + PILL + GAP
        sheet.line([(x + PILL, y), (fork, y), (fork, y + (len(rules) - 1) * ROW)])
        _pill(sheet, x + PILL / 2, y, usage.names[left])
        for row, rule in enumerate(rules):
            _track(sheet, x, y + row * ROW, rule, usage, inward)
        y += height
