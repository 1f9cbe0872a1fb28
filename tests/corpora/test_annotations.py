"""The formats of annotation programs: small files made here, and real ones counted another way."""

import csv
import re
from collections import Counter
from decimal import Decimal

import pytest

from grammarnn import InputError, corpus

RAVEN = "Selection|View|Channel|Begin Time (s)|End Time (s)|Begin File|Annotation\n"
BORIS = "Observation id|Subject|Behavior|Modifier #1|Behavior type|Time|Media file name\n"
AGGREGATED = "Observation id|Subject|Behavior|Modifiers|Behavior type|Start (s)|Stop (s)\n"
STATES = BORIS + (
    "o|Ann|groom|None|START|0|1.mp4\no|Bo|groom|None|START|1|1.mp4\no|Bo|groom|None|STOP|2|1.mp4\n"
    "o|Ann|groom|None|STOP|9|1.mp4\no|Ann|bark|loud|POINT|10|2.mp4\no|Bo|bark|None|POINT|10|2.mp4\n"
    "p|Ann|bark|None|POINT|11|3.mp4\np|Ann|groom|None|STOP|12|3.mp4"
)
SHORT = (
    'File type = "ooTextFile"\nObject class = "TextGrid"\n\n-2\n9\n<exists>\n2\n'
    '"IntervalTier"\n"calls"\n-2\n9\n4\n-2\n-1\n"a"\n-1\n1e-05\n""\n1e-05\n1\n"say ""b"""\n'
    '1\n9\n"7"\n"TextTier"\n"marks"\n-2\n9\n1 ! one point, at 0.5\n0.5\n"!x"\n'
)
CHRONOLOGICAL = (
    '"Praat chronological TextGrid text file"\n0 3 ! Time domain.\n2 ! Number of tiers.\n'
    '"IntervalTier" "calls" 0 3\n"TextTier" "marks" 0 3\n\n! calls:\n1 0 1\n  "a"\n\n! marks:\n'
    '2 0.9\n  "x"\n\n! calls:\n1 1 2.5\n  ""\n\n! calls:\n1 2.5 3\n  "b"'
)


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        (
            RAVEN + "2|Waveform 1|1|3|4|x|\n2|Spectrogram 1|1|3|4|x|b\n1|Waveform 1|1|1|2|x|a\n"
            "1|Spectrogram 1|1|1|2|x|a\n1|Spectrogram 1|2|1|2|x|a\n3|Waveform 1|1|5|6|x|",
            {},
            "a b",
        ),
        (RAVEN + "1|S|1|1|2|x|a\n2|S|1|61|62|y|c\n3|S|1|3|4|x|b", {"gap": 100}, "a b / c"),
        (RAVEN + "1|S|1|1|2||a\n2|S|1|3|4||b\n1|S|1|2|3||c\n2|S|1|5|6||d", {}, "a b / c d"),
        (RAVEN + '1|S|1|1|2|x|"\n2|S|1|3|4|x|a b a\n3|S|1|5|6|x|"', {}, '" a␣b␣a "'),
        (
            "2.0|2.5|b c\n\\|10.0|90.0\n0.5|0.5|NA\n3.0|4.0|\n9.0|9.5|label",
            {"gap": 2},
            "NA b␣c / label",
        ),
        ("Song of May\n0,5|1,0|1\n1,5|2,0|2", {}, "1 2"),
        ("0.1 0.5 a\n0.7 1.2 b", {}, "a b"),
        ("Begin Time (s)|View|Call\n1|W|a\n1|S|a\n3|W|a\n3|S|a\n4|W|b\n4|S|b", {}, "a a b"),
        ("Selection|Begin Time (s)|Annotation|Quality\n1|1|1|x\n2|2|1|y\n3|3|2|x", {}, "1 1 2"),
        (CHRONOLOGICAL, {"label": "calls", "gap": 1}, "a / b"),
        (CHRONOLOGICAL, {"label": "*"}, "a x b"),
        (STATES, {"gap": 2}, "groom bark / groom / bark / bark"),
        (STATES, {"label": "Behavior,Modifier*"}, "groom bark+loud / groom bark / bark"),
        (
            AGGREGATED + "o|A|x||STATE|5|9\no|A|x||STATE|0|1\no|A|y||POINT|2|2",
            {"gap": 2},
            "x y / x",
        ),
        (
            "Observation id|Time offset (s)|Start|Bird|Subject|Behavior|Start (s)|Stop (s)\n"
            "o|0|8:00:00|z|A|x|0|4\no|0|8:00:00|z|A|y|5|6\no|0|8:00:00|z|B|x|6|7",
            {"gap": 2},
            "x y / x",
        ),
        (SHORT, {"label": "calls", "gap": 1}, 'a / say␣"b" 7'),
        (SHORT, {"label": [1, "MARKS"]}, 'a say␣"b" !x 7'),
        (SHORT, {"individual": "tier"}, 'a say␣"b" 7 / !x'),
        (SHORT.replace('"!x"', '""'), {}, 'a say␣"b" 7'),
    ],
)
def test_programs(lines, content, options, expected):
    assert lines(content.replace("|", "\t"), "calls.txt", **options) == expected


