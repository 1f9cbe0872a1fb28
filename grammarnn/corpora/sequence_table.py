"""Tables with a sequence a row: in one cell, or a token a cell."""

from grammarnn.corpora.label_columns import overflow, separator, split_cell
from grammarnn.corpora.options import Choices
from grammarnn.corpora.reading import Log
from grammarnn.corpora.table import Table, assign, individuals
from grammarnn.corpora.tables import located, parse_count
from grammarnn.corpora.tracks import Track, row_track
from grammarnn.errors import InputError


def sequence_tracks(table: Table, columns: list[int], choices: Choices, log: Log) -> list[Track]:
    choices.refuse(table.place, "a sequence a row", "gap", "time", "end", "recording", "group")
    if len(columns) == 1:
        columns = columns + overflow(table, columns[0])
    table.used["sequence"] = columns
    if columns[-1] < len(table.names) - 1:
        table.check_widths()
    rows = _tokens(table, columns, choices, log)
    table.keep(map(bool, rows), "a row without labels", log)
    rows = list(filter(None, rows))
    names = individuals(table, choices, log)
    lengths = [len("".join(row)) if choices.chars else len(row) for row in rows]
    copies = counts(table, choices, log, lengths)
    return [
        row_track(table.source, row.line, tokens, name, count)
        for row, tokens, name, count in zip(table.rows, rows, names, copies, strict=True)
        if count
    ]


def counts(table: Table, choices: Choices, log: Log, lengths: list[int]) -> list[int]:
    """How many times each row was observed."""
    found = [
        column
        for column in table.free("count", "frequency")
        if table.cells(column) != list(map(str, lengths))
    ]
    if found and not choices.count:
        [title] = table.titles(found[:1])
        if len(found) > 1 or (found != table.free("count") and table.free(None, "start", "time")):
            raise InputError(
                f"{table.place}: does {title!r} say how often each row was observed? "
                f"Give --count {title!r}, or --count none"
            )
    columns = assign(table, "count", choices.count, found)
    if not columns:
        return [1] * len(table.rows)
    log.note(f"Each row stands as many times as {table.titles(columns)[0]!r} says")
    copies = []
    for row, cell in zip(table.rows, table.cells(columns[0]), strict=True):
        with located(f"{table.source} {row.line}"):
            copies.append(parse_count(cell))
        if not copies[-1]:
            log.drop("a row with a count of 0", f"{table.source} {row.line}")
    return copies


def _tokens(table: Table, columns: list[int], choices: Choices, log: Log) -> list[list[str]]:
    if len(columns) > 1 and not choices.separator:
        rows = [[cells[c] for c in columns if c < len(cells)] for _, cells in table.rows]
        for row, cells in zip(table.rows, rows, strict=True):
            if cells and cells[-1].strip() == "NA":
                hint = "NA is read as a label; if it only pads short rows, give --drop NA"
                log.note(hint, f"{table.source} {row.line}")
        return [[cell for cell in cells if cell.strip()] for cells in rows]
    mark = choices.separator or separator(table.cells(columns[0])) or " "
    if mark != " ":
        log.note(f"Cells are split into tokens at {mark!r}")
    texts = zip(*map(table.cells, columns), strict=True)
    return [[token for cell in cells for token in split_cell(cell, mark)] for cells in texts]
