"""Fit models of productivity to trees with counts and keep the run.

For example: python scripts/train_morphology.py example:lexicon --model all --out runs/lexicon
Watch it with: tensorboard --logdir runs
"""

import sys

from grammarnn.cli import main

if __name__ == "__main__":
    raise SystemExit(main(["morphology", *sys.argv[1:]]))
