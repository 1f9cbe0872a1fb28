import csv
import io
import random
from datetime import time

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from grammarnn import InputError, corpus

HEADER = ["Bird", "Start (s)", "End (s)", "Call type"]
CALLS = [
    ["red", 0.5, 1.0, "NA"],
    ["blue", 0.75, 1.25, "01"],
    ["red", 1.3, 1.5, "nan"],
    ["blue", 4.0, 4.5, "1"],
    ["red", 1.81, 2.0, 'a"b, c'],
    ["red", 2.1, 2.2, "=1+1"],
]
BOUTS = (("NA", "nan"), ('a"b, c', "=1+1"), ("01",), ("1",))


def delimited(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def workbook(**sheets):
    book, content = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(content)
    return content.getvalue()


TABLE = [HEADER, *CALLS]
COMMAS = [[str(cell).replace(".", ",") for cell in row] for row in TABLE]
SAVED = {
    "plain": delimited(TABLE, lineterminator="\n"),
    "bom": delimited(TABLE).encode("utf-8-sig"),
    "utf16": delimited(TABLE, delimiter="\t").encode("utf-16"),
    "semicolons": "sep=;\n" + delimited(COMMAS, delimiter=";"),
    "quoted commas": delimited(COMMAS, quoting=csv.QUOTE_ALL),
    "title": delimited([["Calls, May"], ["Bird", "all"], [], *TABLE]),
    "empty rows": delimited([row for full in TABLE for row in ([""] * 4, full, [])]),
    "case": delimited([[name.upper() for name in HEADER], *CALLS]),
    "units": delimited([HEADER, ["", "s", "s", ""], *CALLS]),
    "total": delimited([*TABLE, ["Total", 10.46, 12.45, 6]]),
    "columns": delimited([["", *row[::-1], ""] for row in TABLE]),
    "workbook": workbook(About=[["Recorded in May"]], Data=[["Calls"], [], *TABLE]),
}


@pytest.mark.parametrize("name", ["calls.csv", "calls.txt"])
@pytest.mark.parametrize("way", SAVED)
def test_ways_of_saving_give_the_same_corpus(write, way, name):
    read = corpus(write(SAVED[way], name), gap=0.3)
    assert (read.sequences, read.individuals) == (BOUTS, ("red", "red", "blue", "blue"))


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        ("time,call\n0,a\n1,b\n2,c\n0.5,d\n1.5,e", {}, "a b c / d e"),
        ("time,call\n0,a\n1,b\n2,c\n0.5,d\n1.5,e", {"order": "time"}, "a d b e c"),
        ("time,call\n1,a\n3,c\n2,b\n4,d", {}, "a b c d"),
        ("time,call\n1,a\n3,c\n2,b\n4,d", {"order": "rows"}, "a c / b d"),
        ("time,call\n2,b\n3,c\n4,d\n1,a", {}, "a b c d"),
        ("time,call\n4,d\n3,c\n2,b\n1,a", {}, "a b c d"),
        ("time,call\n1,a\n3,a\n5,a\n2,b\n4,b\n6,b", {}, "a b a b a b"),
        ("time,call\n1,a\n3,c\n2,b\n4,d\n5,e\n6,f\n1,g\n2,h", {}, "a b c d e f / g h"),
        ("file,time,call\nx,2,b\ny,1,c\nx,1,a", {}, "a b / c"),
        ("file,time,call\nx,2,b\ny,3,c\nx,1,a", {"recording": "none"}, "a b c"),
        ("time,call\n5,a\n6,b\ntime,call\n7,c", {}, "a b / c"),
        ("start,end,call\n0,9,a\n1,2,b\n9.5,10,c\n12,13,d", {"gap": 1}, "a b c / d"),
        ("onset_ms,dur_ms,call\n0,900,a\n1000,50,b\n2000,50,c", {"gap": 0.5}, "a b / c"),
        ("time,call\nms,\n0,a\n900,b\n2000,c", {"gap": 1}, "a b / c"),
        ("time;call\n999,5;a\n1.000;b\n1.002,5;c", {"gap": 1}, "a b / c"),
        ("datetime,time,call\n2024-05-31,2,b\n2024-05-31,1,a\n2024-05-31,3,c", {}, "a b c"),
        ("focal,caller,call\nx,x,a\nx,y,b\nx,x,c\nz,x,d", {}, "a c / b / d"),
        ("time,call\n0:59:59.5,a\n1:00:00,b\n1:00:02,c", {"gap": 1}, "a b / c"),
        ("time,call\n2024-05-31 23:59:59,a\n2024-06-01T00:00:00,b", {"gap": 1}, "a b"),
        ("date,time,call\n31/05,7:00,a\n01/06,8:00,b\n31/05,9:00,c", {}, "a c / b"),
        ("time,call\n1:00 PM,c\n12:00:00 PM,b\n11:59:59 AM,a", {"gap": 1}, "a b / c"),
        ("Song type\nA 1\nB 1", {}, "A␣1 B␣1"),
        ("bout,call\n1,a\n1,\n1,b\n2,c", {}, "a b / c"),
        ("bout,call\n1,a\n,b\n,c\n2,d\n,e", {}, "a b c / d e"),
        ("bout,position,call\n1,2,b\n2,1,c\n1,1,a", {}, "a b / c"),
        ("sequence,call\n1,a\n2,b\n3,c\n1,d\n2,e", {}, "a b c / d e"),
        ("id,call\n1,a\n2,b\n3,c", {}, "a b c"),
        ("id,call\nx,a\ny,b\nx,c", {}, "a c / b"),
        ("time,call\n1,01\n2,02", {}, "01 02"),
        ("start,end,label\n0,1,start\n2,3,label\n4,5,end", {}, "start label end"),
        ("call,type\n1,x\n2,y\n3,x", {}, "x y x"),
        ("gesture\nhand clap\nslap\nhand clap", {}, "hand␣clap slap hand␣clap"),
        ("bird,call\nx,a\ny,b\nx,c", {"individual": "none"}, "a b c"),
        ("q,call\n1,a\n2,b\n3,c", {"where": ["q=1", "q=3"]}, "a c"),
        ("q,call\n1,a\n2,b\n3,c", {"where": "q!=1"}, "b c"),
        ("call,count\na,2\nb,1", {"count": "count"}, "a a b"),
        ("Ruf;Zeit\nb;2\na;1", {"time": "zeit"}, "a b"),
        ("x,2.5,b\nx,1.5,a", {"label": 3, "time": 2}, "a b"),
        ("call,tone\na,up\nb,", {"label": ["call", "tone"]}, "a+up b"),
        ('"time" "call"\n"1" 0.5 "a"\n"2" 0.7 "b c"', {}, "a b␣c"),
        ("time,call\n0,a\n1,x\n2,a\n3,b\n4,b", {"drop": "x", "collapse": True}, "a b"),
        ("time,call\n0,a\n1,x\n2,y\n3,b", {"drop": "x,y", "gap": 2}, "a / b"),
        ("call\né".encode("cp1252"), {"encoding": "cp1252"}, "é"),
    ],
)
def test_a_call_a_row(lines, content, options, expected):
    assert lines(content, **options) == expected


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        ("bird,song\nx,a b\ny,c", {}, "a b / c"),
        ("bird,song\nx,a b\ny,c", {"label": "SONG"}, "a b / c"),
        ("Vogel,Rufe\nx,a b c\ny,b a", {"label": "Rufe"}, "a b c / b a"),
        ('id,calls\n1,"a, hand clap"\n2,b', {}, "a hand␣clap / b"),
        ("id,sequence\n1,a,b\n2,c", {}, "a b / c"),
        ("sequence,count\nGR_TW_GR,2\nGR,1\nTW,0", {}, "GR TW GR / GR TW GR / GR"),
        ("sequence,n\na b,1\nc,2", {}, "a b / c / c"),
        ("sequence,n\na b,2\nc,1", {}, "a b / c"),
        ("song,start\na b a,0.5\nb b,7", {}, "a b a / b b"),
        ("id,song\n1,ab\n2,c", {"chars": True}, "a b / c"),
        ("id,song\n1,a/b\n2,c", {"separator": "/"}, "a b / c"),
        ("id,call1,call2,call3\n7,a,b,\n8,01,,\n9,b,a,a", {}, "a b / 01 / b a a"),
        ("a,b,c\nb,a\nc", {}, "a b c / b a / c"),
        ("x,1,a,b\ny,2,b", {"sequence": "3:"}, "a b / b"),
        ("a b c\nb a", {}, "a b c / b a"),
    ],
)
def test_a_sequence_a_row(lines, content, options, expected):
    assert lines(content, **options) == expected


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("time,species,call\n1,x,a\n2,y,b", {}, "line 1: which column .* 'species', 'call'"),
        ("time,foo,bar\n1,x,a\n2,y,b", {}, "line 1: which column .* 'foo', 'bar'"),
        ("time,call\n1,a", {"label": "kind"}, "no column 'kind'; there are 'time', 'call'"),
        ("call,call\na,b\nb,c", {"label": "call"}, "give 1 or 2"),
        ("x,a\nx,b\ny,a", {}, r"without a header; of the columns 1 \('x'\)"),
        ("song\nabb\nab", {}, "give --chars"),
        ("time,call\n1,a\nsoon,b", {}, "line 3: 'soon' in 'time' is not a time"),
        ("time,call\n1,a\nNA,b", {}, "line 3: no time"),
        ('time,call\n0.5,a\n"1,234",b', {}, "line 3: '1,234' .* is ambiguous"),
        ("time,call\n7:30,a\n7:31,b", {"gap": 5}, "write h:mm:ss"),
        ("start,end,call\n2,1,a", {"gap": 1}, "line 2: the call ends before it starts"),
        ("onset_sample,call\n100,a\n900,b", {"gap": 1}, "needs times in seconds"),
        ("time,call\n1,a\n2,b,c", {}, "line 3: more cells than the header"),
        ('time,call\n1,"\n2,b\n3,"\n4,c', {}, "line 2: check the quotation marks"),
        ("call,count\na,2\nb,1", {}, "--count 'count' or --count none"),
        ("song,site,frequency\na b,x,440\nb,y,880", {}, "Give --count 'frequency'"),
        ("song,count\na b,1.5", {}, "line 2: the count 1.5"),
        ("song,count\na b,999999999999", {}, "line 2: past the limit"),
        ("song\na b\nb", {"gap": 1, "sequence": "song"}, "--gap does not apply"),
        ("time,call\n", {}, "empty"),
        ("time,call\n1,a", {"drop": "a"}, "empty, .* after dropping the label 'a'"),
        ("time,call\n1,a", {"gap": -1}, "from 0 up"),
        ("call\né".encode("cp1252"), {}, "line 2: not UTF-8 .* --encoding"),
        (b"PK\x03\x04 cut short", {}, "cannot be read as an XLSX workbook"),
    ],
)
def test_what_is_open_or_wrong_is_named(lines, content, options, message):
    with pytest.raises(InputError, match=message):
        lines(content, **options)


