"""The evidence of a tiny corpus, summed over every history of the restaurant process.

Nothing is truncated or sampled. Conjugate hyperparameters are integrated in closed form, and the
two concentrations by quadrature.
"""

from itertools import accumulate

import numpy as np
from scipy.special import logsumexp

from grammarnn.errors import InputError
from grammarnn.inference.estimate import Estimate
from grammarnn.models.greibach.prior import Problem
from grammarnn.models.greibach.reference import enumeration
from grammarnn.models.greibach.reference.marginals import (
    Concentration,
    evaluate,
    log_rising,
    shape_terms,
)

MAX_SEQUENCES = 200
MAX_INNER_NODES = 20
MAX_FORESTS = 20_000
MAX_SEATINGS = 1_000_000


def check_size(problem: Problem) -> None:
    """Raise InputError unless `exact` takes seconds. The work is counted, not begun."""
    if len(problem.corpus.sequences) > MAX_SEQUENCES:
        cause = f"more than {MAX_SEQUENCES} sequences"
    elif enumeration.inner_nodes(problem) > MAX_INNER_NODES:
        cause = f"more than {MAX_INNER_NODES} tokens after the first of each sequence"
    elif enumeration.count_forests(problem) > MAX_FORESTS or any(
        total > MAX_SEATINGS
        for total in accumulate(map(enumeration.count_seatings, enumeration.forests(problem)))
    ):
        cause = "too many derivations to list"
    else:
        return
    raise InputError(
        f"the corpus ({problem.corpus.tokens:,} tokens) is too large for the exact estimator: "
        f"it has {cause}; use the smc estimator"
    )


def exact(problem: Problem) -> Estimate:
    """The log evidence, to about 1e-8."""
    check_size(problem)
    nodes = enumeration.inner_nodes(problem)
    m1 = Concentration.of(problem.prior.m1, nodes)
    m2 = Concentration.of(problem.prior.m2, problem.corpus.tokens)
    gatherings = enumeration.Gatherings(m2.values, nodes)
    log_start = -log_rising(m2.values, len(problem.corpus.sequences))
    counts = np.arange(nodes + 1)
    # [M, K]: the weight that m1 gives to K non-terminals among M mentions
    atoms = np.exp(m1.log_moments(counts, -log_rising(m1.values, counts[:, None, None])))

    totals = []
    for groups, weights in enumeration.seated(problem).items():
        children = sum(mentions for _, mentions in groups)
        terminals = np.array(list(weights))
        terms = shape_terms(problem, terminals, np.full(len(terminals), children))
        log_factor = np.log(atoms[children, : len(groups) + 1] @ gatherings(groups)) + log_start
        tables, rows = np.unique(terminals.sum(axis=1), return_inverse=True)
        restaurants = m2.log_moments(tables, log_factor)[rows]
        totals.append(evaluate(terms, np.asarray) + restaurants + list(weights.values()))
    return Estimate(float(logsumexp(np.concatenate(totals))))
