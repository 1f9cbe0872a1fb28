"""What the parts of a report hand to the page, and what several say about the data."""

import os
from collections import Counter
from dataclasses import dataclass, field
from functools import reduce
from pathlib import PurePath
from statistics import median
from typing import Any

from grammarnn.corpora.corpus import Corpus
from grammarnn.corpora.reading import Reading
from grammarnn.reports.sheet import Drawing

Json = dict[str, Any]


@dataclass(frozen=True)
class Content:
    """The template's variables, and the figures by the names of their files."""

    values: Json
    drawings: dict[str, Drawing] = field(default_factory=dict)

    def __or__(self, other: Content) -> Content:
        return Content(self.values | other.values, self.drawings | other.drawings)


def _read(reading: Reading) -> Json:
    """A page is for passing on, so it does not say where on the disk the files were."""
    paths = [file.path for file in reading.files]
    folders = {PurePath(path).parent for path in paths if os.path.isabs(path)}
    shared = [above for folder in folders for above in (folder, *folder.parents[:-1])]
    common = [above for above, count in Counter(shared).items() if count == len(folders)]
    hidden = sorted((str(folder) for folder in common or folders if folder.name), reverse=True)

    def shown(text: str) -> str:
        return reduce(lambda text, folder: text.replace(folder + os.sep, ""), hidden, text)

    return {
        "lines": list(map(shown, reading.lines())),
        "files": list(map(shown, paths)),
        "options": reading.options,
        "look_alikes": bool(reading.look_alikes),
    }


def data_as_read(corpus: Corpus, reading: Json | None) -> Content:
    lengths = sorted(map(len, corpus.sequences))
    data = {
        "sequences": len(lengths),
        "different": len(set(corpus.sequences)),
        "tokens": corpus.tokens,
        "labels": Counter(token for each in corpus.sequences for token in each).most_common(),
        "shortest": lengths[0],
        "median": median(lengths),
        "longest": lengths[-1],
        "individuals": Counter(corpus.individuals or ()).most_common(),
        "first": corpus.sequences[:3],
    }
    read = _read(Reading.from_json(reading) if reading else Reading())
    return Content({"data": data, "reading": read})
