"""One chain of `segment` beside py-cfg, on one core, with the same grammar, text and priors.

py-cfg runs for a few sweeps, and its last joint log probability is the target. Times are CPU time.
"""

import subprocess
import time
from argparse import Namespace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from experiments.benchmark.timing import run_command
from experiments.reference import header, row, shared
from grammarnn.corpora.raw_text import read_text
from grammarnn.models.adaptor.extension import choose_units
from grammarnn.models.adaptor.model import build_model
from grammarnn.models.adaptor.prior import AdaptorPrior
from grammarnn.workflows.segmentation import fitting
from grammarnn.workflows.segmentation.grammar import read_written
from grammarnn.workflows.segmentation.problem import pose
from grammarnn.workflows.segmentation.settings import Schedule, default_sweeps

#: py-cfg's sweeps for each row.
SWEEPS = {"unigram": 40, "colloc": 30, "colloc3syll": 6, "mayo": 100, "nahuatl": 100}
FLAGS = ["-D", "-E", "-R", "-1", "-e", "1", "-f", "1", "-g", "100", "-h", "0.01", "-r", "1"]


def write_task(name: str, grammar: Path, text: Path) -> None:
    data = shared() / "data/segmentation"
    if (words := data / f"{name}.train.txt").exists():
        lines = words.read_text("utf-8").split()
        rules = (data / "morphs-without-alphabet.lt").read_text("utf-8")
        rules += "".join(f"1 1 Char --> {symbol}\n" for symbol in sorted({*"".join(lines)}))
        strings = [["^^^", *line, "$$$"] for line in lines]
    else:
        rules = (data / f"brent-{name}.lt").read_text("utf-8")
        lines = (data / "br-phono.txt").read_text("utf-8").splitlines()
        strings = [list(line.replace(" ", "")) for line in lines]
    grammar.write_text(rules, "utf-8")
    text.write_text("".join(" ".join(string) + "\n" for string in strings), "utf-8")


def peer(binary: Path, grammar: Path, text: Path, sweeps: int) -> tuple[float, float, float]:
    """Seconds a sweep in the second half of the run, seconds in all, and the last log joint."""
    trace = grammar.with_name("trace")
    with open(text, "rb") as stream:
        command = [str(binary.resolve()), *FLAGS, "-n", str(sweeps), "-F", str(trace), str(grammar)]
        subprocess.run(command, stdin=stream, check=True, capture_output=True)
    lines = [line.lstrip("# ").split() for line in trace.read_text("utf-8").splitlines()]
    names = next(line for line in lines if line[:1] == ["It"])
    rows = [dict(zip(names, line, strict=False)) for line in lines[lines.index(names) + 1 :]]
    times = [float(each["Time"]) for each in rows]
    joint = -float(rows[-1].get("-logPcorpus") or rows[-1]["-logP"])  # versions differ
    return float(np.median(np.diff(times[len(times) // 2 :]))), times[-1], joint


def own(grammar: Path, text: Path, sweeps: int, target: float) -> tuple[float, float]:
    """On the default schedule: seconds a sweep, and seconds until the joint passes the target."""
    fitting.exercise_kernels()
    begun, rules = time.process_time(), read_written(grammar)
    model = build_model(rules, AdaptorPrior(), choose_units(rules))
    problem = pose(model, read_text(text, tokens=True), "tokens", (), ())
    schedule = Schedule.of(default_sweeps(problem.symbols, len(model.relabelled)))
    state, rng, times, reached = None, np.random.default_rng(1), [], np.inf
    for step in range(schedule.sweeps // fitting.STEP):
        state, reports = fitting.advance(state, step, problem, schedule, rng)
        times.append(time.process_time() - begun)
        if reports[-1][0] >= target:
            reached = min(reached, times[-1])
        if reached < np.inf and step * fitting.STEP >= max(sweeps, schedule.warm_up):
            break
    return float(np.median(np.diff(times[len(times) // 2 :]))) / fitting.STEP, reached


def run(options: Namespace) -> None:
    header(
        *("Task", "ms a sweep", "py-cfg", "Ratio"),
        *("py-cfg's sweeps", "Its log joint", "Its seconds", "Our seconds", "Ratio"),
    )
    with TemporaryDirectory() as folder:
        grammar, text = Path(folder, "grammar.lt"), Path(folder, "text.yld")
        text.write_text("ab\n")
        least = "segment", text, "--grammar", "unigram", "--sweeps", 1, "--chains", 1
        start_up = min(run_command(*least)[1].processor_seconds for _ in range(2))
        for name, sweeps in SWEEPS.items():
            if options.only not in name:
                continue
            write_task(name, grammar, text)
            if options.py_cfg is None:
                row(name, round(1000 * own(grammar, text, sweeps, -np.inf)[0]), *[""] * 7)
                continue
            theirs, seconds, joint = peer(options.py_cfg, grammar, text, sweeps)
            ours, reached = own(grammar, text, sweeps, joint)
            race = sweeps, round(joint), seconds, reached + start_up, seconds / (reached + start_up)
            row(name, round(1000 * ours), round(1000 * theirs), theirs / ours, *race)
    print(f"\nOur seconds include {start_up:.1f} to start Python and load the kernels.")
