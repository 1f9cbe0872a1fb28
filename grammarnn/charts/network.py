"""An adaptor grammar compiled into a network, which parses most grammars in linear time.

A state is a place in a rule together with what must follow it. Writing a category out at each place
where it is used turns `X+`, and any other recursion at the end of a rule, into a loop; so the chart
is a semi-Markov pass with one row a position. Only recursion elsewhere in a rule needs a table of
spans: such a category is *called*, and the time is then cubic.

A state may read a slot, which moves along the string: a category's cached yields, its rules of
terminals alone, its spans if it is called, or one terminal. Its edges read nothing; they choose a
rule or open a table. A program is the states that one category leads to, each after those that its
edges reach. State 0 of a program is the end.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from grammarnn.grammars.adaptor import AdaptorGrammar, Symbol
from grammarnn.grammars.graphs import components, reachable

#: A slot is kind x categories + the category, or TERMINAL x categories + the terminal.
CACHED, LEXICAL, CALLED, TERMINAL = range(4)
END = 0

_STATE = np.dtype([(name, "i4") for name in ("first", "last", "slot", "after", "expands")])
_EDGE = np.dtype([("source", "u4"), ("target", "u4"), ("rule", "i4"), ("opens", "i4")])
_READER = np.dtype([("state", "u4"), ("after", "u4"), ("slot", "i4")])
_PROGRAM = np.dtype([(name, "i4") for name in ("offset", "states", "first", "last", "cyclic")])
_ROOT = np.dtype([(name, "i4") for name in ("program", "state", "called")])


class Network(NamedTuple):
    """States are counted within their program, whose first is `states[offset]`."""

    states: np.ndarray  # its edges; its slot and the state after; the category that it expands
    edges: np.ndarray  # with the rule that it chooses, or the category whose table it opens, or -1
    readers: np.ndarray  # the states that have a slot, by program and slot
    reader_starts: np.ndarray  # [programs, slots + 1]
    programs: np.ndarray  # `first` and `last` bound its edges; `cyclic` if they form a cycle
    roots: np.ndarray  # [categories]: where it is expanded, and its place in `called` or -1
    called: np.ndarray


class _Edge(NamedTuple):
    target: int
    rule: int = -1
    opens: int = -1


class _State(NamedTuple):
    edges: Sequence[_Edge] = ()
    slot: int = -1
    after: int = END
    expands: int = -1


class _TooLarge(Exception):
    pass


class _Builder:
    """Makes each state once, from a key that names a method and its arguments."""

    def __init__(self, grammar: AdaptorGrammar, written_out: bool) -> None:
        self.grammar, self.written_out = grammar, written_out
        self.size = len(grammar.categories)
        self.terminal = {text: number for number, text in enumerate(grammar.terminals)}
        self.component = {
            category: number
            for number, members in enumerate(components(grammar.children, range(self.size)))
            for category in members
        }
        self.phrasal = [
            tuple(rule for rule in rules if grammar.rules[rule].branches)
            for rules in grammar.alternatives
        ]
        self.keys: list[tuple] = [()]
        self.numbers: dict[tuple, int] = {}
        self.roots = [self.state("expand", category, END) for category in range(self.size)]
        symbols = sum(len(rule.right) for rule in grammar.rules if rule.branches)
        self.states = [_State()]
        while len(self.states) < len(self.keys):
            method, *arguments = self.keys[len(self.states)]
            self.states.append(getattr(self, method)(*arguments))
            if written_out and len(self.keys) > 2_000 + 50 * symbols:
                raise _TooLarge

    def state(self, *key: object) -> int:
        if key not in self.numbers:
            self.numbers[key] = len(self.keys)
            self.keys.append(key)
        return self.numbers[key]

    def calls(self, symbol: Symbol, parent: int) -> bool:
        """Whether a symbol that is not the last of its rule is called rather than written out."""
        if isinstance(symbol, str) or not self.phrasal[symbol]:
            return False
        return not self.written_out or self.component[symbol] == self.component[parent]

    def symbol(self, symbol: Symbol, after: int, called: bool) -> int:
        if isinstance(symbol, str):
            return self.state("read", TERMINAL * self.size + self.terminal[symbol], after)
        if called:
            fresh = self.state("read", CALLED * self.size + symbol, after)
        else:
            fresh = self.state("expand", symbol, after)
        return self.state("enter", symbol, fresh, after) if self.grammar.adapted(symbol) else fresh

    def read(self, slot: int, after: int) -> _State:
        return _State((), slot, after)

    def enter(self, category: int, fresh: int, after: int) -> _State:
        return _State([_Edge(fresh, opens=category)], CACHED * self.size + category, after)

    def expand(self, category: int, after: int) -> _State:
        lexical = len(self.phrasal[category]) < len(self.grammar.alternatives[category])
        slot = LEXICAL * self.size + category if lexical else -1
        return _State(self.branch(self.phrasal[category], 0, after).edges, slot, after, category)

    def branch(self, rules: tuple[int, ...], place: int, after: int) -> _State:
        """Rules that agree so far stay together, so that the X of `X | X Xs` is written once."""
        groups: dict[tuple[Symbol | None, bool], list[int]] = defaultdict(list)
        for rule in rules:
            parent, right, _ = self.grammar.rules[rule]
            symbol = right[place] if place < len(right) else None
            groups[symbol, place + 1 < len(right) and self.calls(right[place], parent)].append(rule)
        edges = []
        for (symbol, called), group in groups.items():
            parent, right, _ = self.grammar.rules[group[0]]
            if symbol is not None and len(group) > 1:
                shared = self.state("branch", tuple(group), place + 1, after)
                edges.append(_Edge(self.symbol(symbol, shared, called)))
                continue
            target = after
            for at in reversed(range(place, len(right))):
                called = at + 1 < len(right) and self.calls(right[at], parent)
                target = self.symbol(right[at], target, called)
            edges.append(_Edge(target, group[0]))
        return _State(edges)


def compile_network(grammar: AdaptorGrammar) -> Network:
    """For a grammar that lists no rule twice. One too large to write out is called throughout."""
    try:
        builder = _Builder(grammar, written_out=True)
    except _TooLarge:
        builder = _Builder(grammar, written_out=False)
    states, size = builder.states, builder.size
    successors = [[state.after, *(edge.target for edge in state.edges)] for state in states]
    calling = {n for n, state in enumerate(states) if state.slot // size == CALLED}
    called = sorted({states[number].slot % size for number in calling})
    # Categories that call or are called share one program, so that a span is weighed once.
    together = [
        category
        for category, root in enumerate(builder.roots)
        if category in called or (calling and calling.intersection(reachable(successors, [root])))
    ]
    groups = [together] * bool(together) + [[c] for c in range(size) if c not in together]
    slots = TERMINAL * size + len(grammar.terminals)
    return _laid_out(states, successors, builder.roots, groups, called, slots)


def _laid_out(
    states: Sequence[_State],
    successors: Sequence[Sequence[int]],
    starts: Sequence[int],
    groups: Collection[Sequence[int]],
    called: Sequence[int],
    slots: int,
) -> Network:
    targets = [following[1:] for following in successors]
    listed: list[tuple[int, ...]] = []
    edges: list[tuple[int, ...]] = []
    readers: list[tuple[int, int, int]] = []
    programs, reader_starts, roots = [], [], np.zeros(len(starts), _ROOT)
    for program, categories in enumerate(groups):
        members = reachable(successors, [END, *(starts[category] for category in categories)])
        cycles = components(targets, members)
        local = {state: n for n, state in enumerate(s for cycle in cycles for s in cycle)}
        first, reading = len(edges), []
        for number, place in local.items():
            own, slot, after, expands = states[number]
            listed.append((len(edges), len(edges) + len(own), slot, local[after], expands))
            edges += [(place, local[target], rule, opens) for target, rule, opens in own]
            reading += [(place, local[after], slot)] * (slot >= 0)
        reading.sort(key=lambda reader: reader[2])
        places = np.searchsorted([reader[2] for reader in reading], np.arange(slots + 1))
        reader_starts.append(len(readers) + places)
        readers += reading
        cyclic = any(len(cycle) > 1 or cycle[0] in targets[cycle[0]] for cycle in cycles)
        programs.append((len(listed) - len(local), len(local), first, len(edges), cyclic))
        for category in categories:
            roots[category] = program, local[starts[category]], -1
    roots["called"][list(called)] = np.arange(len(called))
    return Network(
        np.array(listed, _STATE),
        np.array(edges, _EDGE),
        np.array(readers, _READER),
        np.array(reader_starts, np.int32),
        np.array(programs, _PROGRAM),
        roots,
        np.array(called, np.int32),
    )
