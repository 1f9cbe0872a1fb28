"""The Greibach operator: kernels against the plain chart, and both against every derivation."""

import math
from collections import Counter

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chisquare

from grammarnn.charts import greibach
from grammarnn.charts.greibach import Grammars, Rules, best, inside, sample
from grammarnn.corpora.corpus import Corpus

every_path = pytest.mark.parametrize("compiled", [True, False, "batched"], indirect=True)
ENDINGS = [(1, 0, ()), (2, 1, ()), (3, 0, ())]
TANGLED = [
    (0, 0, (1, 2, 3, 1, 2)),
    (0, 0, (3, 1, 2)),
    (0, 0, (2, 1)),
    (0, 0, (3,)),
    (1, 0, (2,)),
    (1, 1, (3, 1)),
    (2, 0, (1, 2)),
    (2, 1, (1,)),
    (3, 0, (2, 1, 1, 2)),
    (3, 1, (3,)),
    (3, 0, (2, 2)),
    *ENDINGS,
]


def strings_of(*texts):
    return Corpus(tuple(map(tuple, texts)), ("a", "b", "c")).strings


@pytest.fixture
def compiled(request):
    if request.param == "batched":
        request.getfixturevalue("eager")
    return bool(request.param)


def grammars_of(rules, *rows, device="cpu"):
    log_weights = torch.tensor(np.array(rows), dtype=torch.float64, device=device)
    return Grammars(Rules.of(rules, device), log_weights.requires_grad_())


def derivations(rules, text, stack=(0,)):
    """Every leftmost derivation, as positions in `rules`."""
    if not text and not stack:
        yield ()
    elif 0 < len(stack) <= len(text):
        for index, (left, terminal, right) in enumerate(rules):
            if left == stack[0] and "abc"[terminal] == text[0]:
                for rest in derivations(rules, text[1:], right + stack[1:]):
                    yield (index, *rest)


def nodes(rules, derivation):
    return tuple((rules[index][0], len(rules[index][2])) for index in derivation)


def found(parses, row=0):
    return tuple(zip(parses.symbols[row].tolist(), parses.arities[row].tolist(), strict=True))


@st.composite
def cases(draw):
    """Lopsided grammars, some regular, with strings that they derive and one that they may not."""
    longest = draw(st.sampled_from([1, 2, 5]))
    rights = st.lists(st.integers(1, 3), max_size=longest).map(tuple)
    rules = draw(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 1), rights), max_size=9))
    rules = [(0, 0, draw(rights)), *rules, *ENDINGS]
    rng, texts = np.random.default_rng(draw(st.integers(0, 999))), []
    for _ in range(30):
        text, stack = "", (0,)
        while stack and len(text) < 10:
            _, terminal, right = rules[
                rng.choice([i for i, r in enumerate(rules) if r[0] == stack[0]])
            ]
            text, stack = text + "ab"[terminal], right + stack[1:]
        texts += [] if stack else [text]
    spread = draw(st.sampled_from([1.0, 10.0, 300.0]))
    rows = spread * (0.1 - rng.exponential(size=(2, len(rules))))
    rows[1, rng.integers(len(rules))] = -math.inf
    return rules, rows, [*sorted(set(texts), key=lambda text: (len(text), text))[-3:], "abba"]


@every_path
@given(case=cases())
def test_values_and_gradients_are_sums_over_derivations(compiled, case, device):
    rules, rows, texts = case
    grammars = grammars_of(rules, *rows, device=device)
    results = inside(grammars, strings_of(*texts), compiled=compiled)
    slopes = (
        torch.linspace(-1, 2.5, results.numel(), dtype=torch.float64).to(device).view_as(results)
    )
    results.backward(slopes * results.isfinite())
    wanted = np.zeros_like(rows)
    for column, text in enumerate(texts):
        paths = list(derivations(rules, text))
        for row, weights in enumerate(rows):
            scores = [weights[list(path)].sum() for path in paths]
            total = np.logaddexp.reduce([-math.inf, *scores])
            assert results[row, column].item() == pytest.approx(total, abs=1e-9)
            for path, score in zip(paths, scores, strict=True):
                if score > -math.inf:
                    np.add.at(
                        wanted[row],
                        list(path),
                        slopes[row, column].item() * math.exp(score - total),
                    )
    np.testing.assert_allclose(grammars.log_weights.grad.cpu(), wanted, atol=1e-8)


