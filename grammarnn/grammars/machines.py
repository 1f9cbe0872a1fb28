"""Probabilistic Turing machines, and the unrestricted grammars that simulate them.

The tape starts as the end mark `>` followed by blanks `_`, with the head on the mark. Each step
reads a fresh fair bit. On reaching the halting state, the output is the tape without its mark and
blanks. Where no transition applies, the run fails.

    %machine start halt
    start > * -> > R write        state, symbol, bit (0, 1, or * for both) -> symbol, move, state
    write _ 0 -> a R write
    write _ 1 -> a R halt
"""

from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

from grammarnn.errors import InputError
from grammarnn.grammars.constructions import Names
from grammarnn.grammars.grammar import Form, Grammar, Nonterminal, Rule, Symbol, Terminal

MARK, BLANK = ">", "_"
HEADER = "%machine"


class Action(NamedTuple):
    write: str
    move: str  # "L" or "R"
    state: str


@dataclass(frozen=True)
class Machine:
    transitions: Mapping[tuple[str, str, int], Action]  # by state, symbol and bit
    start: str = "start"
    halt: str = "halt"

    def __post_init__(self) -> None:
        for (state, symbol, bit), action in self.transitions.items():
            _check(state, symbol, bit, Action(*action), self.halt)

    def to_grammar(self) -> Grammar:
        """A form is the tape, with the state just before the symbol under the head."""
        actions = {key: Action(*action) for key, action in self.transitions.items()}
        names = Names(())
        start, mark, blank, end, sweep, fail = map(
            names.new, ("S", "Mark", "Blank", "End", "Sweep", "Fail")
        )
        written = [symbol for key, action in actions.items() for symbol in (key[1], action.write)]
        tape: dict[str, Symbol] = {s: Terminal(s) for s in written} | {MARK: mark, BLANK: blank}
        named = [
            self.start,
            self.halt,
            *(s for key, a in actions.items() for s in (key[0], a.state)),
        ]
        states = {state: names.new(f"Q_{state}") for state in dict.fromkeys(named)}
        rules: list[Rule] = []

        def add(left: Form, *right: Symbol, weight: Fraction = Fraction(1)) -> None:
            rules.append(Rule(left, right, weight))

        add((start,), states[self.start], mark, end)
        going_left: dict[str, Nonterminal] = {}
        for state, symbol in dict.fromkeys(key[:2] for key in actions):
            if symbol == BLANK:
                add((states[state], end), states[state], blank, end)
            choices = dict.fromkeys(actions.get((state, symbol, bit)) for bit in (0, 1))
            for action in choices:
                right: Form = (fail, tape[symbol])
                if action and action.move == "R":
                    right = (tape[action.write], states[action.state])
                elif action:
                    if action.state not in going_left:
                        going_left[action.state] = names.new(f"Left_{action.state}")
                    right = (going_left[action.state], tape[action.write])
                add((states[state], tape[symbol]), *right, weight=Fraction(1, len(choices)))
        halt = states[self.halt]
        for cell in tape.values():
            for state, mover in going_left.items():
                add((cell, mover), states[state], cell)
            if cell != mark:
                add((cell, halt), halt, cell)
                add((sweep, cell), *((sweep,) if cell == blank else (cell, sweep)))
        add((mark, halt), sweep)
        add((halt, mark), sweep)
        add((sweep, end))
        return Grammar(rules)


def _check(state: str, symbol: str, bit: object, action: Action, halt: str) -> None:
    if bit not in (0, 1):
        raise InputError(f"the bit is 0, 1 or *, not {bit}")
    if action.move not in ("L", "R"):
        raise InputError(f"the move is L or R, not {action.move}")
    if state == halt:
        raise InputError(f"{halt} is the halting state, and has no transitions")
    if MARK in (symbol, action.write) and (symbol, *action[:2]) != (MARK, MARK, "R"):
        raise InputError(f"the end mark {MARK} is written only over itself, moving R")


def is_machine(text: str) -> bool:
    return any(line.split()[:1] == [HEADER] for line in text.split("\n") if HEADER in line)


def parse_machine(text: str, source: str = "machine") -> Machine:
    ends: list[str] = []
    transitions: dict[tuple[str, str, int], Action] = {}
    for number, line in enumerate(text.split("\n"), start=1):
        try:
            match line.partition("#")[0].split():
                case []:
                    pass
                case [header, start, halt] if header == HEADER and not ends:
                    ends = [start, halt]
                case [state, symbol, bits, "->", write, move, following] if ends:
                    action = Action(write, move, following)
                    _check(state, symbol, 0 if bits in ("0", "1", "*") else bits, action, ends[1])
                    for bit in (0, 1) if bits == "*" else (int(bits),):
                        if transitions.setdefault((state, symbol, bit), action) is not action:
                            raise InputError(f"a second transition for {state} {symbol} {bit}")
                case _:
                    shape = (
                        "STATE SYMBOL BIT -> SYMBOL MOVE STATE" if ends else f"{HEADER} START HALT"
                    )
                    raise InputError(f"expected {shape}")
        except InputError as error:
            raise InputError(f"{source}, line {number}: {error}") from None
    return Machine(transitions, *ends)
