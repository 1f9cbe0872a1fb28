"""Time grammarnn, beside whichever of its peers are installed or named."""

import time
import warnings
from argparse import ArgumentParser
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

from experiments.benchmark.timing import cpu_time

PARTS = ("commands", "scaling", "charts", "grammars", "morphology", "segment")


def main(argv: Sequence[str] | None = None) -> None:
    parser = ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("part", nargs="?", choices=PARTS, help="default: all")
    add("--only", default="", metavar="WORD", help="only the rows whose name has this in it")
    add("--quick", action="store_true", help="commands and scaling: small inputs only")
    add("--tn-pcfg", type=Path, metavar="FOLDER", help="charts: a copy of TN-PCFG")
    add("--py-cfg", type=Path, metavar="FILE", help="segment: a py-cfg binary")
    add("--cpu-time", dest="clock", action="store_const", const=cpu_time, default=time.perf_counter)
    options = parser.parse_args(argv)
    with warnings.catch_warnings(action="ignore"):
        for part in [options.part] if options.part else PARTS:
            import_module(f"{__package__}.{part}").run(options)


if __name__ == "__main__":
    main()
