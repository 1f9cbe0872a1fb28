"""A regular grammar as states and arrows; a large one in part, with a matrix of the whole."""

from collections import defaultdict

import numpy as np

from grammarnn.reports import layout, plots
from grammarnn.reports.sheet import BLUE, INK, MUTED, PALE_BLUE, Sheet, width
from grammarnn.reports.usage import Usage, UsedRule

STATES, ARROWS, TOKENS = 18, 32, 3
RADIUS, END_RADIUS, HEAD, SMALL = 11.0, 5.0, 6.0, 6.5

#: The rules of each arrow, by its two states. State s ends a sequence at a node of its own, ~s.
Arrows = dict[tuple[int, int], list[UsedRule]]


def _arrows(usage: Usage) -> Arrows:
    """The busiest first."""
    arrows: Arrows = defaultdict(list)
    for rule in sorted(usage.rules, key=lambda rule: -rule.weight):
        arrows[rule.left, rule.children[0] if rule.children else ~rule.left].append(rule)
    return dict(sorted(arrows.items(), key=lambda item: -sum(rule.uses for rule in item[1])))


def busiest(usage: Usage) -> Arrows:
    """As many arrows as can be read, grown from the start by taking the busiest within reach."""
    left, states, taken = _arrows(usage), {0}, Arrows()
    while len(taken) < ARROWS:
        room = len(states) < STATES
        reach = (pair for pair in left if pair[0] in states)
        if not (pair := next((p for p in reach if room or p[1] < 0 or p[1] in states), None)):
            break
        taken[pair] = left.pop(pair)
        states.add(max(pair[1], 0))
    return taken


def _tokens(sheet: Sheet, rules: list[UsedRule]) -> str:
    tokens = [sheet.label(rule.token, 12) for rule in rules[:TOKENS]]
    while len(tokens) > 1 and width(" | ".join(tokens)) > 50:
        tokens.pop()
    return " | ".join(tokens + ["…"] * (len(tokens) < len(rules)))


def percent(share: float) -> str:
    """Never rounded to all or nothing."""
    return "<1%" if 0 < share < 0.005 else ">99%" if 0.995 <= share < 0.9995 else f"{share:.0%}"


def _xy(points: np.ndarray | complex) -> np.ndarray:
    return np.stack([np.real(points), np.imag(points)], -1)


def _arrow(sheet: Sheet, points: np.ndarray, radius: float, weight: float) -> None:
    """It stops at `radius` from its last point."""
    fine = np.interp(np.linspace(0, 1, 400), np.linspace(0, 1, len(points)), points)
    neck, tip = (np.flatnonzero(abs(fine - fine[-1]) > r)[-1] for r in (radius + HEAD, radius))
    side = (fine[tip] - fine[neck]) * 0.42j
    sheet.line(_xy(np.append(fine[:neck:12], fine[neck])), MUTED, 0.5 + 1.2 * weight)
    sheet.shape(_xy(np.array([fine[tip], fine[neck] + side, fine[neck] - side])), MUTED)


def diagram(usage: Usage, arrows: Arrows, sheet: Sheet) -> None:
    states = list(dict.fromkeys(state for pair in arrows for state in pair))
    pairs = [(states.index(a), states.index(b)) for a, b in arrows]
    tokens = [_tokens(sheet, rules) for rules in arrows.values()]
    weights = [sum(rule.weight for rule in rules) for rules in arrows.values()]
    sizes = np.array([max(width(text), 19) + 4 + 17j for text in tokens])
    step = 2 * RADIUS + 24 + np.quantile(sizes.real, 0.8) + 18 * (len(pairs) > 1.5 * len(states))
    nodes = layout.place(len(states), {(a, b): step * (1 - (states[b] < 0) / 5) for a, b in pairs})
    routes = layout.route(nodes, RADIUS, pairs, sizes)
    for (_, b), path, text, weight, size in zip(pairs, routes, tokens, weights, sizes, strict=True):
        _arrow(sheet, path.points, END_RADIUS if states[b] < 0 else RADIUS, weight)
        x, y = _xy(path.label)
        sheet.box((x, y), _xy(size), "white", radius=5)
        sheet.text(x, y - 4, text)
        sheet.text(x, y + 4.5, percent(weight), MUTED, SMALL)
    for state, centre in zip(states, _xy(nodes), strict=True):
        if state < 0:
            for radius, fill in ((END_RADIUS, "white"), (END_RADIUS - 2, INK)):
                sheet.disc(centre, radius, fill, INK)
        else:
            sheet.disc(centre, RADIUS, PALE_BLUE if state else BLUE, BLUE)
            sheet.text(centre[0], centre[1], usage.names[state], INK if state else "white", 7)


def matrix(usage: Usage, sheet: Sheet) -> None:
    """Every arrow as a dot, with the states in the order of their numbers."""
    arrows, count = _arrows(usage), len(usage.names)
    rows, columns = np.array([(a, count if b < 0 else b) for a, b in arrows]).T
    uses = np.array([sum(rule.uses for rule in rules) for rules in arrows.values()])
    [axes] = sheet.panels(1, 48, 226, top=8)
    areas = 1 + np.clip((450 / count) ** 2, 20, 60) * uses / uses.max()
    axes.scatter(columns, rows, areas, [BLUE if c < count else INK for c in columns], linewidths=0)
    axes.invert_yaxis()
    plots.caption_x(axes, "to state (black: the end)")
    plots.caption_y(axes, "from state")