@given(case=cases())
def test_best_parse_is_the_heaviest_derivation(case, device):
    rules, rows, texts = case
    parses = best(grammars_of(rules, *rows, device=device), strings_of(texts[0]))
    for row, weights in enumerate(rows):
        scored = [(weights[list(p)].sum(), nodes(rules, p)) for p in derivations(rules, texts[0])]
        top = max([-math.inf, *(score for score, _ in scored)])
        if top == -math.inf:
            assert (parses.symbols[row] == -1).all()
        else:
            assert found(parses, row) in [tree for score, tree in scored if score > top - 1e-9]


@pytest.mark.parametrize(
    ("compiled", "shift"),
    [(True, 0.0), (True, -400.0), (False, 0.0), ("batched", 0.0), ("batched", -400.0)],
    indirect=["compiled"],
)
def test_sampled_parses_follow_the_posterior(compiled, shift, device):
    """Shifting every weight changes no parse's chance, but leaves the kernel's range."""
    rng, text, size = np.random.default_rng(0), "aabaabab", 1500 if shift == 0 and compiled else 300
    weights = -rng.exponential(0.5, len(TANGLED))
    chances = {
        nodes(TANGLED, p): np.exp(weights[list(p)].sum()) for p in derivations(TANGLED, text)
    }
    assert len(chances) > 4
    strings = strings_of(*[text] * size, "c")
    grammars = grammars_of(TANGLED, weights + shift, device=device)
    drawn = found(sample(grammars, strings, rng, compiled=compiled))
    seen = Counter(drawn[start : start + len(text)] for start in strings.starts[:size])
    assert drawn[-1][0] == -1
    assert seen.keys() <= chances.keys()
    expected = np.array(list(chances.values())) * size / sum(chances.values())
    assert chisquare([seen[tree] for tree in chances], expected).pvalue > 1e-3


def test_kernels_match_the_plain_chart_across_many_lanes(monkeypatch, device):
    rng = np.random.default_rng(1)
    rules = [*TANGLED, (0, 1, (1, 4)), (4, 0, (2, 4)), (4, 1, (4,)), (4, 0, ()), (4, 1, ())]
    strings = strings_of(*("".join(rng.choice(list("ab"), size)) for size in range(7, 42, 2)))
    rows, outcomes = -1 - rng.exponential(2, (2, len(rules))), []
    for compiled in (False, True):
        grammars = grammars_of(rules, *rows, device=device)
        results = inside(grammars, strings, compiled=compiled)
        results[results.isfinite()].sum().backward()
        outcomes.append((results.detach(), grammars.log_weights.grad))
        monkeypatch.setattr(greibach, "Chart", None)  # the kernels must now manage alone
    assert outcomes[0][0].isfinite().sum() > 15
    torch.testing.assert_close(outcomes[1], outcomes[0], atol=1e-9, rtol=1e-9)


@every_path
def test_each_grammar_may_have_its_own_rules(compiled, device):
    lists = [(0, 0, (1, 1)), (1, 1, ())], [(0, 0, (2,)), (2, 1, (1,))], [(0, 0, (1,)), (1, 1, ())]
    left, terminal = (torch.tensor([[r[k] for r in rules] for rules in lists]) for k in (0, 1))
    children = torch.tensor([[(*r[2], 0, 0)[:2] for r in rules] for rules in lists])
    log_weights = torch.tensor([[-1.0, -2.0], [-3.0, -4.0], [-5.0, -7.0]])
    grammars = Grammars(
        Rules(*(x.to(device) for x in (left, terminal, children))), log_weights.to(device)
    )
    strings = strings_of("abb", "ab")
    wanted = [[-5.0, -math.inf], [-math.inf, -math.inf], [-math.inf, -12.0]]
    torch.testing.assert_close(
        inside(grammars, strings, compiled=compiled).cpu(), torch.tensor(wanted)
    )
    symbols = sample(grammars, strings, np.random.default_rng(0), compiled=compiled).symbols
    assert symbols.tolist() == [[0, 1, 1, -1, -1], [-1] * 5, [-1, -1, -1, 0, 1]]


