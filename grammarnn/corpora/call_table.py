"""Tables with a call a row, among them those of Raven, Audacity and BORIS."""

from collections.abc import Sequence
from itertools import pairwise

from grammarnn.corpora import programs
from grammarnn.corpora.names import key
from grammarnn.corpora.options import NONE, Choices
from grammarnn.corpora.order import by_position, in_order
from grammarnn.corpora.reading import Log, listed
from grammarnn.corpora.sequence_table import counts
from grammarnn.corpora.table import Table, assign, group_keys, individuals
from grammarnn.corpora.text import check_total
from grammarnn.corpora.times import is_dated, seconds, unit
from grammarnn.corpora.tracks import Call, Track, labelled
from grammarnn.errors import InputError

JOIN = "+"  # between the parts of a label from several columns
UNLABELLED = "a row without a label"
PROGRAMS = ("raven", "audacity", "boris")


def call_tracks(table: Table, columns: list[int], choices: Choices, log: Log) -> list[Track]:
    """A track for each individual in each recording or bout."""
    table.check_widths()
    table.used["label"] = columns
    _assign_times(table, choices)
    if table.kind == "boris":
        programs.note_unused_modifiers(table, log)
    if "time" in table.used:  # a row with neither is a remark, or the preamble of a joined export
        cells = zip(_labels(table, columns), table.cells(table.used["time"][0]), strict=True)
        table.keep(
            [bool(label.strip()) or time[:1].isdecimal() for label, time in cells], UNLABELLED, log
        )
    calls = _calls(table, _labels(table, columns), choices, log)
    names = individuals(table, choices, log)
    keys = group_keys(table, _grouping(table, choices), log)
    groups = list(zip(table.parts, names, keys, strict=True))
    kept = dict(enumerate(calls))
    if table.kind == "raven":
        kept = programs.distinct_selections(table, calls, groups, log)
    elif table.kind == "boris":
        kept = programs.paired_states(table, calls, groups, log)
    copies = _copies(table, choices, log)
    members: dict[object, list[int]] = {}
    for row in kept:
        members.setdefault(groups[row], []).append(row)
    parts = list(members.values())
    if table.kind == "raven" and choices.order is None:
        parts = [part for rows in parts for part in programs.joined_selections(table, rows, log)]
    lists = [[kept[row] for row in rows for _ in range(copies[row])] for rows in parts]
    _note_unused(table, log)
    return [
        labelled(Track(table.source, recording, names[rows[0]]), UNLABELLED, log)
        for rows, recordings in zip(parts, _ordered(table, lists, choices, log), strict=True)
        for recording in recordings
    ]


def _labels(table: Table, columns: list[int]) -> list[str]:
    boris = table.kind == "boris"
    cells = [programs.boris_labels(table, c) if boris else table.typed(c) for c in columns]
    if len(cells) == 1:
        return cells[0]
    return [JOIN.join(filter(None, map(str.strip, row))) for row in zip(*cells, strict=True)]


def _assign_times(table: Table, choices: Choices) -> None:
    def best(*roles: str) -> list[int]:
        """The first in seconds, but a recording's one date and time is not a call's."""
        timed = [c for c in table.free(*roles) if any(map(_has_digit, table.cells(c)))]
        timed.sort(key=lambda c: (unit(table.names[c]) is None, _is_coarse(table, c)))
        return timed[:1]

    if table.kind == "boris":  # the user's own variables come first, under any name
        stops = table.called("stop")[-1:]
        starts = table.called("start" if stops else "time")[-1:]
        assign(table, "end", choices.end, stops)
    else:
        starts = best("start", "time")
    starts = assign(table, "time", choices.time, starts)
    if choices.gap is not None and (not starts or unit(table.names[starts[0]]) is None):
        shown = listed(table.titles(range(len(table.names))))
        raise InputError(f"{table.place}: --gap needs times in seconds; give --time, from {shown}")
    if not starts:
        counters = [c for c in table.free("sequence", "group") if _is_position(table, c)]
        positions = [c for c in table.free("position") if table.is_numeric(c)] + counters
        assign(table, "position", (NONE,) if choices.time else (), positions[:1])
    elif table.kind != "boris" and not choices.end:
        # Raven's end is on the clock of its Begin Time, and on no other.
        own = table.kind != "raven" or key(table.names[starts[0]]) == "begintime"
        for part in ("end", "duration") if own else ("duration",):
            if assign(table, part, (), [c for c in best(part) if unit(table.names[c])]):
                break


