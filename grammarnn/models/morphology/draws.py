"""Gathering posterior draws of the seating, from the sampler or the guide, into one model."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from grammarnn.models.morphology.forest import Bank
from grammarnn.models.morphology.memory import Memory
from grammarnn.models.morphology.prior import MorphologyPrior


class Draw(NamedTuple):
    """One seating, by fragment."""

    fragment: np.ndarray  # [served]
    customers: np.ndarray  # [served]
    tables: np.ndarray  # [served]
    discount: np.ndarray  # [categories]
    concentration: np.ndarray  # [categories]


def gather(
    bank: Bank,
    prior: MorphologyPrior,
    rule: np.ndarray,
    pointers: np.ndarray,
    draws: Sequence[Draw],
) -> Memory:
    """`rule` and `pointers` describe the fragments that the draws number."""
    rules = bank.rules
    stored = np.zeros((len(rule), len(draws)))
    tail = np.zeros((len(rules.categories), len(draws)))
    base = np.zeros((len(rules), len(draws)))
    mean_tables = np.zeros(len(rule))
    for index, draw in enumerate(draws):
        served = rule[draw.fragment]
        category = rules.category[served]
        stored[draw.fragment, index] = draw.customers - draw.discount[category] * draw.tables
        tables = np.bincount(category, draw.tables, len(tail))
        tail[:, index] = draw.concentration + draw.discount * tables
        base[:, index] = np.bincount(served, draw.tables, len(rules))
        mean_tables[draw.fragment] += draw.tables / len(draws)
    storing = np.full((len(rules), rules.width), prior.stored)
    np.add.at(storing, rule, mean_tables[:, None] * (pointers >= 0))
    return Memory(
        rules,
        rule,
        pointers,
        stored,
        tail,
        base + prior.rules + bank.start_counts[:, None],
        np.stack([draw.discount for draw in draws], 1),
        (storing / (base.mean(1, keepdims=True) + prior.stored + prior.open)).clip(max=1),
        prior.rules,
    )
