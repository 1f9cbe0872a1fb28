"""To and from NLTK's grammar objects. NLTK is imported only to make one."""

from fractions import Fraction
from typing import Any

from grammarnn.errors import InputError
from grammarnn.grammars.constructions import Names
from grammarnn.grammars.grammar import Grammar, Nonterminal, Rule, Symbol, Terminal, exact_sum
from grammarnn.grammars.hierarchy import require_context_free


def from_nltk(grammar: Any) -> Grammar:
    """From an `nltk.PCFG`, or from an `nltk.CFG` with equal weights for a symbol's rules."""

    def convert(symbol: Any) -> Symbol:
        return (
            Nonterminal(str(symbol.symbol()))
            if hasattr(symbol, "symbol")
            else Terminal(str(symbol))
        )

    rules = [
        Rule(
            (convert(rule.lhs()),),
            tuple(convert(symbol) for symbol in rule.rhs() if symbol != ""),
            rule.prob()
            if hasattr(rule, "prob")
            else Fraction(1, len(grammar.productions(rule.lhs()))),
        )
        for rule in grammar.productions()
    ]
    return Grammar(rules, Nonterminal(str(grammar.start().symbol())))


def to_nltk(grammar: Grammar) -> Any:
    """An `nltk.PCFG`. It needs sums of 1, so missing weight goes to a symbol with no rules."""
    require_context_free(grammar, "NLTK")
    try:
        import nltk
    except ImportError:
        raise InputError("making an NLTK grammar needs NLTK: pip install nltk") from None

    def convert(symbol: Symbol) -> Any:
        return nltk.Nonterminal(symbol.name) if isinstance(symbol, Nonterminal) else symbol.name

    failure = Names(grammar.nonterminals).new("Fail")
    rules = list(grammar.with_weights(grammar.weights).rules)
    for left, positions in grammar.alternatives.items():
        if missing := 1 - exact_sum([grammar.weights[position] for position in positions]):
            rules.append(Rule(left, (failure,), missing))
    productions = [
        nltk.ProbabilisticProduction(
            convert(left[0]), list(map(convert, right)), prob=float(weight)
        )
        for left, right, weight in rules
    ]
    return nltk.PCFG(convert(grammar.start), productions)
