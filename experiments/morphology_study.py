"""The study of docs/morphology.md: all five models on English and German, and the past tense.

GRAMMARNN_SHARED names the folder of outside data. Its trees are model-labelled, and are not the
CELEX trees behind the published figures, so those are for orientation and not a target.

    python -m experiments.morphology_study [PART ...] [--out DIR]
"""

import argparse
import csv
import math
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from experiments.reference import shared
from grammarnn import morphology
from grammarnn.workflows.productivity.predictions import rank_correlation
from grammarnn.workflows.productivity.report import text_table
from grammarnn.workflows.productivity.results import Morphology

#: O'Donnell's correlations on CELEX: with Hay and Baayen's P and P*, and with mean rank.
SLIDES = {
    "fg": (0.907, 0.662, 0.568),
    "mdpcfg": (-0.0003, 0.480, 0.275),
    "mag": (0.692, 0.568, 0.424),
    "dop1": (0.346, 0.402, 0.452),
    "gdmn": (0.143, 0.500, 0.431),
}
HIS_NAMES = {"fg": "FG", "mag": "AG", "mdpcfg": "MDPCFG"}

Run = Callable[..., Morphology]


def data(name: str) -> Path:
    return shared() / "data" / "morphology" / f"{name}.tsv"


def table(title: str, rows: list[dict[str, Any]]) -> str:
    return text_table(rows, list(rows[0]), title)


def by_frame(result: Morphology) -> list[dict[str, Any]]:
    rows = []
    for name, model in result.models.items():
        used = [affix for affix in model.affixes if affix.kind == "suffix" and affix.hapaxes]
        frames, hapaxes = [a.frame for a in used], [a.hapaxes for a in used]
        shares, rates = (
            [a.frame * a.p / a.p_star for a in used],
            [a.hapaxes / a.tokens for a in used],
        )
        best = sorted(model.affixes, key=lambda affix: -affix.frame)[:6]
        rows.append(
            {
                "model": name,
                "p": rank_correlation(shares, rates),
                "p_star": rank_correlation(frames, hapaxes),
                "top_six": " ".join(affix.affix for affix in best),
            }
        )
    return rows


def overview(result: Morphology) -> Iterator[str]:
    rows = [
        {"model": name, **model.correlations, "ordering": model.ordering["spearman"]}
        | {"ordering_on_novel_stems": model.ordering["novel_spearman"]}
        | {"slides": SLIDES[name], "top_five": " ".join(a.affix for a in model.affixes[:5])}
        for name, model in result.models.items()
    ]
    yield table("Spearman correlations with Baayen's P and P*, and with mean rank", rows)
    yield table(
        "The same with `frame`, which weighs a novel stem alike in all categories", by_frame(result)
    )
    assert result.held_out is not None
    rows = [
        {"model": name} | {key: value and f"{value:.4f}" for key, value in scores.items()}
        for name, scores in result.held_out["scores"].items()
    ]
    for row, name in zip(rows, result.held_out["scores"], strict=True):
        row["predicted"] = round(sum(affix[name] for affix in result.held_out["affixes"]))
    observed = sum(affix["observed"] for affix in result.held_out["affixes"])
    sizes = {key: value for key, value in result.held_out.items() if isinstance(value, int)}
    yield table(f"From a tenth: {sizes}; {observed} new words with a known affix", rows)


def against_reference(result: Morphology) -> str:
    with data("reference-odonnell-suffix-scores").open(encoding="utf-8") as file:
        reference = {row["suffix"]: row for row in csv.DictReader(file, delimiter="\t")}
    rows = []
    for name, his in HIS_NAMES.items():
        both = [a for a in result.models[name].affixes if a.affix in reference and a.tokens]
        wug, anywhere = (
            [float(reference[a.affix][f"{his}_{stem}"]) for a in both] for stem in ("wug", "any")
        )
        ratio = [round(first - second, 6) for first, second in zip(wug, anywhere, strict=True)]
        row = {
            "model": name,
            "suffixes": len(both),
            "p": rank_correlation([a.p for a in both], ratio),
            "p_star": rank_correlation([a.p_star for a in both], wug),
            "frame": rank_correlation([a.frame for a in both], wug),
            "any_stem": rank_correlation([math.log(a.p_star / a.p) for a in both], anywhere),
        }
        rows.append(row)
    return table("Spearman correlations with O'Donnell's own suffix scores", rows)


def english(run: Run) -> Iterator[str]:
    options = {"model": "all", "held_out": True, "rivals": "ness,ity", "after": "ive,able"}
    result = run("english-derivations", "english", **options)
    yield from overview(result)
    yield against_reference(result)
    rows = []
    for name, model in result.models.items():
        p = {affix.affix: affix.p for affix in model.affixes}
        rows.append({"model": name} | {s: p[f"{s}:Adj>N"] for s in ("-ness", "-ity", "-th")})
    yield table("P", rows)
    rows = [{"model": name} | row for name, m in result.models.items() for row in m.competition]
    yield table("Log odds of -ness over -ity on a novel stem", rows)


def german(run: Run) -> Iterator[str]:
    yield from overview(run("german-derivations", "german", model="all", held_out=True))


def past_tense(run: Run) -> Iterator[str]:
    result = run("english-past-tense", "past-tense", model="all")
    rows = [
        {"model": name} | row
        for name, model in result.models.items()
        for row in model.wug_test
        if row["affix"].startswith("-ed:")
    ]
    yield table("The probability that a novel verb takes -ed", rows)


def inference(run: Run) -> Iterator[str]:
    rows, fits = [], []
    for method, estimator in (("sampler", "smc"), ("variational", "iwelbo")):
        start = time.perf_counter()
        result = run(
            "english-derivations", method, inference=method, estimator=estimator, held_out=True
        )
        assert result.held_out is not None
        evidence, test = result.model.evidence[estimator], result.held_out["scores"]["fg"]
        fits.append(sorted(result.affixes, key=lambda affix: affix.affix))
        row = {
            "inference": method,
            "held_out": f"{test['log_likelihood']:.5f}",
            "estimator": estimator,
            "log_evidence": "{log_evidence:,.0f} +- {error:.0f}".format_map(evidence),
            "replicates": " ".join(f"{value:,.0f}" for value in evidence["replicates"]),
            "seconds": time.perf_counter() - start,
        }
        rows.append(row)
    yield table("The fragment grammar on English", rows)
    for key in ("p", "p_star"):
        agreement = rank_correlation(*([getattr(affix, key) for affix in fit] for fit in fits))
        yield f"Spearman correlation of their {key} over {len(fits[0])} affixes: {agreement:.4f}"


PARTS = {part.__name__: part for part in (english, german, past_tense, inference)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "parts", nargs="*", metavar="PART", help=f"{', '.join(PARTS)} (default: all)"
    )
    parser.add_argument("--out", type=Path, help="keep each run, with its tables and plots, here")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int)
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"there is no part {min(unknown)}")

    def run(source: str, name: str, **options: Any) -> Morphology:
        out, seed, jobs = arguments.out and arguments.out / name, arguments.seed, arguments.jobs
        return morphology(data(source), out=out, overwrite=True, seed=seed, jobs=jobs, **options)

    for name in arguments.parts or PARTS:
        print(f"# {name}", *PARTS[name](run), sep="\n\n", end="\n\n", flush=True)


if __name__ == "__main__":
    main()
