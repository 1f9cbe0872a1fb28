"""Regular sets of strings: finite automata, and regular expressions over tokens."""

import re
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from grammarnn.errors import InputError
from grammarnn.grammars.graphs import reachable

MAX_STATES = 10_000

_TOKEN = re.compile(r"""'[^']*'|"[^"]*"|\{[^{}]*\}|[^\s'"(){}|*+?.]+|\S""")
_REPEATS = {"*": (0, None), "+": (1, None), "?": (0, 1)}


class Deterministic(NamedTuple):
    """State 0 is the start. A token without a move is rejected."""

    moves: list[dict[str, int]]
    finals: set[int]


@dataclass(frozen=True)
class Automaton:
    """Transitions are (state, token, state), where a token of None reads nothing."""

    transitions: Sequence[tuple[Hashable, str | None, Hashable]]
    start: Hashable
    finals: Collection[Hashable]

    def determinise(self) -> Deterministic:
        numbers: dict[Hashable, int] = defaultdict(lambda: len(numbers))
        silent: dict[int, list[int]] = defaultdict(list)
        reading: dict[int, list[tuple[str, int]]] = defaultdict(list)
        for source, token, target in self.transitions:
            if token is None:
                silent[numbers[source]].append(numbers[target])
            else:
                reading[numbers[source]].append((token, numbers[target]))
        finals = {numbers[state] for state in self.finals}

        def closure(states: Iterable[int]) -> frozenset[int]:
            return frozenset(s for s in reachable(silent, states) if reading[s] or s in finals)

        subsets = [closure([numbers[self.start]])]
        places, moves = {subsets[0]: 0}, []
        for subset in subsets:
            targets = defaultdict(list)
            for token, following in (move for state in sorted(subset) for move in reading[state]):
                targets[token].append(following)
            row = {}
            for token, states in targets.items():
                row[token] = places.setdefault(reached := closure(states), len(places))
                if len(places) > len(subsets):
                    subsets.append(reached)
            moves.append(row)
            _check_size(len(subsets))
        return Deterministic(moves, {place for subset, place in places.items() if subset & finals})


def _check_size(states: int) -> None:
    if states > MAX_STATES:
        raise InputError(f"the condition needs an automaton of more than {MAX_STATES:,} states")


def parse_expression(expression: str, alphabet: Collection[str]) -> Automaton:
    """Tokens, `.` for any token, and `( ) | * + ? {m} {m,} {m,n}`.

    Quote a token that holds an operator. A word that is no token is read a character at a time.
    """
    try:
        return _Builder(expression, alphabet).automaton()
    except RecursionError:
        raise InputError("the condition's brackets are nested too deeply") from None


class _Builder:
    """Thompson's construction, by recursive descent. A fragment is its first and last state."""

    def __init__(self, expression: str, alphabet: Collection[str]) -> None:
        self._expression, self._alphabet = expression, dict.fromkeys(alphabet)
        self._items = [item for word in _TOKEN.findall(expression) for item in self._split(word)]
        self._items.append("")
        self._place = self._states = 0
        self._transitions: list[tuple[int, str | None, int]] = []

    def _error(self, cause: str) -> InputError:
        return InputError(f"the condition {self._expression!r}: {cause}")

    def _split(self, word: str) -> list[str]:
        """Operators as they are, and each token behind a quote."""
        if word[0] in "(){}|*+?.":
            return [word]
        quoted = word[0] in "'\""
        if quoted and len(word) == 1:
            raise self._error("a quote is not closed")
        tokens = [word[1:-1]] if quoted else [word] if word in self._alphabet else list(word)
        if not all(token in self._alphabet for token in tokens):
            raise self._error(f"{word} is not a terminal of the grammar")
        return ["'" + token for token in tokens]

    def automaton(self) -> Automaton:
        first, last = self._choice()
        if self._items[self._place]:
            raise self._error("a ) has no (")
        return Automaton(self._transitions, first, [last])

    def _state(self) -> int:
        self._states += 1
        _check_size(self._states // 4)
        return self._states

    def _choice(self) -> tuple[int, int]:
        first, last = self._state(), self._state()
        while True:
            end = first
            while self._items[self._place] not in ("", "|", ")"):
                end = self._repeated(end)
            self._transitions.append((end, None, last))
            if self._items[self._place] != "|":
                return first, last
            self._place += 1

    def _repeated(self, end: int) -> int:
        """Attach an atom and its repeats after `end`; the new end."""
        begins = self._place
        fragment = self._atom()
        item = self._items[self._place]
        repeats = item in _REPEATS or item.startswith("{")
        least, most = self._counts(item) if repeats else (1, 1)
        resume, last = self._place + repeats, self._state()
        for copy in range(max(least, 1) if most is None else most):
            if copy:
                self._place = begins
                fragment = self._atom()
            if copy >= least:
                self._transitions.append((end, None, last))
            self._transitions.append((end, None, fragment[0]))
            end = fragment[1]
        if most is None:
            self._transitions.append((end, None, fragment[0]))
        self._transitions.append((end, None, last))
        self._place = resume
        return last

    def _counts(self, item: str) -> tuple[int, int | None]:
        if item in _REPEATS:
            return _REPEATS[item]
        match = re.fullmatch(r"\{(\d{0,9})(,?)(\d{0,9})\}", item.replace(" ", ""))
        if match and (match[1] or match[3]):
            least = int(match[1] or 0)
            most = int(match[3]) if match[3] else None if match[2] else least
            if most is None or least <= most:
                return least, most
        raise self._error(f"{item} is not a count like {{2}}, {{2,}} or {{2,5}}")

    def _atom(self) -> tuple[int, int]:
        item = self._items[self._place]
        self._place += 1
        if item == "(":
            fragment = self._choice()
            if self._items[self._place] != ")":
                raise self._error("a ( is not closed")
            self._place += 1
            return fragment
        if item != "." and item[0] != "'":
            raise self._error(f"{item} has nothing to repeat")
        first, last = self._state(), self._state()
        tokens = self._alphabet if item == "." else [item[1:]]
        self._transitions += [(first, token, last) for token in tokens]
        return first, last
