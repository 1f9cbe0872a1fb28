"""What is particular to the files of Raven and BORIS."""

import re
from collections.abc import Sequence
from itertools import pairwise

from grammarnn.corpora.label_columns import split_cell
from grammarnn.corpora.names import key
from grammarnn.corpora.options import Choices
from grammarnn.corpora.reading import Log, listed
from grammarnn.corpora.table import Table
from grammarnn.corpora.tracks import Call, Track, row_track

NO_MODIFIER = "None"


def program(table: Table) -> str | None:
    """The program that wrote the table, by its columns."""
    if table.called("selection", "view") and table.called("begintime", "fileoffset"):
        return "raven"
    if table.called("behavior", "behaviour") and table.called("subject"):
        marks = ("behaviortype", "behavioralcategory", "observationid", "mediafilepath", "status")
        return "boris" if table.called(*marks) else None
    return None


def modifiers(table: Table) -> list[int]:
    return [c for c, name in enumerate(table.names) if re.fullmatch(r"modifiers?\d*", key(name))]


def boris_labels(table: Table, column: int) -> list[str]:
    """BORIS writes None for a modifier that was not chosen, and bars between sets of them."""
    if column not in modifiers(table):
        return table.typed(column)
    return [
        "|".join(part for part in cell.split("|") if part.strip() not in (NO_MODIFIER, ""))
        for cell in table.typed(column)
    ]


def note_unused_modifiers(table: Table, log: Log) -> None:
    unused = [c for c in modifiers(table) if c not in table.used["label"]]
    if unused == modifiers(table) and any(any(boris_labels(table, c)) for c in unused):
        log.note(
            f"The modifiers are not part of the labels: {listed(table.titles(unused))}. To add "
            "them, give --label Behavior --label 'Modifier*'"
        )


def paired_states(
    table: Table, calls: Sequence[Call], groups: Sequence[object], log: Log
) -> dict[int, Call]:
    """BORIS's events by row, with each state lasting from its START to its STOP."""
    marks = [
        [cell.upper() for cell in table.cells(c)] for c in table.called("status", "behaviortype")
    ]
    status = next((cells for cells in marks if {"START", "STOP"} & set(cells)), None)
    events = dict(enumerate(calls))
    if status is None:
        return events
    behaviours = table.cells(table.called("behavior", "behaviour")[0])
    subjects = table.cells(table.called("subject")[0])
    details = [table.cells(column) for column in modifiers(table)]
    begun: dict[object, list[int]] = {}
    for row in sorted(events, key=lambda row: calls[row].start):
        waiting = begun.setdefault((groups[row], subjects[row], behaviours[row]), [])
        if status[row] == "START":
            waiting.append(row)
        elif status[row] == "STOP":
            del events[row]
            place = f"{table.source} {calls[row].line}"
            if not waiting:
                log.drop("a STOP without a START", place)
                continue
            same = (start for start in waiting if all(d[start] == d[row] for d in details))
            waiting.remove(start := next(same, waiting[0]))
            events[start] = calls[start]._replace(end=calls[row].start)
            log.note("A START and its STOP are one event", place)
    for row in sorted(row for waiting in begun.values() for row in waiting):
        log.note("A START without a STOP is a point event", f"{table.source} {calls[row].line}")
    return events


def is_behavioural_sequences(lines: Sequence[str]) -> bool:
    return next(filter(str.strip, lines), "").lower().startswith("# observation id:")


def behavioural_tracks(source: str, lines: Sequence[str], choices: Choices) -> list[Track]:
    """BORIS's sequences are lines among comments. One just above a sequence names its subject."""
    tracks = []
    for number, (above, line) in enumerate(pairwise(["", *lines]), 1):
        if not line.startswith("#") and (labels := split_cell(line, choices.separator or "|")):
            subject = None if choices.individual else re.fullmatch("# (.+):", above.strip())
            tracks.append(row_track(source, number, labels, subject[1] if subject else None))
    return tracks


def distinct_selections(
    table: Table, calls: Sequence[Call], groups: Sequence[object], log: Log
) -> dict[int, Call]:
    """Raven's selections by row. It lists each once for every view and channel that shows it."""
    numbered = table.called("selection")  # or else a selection is known by its start alone
    numbers = table.cells(numbered[0]) if numbered else ["any"] * len(calls)
    rows: dict[object, int] = {}
    for row, call in enumerate(calls):
        selection = groups[row], numbers[row] or row, call.start
        first = rows.setdefault(selection, row)
        if first == row:
            continue
        if not calls[first].label.strip():
            rows[selection] = row
        elif call.label.strip() not in ("", calls[first].label.strip()):
            rows[*selection, call.label] = row
            continue
        log.drop("another view of the same selection", f"{table.source} {call.line}")
    return {row: calls[row] for row in sorted(rows.values())}


def joined_selections(table: Table, rows: Sequence[int], log: Log) -> list[list[int]]:
    """Tables that were pasted together: a selection's number is unique in each."""
    column = next(iter(table.called("selection")), len(table.names))
    parts: list[list[int]] = [[]]
    seen: dict[str, None] = {}
    for row in rows:
        line, typed = table.rows[row]
        number = typed[column].strip() if column < len(typed) else ""
        if number and number in seen and (len(seen) == 1 or number != next(reversed(seen))):
            log.note(
                "Where selection numbers recur, a new recording starts", f"{table.source} {line}"
            )
            parts.append([])
            seen.clear()
        seen[number] = None
        parts[-1].append(row)
    return parts