def test_sheets(lines):
    content = workbook(May=[["call"], ["a"], ["b"]], June=[["call"], ["c"]])
    with pytest.raises(InputError, match="--sheet with one of 'May', 'June'"):
        lines(content)
    assert (lines(content, sheet="june"), lines(content, sheet="*")) == ("c", "a b / c")


def test_workbook_cells_read_as_shown(lines):
    rows = [["time", "call"], [time(7, 0, 1), 1], [time(7, 0, 2), 2.0], [time(7, 0, 9), "#N/A"]]
    book, content = openpyxl.load_workbook(io.BytesIO(workbook(Data=rows))), io.BytesIO()
    book.active["B2"].number_format = "00"
    book.save(content)
    assert lines(content.getvalue(), gap=1) == "01 2 / #N/A"


BOUT = st.lists(st.sampled_from(["a", "NA", "01", "x y", "call", "é;"]), min_size=1, max_size=4)


@given(st.lists(st.tuples(st.sampled_from("xyz"), BOUT), min_size=1), st.sampled_from(",;\t"))
def test_planted_bouts_are_found_in_shuffled_rows(tmp_path_factory, planted, delimiter):
    rows = [
        [f"{bird}.wav", 10 * number + step, 10 * number + step + 0.5, label]
        for number, (bird, bout) in enumerate(planted)
        for step, label in enumerate(bout)
    ]
    random.Random(0).shuffle(rows)
    path = tmp_path_factory.getbasetemp() / "planted.txt"
    table = delimited([["file", "onset", "offset", "label"], *rows], delimiter=delimiter)
    path.write_bytes(table.encode())
    assert sorted(corpus(path, gap=0.5).sequences) == sorted(tuple(bout) for _, bout in planted)


@pytest.mark.parametrize("seed", range(5))
def test_shuffled_rows_are_told_from_clocks_that_start_again(write, seed):
    rng = random.Random(seed)
    recordings = [sorted(rng.sample(range(3600), rng.randint(5, 30))) for _ in range(6)]

    def read(times):
        rows = [["time", "call"], *([start, f"at{start}"] for start in times)]
        return [[int(t[2:]) for t in tokens] for tokens in corpus(write(delimited(rows))).sequences]

    times = [start for recording in recordings for start in recording]
    assert read(times) == recordings
    assert read(rng.sample(times, len(times))) == [sorted(times)]
