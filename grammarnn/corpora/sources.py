"""Reading a corpus from whatever stands for one: files, folders, a name, or a list."""

import logging
import os
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import PurePath
from typing import Any, Unpack

from grammarnn.collector import uncollected
from grammarnn.corpora import text
from grammarnn.corpora.corpus import Corpus
from grammarnn.corpora.examples import example
from grammarnn.corpora.files import read_bytes
from grammarnn.corpora.formats import SUFFIXES, TABLE_OPTIONS, file_tracks
from grammarnn.corpora.options import Choices, ReadOptions
from grammarnn.corpora.paths import expand
from grammarnn.corpora.public import PUBLIC_PREFIX, download, find_public
from grammarnn.corpora.reading import Log, Reading, listed
from grammarnn.corpora.table import UNKNOWN
from grammarnn.corpora.tracks import Track, bouts, in_characters, row_track
from grammarnn.errors import InputError, notice

LOGGER = logging.getLogger("grammarnn")
SILENCES = {"sil", "silence", "silent", "pause", "noise", "trash"}

Path = str | os.PathLike[str]
CorpusSource = Path | Corpus | Iterable[Path | Sequence[str]]


def read_corpus(source: CorpusSource, **options: Unpack[ReadOptions]) -> Corpus:
    """The corpus in files or folders, `example:NAME`, `public:NAME`, or a list of sequences.

    A sequence in a list is a list of tokens, or a string that is split like a line of a file. A
    `Corpus` is checked and, without options, returned as it is. docs/corpora.md has the options.
    What was decided and dropped is logged, and kept as the corpus's `reading`.
    """
    corpus = read_any_length(source, options)
    if refusal := too_long(corpus):
        raise InputError(refusal)
    if corpus is not source and (reading := corpus.reading) and reading.is_notable:
        LOGGER.info("\n".join(reading.lines()))
    return corpus


def joined(sources: Sequence[Any]) -> CorpusSource:
    """One source as it is, or several as a list of paths."""
    if len(sources) == 1:
        return sources[0]
    if not sources or not all(isinstance(path, str | os.PathLike) and path for path in sources):
        raise InputError("a corpus is one or more paths, or one list of sequences")
    return list(map(PurePath, sources))


def place_of(corpus: Corpus, index: int) -> str:
    """Where a sequence begins; it ends in a number."""
    return corpus.places[index] if corpus.places else f"corpus, sequence {index + 1}"


def too_long(corpus: Corpus) -> str | None:
    """Why no model takes this corpus, if one of its sequences is past the limit."""
    for index, sequence in enumerate(corpus.sequences):
        if len(sequence) > text.MAX_SEQUENCE_TOKENS:
            advice = "; --gap or --group divides a recording into bouts"
            return (
                f"{place_of(corpus, index)}: {len(sequence):,} tokens is past the limit of "
                f"{text.MAX_SEQUENCE_TOKENS:,} a sequence"
                + advice
                * bool(corpus.reading and corpus.reading.has_recordings)
            )
    return None


@uncollected()
def read_any_length(source: CorpusSource, options: Mapping[str, Any]) -> Corpus:
    choices, log = Choices.of(options), Log()
    if isinstance(source, Corpus):
        _check(source)
        if not choices.given():
            return source
        return _assemble("corpus", _corpus_tracks("corpus", source, choices), choices, log)
    if not isinstance(source, str | os.PathLike) and (
        not text.is_list(source) or hasattr(source, "columns")
    ):
        raise InputError(f"a corpus is a path or a list of sequences, not {type(source).__name__}")
    items: list[Any] = [source] if isinstance(source, str | os.PathLike) else list(source)
    if not isinstance(source, str | os.PathLike) and not (items and all(map(is_path, items))):
        choices.refuse("corpus", "a list of sequences", *TABLE_OPTIONS, "individual")
        tracks = text.line_tracks(
            "corpus, sequence", items, choices.chars, checked=not choices.format
        )
        return _assemble("corpus", tracks, choices, log)
    names = [os.fspath(item) for item in items]
    if len(names) == 1 and names[0].startswith(PUBLIC_PREFIX):
        return _public(names[0], choices, log)
    return _assemble(names[0], _path_tracks(names, choices, log), choices, log)


def is_path(item: object) -> bool:
    """Whether an item of a list names a source rather than being a sequence."""
    if not isinstance(item, str):
        return isinstance(item, os.PathLike)
    named = item.startswith((text.EXAMPLE_PREFIX, PUBLIC_PREFIX))
    return named or item.lower().endswith(SUFFIXES) or (os.sep in item[1:] and os.path.exists(item))


def _public(name: str, choices: Choices, log: Log) -> Corpus:
    public = find_public(name)
    given = choices.given()
    choices = Choices.of({**public.options, **given})
    choices = replace(choices, drop=Choices.of(public.options).drop + given.get("drop", ()))
    log.note(f"Credit: {public.credit}; from github.com/{public.repository} ({public.licence})")
    content = read_bytes(download(name, public))
    return _assemble(name, file_tracks(name, content, choices, log), choices, log)


