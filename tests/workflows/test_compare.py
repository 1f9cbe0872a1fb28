"""`compare` from end to end."""

import json
import math
from dataclasses import replace

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from experiments.languages import floors
from grammarnn import InputError, Prior, compare, read_corpus
from grammarnn.cli import main
from grammarnn.corpora.examples import LANGUAGES, RECURSIVE, generate
from grammarnn.grammars.text import parse_grammar
from grammarnn.workflows import effort
from grammarnn.workflows.comparison import Evidence
from grammarnn.workflows.run_folder import read_run

TINY = ["a a b", "b a", "b", "a a b"]


@pytest.fixture(scope="module")
def tiny():
    return compare(TINY, estimator="exact", seed=0)


@pytest.mark.parametrize("name", LANGUAGES)
def test_generated_languages(name):
    generated = generate(LANGUAGES[name], 100, 7)
    result = compare(generated.corpus, effort="quick", seed=7)
    regular, context_free = floors(generated, Prior())
    assert result.regular.log_evidence > regular - 1
    assert result.context_free.log_evidence > context_free - 1
    assert (result.verdict == "context-free") == (name in RECURSIVE)
    assert result.recursion == ("supported" if name in RECURSIVE else "unsupported")


def test_real_song_reaches_its_floors(shared):
    known = json.loads((shared / "evidence.json").read_text())["floors"]
    path = shared / "data" / "sequences" / "bengalese_finch_jin.txt"
    result = compare(path, prior=known["prior"], effort="quick", seed=0).to_json()
    for name, floor in known["corpora"][path.stem].items():
        assert result[name]["log_evidence"] > floor
    assert result["corpus"] == {"sequences": 857, "tokens": 7948, "alphabet": 6}


@pytest.mark.parametrize(("estimator", "below"), [("smc", 0.05), ("filter", 0.05), ("iwelbo", 0.3)])
def test_each_estimator_agrees_with_exact(tiny, estimator, below):
    effort = "normal" if estimator == "smc" else "quick"  # its quick error is half the tolerance
    result = compare(TINY, estimator=estimator, effort=effort, seed=1, jobs=1)
    assert -below < result.regular.log_evidence - tiny.regular.log_evidence < 0.05
    assert -below < result.context_free.log_evidence - tiny.context_free.log_evidence < 0.05


def test_a_seed_repeats_a_run_on_any_number_of_cores():
    first, again, other = (
        compare(TINY, effort="quick", seed=seed, jobs=jobs)
        for seed, jobs in ((3, 1), (3, 2), (4, 2))
    )
    assert first == again
    assert first.regular.replicates != other.regular.replicates
    assert len(set(first.regular.replicates)) == 4


@pytest.mark.parametrize("corpus", [["a"], ["a b c a"], ["a a a", "a", "a a"], ["a", "b", "a"]])
def test_one_sequence_one_symbol_or_no_structure(corpus):
    wanted, found = (compare(corpus, estimator=e, effort="quick", seed=0) for e in ("exact", "smc"))
    assert found.log_bayes_factor == pytest.approx(wanted.log_bayes_factor, abs=0.05)
    assert found.verdict == "unresolved"


@pytest.mark.parametrize(
    ("factor", "error", "estimator", "verdict", "recursion"),
    [
        (7.1, 2.0, "smc", "context-free", "unresolved"),
        (6.9, 2.0, "smc", "unresolved", "unresolved"),
        (-3.1, 0.0, "exact", "regular", "unsupported"),
        (-40.0, 19.0, "smc", "unresolved", "unsupported"),
        (-40.0, 22.0, "smc", "unresolved", "unresolved"),
        (500.0, 1.0, "iwelbo", "unresolved", "unresolved"),
        (-500.0, 1.0, "filter", "unresolved", "unresolved"),
    ],
)
def test_the_verdict(tiny, factor, error, estimator, verdict, recursion):
    def side(value, share):
        return Evidence(value, share * error, (value,), 0.0, tiny.regular.grammar)

    settings = replace(tiny.settings, estimator=estimator)
    result = replace(
        tiny, regular=side(-900, 0.6), context_free=side(factor - 900, 0.8), settings=settings
    )
    assert (result.log_bayes_factor, result.error) == pytest.approx((factor, error))
    assert (result.verdict, result.recursion) == (verdict, recursion)
    assert str(result).startswith(f"Verdict: {verdict}\n")


