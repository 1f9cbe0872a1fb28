"""`compare` with its defaults on every real corpus: the verdict, what it means, and the rivals."""

from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from experiments.real_corpora import compare_command
from experiments.reference import header, row, shared


def _lead(value: float | None, error: float) -> str:
    return "" if value is None else f"{value:+.0f} ± {error:.0f}"


def _rivals(result: Any) -> list[str]:
    """The best rival, and the evidence and held-out likelihood less the context-free class's."""
    rival = max(result["rivals"], key=lambda rival: rival["log_evidence"])
    held = [model["held_out"] for model in (result["regular"], rival)]
    return [
        rival["description"],
        f"{rival['log_evidence'] - result['context_free']['log_evidence']:+.0f}",
        *(_lead(score["difference"], score["difference_error"]) for score in held),
    ]


def main() -> None:
    folder = shared() / "data" / "sequences"
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("corpora", nargs="*", default=sorted(p.stem for p in folder.glob("*.txt")))
    parser.add_argument("--effort", default="normal")
    parser.add_argument("--out", type=Path, help="keep each corpus's run, and its report, here")
    options, results = parser.parse_args(), {}
    header(
        *("Corpus", "Regular", "Context-free", "Log Bayes factor", "Verdict", "Recursion"),
        *("Embedding", "Stack", "Lead over flat", "Seconds", "CPU s", "GB"),
    )
    for name in options.corpora:
        kept = [f"--out={options.out / name}", "--resume"] if options.out else []
        flags = ["--seed=0", f"--effort={options.effort}", *kept]
        result, cost = compare_command(folder / f"{name}.txt", *flags)
        results[name], nesting = result, result["nesting"]
        row(
            name,
            *(f"{result[side]['log_evidence']:.0f}" for side in ("regular", "context_free")),
            _lead(result["log_bayes_factor"], result["error"]),
            result["verdict"],
            result["recursion"],
            f"{nesting['share']:.0%}",
            f"{nesting['mean_stack_depth']:.1f}",
            _lead(nesting["margin"], nesting["error"]),
            *map(round, cost[:2]),
            cost.gigabytes,
        )
    header("Corpus", "Best rival", "Its evidence", "Held out: regular", "Held out: that rival")
    for name, result in results.items():
        row(name, *_rivals(result))


if __name__ == "__main__":
    main()
