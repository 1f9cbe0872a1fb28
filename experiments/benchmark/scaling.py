"""What ten times the input costs each command that learns, with its default settings."""

from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

from experiments.benchmark import inputs
from experiments.benchmark.timing import Cost, run_command
from experiments.reference import header, row

SMALL, SMALL_QUICK = 1000, 20  # lines


def _strings(count: int) -> list[str]:
    return inputs.sentences(count, 20)


def _trees(count: int) -> list[str]:
    return inputs.trees(inputs.derived_words(3 * count))[: count + 1]


def _words(count: int) -> list[str]:
    return [*map("".join, inputs.derived_words(3 * count))][:count]


#: Each command's input, and the arguments that go before it.
COMMANDS: dict[str, tuple[Callable[[int], list[str]], tuple[str, ...]]] = {
    "compare": (_strings, ()),
    "fit": (_strings, (inputs.PHRASES,)),
    "morphology": (_trees, ()),
    "segment": (_words, ("--grammar=morphs",)),
}


def _cost(name: str, count: int) -> Cost:
    lines, arguments = COMMANDS[name]
    with TemporaryDirectory() as folder:
        path = inputs.write(Path(folder, "input.txt"), lines(count))
        return run_command(name, *arguments, path, "--seed=0")[1]


def run(options: Namespace) -> None:
    count = SMALL_QUICK if options.quick else SMALL
    header("Command", f"{count:,} lines, s", f"{10 * count:,}", "Ratio", "GB", "GB", "Ratio")
    for name in (name for name in COMMANDS if options.only in name):
        _cost(name, SMALL_QUICK)  # which may compile kernels
        small, large = _cost(name, count), _cost(name, 10 * count)
        times, sizes = (small.seconds, large.seconds), (small.gigabytes, large.gigabytes)
        row(f"`{name}`", *times, times[1] / times[0], *sizes, sizes[1] / sizes[0])
