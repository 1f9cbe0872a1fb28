"""`python -m grammarnn`."""

from grammarnn.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
