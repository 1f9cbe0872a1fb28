"""Find which affixes are productive, and which combinations are stored.

Fits a fragment grammar, or any of the other models, to words given as trees with counts.
"""

from argparse import ArgumentParser, Namespace

from grammarnn.cli import options
from grammarnn.workflows.productivity.settings import EFFORTS, INFERENCES, MODELS
lazy from grammarnn.workflows.morphology import morphology

_PASSED_ON = (
    *("model", "inference", "estimator", "held_out", "rivals", "after", "generate", "top"),
    *("effort", "seed", "device", "out", "overwrite", "resume", "jobs", "scheduler"),
)


def configure(parser: ArgumentParser) -> None:
    add, whole = parser.add_argument, options.whole_number
    add(
        "trees",
        metavar="TREES",
        help="a table with the columns count and tree, one bare tree a line, or example:lexicon",
    )
    add(
        "--model",
        default="fg",
        metavar="NAME,...",
        help=f"{', '.join(MODELS)}; or all, for the first five (default: fg)",
    )
    add(
        "--inference",
        type=str.lower,
        choices=INFERENCES,
        default="sampler",
        help="how fg and ag are fitted (default: sampler)",
    )
    add("--estimator", metavar="NAME,...", help="add the evidence of fg and ag, by smc or iwelbo")
    add(
        "--prior",
        action="append",
        default=[],
        metavar="K=V,...",
        help="a (0.5) and b (100), each a number or 'infer'; rules (1); stored (50); open (50)",
    )
    add("--held-out", action="store_true", help="also fit on a tenth, and predict the rest")
    add("--rivals", metavar="A,B", help="two competing affixes, as ness,ity or --rivals=-ness,-ity")
    add("--after", metavar="C,...", help="the affixes that the rivals are to follow, as ive,able")
    add("--generate", type=whole(0), default=0, metavar="N", help="draw N words that the data lack")
    add("--top", type=whole(1), default=10, metavar="N", help="rows of each list (default: 10)")
    add("--effort", type=str.lower, choices=list(EFFORTS), default="normal", help="default: normal")
    options.add_seed(parser)
    options.add_device(parser)
    options.add_run_folder(parser)
    options.add_jobs(parser)


def run(arguments: Namespace) -> object:
    given = {name: vars(arguments)[name] for name in _PASSED_ON}
    return morphology(arguments.trees, prior=",".join(arguments.prior), **given)
