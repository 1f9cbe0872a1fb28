"""The corpus of a kept run, exactly as it was read, so that later commands need no options."""

import os
from typing import Any

from grammarnn.corpora.corpus import Corpus
from grammarnn.errors import InputError
from grammarnn.workflows.run_files import MANIFEST, KeptRun

CORPUS = "corpus.json"
CALIBRATION = "calibration.json"  # of that corpus, once `calibrate` has added it


def corpus_json(corpus: Corpus) -> dict[str, Any]:
    """What a run writes to `CORPUS`."""
    return {
        "alphabet": corpus.alphabet,
        "sequences": corpus.sequences,
        "individuals": corpus.individuals,
    }


def is_run(source: object) -> bool:
    """Whether what was given as a corpus is the folder of a finished run."""
    named = isinstance(source, str | os.PathLike)
    return named and os.path.isfile(os.path.join(os.path.expanduser(str(source)), MANIFEST))


def _is_texts(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(item, str) for item in value)


def kept_corpus(run: KeptRun) -> Corpus:
    match run.read_json(CORPUS):
        case {"alphabet": alphabet, "sequences": list(sequences), "individuals": names}:
            named = names is None or (_is_texts(names) and len(names) == len(sequences))
            if named and all(map(_is_texts, (alphabet, *sequences))):
                return Corpus(tuple(map(tuple, sequences)), tuple(alphabet), names and tuple(names))
    raise InputError(f"{run.path / CORPUS}: not a corpus as grammarnn keeps one")
