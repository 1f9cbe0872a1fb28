"""The yields that the variational fit may cache, and the places where each can be read.

They are the text's maximal repeats: strings that occur twice or more, and not always beside one
symbol on either side. Any other yield is left to the base measure.
"""

from typing import NamedTuple

import numpy as np

from grammarnn.models.adaptor.model import Lines, Model

LONGEST, MOST = 20, 50_000


class Candidates(NamedTuple):
    """A dish is a category with a yield. The grammar's own words follow the dishes."""

    dishes: Lines  # in order of category, innermost first
    slot: np.ndarray  # [dishes + words]
    string: np.ndarray  # [dishes + words]
    found: np.ndarray  # [positions, lengths]: the string that begins there, or -1


def find_candidates(
    model: Model, tokens: np.ndarray, lines: Lines, copies: np.ndarray
) -> Candidates:
    """For lines that do not overlap."""
    words, size = model.words, len(tokens)
    text = np.concatenate([tokens, words.tokens]).astype(np.int64)
    starts = np.concatenate([lines.start, size + words.starts[:-1]])
    lengths = np.concatenate([lines.length, np.diff(words.starts)])
    owner = np.repeat(np.arange(len(starts)), lengths)
    offset = np.arange(len(owner)) - np.repeat(np.cumsum(lengths) - lengths, lengths)
    position, room = starts[owner] + offset, lengths[owner] - offset
    weight, is_word = np.append(copies, np.zeros(len(words.slot)))[owner], position >= size
    found = np.full((len(text), max(LONGEST, *np.diff(words.starts))), -1, np.int32)
    live, number, total, repeats = np.arange(len(owner)), np.zeros(len(owner), np.int64), 0, []
    for length in range(1, found.shape[1] + 1):
        number, live = number[room[live] >= length], live[room[live] >= length]
        if not len(live):
            break
        at = position[live]
        keys = number * (text.max() + 1) + text[at + length - 1]
        _, first, number = np.unique(keys, return_index=True, return_inverse=True)
        found[at, length - 1], counts = total + number, np.bincount(number, weight[live])
        maximal = (counts > 1) & (length <= LONGEST)
        for edge, beside in ((offset[live] == 0, at - 1), (room[live] == length, at + length)):
            symbol = text[beside % len(text)]
            differs = edge | (symbol != symbol[first][number])
            maximal &= np.bincount(number, differs * weight[live]) > 0
        gain = (counts[maximal] - 1) * length
        repeats.append(np.stack([at[first[maximal]], np.full(len(gain), length), gain], 1))
        total += len(first)
        goes_on = ((counts > 1) | (np.bincount(number, is_word[live]) > 0))[number]
        number, live = number[goes_on], live[goes_on]
    ranked = np.concatenate(repeats).astype(np.int64)
    spans = ranked[np.argsort(-ranked[:, 2], kind="stable")[:MOST], :2].tolist()
    listed = [
        (category, start, length)
        for category, _ in reversed(model.relabelled)
        for recogniser in [model.recogniser(category)]
        for start, length in spans
        if recogniser.fault(tokens[start : start + length].tolist()) is None
    ]
    dishes = Lines(*np.array(listed, np.int64).reshape(-1, 3).T.copy())
    at = np.append(dishes.start, size + words.starts[:-1])
    string = found[at, np.append(dishes.length, np.diff(words.starts)) - 1]
    return Candidates(dishes, np.append(dishes.category, words.slot), string, found[:size])
