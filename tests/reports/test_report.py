"""`report`: what a page says, and how it is written into a run."""

import html
import json
import re
import shutil
import subprocess
import sys
import tomllib
from importlib import metadata
from pathlib import Path

import pytest

import grammarnn
from grammarnn import calibrate, compare, morphology, report
from grammarnn.cli import main
from grammarnn.reports import content, page
from grammarnn.workflows.run_folder import read_run


def words(run):
    """The page's text, with plain spaces and minus signs."""
    body = (run / "report.html").read_text(encoding="utf-8").partition("<body>")[2]
    text = html.unescape(re.sub("<[^>]*>", " ", body)).replace("\N{MINUS SIGN}", "-")
    return " ".join(text.split())


@pytest.fixture
def copy(compared, tmp_path):
    return shutil.copytree(compared, tmp_path / "copy")


@pytest.fixture
def undrawn(monkeypatch):
    monkeypatch.setattr(page, "draw", lambda _: {})


def edit(run, change):
    result = read_run(run).result
    change(result)
    (run / "result.json").write_text(json.dumps(result))


def test_a_comparison_is_reported_with_its_own_figures(compared):
    run, text = read_run(compared), words(compared)
    result, calibration = run.result, run.read_json("calibration.json")
    factor = result["log_bayes_factor"]
    for wanted in (
        result["meaning"],
        f"Recursion {result['recursion']}",
        f"is {factor:+,.2f} ± {result['error']:,.2f} nats",
        *(f"{rival['log_evidence']:,.1f}" for rival in result["rivals"]),
        "Sequences 24 Different 7 Tokens 370 Types 12 Lengths 10 to 22",
        "<script> 88 $x$ 88",
        "Read calls.csv as",
        "the label '<i>' (calls.csv, line 14)",
        "differ only by case or spacing",
        calibration["meaning"],
        f"p = {calibration['p_value']:.2g}",
    ):
        assert wanted in text
    methods = text.rpartition("Methods")[2]
    for wanted in ("seed 41", "seed 43", f"{factor:+,.2f}", f"NumPy {metadata.version('numpy')}"):
        assert wanted in methods
    assert str(compared.parent) not in text


def test_only_sequences_that_move_the_factor_are_listed(copy, undrawn):
    def change(result):
        for driver in result["drivers"]:
            driver["log_ratio"] = 0.01
        result["drivers"][0]["log_ratio"] = -1.25

    edit(copy, change)
    report(copy)
    first, second, *_ = read_run(copy).result["drivers"]
    assert f"regular -1.25 {first['index'] + 1} {first['count']}" in words(copy)
    assert f"calls.csv, line {first['place'].split()[-1]} " in words(copy)
    assert f"+0.01 {second['index'] + 1} {second['count']}" not in words(copy)


def test_morphology_is_reported_and_rebuilt_to_the_same_bytes(analysed, tmp_path):
    result, text = read_run(analysed).result, words(analysed)
    assert f"Likeliest on a novel stem {result['affixes'][0]['affix']}" in text
    assert f"{result['held_out']['scores']['fg']['log_likelihood']:.3f}" in text
    [low, _], *others = (affix["p_star_interval"] for affix in result["affixes"])
    assert f"overlaps those of {sum(high >= low for _, high in others)} others" in text
    assert "discount 0.5 and concentration 100" in text and "The seed was 47." in text
    bare = shutil.ignore_patterns("*.html", "*.svg", "*.pdf", "*.npz", "*.tsv")
    again = report(shutil.copytree(analysed, tmp_path / analysed.name, ignore=bare))
    assert again.figures
    for file in (again.path, *again.figures):
        assert file.read_bytes() == (analysed / file.name).read_bytes()


def test_a_rival_that_leads_is_pointed_out_and_missing_values_are_no_fault(copy):
    def change(result):
        better = max(result[side]["log_evidence"] for side in ("regular", "context_free"))
        result["rivals"][0]["log_evidence"] = better + 4321
        result["log_bayes_factor"], result["error"] = 9.09, 207.71
        result["held_out"], result["context_free"]["parses"] = None, []
        result["regular"]["lengths"] = {"mean": None, "median": None, "distribution": []}
        result["regular"]["replicates"][0] = result["drivers"][0]["log_ratio"] = None
        for check in result["checks"]:
            check["regular"] = dict.fromkeys(check["regular"])

    edit(copy, change)
    report(copy)
    assert "leads both classes, by 4,321.0 nats: Markov chain of order 0." in words(copy)
    assert "is +9 ± 208 nats" in words(copy)
    assert "None" not in words(copy)