def _path_tracks(names: list[str], choices: Choices, log: Log) -> list[Track]:
    files, total = {}, 0
    for name in expand(names, log):
        if name.startswith(PUBLIC_PREFIX):
            raise InputError(f"{name}: a public corpus has options of its own; give it alone")
        if name.startswith(text.EXAMPLE_PREFIX):
            tracks = _corpus_tracks(name, example(name.removeprefix(text.EXAMPLE_PREFIX)), choices)
        else:
            tracks = file_tracks(name, read_bytes(name), choices, log)
        files[name] = [track for track in tracks if track.calls]
        if not files[name]:
            log.drop("a file without labels", name)
        total += sum(len(track.calls) for track in tracks)
        text.check_total(total, name)
    _check_strays(files, {file.path for file in log.files if file.format == "text"} - set(names))
    return [track for tracks in files.values() for track in tracks]


def _check_strays(files: dict[str, list[Track]], plain: set[str]) -> None:
    """Field notes in a folder of annotations split into tokens as well as any corpus."""
    annotated = [track for name, tracks in files.items() if name not in plain for track in tracks]
    labels = {call.label.strip() for track in annotated for call in track.calls} if plain else None
    for name in sorted(plain) if labels else ():
        known = [call.label in (labels or ()) for track in files[name] for call in track.calls]
        if sum(known) < len(known) / 2:
            raise InputError(
                f"{name}: plain text among annotation files, with other labels than theirs; move "
                "it out of the folder, or name it to have it read"
            )


def _corpus_tracks(name: str, corpus: Corpus, choices: Choices) -> list[Track]:
    choices.refuse(name, "sequences that are already read", *TABLE_OPTIONS, "individual")
    individuals = corpus.individuals or [None] * len(corpus.sequences)
    return [
        row_track(f"{name}, sequence", number, *row)
        for number, row in enumerate(zip(corpus.sequences, individuals, strict=True), 1)
    ]


def _assemble(name: str, tracks: list[Track], choices: Choices, log: Log) -> Corpus:
    if choices.chars:
        tracks = list(map(in_characters, tracks))
    tokens = _tokens({call.label for track in tracks for call in track.calls}, log)
    dropped = _dropped(choices, set(tokens.values()), log)
    sequences, individuals, places, total = [], [], [], 0
    for track in tracks:
        for line, sequence in bouts(track, tokens, dropped, choices, log):
            total += len(sequence) * track.copies
            text.check_total(total, place := f"{track.source} {line}")
            sequences += [sequence] * track.copies
            individuals += [track.individual] * track.copies
            places += [place] * track.copies
    if Reading(tuple(log.files)).has_recordings:
        log.note(
            "Without --gap, no pause ends a sequence"
            if choices.gap is None
            else f"A pause of more than {choices.gap:g} s ends a sequence"
        )
    labels = Counter(token for sequence in sequences for token in sequence)
    reading = log.reading(choices.given(), labels)
    if not sequences:
        causes = [drop.reason for drop in reading.dropped if drop.first != name]
        dropping = f", after dropping {', '.join(causes)}" * bool(causes)
        raise InputError(f"{name}: empty, with no sequences to read{dropping}")
    named = tuple(name or UNKNOWN for name in individuals) if any(individuals) else None
    return Corpus(tuple(sequences), tuple(sorted(labels)), named, tuple(places), reading)


def _tokens(labels: set[str], log: Log) -> dict[str, str]:
    """Labels are one token if they differ only by space around them or by Unicode composition."""
    spellings: dict[str, list[str]] = {}
    for label in sorted(labels):
        spellings.setdefault(unicodedata.normalize("NFC", label.strip()), []).append(label)
    tokens: dict[str, str] = {}
    for composed, typed in spellings.items():
        bare = {label.strip() for label in typed}
        tokens |= dict.fromkeys(typed, bare.pop() if len(bare) == 1 else composed)
        if len(typed) > 1:
            log.note(f"One label, as they differ only by spacing or encoding: {listed(typed)}")
    return tokens


def _dropped(choices: Choices, tokens: set[str], log: Log) -> set[str]:
    dropped = {
        label.strip()
        for given in choices.drop
        for label in ([given] if given.strip() in tokens else given.split(","))
    }
    if absent := sorted(dropped - tokens):
        message = f"there is no label {listed(absent)} to drop, among {listed(sorted(tokens))}"
        notice(message)
    if silences := sorted(token for token in tokens - dropped if token.lower() in SILENCES):
        log.note(f"Read as calls, unless given to --drop: {listed(silences)}")
    return dropped


def _check(corpus: Corpus) -> None:
    sequences = corpus.sequences
    if not sequences:
        raise InputError("corpus: empty, with no sequences to read")
    if not all(
        isinstance(sequence, tuple | list) and sequence for sequence in sequences
    ) or not all(
        isinstance(token, str) and token.strip() for sequence in sequences for token in sequence
    ):
        raise InputError("corpus: every sequence of a Corpus is a non-empty tuple of strings")
    text.check_total(corpus.tokens, "corpus")
    if missing := {token for sequence in sequences for token in sequence} - set(corpus.alphabet):
        raise InputError(f"corpus: the token {min(missing)!r} is not in its alphabet")
    if len(set(corpus.alphabet)) < len(corpus.alphabet):
        raise InputError("corpus: its alphabet lists a token twice")
    if corpus.individuals is not None and len(corpus.individuals) != len(sequences):
        raise InputError("corpus: it needs one individual for each sequence")
