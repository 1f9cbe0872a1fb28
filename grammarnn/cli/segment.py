"""Divide raw text into words or morphs, with an adaptor grammar.

Prints each line of the text with spaces between its segments.
"""

from argparse import ArgumentParser, Namespace

from grammarnn.cli import options
from grammarnn.workflows.segmentation.settings import CHAINS, COUNTS, INFERENCES
lazy from grammarnn.workflows.segment import segment


def configure(parser: ArgumentParser) -> None:
    add, whole = parser.add_argument, options.whole_number
    add("text", metavar="TEXT", help="an utterance or a word a line, or words with counts")
    add("--grammar", metavar="NAME", help="unigram, colloc, colloc3syll, morphs, or a py-cfg file")
    add("--model", metavar="RUN", help="use the model that --out kept, in place of a grammar")
    add("--vowels", metavar="SYMBOLS", help="the syllables' nuclei for colloc3syll, such as aeiou")
    add("--units", metavar="NAME,...", help="the non-terminals whose edges are boundaries")
    add("--gold", metavar="FILE", help="score the result against these segmented lines")
    add("--held-out", metavar="FILE", help="also segment and score these lines, without learning")
    add("--known", metavar="FILE", help="supervision: known words or morphs, as dog, un- or -ness")
    add("--segmented", metavar="FILE", help="supervision: lines that are segmented already")

    add = parser.add_argument_group("reading and writing").add_argument
    add(
        "--tokens",
        action="store_true",
        help="symbols are separated by spaces (default: characters)",
    )
    add("--joiner", metavar="TEXT", help="what is written between the symbols of a segment")
    add(
        "--format", type=str.lower, choices=("text", "counts"), help="if the content leaves it open"
    )
    add(
        "--counts",
        type=str.lower,
        choices=COUNTS,
        help="how repeated lines and counts weigh (default: types for morphs, otherwise tokens)",
    )
    add("--threshold", type=float, default=0.5, metavar="P", help="the votes that a boundary needs")
    add("--parses", type=whole(0), metavar="N", help="keep each chain's last N parses (default: 1)")
    add("--compact", action="store_true", help="leave unadapted nodes out of the parses")

    add = parser.add_argument_group("fitting").add_argument
    add(
        "--sweeps",
        type=whole(1),
        metavar="N",
        help="of each chain (default: 100 to 1,000, by size)",
    )
    add("--chains", type=whole(1), metavar="N", help=f"default: {CHAINS}")
    add("--burn-in", type=whole(0), metavar="N", help="sweeps without a vote (default: 60%%)")
    add("--warm-up", type=whole(0), metavar="N", help="of those, for a search (default: up to 90)")
    add(
        "--prior",
        action="append",
        metavar="K=V,...",
        help="a and b, each a number or 'infer'; alpha (1) and beta (1) of a's Beta prior; shape "
        "(0.01) and scale (100) of b's Gamma prior; theta (1); rules, 'infer' or 'fixed'",
    )
    add("--label-sweeps", type=whole(0), metavar="N", help="resample cached trees only this long")
    add("--anneal", type=float, metavar="T", help="the first temperature (default: the last)")
    add("--anneal-to", type=float, metavar="T", help="the last temperature (default: 1)")
    add("--anneal-sweeps", type=whole(1), metavar="N", help="from one to the other (default: half)")
    add("--inference", type=str.lower, choices=INFERENCES, help="default: sampler")
    options.add_seed(parser)
    options.add_device(parser)
    options.add_run_folder(parser)
    options.add_jobs(parser)


def run(arguments: Namespace) -> object:
    given = {name: value for name, value in vars(arguments).items() if name not in ("json", "run")}
    given["prior"] = arguments.prior and ",".join(arguments.prior)
    return segment(**given)
