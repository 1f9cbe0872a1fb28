"""Fit models of productivity to trees with counts and keep the run.

For example: python scripts/train_morphology.py example:lexicon --model all --out runs/lexicon
Watch it with: tensorboard --logdir runs
"""

from grammarnn.cli import Parser, execute, morphology, options

if __name__ == "__main__":
    parser = Parser(description=__doc__, allow_abbrev=False)
    morphology.configure(parser)
    options.add_json(parser)
    parser.set_defaults(run=morphology.run)
    raise SystemExit(execute(parser))
