"""The command line.

A command is a module of this package, named in `COMMANDS`. Its docstring is its help,
`configure(parser)` adds its arguments, and `run(arguments)` returns a result with `to_json()` and
`__str__`. It imports its workflow lazily, so that help and bad input stay quick.
"""

import argparse
import io
import logging
import os
import sys
import warnings
from collections.abc import Sequence
from contextlib import redirect_stdout
from importlib import import_module, metadata
from typing import Any, NoReturn

from grammarnn.cli.options import add_json
from grammarnn.errors import InputError, InputWarning, RunError
from grammarnn.interrupts import between_kernels
from grammarnn.json_text import to_json_text

COMMANDS = [
    "compare",
    "corpus",
    "calibrate",
    "report",
    "analyze",
    "prob",
    "sample",
    "fit",
    "example",
    "morphology",
    "morphynet",
    "segment",
    "score",
]

STOPPED, BAD_INPUT, INTERRUPTED, BROKEN_PIPE = 1, 2, 130, 141


class Parser(argparse.ArgumentParser):
    """A parser whose usage errors are InputErrors."""

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see '{self.prog} --help')")


def build_parser() -> Parser:
    parser = Parser(prog="grammarnn", description="Bayesian grammar learning.", allow_abbrev=False)
    version = f"grammarnn {metadata.version('grammarnn')}"
    parser.add_argument("--version", action="version", version=version)
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name in COMMANDS:
        module = import_module(f"{__name__}.{name}")
        about = module.__doc__ or ""
        summary = about.partition("\n")[0]
        command = commands.add_parser(name, help=summary, description=about, allow_abbrev=False)
        module.configure(command)
        add_json(command)
        command.set_defaults(run=module.run)
    return parser


def execute(parser: Parser, argv: Sequence[str] | None = None) -> int:
    """Parse the arguments, call their `run`, print its result, and return the exit status."""
    logger, handler = logging.getLogger("grammarnn"), logging.StreamHandler()
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        arguments = parser.parse_args(argv)
        with warnings.catch_warnings(), redirect_stdout(sys.stderr), between_kernels():
            warnings.simplefilter("default", InputWarning)
            warnings.showwarning = _show_warning
            result = arguments.run(arguments)
        text = to_json_text(result.to_json()) if arguments.json else str(result)
        if isinstance(sys.stdout, io.TextIOWrapper):  # what is printed can be read back, as UTF-8
            sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
        print(text, flush=True)
    except InputError as error:
        print(f"grammarnn: error: {error}", file=sys.stderr)
        return BAD_INPUT
    except RunError as error:
        print(f"grammarnn: error: {error}", *_notes(error), sep="; ", file=sys.stderr)
        return STOPPED
    except KeyboardInterrupt as error:
        print("grammarnn: interrupted", *_notes(error), sep="; ", file=sys.stderr)
        return INTERRUPTED
    except BrokenPipeError:
        # Python flushes standard output once more as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return BROKEN_PIPE
    finally:
        logger.removeHandler(handler)
    return 0


def _notes(error: BaseException) -> list[str]:
    return getattr(error, "__notes__", [])


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    print(f"grammarnn: warning: {message}", file=sys.stderr)


def main(argv: Sequence[str] | None = None) -> int:
    return execute(build_parser(), argv)