def test_the_smallest_runs_have_reports(tmp_path, hurried):
    hurried()
    options = {"effort": "quick", "seed": 0, "jobs": 1}
    compare(["a"], estimator="exact", prior="m1=2,p=0.5", out=tmp_path / "exact", **options)
    assert "We fixed m1 at 2 and p at 0.5." in words(tmp_path / "exact")
    calibrate(["a b", "a"], sets=1, grid={"m1": [3]}, out=tmp_path / "alone", **options)
    assert "Prior m1=3" in words(tmp_path / "alone")
    morphology({"(N dog)": 2}, model="dop1,mag", out=tmp_path / "stems", **options)
    assert "No affixes" in words(tmp_path / "stems")


def test_other_runs_stand_beside_it_until_they_are_taken_out(compared, copy, undrawn):
    other = shutil.copytree(copy, copy.with_name("other"))
    changed = {"estimator": "filter", "seed": 99, "prior": {"m1": 3.0}, "log_bayes_factor": -777.0}
    edit(other, lambda result: result.update(changed))
    assert main(["report", str(copy), "--beside", str(other)]) == 0
    shutil.rmtree(other)
    report(copy)
    assert re.search("filter, quick effort, seed 99 another prior: m1 = 3 .* -777.00", words(copy))
    assert main(["report", str(copy), "--beside"]) == 0
    assert "seed 99" not in words(copy)


def test_what_cannot_be_reported_is_one_line(compared, copy, analysed, tmp_path, capsys, undrawn):
    def refused(*arguments):
        assert main(["report", *map(str, arguments)]) == 2
        [line] = capsys.readouterr().err.splitlines()
        return line

    assert "not the folder of a finished run" in refused(tmp_path)
    grammarnn.analyze("S -> 'a'", out=tmp_path / "analysis")
    assert "a run of analyze" in refused(tmp_path / "analysis")
    assert "--beside is for compare" in refused(copy, "--beside", analysed)
    assert "beside itself" in refused(copy, "--beside", copy)
    corpus = read_run(copy).read_json("corpus.json")
    (copy / "corpus.json").write_text(json.dumps(corpus | {"sequences": corpus["sequences"][::-1]}))
    assert "its corpus is not that of" in refused(copy, "--beside", compared)
    edit(copy, lambda result: result.pop("nesting"))
    assert "may be damaged" in refused(copy)
    assert (copy / "report.html").read_bytes() == (compared / "report.html").read_bytes()


def test_a_fault_in_drawing_loses_nothing_and_resuming_mends_it(tmp_path, monkeypatch):
    options = {"model": "mdpcfg", "out": tmp_path, "resume": True}
    monkeypatch.setattr(page, "draw", lambda _: 1 / 0)
    with pytest.warns(RuntimeWarning, match="the run is kept.*division by zero"):
        result = morphology({"(N (A a) -x)": 2}, **options)
    assert read_run(tmp_path).result["affixes"][0]["p"] == result.affixes[0].p
    assert not (tmp_path / "report.html").exists()
    monkeypatch.setattr(page, "draw", lambda _: {})
    morphology({"(N (A a) -x)": 2}, **options)
    assert "-x:A>N" in words(tmp_path)


@pytest.mark.parametrize(
    ("paths", "shown"),
    [
        (["/home/me/s/a/1.txt", "/home/me/s/ab/1.txt"], ["a/1.txt", "ab/1.txt"]),
        (["/home/me/1.txt", "/mnt/2.txt", "/3.txt"], ["1.txt", "2.txt", "/3.txt"]),
        (["s/1.txt"], ["s/1.txt"]),
    ],
)
def test_a_page_does_not_say_where_the_files_were(paths, shown):
    reading = {"files": [{"path": path, "format": "text"} for path in paths], "dropped": []}
    read = content.data_as_read(grammarnn.Corpus.of(["a"]), reading).values["reading"]
    assert read["files"] == shown


def test_without_a_folder_nothing_of_the_report_is_imported():
    script = (
        "import sys, grammarnn; grammarnn.compare, grammarnn.calibrate;"
        "grammarnn.morphology(['(N (A a) -x)'], model='mdpcfg');"
        "sys.exit(bool({'matplotlib', 'jinja2', 'grammarnn.reports'} & set(sys.modules)))"
    )
    subprocess.run([sys.executable, "-c", script], check=True, timeout=120)


def test_the_templates_are_package_data():
    root = Path(__file__).parents[2]
    data = tomllib.loads((root / "pyproject.toml").read_text())["tool"]["setuptools"][
        "package-data"
    ]
    packaged = {file for pattern in data["grammarnn"] for file in root.glob(f"grammarnn/{pattern}")}
    assert set() < set(root.glob("grammarnn/reports/templates/**/*")) <= packaged
