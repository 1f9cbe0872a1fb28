"""Each experiment at its quick setting: its tables, figures and TensorBoard events."""

import csv
from xml.etree import ElementTree

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from experiments import estimators, exact_values, languages, prior_study, sample_size, sandwich
from grammarnn.workflows.effort import EFFORTS


@pytest.fixture(autouse=True)
def less_work(monkeypatch):
    """These corpora are so small that a sixth of the quick effort does."""
    monkeypatch.setitem(EFFORTS, "quick", EFFORTS["quick"]._replace(replicates=2, rounds=(0.1,)))


def run(module, folder, figures, *options):
    """Its tables by name, once its figures and events have been checked."""
    module.main(["--quick", "--jobs", "1", "--out", str(folder), *options])
    events = EventAccumulator(str(folder / "tensorboard")).Reload()
    assert {tag.split("/")[0] for tag in events.Tags()["scalars"]} == set(figures)
    for name in figures:
        assert ElementTree.parse(folder / f"{name}.svg").findall(".//{*}use")
    texts = {path.stem: path.read_text(encoding="utf-8") for path in folder.glob("*.tsv")}
    return {
        name: list(csv.DictReader(text.splitlines(), delimiter="\t"))
        for name, text in texts.items()
    }


def test_the_prior_study(tmp_path):
    figures = ["mean_length", "median_length", "extinction", "mean_arity"]
    tables = run(prior_study, tmp_path, figures)
    assert len(tables["prior"]) == 54
    for row in tables["prior"]:
        assert float(row["simulated mean"]) == pytest.approx(float(row["mean length"]), rel=0.25)
    assert float(tables["agreement"][0]["least p-value x grammars"]) > 0.01
    assert 6 < float(tables["posterior"][1]["mean length"]) < 10


def test_the_sandwich(tmp_path):
    (row,) = run(sandwich, tmp_path, ["sandwich"])["sandwich"]
    assert abs(float(row["gap"])) < 2
    assert abs(float(row["outside by"])) < 1


def test_the_estimators(tmp_path):
    tables = run(estimators, tmp_path, ["error_by_particles", "error_by_time", "truncation"])
    tiny = [row for row in tables["errors"] if "tiny" in row["case"] and row["particles"] == "32"]
    assert len(tiny) == 5 + 5 + 4
    for row in tiny:
        if row["estimator"] in ("ELBO", "iwelbo"):
            assert float(row["mean error"]) < 0.5
        else:
            assert float(row["r.m.s. error"]) < 1.5
    (loss,) = tables["fragment_truncation"][0].values()
    (bound,) = (row for row in tiny if "fragment" in row["case"] and row["estimator"] == "iwelbo")
    assert float(bound["mean error"]) == pytest.approx(float(loss), abs=0.3)
    few, many = tables["truncation"][:2]
    assert float(few["mass left out"]) > float(many["mass left out"])


def test_the_exact_values(tmp_path, shared):
    (row,) = run(exact_values, tmp_path, ["errors"])["ranges"]
    assert -1e-6 < float(row["least error"]) <= float(row["greatest error"]) < 1e-6


def test_the_languages(tmp_path):
    tables = run(languages, tmp_path, ["samples"])
    assert float(tables["languages"][0]["least: regular, over floor"]) > -0.5
    assert [abs(float(row["no anchor, less smc"])) < 1 for row in tables["from_above"]] == [1, 1]


def test_the_sample_size_study_and_that_its_folder_is_not_overwritten(tmp_path, capsys):
    (row,) = run(sample_size, tmp_path, ["sample_size"])["sample_size"]
    assert row["verdict"] == "context-free"
    with pytest.raises(SystemExit, match="2"):
        sample_size.main(["--quick", "--out", str(tmp_path)])
    assert "already holds" in capsys.readouterr().err
