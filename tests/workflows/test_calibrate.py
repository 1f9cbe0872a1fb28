"""`calibrate`: its sources of data, its arithmetic, and the command, at a token effort."""

import json
import math
import os
import shutil
import signal
from collections import Counter
from itertools import pairwise, product
from multiprocessing import get_context

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

from grammarnn import Corpus, InputError, Prior, calibrate, compare, parse_grammar
from grammarnn.cli import main
from grammarnn.models.greibach.derivations import Derivations, Mode
from grammarnn.models.greibach.prior import Problem
from grammarnn.workflows import effort
from grammarnn.workflows.calibration import sources, trials
from grammarnn.workflows.calibration.results import Outcome, Rate, Trials
from grammarnn.workflows.calibration.settings import priors_of
from grammarnn.workflows.checkpoints import Checkpoints
from grammarnn.workflows.run_folder import claim, read_run

ANBN = "S -> 'a' S 'b' [0.6] | 'a' 'b' [0.4]"
TEXTS = ["a" * n + "b" * n for n in (1, 2, 3, 1, 4, 2, 5, 3, 6, 1, 2, 7)] * 3


def hurry(patch):
    patch.setitem(effort.EFFORTS, "quick", effort.Effort(2, (0.03,), 0.0, 0.0, 0.0))
    patch.setattr(trials, "LEAST_SEARCH", 0.03)
    for module in ("compare", "calibrate"):  # a report takes longer than these whole runs
        patch.setattr(f"grammarnn.workflows.{module}.add_report", lambda *_: None)


@pytest.fixture(autouse=True)
def token_effort(monkeypatch):
    hurry(monkeypatch)


def test_surrogates_follow_the_chain_given_the_length():
    texts = ["ab", "aab", "abbc", "ca", "cabca", "b", "aabc"]
    steps = Counter(pair for text in texts for pair in pairwise(f"^{text}$"))
    totals = Counter(a for a, _ in steps.elements())
    chances = {
        text: np.prod([steps[a, b] / totals[a] for a, b in pairwise(("^", *text, "$"))])
        for text in product("abc", repeat=4)
    }
    made = sources.from_markov_chain(Corpus.of(texts * 5000), 1, np.random.default_rng(0)).corpus
    found = Counter(sequence for sequence in made.sequences if len(sequence) == 4)
    for text, chance in chances.items():
        assert found[text] / 10_000 == pytest.approx(chance / sum(chances.values()), abs=0.012)
        assert chance or not found[text]


@given(st.lists(st.text("aabc", min_size=1, max_size=9), min_size=1, max_size=5), st.integers(0, 3))
def test_surrogates_keep_the_lengths_and_invent_no_step(texts, order):
    def steps(sequences):
        padded = ["^" * order + "".join(sequence) + "$" for sequence in sequences]
        return {text[i : i + order + 1] for text in padded for i in range(len(text) - order)}

    made = sources.from_markov_chain(Corpus.of(texts), order, np.random.default_rng(0)).corpus
    assert list(map(len, made.sequences)) == list(map(len, texts))
    assert steps(made.sequences) <= steps(texts)


def test_a_surrogate_of_a_very_unlikely_length():
    corpus = Corpus.of(["ab"] * 20_000 + ["a" * 1999 + "b"])
    assert sources.from_markov_chain(corpus, 1, np.random.default_rng(0)).corpus == corpus


def test_strings_that_do_not_end_in_time_are_drawn_again(monkeypatch):
    corpus, rng = Corpus.of(["aaab"] * 400), np.random.default_rng(0)
    loop = Derivations(*np.tile(np.array([[0, 1, 1, 1], [1, 1, 1, 0]], np.int32), 400))
    monkeypatch.setattr(sources, "MIN_LIMIT", 1)
    monkeypatch.setattr(sources, "normal_work", lambda _: 0)
    [draw] = sources.regular_draws(Problem(corpus, Prior(m2=0.01), True), [Mode(loop, 0)], 1, rng)
    made, discarded = sources.from_posterior(corpus, draw, rng)
    assert (len(made.sequences), max(map(len, made.sequences))) == (400, 8)
    assert discarded / (400 + discarded) == pytest.approx((2 / 3) ** 7, abs=0.03)

    grammar = parse_grammar("S -> 'a' S [1/2] | [1/2]")
    made, discarded = sources.from_grammar(grammar, 300, 2, rng)
    assert set(made.sequences) == {("a",), ("a", "a")} and len(made.sequences) == 300
    assert discarded / (300 + discarded) == pytest.approx(5 / 8, abs=0.05)


@pytest.mark.parametrize("count", [0, 3, 39])
def test_intervals_are_exact(count):
    rate = Rate.of([True] * count + [False] * (39 - count))
    assert (rate.low, rate.high) == pytest.approx(tuple(binomtest(count, 39).proportion_ci()))


def test_the_p_value_counts_ties_and_the_observation():
    def outcome(factor):
        return Outcome(10, factor, 0.0, "unresolved", "unresolved")

    null = Trials(tuple(map(outcome, (-3.0, 1.0, 1.0, 4.0))), 0)
    assert [null.p_value(outcome(x)) for x in (5.0, 2.0, 1.0, -9.0)] == [0.2, 0.4, 0.8, 1.0]


def test_a_grid_is_every_combination_over_the_base():
    wanted = {
        "m1=0.5,terminals=uniform": Prior(m1=0.5, p=0.3, terminals="uniform"),
        "m1=10,terminals=uniform": Prior(m1=10, p=0.3, terminals="uniform"),
    }
    base = Prior(m1=3, p=0.3)
    assert priors_of(["M1=0.5, 10", "terminals=uniform"], base) == wanted
    assert priors_of({"m1": [0.5, 10], "terminals": ["uniform"]}, base) == wanted
    assert priors_of({}, base) == {} and len(priors_of(None, base)) == 8


