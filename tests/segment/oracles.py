"""An adaptor grammar's generative process, followed down every path that yields a given text."""

from collections import Counter, defaultdict
from typing import NamedTuple

import numpy as np

from grammarnn.grammars.adaptor import parse_adaptor_grammar
from grammarnn.models.adaptor.extension import choose_units
from grammarnn.models.adaptor.model import build_model
from grammarnn.models.adaptor.prior import AdaptorPrior
from grammarnn.workflows.segmentation.problem import end_to_end


class State(NamedTuple):
    tables: tuple = ()  # (category, yield, the units' edges) of each that is complete
    events: tuple = ()  # ("rule", number), ("joins", table), ("opens" or "sits", category)


def compiled(text, units=("W",), **prior):
    grammar = parse_adaptor_grammar(text.strip().splitlines())
    return grammar, build_model(grammar, AdaptorPrior(**prior), choose_units(grammar, units))


def encoded(model, strings):
    return model.encode(strings), end_to_end(model.extension.starts[:1] * len(strings), strings)


class Process:
    """With `frozen`, nothing is remembered: it is then the base grammar."""

    def __init__(self, grammar, frozen=False):
        self.grammar, self.frozen = grammar, frozen
        self.unit = grammar.categories.index("W")

    def symbol(self, symbol, string, state):
        """Each way to derive the string: its probability, its units' edges, and the next state."""
        if isinstance(symbol, str):
            yield from [(1.0, frozenset(), state)] * (string == symbol)
            return
        if not self.grammar.adapted(symbol):
            yield from self.expand(symbol, string, state)
            return
        seen = Counter(() if self.frozen else state.events)
        a, b = self.grammar.discounts[symbol], self.grammar.concentrations[symbol]
        crowd, events = seen["sits", symbol] + b, (*state.events, ("sits", symbol))
        for number, (category, spelled, edges) in enumerate(() if self.frozen else state.tables):
            if (category, spelled) == (symbol, string):
                joined = State(state.tables, (*events, ("joins", number)))
                yield (1 + seen["joins", number] - a) / crowd, edges, joined
        opened = State(state.tables, (*events, ("opens", symbol)))
        for chance, edges, after in self.expand(symbol, string, opened):
            after = after._replace(tables=(*after.tables, (symbol, string, edges)))
            yield chance * (b + a * seen["opens", symbol]) / crowd, edges, after

    def expand(self, category, string, state):
        seen, rules = Counter(() if self.frozen else state.events), self.grammar.rules
        weights = {
            n: rules[n].weight + seen["rule", n] for n in self.grammar.alternatives[category]
        }
        own = {0, len(string)} if category == self.unit else set()
        for number, weight in weights.items():
            chosen = state._replace(events=(*state.events, ("rule", number)))
            for chance, edges, after in self.sequence(rules[number].right, string, chosen):
                yield chance * weight / sum(weights.values()), edges | own, after

    def sequence(self, symbols, string, state):
        if len(symbols) == 1:
            yield from self.symbol(symbols[0], string, state)
            return
        for cut in range(1, len(string) - len(symbols) + 2):
            for first, edges, between in self.symbol(symbols[0], string[:cut], state):
                for rest, later, after in self.sequence(symbols[1:], string[cut:], between):
                    yield first * rest, edges | {cut + edge for edge in later}, after

    def corpus(self, strings):
        """Each whole history: its probability, the boundaries along the text, and its state."""
        found, start = [(1.0, (), State())], 0
        for string in strings:
            found = [
                (
                    chance * more,
                    marks + tuple(start + e for e in sorted(edges - {0, len(string)})),
                    after,
                )
                for chance, marks, state in found
                for more, edges, after in self.symbol(0, string, state)
            ]
            start += len(string)
        return found


def posterior(grammar, strings):
    """Over the boundaries, and over the number of cached trees."""
    histories = Process(grammar).corpus(strings)
    evidence = sum(chance for chance, _, _ in histories)
    boundaries, tables = defaultdict(float), defaultdict(float)
    for chance, marks, state in histories:
        boundaries[marks] += chance / evidence
        tables[len(state.tables)] += chance / evidence
    return boundaries, tables, np.log([chance for chance, _, _ in histories])


LETTERS = """
0.4 1 Cs --> C
1.5 1 Cs --> C Cs
3 1 C --> a
0.5 1 C --> b
"""
LIST = """
1 1 Ws --> W
2 1 Ws --> W Ws
"""
UNIGRAM = LIST + "1 0.3 0.7 W --> Cs" + LETTERS
COLLOC = "2 1 Ks --> K\n1 1 Ks --> K Ks\n1 0.5 0.4 K --> Ws" + LIST + "1 0.1 1.5 W --> Cs" + LETTERS
LEFT = "1 1 Ws --> W\n2 1 Ws --> Ws W\n1 0.2 2 W --> Cs" + LETTERS
#: Adapted, recursive on the left and in the middle, and with rules of several terminals.
NESTED = (
    LIST
    + """
2 0.4 0.6 W --> a
0.5 W --> a b
1 W --> W b
1.5 W --> a W b
0.3 W --> W W a
"""
)
