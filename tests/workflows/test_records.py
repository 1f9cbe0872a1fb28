"""What a checkpoint holds comes back exactly, and a file can ask for nothing else."""

import io
import json
import math
import sys
from collections import Counter, defaultdict
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as npst

from grammarnn import Corpus, Prior, parse_grammar
from grammarnn.inference.search import Findings
from grammarnn.models.greibach.derivations import Derivations
from grammarnn.workflows import records
from grammarnn.workflows.checkpoints import Checkpoints

ATOMS = st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.fractions()
KEYS = st.recursive(ATOMS, lambda inner: st.lists(inner, max_size=3).map(tuple), max_leaves=4)
VALUES = st.recursive(
    KEYS, lambda inner: st.lists(inner) | st.dictionaries(KEYS, inner), max_leaves=12
)


@dataclass
class Outsider:
    value: int


def back(value):
    records.dump(value, stream := io.BytesIO())
    return records.load(io.BytesIO(stream.getvalue()))


@given(VALUES)
def test_plain_values_keep_their_types_order_and_every_bit(value):
    assert repr(back(value)) == repr(value)


@given(
    npst.arrays(npst.scalar_dtypes() | st.just(np.dtype("i4,f8")), npst.array_shapes(min_dims=0))
)
def test_arrays(array):
    [found] = back([array])
    assert (found.dtype, found.shape) == (array.dtype, array.shape)
    assert found.tobytes() == array.tobytes()
    assert found.flags.writeable


@pytest.mark.parametrize(
    "value",
    [
        [-0.0, math.inf, math.nan, 5e-324, 2**200, "\udc80", ["tuple", 1], Fraction(1, 3)],
        [np.float64(0.1), np.float32(0.1), np.uint64(2**64 - 1), np.True_, np.str_("é")],
        [Counter("abb"), defaultdict(int, a=1), frozenset({(1, 2)}), {3}],
        Findings(kept={frozenset({7}): Prior(m1=2)}),
        Derivations(np.arange(3, dtype=np.int32), np.zeros(0)),
        Corpus.of(["ab", "b"]),
        parse_grammar("S -> 'a' S [1/3] | [2/3]"),
    ],
)
def test_the_packages_own_values(value):
    assert repr(back(value)) == repr(value)


def test_a_generator_goes_on_and_spawns_as_it_would_have():
    rng = np.random.default_rng([5, 6]).spawn(2)[1]
    rng.spawn(3)
    rng.integers(9, dtype=np.uint32)  # leaves half a word in hand
    mine, theirs = (
        [each.integers(2**32, size=3, dtype=np.uint32).tolist(), each.spawn(1)[0].random()]
        for each in (back(rng), rng)
    )
    assert mine == theirs


def test_a_digest_tells_near_values_apart():
    values = [(1,), [1], (1.0,), (True,), ("1",), np.ones(2), np.ones((1, 2)), np.ones(2, int)]
    assert len({records.digest(value) for value in values}) == len(values)
    assert records.digest({0, 8}) == records.digest({8, 0})  # which iterate in different orders


@pytest.mark.parametrize("value", [object(), len, Outsider(1), np.array([{}])])
def test_other_values_are_refused_when_written(value):
    with pytest.raises(TypeError, match="cannot hold"):
        back({"in": [value]})


@pytest.mark.parametrize(
    "document",
    [
        ["record", "this", "s"],
        ["record", "grammarnn.__main__", "main"],
        ["record", "grammarnn.workflows.checkpoints", "Path", "x"],
        ["record", "grammarnn.workflows.jobs", "Jobs"],
        ["array", 1],
        ["print", 1],
    ],
)
def test_a_file_can_name_no_other_code(document):
    text = np.frombuffer(json.dumps(document).encode(), np.uint8)
    np.savez(stream := io.BytesIO(), text, np.array([{}]))
    with pytest.raises(ValueError, match=r"not one of|not a stored|allow_pickle"):
        records.load(io.BytesIO(stream.getvalue()))
    assert "this" not in sys.modules


def test_a_damaged_checkpoint_is_missing_and_never_wrong(tmp_path):
    kept, value = Checkpoints(tmp_path), [1.5, "text"]
    kept.save("../<a> b", value)
    [file] = tmp_path.iterdir()
    whole, missing = file.read_bytes(), 0
    for place in range(len(whole)):
        flipped = whole[:place] + bytes([whole[place] ^ 0x21]) + whole[place + 1 :]
        for damaged in (flipped, whole[:place]):
            file.write_bytes(damaged)
            try:
                assert kept.load("../<a> b") == value
            except KeyError:
                missing += 1
    assert missing > len(whole)