@pytest.mark.parametrize("error", [1.0, 20.0])
def test_a_regular_verdict_says_when_the_other_search_is_unsettled(tiny, error):
    result = replace(
        tiny,
        regular=Evidence(-900, 1.0, (-900,), 0.0, tiny.regular.grammar),
        context_free=Evidence(-1100, error, (-1100,), 0.0, tiny.regular.grammar),
        settings=replace(tiny.settings, estimator="smc"),
    )
    assert result.verdict == "regular"
    assert ("a better one may exist" in result.meaning) == (error > 3)


def test_replicates_that_disagree_get_more_rounds_and_no_verdict(monkeypatch):
    # Starved of work, searches of a corpus of unrelated phrases end far apart.
    monkeypatch.setitem(effort.EFFORTS, "normal", effort.Effort(4, (0.004,) * 3, math.inf, 0.5, 0))
    phrases = ["a b c a b", "c c a b a", "b a a c b", "a c b b c", "b b c a a", "c a c b a"]
    corpus = [f"{x} {y}" for x in phrases for y in phrases if x != y] * 3
    result = compare(corpus, seed=0, jobs=1)
    assert (result.rounds, result.converged) == (3, False)
    assert compare(["a b"] * 20, seed=0, jobs=1).rounds == 1


def test_later_rounds_stay_under_the_ceiling():
    corpus = read_corpus("example:anbn")
    unit = effort.normal_work(corpus)
    assert effort.Effort(4, (1, 2, 4), 4.5 * unit, 0, 0).rounds_for(corpus) == pytest.approx(
        [1, 2, 1.5]
    )
    assert effort.Effort(4, (1, 2, 4), 1.4 * unit, 0, 0).rounds_for(corpus) == [1]


def test_the_command_keeps_a_run_that_tensorboard_shows(tmp_path, capsys):
    arguments = ["compare", "example:anbn", "--effort=quick", "--json", f"--out={tmp_path}"]
    assert main(arguments) == 0
    printed, run = json.loads(capsys.readouterr().out), read_run(tmp_path)
    assert printed == run.result
    assert printed["verdict"] == "context-free"
    assert printed["seed"] == run.settings["seed"]
    grammar = parse_grammar(run.read_text("context_free.pcfg"))
    assert grammar == parse_grammar(printed["context_free"]["grammar"])
    assert max(len(rule.right) for rule in grammar.rules) == 3

    events = EventAccumulator(str(tmp_path / "tensorboard")).Reload()
    shown = {tag.split("/")[0] for tag in events.Tags()["scalars"] + events.Tags()["tensors"]}
    assert shown >= {"bound", "non_terminals", "rules", "grammar", "log_bayes_factor"}
    assert shown >= {"smc_effective_sample_size", "smc_acceptance"}
    kept = [events.Scalars(f"log_evidence/regular/replicate_{r}")[0].value for r in range(1, 5)]
    assert kept == pytest.approx(printed["regular"]["replicates"], abs=1e-3)

    assert main(arguments) == 2
    assert "already holds" in capsys.readouterr().err
    assert read_run(tmp_path).result == printed


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"estimator": "best"}, "not one of smc"),
        ({"effort": 3}, "not one of quick"),
        ({"seed": 1.5}, "whole number"),
        ({"prior": "rate=40"}, "only the exact estimator"),
        ({"jobs": 0}, "whole number"),
        ({"device": "tpu"}, "not one of auto"),
        ({"estimator": "exact"}, "too large"),
    ],
)
def test_bad_options_are_refused_before_a_folder_is_made(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        compare("example:reber", out=tmp_path / "run", **options)
    assert not (tmp_path / "run").exists()
