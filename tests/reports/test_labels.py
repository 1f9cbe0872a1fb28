"""Labels stay text in all that a run writes. The page itself is tested in the browser."""

import csv
from functools import partial
from html import unescape
from io import BytesIO
from xml.etree import ElementTree

import matplotlib
from markdown import markdown
from pypdf import PdfReader
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from grammarnn import parse_grammar
from grammarnn.grammars.grammar import Terminal
from grammarnn.reports import sheet, trees
from grammarnn.workflows.run_folder import read_run


def svg_texts(content):
    return {each.text for each in ElementTree.fromstring(content).iterfind(".//{*}text")}


def pdf_text(content):
    return PdfReader(BytesIO(content)).pages[0].extract_text()


def test_in_figures(compared, analysed, labels):
    assert set(labels) <= svg_texts((compared / "parses.svg").read_bytes())
    assert {"<script>", "=1+1"} <= svg_texts((compared / "robustness.svg").read_bytes())
    affixes = {f"-{label}:<b>>N" for label in labels if " " not in label}
    assert affixes <= svg_texts((analysed / "affixes.svg").read_bytes())
    for file in (compared / "parses.pdf", analysed / "affixes.pdf"):
        text = pdf_text(file.read_bytes())
        assert all(label in text for label in (*labels[:4], "\\alpha", "ʃʷ"))
    for file in (*compared.glob("*.svg"), *analysed.glob("*.svg")):
        assert not ElementTree.parse(file).findall(".//{*}script")


def test_a_pdf_takes_a_glyph_from_another_font_or_spells_it_out(monkeypatch):
    bundled = [f for f in sheet.fontManager.ttflist if f.name in ("DejaVu Sans", "STIXGeneral")]
    monkeypatch.setattr(sheet.fontManager, "ttflist", bundled)
    monkeypatch.setattr(sheet, "_family_with", sheet._family_with.__wrapped__)
    script = "\N{MATHEMATICAL SCRIPT CAPITAL A}"  # in STIX alone
    tree = trees.Shown(("S", "さ", script, "a\x01\n", "\ud800"))
    with matplotlib.rc_context({"text.usetex": True, "svg.fonttype": "path"}):  # a user's own
        [drawn] = sheet.draw({"tree": partial(trees.diagram, [tree])}).values()
    assert svg_texts(drawn.svg) == {"S", "さ", script, "a<U+0001><U+000A>", "<U+D800>"}
    assert "<U+3055>" in pdf_text(drawn.pdf)
    assert b"STIXGeneral" in drawn.pdf


def test_in_grammar_text(compared, labels):
    for side in ("regular", "context_free"):
        symbols = parse_grammar(read_run(compared).read_text(f"{side}.pcfg")).symbols
        assert set(labels) <= {s.name for s in symbols if isinstance(s, Terminal)}


def test_in_tables(compared, analysed):
    cells = set()
    for file in (*compared.glob("*.tsv"), *analysed.glob("*.tsv")):
        with open(file, encoding="utf-8", newline="") as stream:
            cells.update(cell for row in csv.reader(stream, delimiter="\t") for cell in row)
    assert {"'=1+1", "<script>", "'-=1+1:<b>>N", "'-a\"b:<b>>N"} <= cells
    for cell in cells:
        if cell.startswith(tuple("=+-@")):
            assert float(cell) <= 0


def test_in_tensorboard(compared, analysed):
    for run in (compared, analysed):
        events = EventAccumulator(str(read_run(run).path / "tensorboard")).Reload()
        assert events.Tags()["tensors"]
        for tag in events.Tags()["tensors"]:
            text = events.Tensors(tag)[-1].tensor_proto.string_val[0].decode()
            html = markdown(text).removeprefix("<pre><code>")
            assert "<" not in (html := html.removesuffix("</code></pre>"))
            assert all(label in unescape(html) for label in ("<script>", "$x$", "=1+1", "&amp;"))