@pytest.mark.parametrize("nested", [False, True])
def test_a_thousand_tokens_need_only_the_kernels(nested, monkeypatch):
    monkeypatch.setattr(greibach, "Chart", None)
    if nested:
        rules = [(0, 0, (1, 2)), (1, 0, (1, 2)), (1, 0, (2,)), (2, 1, ())]
        weights, counts = [0.0, -0.25, -2.0, -0.1], [1, 498, 1, 500]
    else:
        rules = [(0, 0, (1,)), (1, 0, (1,)), (1, 1, (1,)), (1, 1, ())]
        weights, counts = [0.0, -5.0, -2.0, -0.5], [1, 499, 499, 1]
    grammars, strings = grammars_of(rules, weights), strings_of("a" * 500 + "b" * 500)
    result = inside(grammars, strings)
    result.backward()
    assert result.item() == pytest.approx(np.dot(weights, counts))
    assert grammars.log_weights.grad[0].tolist() == pytest.approx(counts)


@pytest.mark.parametrize(("right", "size"), [((), 1000), ((3,), 60)])
def test_a_branch_far_below_its_level_is_not_lost(right, size, device):
    """Symbol 2 sets each level's scale, but the start symbol all but refuses it."""
    rules = [(0, 0, (1, *right)), (0, 0, (2,)), (1, 0, (1,)), (1, 0, ()), (2, 0, (2,)), (2, 0, ())]
    rules += [(3, 0, ())]
    step, loops = -900 / size, size - 2 - len(right)
    weights = [0.0, -2000.0, step, -1.0, -0.01, -5.0, 0.0]
    grammars, strings = grammars_of(rules, weights, device=device), strings_of("aaa", "a" * size)
    results = inside(grammars, strings)
    results[0, 1].backward()
    assert results[0, 1].item() == pytest.approx(loops * step - 1)
    assert grammars.log_weights.grad[0].tolist() == pytest.approx(
        [1, 0, loops, 1, 0, 0, len(right)]
    )
    symbols = sample(grammars, strings, np.random.default_rng(0)).symbols[0, 3:]
    assert symbols.tolist() == [0, *[1] * (loops + 1), *right]


@pytest.mark.parametrize("compiled", [True, "batched"], indirect=True)
@pytest.mark.usefixtures("compiled")
def test_a_finite_but_wrong_kernel_result_is_not_trusted(device):
    """Reading from the end, the better branch falls below the smallest float and then recovers."""
    rules = [(0, 2, (1,)), (0, 2, (2,))]
    rules += [(k, a, right) for k in (1, 2) for a, right in ((0, (k,)), (1, (k,)), (2, ()))]
    weights = [-1.0, -1.0, -0.1, -2.0, -3.0, -3.0, -0.1, -3.0]
    grammars = grammars_of(rules, weights, device=device)
    result = inside(grammars, strings_of("c" + "a" * 499 + "b" * 499 + "c"))
    result.backward()
    assert result.item() == pytest.approx(-4 - 499 * 2.1)
    assert grammars.log_weights.grad[0].tolist() == pytest.approx([1, 0, 499, 499, 1, 0, 0, 0])


@every_path
def test_no_tensor_is_made_on_the_default_device(compiled):
    grammars, strings = grammars_of(TANGLED, [-1.0] * 14, [-400.0] * 14), strings_of("aabab")
    with torch.device("meta"):
        results = inside(grammars, strings, compiled=compiled)
        results.sum().backward()
        drawn = sample(grammars, strings, np.random.default_rng(0), compiled=compiled)
        heaviest = best(grammars, strings)
    trees = [nodes(TANGLED, path) for path in derivations(TANGLED, "aabab")]
    assert results[:, 0].tolist() == pytest.approx(math.log(len(trees)) - np.array([5, 2000]))
    assert {found(drawn, 1), found(heaviest)} <= set(trees)


@pytest.mark.parametrize("compiled", [True, "batched"], indirect=True)
@pytest.mark.usefixtures("compiled")
def test_outside_weights_that_overflow_on_a_dead_end_spoil_no_gradient(device):
    rules = [(0, 0, (1,)), (0, 0, (2,)), (1, 0, (1,)), (1, 0, ()), (2, 0, (2,))]
    grammars = grammars_of(rules, [-1.0, -1.0, -2.0, -1.0, 0.0], device=device)
    inside(grammars, strings_of("a" * 1000)).backward()
    assert grammars.log_weights.grad[0].tolist() == pytest.approx([1, 0, 998, 1, 0])
