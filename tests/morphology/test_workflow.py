"""`morphology` and `score`, from Python and from the command line."""

import json
import math
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pytest

from grammarnn import InputError, fit, morphology, read_trees, score
from grammarnn.cli import main
from grammarnn.corpora.trees import format_tree
from grammarnn.models.morphology.counting import mdpcfg
from grammarnn.models.morphology.prior import MorphologyPrior
from grammarnn.workflows.productivity.fitting import r_hat
from grammarnn.workflows.productivity.held_out import Split
from grammarnn.workflows.productivity.ordering import mean_ranks
from grammarnn.workflows.productivity.predictions import rank_correlation

QUICK = {"effort": "quick", "seed": 0, "jobs": 1}
SMALL = {"(N (形 静) -$さ$)": 3, "(N (形 高) -$さ$)": 1, "(N (形 高) -み)": 40, "(形 高)": 9}


@pytest.fixture(scope="module")
def example():
    return morphology("example:lexicon", model="all", held_out=True, **QUICK)


def by_name(model):
    return {affix.affix: affix for affix in model.affixes}


def contest(model, after):
    [row] = [row for row in model.competition if row["after"] == after and "-ness" in row["first"]]
    return row


def test_the_fragment_grammar_recovers_how_the_example_was_made(example):
    fg, p = example.model, {affix.affix.split(":")[0]: affix.p for affix in example.affixes}
    productive = [p[form] for form in ("-ness", "-er", "-ly", "-able", "un-", "-less")]
    assert min(productive) > 3 * max(p[form] for form in ("-ity", "-th", "-ment", "-ive"))
    assert contest(fg, "-ive:V>Adj")["interval"][0] > 0 > contest(fg, "-able:V>Adj")["interval"][1]
    assert contest(example.models["dop1"], "-ive:V>Adj")["log_odds"] < 0
    frames = {row["fragment"]: row["open_slots"] for row in fg.fragments(8, open_slots=True)}
    assert frames["(N (Adj (V _) -able) -ity)"] == 1
    assert all(row["open_slots"] == 0 for row in example.models["mag"].fragments())
    assert all(a.p_star_interval[0] < a.p_star < a.p_star_interval[1] for a in fg.affixes)
    scores = example.held_out["scores"]
    assert scores["fg"]["log_error"] < scores["mdpcfg"]["log_error"]
    assert scores["fg"]["log_likelihood"] > scores["mdpcfg"]["log_likelihood"]


def test_the_variational_fit_agrees_with_the_sampler(example):
    found = by_name(morphology("example:lexicon", inference="variational", **QUICK).model)
    for name, affix in by_name(example.model).items():
        assert found[name].p_star == pytest.approx(affix.p_star, rel=0.25)


def test_a_models_figures_depend_neither_on_the_others_nor_on_the_cores(example):
    assert morphology("example:lexicon", **QUICK | {"jobs": 2}).affixes == example.affixes


def test_counts_and_an_interval_in_closed_form():
    from scipy.stats import beta

    trees = {"(N (A a) -x)": 1, "(N (A b) -x)": 9, "(N (A a) -y)": 30, "(N (A c) -y)": 1}
    model = morphology(trees, model="mdpcfg", seed=0).model
    affix = by_name(model)["-x:A>N"]
    assert (affix.types, affix.tokens, affix.baayen_p, affix.baayen_p_star) == (2, 10, 0.1, 0.5)
    assert (affix.p_star, affix.p, affix.frame) == pytest.approx((11 / 43 / 45, 1 / 45, 11 / 43))
    row = model.wug_test[1]
    assert (row["probability"], row["token_share"]) == pytest.approx((11 / 43, 10 / 41))
    assert row["interval"] == pytest.approx(beta(11, 32).ppf([0.05, 0.95]), abs=0.04)


def test_mean_rank_follows_the_fewest_contradictions():
    precedes = np.triu(np.ones((5, 5), bool), 1)
    precedes[0, 4], precedes[4, 0] = False, True
    assert mean_ranks(precedes, np.random.default_rng(0)).tolist() == [1, 2, 3, 4, 5]


def test_ordering_log_odds_by_hand():
    trees = {"(N (N (N a) -x) -y)": 1, "(V (N (N a) -y) -z)": 2, "(N a)": 4}
    rows = morphology(trees, model="mdpcfg", seed=0).model.ordering["suffixes"]
    assert [row["suffix"] for row in rows] == ["-x", "-y", "-z"]
    x, y, noun, z = 2 / 14, 4 / 14, 6 / 9, 3 / 9
    expected = [math.log(noun * x / (noun * x + z * own)) for x, own in ((y, 1), (x, 1))]
    for key in ("log_odds", "novel_log_odds"):
        assert [row[key] for row in rows] == pytest.approx([*expected, math.inf])


def test_the_forecast_of_new_words_matches_a_sum_over_them():
    counts = {f"(A s{i})": 20 * i for i in range(1, 9)} | {"(N (A s8) -x)": 30, "(N (A s2) -x)": 1}
    split = Split(read_trees(counts), np.random.default_rng(1))
    seen = dict(zip(map(format_tree, split.bank.trees), split.bank.counts.tolist(), strict=True))
    fitted = morphology({tree: int(n) for tree, n in seen.items()}, model="mdpcfg")
    unseen = [f"(N {tree} -x)" for tree in seen if tree[1] == "A" and f"(N {tree} -x)" not in seen]
    rates = [
        math.exp(s.log_probability) * split.sizes["test_tokens"] for s in score(fitted, unseen)
    ]
    test = split.test(mdpcfg(split.bank, MorphologyPrior()))
    assert test["predicted"] == pytest.approx([sum(1 - math.exp(-rate) for rate in rates)])
    assert split.observed.tolist() == [1]
    rest = [count - seen.get(tree, 0) for tree, count in counts.items()]
    scores = [item.log_probability for item in score(fitted, list(counts))]
    assert test["log_likelihood"] == pytest.approx(np.average(scores, weights=rest))


