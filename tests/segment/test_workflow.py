"""`segment` and `score`, as a user calls them."""

import json
import math
import subprocess
import sys
import unicodedata

import numpy as np
import pytest

from grammarnn import InputError, InputWarning, score, segment
from grammarnn.cli import main
from grammarnn.workflows import jobs
from grammarnn.workflows.monitor import Monitor
from grammarnn.workflows.segmentation.settings import Schedule

WORDS = ["tʰupirõ", "gola", "bid(#ku", "mes", "fanze", "wiv"]
QUICK = {"sweeps": 30, "chains": 2, "seed": 1, "jobs": 1}


@pytest.fixture(scope="module")
def gold():
    rng = np.random.default_rng(0)
    return [" ".join(rng.choice(WORDS, rng.integers(1, 5))) for _ in range(150)]


@pytest.fixture(scope="module")
def text(gold):
    return [line.replace(" ", "") for line in gold]


@pytest.fixture(scope="module")
def kept(tmp_path_factory, text, gold):
    folder = tmp_path_factory.mktemp("kept") / "run"
    held_out = ["golawiv", "", "mesЖmes"]
    options = {"gold": gold, "held_out": held_out, "parses": 2, "out": folder, **QUICK}
    return folder, segment([*text, ""], "colloc", **options)


def test_the_command_prints_every_line_as_it_was_spelled(tmp_path, capsys, text, gold):
    spelled = [
        "",
        *(unicodedata.normalize("NFD" if n % 2 else "NFC", x) for n, x in enumerate(text)),
        "",
    ]
    (file := tmp_path / "text").write_text("\r\n".join(spelled) + "\r\n", "utf-16", newline="")
    command = ["segment", str(file), "--grammar", "colloc3syll", "--vowels", "aeiou"]
    assert main([*command, "--sweeps", "30", "--chains", "3", "--seed", "1"]) == 0
    printed = capsys.readouterr().out.split("\n")[:-1]
    assert [line.replace(" ", "") for line in printed] == spelled
    assert (
        np.mean(
            [unicodedata.normalize("NFC", a) == b for a, b in zip(printed[1:-1], gold, strict=True)]
        )
        > 0.5
    )


def test_a_kept_run(kept, text):
    folder, result = kept
    assert result.gold.token.f1 > 0.9
    assert json.loads((folder / "result.json").read_text("utf-8"))["lines"] == result.lines
    assert (folder / "report.txt").read_text("utf-8").split("\n")[:-1] == result.lines
    samples = (folder / "parses.txt").read_text("utf-8").split("\n\n")[:-1]
    assert [len(sample.split("\n")) for sample in samples] == [len(text) + 1] * 4
    assert samples[0].startswith("(Collocs (Colloc#")
    assert "(Phoneme Ж)" in (folder / "held_out_parses.txt").read_text("utf-8")
    assert len((folder / "trace.tsv").read_text().splitlines()) == 1 + 2 * 30
    assert result.held_out.lines == ["gola wiv", "", "mes Ж mes"]


def test_a_kept_model_segments_and_scores_new_text(kept):
    folder, result = kept
    new = ["golawiv", "", "mesЖmes", "viwalog"]
    assert segment(new[:3], model=folder).lines == result.held_out.lines
    scores = score(folder, new)
    assert [item.note for item in scores] == [None, "an empty line", "unseen: Ж", None]
    values = [item.log_probability for item in scores]
    assert values[0] > values[3] + 10 > -math.inf
    assert values[0:3:2] == pytest.approx(result.held_out.log_probabilities[::2])


def test_a_score_is_the_predictive_probability():
    """With a = 0 and one symbol a word, the seating does not matter."""
    grammar = "1 1 S --> W\n3 1 S --> W S\n1 0 2 W --> a\n3 W --> b"
    result = segment(["aab", "a"], grammar, prior="rules=fixed", **QUICK)
    a, b = (3 + 2 / 4) / 6, (1 + 2 * 3 / 4) / 6
    assert score(result, ["ab"])[0].log_probability == pytest.approx(math.log(3 / 16 * a * b))


def test_counts_are_repeated_lines():
    counts = {"golames": 3, "mes": 7, "gola": 1, "wivmes": 0}
    repeated = [word for word, count in counts.items() for _ in range(count)]
    for weighing, customers in (("tokens", 11), ("log", 6), ("types", 3)):
        listed, written = (
            segment(
                given,
                "W --> Cs\n1 1 Cs --> C\n1 1 Cs --> C Cs\n"
                + "\n".join(f"1 1 C --> {c}" for c in "golameswiv"),
                counts=weighing,
                **QUICK,
            )
            for given in (counts, repeated)
        )
        assert listed.diagnostics == written.diagnostics
        assert listed.diagnostics["categories"]["W"]["customers"] == customers
        assert len(listed.lines) == 4


def test_supervision_decides_what_the_text_leaves_open():
    words, options = ["abcdefgh"], QUICK | {"sweeps": 100, "prior": "a=0,b=0.1"}
    assert segment(words, "unigram", **options).lines == words
    assert segment(words, "unigram", known=["abc", "defgh"], **options).lines == ["abc defgh"]
    examples = ["defgh abc", "abc abc", "xy z"]
    result = segment([words[0], "xyz"], "colloc", segmented=examples, **options)
    assert result.lines == ["abc defgh", "xy z"]
    known = ["abc-", "Stem\tdefgh", "Stem\tijklm"]
    assert (
        segment(["abcdefgh", "abcijklm"], "morphs", known=known, **options).lines[0] == "abc defgh"
    )


