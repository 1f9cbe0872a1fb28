"""Random small grammars, and slow answers that share no code with the package."""

import itertools
from fractions import Fraction

from hypothesis import strategies as st

from grammarnn.grammars.grammar import Grammar, Nonterminal, Rule, Terminal

NONTERMINALS = [Nonterminal(name) for name in "SAB"]
TERMINALS = [Terminal(name) for name in "ab"]
SHORT_STRINGS = [word for size in range(5) for word in itertools.product("ab", repeat=size)]


@st.composite
def grammars(draw, regular=False, silent=True):
    """Lopsided, deficient grammars; with `silent`, also empty rules and unary cycles."""
    symbols, tokens = st.sampled_from(NONTERMINALS + TERMINALS), st.sampled_from(TERMINALS)
    if regular:
        ends = st.lists(st.sampled_from(NONTERMINALS), max_size=1)
        sides = st.builds(list.__add__, st.lists(tokens, max_size=2), ends)
    else:
        sides = st.lists(symbols, max_size=4)
    if not silent:
        sides = sides.filter(lambda side: len(side) > 1 or (side and side[0] in TERMINALS))
    rules = []
    for left in NONTERMINALS:
        rights = [*draw(st.lists(sides, min_size=2, max_size=4)), [draw(tokens)]]
        shares = [draw(st.sampled_from([1, 2, 3, 7, 20])) for _ in rights]
        total = sum(shares) + draw(st.sampled_from([0, 0, 3]))
        rules += [
            Rule((left,), tuple(right), Fraction(share, total))
            for right, share in zip(rights, shares, strict=True)
        ]
    return Grammar(rules)


@st.composite
def growing_grammars(draw):
    """Context-sensitive grammars whose left sides overlap, so that priority matters."""
    start, *others = NONTERMINALS
    symbols = st.sampled_from(others + TERMINALS)
    pairs = st.tuples(symbols, symbols).filter(lambda pair: not set(pair) <= set(TERMINALS))
    lefts = [
        (start,),
        *((other,) for other in others),
        *draw(st.lists(pairs, min_size=1, max_size=4, unique=True)),
    ]
    rules = []
    for left in lefts:
        longer = st.lists(symbols, min_size=len(left), max_size=len(left) + 1).map(tuple)
        ending = st.tuples(*(st.sampled_from(TERMINALS) for _ in left))
        rights = [draw(longer), draw(longer), others if left == (start,) else draw(ending)]
        rules += [
            Rule(left, tuple(r), Fraction(n, 11)) for r, n in zip(rights, (1, 2, 7), strict=True)
        ]
    return Grammar(rules)


def run_by_priority(grammar, longest):
    """{string: probability}, by pushing mass through the forms until none is left."""
    forms, found = {(grammar.start,): 1.0}, {}
    while sum(forms.values()) > 1e-18:
        forms, earlier = {}, forms
        for form, mass in earlier.items():
            spans = ((i, j) for i in range(len(form)) for j in range(len(form), i, -1))
            i, j = next((s for s in spans if form[slice(*s)] in grammar.alternatives), (0, 0))
            if i == j and set(form) <= set(TERMINALS):
                word = tuple(symbol.name for symbol in form)
                found[word] = found.get(word, 0.0) + mass
            for left, right, weight in grammar.rules:
                if left == form[i:j] and len(new := form[:i] + right + form[j:]) <= longest:
                    forms[new] = forms.get(new, 0.0) + mass * float(weight)
    return found


def enumerate_derivations(grammar, longest):
    """{string: {rules in leftmost order: probability}}, for rules that never shorten a form."""
    found, pending = {}, [((grammar.start,), (), Fraction(1))]
    while pending:
        form, used, weight = pending.pop()
        place = next((i for i, symbol in enumerate(form) if isinstance(symbol, Nonterminal)), None)
        if place is None:
            found.setdefault(tuple(symbol.name for symbol in form), {})[used] = weight
            continue
        for position, rule in enumerate(grammar.rules):
            if rule.left == (form[place],) and len(form) + len(rule.right) - 1 <= longest:
                rewritten = form[:place] + rule.right + form[place + 1 :]
                pending.append((rewritten, (*used, position), weight * rule.weight))
    return found


def sum_over_trees(grammar, longest, weights=None, best=False):
    """{string: probability}, by summing over ever taller trees until nothing changes."""
    weights = weights or [float(rule.weight) for rule in grammar.rules]
    add = max if best else float.__add__
    languages = {}
    for _ in range(20_000):
        taller = {}
        for rule, weight in zip(grammar.rules, weights, strict=True):
            words = {(): weight}
            for symbol in rule.right:
                terminal = isinstance(symbol, Terminal)
                endings = {(symbol.name,): 1.0} if terminal else languages.get(symbol, {})
                words, starts = {}, words
                for (start, p), (ending, q) in itertools.product(starts.items(), endings.items()):
                    if len(start) + len(ending) <= longest:
                        words[start + ending] = add(words.get(start + ending, 0.0), p * q)
            language = taller.setdefault(rule.left[0], {})
            for word, p in words.items():
                language[word] = add(language.get(word, 0.0), p)
        if all(
            p <= languages.get(symbol, {}).get(word, 0.0) * (1 + 1e-15)
            for symbol, language in taller.items()
            for word, p in language.items()
        ):
            return taller[grammar.start]
        languages = taller
    raise AssertionError("the sum over trees did not converge")


def replay(grammar, derivation):
    """The string that a leftmost derivation yields."""
    form = [grammar.start]
    for position in derivation:
        place = next(i for i, symbol in enumerate(form) if isinstance(symbol, Nonterminal))
        assert grammar.rules[position].left == (form[place],)
        form[place : place + 1] = grammar.rules[position].right
    assert all(isinstance(symbol, Terminal) for symbol in form)
    return tuple(symbol.name for symbol in form)
