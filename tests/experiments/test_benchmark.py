"""The benchmark's cases and its timing. No test asserts a speed."""

import pytest

import grammarnn
from experiments.benchmark import commands, scaling
from experiments.benchmark.__main__ import main
from experiments.benchmark.timing import run_command, run_python, seconds
from grammarnn.cli import COMMANDS


def test_every_command_is_timed():
    timed = {make.__name__ for make in commands.CASES} | {w.split()[0] for w, _ in commands.PROMPT}
    assert timed >= set(COMMANDS)


def test_commands_with_no_work_end_as_the_benchmark_expects():
    for line, status in commands.PROMPT:
        assert run_command(*line.split(), status=status)[1].seconds > 0


def test_a_row_times_the_function_and_the_command(capsys):
    main(["commands", "--quick", "--only", "morphynet"])
    name, _, function, command, *_ = capsys.readouterr().out.splitlines()[-1].split(" | ")
    assert name == "| `morphynet`"
    assert min(float(function), float(command)) > 0


@pytest.mark.parametrize("name", scaling.COMMANDS)
def test_scaling_has_as_many_lines_as_it_says(name):
    lines = scaling.COMMANDS[name][0](200)
    assert len(lines) == 200 + (name == "morphology")  # its header


def test_the_generated_table_is_read_whole(tmp_path):
    case = commands.corpus(tmp_path, large=False)
    read = grammarnn.corpus(*case.arguments, **case.options)
    assert (read.tokens, len(set(read.individuals))) == (1000, 20)


def test_the_first_run_counts_only_if_it_is_the_only_one():
    assert seconds(int, iter([0, 1, 1, 4]).__next__) == 3
    assert seconds(int, iter([0, 5]).__next__) == 5


def test_a_command_that_fails_is_not_timed():
    with pytest.raises(SystemExit, match="ended with 1: no"):
        run_python("-c", "raise SystemExit('no')")