def test_a_line_of_a_thousand_symbols_is_learned_from():
    rng = np.random.default_rng(2)
    gold = [" ".join(rng.choice(WORDS, 220))]
    result = segment([gold[0].replace(" ", "")], "unigram", gold=gold, **QUICK | {"sweeps": 100})
    assert len(result.boundaries[0]) > 1000
    assert result.gold.boundary.f1 > 0.8


def test_tokens_and_lines_without_a_vowel():
    lines = ["HH M", "SH IY", "IY SH IY"]
    result = segment(lines, "colloc3syll", tokens=True, vowels="IY,AA", joiner="_", **QUICK)
    assert result.lines[:2] == ["HH_M", "SH_IY"]


def test_cores_slices_and_interruptions_change_nothing(tmp_path, monkeypatch, text):
    options = QUICK | {"parses": 12, "out": tmp_path / "whole"}
    whole = segment(text, "colloc", **options)
    options |= {"out": tmp_path / "parts", "jobs": 2}
    monkeypatch.setattr(jobs, "SLICE_SECONDS", (0.0, 0.0))
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        steps = iter(range(3))

        def stop(*_):
            if next(steps, None) is None:
                raise KeyboardInterrupt

        patch.setattr(Monitor, "advance", stop)
        segment(text, "colloc", **options)
    assert segment(text, "colloc", resume=True, **options).to_json() == whole.to_json()
    for name in ("parses.txt", "trace.tsv"):
        assert (tmp_path / "parts" / name).read_bytes() == (tmp_path / "whole" / name).read_bytes()


def test_annealing_follows_py_cfg():
    schedule = Schedule.of(10, anneal=8, anneal_to=2, anneal_sweeps=3)
    assert list(map(schedule.temperature, range(4))) == pytest.approx([8, 4, 2, 2])


def test_the_warm_up_ends_before_the_votes_and_can_be_left_out():
    for sweeps in (1, 14, 40, 150):
        schedule = Schedule.of(sweeps)
        plans = {schedule.plan(sweep) for sweep in range(schedule.burn_in, sweeps)}
        assert plans == {Schedule.of(150, warm_up=0).plan(0)} == {(1, True, False, True)}
    assert sum(schedule.plan(sweep).reseeds for sweep in range(150)) == 3


BRACKETS = "1 1 S --> ( S )\n1 1 S --> S S\nS --> a b"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"text": ["ab", "(ax)"]}, "item 2: the grammar cannot derive it: symbol 3, 'x', is in no"),
        ({"text": ["(ab))ab"]}, r"symbol 5, '\)', cannot follow '\(ab\)'"),
        ({"text": ["((ab)"]}, r"a line cannot end with symbol 5, '\)'"),
        ({"grammar": "colloc3syll"}, "needs --vowels"),
        ({"grammar": "colloc3syll", "vowels": "ou"}, "none of the vowels"),
        ({"text": ["ab" * 1001]}, "item 1: past the limit of 2,000 symbols"),
        ({"text": ["the dogs"], "grammar": "morphs"}, "item 1: several words; write one a line"),
        ({"grammar": "bigram"}, "neither a file nor one of"),
        ({"grammar": None}, "give --grammar"),
        ({"vowels": "a"}, "--vowels does not apply"),
        ({"units": "Word"}, "the unit 'Word' is not one of S"),
        ({"gold": ["a c"]}, "gold, item 1: 'ac' is not a line of the text"),
        ({"known": ["-b"]}, "'Suffix' is not one of this grammar's units"),
        ({"prior": "a=2"}, "a must be from 0 to 1"),
        ({"sweeps": 5, "burn_in": 5}, "burn_in must be"),
        ({"text": {"ab": 10**9}}, "give --counts log"),
        ({"inference": "variational", "anneal": 2}, "--anneal does not apply"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(InputError, match=message):
        segment(**{"text": ["ab"], "grammar": BRACKETS} | options)


def test_a_new_line_that_cannot_be_derived_is_left_whole():
    result = segment(["ab", "(ab)ab"], BRACKETS, **QUICK)
    with pytest.warns(InputWarning, match="item 2 was left whole, as the grammar cannot derive"):
        applied = segment(["ab", "ba"], model=result)
    assert (applied.lines[1], applied.log_probabilities[1]) == ("ba", -math.inf)


def test_an_impossible_line_is_refused_before_anything_is_compiled(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    (file := tmp_path / "text").write_text("ab\nba\n")
    command = [sys.executable, "-X", "importtime", "-m", "grammarnn", "segment", file]
    done = subprocess.run([*command, "--grammar", BRACKETS], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (2, "")
    assert (
        f"{file}, line 2: the grammar cannot derive it: symbol 1, 'b', cannot begin" in done.stderr
    )
    assert "torch" not in {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert not list(tmp_path.rglob("*.nbc"))


def test_morphs_beats_morfessor_on_mayo(shared):
    data = shared / "data/segmentation"
    options = QUICK | {"gold": data / "mayo.gold.tsv", "sweeps": 150, "chains": 1}
    assert segment(data / "mayo.train.txt", "morphs", **options).gold.boundary.f1 > 0.68