def _is_coarse(table: Table, column: int) -> bool:
    return len(set(table.cells(column))) < len(table.rows) / 2


def _has_digit(cell: str) -> bool:
    return any(map(str.isdecimal, cell))


def _is_position(table: Table, column: int) -> bool:
    name = key(table.names[column])
    return name.startswith("seq") and not name.endswith("id") and table.is_counter(column)


def _calls(table: Table, labels: list[str], choices: Choices, log: Log) -> list[Call]:
    lines = [row.line for row in table.rows]

    def read(part: str) -> Sequence[float | None]:
        [title], cells = table.titles(table.used[part][:1]), table.cells(table.used[part][0])
        return seconds(title, cells, table.source, lines, lengths=choices.gap is not None)

    first = next((part for part in ("time", "position") if part in table.used), None)
    if first is None:
        return list(map(Call, lines, labels, strict=True))
    starts = read(first)
    last = next((part for part in ("end", "duration") if part in table.used), None)
    ends = read(last) if last and choices.gap is not None else starts
    calls = []
    for line, label, start, end in zip(lines, labels, starts, ends, strict=True):
        if start is None:
            [title] = table.titles(table.used[first][:1])
            raise InputError(
                f"{table.source} {line}: no time in {title!r}; fill it in, or give --time none to "
                "keep the order of the rows"
            )
        if end is None:
            log.note("A call without an end is taken to end at its start", f"{table.source} {line}")
            end = start
        elif last == "duration" and ends is not starts:
            end += start
        if end < start:
            raise InputError(f"{table.source} {line}: the call ends before it starts")
        calls.append(Call(line, label, start, end))
    return calls


def _grouping(table: Table, choices: Choices) -> list[int]:
    recordings = table.free("recording")
    if table.kind == "boris":  # an observation's clock runs on through its media files
        recordings = table.called("observationid")[:1]
    elif table.kind != "raven":
        times = table.cells(table.used["time"][0]) if "time" in table.used else []
        recordings += [] if any(map(is_dated, times)) else _days(table)
    recordings = assign(table, "recording", choices.recording, recordings)
    bouts = [
        column
        for column in table.free("sequence", "group")
        if not _is_position(table, column) and not key(table.names[column]).endswith("s")
    ]
    bouts += [] if choices.individual else table.free("individual")
    return recordings + assign(table, "group", choices.group, bouts * (table.kind != "boris"))


def _days(table: Table) -> list[int]:
    """Columns of dates, but not of moments, which would make each call a recording."""
    return [
        column
        for column in table.free("date")
        if not any(":" in cell and not cell.endswith("00:00:00") for cell in table.cells(column))
    ]


def _copies(table: Table, choices: Choices, log: Log) -> list[int]:
    """A count beside a call may be its repeats, its pulses, or its total in the study."""
    found = table.titles(table.free("count"))
    if found and not choices.count and "time" not in table.used:
        raise InputError(
            f"{table.place}: is each call repeated as often as {found[0]!r} says? Give --count "
            f"{found[0]!r} or --count none; or --sequence if each row is a sequence"
        )
    if not choices.count:
        return [1] * len(table.rows)
    copies = counts(table, choices, log, [])
    check_total(sum(copies), table.place)
    return copies


def _ordered(
    table: Table, groups: list[list[Call]], choices: Choices, log: Log
) -> list[list[list[Call]]]:
    if "time" in table.used:
        whole = table.kind in PROGRAMS or "recording" in table.used
        return in_order(groups, choices.order or ("time" if whole else None), table.source, log)
    if "position" in table.used:
        return list(map(by_position, groups))
    log.note("There are no times, so calls keep the order of the rows")
    return [[calls] for calls in groups]


def _note_unused(table: Table, log: Log) -> None:
    """Name what might divide the calls, though its name does not say so."""
    if table.kind == "boris":
        return
    varying = []
    for column in table.free(None) + table.called("channel"):
        cells = table.cells(column)
        changes = sum(above != below for above, below in pairwise(cells))
        grouped = not table.is_numeric(column) or changes < len(cells) / 4 or len(set(cells)) < 5
        if grouped and 1 < len(set(cells)) <= len(cells) / 2:
            varying.append(column)
    if varying:
        log.note(f"Not used, unless given as --group: {listed(table.titles(varying))}")
    if "time" in table.used and (found := table.titles(table.free("count"))):
        log.note(f"A row is one call, unless --count is given: {listed(found)}")
