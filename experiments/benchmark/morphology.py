"""Time and memory of the morphology commands on the English lexicon, each in a new process.

Ten times the types is ten copies of the lexicon with their stems renamed.
"""

import argparse
import re
from pathlib import Path
from tempfile import TemporaryDirectory

from experiments.benchmark.timing import run_python
from experiments.reference import header, row, shared
from grammarnn import read_trees
from grammarnn.corpora.trees import format_tree

#: The time from reading the trees to a first seating of every word, and its joint score.
FIRST_PASS = """
import sys, numpy, grammarnn
from grammarnn.models.morphology import chain, forest, prior
bank = forest.Bank(grammarnn.read_trees(sys.argv[1]))
state = chain.Chain(bank, prior.MorphologyPrior(), numpy.random.default_rng(0))
state.extend(len(bank.trees))
print(f"log joint {state.log_joint():,.0f}")
"""


def scaled(english: Path, folder: Path) -> tuple[Path, Path]:
    """Files with ten times the types, and with a hundred times the tokens."""
    rows = [(count, format_tree(tree)) for tree, count in read_trees(english).counts.items()]
    stem = re.compile(r"(\(\S+ [^\s()]+)\)")
    copies = ((n, stem.sub(rf"\g<1>{copy})", tree)) for copy in range(10) for n, tree in rows)
    types, tokens = folder / "types.tsv", folder / "tokens.tsv"
    for file, found in ((types, copies), (tokens, ((100 * n, tree) for n, tree in rows))):
        file.write_text("".join(f"{n}\t{tree}\n" for n, tree in found), encoding="utf-8")
    return types, tokens


def run(options: argparse.Namespace) -> None:
    english = shared() / "data/morphology/english-derivations.tsv"

    def fit(trees: object, *flags: str) -> list[str]:
        return ["-m", "grammarnn", "morphology", str(trees), "--seed", "0", "--json", *flags]

    with TemporaryDirectory() as name:
        types, tokens = scaled(english, Path(name))
        kept = str(Path(name, "run"))
        rows = {
            "FG, example": fit("example:lexicon"),
            "FG, English": fit(english),
            "FG, first pass": ["-c", FIRST_PASS, str(english)],
            "FG, variational": fit(english, "--inference", "variational"),
            "FG, 100 x tokens": fit(tokens),
            "FG, 10 x types": fit(types),
            "kept: all five, held out": fit(english, "--model", "all", "--held-out", "--out", kept),
            "kept: score English": ["-m", "grammarnn", "score", kept, str(english)],
        }
        run_python(*fit("example:lexicon", "--effort", "quick"))  # compiles
        header("Run", "Seconds", "CPU s", "GB")
        for title, arguments in rows.items():
            if options.only in title.partition(":")[0]:
                output, cost = run_python(*arguments)
                row(f"{title}: {output.decode().strip()}" if "-c" in arguments else title, *cost)
