"""The four models that need no inference: each is a way of counting a lexicon's subtrees."""

from dataclasses import replace

import numpy as np

from grammarnn.models.morphology.forest import Bank
from grammarnn.models.morphology.memory import Memory
from grammarnn.models.morphology.prior import MorphologyPrior


def _tokens(bank: Bank) -> np.ndarray:
    """How often each distinct subtree occurs."""
    tokens = np.bincount(bank.words.subtree, np.repeat(bank.counts, np.diff(bank.words.starts)))
    tokens = np.pad(tokens, (0, len(bank.forest.rule) - len(tokens)))
    tokens[bank.tops] = bank.counts
    return tokens


def mdpcfg(bank: Bank, prior: MorphologyPrior) -> Memory:
    """Nothing is stored; each category's rules have a Dirichlet posterior, counted by token."""
    rules, categories = bank.rules, len(bank.rules.categories)
    return Memory(
        rules,
        rule=np.empty(0, np.int64),
        pointers=np.empty((0, rules.width), np.int64),
        stored=np.empty((0, 1)),
        tail=np.ones((categories, 1)),
        base=prior.rules + np.bincount(bank.forest.rule, _tokens(bank))[:, None],
        discount=np.zeros((categories, 1)),
        storage=np.zeros((len(rules), rules.width)),
        unseen=prior.rules,
    )


def mag(bank: Bank, prior: MorphologyPrior) -> Memory:
    """One table a distinct subtree, with a customer for each place in a distinct parent.

    The start symbol is adapted too, and its tables take the token counts. Nothing is sampled, so
    a hyperparameter that is not pinned takes its default.
    """
    a = MorphologyPrior.discount if prior.discount is None else prior.discount
    b = prior.concentration or MorphologyPrior.concentration
    assert a is not None and b is not None
    forest, empty = bank.forest, mdpcfg(bank, prior)
    customers = np.bincount(forest.children[forest.children >= 0], minlength=len(forest.rule))
    customers[bank.tops] = bank.counts
    return replace(
        empty,
        rule=forest.rule,
        pointers=forest.children,
        stored=(customers - a)[:, None].astype(float),
        tail=(b + a * np.bincount(forest.category))[:, None].astype(float),
        base=prior.rules + np.bincount(forest.rule)[:, None].astype(float),
        discount=empty.discount + a,
        storage=empty.storage + 1,
    )


def dop1(bank: Bank, prior: MorphologyPrior) -> Memory:
    """Every fragment, weighted by its token count."""
    return _exemplars(bank, prior, _tokens(bank))


def gdmn(bank: Bank, prior: MorphologyPrior) -> Memory:
    """Every fragment; those at the top of one node share one unit of weight."""
    fragments = np.zeros(len(bank.forest.rule) + 1)
    for level in bank.levels():
        fragments[level] = (1 + fragments[bank.forest.children[level]]).prod(1)
    return _exemplars(bank, prior, _tokens(bank) / fragments[:-1])


def _exemplars(bank: Bank, prior: MorphologyPrior, weights: np.ndarray) -> Memory:
    """An entry for each rule with its branches open, then one for each subtree with branches."""
    forest, rules, empty = bank.forest, bank.rules, mdpcfg(bank, prior)
    deep = np.flatnonzero(forest.height > 0)
    entries = np.append(forest.rule, -1)
    entries[deep] = len(rules) + np.arange(len(deep))
    no_pointers = np.full((len(rules), rules.width), -1)
    return replace(
        empty,
        rule=np.append(np.arange(len(rules)), forest.rule[deep]),
        pointers=np.concatenate([no_pointers, entries[forest.children[deep]]]),
        stored=np.append(np.bincount(forest.rule, weights), weights[deep])[:, None],
        tail=0 * empty.tail,
        unseen=1.0,
        optional=True,
    )


COUNTED = {"mdpcfg": mdpcfg, "mag": mag, "dop1": dop1, "gdmn": gdmn}
