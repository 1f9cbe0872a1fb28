"""The sparse inside chart compiled for the CPU. It visits only constituents that exist.

A number is a row (m, e) that stands for m 2^(256 e). Every entry has its own exponent, so nothing
underflows however lopsided the grammar, and no logarithm is taken inside the loops. The backward
pass hands posterior probabilities down, which need no exponent.
"""

import math
from typing import NamedTuple

import numpy as np

from grammarnn.charts.layout import BinaryRules
from grammarnn.compiled import inner, kernel
from grammarnn.corpora.corpus import Strings

_LOG_LIMB = 256 * math.log(2)
_POWERS = np.array([0.0, *(2.0 ** (256 * exponent) for exponent in range(-3, 4))])
_LOW, _HIGH = 2.0**-128, 2.0**128


class _Entries(NamedTuple):
    """The constituents of span (start, end) are `cells[start, end, 0]` up to `[..., 1]`."""

    cells: np.ndarray
    symbols: np.ndarray
    numbers: np.ndarray
    shares: np.ndarray  # posterior probabilities


class _Sums(NamedTuple):
    """Running sums that are nearly all zero; `touched[0]` counts the rest, listed after it."""

    numbers: np.ndarray
    touched: np.ndarray
    shares: np.ndarray


class _Work(NamedTuple):
    entries: _Entries
    pairs: _Sums
    parents: _Sums
    places: np.ndarray  # each symbol's entry in the cell at hand, or -1


@inner
def _power(exponent: float) -> float:
    return 1.0 if exponent == 0 else _POWERS[int(min(max(exponent, -4.0), 3.0)) + 4]


@inner
def _add(
    numbers: np.ndarray, touched: np.ndarray, place: int, value: float, exponent: float, best: bool
) -> None:
    held = numbers[place, 0]
    if held == 0:
        touched[0] += 1
        touched[touched[0]] = place
        numbers[place, 1] = exponent
    elif exponent > numbers[place, 1]:
        held *= _power(numbers[place, 1] - exponent)
        numbers[place, 1] = exponent
    elif exponent < numbers[place, 1]:
        value *= _power(exponent - numbers[place, 1])
    numbers[place, 0] = max(held, value) if best else held + value


@inner
def _locate(work: _Work, start: int, end: int, found: bool) -> None:
    cells = work.entries.cells
    for entry in range(cells[start, end, 0], cells[start, end, 1]):
        work.places[work.entries.symbols[entry]] = entry if found else -1


@inner
def _join(rules: BinaryRules, work: _Work, start: int, end: int, best: bool, down: bool) -> None:
    """Sum each pair of children over the splits; or, `down`, pass the pairs' shares to them."""
    cells, symbols, numbers, shares = work.entries
    sums, touched, pair_shares = work.pairs
    places = work.places
    for split in range(start + 1, end):
        first, last = cells[start, split, 0], cells[start, split, 1]
        if first == last or cells[end, split, 0] == cells[end, split, 1]:
            continue
        for entry in range(cells[end, split, 0], cells[end, split, 1]):
            places[symbols[entry]] = entry
        for left in range(first, last):
            symbol = symbols[left]
            for pair in range(rules.pair_starts[symbol], rules.pair_starts[symbol + 1]):
                right = places[rules.pair_rights[pair]]
                if right < 0:
                    continue
                value = numbers[left, 0] * numbers[right, 0]
                exponent = numbers[left, 1] + numbers[right, 1]
                if down:
                    share = value * _power(exponent - sums[pair, 1]) * pair_shares[pair]
                    shares[left] += share
                    shares[right] += share
                else:
                    _add(sums, touched, pair, value, exponent, best)
        for entry in range(cells[end, split, 0], cells[end, split, 1]):
            places[symbols[entry]] = -1


@inner
def _clear(sums: _Sums) -> None:
    for place in sums.touched[1 : sums.touched[0] + 1]:
        sums.numbers[place, 0] = 0.0
    sums.touched[0] = 0


@inner
def _fill(
    rules: BinaryRules, weights: np.ndarray, tokens: np.ndarray, work: _Work, best: bool
) -> bool:
    """Fill the chart; False if the entries ran out of room."""
    cells, symbols, numbers, shares = work.entries
    sums, touched, _ = work.parents
    words, used = len(rules.word_parents), 0
    for end in range(1, len(tokens) + 1):
        for start in range(end - 1, -1, -1):
            if used + len(sums) > len(symbols):
                return False
            if start == end - 1:
                token = tokens[start]
                for rule in range(rules.word_starts[token], rules.word_starts[token + 1]):
                    if weights[rule, 0] > 0:
                        parent = rules.word_parents[rule]
                        _add(sums, touched, parent, weights[rule, 0], weights[rule, 1], best)
            _join(rules, work, start, end, best, down=False)
            for pair in work.pairs.touched[1 : work.pairs.touched[0] + 1]:
                for rule in range(rules.rule_starts[pair], rules.rule_starts[pair + 1]):
                    value = work.pairs.numbers[pair, 0] * weights[words + rule, 0]
                    if value > 0:
                        exponent = work.pairs.numbers[pair, 1] + weights[words + rule, 1]
                        _add(sums, touched, rules.rule_parents[rule], value, exponent, best)
            cells[start, end, 0] = cells[end, start, 0] = used  # mirrored, to be read by rows
            for parent in touched[1 : touched[0] + 1]:
                value, exponent = sums[parent, 0], sums[parent, 1]
                while value < _LOW:
                    value, exponent = value * _power(1.0), exponent - 1
                while value > _HIGH:
                    value, exponent = value * _power(-1.0), exponent + 1
                symbols[used], numbers[used, 0], numbers[used, 1] = parent, value, exponent
                shares[used] = 0.0
                used += 1
            cells[start, end, 1] = cells[end, start, 1] = used
            _clear(work.pairs)
            _clear(work.parents)
    return True