def test_diagnostics_notice_what_they_should():
    noise = np.random.default_rng(0).normal(size=(50, 4))
    assert r_hat(noise) < 1.1 < 1.5 < r_hat(noise + np.array([0, 0, 0, 4]))
    assert rank_correlation([1, 1 + 1e-14, 1 - 1e-14], [1, 2, 3]) is None


def test_a_kept_run_scores_as_its_affixes_say(tmp_path, capsys):
    trees, run, lines = tmp_path / "trees.tsv", tmp_path / "run", tmp_path / "lines.txt"
    trees.write_text(str(read_trees(SMALL)), encoding="utf-8")
    assert main(["morphology", str(trees), "--model", "FG,dop1", "--json", "--out", str(run)]) == 0
    result = json.loads(capsys.readouterr().out)
    lines.write_text("(N (形 wug) -み)\n\nwug -み\n(N (形 高) -no)\n-み 高\n", encoding="utf-8")
    for model in ("fg", "dop1"):
        assert main(["score", str(run), str(lines), "--json", "--model", model]) == 0
        found = json.loads(capsys.readouterr().out)
        p_star = {a["affix"]: a["p_star"] for a in result["models"][model]["affixes"]}["-み:形>N"]
        expected = [pytest.approx(math.log(p_star))] * 2 + [None] * 2
        assert [row["log_probability"] for row in found] == expected
        assert [row["line"] for row in found] == [1, 3, 4, 5]
        assert "(N (形 _) -no)" in found[2]["note"]
    assert len(score(run, trees)) == len(SMALL)
    lines.write_text("bush\ntree\n(N a)")
    assert [item.text for item in score(run, lines)] == ["bush", "tree", "(N a)"]
    assert "\t'-み:形>N\t" in (run / "affixes.tsv").read_text(encoding="utf-8")
    assert "-$さ$:形>N" in ElementTree.parse(run / "affixes.svg").getroot().itertext()
    assert list((run / "tensorboard").iterdir())
    with pytest.raises(InputError, match="item 2: unbalanced"):
        score(run, ["a", "(N a"])
    with pytest.raises(InputError, match="item 1: 41 morphs"):
        score(run, ["a " * 41])
    (run / "fg.npz").write_text("damaged")
    with pytest.raises(InputError, match="not a kept morphology model"):
        score(run, lines)


def test_a_run_of_fit_scores_strings(tmp_path):
    fit("S -> 'a' [0.5] | 'b' [0.5]", ["a", "a", "a", "b"], out=tmp_path)
    found = [item.log_probability for item in score(tmp_path, ["b", "a a"])]
    assert found == pytest.approx([math.log(0.25), -math.inf], abs=1e-3)


@pytest.mark.parametrize("trees", [["(N a)"], ["(S (P (D a) (N b)) (V c) (P (N b)))", "(V (V c))"]])
@pytest.mark.parametrize("inference", ["sampler", "variational"])
def test_trees_without_affixes(trees, inference):
    options = {"model": "all,ag", "inference": inference, "estimator": "smc,iwelbo"}
    result = morphology(trees, **options, **QUICK)
    assert result.affixes == []
    assert ("P+V+P>S" in str(result)) == (len(trees) > 1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "pcfg"}, "model 'pcfg' is not one of"),
        ({"prior": "a=1"}, "discount must be"),
        ({"prior": "b=nan"}, "concentration must be"),
        ({"prior": "m1=2"}, "unknown key 'm1'"),
        ({"prior": "a=0.2,discount=0.3"}, "discount is given twice"),
        ({"model": "mag", "estimator": "smc"}, "only to the models fg and ag"),
        ({"model": "dop1", "generate": 2}, "generate no words"),
        ({"rivals": "み,ness"}, "no affix 'ness'"),
        ({"after": "み"}, "makes no category"),
        ({"seed": -1}, "seed must be"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(InputError, match=message):
        morphology(SMALL, **options)


def test_bad_input_loads_neither_torch_nor_numba(tmp_path):
    (tmp_path / "bad").write_text("(N a")
    code = (
        "import sys; from grammarnn.cli import main;"
        "print(main(['morphology', 'bad']), main(['score', '.', 'bad']),"
        "{'torch', 'numba'} & set(sys.modules))"
    )
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.stdout.split() == ["2", "2", "set()"]
    assert "bad, line 1: unbalanced" in done.stderr


def test_english_derivations(shared):
    path = shared / "data/morphology/english-derivations.tsv"
    model = morphology(path, rivals="ness,ity", after="ive,able", **QUICK).model
    affixes = by_name(model)
    ness, ity, th = (affixes[f"{form}:Adj>N"] for form in ("-ness", "-ity", "-th"))
    assert (ness.types, ness.tokens, ness.hapaxes) == (608, 7924, 242)
    assert {"-ly:Adj>Adv", "-ness:Adj>N", "-er:V>N"} <= set(list(affixes)[:5])
    assert ness.p > ity.p > th.p
    assert min(model.correlations["p"], model.correlations["p_star"]) >= 0.8
    assert contest(model, "-ive:V>Adj")["median"] > 0 > contest(model, "-able:V>Adj")["interval"][1]


def test_a_novel_verb_takes_ed_although_irregular_verbs_have_most_tokens(shared):
    path = shared / "data/morphology/english-past-tense.tsv"
    best = morphology(path, **QUICK).model.wug_test[0]
    assert best["affix"] == "-ed:Stem>Form"
    assert best["token_share"] < 0.5 < 0.9 < best["probability"]
