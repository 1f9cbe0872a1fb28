"""A Greibach grammar with few different stacks, as the automaton whose states are those stacks.

The two have the same derivations, and the automaton parses in linear time.
"""

from collections import defaultdict
from collections.abc import Container, Sequence

from grammarnn.charts.fused import START
from grammarnn.charts.fused_tables import Rule

DEEPEST = 48  # a grammar with a deeper stack is taken to be recursive


def stack_automaton(
    rules: Sequence[Rule], most: float, apart: Container[int] = ()
) -> tuple[list[Rule], list[int]] | None:
    """The automaton's rules and the index of the rule that each copies, if there are not more.

    Derivations are left out in which a rule of `apart` is used before another has reached its last
    child. Recursion that needs those rules then has few stacks.
    """
    by_left = defaultdict(list)
    for index, (left, a, right) in enumerate(rules):
        marked = index in apart and len(right) > 1  # its last child is negative while it waits
        by_left[left].append((index, a, (*right[:-1], ~right[-1]) if marked else right, marked))
    states: dict[tuple[int, ...], tuple[int, ...]] = {(): (), (START,): (START,)}
    steps: list[Rule] = []
    pending: list[tuple[int, ...]] = [(START,)]
    origins = []
    while pending:
        stack = pending.pop()
        if len(steps) > most or len(stack) > DEEPEST:
            return None
        (state,), rest = states[stack], stack[1:]
        waiting = min(stack) < 0
        for index, a, right, marked in by_left[stack[0]]:
            if marked and waiting:
                continue
            if (after := right + rest) and after[0] < 0:
                after = (~after[0], *after[1:])
            if after not in states:
                states[after] = (len(states) - 1,)
                pending.append(after)
            steps.append((state, a, states[after]))
            origins.append(index)
    return steps, origins