@inner
def _share(work: _Work, parent: int, value: float, exponent: float) -> float:
    """The part of a parent's share that is due to one of its terms."""
    entry, numbers = work.places[parent], work.entries.numbers
    if entry < 0 or value == 0:
        return 0.0
    ratio = value / numbers[entry, 0] * _power(exponent - numbers[entry, 1])
    return work.entries.shares[entry] * ratio


@inner
def _count(
    rules: BinaryRules, weights: np.ndarray, tokens: np.ndarray, work: _Work, counts: np.ndarray
) -> None:
    """Add each rule's share, once the root has been given its own."""
    cells, words, pairs = work.entries.cells, len(rules.word_parents), work.pairs
    for end in range(len(tokens), 0, -1):
        for start in range(end):
            if not work.entries.shares[cells[start, end, 0] : cells[start, end, 1]].any():
                continue
            _join(rules, work, start, end, False, down=False)
            _locate(work, start, end, True)
            if start == end - 1:
                token = tokens[start]
                for rule in range(rules.word_starts[token], rules.word_starts[token + 1]):
                    parent = rules.word_parents[rule]
                    counts[rule] += _share(work, parent, weights[rule, 0], weights[rule, 1])
            for pair in pairs.touched[1 : pairs.touched[0] + 1]:
                total = 0.0
                for rule in range(rules.rule_starts[pair], rules.rule_starts[pair + 1]):
                    value = pairs.numbers[pair, 0] * weights[words + rule, 0]
                    exponent = pairs.numbers[pair, 1] + weights[words + rule, 1]
                    share = _share(work, rules.rule_parents[rule], value, exponent)
                    counts[words + rule] += share
                    total += share
                pairs.shares[pair] = total / pairs.numbers[pair, 0]
            _locate(work, start, end, False)
            _join(rules, work, start, end, False, down=True)
            _clear(pairs)


@kernel
def _numbers(log_weights: np.ndarray) -> np.ndarray:
    numbers = np.zeros((len(log_weights), 2))
    for rule, log_weight in enumerate(log_weights):
        if math.isfinite(log_weight):
            exponent = np.rint(log_weight / _LOG_LIMB)
            rest = min(max(log_weight - exponent * _LOG_LIMB, -_LOG_LIMB / 2), _LOG_LIMB / 2)
            numbers[rule, 0], numbers[rule, 1] = math.exp(rest), exponent
    return numbers


@kernel
def _allocate(rules: BinaryRules, length: int, room: int) -> _Work:
    symbols, pairs = len(rules.pair_starts) - 1, len(rules.pair_rights)
    cells = np.zeros((length + 1, length + 1, 2), np.int32)
    return _Work(
        _Entries(cells, np.empty(room, np.int32), np.empty((room, 2)), np.empty(room)),
        _Sums(np.zeros((pairs, 2)), np.zeros(pairs + 1, np.int64), np.zeros(pairs)),
        _Sums(np.zeros((symbols, 2)), np.zeros(symbols + 1, np.int64), np.zeros(0)),
        np.full(symbols, -1, np.int64),
    )


@kernel
def _parse(
    rules: BinaryRules, weights: np.ndarray, tokens: np.ndarray, work: _Work, best: bool
) -> _Work:
    while not _fill(rules, weights, tokens, work, best):
        work = _allocate(rules, len(work.entries.cells) - 1, 4 * len(work.entries.symbols))
    return work


@kernel
def _first_work(rules: BinaryRules, length: int) -> _Work:
    return _allocate(rules, length, 2 * length * length + 4 * len(rules.pair_starts))


@inner
def _log(numbers: np.ndarray, entry: int) -> float:
    return math.log(numbers[entry, 0]) + numbers[entry, 1] * _LOG_LIMB


@kernel
def inside(
    rules: BinaryRules,
    log_weights: np.ndarray,
    strings: Strings,
    upstream: np.ndarray,
    counts: np.ndarray,
) -> np.ndarray:
    """Log weights [batch, strings]. Adds to `counts` their gradients, times `upstream`."""
    result = np.full(upstream.shape, -math.inf)
    work = _first_work(rules, np.diff(strings.starts).max())
    for row in range(len(log_weights)):
        weights = _numbers(log_weights[row])
        for string in range(upstream.shape[1]):
            tokens = strings.tokens[strings.starts[string] : strings.starts[string + 1]]
            work = _parse(rules, weights, tokens, work, False)
            cells, symbols, numbers, shares = work.entries
            for entry in range(cells[0, len(tokens), 0], cells[0, len(tokens), 1]):
                if symbols[entry] == 0:
                    result[row, string] = _log(numbers, entry)
                    shares[entry] = upstream[row, string]
                    if shares[entry] != 0:
                        _count(rules, weights, tokens, work, counts[row])
    return result


@kernel
def table(
    rules: BinaryRules, log_weights: np.ndarray, tokens: np.ndarray, best: bool
) -> np.ndarray:
    """[width, start, symbols]: one string's log inside weights."""
    length = len(tokens)
    work = _parse(rules, _numbers(log_weights), tokens, _first_work(rules, length), best)
    cells, symbols, numbers, _ = work.entries
    result = np.full((length + 1, length, len(work.places)), -math.inf)
    for start in range(length):
        for end in range(start + 1, length + 1):
            for entry in range(cells[start, end, 0], cells[start, end, 1]):
                result[end - start, start, symbols[entry]] = _log(numbers, entry)
    return result
