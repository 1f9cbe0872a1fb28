"""The compiled inside pass over many strings, with proof that floating point was wide enough.

`fused.inside` scales a whole level by one number, so a cell far below its level can underflow and
yet matter later. A result is trusted on either of two grounds:

- Each underflow loses under 1e-307 of a scaled cell, and a cell's outside weight is at most 1 in a
  grammar whose left sides sum to at most 1. So the loss is bounded, and may be negligible.
- Every weight, gain and cell is so near 1 that no product of them underflowed at all.
"""

import math

import numpy as np

from grammarnn.charts.fused import Chart, Tables, empty_chart, inside, prepare
from grammarnn.compiled import inner, kernel
from grammarnn.corpora.corpus import Strings

LOG_ROOM = 270 * math.log(10)  # leaves 1e37 for the number of operations and the precision
NEAR = 1e100  # a term multiplies at most three numbers


@inner
def _loss_is_small(chart: Chart, length: int, log_probability: float, log_excess: float) -> bool:
    """Whether the string's probability dwarfs the smallest number that any span can hold."""
    log_scale, highest, widest = 0.0, 0.0, 0.0
    for level in range(1, length + 1):
        log_scale += math.log(chart.gains[level])
        highest = max(highest, log_scale)
        widest = max(widest, highest - log_scale)
    return widest + length * log_excess - log_probability < LOG_ROOM


@inner
def _is_near_one(values: np.ndarray, start: int, stop: int) -> bool:
    for index in range(start, stop):
        if values[index] != 0 and not 1 / NEAR < values[index] < NEAR:
            return False
    return True


@kernel
def checked_inside(tables: Tables, strings: Strings, least: float, log_excess: float) -> np.ndarray:
    """Each string's log probability, or nan where it cannot be trusted.

    `least` is the smallest log weight of a possible rule. `log_excess` is the log of the largest
    sum over a left side, or 0 if that is greater.
    """
    chart, results = empty_chart(), np.full(len(strings.counts), np.nan)
    for string in range(len(results)):
        tokens = strings.tokens[strings.starts[string] : strings.starts[string + 1]]
        chart = prepare(chart, tables, len(tokens))
        result = inside(chart, tables, tokens)
        if math.isfinite(result) and _loss_is_small(chart, len(tokens), result, log_excess):
            results[string] = result
        elif result < math.inf and max(-least, log_excess) < math.log(NEAR):
            used = chart.offsets[len(tokens) + 1]
            chart.values[:used] = 0.0  # the pass leaves the cells that it does not need unwritten
            inside(chart, tables, tokens)
            if _is_near_one(chart.values, 0, used) and _is_near_one(
                chart.gains, 1, len(tokens) + 1
            ):
                results[string] = result
    return results
