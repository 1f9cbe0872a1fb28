"""Wall-clock time, CPU time and peak memory of the morphology commands, each in a new process.

GRAMMARNN_SHARED names the folder of outside data. Ten times the types is ten copies of the English
lexicon with their stems renamed. A first run, which is not timed, compiles the kernels.

    python -m experiments.morphology_benchmark [--only WORD]
"""

import argparse
import os
import re
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from experiments.reference import shared
from grammarnn import read_trees
from grammarnn.corpora.trees import format_tree

#: The time from reading the trees to a first seating of every word, and its joint score.
FIRST_PASS = """
import sys, numpy, grammarnn
from grammarnn.models.morphology import chain, forest, prior
bank = forest.Bank(grammarnn.read_trees(sys.argv[1]))
state = chain.Chain(bank, prior.MorphologyPrior(), numpy.random.default_rng(0))
state.extend(len(bank.trees))
print(f"log joint after one pass: {state.log_joint():,.0f}", file=sys.stderr)
"""


def measure(arguments: list[str]) -> str:
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, *arguments], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise SystemExit(f"failed: {arguments}")
    seconds, cpu = time.perf_counter() - start, usage.ru_utime + usage.ru_stime
    return f"{seconds:6.1f} s  {cpu:6.1f} s of CPU  {usage.ru_maxrss / 1024:6.0f} MB"


def scaled(english: Path, folder: Path) -> tuple[Path, Path]:
    """Files with ten times the types, and with a hundred times the tokens."""
    rows = [(count, format_tree(tree)) for tree, count in read_trees(english).counts.items()]
    stem = re.compile(r"(\(\S+ [^\s()]+)\)")
    copies = ((n, stem.sub(rf"\g<1>{copy})", tree)) for copy in range(10) for n, tree in rows)
    types, tokens = folder / "types.tsv", folder / "tokens.tsv"
    for file, found in ((types, copies), (tokens, ((100 * n, tree) for n, tree in rows))):
        file.write_text("".join(f"{n}\t{tree}\n" for n, tree in found), encoding="utf-8")
    return types, tokens


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="run the rows whose name has this in it")
    only = parser.parse_args().only
    english = shared() / "data/morphology/english-derivations.tsv"

    def fit(trees: object, *options: str) -> list[str]:
        return ["-m", "grammarnn", "morphology", str(trees), "--seed", "0", "--json", *options]

    with TemporaryDirectory() as name:
        types, tokens = scaled(english, Path(name))
        run = str(Path(name, "run"))
        rows = {
            "FG, example": fit("example:lexicon"),
            "FG, English": fit(english),
            "FG, first pass": ["-c", FIRST_PASS, str(english)],
            "FG, variational": fit(english, "--inference", "variational"),
            "FG, 100 x tokens": fit(tokens),
            "FG, 10 x types": fit(types),
            "kept: all five, held out": fit(english, "--model", "all", "--held-out", "--out", run),
            "kept: score English": ["-m", "grammarnn", "score", run, str(english)],
        }
        measure(fit("example:lexicon", "--effort", "quick"))
        for title, arguments in rows.items():
            if only in title.partition(":")[0]:
                print(f"{title:26}{measure(arguments)}", flush=True)


if __name__ == "__main__":
    main()