def test_every_part_of_a_calibration(tmp_path, capsys):
    corpus = Corpus(Corpus.of(TEXTS).sequences, ("a", "b"), ("=1+1",) * 30 + ("<b>",) * 6)
    given = {"sets": 2, "grid": "m2=0.2", "power": ANBN, "sizes": [3], "power_sets": 1, "jobs": 1}
    result = calibrate(corpus, seed=1, out=tmp_path, **given)
    assert "9 comparisons" in capsys.readouterr().err
    document = read_run(tmp_path).result
    assert document["observed"]["verdict"] == "context-free"
    assert document["p_value"] == pytest.approx(1 / 3)
    rates = [null["context_free"]["rate"] for null in document["nulls"]]
    assert document["false_positive_rate"] == max(rates)
    assert [len(set(null["log_bayes_factors"])) for null in document["nulls"]] == [2, 2]
    assert [(one["name"], one["sequences"]) for one in document["individuals"]] == [
        ("=1+1", 30),
        ("<b>", 6),
    ]
    first, second = document["individuals"]
    assert document["individuals_summed"] == {
        "log_bayes_factor": pytest.approx(first["log_bayes_factor"] + second["log_bayes_factor"]),
        "error": pytest.approx(math.hypot(first["error"], second["error"])),
    }
    assert document["power"]["sizes"][0]["sequences"] == 3
    assert result.sensitivity["m2=0.2"] != result.observed
    assert "individual\t'=1+1\t30\t" in (tmp_path / "calibration.tsv").read_text()
    assert calibrate(corpus, out=tmp_path, resume=True, **given) == result


def killed_after_one_comparison(command):
    save = Checkpoints.save

    def save_and_die(self, key, value):
        save(self, key, value)
        if key.startswith("comparisons"):
            os.kill(os.getpid(), signal.SIGKILL)

    Checkpoints.save = save_and_die
    main(command)


@pytest.fixture(scope="module")
def calibrated(tmp_path_factory):
    """A kept comparison, a copy that has been calibrated, and the options of that."""
    bare, done = tmp_path_factory.mktemp("bare"), tmp_path_factory.mktemp("done")
    corpus = [["hand clap", "NA"], ["NA", "x"], ["hand clap", "hand clap", "NA"]]
    options = ["--sets=1", "--no-grid", "--jobs=1"]
    with pytest.MonkeyPatch.context() as patch:
        hurry(patch)
        compare(corpus, drop="x", prior="m1=2", effort="quick", seed=4, out=bare, jobs=1)
        shutil.copytree(bare, done, dirs_exist_ok=True)
        assert main(["calibrate", str(done), "--seed=4", *options]) == 0
    return bare, done, options


@pytest.mark.skipif(os.name != "posix", reason="forks, to spare loading the kernels again")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_killed_calibration_resumes_on_a_cluster_to_the_same_answer(calibrated, tmp_path):
    from distributed import LocalCluster

    bare, done, options = calibrated
    shutil.copytree(bare, tmp_path, dirs_exist_ok=True)
    command = ["calibrate", str(tmp_path), *options]
    given = ([*command, "--seed=4"],)
    first = get_context("fork").Process(target=killed_after_one_comparison, args=given, daemon=True)
    first.start()
    first.join(200)
    assert first.exitcode == -signal.SIGKILL
    assert main(command) == 2  # it would lose the checkpoints
    local = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=1, processes=False, silence_logs=50, **local) as cluster:
        assert main([*command, "--resume", "--scheduler", cluster.scheduler_address]) == 0
        assert cluster.scheduler.n_tasks == 2  # the comparisons that were left
    for name in ("calibration.json", "calibration.tsv"):
        assert read_run(tmp_path).read_text(name) == read_run(done).read_text(name)
    with claim(tmp_path, "other", overwrite=True):
        pass
    assert not list(tmp_path.glob("calibration*"))


def test_a_kept_comparison_is_calibrated_as_it_was_run(calibrated, capsys):
    _, done, options = calibrated
    kept, command = read_run(done).result, ["calibrate", str(done), *options]
    assert main([*command, "--resume", "--json"]) == 0
    document = json.loads(capsys.readouterr().out)
    assert document["observed"]["log_bayes_factor"] == kept["log_bayes_factor"]
    assert (document["prior"]["m1"], document["reading"]["options"]) == (2, {"drop": ["x"]})
    assert read_run(done).read_json("calibration.json") == document
    for more, message in (
        ([], "already holds a calibration"),
        (["--overwrite", "--prior=m2=1"], "drop --prior"),
        (["--overwrite", "--chars"], "drop --chars"),
        (["--overwrite", f"--out={done}"], "--out must be elsewhere"),
    ):
        assert main([*command, *more]) == 2
        assert message in capsys.readouterr().err


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"sets": 0}, "sets must be"),
        ({"markov_order": 9}, "limits"),
        ({"sizes": [10]}, "need --power"),
        ({"power": ANBN, "sizes": [0]}, "sizes must be"),
        ({"power": "S -> [1]"}, "few of the grammar's strings"),
        ({"grid": "m1=1,m2=1"}, "one key and its values"),
        ({"grid": {"m1": 1}}, "list of values"),
        ({"grid": "m3=1"}, "unknown key"),
        ({"grid": "m2=1e-5"}, "only the exact estimator"),
        ({"effort": "none"}, "effort"),
    ],
)
def test_bad_input(given, message):
    with pytest.raises(InputError, match=message):
        calibrate(["a b"], **given)
