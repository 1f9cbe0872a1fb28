"""Edits to a grammar's expected counts, each the start of a new variational fit."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping

from numpy.random import Generator

from grammarnn.charts.fused import START
from grammarnn.charts.fused_tables import Rule
from grammarnn.models.greibach.derivations import Counts

MAX_VARIANTS = 4  # of one rule, in a split
USUAL = 0.08  # of a symbol's uses


def gather(entries: Iterable[tuple[Rule, float]]) -> Counts:
    counts: Counts = defaultdict(float)
    for rule, count in entries:
        counts[rule] += count
    return dict(counts)


def sizes(counts: Counts) -> dict[int, float]:
    """How often each symbol is expanded."""
    totals: dict[int, float] = defaultdict(float)
    for (left, _, _), count in counts.items():
        totals[left] += count
    return dict(totals)


def unused_symbol(counts: Counts) -> int:
    return 1 + max(left for left, _, _ in counts)


def rename(counts: Counts, names: Mapping[int, int]) -> Counts:
    """Symbols given one name are merged."""
    return gather(
        ((names.get(left, left), a, tuple([names.get(k, k) for k in right])), count)
        for (left, a, right), count in counts.items()
    )


def tidy(counts: Counts) -> Counts:
    """Without rules that lead nowhere, and with the symbols numbered by falling use."""
    totals = sizes(counts)
    order = sorted(totals, key=lambda symbol: (symbol != START, -totals[symbol]))
    alive = {rule: n for rule, n in counts.items() if all(k in totals for k in rule[2])}
    return rename(alive, {symbol: index for index, symbol in enumerate(order)})


def minimise(counts: Counts) -> Counts:
    """Merge the symbols whose usual rules are the same, as one minimises an automaton."""
    totals = sizes(counts)
    usual = [rule for rule, count in counts.items() if count > USUAL * totals[rule[0]]]
    names, classes = {symbol: int(symbol != START) for symbol in totals}, 0
    while classes < (classes := len(set(names.values()))):
        rules: dict[int, set[tuple[int, ...]]] = {k: {(name,)} for k, name in names.items()}
        for left, a, right in usual:
            rules[left].add((names[left], a, *[names[k] for k in right]))
        numbers = {frozenset(rules[START]): START}
        names = {k: numbers.setdefault(frozenset(own), len(numbers)) for k, own in rules.items()}
    return rename(counts, names)


def _lean(rng: Generator) -> float:
    """The share of a way in that goes to the second copy: mostly nearly none, or nearly all."""
    return min(max(rng.uniform(-1.0, 2.0), 0.03), 0.97)


def split(counts: Counts, chosen: Iterable[int], leak: float | None, rng: Generator) -> Counts:
    """Double some symbols. Rules among them cross between the copies at rate `leak`, if given."""
    twins = {symbol: index for index, symbol in enumerate(chosen, unused_symbol(counts))}
    edited: Counts = {}
    for (left, a, right), count in counts.items():
        if left not in twins and twins.keys().isdisjoint(right):
            edited[left, a, right] = count
            continue
        for owner in (left, twins[left]) if left in twins else (left,):
            share = count * (0.1 + 0.4 * rng.exponential()) if left in twins else count
            bodies: list[tuple[float, tuple[int, ...]]] = [(share, ())]
            for child in right:
                options = [(1.0, child)]
                if child in twins:
                    crossing = leak if left in twins and leak is not None else _lean(rng)
                    moved = crossing if owner == left else 1 - crossing
                    options = [(1 - moved, child), (moved, twins[child])]
                bodies = [(n * p, (*body, k)) for n, body in bodies for p, k in options if p > 0]
                if len(bodies) > MAX_VARIANTS:
                    bodies = sorted(bodies)[-MAX_VARIANTS:]
            edited.update(((owner, a, body), n) for n, body in bodies)
    return edited


def peel(counts: Counts, rule: Rule, place: int, keep_loops: bool) -> Counts:
    """Give one place on one right side a copy of its symbol."""
    left, a, right = rule
    symbol, twin = right[place], unused_symbol(counts)
    share = counts[rule] / sizes(counts)[symbol]
    edited = {other: count for other, count in counts.items() if other != rule}
    edited[left, a, (*right[:place], twin, *right[place + 1 :])] = counts[rule]
    copied = [
        ((twin, b, tuple([twin if keep_loops and k == symbol else k for k in body])), count * share)
        for (owner, b, body), count in (
            counts if left != symbol or not keep_loops else edited
        ).items()
        if owner == symbol
    ]
    return gather([*edited.items(), *copied])


def absorb(counts: Counts, gone: int, heir: int, kept: float) -> Counts:
    """Merge two symbols, scaling the first one's own rules by `kept`."""
    scaled = {rule: n * kept if rule[0] == gone else n for rule, n in counts.items()}
    return rename(scaled, {gone: heir})


def widen(counts: Counts, variants: Callable[[Rule], Iterable[Rule]], share: float) -> Counts:
    """Offer each rule's variants, at a share of its count."""
    offered = [(new, share * count) for rule, count in counts.items() for new in variants(rule)]
    return {**gather(offered), **counts}


def lift(counts: Counts, region: Iterable[int], exit_: int) -> tuple[Counts, dict[int, int]]:
    """Offer the walk through a region of symbols, up to `exit_`, as a constituent of its own.

    `B -> a A` with `A -> b X` gains `B -> a A' X` with `A' -> b`. Returns the new symbols too.
    """
    twins = {symbol: index for index, symbol in enumerate(region, unused_symbol(counts))}
    inner, outer = [], []
    for (left, a, right), count in counts.items():
        moved = 0.0
        if left in twins and right[-1:] == (exit_,):
            inner.append(((twins[left], a, right[:-1]), count))
        elif left in twins and right and right[-1] in twins:
            inner.append(((twins[left], a, (*right[:-1], twins[right[-1]])), count))
        elif left not in twins and not twins.keys().isdisjoint(right):
            body = [part for k in right for part in ((twins[k], exit_) if k in twins else (k,))]
            outer.append(((left, a, tuple(body)), count))
            moved = 0.9
        outer.append(((left, a, right), count * (1 - moved)))
    return gather(inner + outer), twins


def fuse(counts: Counts, head: int, follower: int, depth: int) -> Counts:
    """Replace two adjacent symbols with one, whose rules are the first's followed by the second.

    The same is done to the pairs which that makes, up to `depth` new symbols.
    """
    first = unused_symbol(counts)
    fused = {head: first}

    def rewrite(right: tuple[int, ...]) -> tuple[int, ...]:
        body: list[int] = []
        for symbol in right:
            if symbol == follower and body and body[-1] in fused:
                body[-1] = fused[body[-1]]
            else:
                body.append(symbol)
        return tuple(body)

    heads = [head]
    for symbol in heads:
        for left, _, right in counts:
            if left == symbol and right and right[-1] not in fused and len(fused) < depth:
                fused[right[-1]] = first + len(fused)
                heads.append(right[-1])
    entries = [((left, a, rewrite(right)), count) for (left, a, right), count in counts.items()]
    for (left, a, right), count in counts.items():
        if left in fused:
            entries.append(((fused[left], a, rewrite((*right, follower))), count))
    return gather(entries)