def test_behavioural_sequences(write):
    about = "\n# observation id: 1\n# Live observation\n\n# Independent variables\n# site: \n\n\n"
    subjects = "# No focal subject:\n\n# Ann:\nbark|hand clap|bark+sit\n\n# Bo:\nsit\n"
    read = corpus(write(about + subjects + about + "sit|sit\n", "sequences.txt"))
    assert read.sequences == (("bark", "hand clap", "bark+sit"), ("sit",), ("sit", "sit"))
    assert read.individuals == ("Ann", "Bo", "unknown")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (SHORT, "which tier holds the labels? Give --label, one of 'calls', 'marks'"),
        (SHORT[: SHORT.index('"7"')], "line 23: the TextGrid is cut short"),
        (SHORT.replace("\n4\n", "\n3\n"), "line 22: the TextGrid has 1 in place of a text"),
        (SHORT + '0.7\n"y"', "line 32: the TextGrid holds more than its sizes say"),
        (CHRONOLOGICAL.replace("2 0.9", "3 0.9"), "line 12: the TextGrid has no tier 3"),
        (SHORT.replace("TextGrid", "Pitch"), "this is Praat's Pitch"),
    ],
)
def test_textgrids_that_cannot_be_used(lines, content, message):
    with pytest.raises(InputError, match=re.escape(message)):
        lines(content, "calls.TextGrid")


@pytest.fixture
def real(shared):
    return shared / "data" / "annotations"


def rows(path, **dialect):
    with open(path, encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file, **dialect))


@pytest.mark.parametrize(
    ("name", "first", "step", "start", "size"),
    [
        ("raven_siamang.txt", 1, 1, 3, (20, 3)),
        ("raven_birds.selections.txt", 1, 1, 3, (6, 1)),
        ("audacity_canary.txt", 0, 1, 0, (61, 20)),
        ("audacity_spectral_spinetail.txt", 0, 2, 0, (18, 2)),
    ],
)
def test_real_recordings(real, name, first, step, start, size):
    calls = sorted(rows(real / name, delimiter="\t")[first::step], key=lambda r: float(r[start]))
    read = corpus(real / name)
    assert read.sequences == (tuple(call[-1] for call in calls),)
    assert (read.tokens, len(read.alphabet)) == size


def test_real_files_give_lines_of_the_corpora_made_from_them(real):
    for name, made, drop in [
        ("raven_siamang.txt", "siamang_phrases", []),
        ("audacity_canary.txt", "canary_phrases", ["SIL", "call"]),
    ]:
        [path] = (real.parent / "sequences").glob(f"{made}*")
        assert str(corpus(real / name, drop=drop)) in path.read_text().splitlines()
    [path] = (real.parent / "sequences").glob("bengalese_finch_bl26lb16*")
    read = corpus(real / "chars_bengalese_finch.txt", chars=True, drop="S,E")
    assert (str(read), read.tokens) == (path.read_text().strip(), 97_914)
    with pytest.raises(InputError, match="--chars"):
        corpus(real / "chars_bengalese_finch.txt")


def test_real_textgrid(real):
    path = real / "praat_samoan_utf16.TextGrid"
    tiers = path.read_text("utf-16").split("name = ")[1:]
    for name, tier, size in zip(["tones", "words", "gloss"], tiers, [9, 7, 7], strict=True):
        labels = tuple(label.strip() for label in re.findall('(?:text|mark) = "(.+)"', tier))
        assert corpus(path, label=name).sequences == (labels,) and len(labels) == size
    assert len(corpus(path, label="words", gap=0.08).sequences) == 2


def test_real_boris_export(real):
    events = [r for r in rows(real / "boris_chimp_play.tsv", delimiter="\t") if r[-1] == "POINT"]
    read = corpus(real / "boris_chimp_play.tsv")
    assert (len(read.sequences), read.tokens) == (4, len(events)) == (4, 83)
    for name, sequence in zip(read.individuals, read.sequences, strict=True):
        assert list(sequence) == [row[5] for row in events if (row[4] or "unknown") == name]
    read = corpus(real / "boris_chimp_play.tsv", label="Modifier 3", where="Behavior=Play Element")
    chosen = [row[9] for row in events if row[5] == "Play Element" and row[9] != "None"]
    assert read.labels == Counter(chosen)


def test_real_call_table(real):
    calls = rows(real / "long_orca.csv")[1:]
    starts, ends = ([Decimal(call[column]) for call in calls] for column in (1, 2))
    restarts = [0] + [row for row in range(1, len(calls)) if starts[row] < starts[row - 1]]
    pauses = sum(
        starts[row] - max(ends[max(first, row - 20) : row]) > Decimal("1.72")
        for first, last in zip(restarts, [*restarts[1:], len(calls)], strict=True)
        for row in range(first + 1, last)
    )
    assert len(corpus(real / "long_orca.csv").sequences) == len(restarts) == 86
    read = corpus(real / "long_orca.csv", gap=1.72)
    assert len(read.sequences) == len(restarts) + pauses == 4205
    assert [token for bout in read.sequences for token in bout] == [call[0] for call in calls]
