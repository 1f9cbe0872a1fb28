"""A Greibach grammar with few different stacks, as the automaton whose states are those stacks.

The two have the same derivations, and the automaton parses in linear time.
"""

from collections import defaultdict
from collections.abc import Sequence

from grammarnn.charts.fused import START
from grammarnn.charts.fused_tables import Rule

DEEPEST = 48  # a grammar with a deeper stack is taken to be recursive


def stack_automaton(rules: Sequence[Rule], most: float) -> tuple[list[Rule], list[int]] | None:
    """The automaton's rules and the index of the rule that each copies, if there are not more."""
    by_left = defaultdict(list)
    for index, (left, a, right) in enumerate(rules):
        by_left[left].append((index, a, right))
    states: dict[tuple[int, ...], tuple[int, ...]] = {(): (), (START,): (START,)}
    steps: list[Rule] = []
    pending: list[tuple[int, ...]] = [(START,)]
    origins = []
    while pending:
        stack = pending.pop()
        if len(steps) > most or len(stack) > DEEPEST:
            return None
        (state,), rest = states[stack], stack[1:]
        for index, a, right in by_left[stack[0]]:
            if (after := right + rest) not in states:
                states[after] = (len(states) - 1,)
                pending.append(after)
            steps.append((state, a, states[after]))
            origins.append(index)
    return steps, origins
