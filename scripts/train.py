"""Fit both classes of grammar to a corpus and keep the run.

For example: python scripts/train.py example:dyck --device cpu --out runs/dyck
Watch it with: tensorboard --logdir runs
"""

from grammarnn.cli import Parser, compare, execute, options

if __name__ == "__main__":
    parser = Parser(description=__doc__, allow_abbrev=False)
    compare.configure(parser)
    options.add_json(parser)
    parser.set_defaults(run=compare.run)
    raise SystemExit(execute(parser))
