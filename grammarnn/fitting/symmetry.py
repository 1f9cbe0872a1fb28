"""Renamings of non-terminals that leave a grammar's rules as they are.

Each gives the posterior one more copy of every peak, and the evidence must count them all.
"""

from collections import Counter, defaultdict

from grammarnn.errors import InputError
from grammarnn.grammars.grammar import Form, Grammar, Nonterminal, Symbol

MAX_RENAMINGS, MAX_TRIALS = 5040, 200_000


def symmetries(grammar: Grammar, moving: set[int]) -> list[list[int]]:
    """The distinct permutations of the rules in `moving` that renamings make, identity first."""
    copies: Counter[tuple[Form, Form]] = Counter()
    positions = {}
    for position, (left, right, _) in enumerate(grammar.rules):
        positions[left, right, copies[left, right]] = position
        copies[left, right] += 1
    names = grammar.nonterminals
    ranks = {name: rank for rank, name in enumerate(names)}
    due = defaultdict(list)  # rules by their last non-terminal
    roles: dict[str, Counter[object]] = {name: Counter() for name in names}
    for left, right, copy in positions:
        shape = tuple(s.indices if isinstance(s, Nonterminal) else s.name for s in left + right)
        held = [(i, s.name) for i, s in enumerate(left + right) if isinstance(s, Nonterminal)]
        due[max((ranks[name] for _, name in held), default=0)].append((left, right, copy))
        for place, name in held:
            roles[name][len(left), shape, place] += 1
    alike = defaultdict(list)
    for name in names[1:]:
        alike[frozenset(roles[name].items())].append(name)

    def rename(form: Form, images: tuple[str, ...]) -> tuple[Symbol, ...]:
        return tuple(
            s._replace(name=images[ranks[s.name]]) if isinstance(s, Nonterminal) else s
            for s in form
        )

    found: dict[tuple[int, ...], None] = {}
    pending: list[tuple[str, ...]] = [names[:1]]
    kept = [key for key, position in positions.items() if position in moving]
    for _ in range(MAX_TRIALS):
        images = pending.pop()
        renamed = ((rename(a, images), rename(b, images), n) for a, b, n in due[len(images) - 1])
        if all(rule in positions for rule in renamed):
            if len(images) == len(names):
                found[
                    tuple(positions[rename(a, images), rename(b, images), n] for a, b, n in kept)
                ] = None
            else:
                options = alike[frozenset(roles[names[len(images)]].items())]
                pending += [(*images, name) for name in options if name not in images]
        if not pending:
            return sorted(map(list, found))
        if len(found) > MAX_RENAMINGS:
            break
    raise InputError(
        f"the non-terminals can be swapped in more than {MAX_RENAMINGS:,} ways, too many for the "
        "evidence to be counted; fit without a prior, or make their rules differ"
    )
