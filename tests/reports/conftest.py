"""Kept runs whose labels would be markup, formulae or missing glyphs to a careless report."""

import csv

import pytest

from grammarnn import calibrate, compare, morphology
from grammarnn.workflows import effort
from grammarnn.workflows.calibration import trials

LABELS = ("<script>", "$x$", 'a"b', "=1+1", "hand clap", "\\alpha", "'\"\\", "さ", "ʃʷ", "&amp;")
ATTACK = "</bdi><script>document.title='run'</script><img src=x onerror=document.title='run'>"


def little_effort(patch):
    patch.setitem(effort.EFFORTS, "quick", effort.Effort(2, (0.03,), 0.0, 0.0, 0.0))
    patch.setattr(trials, "LEAST_SEARCH", 0.03)


@pytest.fixture
def hurried(monkeypatch):
    """A function after whose call quick effort is a token one."""
    return lambda: little_effort(monkeypatch)


@pytest.fixture(scope="session")
def labels():
    return LABELS


@pytest.fixture(scope="session")
def compared(tmp_path_factory):
    """A calibrated comparison of nested pairs around a phrase."""
    folder = tmp_path_factory.mktemp("private")
    bouts = [[LABELS[0]] * n + list(LABELS[2:]) + [LABELS[1]] * n for n in (1, 2, 3, 4, 5, 7) * 4]
    bouts[0] += [ATTACK, "<SCRIPT>", "<i>"]
    with open(folder / "calls.csv", "w", encoding="utf-8", newline="") as file:
        rows = [(k, LABELS[k % 2 * 3], label) for k, bout in enumerate(bouts) for label in bout]
        csv.writer(file).writerows([("bout", "bird", "<b>call"), *rows])
    options, run = {"effort": "quick", "jobs": 1}, folder / "<b>run"
    with pytest.MonkeyPatch.context() as patch:
        little_effort(patch)
        with pytest.MonkeyPatch.context() as unreported:
            unreported.setattr("grammarnn.workflows.report.report", lambda _: None)
            reading = {"label": "<b>call", "group": "bout", "drop": "<i>"}
            compare(folder / "calls.csv", seed=41, out=run, **reading, **options)
        power = {"power": "S -> '<b>' S 'b' [.5] | '<b>' 'b' [.5]", "sizes": [4], "power_sets": 1}
        calibrate(run, sets=1, grid={}, seed=43, **power, **options)
    return run


@pytest.fixture(scope="session")
def analysed(tmp_path_factory):
    suffixes = [label for label in LABELS if " " not in label]
    trees = {
        f"(N (<b> {stem}) {suffix})": count
        for suffix in suffixes
        for stem, count in (("=1+1", 90), ("$y$", 20), ("</svg>", 1))
    }
    trees["(N (<b> (N (<b> x) $x$) -y) <script>)"] = 30
    run = tmp_path_factory.mktemp("morphology")
    morphology(trees, held_out=True, effort="quick", seed=47, jobs=1, out=run)
    return run
