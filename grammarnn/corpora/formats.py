"""Recognising a file's format by its content, and handing it to the reader for that format."""

import os
import warnings
from collections.abc import Sequence
from contextlib import suppress

from grammarnn.corpora.call_table import PROGRAMS, call_tracks
from grammarnn.corpora.files import decoded_lines
from grammarnn.corpora.header import find_header, find_table
from grammarnn.corpora.label_columns import find_labels
from grammarnn.corpora.names import select
from grammarnn.corpora.options import NONE, Choices
from grammarnn.corpora.praat import is_textgrid, textgrid_tracks
from grammarnn.corpora.programs import behavioural_tracks, is_behavioural_sequences, program
from grammarnn.corpora.reading import FileRead, Log, listed
from grammarnn.corpora.sequence_table import sequence_tracks
from grammarnn.corpora.sheets import Sheet, workbook_sheets
from grammarnn.corpora.table import FILE_PARTS, make_table, reserve
from grammarnn.corpora.text import GUARDS, format_sequence, line_tracks
from grammarnn.corpora.tracks import Track
from grammarnn.errors import InputError, InputWarning

TABLE_SUFFIXES = (".csv", ".tsv")
SUFFIXES = (*TABLE_SUFFIXES, ".txt", ".tab", ".lab", ".xlsx", ".xlsm", ".xls", ".ods", ".textgrid")
#: The options that plain text and lists have no use for.
TABLE_OPTIONS = ("label", "sequence", "time", "end", "count", "recording", "group", "where", "gap")

_FOREIGN = {
    b"\xd0\xcf\x11\xe0": "an XLS or encrypted workbook; save it as XLSX or CSV",
    b"ooBinaryFile": "in Praat's binary format; save it as a text file",
    b"<?xml": "XML; export the annotations as tab-separated text or a TextGrid",
    b"WEBVTT": "a file of subtitles; export the labels as text",
    b'{"': "JSON; export the events as a table",
}


def file_tracks(name: str, content: bytes, choices: Choices, log: Log) -> list[Track]:
    if content.startswith(b"PK\x03\x04"):
        sheets = _chosen_sheets(name, workbook_sheets(name, content), choices, log)
        tracks = [track for sheet in sheets for track in _table_tracks(name, sheet, choices, log)]
    else:
        tracks = _text_tracks(name, content, choices, log)
    if choices.individual in ((), (NONE,)) or all(track.individual for track in tracks):
        return tracks
    if choices.individual[0] not in FILE_PARTS:
        raise InputError(f"{name}: without columns, --individual is one of {listed([*FILE_PARTS])}")
    folder, file = os.path.split(os.path.abspath(name))
    individual = (
        os.path.splitext(file)[0] if "file" in choices.individual else os.path.basename(folder)
    )
    return [track._replace(individual=individual) for track in tracks]


def plain_text(sequences: Sequence[Sequence[str]]) -> str:
    """Text that is read back as these sequences, even if they look like a table."""
    for guard in GUARDS:
        text, log = "\n".join(format_sequence(sequence, guard) for sequence in sequences), Log()
        with warnings.catch_warnings(), suppress(InputError):
            warnings.simplefilter("ignore", InputWarning)
            _text_tracks("", text.encode(errors="replace"), Choices(), log)
        if [file.format for file in log.files] == ["text"]:
            break
    return text


def _foreign(content: bytes) -> str | None:
    return next((what for start, what in _FOREIGN.items() if content.startswith(start)), None)


def _text_tracks(name: str, content: bytes, choices: Choices, log: Log) -> list[Track]:
    if choices.format is None and (what := _foreign(content)):
        raise InputError(f"{name}, line 1: this is {what}")
    lines = decoded_lines(name, content, choices.encoding, ", or give --encoding, such as cp1252")
    if choices.format != "text":
        if is_textgrid(lines):
            return textgrid_tracks(name, lines, choices, log)
        if name.lower().endswith(".textgrid") and any(map(str.strip, lines)):
            raise InputError(f'{name}, line 1: a TextGrid begins with File type = "ooTextFile"')
        if is_behavioural_sequences(lines):
            choices.refuse(name, "BORIS's sequences, which have no columns", *TABLE_OPTIONS)
            log.files.append(FileRead(name, "boris_sequences"))
            return behavioural_tracks(f"{name}, line", lines, choices)
        named = choices.label or choices.sequence or choices.format or choices.separator
        expected = bool(named) or name.lower().endswith(TABLE_SUFFIXES)
        if sheet := find_table(name, lines, choices, expected):
            if not expected and len(sheet.rows[0].filled) == 1 == max(
                len(r.cells) for r in sheet.rows
            ):
                raise InputError(
                    f"{sheet.source} {sheet.rows[0].line}: is {sheet.rows[0].filled[0]!r} a "
                    "header? Give --format table if so, or --format text"
                )
            return _table_tracks(name, sheet, choices, log)
    tracks = line_tracks(f"{name}, line", lines, choices.chars, checked=choices.format is None)
    if tracks:
        choices.refuse(name, "plain text, which has no columns or times", *TABLE_OPTIONS)
        log.files.append(FileRead(name, "text"))
    return tracks


def _table_tracks(name: str, sheet: Sheet, choices: Choices, log: Log) -> list[Track]:
    if not sheet.rows:
        return []
    table = make_table(sheet, find_header(sheet, choices), choices, log)
    if not table.rows:
        return []
    if table.kind == "unknown":
        log.note("A row that is unlike the others is taken as the header", table.place)
    table.kind = program(table) or table.kind
    reserve(table, choices)
    columns, whole = find_labels(table, choices)
    tracks = (sequence_tracks if whole else call_tracks)(table, columns, choices, log)
    kind = "sequences" if whole else table.kind if table.kind in PROGRAMS else "calls"
    used = {part: table.titles(columns) for part, columns in table.used.items()}
    log.files.append(FileRead(name, kind, {} if kind == "audacity" else used))
    return tracks


def _chosen_sheets(name: str, sheets: dict[str, Sheet], choices: Choices, log: Log) -> list[Sheet]:
    """Those that were named, or the only one that holds labels."""
    titles = list(sheets)
    if choices.sheet:
        titles = [titles[at] for at in select(titles, choices.sheet, "sheet", name)]
    elif len(titles) > 1:
        titles = [title for title in titles if _holds_labels(sheets[title], choices)] or titles
        if len(titles) > 1:
            raise InputError(
                f"{name}: which sheet holds the labels? Give --sheet with one of "
                f"{listed(titles)}, or '*' for all"
            )
    for title in sheets:
        if title not in titles:
            log.drop("another sheet", f"{name}, sheet {title!r}")
    return [sheets[title] for title in titles]


def _holds_labels(sheet: Sheet, choices: Choices) -> bool:
    """Remarks have no names that are known, or no rows below them."""
    header = find_header(sheet, choices)
    return header.known > 0 and len(sheet.rows) > header.position + 1
