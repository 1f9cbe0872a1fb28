"""The accuracy of `segment` with its default settings, beside splitting everywhere.

GRAMMARNN_SHARED names the folder of outside data.

    python -m experiments.segmentation [--only TASK,...] [--seed N] [--inference variational]
"""

import json
from argparse import ArgumentParser
from collections.abc import Sequence

from experiments.benchmark.timing import run_command
from experiments.reference import header, row, shared
from grammarnn.cli.options import add_seed

VOWELS = "#%&()*3679AEILMOQRUaeiou~"  # of the Brent corpus, with its syllabic consonants
TASKS = ("unigram", "colloc", "colloc3syll", "mayo", "nahuatl", "czech")


def arguments(task: str) -> list[object]:
    data = shared() / "data/segmentation"
    if (words := data / f"{task}.train.txt").exists():
        return [words, "--grammar", "morphs", "--gold", data / f"{task}.gold.tsv"]
    text = data / "br-phono.txt"  # whose spaces `segment` removes
    return [text, "--grammar", task, "--gold", text, *["--vowels", VOWELS] * ("syll" in task)]


def main(argv: Sequence[str] | None = None) -> None:
    parser = ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--only", default=",".join(TASKS), metavar="TASK,...")
    add_seed(parser, 1)
    options, passed_on = parser.parse_known_args(argv)
    kinds = "token", "boundary", "lexicon"
    header("Task", "Sweeps", *(f"{kind} F1 (everywhere)" for kind in kinds), "CPU s", "s", "GB")
    for task in options.only.split(","):
        given = *arguments(task), "--seed", options.seed, "--json", *passed_on
        printed, cost = run_command("segment", *given)
        result = json.loads(printed)
        gold, baseline = result["gold"], result["gold"]["split_everywhere"]
        scores = (f"{100 * gold[k]['f1']:.1f} ({100 * baseline[k]['f1']:.1f})" for k in kinds)
        times = round(cost.processor_seconds), round(cost.seconds)
        row(task, result["settings"]["sweeps"], *scores, *times, cost.gigabytes)


if __name__ == "__main__":
    main()
